/* pace.h: moves a cell's pacer, and journals each move. */
#pragma once

#include "engine/state.h"

/* has_queue says that a warm host waits for the pacer. */
void pace_review(struct engine *engine, struct cell_run *cell, bool has_queue);
/* Says whether a turn is due. If not, notes the wait and wakes the cell when it may be over. */
bool pace_await_turn(struct engine *engine, struct cell_run *cell, enum paced paced);
/* Likewise for a host that is ready to begin, and takes the turn. */
bool pace_take_start(struct engine *engine, struct cell_run *cell);
/* How many of the cell's hosts may drain, restart or warm up at once. */
uint32_t pace_batch(const struct engine *engine, const struct cell_run *cell);
/* What a cell with WAIT_RATE or WAIT_STRAIN waits for. */
const char *pace_describe(struct engine *engine, const struct cell_run *cell);
/* After a host has been ejected. Cells that return at the same time load the same metadata store,
 * so one's overshoot is every one's. */
void pace_cut(struct engine *engine, struct cell_run *cell);
