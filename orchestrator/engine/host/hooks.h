/* hooks.h: runs the plan's hooks at their points, and applies the stated effect when one fails. */
#pragma once

#include "engine/state.h"

/* Each starts the hook if it has not run, and says whether the caller may go on. */
bool hooks_pass_host(struct engine *engine, struct host_run *host, enum hook_point point);
/* team is NULL for the run's own hooks. */
bool hooks_pass(struct engine *engine, struct cell_run *cell, enum hook_point point);
void hooks_note_outcome(struct engine *engine, const struct event *event);
