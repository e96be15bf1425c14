/* replay.h: rebuilds a run from its facts (engine_replay), and squares that with the fleet as it is
 * now. */
#pragma once

#include "engine/state.h"

/* Once every fact is in, before the first step does anything else. */
void replay_finish(struct engine *engine);
/* Says whether enough has been read to take the host up again, and if so, does. */
bool replay_reconcile(struct engine *engine, struct host_run *host);
