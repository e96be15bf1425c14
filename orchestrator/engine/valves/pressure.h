/* pressure.h: what the plan's pressure readings say of one flow. */
#pragma once

#include "engine/state.h"

struct pressure pressure_on(const struct engine *engine, enum flow flow);
/* Names the reading that is highest, or else one that is unknown; NULL if all leave room. */
const char *pressure_problem(struct engine *engine, enum flow flow);
