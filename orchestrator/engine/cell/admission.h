/* admission.h: lets warm hosts serve, at the pacer's rate or, where none serves, as a cohort. */
#pragma once

#include "engine/state.h"

/* Whether the pacer has a turn now; if not, the cell is woken when it may have. */
bool admission_has_turn(struct engine *engine, struct cell_run *cell);
void admission_advance(struct engine *engine, struct cell_run *cell);
