#include "engine/host/restart.h"

#include "base/text.h"
#include "engine/host/health.h"
#include "engine/host/hooks.h"
#include "engine/host/lifecycle.h"
#include "engine/host/rotation.h"
#include "engine/host/warmup.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"

enum { ATTEMPTS_MAX = 2 };

static bool is_retirement(const struct engine *engine) {
    return engine->setup->mode == MODE_RETIRE;
}
static enum change_kind change_kind(const struct engine *engine) {
    return is_retirement(engine) ? CHANGE_STOP : CHANGE_RESTART;
}

void restart_apply_call(struct restart *restart, int64_t time_ms) {
    memory_replace(&restart->problem, NULL);
    restart->was_tried_before = restart->was_tried;
    restart->was_tried = true;
    restart->was_proven = restart->was_seen_down = restart->has_told_of_wait = false;
    restart->outcome = OUTCOME_UNKNOWN;
    restart->intent_ms = time_ms;
}

/* Only an outcome spends an attempt: a controller's death before one says nothing of the host. */
void restart_apply_outcome(struct restart *restart, enum outcome outcome, const char *problem) {
    restart->outcome = outcome;
    memory_replace(&restart->problem, problem);
    if (outcome == OUTCOME_UNKNOWN) restart->attempts++;
    if (outcome == OUTCOME_WITHHELD) restart->was_tried = restart->was_tried_before;
}

void restart_begin(struct engine *engine, struct host_run *host) {
    struct restart *restart = &host->restart;
    if (health_is_broken(host)) {
        (void)outbox_record(engine, FACT_EVIDENCE, NULL, host,
                            restart->problem && !restart->was_tried ? restart->problem
                                                                    : health_problem(host));
    }
    host->prior_gate = host->health.gate;
    host->is_newcomer = host->health.is_stopped;
    if (host->is_newcomer) engine->capacity.joined_ms = engine->now_ms;
    memory_replace(&restart->old_identity, host->health.identity);
    restart_apply_call(restart, engine->now_ms);

    struct fact *intent = outbox_record(engine, FACT_INTENT, NULL, host, NULL);
    intent->change.kind = change_kind(engine);
    intent->change.identity = outbox_keep(engine, restart->old_identity);
    lifecycle_move(engine, host, HOST_RESTARTING, NULL);
    lifecycle_step(engine, host, STEP_CALLING);
    window_note_start(host->cell->window, host->id, count_at_store(engine, host->cell),
                      engine->now_ms);
    outbox_ask(engine, is_retirement(engine) ? ACTION_STOP : ACTION_RESTART, NULL, host)
        ->restart.is_start = host->is_newcomer && !host->health.has_identity;
    note_progress(engine, engine->now_ms + engine->settings->restart_timeout_ms -
                              engine->settings->pace.stall_ms + poll_ms(engine));
}

void restart_note_outcome(struct engine *engine, struct host_run *host, const struct event *event) {
    struct fact *fact = outbox_record(engine, FACT_OUTCOME, NULL, host, event->problem);
    fact->change.kind = change_kind(engine);
    fact->change.outcome = event->outcome;
    restart_apply_outcome(&host->restart, event->outcome, event->problem);
    if (host->state != HOST_RESTARTING) return;
    host->progress_ms = engine->now_ms;
    note_progress(engine, engine->now_ms);
    looks_expire(engine, host);
    lifecycle_step(engine, host, STEP_PROVING);
}

bool restart_is_proven(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    const struct restart *restart = &host->restart;
    /* With no old identity to compare with, only a call that may have run can have made a new one.
     */
    const bool never_ran = restart->outcome == OUTCOME_NOT_RUN && !restart->was_tried_before;
    if (never_ran && !restart->old_identity) return false;
    if (engine->settings->has_identity)
        return health->has_identity && !text_equal(health->identity, restart->old_identity);
    const bool was_down = restart->was_seen_down || host->is_newcomer;
    return restart->outcome == OUTCOME_OK ||
           (restart->outcome == OUTCOME_UNKNOWN && was_down && health->contact == CONTACT_ANSWERED);
}

static bool has_stopped(const struct host_run *host) {
    const struct health *health = &host->health;
    if (health->contact == CONTACT_REFUSED) return true;
    return host->restart.outcome == OUTCOME_OK && !health->has_identity &&
           health->bad_looks >= LOOKS_IN_A_ROW;
}

static void finish_retirement(struct engine *engine, struct host_run *host) {
    if (!hooks_pass_host(engine, host, HOOK_RETIRE) ||
        !hooks_pass_host(engine, host, HOOK_AFTER_HOST))
        return;
    rotation_set_absence(engine, host, ABSENCE_RETIRED, NULL);
    lifecycle_move(engine, host, HOST_DONE, NULL);
}

