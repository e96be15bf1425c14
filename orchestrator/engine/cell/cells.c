#include "engine/cell/cells.h"

#include "engine/cell/admission.h"
#include "engine/cell/ramp.h"
#include "engine/cell/starts.h"
#include "engine/halt.h"
#include "engine/host/health.h"
#include "engine/host/hooks.h"
#include "engine/host/moves.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/timers.h"

static uint32_t hosts_to_do(const struct engine *engine, const struct cell_run *cell) {
    return cell->count[TALLY_TO_DO] - (engine->capacity.is_full ? cell->count[TALLY_TO_START] : 0);
}

static int64_t turn_of(const struct cell_run *cell) {
    return (int64_t)cell->setup->is_last << 32 | cell->setup->rank;
}

static bool is_at_work(const struct cell_run *cell) {
    return cell->phase != CELL_WAITING && cell->phase != CELL_ENDED;
}

static void move_cell(struct engine *engine, struct cell_run *cell, enum cell_phase to) {
    static const unsigned legal_moves[CELL_PHASE_COUNT] = {
        [CELL_WAITING] = BIT(CELL_OPENING) | BIT(CELL_ACTIVE) | BIT(CELL_ENDED),
        [CELL_OPENING] = BIT(CELL_ACTIVE) | BIT(CELL_WAITING),
        [CELL_ACTIVE] = BIT(CELL_CLOSING),
        [CELL_CLOSING] = BIT(CELL_ENDED),
        [CELL_ENDED] = BIT(CELL_WAITING) | BIT(CELL_ACTIVE),
    };
    REQUIRE(legal_moves[cell->phase] & BIT(to));
    engine->active_cells -= is_at_work(cell);
    cell->phase = to;
    stir_cell(engine, cell);
    engine->active_cells += is_at_work(cell);
    if (to == CELL_ACTIVE && is_reopened(cell)) engine->reopened_cells++;
    if (to == CELL_WAITING) {
        heap_set(&engine->waiting_cells, cell->id, turn_of(cell));
    } else {
        heap_remove(&engine->waiting_cells, cell->id);
    }
}

void cells_take_up(struct engine *engine, struct cell_run *cell) {
    if (cell->kept->turn == TURN_AHEAD) {
        heap_set(&engine->waiting_cells, cell->id, turn_of(cell));
    } else {
        move_cell(engine, cell, cell->kept->turn == TURN_OVER ? CELL_ENDED : CELL_ACTIVE);
    }
}

static void pass_over(struct engine *engine, struct cell_run *cell) {
    for (uint32_t index = 0; index < cell->size; index++) {
        struct host_run *host = cell->hosts[index];
        if (host->kept->state != HOST_PENDING || !host->setup->is_selected ||
            counts_as(host, TALLY_TO_DO))
            continue;
        if (host->kept->absence == ABSENCE_FOREIGN) {
            host_move(engine, host, HOST_SKIPPED,
                      "someone else has it out of the balancer; --adopt takes charge of it");
        } else if (host->kept->absence == ABSENCE_RETIRED) {
            host_move(engine, host, HOST_SKIPPED, "it is retired");
        }
    }
}

static bool has_missed_member(const struct engine *engine, const struct cell_run *cell) {
    for (uint32_t index = 0; index < cell->to_start.count; index++) {
        if (member_lacks_peers(engine, cell->hosts[cell->to_start.entries[index].id])) return true;
    }
    return false;
}

/* A quorum that spans cells could never form one cell at a time. */
static void open_for_quorums(struct engine *engine) {
    if (!has_cluster(engine) || !engine->policy.is_recovery || engine->hindrance != WAIT_NOTHING ||
        is_ending(engine))
        return;
    for (cell_id id = 0; id < engine->cell_count && engine->waiting_cells.count > 0; id++) {
        struct cell_run *cell = &engine->cells[id];
        if (cell->phase != CELL_WAITING || !has_missed_member(engine, cell)) continue;
        move_cell(engine, cell, CELL_OPENING);
        cells_advance(engine, cell);
    }
}

