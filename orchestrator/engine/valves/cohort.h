/* cohort.h: how many hosts a cell where none serves has to admit together. */
#pragma once

#include "engine/state.h"

uint32_t cohort_size(const struct engine *engine, const struct cell_run *cell);
/* An admitted host has fallen. Returns true if it was crushed for lack of company, which a larger
 * cohort will mend. */
bool cohort_note_fall(struct engine *engine, const struct host_run *host);
/* Lifts a ceiling that the first hosts set, once the cell has outgrown them. */
void cohort_review(struct engine *engine, struct cell_run *cell);
