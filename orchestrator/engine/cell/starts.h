/* starts.h: picks the hosts that begin their drain, under the canary, the batch and the floor. */
#pragma once

#include "engine/state.h"

uint32_t starts_batch_size(const struct engine *engine, uint32_t cell_size);
uint32_t starts_canary_count(const struct engine *engine);
void starts_advance(struct engine *engine, struct cell_run *cell);
