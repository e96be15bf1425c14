/* operator.h: what an operator does to a run. */
#pragma once

#include "engine/state.h"

void operator_receive(struct engine *engine, const struct event *event);
/* Begins to close a run that has been aborted. */
void operator_wind_down(struct engine *engine);
