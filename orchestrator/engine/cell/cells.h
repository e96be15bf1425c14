/* cells.h: takes the cells in their order, and stops when one goes wrong. */
#pragma once

#include "engine/state.h"

/* Opens as many waiting cells as cells_at_once allows. */
void cells_open_next(struct engine *engine);
void cells_advance(struct engine *engine, struct cell_run *cell);
/* Puts the cell where the journal has it, which in a new run is in the queue. */
void cells_take_up(struct engine *engine, struct cell_run *cell);
/* For a cell whose turn is over, when a host there has broken, has come back from someone else's
 * hands or is retried. */
void cells_reopen(struct engine *engine, struct cell_run *cell, const char *reason);
