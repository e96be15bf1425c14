/* day.h: the fleet as it may turn out on one day: a forecast's model, with a value for each of its
 * unknowns. Pure. */
#pragma once

#include "forecast/forecast_model.h"

enum unknown { UNKNOWN_TIMES, UNKNOWN_RATE, UNKNOWN_CROWDING, UNKNOWN_CRUSH, UNKNOWN_COUNT };

/* Zeroed: a usual day. */
struct luck {
    double deviations[UNKNOWN_COUNT]; /* How much worse than usual each is. */
    uint64_t seed;
};

/* Every unknown at its own p95: the first with a low limit, and the second with a crush. */
extern const struct luck BAD_LUCK, CRUSHING_LUCK;

struct day {
    struct engine_settings settings;
    struct fleet_model model;
    struct run_hints hints;
};

struct day day_make(const struct forecast_model *assumed, const struct engine_settings *settings,
                    struct luck luck);
/* So that a slow day shows as a long run, and not as one that halts early. */
void day_lift_timeouts(struct day *day);
/* How many times as long as usual the hosts take. */
double day_slowness(const struct forecast_model *assumed, struct luck luck);
/* The admissions a second that a cell keeps up; 0 for no limit. */
double day_rate(const struct forecast_model *assumed, struct luck luck);
