/* last_restarts.h: what the plan's latest run saw come of each host's restart. */
#pragma once

#include "health/diagnosis.h"
#include "run/session.h"

struct last_restarts {
    struct last_restart *hosts; /* By host_id in the session's fleet. */
    const char *unfinished_run; /* Its id, or NULL. */
    struct arena arena;
};

/* Takes no lock. state_dir may be NULL. On failure it holds what could be read; free it either way.
 */
int last_restarts_read(struct last_restarts *restarts, const struct session *session,
                       const char *state_dir, struct error *err);
void last_restarts_free(struct last_restarts *restarts);
