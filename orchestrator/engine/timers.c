#include "engine/timers.h"

enum { BACKOFF_DOUBLINGS_MAX = 3 };

void heap_hasten(struct heap *heap, uint32_t id, int64_t key) {
    if (!heap_holds(heap, id) || key < heap_key(heap, id)) heap_set(heap, id, key);
}

void wake_host(struct engine *engine, const struct host_run *host) {
    heap_hasten(&engine->woken_hosts, host->id, engine->now_ms);
}

static uint64_t bit_of(cell_id id) { return UINT64_C(1) << id % CELLS_A_WORD; }

void stir_cell(struct engine *engine, const struct cell_run *cell) {
    engine->stirred_cells[cell->id / CELLS_A_WORD] |= bit_of(cell->id);
}

void stir_cells(struct engine *engine) {
    for (cell_id id = 0; id < engine->cell_count; id++) stir_cell(engine, &engine->cells[id]);
}

void rest_cell(struct engine *engine, const struct cell_run *cell) {
    engine->stirred_cells[cell->id / CELLS_A_WORD] &= ~bit_of(cell->id);
}

struct cell_run *next_stirred_cell(const struct engine *engine, const struct cell_run *after) {
    for (cell_id id = after ? after->id + 1 : 0; id < engine->cell_count;
         id += CELLS_A_WORD - id % CELLS_A_WORD) {
        const uint64_t rest = engine->stirred_cells[id / CELLS_A_WORD] >> id % CELLS_A_WORD;
        if (rest != 0) return &engine->cells[id + (cell_id)__builtin_ctzll(rest)];
    }
    return NULL;
}

void wake_cell(struct engine *engine, const struct cell_run *cell) {
    stir_cell(engine, cell);
    heap_hasten(&engine->cell_timers, cell->id, engine->now_ms);
}

void wake_hosts(struct engine *engine, const struct cell_run *cell) {
    for (uint32_t index = 0; index < cell->size; index++) wake_host(engine, cell->hosts[index]);
}

void wake_cells(struct engine *engine) {
    for (cell_id id = 0; id < engine->cell_count; id++) wake_cell(engine, &engine->cells[id]);
}

void wake_all_at_work(struct engine *engine) {
    for (uint32_t index = 0; index < engine->in_flight.count; index++)
        wake_host(engine, &engine->hosts[engine->in_flight.entries[index].id]);
    wake_cells(engine);
}

void wake_host_at(struct engine *engine, const struct host_run *host, int64_t time_ms) {
    if (time_ms > engine->now_ms) heap_hasten(&engine->host_timers, host->id, time_ms);
}

bool host_await(struct engine *engine, const struct host_run *host, int64_t time_ms) {
    wake_host_at(engine, host, time_ms);
    return time_ms <= engine->now_ms;
}

void wake_cell_at(struct engine *engine, const struct cell_run *cell, int64_t time_ms) {
    if (time_ms > engine->now_ms) heap_hasten(&engine->cell_timers, cell->id, time_ms);
}

bool cell_await(struct engine *engine, const struct cell_run *cell, int64_t time_ms) {
    wake_cell_at(engine, cell, time_ms);
    return time_ms <= engine->now_ms;
}

void wake_run_at(struct engine *engine, int64_t time_ms) {
    if (time_ms > engine->now_ms) engine->deadline_ms = ms_min(engine->deadline_ms, time_ms);
}

bool run_await(struct engine *engine, int64_t time_ms) {
    wake_run_at(engine, time_ms);
    return time_ms <= engine->now_ms;
}

void note_progress(struct engine *engine, int64_t time_ms) {
    engine->progress_ms = ms_max(engine->progress_ms, time_ms);
}

void note_bounded_wait(struct engine *engine, int64_t since_ms, int64_t until_ms) {
    const int64_t stall_ms = engine->settings->pace.stall_ms;
    /* Short waits that come again and again are a stall like any other. */
    if (engine->now_ms - since_ms >= stall_ms / 2 && engine->now_ms <= until_ms)
        note_progress(engine, engine->now_ms);
}

int64_t retry_time_ms(struct engine *engine, uint32_t failures) {
    const int64_t delay_ms = poll_ms(engine) << count_min(failures - 1, BACKOFF_DOUBLINGS_MAX);
    return engine->now_ms + ms_max(1, random_jitter_ms(&engine->random, delay_ms));
}
