#include "engine/state.h"

#include <math.h>
#include <stdlib.h>

#include "engine/apply.h"

static const double ALIKE_SIZE = 0.8, GOLDEN_SECTION = 0.618;

/* The pace on record is that of the busiest cell, and a much smaller one may not bear it. */
static struct run_hints hints_for(const struct run_setup *setup, uint32_t size, uint32_t largest) {
    struct run_hints hints = setup->hints;
    if (size >= largest * ALIKE_SIZE) return hints;
    hints.safe_rate *= (double)size / largest;
    hints.is_near_limit = false;
    return hints;
}

/* Near the golden section of size, and sharing no factor with it. */
static uint32_t find_stride(uint32_t size) {
    for (uint32_t stride = (uint32_t)(size * GOLDEN_SECTION) + 1;; stride++) {
        uint32_t divisor = stride;
        for (uint32_t rest = size; rest != 0;) {
            const uint32_t next = divisor % rest;
            divisor = rest;
            rest = next;
        }
        if (divisor == 1) return stride;
    }
}

static void init_cell(struct engine *engine, cell_id id, uint32_t largest) {
    const struct run_setup *setup = engine->setup;
    const uint32_t size = setup->fleet->cells[id].size;
    struct cell_run *cell = &engine->cells[id];
    cell->id = id;
    cell->stride = find_stride(count_max(1, size));
    cell->setup = &setup->cells[id];
    cell->kept = &engine->kept->cells[id];
    cell->hosts = (struct host_run **)memory_new(size, sizeof(struct host_run *));
    struct heap *const heaps[] = {&cell->to_start, &cell->to_mend, &cell->to_roll, &cell->held_back,
                                  &cell->warm,     &cell->ready,   &cell->leaving};
    for (size_t index = 0; index < COUNT_OF(heaps); index++) heap_init(heaps[index], size);
    const uint32_t slots =
        count_min(batch_size(engine, size), size - count_min(size, cell->setup->floor));
    const struct run_hints hints = hints_for(setup, size, largest);
    pacer_init(&cell->pacer, &engine->settings->pace, &hints,
               engine->policy.is_recovery || engine->policy.stops_hosts ? 0 : slots);
    engine->windows[id].limit = WINDOW_OPEN;
    cell->window = &engine->windows[engine->settings->has_store_per_cell ? id : 0];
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
    host->peer_set = &cell->peer_sets;
    host->peer_set->size++;
    host->setup = setup;
    host->kept = &engine->kept->hosts[id];
    host->worth = WORTH_NONE;
    cell->hosts[cell->size++] = host;
    engine->selected_count += setup->is_selected ? 1 : 0;
}

static struct policy policy_of(const struct engine_settings *settings,
                               const struct run_setup *setup) {
    const enum run_mode mode = setup->mode;
    return (struct policy){
        .is_recovery = mode == MODE_RECOVER || mode == MODE_UNRETIRE,
        .picks_broken = mode == MODE_RECOVER,
        .may_shed = mode == MODE_RECOVER || mode == MODE_UNRETIRE,
        .stops_hosts = mode == MODE_RETIRE,
        .wakes_retired = mode == MODE_UNRETIRE,
        .takes_foreign = setup->adopts || mode == MODE_RETIRE,
        .paces_turns = !settings->balancer.is_present && mode != MODE_RETIRE,
    };
}

struct engine *engine_new(const struct engine_settings *settings, const struct run_setup *setup) {
    const uint32_t hosts = setup->fleet->host_count, cells = setup->fleet->cell_count;
    REQUIRE(hosts > 0 && settings->pace.poll_ms > 0 && settings->pace.max_looks_per_second > 0 &&
            settings->pace.sweep_looks_per_second > 0);
    struct engine *engine = memory_new(1, sizeof *engine);
    *engine = (struct engine){
        .settings = settings,
        .setup = setup,
        .policy = policy_of(settings, setup),
        .keeper = keeper_new(settings, setup),
        .ending.give_up_ms = TIME_NEVER,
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
    engine->kept = keeper_state(engine->keeper);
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
    engine->stirred_cells = arena_new(&engine->lasting, cells / CELLS_A_WORD + 1, sizeof(uint64_t));
    uint32_t largest = 0;
    for (cell_id id = 0; id < cells; id++)
        largest = count_max(largest, setup->fleet->cells[id].size);
    for (cell_id id = 0; id < cells; id++) init_cell(engine, id, largest);
    for (host_id id = 0; id < hosts; id++) init_host(engine, id);
    groups_init(engine);
    engine->quorums = arena_new(&engine->lasting, 1, sizeof *engine->quorums);
    quorums_init(engine);
    return engine;
}

static void free_host(struct host_run *host) {
    void *const blocks[] = {host->health.identity, host->health.problem, host->health.evidence,
                            host->rotation.view_memo, host->stakes};
    for (size_t index = 0; index < COUNT_OF(blocks); index++) free(blocks[index]);
}

static void free_cell(struct cell_run *cell) {
    struct heap *const heaps[] = {&cell->to_start, &cell->to_mend, &cell->to_roll, &cell->held_back,
                                  &cell->warm,     &cell->ready,   &cell->leaving};
    for (size_t index = 0; index < COUNT_OF(heaps); index++) heap_free(heaps[index]);
    free((void *)cell->hosts);
    free(cell->ramp.problem);
}

void engine_free(struct engine *engine) {
    if (!engine) return;
    quorums_free(engine);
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
                            engine->ending.interruption,
                            (void *)engine->backends,
                            engine->waiting_line,
                            engine->site_hold};
    for (size_t index = 0; index < COUNT_OF(blocks); index++) free(blocks[index]);
    keeper_free(engine->keeper);
    arena_free(&engine->lasting);
    arena_free(&engine->scratch);
    free(engine);
}

bool balancer_is_read(const struct engine *engine) {
    return !has_balancer(engine) || engine->balancer.verdict == VERDICT_PASS;
}

bool balancer_is_fresh(const struct engine *engine) {
    const struct poll *poll = &engine->balancer;
    const int64_t age_ms = engine->now_ms - (poll->answer_asked_ms + poll->took_ms);
    return !has_balancer(engine) ||
           (poll->verdict == VERDICT_PASS && age_ms <= 2 * poll_ms(engine));
}

bool lacks_authority(const struct engine *engine) {
    return watches_map(engine) && engine->authority.verdict != VERDICT_PASS &&
           !engine->policy.stops_hosts;
}

bool guard_applies(const struct engine *engine, uint32_t guard, enum flow flow) {
    /* With no balancer, to start a host is to admit it. */
    const bool is_both = !has_balancer(engine) && flow != FLOW_TRAFFIC;
    const unsigned flows = is_both ? BIT(FLOW_STARTS) | BIT(FLOW_ADMISSIONS) : BIT(flow);
    return (flows & ~engine->settings->guards[guard].spares) != 0 &&
           engine->now_ms >= engine->kept->waivers.guard_until_ms[guard];
}

int closed_guard(const struct engine *engine, enum flow flow) {
    for (uint32_t guard = 0; guard < engine->settings->guard_count; guard++) {
        if (engine->settings->guards[guard].limit == 0 &&
            engine->guards[guard].verdict != VERDICT_PASS && guard_applies(engine, guard, flow))
            return (int)guard;
    }
    return -1;
}
