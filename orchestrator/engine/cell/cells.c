#include "engine/cell/cells.h"

#include "engine/cell/admission.h"
#include "engine/cell/ramp.h"
#include "engine/cell/starts.h"
#include "engine/host/health.h"
#include "engine/host/hooks.h"
#include "engine/host/lifecycle.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/run/ending.h"
#include "engine/run/operator.h"

static uint32_t hosts_to_do(const struct engine *engine, const struct cell_run *cell) {
    return cell->count[TALLY_TO_DO] - (engine->capacity.is_full ? cell->count[TALLY_TO_START] : 0);
}

void cells_enqueue(struct engine *engine, struct cell_run *cell) {
    cell->phase = CELL_WAITING;
    heap_set(&engine->waiting_cells, cell->id,
             (int64_t)cell->setup->is_last << 32 | cell->setup->rank);
}

static void pass_over(struct engine *engine, struct cell_run *cell) {
    for (uint32_t index = 0; index < cell->size; index++) {
        struct host_run *host = cell->hosts[index];
        if (host->state != HOST_PENDING || !host->setup->is_selected ||
            counts_as(host, TALLY_TO_DO))
            continue;
        if (host->rotation.absence == ABSENCE_FOREIGN) {
            lifecycle_move(engine, host, HOST_SKIPPED,
                           "someone else has it out of the balancer; --adopt takes charge of it");
        } else if (host->rotation.absence == ABSENCE_RETIRED) {
            lifecycle_move(engine, host, HOST_SKIPPED, "it is retired");
        }
    }
}

void cells_open_next(struct engine *engine) {
    while (engine->waiting_cells.count > 0 && engine->hindrance == WAIT_NOTHING &&
           !engine->ending.is_decided) {
        struct cell_run *cell = &engine->cells[engine->waiting_cells.entries[0].id];
        const uint32_t most = cell->setup->is_last ? 1 : engine->settings->pace.cells_at_once;
        const bool has_work =
            hosts_to_do(engine, cell) + cell->count[TALLY_UNSURE] > 0 || cell->ramp.is_active;
        if (has_work &&
            (engine->active_cells >= most || !run_time_has_come(engine, engine->rest_until_ms)))
            return;
        heap_remove(&engine->waiting_cells, cell->id);
        cell->phase = has_work ? CELL_OPENING : CELL_ENDED;
        if (has_work) {
            engine->active_cells++;
            /* At once, so that of cells that open together the first in order gets the canary. */
            cells_advance(engine, cell);
        } else {
            pass_over(engine, cell);
        }
    }
}

static void open_cell(struct engine *engine, struct cell_run *cell) {
    if (!hooks_pass(engine, cell, HOOK_BEFORE_CELL)) return;
    if (engine->ending.is_decided) {
        engine->active_cells--;
        cells_enqueue(engine, cell);
        return;
    }
    (void)outbox_record(engine, FACT_CELL_STARTED, cell, NULL, NULL);
    cell->phase = CELL_ACTIVE;
    cell->was_started = true;
    cell->began_above_floor = cell->count[TALLY_RELIED] >= cell->setup->floor;
    wake_hosts(engine, cell);
    wake_cell(engine, cell);
}

static const char *doubt_about(struct engine *engine, const struct host_run *host) {
    if (host->health.state == HEALTH_DOUBT)
        return SAY(engine, "in doubt, so it was left alone: %s", health_problem(host));
    if (is_recovery(engine))
        return SAY(engine, "neither good nor broken, so it was left alone: %s",
                   health_problem(host));
    return SAY(engine, "left alone, since without its identity a restart could not be proven: %s",
               health_problem(host));
}

/* Hosts that we can neither touch nor call good get a while to show which they are. */
static bool settle_unsure_hosts(struct engine *engine, struct cell_run *cell) {
    if (cell->count[TALLY_UNSURE] == 0) return true;
    if (cell->unsure_since_ms == 0) {
        cell->unsure_since_ms = engine->now_ms;
        for (uint32_t index = 0; index < cell->size; index++) {
            if (counts_as(cell->hosts[index], TALLY_UNSURE))
                looks_ask(engine, cell->hosts[index], engine->now_ms);
        }
    }
    if (!cell_time_has_come(engine, cell, cell->unsure_since_ms + grace_ms(engine))) return false;
    bool is_settled = true;
    for (uint32_t index = 0; index < cell->size && !engine->ending.is_decided; index++) {
        struct host_run *host = cell->hosts[index];
        /* One bad look on a host that was good a moment ago is no verdict. */
        const bool is_new_doubt = host->health.state == HEALTH_SUSPECT ||
                                  (host->health.wrong_maps > 0 && is_recovery(engine));
        if (!counts_as(host, TALLY_UNSURE)) continue;
        /* A recovery can do without one, but a restart still owes the host its turn. */
        if (is_new_doubt && !is_recovery(engine)) is_settled = false;
        if (is_new_doubt) continue;
        host->was_broken = is_recovery(engine);
        lifecycle_fail(engine, host, AFTERWARDS_LEAVE, doubt_about(engine, host));
    }
    if (!is_settled) (void)cell_time_has_come(engine, cell, engine->now_ms + poll_ms(engine));
    return is_settled && !engine->ending.is_decided;
}

