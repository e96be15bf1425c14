#include "sim/fleet_model.h"

#include <math.h>

#include "base/random.h"

struct fleet_model fleet_model_default(void) {
    struct fleet_model model = {
        .call = {.median_ms = 5},
        .drain = {.median_ms = 1000},
        .restart = {.median_ms = 2000},
        .warmup = {.median_ms = 20000, .p95_ms = 30000},
        .crash_loop_ms = 2000,
        .late_call_ms = 1500,
        .probe_ms = 5,
        .balancer = {.check_interval_ms = 2000, .rise = 2, .fall = 3},
        .cluster = {.election = {.median_ms = 1000}},
        .clients = {.spoilt = 1},
        .network = {.timeout_ms = 5000},
    };
    for (enum hook_point point = 0; point < HOOK_POINT_COUNT; point++)
        model.hooks[point].median_ms = 200;
    return model;
}

double noise_draw(double deviation, struct random *random) {
    if (deviation <= 0) return 1;
    const double radius = sqrt(-2 * log(1 - random_unit(random)));
    return exp(deviation * radius * cos(2 * M_PI * random_unit(random)));
}

int64_t spread_draw_ms(const struct spread *spread, struct random *random) {
    if (spread->median_ms <= 0 || spread->p95_ms <= spread->median_ms) return spread->median_ms;
    const double median_ms = (double)spread->median_ms;
    const double deviation = log((double)spread->p95_ms / median_ms) / NORMAL_P95;
    return llround(fmin(median_ms * noise_draw(deviation, random), (double)(365 * MS_PER_DAY)));
}
