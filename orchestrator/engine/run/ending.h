/* ending.h: how a run comes to its end. */
#pragma once

#include "engine/state.h"

/* Starts nothing new from now on, and finishes the hosts in flight until give_up_ms. The first
 * reason stands, unless an abort overrides it; a later call can still bring give_up_ms forward. */
void ending_decide(struct engine *engine, enum run_outcome outcome, int64_t give_up_ms,
                   const char *reason, const char *advice);
/* Says whether the work is over, deciding the outcome if nothing else has. */
bool ending_has_come(struct engine *engine);
void ending_record(struct engine *engine);
/* Forgets the decision, as a resume does. */
void ending_clear(struct ending *ending);
