/* timetable.h: when each fleet of a site would move, given how each would do alone. Pure. */
#pragma once

#include "site/site.h"

/* One fleet's run, from its own start. */
struct fleet_course {
    int64_t duration_ms;
    enum run_outcome outcome;
    const uint32_t *serving; /* At even steps from its start to its end. */
    uint32_t step_count;
    struct service last; /* At its end. */
};

struct fleet_slot {
    int64_t start_ms, end_ms; /* From the site's start; equal for one that never begins. */
    uint32_t after;           /* The fleet that it last waited for, plus 1; or 0. */
};

/* Plays the site to its end. courses and slots are by fleet. Returns how long it takes. */
int64_t timetable_make(struct site *site, const struct fleet_course *courses,
                       struct fleet_slot *slots);
/* Fills path with the fleets that set that time, the first first. Returns how many. */
uint32_t timetable_critical_path(const struct site *site, const struct fleet_slot *slots,
                                 uint32_t *path);
