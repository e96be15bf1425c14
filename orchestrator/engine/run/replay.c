#include "engine/run/replay.h"

#include "engine/cell/cells.h"
#include "engine/host/lifecycle.h"
#include "engine/host/restart.h"
#include "engine/host/rotation.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/reads/polls.h"
#include "engine/run/ending.h"
#include "engine/run/operator.h"

static void replay_intent(struct engine *engine, struct host_run *host, const struct fact *fact) {
    const enum change_kind kind = fact->change.kind;
    if (kind == CHANGE_SHARE) {
        struct ramp *ramp = &engine->cells[fact->cell].ramp;
        ramp->share_percent = fact->change.percent;
        ramp->is_active = true;
    } else if (host && kind <= CHANGE_SERVE) {
        const bool is_new_want = host->rotation.want != (enum server_want)kind;
        host->rotation.is_unordered = false;
        host->rotation.may_be_held = host->rotation.may_be_held || kind == CHANGE_HOLD;
        if (kind == CHANGE_SERVE && fact->change.percent < 100) host->rotation.is_ramping = true;
        host->rotation.want = (enum server_want)kind;
        host->rotation.weight_percent = fact->change.percent;
        host->rotation.was_obeyed = host->rotation.was_obeyed && !is_new_want;
    } else if (host && kind != CHANGE_HOOK) {
        memory_replace(&host->restart.old_identity, fact->change.identity);
    }
}

/* The call is made only once this move is on disk, so an intent without it was never acted on. */
static void replay_call(struct host_run *host, const struct fact *fact) {
    restart_apply_call(&host->restart, fact->time_ms);
    if (host->rotation.want == WANT_SERVE) host->rotation.want = WANT_HOLD;
    host->is_newcomer = !host->restart.old_identity && host->was_broken;
}

static void replay_outcome(const struct engine *engine, struct host_run *host,
                           const struct fact *fact) {
    const enum change_kind kind = fact->change.kind;
    const bool is_ok = fact->change.outcome == OUTCOME_OK;
    if (kind == CHANGE_HOOK) {
        const enum hook_point point = fact->change.hook;
        if (is_ok || point == HOOK_AFTER_HOST || engine->settings->hooks[point] == HOOK_WARNS)
            host->hooks_done |= (uint16_t)BIT(point);
    } else if (kind <= CHANGE_SERVE) {
        if (is_ok && kind == CHANGE_SERVE && fact->change.percent == 100)
            host->rotation.is_ramping = false;
        host->rotation.was_obeyed =
            host->rotation.was_obeyed || (is_ok && host->rotation.want == (enum server_want)kind);
    } else {
        restart_apply_outcome(&host->restart, fact->change.outcome, fact->reason);
    }
}

static void replay_transition(struct engine *engine, struct host_run *host,
                              const struct fact *fact) {
    const enum host_state from = host->state, to = fact->transition.to;
    const bool is_paced =
        to == (has_balancer(engine) ? HOST_SOAKING : HOST_DRAINING) && from != HOST_RESTARTING;
    if (is_paced) pacer_admit(&host->cell->pacer, engine->now_ms);
    if (to == HOST_DRAINING && from == HOST_PENDING)
        host->was_useful = !host->was_broken && host->rotation.absence == ABSENCE_NONE;
    /* A drain that is called off is journaled before the order that puts the host back. */
    if (from == HOST_DRAINING && (to == HOST_PENDING || to >= HOST_FAILED) && host->was_useful)
        host->rotation.want = WANT_SERVE;
    if (to == HOST_RESTARTING) replay_call(host, fact);
    if (to == HOST_WARMING) {
        memory_replace(&host->process, fact->transition.identity);
        memory_replace(&host->health.identity, fact->transition.identity);
    }
    if (to == HOST_PENDING && from == HOST_FAILED) host->rounds = host->restart.attempts = 0;
    if (to == HOST_PENDING && from >= HOST_WARM && from != HOST_FAILED) host->rounds = 1;
    lifecycle_apply(engine, host, to);
    if (to != HOST_FAILED) return;
    if (!host->has_prior) host->was_broken = is_recovery(engine);
    const bool was_canary = !engine->has_canary_passed && host->has_prior && !host->was_broken;
    lifecycle_charge_failure(engine, host, was_canary,
                             fact->reason ? fact->reason : "no reason was recorded");
}

