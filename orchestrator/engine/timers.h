/* timers.h: when hosts, cells and the run are next advanced. */
#pragma once

#include "engine/state.h"

void wake_host(struct engine *engine, const struct host_run *host);
void wake_cell(struct engine *engine, const struct cell_run *cell);
void wake_hosts(struct engine *engine, const struct cell_run *cell);
void wake_cells(struct engine *engine);
/* Every cell, and every host in flight. */
void wake_all_at_work(struct engine *engine);

/* A cell is stirred while it is at work, and else from its waking until its next sample. What is
 * done at every poll is done only for those, so that idle cells cost nothing. */
void stir_cell(struct engine *engine, const struct cell_run *cell);
void stir_cells(struct engine *engine);
void rest_cell(struct engine *engine, const struct cell_run *cell);
/* The first after this one, or with NULL the first of all; NULL when there are no more. */
struct cell_run *next_stirred_cell(const struct engine *engine, const struct cell_run *after);

/* Each does nothing for a time that has come. */
void wake_host_at(struct engine *engine, const struct host_run *host, int64_t time_ms);
void wake_cell_at(struct engine *engine, const struct cell_run *cell, int64_t time_ms);
void wake_run_at(struct engine *engine, int64_t time_ms);

/* Each waits for a time, by asking to be advanced then, and returns true once the wait is over. */
bool host_await(struct engine *engine, const struct host_run *host, int64_t time_ms);
bool cell_await(struct engine *engine, const struct cell_run *cell, int64_t time_ms);
bool run_await(struct engine *engine, int64_t time_ms);

/* Moves id's key down to key, or adds it. */
void heap_hasten(struct heap *heap, uint32_t id, int64_t key);
/* The run is not stalled before time_ms plus pace.stall. */
void note_progress(struct engine *engine, int64_t time_ms);
/* A wait to which the plan gives a deadline of its own may last longer than pace.stall. Call it
 * again and again meanwhile. */
void note_bounded_wait(struct engine *engine, int64_t since_ms, int64_t until_ms);
/* When to try again after this many failures in a row. */
int64_t retry_time_ms(struct engine *engine, uint32_t failures);
