/* pressure.h: what the plan's pressure readings say of one flow. */
#pragma once

#include "engine/state.h"

struct pressure pressure_on(const struct engine *engine, enum flow flow);
/* Names the reading that is highest, or else one that is unknown; NULL if all leave room. */
const char *pressure_problem(struct engine *engine, enum flow flow);
/* The plan's, or a lower one that another fleet of the site gives it. */
double pressure_limit(const struct engine *engine, uint32_t guard);
