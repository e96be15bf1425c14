/* common_cause.h: notices when hosts that were well begin to fail together, which is no fault of
 * theirs. */
#pragma once

#include "engine/state.h"

/* Before the run looks for what hinders it. */
void common_cause_review(struct engine *engine);
/* Halts a run that has waited for pace.stall. */
void common_cause_advance(struct engine *engine);