static void replay_valve(struct engine *engine, struct cell_run *cell, const struct fact *fact) {
    const double to = fact->valve.to;
    if (fact->valve.valve == VALVE_WINDOW) {
        struct window *window = cell ? cell->window : &engine->windows[0];
        if (to >= 1)
            window->limit =
                to >= (cell ? cell->size : engine->host_count) ? WINDOW_OPEN : (uint32_t)to;
    } else if (cell && fact->valve.valve == VALVE_RATE && to > 0) {
        pacer_restore_rate(&cell->pacer, to);
    } else if (cell && fact->valve.valve == VALVE_CEILING && to >= 0) {
        pacer_restore_ceiling(&cell->pacer, to);
    } else if (cell && fact->valve.valve == VALVE_COHORT && to >= 1 && to <= cell->size) {
        cell->cohort = (uint32_t)to;
    }
}

/* To resume a halted run is to accept the failures that it had. One that was interrupted has yet to
 * halt for them. */
static void replay_end(struct engine *engine, const struct fact *fact) {
    if (fact->ended.outcome == RUN_INTERRUPTED) return;
    ending_clear(&engine->ending);
    if (fact->ended.outcome != RUN_HALTED) return;
    engine->failures_spent = engine->hopeless_in_a_row = 0;
    for (cell_id id = 0; id < engine->cell_count; id++)
        engine->cells[id].failed_before = engine->cells[id].count[TALLY_FAILED];
}

static void replay_host_fact(struct engine *engine, struct host_run *host,
                             const struct fact *fact) {
    if (fact->kind == FACT_PRIOR) {
        memory_replace(&host->rotation.memo, fact->prior.memo);
        host->rotation.prior_open_servers = fact->prior.open_servers;
        host->was_broken = fact->prior.was_broken;
        host->has_prior = true;
        if (fact->prior.identity) memory_replace(&host->health.identity, fact->prior.identity);
    } else if (fact->kind == FACT_ABSENCE) {
        host->rotation.is_unordered =
            host->rotation.absence == ABSENCE_NONE && fact->absence.by == ABSENCE_HELD;
        host->rotation.absence = fact->absence.by;
    } else if (fact->kind == FACT_OUTCOME) {
        replay_outcome(engine, host, fact);
    } else if (fact->kind == FACT_TRANSITION) {
        replay_transition(engine, host, fact);
    }
    host->is_resumed = host->is_resumed || host->has_prior;
}

void engine_replay(struct engine *engine, const struct fact *fact) {
    REQUIRE(engine->phase == PHASE_NEW);
    struct host_run *host = fact->host != NO_HOST ? &engine->hosts[fact->host] : NULL;
    struct cell_run *cell = fact->cell != NO_CELL ? &engine->cells[fact->cell] : NULL;
    engine->now_ms = ms_max(engine->now_ms, fact->time_ms);
    if (host) replay_host_fact(engine, host, fact);
    if (fact->kind == FACT_INTENT && cell) replay_intent(engine, host, fact);
    if (fact->kind == FACT_VALVE) replay_valve(engine, cell, fact);
    if (fact->kind == FACT_CANARY_PASSED) engine->has_canary_passed = true;
    if (fact->kind == FACT_ACT && fact->act.kind == ACT_WAIVE) operator_waive(engine, &fact->act);
    if (fact->kind == FACT_ENDED) replay_end(engine, fact);
    if (cell && (fact->kind == FACT_CELL_STARTED || fact->kind == FACT_CELL_ENDED)) {
        cell->phase = fact->kind == FACT_CELL_STARTED ? CELL_ACTIVE : CELL_ENDED;
        cell->was_started = true;
        if (cell->phase == CELL_ENDED && cell->ramp.share_percent == 100)
            cell->ramp.is_active = false;
    }
    /* What the bookkeeping would record again is in the journal already. */
    engine->action_count = 0;
    arena_reset(&engine->scratch);
}

void engine_retry_failed(struct engine *engine) { engine->retries_failed = true; }

static void retry(struct engine *engine, struct host_run *host) {
    host->rounds = host->crashes = host->restart.attempts = 0;
    host->hooks_done = 0;
    if (host->cell->phase == CELL_ENDED) cells_reopen(engine, host->cell);
    lifecycle_move(engine, host, HOST_PENDING, "it gets another turn");
}

