#include "engine/host/drain.h"

#include "base/text.h"
#include "engine/capacity.h"
#include "engine/disrupt.h"
#include "engine/host/health.h"
#include "engine/host/hooks.h"
#include "engine/host/member.h"
#include "engine/host/moves.h"
#include "engine/host/promotion.h"
#include "engine/host/restart.h"
#include "engine/host/roll_call.h"
#include "engine/host/rotation.h"
#include "engine/host/warmup.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/reads/polls.h"
#include "engine/timers.h"

/* How long a map that has been growing may stand still. */
enum { GROWTH_PATIENCE_POLLS = 30 };

/* Whether no call of this turn has touched the process, or still could. */
static bool is_untouched(const struct host_run *host) {
    return !was_called(host) || host->kept->call.made_ms < host->kept->started_ms ||
           (host->kept->call.old_identity &&
            text_equal(host->health.identity, host->kept->call.old_identity));
}

bool drain_can_be_undone(const struct host_run *host) {
    /* One that has fallen over, now or before, gets no benefit of the doubt. */
    const bool is_doubted = (host->kept->goes_again && was_restarted(host)) || host->health.is_cold;
    return (host->kept->left_as != WORTH_NONE || is_out_and_well(host)) &&
           host->worth != WORTH_NONE && (!is_doubted || host->health.state == HEALTH_GOOD) &&
           is_untouched(host);
}

static void call_off(struct engine *engine, struct host_run *host, const char *reason) {
    if (drain_can_be_undone(host) && host->kept->absence == ABSENCE_HELD)
        rotation_put_back(engine, host);
    host_move(engine, host, HOST_PENDING, reason);
}

static void fail(struct engine *engine, struct host_run *host, const char *reason) {
    host_fail(engine, host, drain_can_be_undone(host) ? AFTERWARDS_PUT_BACK : AFTERWARDS_LEAVE,
              reason);
}

static void begin(struct engine *engine, struct host_run *host) {
    if (engine->policy.wakes_retired && !hooks_pass(engine, host->cell, host, HOOK_UNRETIRE))
        return;
    if (!hooks_pass(engine, host->cell, host, HOOK_BEFORE_HOST)) return;
    if (!is_surveyed(engine)) return;
    /* A hook or a resume takes time, in which this host or others may have gone. */
    if (is_off_limits(engine, host)) {
        host_move(engine, host, HOST_SKIPPED, TAKEN_BY_OTHERS);
        return;
    }
    /* Drained first, a leader would leave its clients with nobody until it had handed over. */
    if (has_balancer(engine) && member_hands_over(engine, host) && !member_prepare(engine, host))
        return;
    const struct refusal refusal = may_disrupt(engine, host, DISRUPT_GO_ON);
    if (refusal.kind != WAIT_NOTHING &&
        (!has_balancer(engine) || host->rotation.view.open_servers > 0)) {
        call_off(engine, host, refusal_text(refusal));
        return;
    }
    if (engine->policy.wakes_retired)
        rotation_set_absence(engine, host, ABSENCE_HELD, "it is no longer retired");
    const bool is_held =
        host->kept->absence != ABSENCE_NONE && host->rotation.view.admin == ADMIN_HELD;
    host->drain.was_down = has_balancer(engine) && (host->rotation.view.check == CHECK_DOWN ||
                                                    host->health.state == HEALTH_STOPPED);
    if (!has_want(host) || host->rotation.want != WANT_HOLD)
        rotation_want(engine, host, is_held ? WANT_HOLD : WANT_DRAIN, 100);
    host->drain.quiet_since_ms = 0;
    host_step(engine, host, STEP_QUIET);
}

/* Those that have been answered, and those that are open. */
static uint64_t count_arrivals(const struct server_view *view) {
    return view->requests.total + (view->sessions > 0 ? (uint64_t)view->sessions : 0);
}

/* A cookie or a stick table sends requests to a drained server, and only a hold ends that. */
static bool has_bound_clients(const struct engine *engine, const struct host_run *host) {
    const struct server_view *view = &host->rotation.view;
    return engine->settings->balancer.has_hold && host->rotation.want != WANT_HOLD &&
           view->requests.is_known && count_arrivals(view) > host->drain.arrivals_when_out;
}

