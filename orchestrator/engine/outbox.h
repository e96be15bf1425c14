/* outbox.h: what a step puts out, and when hosts, cells and the run are next advanced. */
#pragma once

#include "engine/state.h"

/* The new action or fact is the caller's to complete, before it asks for another. member and team
 * may be NULL; a member implies its team. */
struct action *outbox_ask(struct engine *engine, enum action_kind kind, const struct cell_run *cell,
                          const struct host_run *host);
struct fact *outbox_record(struct engine *engine, enum fact_kind kind, const struct cell_run *cell,
                           const struct host_run *host, const char *reason);
void outbox_record_valve(struct engine *engine, const struct cell_run *cell, enum valve valve,
                         double from, double to, const char *reason);
/* A copy that lasts until the next step. NULL stays NULL. */
const char *outbox_keep(struct engine *engine, const char *text);
/* Formats text that lasts until the next step. */
#define SAY(engine, ...) arena_format(&(engine)->scratch, __VA_ARGS__)

void wake_host(struct engine *engine, const struct host_run *host);
void wake_cell(struct engine *engine, const struct cell_run *cell);
void wake_hosts(struct engine *engine, const struct cell_run *cell);
void wake_cells(struct engine *engine);
/* Every cell, and every host in flight. */
void wake_all_at_work(struct engine *engine);

/* Each says whether the time has come, and if not, arranges to be advanced when it does. */
bool host_time_has_come(struct engine *engine, const struct host_run *host, int64_t time_ms);
bool cell_time_has_come(struct engine *engine, const struct cell_run *cell, int64_t time_ms);
bool run_time_has_come(struct engine *engine, int64_t time_ms);

/* Moves id's key down to key, or adds it. */
void heap_hasten(struct heap *heap, uint32_t id, int64_t key);
/* The run is not stalled before time_ms plus pace.stall. */
void note_progress(struct engine *engine, int64_t time_ms);
/* A wait to which the plan gives a deadline of its own may last longer than pace.stall. Call it
 * again and again meanwhile. */
void note_bounded_wait(struct engine *engine, int64_t since_ms, int64_t until_ms);
/* When to try again after this many failures in a row. */
int64_t retry_time_ms(struct engine *engine, uint32_t failures);
