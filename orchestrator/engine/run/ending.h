/* ending.h: how a run comes to its end. */
#pragma once

#include "engine/state.h"

/* Winds down a run that is stopping. Returns true once the work is over, for whatever reason. */
bool ending_advance(struct engine *engine);
/* Runs the hooks that close the run. Returns true once they have ended. */
bool ending_run_hooks(struct engine *engine);
void ending_record(struct engine *engine);
