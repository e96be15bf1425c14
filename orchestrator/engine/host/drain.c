#include "engine/host/drain.h"

#include "base/text.h"
#include "engine/capacity.h"
#include "engine/host/health.h"
#include "engine/host/hooks.h"
#include "engine/host/lifecycle.h"
#include "engine/host/restart.h"
#include "engine/host/rotation.h"
#include "engine/host/warmup.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/reads/polls.h"

/* In a larger cell the sweep and the balancer have to do: a roll call would be a load of its own.
 */
enum { ROLL_CALL_HOSTS_MAX = 100 };

/* Whether no call of this turn has touched the process, or still could. */
static bool is_untouched(const struct host_run *host) {
    const struct restart *restart = &host->restart;
    return !restart->was_tried || restart->intent_ms < host->started_ms ||
           (restart->old_identity && text_equal(host->health.identity, restart->old_identity));
}

bool drain_can_be_undone(const struct host_run *host) {
    /* One that has fallen over, now or before, gets no benefit of the doubt. */
    const enum health_state state = host->health.state;
    const bool is_well =
        host->goes_again || host->health.is_cold ? state == HEALTH_GOOD : state < HEALTH_BROKEN;
    return host->was_useful && is_well && is_untouched(host);
}

static void call_off(struct engine *engine, struct host_run *host, const char *reason) {
    if (drain_can_be_undone(host) && host->rotation.absence == ABSENCE_HELD)
        rotation_put_back(engine, host);
    lifecycle_move(engine, host, HOST_PENDING, reason);
}

static void fail(struct engine *engine, struct host_run *host, const char *reason) {
    lifecycle_fail(engine, host, drain_can_be_undone(host) ? AFTERWARDS_PUT_BACK : AFTERWARDS_LEAVE,
                   reason);
}

static void review_use(const struct engine *engine, struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    if (!has_balancer(engine) || rotation->absence == ABSENCE_HELD ||
        rotation->absence == ABSENCE_RETIRED)
        return;
    host->was_useful = rotation->view.open_servers > 0 && rotation->view.check != CHECK_DOWN &&
                       host->health.state < HEALTH_BROKEN;
}

static void begin(struct engine *engine, struct host_run *host) {
    if (engine->setup->mode == MODE_UNRETIRE && !hooks_pass_host(engine, host, HOOK_UNRETIRE))
        return;
    if (!hooks_pass_host(engine, host, HOOK_BEFORE_HOST)) return;
    if (!engine->is_surveyed) return;
    /* A hook or a resume takes time, in which this host or others may have gone. */
    if (is_off_limits(engine, host)) {
        lifecycle_move(engine, host, HOST_SKIPPED, TAKEN_BY_OTHERS);
        return;
    }
    review_use(engine, host);
    const bool serves =
        host->was_useful && (!has_balancer(engine) || host->rotation.view.open_servers > 0);
    if (serves && engine->now_ms > host->state_ms &&
        host->cell->count[TALLY_RELIED] < host->cell->setup->floor) {
        call_off(engine, host, "other hosts have gone, so the floor needs it");
        return;
    }
    if (engine->setup->mode == MODE_UNRETIRE)
        rotation_set_absence(engine, host, ABSENCE_HELD, "it is no longer retired");
    const bool is_held =
        host->rotation.absence != ABSENCE_NONE && host->rotation.view.admin == ADMIN_HELD;
    host->was_down = has_balancer(engine) && (host->rotation.view.check == CHECK_DOWN ||
                                              host->health.state == HEALTH_STOPPED);
    if (!host->rotation.has_want || host->rotation.want != WANT_HOLD)
        rotation_want(engine, host, is_held ? WANT_HOLD : WANT_DRAIN, 100);
    host->quiet_since_ms = 0;
    lifecycle_step(engine, host, STEP_QUIET);
}

/* When the drain will be complete if nothing changes, or TIME_NEVER while it has sessions. */
static int64_t quiet_time_ms(struct engine *engine, struct host_run *host) {
    const struct drain_settings *drain = &engine->settings->drain;
    const int32_t sessions = host->rotation.view.sessions;
    if (!rotation_is_settled(engine, host) || engine->balancer.verdict != VERDICT_PASS) {
        host->quiet_since_ms = 0;
        return TIME_NEVER;
    }
    if (host->out_since_ms < host->step_ms) host->out_since_ms = engine->now_ms;
    if (sessions > 0) {
        host->quiet_since_ms = 0;
        return TIME_NEVER;
    }
    if (host->quiet_since_ms == 0) host->quiet_since_ms = engine->now_ms;
    if (host->was_down && sessions == 0) return 0;
    return ms_max(host->quiet_since_ms + drain->quiet_ms, host->out_since_ms + drain->wait_ms);
}

