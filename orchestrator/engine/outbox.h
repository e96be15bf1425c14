/* outbox.h: what a step puts out. cell and host may be NULL, and a host implies its cell. */
#pragma once

#include "engine/state.h"

/* The action is the caller's to complete, before it asks for another. */
struct action *outbox_ask(struct engine *engine, enum action_kind kind, const struct cell_run *cell,
                          const struct host_run *host);
/* Gives the fact its time and subject, copies its text, and applies it to the durable state. */
void outbox_record(struct engine *engine, const struct cell_run *cell, const struct host_run *host,
                   struct fact fact);
void outbox_notice(struct engine *engine, const struct cell_run *cell, const struct host_run *host,
                   const char *text);
/* A notice that the run's summary repeats. */
void outbox_warn(struct engine *engine, const struct host_run *host, const char *text);
void outbox_record_valve(struct engine *engine, const struct cell_run *cell, enum valve valve,
                         double from, double to, const char *reason);
/* A copy that lasts until the next step. NULL stays NULL. */
const char *outbox_keep(struct engine *engine, const char *text);
/* These two give a host set, which lasts as long. The second visits every host. */
const char *outbox_fold(struct engine *engine, const char *const *names, size_t count);
const char *outbox_names(struct engine *engine, enum tally tally);
/* Formats text that lasts until the next step. */
#define SAY(engine, ...) arena_format(&(engine)->scratch, __VA_ARGS__)
