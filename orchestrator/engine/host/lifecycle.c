#include "engine/host/lifecycle.h"

#include "engine/cell/ramp.h"
#include "engine/host/drain.h"
#include "engine/host/health.h"
#include "engine/host/hooks.h"
#include "engine/host/restart.h"
#include "engine/host/rotation.h"
#include "engine/host/soak.h"
#include "engine/host/standby.h"
#include "engine/host/tally.h"
#include "engine/host/warmup.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/run/ending.h"
#include "engine/run/replay.h"

enum { ROUNDS_MAX = 4, CRASHES_MAX = 3, HOPELESS_IN_A_ROW_MAX = 3 };

#define ENDS (BIT(HOST_FAILED) | BIT(HOST_SKIPPED))
static const unsigned legal_moves[HOST_STATE_COUNT] = {
    [HOST_PENDING] = BIT(HOST_DRAINING) | ENDS,
    [HOST_DRAINING] = BIT(HOST_RESTARTING) | BIT(HOST_WARMING) | BIT(HOST_PENDING) | ENDS,
    [HOST_RESTARTING] = BIT(HOST_WARMING) | BIT(HOST_DRAINING) | BIT(HOST_DONE) | ENDS,
    [HOST_WARMING] = BIT(HOST_WARM) | ENDS,
    [HOST_WARM] = BIT(HOST_SOAKING) | BIT(HOST_PENDING) | ENDS,
    [HOST_SOAKING] = BIT(HOST_DONE) | BIT(HOST_PENDING) | BIT(HOST_WARM) | ENDS,
    [HOST_DONE] = BIT(HOST_PENDING) | BIT(HOST_FAILED),
    [HOST_FAILED] = BIT(HOST_PENDING),
    [HOST_SKIPPED] = 0,
};

/* Where none serves, a lone canary would be crushed in its soak, so warming up has to do. */
static bool passes_as_canary(const struct engine *engine, const struct host_run *host,
                             enum host_state to) {
    if (engine->has_canary_passed || host->has_passed_canary) return false;
    const bool is_cold =
        host->cell->count[TALLY_RELIED] == 0 && host->was_broken && host->cell->size > 1;
    return to == HOST_DONE || (to == HOST_WARM && (is_recovery(engine) || is_cold));
}

static void keep_queues(struct engine *engine, const struct host_run *host) {
    struct cell_run *cell = host->cell;
    heap_remove(&cell->ready, host->index);
    heap_remove(&cell->leaving, host->index);
    if (host->state == HOST_WARM) {
        heap_set(&cell->warm, host->index, engine->now_ms);
    } else {
        heap_remove(&cell->warm, host->index);
    }
    if (is_in_flight(host)) {
        heap_set(&engine->in_flight, host->id,
                 host->state_ms + (host->state > HOST_WARMING ? TIME_NEVER : 0));
    } else {
        heap_remove(&engine->in_flight, host->id);
    }
}

void lifecycle_apply(struct engine *engine, struct host_run *host, enum host_state to) {
    const enum host_state from = host->state;
    if (passes_as_canary(engine, host, to)) {
        host->has_passed_canary = true;
        engine->canaries_passed++;
    }
    if (to == HOST_PENDING && from >= HOST_WARM) {
        host->goes_again = true;
        host->hooks_done &= (uint16_t)~BIT(HOOK_AFTER_HOST);
    }
    if (to == HOST_DRAINING) engine->has_touched_a_host = host->was_started = true;
    if (from == HOST_PENDING) host->started_ms = engine->now_ms;
    if (to == HOST_WARMING) {
        host->restart.was_proven = host->restart.was_proven || host->restart.was_tried;
        host->restart.was_tried = false;
        host->restart.attempts = 0;
        host->high_water = 0;
    }
    if (to == HOST_SKIPPED) host->is_half_warm = from == HOST_RESTARTING || from == HOST_WARMING;
    if (to != HOST_WARMING) window_forget(host->cell->window, host->id);
    if (to == HOST_WARM) engine->hopeless_in_a_row = 0;
    if (to > HOST_DRAINING) note_progress(engine, engine->now_ms);
    host->state = to;
    host->state_ms = host->progress_ms = engine->now_ms;
    host->has_yielded = host->has_yielded && to == HOST_WARMING;
    host->is_on_deck = host->was_climbing = false;
    host->unseen_soaks = host->doubted_soaks = 0;
    lifecycle_step(engine, host, STEP_FIRST);
    keep_queues(engine, host);
    tally_recount(engine, host);
    /* Other cells may be waiting for its turn as canary, or its place in a shared window. */
    if (!engine->has_canary_passed || host->cell->window->limit != WINDOW_OPEN) wake_cells(engine);
}

