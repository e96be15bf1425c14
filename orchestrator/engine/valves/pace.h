/* pace.h: moves a cell's pacer, and journals each move. */
#pragma once

#include "engine/state.h"

/* is_binding says that a host waits for the pacer. */
void pace_review(struct engine *engine, struct cell_run *cell, bool is_binding);
/* After a host has been ejected. Cells that return at the same time load the same metadata store,
 * so one's overshoot is every one's. */
void pace_cut(struct engine *engine, struct cell_run *cell);
