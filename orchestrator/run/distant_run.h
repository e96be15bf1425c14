/* distant_run.h: a fleet's latest run when it is another machine's, followed through the copy of
 * its journal beside the lease. */
#pragma once

#include "live/lock/lease_viewer.h"
#include "run/session.h"

/* A zeroed one is none. */
struct distant_run {
    struct short_text id; /* Empty unless there is one. */
    struct lease_viewer viewer;
    struct text journal; /* Only ever grows. */
    int64_t heard_ms;    /* When the store last answered, by the wall clock. */
    int64_t next_ask_ms; /* By the boot clock. */
    bool is_silent;
};

/* Finds none if the plan has no lease, or the state folder holds all that the store does. A store
 * that cannot be read is a warning. */
void distant_run_find(struct distant_run *run, const struct session *session,
                      const char *state_dir);
/* Asks the store at most once a second, and warns when it falls silent. Fails once it holds some
 * other journal. */
int distant_run_follow(struct distant_run *run, const struct session *session, struct error *err);
void distant_run_free(struct distant_run *run);