/* When the drain will be complete if nothing changes, or TIME_NEVER while it has sessions. */
static int64_t watch_sessions(struct engine *engine, struct host_run *host) {
    const struct drain_settings *drain = &engine->settings->drain;
    const int32_t sessions = host->rotation.view.sessions;
    if (!rotation_is_settled(engine, host) || engine->balancer.verdict != VERDICT_PASS) {
        host->drain.quiet_since_ms = 0;
        return TIME_NEVER;
    }
    if (host->drain.out_since_ms == 0) {
        host->drain.out_since_ms = engine->now_ms;
        host->drain.arrivals_when_out = count_arrivals(&host->rotation.view);
    }
    if (sessions > 0) {
        host->drain.quiet_since_ms = 0;
        return TIME_NEVER;
    }
    if (host->drain.quiet_since_ms == 0) host->drain.quiet_since_ms = engine->now_ms;
    if (host->drain.was_down && sessions == 0) return 0;
    return ms_max(host->drain.quiet_since_ms + drain->quiet_ms,
                  host->drain.out_since_ms + drain->wait_ms);
}

static bool has_waited(struct engine *engine, const struct host_run *host, int64_t since_ms,
                       int64_t length_ms) {
    note_bounded_wait(engine, since_ms, since_ms + length_ms);
    /* Nothing else may wake it in time to say so again. */
    wake_host_at(engine, host, engine->now_ms + engine->settings->pace.stall_ms / 4);
    return host_await(engine, host, since_ms + length_ms);
}

enum drain_result { DRAIN_GOES_ON, DRAIN_IS_OVER, DRAIN_TIMED_OUT };

static enum drain_result watch_drain(struct engine *engine, struct host_run *host) {
    const struct drain_settings *drain = &engine->settings->drain;
    if (!has_balancer(engine))
        return has_waited(engine, host, host->step_ms, drain->wait_ms) ? DRAIN_IS_OVER
                                                                       : DRAIN_GOES_ON;
    const int64_t quiet_ms = watch_sessions(engine, host);
    const bool needs_no_wait = quiet_ms <= host->drain.quiet_since_ms;
    if (needs_no_wait || engine->balancer.answer_asked_ms >= quiet_ms) return DRAIN_IS_OVER;
    /* Until then only a change in its sessions, or in the balancer's health, can matter. */
    if (quiet_ms < TIME_NEVER && host_await(engine, host, quiet_ms))
        polls_await_balancer(engine, host, quiet_ms);

    const bool is_out =
        rotation_is_settled(engine, host) && engine->balancer.verdict == VERDICT_PASS;
    if (!is_out || !has_waited(engine, host, host->drain.out_since_ms,
                               ms_max(drain->timeout_ms, drain->wait_ms)))
        return DRAIN_GOES_ON;
    const bool may_go_quiet =
        host->rotation.view.sessions <= 0 && drain->on_timeout == DRAIN_THEN_FAIL;
    return may_go_quiet ? DRAIN_GOES_ON : DRAIN_TIMED_OUT;
}

static void await_quiet(struct engine *engine, struct host_run *host) {
    const struct drain_settings *drain = &engine->settings->drain;
    const enum drain_result result = watch_drain(engine, host);
    if (result == DRAIN_GOES_ON) return;
    /* Their latest requests have only just begun. On a good host they get as long as the first. */
    if (result == DRAIN_TIMED_OUT && drain->on_timeout != DRAIN_THEN_FAIL &&
        host->worth == WORTH_GOOD && has_bound_clients(engine, host)) {
        rotation_hold(engine, host);
        host->drain.quiet_since_ms = host->drain.out_since_ms = 0;
        return;
    }
    host->drain.has_timed_out = result == DRAIN_TIMED_OUT;
    if (host->drain.has_timed_out && host->rotation.view.sessions > 0) {
        const char *reason =
            SAY(engine, "its sessions (%d) had not ended after %s of draining",
                host->rotation.view.sessions, duration_text(drain->timeout_ms).text);
        if (drain->on_timeout == DRAIN_THEN_FAIL) {
            fail(engine, host, reason);
            return;
        }
        outbox_notice(engine, NULL, host, reason);
    }
    rotation_hold(engine, host);
    looks_expire(engine, host);
    host->health.closed_looks = 0;
    host->drain.roll_ms = 0;
    host_step(engine, host, STEP_LAST_LOOK);
}

/* Whether the balancer shows, on a reading newer than the last look, that the host is out and idle.
 */
