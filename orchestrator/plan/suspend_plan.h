/* suspend_plan.h: the section that turns other automation off for a run. */
#pragma once

#include "plan/plan.h"

struct suspend_plan {
    struct place place;
    const char *name;
    const struct reading *read; /* May be NULL. */
    struct call set, restore;
    struct mode_list LIST_OF(enum run_mode) during;
    enum suspension_span around;
};

extern const struct section suspend_section;

/* Checks the plan's entries against each other and its gates, and makes their rules. */
int suspend_plan_finish(struct plan *plan, struct arena *arena, struct error *err);