static bool has_waited(struct engine *engine, const struct host_run *host, int64_t since_ms,
                       int64_t length_ms) {
    note_bounded_wait(engine, since_ms, since_ms + length_ms);
    /* Nothing else may wake it in time to say so again. */
    (void)host_time_has_come(engine, host, engine->now_ms + engine->settings->pace.stall_ms / 4);
    return host_time_has_come(engine, host, since_ms + length_ms);
}

static bool is_drained(struct engine *engine, struct host_run *host) {
    const struct drain_settings *drain = &engine->settings->drain;
    if (!has_balancer(engine)) return has_waited(engine, host, host->step_ms, drain->wait_ms);
    const int64_t quiet_ms = quiet_time_ms(engine, host);
    const bool needs_no_wait = quiet_ms <= host->quiet_since_ms;
    if (needs_no_wait || engine->balancer.answer_asked_ms >= quiet_ms) return true;
    /* Until then only a change in its sessions, or in the balancer's health, can matter. */
    if (quiet_ms < TIME_NEVER && host_time_has_come(engine, host, quiet_ms))
        polls_await_balancer(engine, host, quiet_ms);

    const bool is_out =
        rotation_is_settled(engine, host) && engine->balancer.verdict == VERDICT_PASS;
    if (!is_out ||
        !has_waited(engine, host, host->out_since_ms, ms_max(drain->timeout_ms, drain->wait_ms)))
        return false;
    if (host->rotation.view.sessions <= 0 && drain->on_timeout == DRAIN_THEN_FAIL) return false;
    const char *reason = SAY(engine, "its sessions (%d) had not ended after %s of draining",
                             host->rotation.view.sessions, duration_text(drain->timeout_ms).text);
    if (drain->on_timeout == DRAIN_THEN_FAIL) {
        fail(engine, host, reason);
        return false;
    }
    if (host->rotation.view.sessions > 0)
        (void)outbox_record(engine, FACT_NOTICE, NULL, host, reason);
    host->has_drain_timed_out = true;
    return true;
}

static void await_quiet(struct engine *engine, struct host_run *host) {
    host->has_drain_timed_out = false;
    if (!is_drained(engine, host)) return;
    rotation_hold(engine, host);
    looks_expire(engine, host);
    host->health.closed_looks = 0;
    lifecycle_step(engine, host, STEP_VERIFY);
}

/* Whether the balancer shows, on a reading newer than the last look, that the host is out and idle.
 */
static bool is_still_out(struct engine *engine, struct host_run *host) {
    if (!has_balancer(engine)) return true;
    if (host->rotation.view.open_servers > 0) host->quiet_since_ms = 0;
    if (!rotation_is_settled(engine, host) || !balancer_is_fresh(engine) ||
        engine->balancer.serial <= host->fresh_after) {
        polls_await_balancer(engine, host, engine->now_ms);
        return false;
    }
    if (host->has_drain_timed_out ||
        (host->rotation.view.sessions <= 0 && host->quiet_since_ms > 0))
        return true;
    host->step = STEP_QUIET;
    host->quiet_since_ms = 0;
    wake_host(engine, host);
    return false;
}

/* Whether enough of the hosts that the floor relies on have answered within the last poll. */
static bool roll_is_called(struct engine *engine, struct host_run *host) {
    const struct cell_run *cell = host->cell;
    if (cell->size > ROLL_CALL_HOSTS_MAX) return true;
    const int64_t since_ms = host->step_ms - poll_ms(engine);
    uint32_t present = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct host_run *other = cell->hosts[index];
        present += counts_as(other, TALLY_RELIED) && other->health.at_ms >= since_ms;
    }
    if (present >= cell->setup->floor) return true;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct host_run *other = cell->hosts[index];
        if (counts_as(other, TALLY_RELIED) && other->health.at_ms < since_ms)
            looks_ask_now(engine, other);
    }
    return host_time_has_come(engine, host, engine->now_ms + ms_max(1, poll_ms(engine) / 50));
}

static bool counts_for_the_floor(const struct engine *engine, const struct host_run *host) {
    /* With no balancer to hold it out, a host that has come round is serving again. */
    const bool is_useful = host->was_useful || !has_balancer(engine);
    return is_useful && host->health.state < HEALTH_BROKEN;
}

static bool floor_holds(struct engine *engine, struct host_run *host) {
    const struct cell_run *cell = host->cell;
    if (!counts_for_the_floor(engine, host)) return true;
    if (cell->count[TALLY_RELIED] >= cell->setup->floor) return roll_is_called(engine, host);
    /* One failed probe elsewhere is soon cleared up; anything longer needs this host back. */
    if (host_time_has_come(engine, host, host->step_ms + 2 * poll_ms(engine))) {
        call_off(engine, host, "other hosts have gone, so the floor needs it");
    } else {
        (void)host_time_has_come(engine, host, engine->now_ms + ms_max(1, poll_ms(engine) / 4));
    }
    return false;
}

