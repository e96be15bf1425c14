#include "capacity/trend.h"

#include <math.h>
#include <string.h>

#include "base/units.h"

void trend_add(struct trend *trend, const struct resource_use *use, int64_t now_ms) {
    if (use->verdict != VERDICT_PASS) {
        trend->count = 0;
        return;
    }
    if (trend->count == TREND_POINTS_MAX)
        memmove(trend->points, trend->points + 1, --trend->count * sizeof trend->points[0]);
    trend->points[trend->count].time_ms = now_ms;
    trend->points[trend->count++].used = use->used;
}

double trend_per_second(const struct trend *trend) {
    if (trend->count < TREND_POINTS_LEAST) return NAN;
    uint32_t last = trend->count - 1;
    double rise = trend->points[last].used - trend->points[0].used;
    for (uint32_t third = 0; third < 3; third++) {
        double step =
            trend->points[last * (third + 1) / 3].used - trend->points[last * third / 3].used;
        if (step * rise <= 0) return 0;
    }
    int64_t span_ms = trend->points[last].time_ms - trend->points[0].time_ms;
    return span_ms > 0 ? rise * MS_PER_SECOND / (double)span_ms : NAN;
}
