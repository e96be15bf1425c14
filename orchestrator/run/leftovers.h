/* leftovers.h: whether what a stopped run left out of service still is. A balancer that reloads
 * forgets, and people put hosts back by hand. */
#pragma once

#include "report/progress.h"
#include "run/session.h"

/* It borrows from the progress that it was read from. */
struct leftovers {
    struct progress
        progress; /* The journal's, with absences and shares as the balancer has them. */
    struct text_list back_in_service; /* Hosts that relight had out, and the balancer has open. */
    const char *problem;              /* Why the journal's word could not be checked, or NULL. */
    struct arena arena;
};

/* Reads the balancers once, running the loop, but only if the run left something out. */
void leftovers_read(struct leftovers *leftovers, const struct session *session,
                    const struct progress *progress);
void leftovers_free(struct leftovers *leftovers);
