/* halt.h: the decision to stop a run. The first reason stands, and an abort overrides it. */
#pragma once

#include "engine/state.h"

#define ADVICE_ON_PROBES \
    "Check the probes' credentials, paths and certificates: relight check PLAN --live"

/* Starts nothing new, and finishes the hosts in flight. */
void halt_after_flight(struct engine *engine, const char *reason, const char *advice);
/* For a trouble that hosts in flight could not get past either. */
void halt_at_once(struct engine *engine, const char *reason, const char *advice);
/* Halts if the failures so far are too many. */
void halt_if_failing(struct engine *engine);
/* Hosts in flight are finished only until then. */
void halt_give_up_at(struct engine *engine, int64_t time_ms);
/* Says that the plan, and no operator, has paused the run. */
void halt_pause_by_plan(struct engine *engine, const char *reason);