static const char *call_problem(const struct host_run *host) {
    return host->restart.problem ? host->restart.problem : "its outcome was not recorded";
}

/* The call said no, or never got there. If the old process is none the worse, it goes back to work.
 */
static void fail_call(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    const bool is_unharmed =
        host->was_useful && (health->gate == GATE_NONE || health->gate == GATE_UNREAD);
    const char *verb = is_retirement(engine) ? "stop" : "restart";
    const char *how = host->restart.outcome == OUTCOME_NOT_RUN ? "could not be run" : "failed";
    lifecycle_fail(engine, host, is_unharmed ? AFTERWARDS_PUT_BACK : AFTERWARDS_STAY_OUT,
                   SAY(engine, "the %s %s: %s", verb, how, call_problem(host)));
}

static void fail_proof(struct engine *engine, struct host_run *host) {
    const char *waited = outbox_keep(engine, duration_text(engine->now_ms - host->step_ms).text);
    const char *reason = NULL;
    if (is_retirement(engine)) {
        reason = SAY(engine, "it still answers %s after it was told to stop", waited);
    } else if (host->restart.outcome == OUTCOME_UNKNOWN) {
        reason = SAY(engine, "no restart could be proven: %s", call_problem(host));
    } else if (host->health.has_identity) {
        reason = SAY(
            engine,
            "the restart reported success, but %s later it is still the same process (identity %s)",
            waited, host->health.identity);
    } else {
        reason =
            SAY(engine, "no new identity %s after the restart: %s", waited, health_problem(host));
    }
    lifecycle_fail(engine, host, AFTERWARDS_STAY_OUT, reason);
}

static void tell_of_wait(struct engine *engine, struct host_run *host, int64_t over_ms) {
    if (host->restart.has_told_of_wait || !host->health.has_identity) return;
    host->restart.has_told_of_wait = true;
    const char *reason =
        SAY(engine, "it is still the old process; the call may yet take effect until %s",
            time_text(over_ms).text);
    outbox_record(engine, FACT_NOTICE, NULL, host, reason)->notice.until_ms = over_ms;
}

/* A call whose outcome is unknown may yet take effect until its timeout has passed. After that, a
 * look that finds things as they were shows that it never will. */
static bool await_unknown_outcome(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    const int64_t over_ms = host->restart.intent_ms + engine->settings->restart_timeout_ms;
    host->progress_ms = ms_max(host->progress_ms, over_ms);
    note_progress(engine, over_ms);
    if (!host_time_has_come(engine, host, over_ms)) {
        tell_of_wait(engine, host, over_ms);
        return true;
    }
    if (host->step_ms < over_ms) {
        looks_expire(engine, host);
        lifecycle_step(engine, host, STEP_PROVING);
        return true;
    }
    const bool is_unchanged = health->has_identity || is_retirement(engine) ||
                              (host->is_newcomer && health->contact == CONTACT_REFUSED);
    if (!is_unchanged && (engine->settings->has_identity || health->contact != CONTACT_ANSWERED))
        return false;
    if (is_unchanged && host->restart.attempts < ATTEMPTS_MAX) {
        host->was_useful = host->was_useful && health->state < HEALTH_BROKEN;
        lifecycle_move(engine, host, HOST_DRAINING,
                       "the call took no effect within its timeout; trying again");
    } else {
        fail_proof(engine, host);
    }
    return true;
}

void restart_advance(struct engine *engine, struct host_run *host) {
    struct restart *restart = &host->restart;
    if (host->step == STEP_CALLING) return;
    if (host->step == STEP_HOOK) {
        finish_retirement(engine, host);
        return;
    }
    if (!looks_keep_fresh(engine, host, looks_starting_interval_ms(engine, host->step_ms))) return;
    restart->was_seen_down = restart->was_seen_down || host->health.contact == CONTACT_REFUSED;

    if (restart->outcome == OUTCOME_WITHHELD) {
        host->was_useful = host->was_useful && host->health.probes == VERDICT_PASS;
        lifecycle_move(engine, host, HOST_DRAINING, "the call was never sent; trying again");
    } else if (is_retirement(engine) && has_stopped(host) && restart->outcome != OUTCOME_NOT_RUN) {
        lifecycle_step(engine, host, STEP_HOOK);
    } else if (!is_retirement(engine) && restart_is_proven(engine, host)) {
        warmup_begin(engine, host, NULL);
    } else if (restart->outcome == OUTCOME_FAILED || restart->outcome == OUTCOME_NOT_RUN) {
        fail_call(engine, host);
    } else if (restart->outcome == OUTCOME_OK || !await_unknown_outcome(engine, host)) {
        if (!host->health.has_identity && !is_retirement(engine))
            warmup_yield_if_waiting(engine, host);
        if (warmup_has_timed_out(engine, host)) fail_proof(engine, host);
    }
}
