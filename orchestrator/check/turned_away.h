/* turned_away.h: finds a probe that is wrong, by the serving hosts that will not let it in. */
#pragma once

#include "check/review.h"
#include "live/reads/balancers.h"

struct probe_trial {
    const struct balancers *balancers; /* Read already. */
    const struct run_host *hosts;      /* By host_id, for their custody. */
    struct text_list waivers;
    struct text_list broken; /* By name: these say nothing of the plan. */
    /* Silent hosts are waited for only once another has turned a probe away. */
    bool is_urgent;
};

/* Adds a fault when most carrying hosts answer a probe with 401, 403 or 404, or fail it in TLS. Of
 * a large fleet it asks a sample, always the same. Runs the loop. */
void review_turned_away(const struct review *review, const struct probe_trial *trial);
