#include "engine/host/soak.h"

#include <math.h>

#include "engine/capacity.h"
#include "engine/host/clients.h"
#include "engine/host/health.h"
#include "engine/host/hooks.h"
#include "engine/host/moves.h"
#include "engine/host/rotation.h"
#include "engine/host/tally.h"
#include "engine/host/warmup.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/reads/polls.h"
#include "engine/timers.h"
#include "engine/valves/cohort.h"
#include "engine/valves/symptoms.h"

enum {
    WEIGHT_STEPS = 10,
    UNSEEN_SOAKS_MAX = 4,
    DOUBTED_SOAKS_MAX = 2,   /* In which only a doubtful cost of a peer explains a climb. */
    SUSPECTED_SOAKS_MAX = 4, /* After which a likely rise in its failures is still not sure. */
    UNVISITED_SOAKS_MAX = 4, /* In which a canary waits for its first request. */
    LEAST_LOOKS_A_SOAK = 8,
    MOST_LOOKS_A_SOAK = 60
};

static int64_t slow_start_ms(const struct engine *engine) {
    return engine->settings->balancer.has_weights ? engine->settings->pace.slow_start_ms : 0;
}

void soak_begin(struct engine *engine, struct host_run *host) {
    host->cohort_round = host->cell->cohort.round;
    if (!has_balancer(engine)) rotation_set_absence(engine, host, ABSENCE_NONE, NULL);
    host->cell->admitted_ms = engine->now_ms;
    clients_begin_watch(engine, host);
    host_move(engine, host, HOST_SOAKING, NULL);
    rotation_want(engine, host, WANT_SERVE, slow_start_ms(engine) > 0 ? 100 / WEIGHT_STEPS : 100);
}

static bool catch_fall(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    const bool is_admitted =
        !has_balancer(engine) ||
        (rotation_is_open(host) && (!has_want(host) || rotation_is_confirmed(host)));
    if (!is_admitted || health->serial == 0) return false;
    const bool is_replaced = health_has_other_process(host);
    const bool is_down = balancer_check(engine, host) == CHECK_DOWN;
    const bool was_map_waived = host->kept->state == HOST_DONE &&
                                health->passed_gates_ms < engine->kept->waivers.membership_until_ms;
    if (!is_replaced && !is_down && !(was_map_waived ? is_failing(host) : is_broken(host)))
        return false;

    const bool has_died = is_replaced || health->contact == CONTACT_REFUSED;
    if (!has_died && health_is_excused(engine, host)) return false;
    /* The fault may be in our probes, which only the rest of the fleet can show. */
    const bool may_be_ours =
        !is_surveyed(engine) || !balancer_is_read(engine) || engine->hindrance == WAIT_DOUBT ||
        (health->complaint == COMPLAINT_TURNED_AWAY &&
         engine->count[TALLY_TURNED_AWAY] >= count_max(1, engine->count[TALLY_RELIED]));
    if (!has_died && !is_down && may_be_ours) return false;
    const char *reason = health_problem(host);
    if (has_died) {
        reason = "its process died";
    } else if (is_down) {
        reason = "the balancer marked it down";
    }
    /* A new process that is not ready needs no three looks to be taken out of the traffic. */
    if (is_replaced && health->probes != VERDICT_PASS) {
        host->health.bad_looks = LOOKS_IN_A_ROW;
        tally_recount(engine, host);
    }
    outbox_record(engine, NULL, host, (struct fact){FACT_RE_EJECTION, .reason = reason});
    /* A host whose only fault is its map still serves, and says nothing of the traffic. */
    if (is_replaced || is_down || health->probes != VERDICT_PASS)
        host->cell->ramp.has_incident = true;
    const enum fall fall = has_died ? FALL_DEAD : FALL_FAILING;
    host_go_again(engine, host, cohort_note_fall(engine, host) ? FALL_CRUSHED : fall, reason);
    return true;
}

bool soak_catch_trouble(struct engine *engine, struct host_run *host) {
    if (catch_fall(engine, host)) return true;
    if (clients_watch(engine, host) != CLIENTS_HARMED) return false;
    host_fail_for(engine, host, MOVE_FAILS_CLIENTS, AFTERWARDS_STAY_OUT,
                  clients_complaint(engine, host));
    return true;
}

static void begin_watch(struct engine *engine, struct host_run *host) {
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const struct usage *usage = &host->usage[resource];
        host->soak.trends[resource] = (struct soak_trend){0};
        /* The last look stands for the start, in case the next is slow. */
        if (usage->is_read)
            soak_trend_note(&host->soak.trends[resource], 0, usage->used, usage->spare,
                            capacity_peer_range(engine, host));
    }
    note_progress(engine, engine->now_ms + soak_ms(engine));
    host->progress_ms = engine->now_ms + soak_ms(engine);
    host->soak.watch_ms = engine->now_ms;
    host->soak.returning = engine->count[TALLY_RETURNING];
    host_step(engine, host, STEP_WATCH);
}

