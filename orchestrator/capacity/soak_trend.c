#include "capacity/soak_trend.h"

#include <math.h>
#include <stddef.h>

#include "base/units.h"

enum { THIRDS = TREND_POINTS - 1 };

void soak_trend_note(struct soak_trend *trend, double fraction, double used, double room,
                     struct peer_range peers) {
    struct trend_point *point = &trend->points[lround(fmin(fmax(fraction, 0), 1) * THIRDS)];
    if (!point->is_read) *point = (struct trend_point){true, (float)used, (float)used, peers};
    point->least = fminf(point->least, (float)used);
    point->most = fmaxf(point->most, (float)used);
    point->peers.least = count_min(point->peers.least, peers.least);
    point->peers.most = count_max(point->peers.most, peers.most);
    trend->room = room;
}

static double peer_rise(const struct trend_point *from, const struct trend_point *to,
                        double per_peer) {
    return to->peers.most > from->peers.least ? per_peer * (to->peers.most - from->peers.least) : 0;
}

bool soak_trend_has_gap(const struct soak_trend *trend) {
    for (size_t point = 0; point < TREND_POINTS; point++) {
        if (!trend->points[point].is_read) return trend->has_missed_reading;
    }
    return false;
}

double soak_trend_climb(const struct soak_trend *trend, double per_peer) {
    const struct trend_point *points = trend->points;
    if (!points[0].is_read || !points[THIRDS].is_read || (!points[1].is_read && !points[2].is_read))
        return 0;
    double rise = 0;
    for (const struct trend_point *from = points, *to = from + 1; to <= &points[THIRDS];
         from = to++) {
        /* Slow looks may have missed one of the points between. */
        if (!to->is_read) to++;
        /* Connections come and go, but only a leak lifts the least that is in use. */
        rise = (to->least - from->least - peer_rise(from, to, per_peer)) / (double)(to - from);
        if (rise <= 0) return 0;
    }
    if (points[THIRDS].least <= points[0].most) return 0;
    const double whole =
        points[THIRDS].least - points[0].least - peer_rise(&points[0], &points[THIRDS], per_peer);
    /* A rise that is levelling off is judged by its last third. */
    return fmin(whole, rise * THIRDS);
}