void lifecycle_step(struct engine *engine, struct host_run *host, enum step step) {
    host->step = step;
    host->step_ms = engine->now_ms;
    wake_host(engine, host);
}

void lifecycle_move(struct engine *engine, struct host_run *host, enum host_state to,
                    const char *reason) {
    REQUIRE(legal_moves[host->state] & BIT(to));
    struct fact *fact = outbox_record(engine, FACT_TRANSITION, NULL, host, reason);
    fact->transition.from = host->state;
    fact->transition.to = to;
    if (to == HOST_WARMING) fact->transition.identity = outbox_keep(engine, host->process);
    heap_remove(&engine->looks, host->id); /* The new state asks for what it needs. */
    lifecycle_apply(engine, host, to);
}

static const char *advice_after(struct engine *engine, const struct host_run *host) {
    const char *name = host_name(engine, host->id);
    if (host->health.gate == GATE_HEADROOM)
        return "See which limit binds, and how many hosts fit: relight headroom PLAN";
    if (host->restart.was_tried && host->health.probes == VERDICT_PASS)
        return SAY(engine, "Try the plan's %s call on %s by hand, and mend it",
                   engine->setup->mode == MODE_RETIRE ? "stop" : "restart", name);
    return SAY(engine, "See what is wrong with it: relight diagnose PLAN --hosts %s", name);
}

void lifecycle_charge_failure(struct engine *engine, const struct host_run *host, bool fails_canary,
                              const char *reason) {
    const char *name = host_name(engine, host->id);
    const uint32_t budget =
        amount_round_down(engine->settings->pace.max_failures, engine->selected_count);
    const char *halt = NULL;
    if (!host->was_broken) {
        engine->failures_spent++;
    } else if (host->has_prior) {
        engine->hopeless_in_a_row++;
    }
    if (fails_canary) {
        halt = SAY(engine, "the canary %s failed: %s", name, reason);
    } else if (engine->failures_spent > budget) {
        halt = SAY(engine, "%s failed (%u so far; max_failures allows %u): %s", name,
                   engine->failures_spent, budget, reason);
    } else if (engine->hopeless_in_a_row >= HOPELESS_IN_A_ROW_MAX) {
        halt = SAY(engine,
                   "%u broken hosts in a row have stayed broken, so restarting does not help; the "
                   "last was %s: %s",
                   engine->hopeless_in_a_row, name, reason);
    }
    if (halt) ending_decide(engine, RUN_HALTED, TIME_NEVER, halt, advice_after(engine, host));
}

/* A host that was dead already, or that we could not reach, says nothing about the others'
 * restarts. */
static bool fails_canary(const struct engine *engine, const struct host_run *host) {
    if (engine->has_canary_passed || !host->has_prior || host->has_passed_canary) return false;
    if (!host->was_broken) return true;
    const bool was_reached = host->restart.was_proven || host->restart.outcome != OUTCOME_NOT_RUN;
    return was_reached && (is_recovery(engine) || engine->count[TALLY_RELIED] == 0);
}

void lifecycle_fail(struct engine *engine, struct host_run *host, enum afterwards afterwards,
                    const char *reason) {
    const bool was_canary = fails_canary(engine, host);
    lifecycle_move(engine, host, HOST_FAILED, reason);
    if (afterwards == AFTERWARDS_PUT_BACK && host->rotation.absence == ABSENCE_HELD)
        rotation_put_back(engine, host);
    if (afterwards == AFTERWARDS_STAY_OUT && has_balancer(engine)) {
        if (counts_as(host, TALLY_USEFUL)) {
            heap_set(&host->cell->leaving, host->index, engine->now_ms);
        } else {
            rotation_hold(engine, host);
        }
    }
    lifecycle_charge_failure(engine, host, was_canary, reason);
}

void lifecycle_go_again(struct engine *engine, struct host_run *host, bool counts_as_turn,
                        const char *reason) {
    if (counts_as_turn && ++host->rounds > ROUNDS_MAX) {
        lifecycle_fail(
            engine, host, AFTERWARDS_STAY_OUT,
            SAY(engine, "it has fallen over %u times; the last time %s", host->rounds, reason));
        return;
    }
    if (!counts_as(host, TALLY_USEFUL)) {
        rotation_take_charge(engine, host);
        rotation_hold(engine, host);
    }
    lifecycle_move(engine, host, HOST_PENDING, reason);
}

