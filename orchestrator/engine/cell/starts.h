/* starts.h: picks the hosts that begin their drain, under the canary, the batch and the floor. */
#pragma once

#include "engine/state.h"

void starts_advance(struct engine *engine, struct cell_run *cell);
