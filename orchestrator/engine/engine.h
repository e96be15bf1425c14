/* engine.h: decides everything about a run, and touches nothing.
 * Pure: no I/O and no clock, and randomness only from the setup's seed. */
#pragma once

#include "model/event.h"
#include "model/run.h"

struct engine;
struct kept_run;

/* Borrows both, which must outlive the engine. The first EVENT_TICK starts the run. */
struct engine *engine_new(const struct engine_settings *settings, const struct run_setup *setup);

/* To resume: before the first step, hand over every fact of the run so far, in order. */
void engine_replay(struct engine *engine, const struct fact *fact);
/* Between the last replayed fact and the first step: says how the run is resumed. */
void engine_take_up(struct engine *engine, struct take_up take_up);

/* The actions are the engine's, and valid until the next step. The run's last is a FACT_ENDED; by
 * then no change is outstanding, and later events are ignored. */
struct actions engine_step(struct engine *engine, const struct event *event);
/* When to send EVENT_TICK, if no other event comes first. */
int64_t engine_deadline_ms(const struct engine *engine);
/* A driver that has kept a change waiting, as for a slow disk, asks this just before it makes it.
 * Given a reason, it answers a restart or stop with OUTCOME_WITHHELD, and a drain with
 * OUTCOME_NOT_RUN. */
const char *engine_objection(const struct engine *engine, struct ticket ticket);
/* How the fleet serves, by the latest readings. It takes time for every host. */
struct service engine_service(const struct engine *engine);
/* The durable state, as in kept.h. */
const struct kept_run *engine_kept(const struct engine *engine);
/* Counts every sum and queue afresh, and aborts if one is wrong. It takes time for every host. */
void engine_audit(const struct engine *engine);

void engine_free(struct engine *engine);