bool lifecycle_note_crash(struct engine *engine, struct host_run *host) {
    if (++host->crashes < CRASHES_MAX) return false;
    lifecycle_fail(
        engine, host, AFTERWARDS_STAY_OUT,
        SAY(engine, "it keeps restarting: %u new processes have died in a row", host->crashes));
    return true;
}

/* A host that the balancer has ejected would otherwise come back when it pleases, unpaced; and one
 * that fails requests would keep the traffic ramp from climbing. */
static bool should_wait_outside(const struct engine *engine, const struct host_run *host) {
    const struct cell_run *cell = host->cell;
    if (!has_balancer(engine) || !is_recovery(engine) || cell->phase != CELL_ACTIVE ||
        !engine->is_surveyed)
        return false;
    if (!engine->has_canary_passed || engine->ending.is_decided ||
        engine->hindrance != WAIT_NOTHING)
        return false;
    if (!counts_as(host, TALLY_TO_DO) || counts_as(host, TALLY_TO_START) ||
        counts_as(host, TALLY_USEFUL))
        return false;
    if (host->rotation.view.open_servers == 0 || host->rotation.has_want ||
        ramp_is_looking(engine, cell))
        return false;
    return host->rotation.view.check == CHECK_DOWN || cell->ramp.is_active;
}

static bool is_on_weight_ramp(const struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    return rotation->has_want && rotation->want == WANT_SERVE && rotation->weight_percent < 100;
}

/* The next sweep may be far off, and until then the host could hold up the run. */
static bool has_just_lost_a_reading(const struct health *health) {
    return health->gate == GATE_UNKNOWN && health->closed_looks < LOOKS_IN_A_ROW;
}

static void rest(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    if (health->serial == 0) {
        looks_ask(engine, host, engine->now_ms);
    } else if (health_is_undecided(host) || has_just_lost_a_reading(health)) {
        looks_ask(engine, host, health->at_ms + poll_ms(engine));
    }
    if (host->state == HOST_PENDING && should_wait_outside(engine, host)) {
        rotation_take_charge(engine, host);
        rotation_hold(engine, host);
    } else if (host->state == HOST_PENDING && engine->ending.has_given_up &&
               is_on_weight_ramp(host)) {
        rotation_put_back(engine, host);
    } else if (host->state == HOST_DONE && engine->setup->mode != MODE_RETIRE) {
        (void)soak_catch_fall(engine, host);
    } else if (host->state >= HOST_FAILED && host->was_started) {
        (void)hooks_pass_host(engine, host, HOOK_AFTER_HOST);
    }
}

/* While the order to take it out had to wait, the host may have come round or others have gone. */
static void review_queued_order(struct engine *engine, struct host_run *host) {
    struct rotation *rotation = &host->rotation;
    struct cell_run *cell = host->cell;
    if (!rotation->is_queued || rotation->is_sending) return;
    rotation->is_queued = false;
    const bool serves = rotation->view.open_servers > 0 && rotation->view.check != CHECK_DOWN &&
                        host->health.state < HEALTH_BROKEN;
    if (!serves || cell->count[TALLY_RELIED] >= cell->setup->floor) return;
    if (host->state == HOST_DRAINING)
        lifecycle_move(engine, host, HOST_PENDING, "it serves, and the floor needs it");
    if (host->state == HOST_FAILED) heap_set(&cell->leaving, host->index, engine->now_ms);
    rotation_put_back(engine, host);
}

void lifecycle_advance(struct engine *engine, struct host_run *host) {
    if (host->is_resumed && !replay_reconcile(engine, host)) {
        if (host->health.serial == 0) looks_ask_now(engine, host);
        return;
    }
    tally_recount(engine, host);
    review_queued_order(engine, host);
    rotation_advance(engine, host);
    tally_recount(engine, host);
    switch (host->state) {
    case HOST_DRAINING: drain_advance(engine, host); break;
    case HOST_RESTARTING: restart_advance(engine, host); break;
    case HOST_WARMING: warmup_advance(engine, host); break;
    case HOST_WARM: standby_advance(engine, host); break;
    case HOST_SOAKING: soak_advance(engine, host); break;
    default: rest(engine, host); break;
    }
    tally_recount(engine, host);
}
