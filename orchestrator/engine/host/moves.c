#include "engine/host/moves.h"

#include "engine/disrupt.h"
#include "engine/halt.h"
#include "engine/host/rotation.h"
#include "engine/host/tally.h"
#include "engine/outbox.h"
#include "engine/timers.h"

enum { ROUNDS_MAX = 4, CRASHES_MAX = 3 };

static const unsigned legal_moves[HOST_STATE_COUNT] = {
    [HOST_PENDING] = BIT(HOST_DRAINING) | HOSTS_DROPPED,
    [HOST_DRAINING] = BIT(HOST_RESTARTING) | BIT(HOST_WARMING) | BIT(HOST_PENDING) | HOSTS_DROPPED,
    [HOST_RESTARTING] =
        BIT(HOST_WARMING) | BIT(HOST_DRAINING) | BIT(HOST_PENDING) | BIT(HOST_DONE) | HOSTS_DROPPED,
    [HOST_WARMING] = BIT(HOST_WARM) | BIT(HOST_PENDING) | HOSTS_DROPPED,
    [HOST_WARM] = BIT(HOST_SOAKING) | BIT(HOST_PENDING) | HOSTS_DROPPED,
    [HOST_SOAKING] = BIT(HOST_DONE) | BIT(HOST_PENDING) | BIT(HOST_WARM) | HOSTS_DROPPED,
    [HOST_DONE] = BIT(HOST_PENDING) | BIT(HOST_FAILED),
    [HOST_FAILED] = BIT(HOST_PENDING),
    [HOST_SKIPPED] = 0,
};

/* Beside STEP_FIRST, at which each state begins. */
static const unsigned legal_steps[HOST_STATE_COUNT] = {
    [HOST_DRAINING] = BIT(STEP_QUIET) | BIT(STEP_LAST_LOOK),
    [HOST_RESTARTING] = BIT(STEP_CALLING) | BIT(STEP_PROVING) | BIT(STEP_HOOK),
    [HOST_WARM] = BIT(STEP_KEPT_OUT) | BIT(STEP_READY),
    [HOST_SOAKING] = BIT(STEP_WATCH) | BIT(STEP_CLOSING) | BIT(STEP_HOOK),
};

void host_step(struct engine *engine, struct host_run *host, enum step step) {
    REQUIRE(step == STEP_FIRST || (legal_steps[host->kept->state] & BIT(step)));
    host->step = step;
    host->step_ms = engine->now_ms;
    wake_host(engine, host);
}

static void keep_queues(struct engine *engine, const struct host_run *host) {
    struct cell_run *cell = host->cell;
    heap_remove(&engine->looks, host->id); /* The new state asks for what it needs. */
    heap_remove(&cell->ready, host->index);
    heap_remove(&cell->leaving, host->index);
    if (host->kept->state == HOST_WARM) {
        heap_set(&cell->warm, host->index, host->state_ms);
    } else {
        heap_remove(&cell->warm, host->index);
    }
    if (is_in_flight(host)) {
        heap_set(&engine->in_flight, host->id,
                 host->state_ms + (is_in(host, HOSTS_IN_SLOT) ? 0 : TIME_NEVER));
    } else {
        heap_remove(&engine->in_flight, host->id);
    }
}

void host_enter_state(struct engine *engine, struct host_run *host) {
    const bool is_warming = host->kept->state == HOST_WARMING;
    if (!is_warming) window_forget(host->cell->window, host->id);
    host->state_ms = host->progress_ms = host->kept->state_ms;
    host->has_yielded = host->has_yielded && is_warming;
    host->is_idle = host->has_yielded;
    host->is_on_deck = false;
    host->high_water = 0;
    host->drain = (struct drain_watch){0};
    host->proof = (struct proof_watch){0};
    host->soak = (struct soak_watch){0};
    host_step(engine, host, STEP_FIRST);
    keep_queues(engine, host);
    tally_recount(engine, host);
}

/* Whether the host would have no company, which a canary's verdict depends on. */
static bool is_cold(const struct engine *engine, const struct host_run *host, enum host_state to) {
    if (to == HOST_WARM) return host->cell->count[TALLY_RELIED] == 0 && host->cell->size > 1;
    return to == HOST_FAILED && engine->count[TALLY_RELIED] == 0;
}

