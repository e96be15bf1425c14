/* trend.h: how fast one host's use of a resource is growing, over its last readings. Pure.
 * A zeroed trend is empty and ready. */
#pragma once

#include "model/observation.h"

enum { TREND_POINTS_LEAST = 4, TREND_POINTS_MAX = 16 };

struct trend {
    struct {
        int64_t time_ms;
        double used;
    } points[TREND_POINTS_MAX];
    uint32_t count;
};

/* An unknown reading starts the trend afresh. */
void trend_add(struct trend *trend, const struct resource_use *use, int64_t now_ms);
/* The growth in use a second: 0 unless it moved the same way in each third of the readings, so
 * that a step or a wobble is no trend; NaN with too few readings. */
double trend_per_second(const struct trend *trend);