void soak_note_look(struct engine *engine, struct host_run *host, const struct host_look *look) {
    if (host->step != STEP_WATCH && host->step != STEP_CLOSING) return;
    const double fraction =
        (double)(engine->now_ms - host->soak.watch_ms) / (double)ms_max(soak_ms(engine), 1);
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const struct resource_use *use = &look->resources[resource];
        if (use->verdict == VERDICT_PASS)
            soak_trend_note(&host->soak.trends[resource], fraction, use->used, use->room,
                            capacity_peer_range(engine, host));
        if (use->verdict == VERDICT_UNKNOWN) host->soak.trends[resource].has_missed_reading = true;
    }
}

/* Says how the host would reach a limit within the horizon, or NULL if it would not. Peers that
 * joined excuse their cost. Without trusts_cost, one that is only assumed excuses nothing, nor does
 * any once the host has climbed by itself, since its leak may have been measured as that cost. */
static const char *find_climb(struct engine *engine, const struct host_run *host,
                              bool trusts_cost) {
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const struct soak_trend *trend = &host->soak.trends[resource];
        if (!watches_resource(engine, resource)) continue;
        const bool is_excused =
            trusts_cost || !(capacity_is_assumed(engine, resource) || host->soak.was_climbing);
        const double cost = is_excused ? capacity_peer_cost(engine, host, resource) : 0;
        const double returned =
            fmax(0, (double)host->soak.returning - engine->count[TALLY_RETURNING]);
        const double climb = soak_trend_climb(trend, cost) - cost * returned;
        const double left_ms = fmax(trend->room, 0) / climb * (double)soak_ms(engine);
        if (climb > 0 && left_ms <= (double)engine->settings->horizon_ms) {
            return SAY(engine,
                       "its %s climb steadily, by %.0f a soak, and would reach the limit in %s",
                       resource_words[resource], climb, duration_text((int64_t)left_ms).text);
        }
    }
    return NULL;
}

static bool was_unseen(const struct engine *engine, const struct host_run *host) {
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        if (watches_resource(engine, resource) && soak_trend_has_gap(&host->soak.trends[resource]))
            return true;
    }
    return false;
}

/* A leak could hide in the part that was missed. */
static void watch_again(struct engine *engine, struct host_run *host) {
    const char *reason = "its headroom could not be read through the soak";
    if (++host->soak.unseen > UNSEEN_SOAKS_MAX) {
        host_fail(engine, host, AFTERWARDS_STAY_OUT, reason);
        return;
    }
    outbox_notice(engine, NULL, host, SAY(engine, "%s; watching for another", reason));
    begin_watch(engine, host);
}

static bool is_kept_waiting(const struct engine *engine, const struct host_run *host) {
    const struct server_view *view = &host->rotation.view;
    return has_balancer(engine) && view->withheld_percent == 100 && !view->is_idle_backup;
}

static void ramp_weight(struct engine *engine, struct host_run *host) {
    if (has_balancer(engine) && !(has_want(host) && rotation_is_confirmed(host))) return;
    const int64_t each_ms = ms_max(1, slow_start_ms(engine) / (WEIGHT_STEPS - 1));
    const bool is_over = slow_start_ms(engine) == 0 || engine->ending.has_given_up;
    const int64_t steps =
        is_over ? WEIGHT_STEPS
                : ms_min(WEIGHT_STEPS, 1 + (engine->now_ms - host->state_ms) / each_ms);
    rotation_want(engine, host, WANT_SERVE,
                  count_max(host->rotation.weight_percent, (uint32_t)steps * (100 / WEIGHT_STEPS)));
    note_progress(engine, engine->now_ms + (steps < WEIGHT_STEPS ? each_ms : 0));
    if (steps < WEIGHT_STEPS) {
        wake_host_at(engine, host, host->state_ms + steps * each_ms);
    } else if (is_kept_waiting(engine, host)) {
        if (warmup_has_timed_out(engine, host))
            host_fail(engine, host, AFTERWARDS_STAY_OUT,
                      "it passes every gate, but the balancer sends it no traffic");
    } else if (rotation_is_settled(engine, host) && !(is_excusing(engine) && is_failing(host))) {
        begin_watch(engine, host);
    }
}

/* One soak can climb by chance, as connections build up or as peers join, or fail a few requests
 * more; a leak or a bad build goes on through another. */