static void make_move(struct engine *engine, struct host_run *host, struct fact fact) {
    const enum host_state to = fact.transition.to;
    REQUIRE(legal_moves[host->kept->state] & BIT(to));
    fact.transition.from = host->kept->state;
    fact.transition.is_cold = is_cold(engine, host, to);
    if (to == HOST_WARMING && host->health.has_identity)
        fact.transition.identity = host->health.identity;
    outbox_record(engine, NULL, host, fact);
    if (to != HOST_PENDING && to != HOST_DRAINING) note_progress(engine, engine->now_ms);
    host_enter_state(engine, host);
    /* Other cells may be waiting for its turn as canary, or its place in a shared window. */
    if (!is_past_canary(engine) || host->cell->window->limit != WINDOW_OPEN) wake_cells(engine);
}

void host_move(struct engine *engine, struct host_run *host, enum host_state to,
               const char *reason) {
    make_move(engine, host,
              (struct fact){FACT_TRANSITION, .reason = reason, .transition = {.to = to}});
}

void host_undo(struct engine *engine, struct host_run *host) {
    if (is_in_flight(host))
        make_move(engine, host,
                  (struct fact){FACT_TRANSITION,
                                .reason = "it was never restarted, so it goes back",
                                .transition = {.to = HOST_PENDING, .cause = MOVE_UNDONE}});
    rotation_put_back(engine, host);
}

bool host_take_out(struct engine *engine, struct host_run *host) {
    if (may_disrupt(engine, host, DISRUPT_TAKE_OUT).kind != WAIT_NOTHING) return false;
    rotation_take_charge(engine, host);
    rotation_hold(engine, host);
    return true;
}

void host_fail(struct engine *engine, struct host_run *host, enum afterwards afterwards,
               const char *reason) {
    host_fail_for(engine, host, MOVE_PLAIN, afterwards, reason);
}

void host_fail_for(struct engine *engine, struct host_run *host, enum move_cause cause,
                   enum afterwards afterwards, const char *reason) {
    make_move(engine, host,
              (struct fact){FACT_TRANSITION, .reason = reason,
                            .transition = {.to = HOST_FAILED, .cause = cause}});
    if (afterwards == AFTERWARDS_PUT_BACK && host->kept->absence == ABSENCE_HELD)
        rotation_put_back(engine, host);
    if (afterwards == AFTERWARDS_STAY_OUT && has_balancer(engine)) {
        const bool can_tell = host->worth == WORTH_NONE || balancer_is_fresh(engine);
        if (!can_tell || !host_take_out(engine, host))
            heap_set(&host->cell->leaving, host->index, engine->now_ms);
    }
    halt_if_failing(engine);
}

bool host_fail_if_crashing(struct engine *engine, struct host_run *host, uint32_t crashes) {
    if (crashes < CRASHES_MAX) return false;
    host_fail(engine, host, AFTERWARDS_STAY_OUT,
              SAY(engine, "it keeps restarting: %u new processes have died in a row", crashes));
    return true;
}

void host_go_again(struct engine *engine, struct host_run *host, enum fall fall,
                   const char *reason) {
    struct falls falls = host->kept->falls;
    /* A death after a whole soak is no part of a crash loop. */
    if (host->kept->state == HOST_DONE && engine->now_ms - host->state_ms > 2 * soak_ms(engine))
        falls.crashes = 0;
    falls.crashes += fall == FALL_DEAD;
    falls.crushes += fall == FALL_CRUSHED;
    falls.rounds += fall != FALL_CRUSHED;
    if (fall == FALL_DEAD && host_fail_if_crashing(engine, host, falls.crashes)) return;
    if (falls.rounds > ROUNDS_MAX) {
        host_fail(
            engine, host, AFTERWARDS_STAY_OUT,
            SAY(engine, "it has fallen over %u times; the last time %s", falls.rounds, reason));
        return;
    }
    if (host->worth != WORTH_GOOD) (void)host_take_out(engine, host);
    make_move(engine, host,
              (struct fact){FACT_TRANSITION, .reason = reason,
                            .transition = {.to = HOST_PENDING, .falls = falls}});
}
