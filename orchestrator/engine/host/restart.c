#include "engine/host/restart.h"

#include "base/text.h"
#include "engine/halt.h"
#include "engine/host/health.h"
#include "engine/host/hooks.h"
#include "engine/host/member.h"
#include "engine/host/moves.h"
#include "engine/host/rotation.h"
#include "engine/host/warmup.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/timers.h"

enum { ATTEMPTS_MAX = 2 };

static enum change_kind change_kind(const struct engine *engine) {
    return engine->policy.stops_hosts ? CHANGE_STOP : CHANGE_RESTART;
}

void restart_begin(struct engine *engine, struct host_run *host) {
    struct health *health = &host->health;
    REQUIRE(rotation_is_settled(engine, host) && !is_wanted_in(host));
    if (is_broken(host))
        outbox_record(engine, NULL, host,
                      (struct fact){FACT_EVIDENCE, .reason = health->evidence
                                                                 ? health->evidence
                                                                 : health_problem(host)});
    memory_replace(&health->evidence, NULL);
    host->prior_gate = health->gate;
    host->prior_failure =
        is_failing(host) && !health->is_cold && host->kept->call.stage == CALL_NONE
            ? health->failure
            : 0;
    host->is_newcomer = health->is_stopped;
    if (host->is_newcomer) engine->capacity.joined_ms = engine->now_ms;
    outbox_record(
        engine, NULL, host,
        (struct fact){FACT_INTENT, .change = {change_kind(engine), .identity = health->identity,
                                              .was_stopped = health->is_stopped}});
    const bool founds = member_would_found(engine, host);
    if (founds)
        outbox_notice(
            engine, NULL, host,
            SAY(engine,
                "its group is stopped, and its data goes furthest (%.20Lg), so it starts first",
                host->member.position));
    member_forget(host);
    host_move(engine, host, HOST_RESTARTING, NULL);
    host_step(engine, host, STEP_CALLING);
    window_note_start(host->cell->window, host->id, count_at_store(engine, host->cell),
                      engine->now_ms);
    struct action *call =
        outbox_ask(engine, engine->policy.stops_hosts ? ACTION_STOP : ACTION_RESTART, NULL, host);
    call->restart.is_start = has_no_process(host);
    call->restart.founds = founds;
    note_progress(engine, engine->now_ms + engine->settings->restart_timeout_ms -
                              engine->settings->pace.stall_ms + poll_ms(engine));
}

/* Each try takes the host out of the traffic and looks like progress, so no stall would end them.
 */
static void count_withheld(struct engine *engine, struct host_run *host,
                           const struct event *event) {
    enum { WITHHELD_CALLS_MAX = 10 };
    host->withheld_calls = event->outcome == OUTCOME_WITHHELD ? host->withheld_calls + 1 : 0;
    if (host->withheld_calls < WITHHELD_CALLS_MAX) return;
    halt_after_flight(
        engine,
        SAY(engine, "the call to %s has been held back at the last moment %u times in a row: %s",
            host_name(engine, host->id), host->withheld_calls,
            event->problem ? event->problem : "no reason was given"),
        "See what comes and goes in the fleet (relight diagnose PLAN), and whether the state "
        "folder's disk is slow. Then resume.");
}

void restart_note_outcome(struct engine *engine, struct host_run *host, const struct event *event) {
    outbox_record(engine, NULL, host,
                  (struct fact){FACT_OUTCOME, .reason = event->problem,
                                .change = {change_kind(engine), .outcome = event->outcome}});
    if (host->kept->state != HOST_RESTARTING) return;
    count_withheld(engine, host, event);
    host->progress_ms = engine->now_ms;
    note_progress(engine, engine->now_ms);
    looks_expire(engine, host);
    host_step(engine, host, STEP_PROVING);
}

bool restart_is_proven(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    /* With no old identity to compare with, only a call that may have run can have made a new one.
     */
    const bool never_ran =
        host->kept->call.outcome == OUTCOME_NOT_RUN && host->kept->call.stage_before != CALL_MADE;
    if (never_ran && !host->kept->call.old_identity) return false;
    if (engine->settings->has_identity)
        return health->has_identity && !text_equal(health->identity, host->kept->call.old_identity);
    const bool was_down = host->proof.was_seen_down || host->is_newcomer;
    return host->kept->call.outcome == OUTCOME_OK ||
           (host->kept->call.outcome == OUTCOME_UNKNOWN && was_down &&
            health->contact == CONTACT_ANSWERED);
}

static bool has_stopped(const struct host_run *host) {
    const struct health *health = &host->health;
    if (health->contact == CONTACT_REFUSED) return true;
    return host->kept->call.outcome == OUTCOME_OK && !health->has_identity &&
           health->bad_looks >= LOOKS_IN_A_ROW;
}

static void finish_retirement(struct engine *engine, struct host_run *host) {
    if (!hooks_pass(engine, host->cell, host, HOOK_RETIRE) ||
        !hooks_pass(engine, host->cell, host, HOOK_AFTER_HOST))
        return;
    rotation_set_absence(engine, host, ABSENCE_RETIRED, NULL);
    host_move(engine, host, HOST_DONE, NULL);
}

static const char *call_problem(const struct host_run *host) {
    return host->kept->call.problem ? host->kept->call.problem : "its outcome was not recorded";
}