void cells_open_next(struct engine *engine) {
    open_for_quorums(engine);
    while (engine->waiting_cells.count > 0 && engine->hindrance == WAIT_NOTHING &&
           !is_ending(engine) && !is_paused(engine)) {
        struct cell_run *cell = &engine->cells[engine->waiting_cells.entries[0].id];
        const uint32_t most = cell->setup->is_last ? 1 : engine->settings->pace.cells_at_once;
        const bool has_work =
            hosts_to_do(engine, cell) + cell->count[TALLY_UNSURE] > 0 || cell->ramp.is_active;
        if (has_work &&
            (engine->active_cells >= most || !run_await(engine, engine->kept->rest_until_ms)))
            return;
        move_cell(engine, cell, has_work ? CELL_OPENING : CELL_ENDED);
        if (has_work) {
            /* At once, so that of cells that open together the first in order gets the canary. */
            cells_advance(engine, cell);
        } else {
            pass_over(engine, cell);
        }
    }
}

static void open_cell(struct engine *engine, struct cell_run *cell) {
    if (!hooks_pass(engine, cell, NULL, HOOK_BEFORE_CELL)) return;
    if (is_ending(engine)) {
        move_cell(engine, cell, CELL_WAITING);
        return;
    }
    outbox_record(
        engine, cell, NULL,
        (struct fact){FACT_CELL_STARTED,
                      .stage = {.meets_floor = cell->count[TALLY_RELIED] >= cell->setup->floor}});
    move_cell(engine, cell, CELL_ACTIVE);
    wake_hosts(engine, cell);
    wake_cell(engine, cell);
}

static const char *doubt_about(struct engine *engine, const struct host_run *host) {
    if (host->health.state == HEALTH_DOUBT)
        return SAY(engine, "in doubt, so it was left alone: %s", health_problem(host));
    if (engine->policy.is_recovery)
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
    if (!cell_await(engine, cell, cell->unsure_since_ms + grace_ms(engine))) return false;
    bool is_settled = true;
    for (uint32_t index = 0; index < cell->size && !is_ending(engine); index++) {
        struct host_run *host = cell->hosts[index];
        /* One bad look on a host that was good a moment ago is no verdict. */
        const bool is_new_doubt = host->health.state == HEALTH_SUSPECT ||
                                  health_is_excused(engine, host) ||
                                  (host->health.wrong_maps > 0 && engine->policy.is_recovery);
        if (!counts_as(host, TALLY_UNSURE)) continue;
        /* A recovery can do without one, but a restart still owes the host its turn. */
        if (is_new_doubt && (!engine->policy.is_recovery || health_is_excused(engine, host)))
            is_settled = false;
        if (is_new_doubt) continue;
        host_fail(engine, host, AFTERWARDS_LEAVE, doubt_about(engine, host));
    }
    if (!is_settled) wake_cell_at(engine, cell, engine->now_ms + poll_ms(engine));
    return is_settled && !is_ending(engine);
}

/* Sees to what a cell with no host left to work on still waits for. Returns true when nothing is.
 */
static bool wind_up(struct engine *engine, struct cell_run *cell) {
    const bool has_work =
        hosts_to_do(engine, cell) + cell->count[TALLY_IN_FLIGHT] + cell->count[TALLY_BUSY] > 0;
    if (has_work || cell->count[TALLY_UNSURE] == 0) cell->unsure_since_ms = 0;
    if (has_work) cell->ramp.blocked_since_ms = 0;
    if (has_work || engine->survey != SURVEY_COMPLETE || engine->hindrance == WAIT_DOUBT ||
        has_common_cause(engine))
        return false;
    if (engine->site_hold && cell->count[TALLY_UNSURE] > 0) return false;
    if (cell->ramp.is_sending || ramp_goes_on(engine, cell)) return false;
    return !(is_ending(engine) && cell->count[TALLY_UNSURE] > 0) &&
           settle_unsure_hosts(engine, cell);
}

