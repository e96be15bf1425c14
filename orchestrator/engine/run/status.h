/* status.h: records how each cell stands, and the one thing that the run most waits for. */
#pragma once

#include "engine/state.h"

/* Records what has changed, if a poll has passed or is_final. */
void status_advance(struct engine *engine, bool is_final);
/* Records the cells that have changed, or with is_final all of them. */
void status_sample(struct engine *engine, bool is_final);
/* The line, which lasts until the next step. */
const char *status_waiting(struct engine *engine, enum wait_kind *kind);
/* The first host that counts as that, or with none the first of all. */
const struct host_run *status_example(const struct engine *engine, enum tally tally);
const char *status_common_cause(struct engine *engine);
const char *status_turned_away(struct engine *engine);
