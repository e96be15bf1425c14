/* admission.h: lets warm hosts serve, at the pacer's rate or, where none serves, as a cohort. */
#pragma once

#include "engine/state.h"

void admission_advance(struct engine *engine, struct cell_run *cell);
