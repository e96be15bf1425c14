#include "engine/state.h"

#include <math.h>
#include <stdlib.h>

#include "engine/cell/starts.h"
#include "engine/run/ending.h"

static const double ALIKE_SIZE = 0.8;

/* The pace on record is that of the busiest cell, and a much smaller one may not bear it. */
static struct run_hints hints_for(const struct run_setup *setup, uint32_t size, uint32_t largest) {
    struct run_hints hints = setup->hints;
    if (size >= largest * ALIKE_SIZE) return hints;
    hints.safe_rate *= (double)size / largest;
    hints.is_near_limit = false;
    return hints;
}

static void init_cell(struct engine *engine, cell_id id, uint32_t largest) {
    const struct run_setup *setup = engine->setup;
    const uint32_t size = setup->fleet->cells[id].size;
    struct cell_run *cell = &engine->cells[id];
    cell->id = id;
    cell->setup = &setup->cells[id];
    cell->hosts = (struct host_run **)memory_new(size, sizeof(struct host_run *));
    struct heap *const heaps[] = {&cell->to_restart, &cell->to_start, &cell->warm, &cell->ready,
                                  &cell->leaving};
    for (size_t index = 0; index < COUNT_OF(heaps); index++) heap_init(heaps[index], size);
    const uint32_t slots =
        count_min(starts_batch_size(engine, size), size - count_min(size, cell->setup->floor));
    const struct run_hints hints = hints_for(setup, size, largest);
    pacer_init(&cell->pacer, &engine->settings->pace, &hints,
               setup->mode == MODE_RESTART ? slots : 0);
    engine->windows[id].limit = WINDOW_OPEN;
    cell->window = &engine->windows[engine->settings->has_store_per_cell ? id : 0];
    cell->cohort = count_max(1, count_min(setup->hints.cohort, size));
    cell->ramp = (struct ramp){
        .seen.share_percent = SHARE_UNKNOWN, .share_percent = 100, .error_percent = NAN};
}

static void init_host(struct engine *engine, host_id id) {
    const struct run_host *setup = &engine->setup->hosts[id];
    struct cell_run *cell = &engine->cells[engine->setup->fleet->hosts[id].cell];
    struct host_run *host = &engine->hosts[id];
    host->id = id;
    host->index = cell->size;
    host->cell = cell;
    host->setup = setup;
    cell->hosts[cell->size++] = host;
    engine->selected_count += setup->is_selected ? 1 : 0;
    if (setup->custody == CUSTODY_NONE) return;
    host->rotation.absence = setup->custody == CUSTODY_HELD ? ABSENCE_HELD : ABSENCE_RETIRED;
    memory_replace(&host->rotation.memo, setup->memo);
}

struct engine *engine_new(const struct engine_settings *settings, const struct run_setup *setup) {
    const uint32_t hosts = setup->fleet->host_count, cells = setup->fleet->cell_count;
    REQUIRE(hosts > 0 && settings->pace.poll_ms > 0 && settings->pace.max_looks_per_second > 0 &&
            settings->pace.sweep_looks_per_second > 0);
    struct engine *engine = memory_new(1, sizeof *engine);
    *engine = (struct engine){
        .settings = settings,
        .setup = setup,
        .host_count = hosts,
        .cell_count = cells,
        .random = {setup->seed},
        .hosts = memory_new(hosts, sizeof *engine->hosts),
        .cells = memory_new(cells, sizeof *engine->cells),
        .windows = memory_new(cells, sizeof *engine->windows),
        .awaiting = memory_new(hosts, sizeof *engine->awaiting),
        .guards = memory_new(settings->guard_count, sizeof *engine->guards),
        .capacity = {.fits = NAN, .counted_cost = {NAN, NAN}},
        .host_ms = (double)setup->hints.host_ms,
    };
    struct heap *const by_host[] = {&engine->woken_hosts,
                                    &engine->host_timers,
                                    &engine->looks,
                                    &engine->in_flight,
                                    &engine->capacity.joining,
                                    &engine->capacity.least_free[RESOURCE_THREADS],
                                    &engine->capacity.least_free[RESOURCE_FDS]};
    for (size_t index = 0; index < COUNT_OF(by_host); index++) heap_init(by_host[index], hosts);
    heap_init(&engine->cell_timers, cells);
    heap_init(&engine->waiting_cells, cells);
    uint32_t largest = 0;
    for (cell_id id = 0; id < cells; id++)
        largest = count_max(largest, setup->fleet->cells[id].size);
    for (cell_id id = 0; id < cells; id++) init_cell(engine, id, largest);
    for (host_id id = 0; id < hosts; id++) init_host(engine, id);
    return engine;
}

static void free_host(struct host_run *host) {
    char *const texts[] = {
        host->health.identity, host->health.problem,       host->rotation.view_memo,
        host->rotation.memo,   host->restart.old_identity, host->restart.problem,
        host->process};
    for (size_t index = 0; index < COUNT_OF(texts); index++) free(texts[index]);
}

static void free_cell(struct cell_run *cell) {
    struct heap *const heaps[] = {&cell->to_restart, &cell->to_start, &cell->warm, &cell->ready,
                                  &cell->leaving};
    for (size_t index = 0; index < COUNT_OF(heaps); index++) heap_free(heaps[index]);
    free((void *)cell->hosts);
    free(cell->ramp.problem);
}

void engine_free(struct engine *engine) {
    if (!engine) return;
    for (host_id id = 0; id < engine->host_count; id++) free_host(&engine->hosts[id]);
    for (cell_id id = 0; id < engine->cell_count; id++) free_cell(&engine->cells[id]);
    for (uint32_t guard = 0; guard < engine->settings->guard_count; guard++)
        free(engine->guards[guard].problem);
    struct heap *const heaps[] = {&engine->woken_hosts,
                                  &engine->host_timers,
                                  &engine->looks,
                                  &engine->in_flight,
                                  &engine->cell_timers,
                                  &engine->waiting_cells,
                                  &engine->capacity.joining,
                                  &engine->capacity.least_free[RESOURCE_THREADS],
                                  &engine->capacity.least_free[RESOURCE_FDS]};
    for (size_t index = 0; index < COUNT_OF(heaps); index++) heap_free(heaps[index]);
    void *const blocks[] = {engine->hosts,
                            engine->cells,
                            engine->windows,
                            engine->awaiting,
                            engine->guards,
                            engine->actions,
                            engine->balancer.problem,
                            engine->authority.problem,
                            engine->pause_reason,
                            engine->waiting_line};
    for (size_t index = 0; index < COUNT_OF(blocks); index++) free(blocks[index]);
    ending_clear(&engine->ending);
    arena_free(&engine->scratch);
    free(engine);
}