static enum move_cause cause_of_failure(const struct host_run *host) {
    const struct kept_host *kept = host->kept;
    const bool is_unreached =
        kept->prior.was_broken && !kept->call.old_identity && kept->call.outcome != OUTCOME_OK &&
        host->health.contact == CONTACT_SILENT && !host->proof.has_answered && !host->was_stopped;
    return is_unreached ? MOVE_UNREACHED : MOVE_PLAIN;
}

/* The call said no, or never got there. If the old process is none the worse, it goes back to work.
 */
static void fail_call(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    const bool is_no_worse = health->gate == GATE_NONE || health->gate == GATE_UNREAD ||
                             host->kept->left_as == WORTH_CARRYING ||
                             host->kept->call.outcome == OUTCOME_NOT_RUN;
    const bool is_unharmed = host->kept->left_as != WORTH_NONE && host->worth != WORTH_NONE &&
                             !health->is_cold && is_no_worse;
    const char *verb = engine->policy.stops_hosts ? "stop" : "restart";
    const char *how = host->kept->call.outcome == OUTCOME_NOT_RUN ? "could not be run" : "failed";
    host_fail_for(engine, host, cause_of_failure(host),
                  is_unharmed ? AFTERWARDS_PUT_BACK : AFTERWARDS_STAY_OUT,
                  SAY(engine, "the %s %s: %s", verb, how, call_problem(host)));
}

static void fail_proof(struct engine *engine, struct host_run *host) {
    const char *waited = outbox_keep(engine, duration_text(engine->now_ms - host->step_ms).text);
    const char *reason = NULL;
    if (engine->policy.stops_hosts) {
        reason = SAY(engine, "it still answers %s after it was told to stop", waited);
    } else if (host->kept->call.outcome == OUTCOME_UNKNOWN) {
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
    host_fail_for(engine, host, cause_of_failure(host), AFTERWARDS_STAY_OUT, reason);
}

static void tell_of_wait(struct engine *engine, struct host_run *host, int64_t over_ms) {
    if (host->proof.has_told_of_wait || !host->health.has_identity) return;
    host->proof.has_told_of_wait = true;
    const char *reason =
        SAY(engine, "it is still the old process; the call may yet take effect until %s",
            time_text(over_ms).text);
    outbox_record(engine, NULL, host,
                  (struct fact){FACT_NOTICE, .reason = reason, .notice = {.until_ms = over_ms}});
}

/* A call whose outcome is unknown may yet take effect until its timeout has passed. After that, a
 * look that finds things as they were shows that it never will. */
static bool await_unknown_outcome(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    /* The clock may have been stepped between two controllers, so only our own time is sure to have
     * passed. */
    const int64_t since_ms = ms_max(host->kept->call.made_ms, engine->take_up.alone_since_ms);
    const int64_t over_ms = since_ms + engine->settings->restart_timeout_ms;
    host->progress_ms = ms_max(host->progress_ms, over_ms);
    note_progress(engine, over_ms);
    if (!host_await(engine, host, over_ms)) {
        tell_of_wait(engine, host, over_ms);
        return true;
    }
    if (host->step_ms < over_ms) {
        looks_expire(engine, host);
        host_step(engine, host, STEP_PROVING);
        return true;
    }
    const bool is_unchanged = health->has_identity || engine->policy.stops_hosts ||
                              (host->is_newcomer && health->contact == CONTACT_REFUSED);
    if (!is_unchanged && (engine->settings->has_identity || health->contact != CONTACT_ANSWERED))
        return false;
    if (is_unchanged && host->kept->call.attempts < ATTEMPTS_MAX) {
        host_move(engine, host, HOST_DRAINING,
                  "the call took no effect within its timeout; trying again");
    } else {
        fail_proof(engine, host);
    }
    return true;
}

void restart_advance(struct engine *engine, struct host_run *host) {
    if (host->step == STEP_CALLING) return;
    if (host->step == STEP_HOOK) {
        finish_retirement(engine, host);
        return;
    }
    if (!looks_keep_fresh(engine, host, looks_starting_interval_ms(engine, host->step_ms))) return;
    host->proof.was_seen_down =
        host->proof.was_seen_down || host->health.contact == CONTACT_REFUSED;

    host->proof.has_answered |= host->health.contact != CONTACT_SILENT;
    if (host->kept->call.outcome == OUTCOME_WITHHELD) {
        host_move(engine, host, HOST_DRAINING, "the call was never sent; trying again");
    } else if (engine->policy.stops_hosts && has_stopped(host) &&
               host->kept->call.outcome != OUTCOME_NOT_RUN) {
        host_step(engine, host, STEP_HOOK);
    } else if (!engine->policy.stops_hosts && restart_is_proven(engine, host)) {
        warmup_begin(engine, host, NULL);
    } else if (host->kept->call.outcome == OUTCOME_FAILED ||
               host->kept->call.outcome == OUTCOME_NOT_RUN) {
        fail_call(engine, host);
    } else if (host->kept->call.outcome == OUTCOME_OK || !await_unknown_outcome(engine, host)) {
        if (!host->health.has_identity && !engine->policy.stops_hosts)
            warmup_yield_if_waiting(engine, host);
        if (warmup_has_timed_out(engine, host)) fail_proof(engine, host);
    }
}