static bool has_finished(struct engine *engine, struct cell_run *cell) {
    const bool has_work =
        hosts_to_do(engine, cell) + cell->count[TALLY_IN_FLIGHT] + cell->count[TALLY_BUSY] > 0;
    if (has_work || cell->count[TALLY_UNSURE] == 0) cell->unsure_since_ms = 0;
    if (has_work) cell->ramp.blocked_since_ms = 0;
    if (has_work || !engine->is_surveyed || engine->hindrance == WAIT_DOUBT) return false;
    if (cell->ramp.is_sending || ramp_goes_on(engine, cell)) return false;
    return !(engine->ending.is_decided && cell->count[TALLY_UNSURE] > 0) &&
           settle_unsure_hosts(engine, cell);
}

static bool has_gone_wrong(const struct engine *engine, const struct cell_run *cell) {
    const bool is_short =
        cell->count[TALLY_USEFUL] < cell->setup->floor && engine->setup->mode != MODE_RETIRE;
    const bool has_failures = cell->count[TALLY_FAILED] > cell->failed_before;
    return is_short && (cell->began_above_floor || has_failures) &&
           engine->waiting_cells.count > 0 && !engine->capacity.is_full;
}

static void close_cell(struct engine *engine, struct cell_run *cell) {
    if (!cell->is_reopened && !hooks_pass(engine, cell, HOOK_AFTER_CELL)) return;
    const char *name = cell_name(engine, cell);
    pass_over(engine, cell);
    (void)outbox_record(engine, FACT_CELL_ENDED, cell, NULL, NULL);
    cell->phase = CELL_ENDED;
    engine->active_cells--;
    if (has_gone_wrong(engine, cell)) {
        ending_decide(
            engine, RUN_HALTED, TIME_NEVER,
            SAY(engine,
                "cell %s has ended with %u hosts serving, under its floor of %u, so the next cell "
                "was not started",
                name, cell->count[TALLY_USEFUL], cell->setup->floor),
            SAY(engine, "See what is wrong there: relight diagnose PLAN --cell %s", name));
    }
    if (cell->is_reopened) {
        cell->is_reopened = false;
        engine->reopened_cells--;
    } else if (engine->waiting_cells.count > 0) {
        engine->rest_until_ms = engine->now_ms + engine->setup->rest_between_cells_ms;
        note_progress(engine, engine->rest_until_ms);
        if (cell->setup->pauses_after)
            operator_pause_by_plan(engine, SAY(engine, "pause_after cell %s", name));
    }
    wake_cells(engine);
}

void cells_reopen(struct engine *engine, struct cell_run *cell) {
    if (!cell->was_started) {
        cells_enqueue(engine, cell);
        return;
    }
    (void)outbox_record(engine, FACT_CELL_STARTED, cell, NULL, "it has work again");
    cell->phase = CELL_ACTIVE;
    cell->is_reopened = true;
    engine->active_cells++;
    engine->reopened_cells++;
}

void cells_advance(struct engine *engine, struct cell_run *cell) {
    if (engine->phase != PHASE_WORKING) return;
    if (cell->phase == CELL_ENDED && hosts_to_do(engine, cell) > 0 && !engine->ending.is_decided)
        cells_reopen(engine, cell);
    if (cell->phase == CELL_OPENING) open_cell(engine, cell);
    if (cell->phase == CELL_ACTIVE || (cell->was_started && cell->ramp.is_active))
        ramp_advance(engine, cell);
    starts_advance(engine, cell);
    if (cell->phase == CELL_ACTIVE) {
        admission_advance(engine, cell);
        if (has_finished(engine, cell)) cell->phase = CELL_CLOSING;
    }
    if (cell->phase == CELL_CLOSING) close_cell(engine, cell);
}
