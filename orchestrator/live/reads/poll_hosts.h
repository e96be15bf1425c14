/* poll_hosts.h: takes one reading from many hosts, for a selection that depends on what they say.
 */
#pragma once

#include "live/reads/observer_look.h"

typedef void host_answer_fn(void *context, host_id host, const struct answer *answer);

struct host_poll {
    const struct reading *reading;
    const struct bounds *bounds; /* May be NULL. */
    const bool *asked;           /* By host_id. */
    host_answer_fn *take;
    void *context;
};

/* Runs the loop until each host has been asked once. */
void poll_hosts(const struct host_poll *poll, const struct adapter_context *around);
/* Sets verdicts[host] for each of the asked, and *problem to why one of them is unknown. */
void poll_hosts_test(const struct test_plan *test, const struct adapter_context *around,
                     const bool *asked, enum verdict *verdicts, struct problem *problem);
