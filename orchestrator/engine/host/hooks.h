/* hooks.h: runs the plan's hooks at their points, and applies the stated effect when one fails. */
#pragma once

#include "engine/state.h"

/* Starts the hook if it has not run, and says whether the caller may go on. host is NULL for a
 * cell's hook, and cell too for the run's. */
bool hooks_pass(struct engine *engine, struct cell_run *cell, struct host_run *host,
                enum hook_point point);
void hooks_note_outcome(struct engine *engine, const struct event *event);