void replay_finish(struct engine *engine) {
    if (engine->retries_failed) {
        if (engine->ending.outcome == RUN_HALTED) ending_clear(&engine->ending);
        engine->failures_spent = engine->hopeless_in_a_row = 0;
        for (host_id id = 0; id < engine->host_count; id++) {
            if (engine->hosts[id].state == HOST_FAILED) retry(engine, &engine->hosts[id]);
        }
    }
    for (cell_id id = 0; id < engine->cell_count; id++) {
        struct cell_run *cell = &engine->cells[id];
        if (engine->retries_failed) cell->failed_before = 0;
        if (cell->phase == CELL_ENDED && cell->ramp.is_active) {
            (void)outbox_record(engine, FACT_CELL_STARTED, cell, NULL, "its traffic is still shed");
            cell->phase = CELL_ACTIVE;
        }
        if (cell->phase == CELL_ACTIVE && !cell->is_reopened) engine->active_cells++;
        if (cell->phase == CELL_WAITING) cells_enqueue(engine, cell);
    }
}

/* The journal has it admitted. Whether it was, and whether it still is, only the balancer knows. */
static void reconcile_admission(struct engine *engine, struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    const bool was_sent = rotation->want == WANT_SERVE;
    if (!has_balancer(engine)) return;
    if (was_sent && rotation->view.open_servers > 0) {
        rotation_want(engine, host, WANT_SERVE,
                      engine->settings->pace.slow_start_ms > 0
                          ? count_max(1, rotation->weight_percent)
                          : 100);
    } else if (was_sent && rotation->was_obeyed) {
        rotation_set_absence(engine, host, ABSENCE_FOREIGN, TAKEN_BY_OTHERS);
        lifecycle_move(engine, host, HOST_SKIPPED, TAKEN_BY_OTHERS);
    } else {
        lifecycle_move(engine, host, HOST_WARM, "its admission had not reached the balancer");
        rotation_hold(engine, host);
    }
}

/* A host that was on its way back when the controller stopped, and has not got there. */
static bool is_owed_its_rotation(const struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    if (rotation->view.open_servers > 0)
        return rotation->is_ramping &&
               (rotation->want == WANT_SERVE || host->health.probes != VERDICT_FAIL);
    return rotation->want == WANT_SERVE && !host->restart.was_proven &&
           rotation->absence == ABSENCE_HELD && host->health.state == HEALTH_GOOD;
}

/* A held host that is open may have been mended and put back. If it is not well, then either the
 * order to take it out is still on its way, or the balancer has forgotten it. */
static bool is_owed_its_hold(const struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    if (rotation->absence == ABSENCE_RETIRED) return host->state == HOST_DONE;
    return rotation->absence == ABSENCE_HELD &&
           (rotation->view.open_servers == 0 ||
            (rotation->want != WANT_SERVE && host->health.probes == VERDICT_FAIL));
}

bool replay_reconcile(struct engine *engine, struct host_run *host) {
    if (!balancer_is_read(engine)) polls_await_balancer(engine, host, engine->now_ms);
    if (!balancer_is_read(engine) || host->health.serial == 0) return false;
    host->is_resumed = false;
    /* Its look may have grown old while the balancer could not be read. */
    looks_expire(engine, host);
    if (host->rotation.is_unordered && has_balancer(engine) && host->state <= HOST_DRAINING)
        rotation_set_absence(engine, host, ABSENCE_NONE, NULL);
    host->progress_ms = engine->now_ms;
    if (host->state == HOST_WARMING || host->state == HOST_SOAKING) host->state_ms = engine->now_ms;
    lifecycle_step(engine, host, host->state == HOST_RESTARTING ? STEP_PROVING : STEP_FIRST);

    if (host->state == HOST_SOAKING) {
        reconcile_admission(engine, host);
    } else if (host->state == HOST_DRAINING) {
        /* Broken only by its map, it was serving. */
        if (host->rotation.prior_open_servers > 0 && !host->goes_again &&
            host->health.state == HEALTH_GOOD && host->health.wrong_maps > 0)
            host->was_useful = true;
        const bool is_out = host->rotation.absence == ABSENCE_HELD &&
                            (host->rotation.view.open_servers == 0 || !host->was_useful);
        if (is_out && has_balancer(engine))
            rotation_want(engine, host,
                          host->rotation.view.admin == ADMIN_HELD ? WANT_HOLD : WANT_DRAIN, 100);
    } else if (!is_in_flight(host) && has_balancer(engine) && is_owed_its_rotation(host)) {
        rotation_put_back(engine, host);
    } else if (is_in_flight(host) || is_owed_its_hold(host)) {
        rotation_hold(engine, host);
    }
    return true;
}