static void judge_soak(struct engine *engine, struct host_run *host) {
    const char *climb = find_climb(engine, host, true);
    if (climb && host->soak.was_climbing) {
        host_fail(engine, host, AFTERWARDS_STAY_OUT, climb);
        return;
    }
    if (climb) {
        host->soak.was_climbing = true;
    } else if (host->soak.doubted++ < DOUBTED_SOAKS_MAX) {
        climb = find_climb(engine, host, false);
    }
    const char *doubt = climb;
    if (!doubt && clients_seem_harmed(engine, host) && host->soak.suspected++ < SUSPECTED_SOAKS_MAX)
        doubt = clients_complaint(engine, host);
    if (!doubt && clients_are_awaited(engine, host) && host->soak.unvisited++ < UNVISITED_SOAKS_MAX)
        doubt = "no real request has reached it yet";
    if (!doubt) {
        clients_close_watch(engine, host);
        host_step(engine, host, STEP_HOOK);
        return;
    }
    outbox_notice(engine, NULL, host, SAY(engine, "%s; watching for another soak", doubt));
    begin_watch(engine, host);
}

/* A build that leaves its requests hanging shows no failure until they time out. */
static bool await_more_requests(struct engine *engine, struct host_run *host) {
    const enum clients_word word = clients_first_impression(engine, host);
    if (word == CLIENTS_CONTENT) return false;
    note_bounded_wait(engine, host->progress_ms,
                      host->progress_ms + engine->settings->warmup.timeout_ms);
    if (!warmup_has_timed_out(engine, host)) return true;
    if (word == CLIENTS_UNSURE) return false;
    host_fail_for(engine, host, MOVE_FAILS_CLIENTS, AFTERWARDS_STAY_OUT,
                  SAY(engine, "in %s it has served none of the real requests that it was sent",
                      duration_text(engine->now_ms - host->state_ms).text));
    return true;
}

static void close_soak(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    if (host->clients.suspect_ms > 0 ||
        (host->health.bearing == BEARING_FALLEN && health->gate == GATE_NONE))
        return;
    /* Requests that came during a common cause say nothing of the host. */
    const bool was_unjudged =
        host->clients.counts.is_known && was_restarted(host) &&
        engine->common_cause.excuses_until_ms > host->soak.watch_ms + soak_ms(engine) / 2;
    if (!balancer_is_fresh(engine)) {
        polls_await_balancer(engine, host, engine->now_ms);
    } else if (was_unjudged && health->gate == GATE_NONE) {
        if (!is_excusing(engine)) begin_watch(engine, host);
    } else if (health->gate == GATE_NONE && was_unseen(engine, host)) {
        watch_again(engine, host);
    } else if (health->gate == GATE_NONE) {
        if (!await_more_requests(engine, host)) judge_soak(engine, host);
    } else if (warmup_has_timed_out(engine, host)) {
        host_fail(
            engine, host, AFTERWARDS_STAY_OUT,
            SAY(engine, "it did not pass its gates after the soak: %s", health_problem(host)));
    }
}

static int64_t look_interval_ms(const struct engine *engine, const struct host_run *host) {
    const int64_t usual_ms = ms_min(poll_ms(engine), soak_ms(engine) / LEAST_LOOKS_A_SOAK);
    if (host->health.bad_looks > 0 || host->step == STEP_CLOSING || soak_ms(engine) == 0)
        return poll_ms(engine);
    return ms_max(usual_ms, ms_min(soak_ms(engine) / MOST_LOOKS_A_SOAK, 5 * poll_ms(engine)));
}

void soak_advance(struct engine *engine, struct host_run *host) {
    if (host->is_hook_running || soak_catch_trouble(engine, host)) return;
    /* A soak in which the host could not be judged counts for nothing. */
    if (is_excusing(engine) && is_failing(host) && host->step != STEP_FIRST)
        host_step(engine, host, STEP_FIRST);
    symptoms_watch_look(engine, host);
    const bool has_look = looks_keep_fresh(engine, host, look_interval_ms(engine, host));
    if (host->health.gate == GATE_HEADROOM && host->health.closed_looks >= LOOKS_IN_A_ROW) {
        host_fail(engine, host, AFTERWARDS_STAY_OUT, health_problem(host));
    } else if (host->step == STEP_FIRST) {
        ramp_weight(engine, host);
    } else if (host->step == STEP_WATCH) {
        if (!host_await(engine, host, host->soak.watch_ms + soak_ms(engine))) return;
        /* With no soak there is nothing to close: the look that admitted it stands. */
        if (soak_ms(engine) > 0 || host->health.gate != GATE_NONE) looks_expire(engine, host);
        host_step(engine, host, STEP_CLOSING);
    } else if (host->step == STEP_CLOSING) {
        if (has_look) close_soak(engine, host);
    } else if (hooks_pass(engine, host->cell, host, HOOK_AFTER_HOST)) {
        host->cell->cohort.is_cold = false;
        host->cell->cohort.lost_in_a_row = 0;
        host_move(engine, host, HOST_DONE, NULL);
    }
}