/* Whether the host, out of the traffic, has to be restarted after all. If not yet known, it waits.
 */
static bool needs_restart(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    const struct restart *restart = &host->restart;
    if (engine->setup->mode == MODE_RETIRE) return true;
    if (restart->was_tried && restart_is_proven(engine, host)) {
        warmup_begin(engine, host, "the earlier restart has taken effect");
        return false;
    }
    const bool may_spare =
        restart->was_proven || (is_recovery(engine) && host->rounds == 0 && !restart->was_tried);
    if (!may_spare) return true;
    const bool has_fallen =
        host->goes_again && host->rounds + host->crashes + host->was_crushed > 0;
    const bool is_alive = health->probes == VERDICT_PASS || health_has_other_process(host);
    if (health->gate == GATE_NONE || (has_fallen && is_alive && health->wrong_maps == 0)) {
        warmup_begin(engine, host, "out of the traffic it is well, so it needs no restart");
        return false;
    }
    /* A host that was only overloaded needs time to work off its queue. */
    const bool is_stopped = health->contact == CONTACT_REFUSED;
    if (has_fallen && !is_stopped &&
        !host_time_has_come(engine, host, host->step_ms + soak_ms(engine)))
        return false;
    return health_is_broken(host) || health->closed_looks >= LOOKS_IN_A_ROW;
}

static bool can_be_proven(struct engine *engine, struct host_run *host) {
    const bool needs_proof = engine->settings->has_identity && engine->setup->mode != MODE_RETIRE;
    if (!needs_proof || host->health.has_identity || host->health.state >= HEALTH_BROKEN)
        return true;
    if (host_time_has_come(engine, host, host->step_ms + grace_ms(engine)) &&
        host->health.closed_looks >= LOOKS_IN_A_ROW) {
        fail(engine, host,
             SAY(engine, "its identity cannot be read, so a restart could not be proven: %s",
                 health_problem(host)));
    }
    return false;
}

static void verify(struct engine *engine, struct host_run *host) {
    const bool has_look = looks_keep_fresh(engine, host, poll_ms(engine));
    if (!is_still_out(engine, host) || !has_look || !needs_restart(engine, host) ||
        !can_be_proven(engine, host))
        return;
    if (!engine->is_surveyed || engine->hindrance == WAIT_DOUBT) {
        (void)host_time_has_come(engine, host, engine->now_ms + poll_ms(engine));
    } else if (host->health.is_stopped && !host->is_newcomer &&
               engine->setup->mode != MODE_RETIRE && capacity_is_exceeded(engine)) {
        call_off(engine, host, "it has stopped, and there is no room to start it");
    } else if (floor_holds(engine, host)) {
        restart_begin(engine, host);
    }
}

/* An interruption finishes what it has begun; a halt, an abort or a closed guard does not. */
static const char *reason_to_call_off(const struct engine *engine, const struct host_run *host) {
    const struct ending *ending = &engine->ending;
    if (ending->is_decided && (ending->outcome != RUN_INTERRUPTED || ending->has_given_up))
        return "the run is ending";
    /* Until the survey is complete, a guard or the authority may simply not have answered yet. */
    if (!engine->is_surveyed) return NULL;
    if (closed_guard(engine) >= 0) return "a guard holds the run";
    const bool could_not_return =
        engine->hindrance == WAIT_AUTHORITY || (host->was_useful && lacks_authority(engine));
    return could_not_return ? "the authority gives no list of members" : NULL;
}

void drain_advance(struct engine *engine, struct host_run *host) {
    const char *reason = reason_to_call_off(engine, host);
    if (host->is_hook_running) return;
    if (reason) {
        call_off(engine, host, reason);
    } else if (host->step == STEP_FIRST) {
        begin(engine, host);
    } else if (host->step == STEP_QUIET) {
        await_quiet(engine, host);
    } else {
        verify(engine, host);
    }
}

const char *drain_objection(const struct engine *engine, const struct host_run *host) {
    const struct cell_run *cell = host->cell;
    if (host->state != HOST_RESTARTING) return "its turn has been called off";
    if (has_balancer(engine) && host->rotation.view.open_servers > 0)
        return "it is back in the balancer";
    if (counts_for_the_floor(engine, host) && cell->count[TALLY_RELIED] < cell->setup->floor)
        return "other hosts have gone, so the floor needs it";
    return reason_to_call_off(engine, host);
}
