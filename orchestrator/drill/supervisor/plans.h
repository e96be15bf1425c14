/* plans.h: the practice plans of plans/, built in so that the program works wherever it is. */
#pragma once

#include "base/error.h"

/* The text of plans/NAME.yaml, or NULL with *err set. */
const char *plans_find(const char *name, struct error *err);

struct built_in_plan {
    const char *name;
    const char *text;
};

/* The plans of a site's fleets, which are named SITE-FLEET. NULL begins them, and ends them. */
const struct built_in_plan *plans_next_fleet(const char *site, const struct built_in_plan *after);
