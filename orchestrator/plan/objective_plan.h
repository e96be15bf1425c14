/* objective_plan.h: the plan's `objective` section: what a forecast of a recovery is held to. */
#pragma once

#include "model/keys.h"

struct objective_plan {
    struct place place;
    int64_t recover_within_ms;
};

extern const struct section objective_section;
