/* admission.h: lets warm hosts serve, at the pacer's rate or, where none serves, as a cohort. */
#pragma once

#include "engine/state.h"

/* Whether the pacer has a turn now; if not, the team is woken when it may have. */
bool admission_has_turn(struct engine *engine, struct cell_run *cell);
void admission_advance(struct engine *engine, struct cell_run *cell);

/* After a host has been ejected. Cells that return at the same time load the same metadata store,
 * so one's overshoot is every one's. */
void admission_cut_pace(struct engine *engine, struct cell_run *cell);
/* Returns true if the host was crushed for lack of company, which a larger cohort will mend. */
bool admission_note_re_ejection(struct engine *engine, struct host_run *host);
