/* operator.h: what an operator does to a run. */
#pragma once

#include "engine/state.h"

void operator_receive(struct engine *engine, const struct event *event);
void operator_waive(struct engine *engine, const struct act *act);
void operator_pause_by_plan(struct engine *engine, const char *reason);
