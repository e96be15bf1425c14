#include "engine/run/take_up.h"

#include <math.h>

#include "engine/cell/cells.h"
#include "engine/halt.h"
#include "engine/host/clients.h"
#include "engine/host/moves.h"
#include "engine/outbox.h"
#include "engine/run/operator.h"
#include "engine/timers.h"

static void take_up_host(struct engine *engine, struct host_run *host) {
    const struct kept_host *kept = host->kept;
    host->is_unreconciled = kept->prior.is_noted || is_in_flight(host);
    host->is_newcomer = kept->call.stage != CALL_NONE && kept->call.was_stopped;
    host->rotation.may_be_held = kept->order.has_held;
    if (kept->order.is_ramping) host->rotation.obeyed_percent = kept->order.weight_percent;
    memory_replace(&host->health.identity, kept->identity);
    host->was_stopped = host->is_newcomer;
    if (engine->kept->found_all_well || kept->state == HOST_DONE)
        host->health.bearing = BEARING_WELL;
    clients_note_baseline(host);
    host_enter_state(engine, host);
}

/* The turns that the last controller took still load the fleet. */
static void repeat_turns(struct cell_run *cell) {
    struct heap turns;
    heap_init(&turns, cell->size);
    for (uint32_t index = 0; index < cell->size; index++) {
        if (cell->hosts[index]->kept->paced_ms > 0)
            heap_set(&turns, index, cell->hosts[index]->kept->paced_ms);
    }
    for (; turns.count > 0; heap_remove(&turns, turns.entries[0].id))
        pacer_take_turn(&cell->pacer, PACED_ADMISSIONS, turns.entries[0].key);
    heap_free(&turns);
}

static void take_up_valves(const struct engine *engine, struct cell_run *cell) {
    const struct kept_cell *kept = cell->kept;
    const uint32_t hosts = engine->settings->has_store_per_cell ? cell->size : engine->host_count;
    if (kept->window < hosts) cell->window->limit = (uint32_t)kept->window;
    if (!isnan(kept->ceiling)) pacer_restore_ceiling(&cell->pacer, kept->ceiling);
    if (!isnan(kept->rate)) pacer_restore_rate(&cell->pacer, kept->rate);
    repeat_turns(cell);
    cell->ramp.share_percent = kept->share_percent;
    cell->ramp.is_active = kept->owes_share;
}

static void retry_failed_hosts(struct engine *engine) {
    for (host_id id = 0; id < engine->host_count; id++) {
        struct host_run *host = &engine->hosts[id];
        if (host->kept->state != HOST_FAILED) continue;
        if (host->cell->phase == CELL_ENDED) cells_reopen(engine, host->cell, "it has work again");
        host_move(engine, host, HOST_PENDING, "it gets another turn");
    }
}

void take_up_run(struct engine *engine) {
    if (engine->is_resumed)
        outbox_record(engine, NULL, NULL, (struct fact){FACT_TAKEN_UP, .take_up = engine->take_up});
    for (cell_id id = 0; id < engine->cell_count; id++) cells_take_up(engine, &engine->cells[id]);
    if (!engine->is_resumed) return;
    for (host_id id = 0; id < engine->host_count; id++) take_up_host(engine, &engine->hosts[id]);
    for (cell_id id = 0; id < engine->cell_count; id++) {
        struct cell_run *cell = &engine->cells[id];
        take_up_valves(engine, cell);
        if (cell->phase == CELL_ENDED && cell->ramp.is_active)
            cells_reopen(engine, cell, "its traffic is still shed");
    }
    note_progress(engine, engine->kept->rest_until_ms);
    if (engine->kept->stop == STOP_ABORT) {
        operator_wind_down(engine);
        return;
    }
    if (engine->take_up.retries_failed) retry_failed_hosts(engine);
    /* The last controller may have died between a failure and the halt for it. */
    halt_if_failing(engine);
}
