/* objective_plan.h: the plan's `objective` section: what a forecast of a recovery is held to. */
#pragma once

#include "model/keys.h"
#include "model/run.h"

struct objective_plan {
    struct place place;
    int64_t recover_within_ms;
};

extern const struct section objective_section;

/* The time that a run in this mode is held to, or 0 for none. objective may be NULL. */
int64_t objective_limit_ms(const struct objective_plan *objective, enum run_mode mode);
