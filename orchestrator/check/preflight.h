/* preflight.h: what refuses a new run before it has a journal. A run, a dry run, `check --live` and
 * `diagnose` all ask it. It runs the loop, and changes nothing. */
#pragma once

#include "check/turned_away.h"

struct preflight {
    const struct plan *plan;
    const struct adapter_context *around;
    const struct run_setup *setup; /* Its floors are set anew, by what the balancers show. */
    struct balancers *balancers;   /* Open, and told which hosts the run needs. */
    struct text_list waivers;
    struct text_list broken; /* By name. */
};

/* Any fault that it adds refuses the run. */
void preflight_review(const struct preflight *preflight, struct findings *findings);
/* After a review without faults. Only a restart is refused for its identity or authority, and only
 * while hosts serve: in an outage a missing identity or an empty authority may be the truth. */
int preflight_try_readings(const struct preflight *preflight, struct error *err);