static bool confirm_still_out(struct engine *engine, struct host_run *host) {
    if (!has_balancer(engine)) return true;
    if (host->rotation.view.open_servers > 0) host->drain.quiet_since_ms = 0;
    if (!rotation_is_settled(engine, host) || !balancer_is_fresh(engine) ||
        engine->balancer.serial <= host->look.fresh_after) {
        polls_await_balancer(engine, host, engine->now_ms);
        return false;
    }
    /* Requests that are bound to the host have come in until its hold, and get a moment to end. */
    const bool is_ending_requests = host->drain.has_timed_out &&
                                    engine->settings->balancer.has_hold &&
                                    host->rotation.view.sessions > 0;
    if (is_ending_requests &&
        !host_await(engine, host,
                    host->step_ms + engine->settings->drain.quiet_ms + poll_ms(engine)))
        return false;
    if (host->drain.has_timed_out ||
        (host->rotation.view.sessions <= 0 && host->drain.quiet_since_ms > 0))
        return true;
    host_step(engine, host, STEP_QUIET);
    host->drain.quiet_since_ms = host->drain.out_since_ms = host->drain.roll_ms = 0;
    return false;
}

static void restart_if_spared(struct engine *engine, struct host_run *host) {
    if (!member_prepare(engine, host)) return;
    const struct refusal refusal = may_disrupt(engine, host, DISRUPT_GO_ON);
    if (refusal.kind == WAIT_NOTHING) {
        if (promotion_pass(engine, host) && roll_call_await(engine, host))
            restart_begin(engine, host);
    } else if (host_await(engine, host, host->step_ms + 2 * poll_ms(engine))) {
        /* One failed probe elsewhere is soon cleared up; anything longer needs this host back. */
        call_off(engine, host, refusal_text(refusal));
    } else {
        wake_host_at(engine, host, engine->now_ms + ms_max(1, poll_ms(engine) / 4));
    }
}

enum need { NEED_UNKNOWN, NEED_REST, NEED_RESTART, NEED_NONE, NEED_MET };

/* Until when a host that may mend by itself is given the time. */
static int64_t rest_until_ms(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    const struct falls falls = host->kept->falls;
    const struct warmup_settings *warmup = &engine->settings->warmup;
    if (health->contact == CONTACT_REFUSED) return 0;
    /* One that was only overloaded needs time to work off its queue. */
    const bool has_fallen =
        host->kept->goes_again && falls.rounds + falls.crashes + falls.crushes > 0;
    const bool is_relieved =
        health->complaint == COMPLAINT_OVERLOADED && has_balancer(engine) && !host->drain.was_down;
    const int64_t rested_ms = has_fallen || is_relieved ? host->step_ms + soak_ms(engine) : 0;
    if (health->wrong_maps == 0 || !health->lacks_only_members) return rested_ms;
    /* One whose map is growing would only have to begin again. */
    const int64_t patience_ms = ms_min(warmup->timeout_ms, GROWTH_PATIENCE_POLLS * poll_ms(engine));
    const int64_t still_ms = health->map_grew_ms > 0
                                 ? health->map_grew_ms + patience_ms
                                 : health->wrong_map_since_ms + 2 * poll_ms(engine);
    return ms_max(rested_ms, ms_min(still_ms, host->step_ms + warmup->max_ms));
}

/* What the host needs, now that it is out of the traffic. */
static enum need find_need(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    const struct falls falls = host->kept->falls;
    if (engine->policy.stops_hosts) return NEED_RESTART;
    if (was_called(host) && restart_is_proven(engine, host)) return NEED_MET;
    if (host->kept->is_called_broken && (!engine->setup->only_stopped || has_no_process(host)))
        return NEED_RESTART;
    if (engine->setup->only_stopped && !has_no_process(host) && host->kept->call.stage == CALL_NONE)
        return NEED_NONE;
    /* Out of the traffic, a process that fails only clients always looks well. */
    if (host->kept->fails_clients && !health_has_other_process(host)) return NEED_RESTART;
    const bool may_spare = was_restarted(host) ||
                           (engine->policy.is_recovery && falls.rounds == 0 && !was_called(host));
    if (!may_spare) return NEED_RESTART;
    const bool has_fallen =
        host->kept->goes_again && falls.rounds + falls.crashes + falls.crushes > 0;
    const bool is_alive = health->probes == VERDICT_PASS || health_has_other_process(host);
    if (health->gate == GATE_NONE || (has_fallen && is_alive && health->wrong_maps == 0))
        return NEED_NONE;
    if (engine->now_ms < rest_until_ms(engine, host)) return NEED_REST;
    return is_broken(host) || health->closed_looks >= LOOKS_IN_A_ROW ? NEED_RESTART : NEED_UNKNOWN;
}

