/* run.h: the run as a whole: the survey, its hooks, what holds every cell back, and the stall.
 */
#pragma once

#include "engine/state.h"

/* Voids every reading and looks at the whole fleet again. */
void run_begin_survey(struct engine *engine);
void run_find_hindrance(struct engine *engine);
void run_advance(struct engine *engine);