static bool has_gone_wrong(const struct engine *engine, const struct cell_run *cell) {
    const bool is_short =
        cell->count[TALLY_USEFUL] < cell->setup->floor && !engine->policy.stops_hosts;
    const bool has_failures = cell->count[TALLY_FAILED] > cell->kept->failed_before;
    return is_short && (cell->kept->began_above_floor || has_failures) &&
           engine->waiting_cells.count > 0 && !engine->capacity.is_full;
}

/* One that has only to see its last hosts through is woken by them. */
static bool may_wait_for_others(const struct cell_run *cell) {
    if (cell->phase == CELL_WAITING) return false;
    return cell->count[TALLY_TO_DO] > 0 || (is_at_work(cell) && cell->count[TALLY_SOAKING] == 0);
}

static void close_cell(struct engine *engine, struct cell_run *cell) {
    if (!is_reopened(cell) && !hooks_pass(engine, cell, NULL, HOOK_AFTER_CELL)) return;
    const char *name = cell_name(engine, cell);
    pass_over(engine, cell);
    if (has_gone_wrong(engine, cell)) {
        halt_after_flight(
            engine,
            SAY(engine,
                "cell %s has ended with %u hosts serving, under its floor of %u, so the next cell "
                "was not started",
                name, cell->count[TALLY_USEFUL], cell->setup->floor),
            SAY(engine, "See what is wrong there: relight diagnose PLAN --cell %s", name));
    }
    struct fact fact = {FACT_CELL_ENDED, .stage = {0}};
    if (is_reopened(cell)) {
        engine->reopened_cells--;
    } else if (engine->waiting_cells.count > 0) {
        const int64_t rest_ms = engine->setup->rest_between_cells_ms;
        fact.stage.rest_until_ms = rest_ms > 0 ? engine->now_ms + rest_ms : 0;
        fact.stage.pauses = cell->setup->pauses_after && !is_ending(engine);
        note_progress(engine, engine->now_ms + rest_ms);
    }
    outbox_record(engine, cell, NULL, fact);
    move_cell(engine, cell, CELL_ENDED);
    if (fact.stage.pauses) halt_pause_by_plan(engine, SAY(engine, "pause_after cell %s", name));
    for (cell_id id = 0; id < engine->cell_count; id++) {
        if (may_wait_for_others(&engine->cells[id])) wake_cell(engine, &engine->cells[id]);
    }
}

void cells_reopen(struct engine *engine, struct cell_run *cell, const char *reason) {
    const bool had_turn = cell->kept->turn != TURN_AHEAD;
    if (had_turn)
        outbox_record(engine, cell, NULL,
                      (struct fact){FACT_CELL_STARTED, .reason = reason, .stage = {0}});
    move_cell(engine, cell, had_turn ? CELL_ACTIVE : CELL_WAITING);
}

void cells_advance(struct engine *engine, struct cell_run *cell) {
    if (engine->phase != PHASE_WORKING) return;
    if (cell->phase == CELL_ENDED && hosts_to_do(engine, cell) > 0 && !is_ending(engine))
        cells_reopen(engine, cell, "it has work again");
    if (cell->phase == CELL_OPENING) open_cell(engine, cell);
    if (cell->phase == CELL_ACTIVE || (cell->kept->turn != TURN_AHEAD && cell->ramp.is_active))
        ramp_advance(engine, cell);
    starts_advance(engine, cell);
    if (cell->phase == CELL_ACTIVE) {
        admission_advance(engine, cell);
        if (wind_up(engine, cell)) move_cell(engine, cell, CELL_CLOSING);
    }
    if (cell->phase == CELL_CLOSING) close_cell(engine, cell);
}
