/* digest.h: the name of a run as someone approved it. Pure. */
#pragma once

#include "model/keys.h"
#include "model/run.h"

struct approved_run {
    const char *plan_digest;
    struct text_list labels_used; /* By the plan. They say where a call goes, as an address does. */
    const struct run_setup *setup;
    struct text_list waivers;
    struct text_list broken;
};

/* The same for the same plan, command, waivers and selected hosts, however they were typed or
 * listed. */
const char *run_digest(struct arena *arena, const struct approved_run *run);
