/* take_up.h: sets a new controller's transient state from the durable one. */
#pragma once

#include "engine/state.h"

/* Once every fact has been replayed, before the first step does anything else. */
void take_up_run(struct engine *engine);