static bool lacks_proof(const struct engine *engine, const struct host_run *host) {
    return engine->settings->has_identity && !engine->policy.stops_hosts &&
           !host->health.has_identity && !is_failing(host);
}

static void await_identity(struct engine *engine, struct host_run *host) {
    if (!host_await(engine, host, host->step_ms + grace_ms(engine)) ||
        host->health.closed_looks < LOOKS_IN_A_ROW)
        return;
    fail(engine, host,
         SAY(engine, "its identity cannot be read, so a restart could not be proven: %s",
             health_problem(host)));
}

static void prepare_restart(struct engine *engine, struct host_run *host) {
    const bool adds_peer =
        host->health.is_stopped && !host->is_newcomer && !engine->policy.stops_hosts;
    if (adds_peer) capacity_review(engine);
    if (lacks_proof(engine, host)) {
        await_identity(engine, host);
    } else if (engine->suspending.is_owed && is_ending(engine)) {
        call_off(engine, host, refusal_text((struct refusal){.kind = WAIT_ENDING}));
    } else if (!is_surveyed(engine) || engine->hindrance == WAIT_DOUBT ||
               engine->suspending.is_owed || (adds_peer && engine->capacity.has_false_peer)) {
        wake_host_at(engine, host, engine->now_ms + poll_ms(engine));
    } else if ((adds_peer && capacity_is_exceeded(engine)) ||
               (host->health.is_stopped && !engine->policy.stops_hosts &&
                !capacity_fits_machine(engine, host))) {
        call_off(engine, host, "it has stopped, and there is no room to start it");
    } else {
        restart_if_spared(engine, host);
    }
}

/* A cell whose hosts have all fallen may have been crushed, or have lost what they depend on. Rest
 * may mend either, and after that one restart at a time shows whether restarts do. */
static bool awaits_proof_of_cure(struct engine *engine, const struct host_run *host) {
    if (!engine->policy.is_recovery || !health_may_share_fault(host)) return false;
    return !host_await(engine, host, host->health.failing_since_ms + soak_ms(engine)) ||
           host->cell->count[TALLY_COMING_UP] > 0;
}

static void take_last_look(struct engine *engine, struct host_run *host) {
    const bool has_look = looks_keep_fresh(engine, host, poll_ms(engine));
    if (!confirm_still_out(engine, host) || !has_look) return;
    switch (find_need(engine, host)) {
    case NEED_UNKNOWN: break;
    case NEED_REST:
        note_progress(engine, host->health.map_grew_ms);
        wake_host_at(engine, host, rest_until_ms(engine, host));
        break;
    case NEED_RESTART:
        if (!awaits_proof_of_cure(engine, host)) prepare_restart(engine, host);
        break;
    case NEED_MET: warmup_begin(engine, host, "the earlier restart has taken effect"); break;
    case NEED_NONE:
        warmup_begin(engine, host, "out of the traffic it is well, so it needs no restart");
        break;
    }
}

void drain_advance(struct engine *engine, struct host_run *host) {
    const struct refusal refusal = may_disrupt(engine, host, DISRUPT_GO_ON);
    if (host->is_hook_running) return;
    /* A floor may well be met again by the time that the drain is over. */
    if (refusal.kind != WAIT_NOTHING && refusal.kind != WAIT_FLOOR) {
        call_off(engine, host, refusal_text(refusal));
    } else if (has_balancer(engine) && balancer_is_read(engine) &&
               host->rotation.view.servers == 0 && host->kept->prior.open_servers > 0) {
        fail(engine, host, "no balancer lists it any more, so it cannot be drained");
    } else if (host->step == STEP_FIRST) {
        begin(engine, host);
    } else if (host->step == STEP_QUIET) {
        await_quiet(engine, host);
    } else {
        take_last_look(engine, host);
    }
}

const char *drain_objection(const struct engine *engine, const struct host_run *host) {
    if (host->kept->state != HOST_RESTARTING) return "its turn has been called off";
    if (has_balancer(engine) && host->rotation.view.open_servers > 0)
        return "it is back in the balancer";
    return refusal_text(may_disrupt(engine, host, DISRUPT_GO_ON));
}
