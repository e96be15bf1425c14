#include "engine/cell/ramp.h"

#include <math.h>

#include "engine/halt.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/reads/polls.h"
#include "engine/timers.h"
#include "engine/valves/pressure.h"

enum {
    FULL = 100,
    TELLING_ERRORS = 3,
    QUIET_HOLDS = 3, /* How many holds a step waits for that many requests. */
    FALLS_MAX = 3,
    SHARE_ATTEMPTS = 5,
};

/* A fleet may fail up to this share of its requests on any day. */
static const double FEW_ERRORS_PERCENT = 10;

static bool has_ramp(const struct engine *engine) {
    return engine->settings->traffic && engine->settings->balancer.has_share &&
           !engine->policy.stops_hosts;
}

static uint32_t step_above(const struct engine *engine, uint32_t percent) {
    const struct percent_list steps = engine->settings->traffic->steps;
    for (size_t index = 0; index < steps.count; index++) {
        if (steps.items[index] > percent) return (uint32_t)steps.items[index];
    }
    return FULL;
}

/* The highest step under percent, or the first if none is. */
static uint32_t step_below(const struct engine *engine, double percent) {
    const struct percent_list steps = engine->settings->traffic->steps;
    size_t index = steps.count - 1;
    while (index > 0 && steps.items[index] >= percent) index--;
    return (uint32_t)steps.items[index];
}

static double carried_percent(const struct cell_run *cell, enum tally tally) {
    return FULL * (double)cell->count[tally] / count_max(1, cell->setup->floor);
}

static double allowed_error_percent(const struct engine *engine, const struct ramp *ramp) {
    return engine->settings->traffic->max_error_percent +
           (ramp->is_gauging ? FEW_ERRORS_PERCENT : ramp->usual_error_percent);
}

uint32_t ramp_blocked_step(const struct engine *engine, const struct cell_run *cell) {
    const struct ramp *ramp = &cell->ramp;
    if (!ramp->is_active || ramp->share_percent == FULL) return 0;
    const uint32_t next = step_above(engine, ramp->share_percent);
    const bool is_carried = ramp->share_percent == 0 ? cell->count[TALLY_RELIED] > 0
                                                     : next <= carried_percent(cell, TALLY_SOAKED);
    return is_carried ? 0 : next;
}

bool ramp_goes_on(struct engine *engine, struct cell_run *cell) {
    struct ramp *ramp = &cell->ramp;
    const uint32_t blocked = ramp_blocked_step(engine, cell);
    if (blocked == 0) {
        ramp->blocked_since_ms = 0;
        return ramp->is_active;
    }
    /* A step that was too much leaves hosts with a bad look or two, which a hold clears. */
    if (blocked > carried_percent(cell, TALLY_USEFUL)) return false;
    if (ramp->blocked_since_ms == 0) ramp->blocked_since_ms = engine->now_ms;
    const int64_t patience_ms = engine->settings->traffic->hold_ms + grace_ms(engine);
    return !cell_await(engine, cell, ramp->blocked_since_ms + patience_ms);
}

static void begin_hold(const struct engine *engine, struct ramp *ramp) {
    ramp->requests = ramp->errors = 0;
    ramp->bad_readings = 0;
    ramp->has_incident = false;
    ramp->since_ms = engine->now_ms;
}

static void move_share(struct engine *engine, struct cell_run *cell, uint32_t percent,
                       const char *reason) {
    struct ramp *ramp = &cell->ramp;
    /* Hosts that have only just begun to fail may have a cause in common, which shedding does not
     * mend. */
    const bool may_shed = engine->policy.may_shed && !is_excusing(engine) &&
                          cell->count[TALLY_FALLEN] == 0 && engine->hindrance != WAIT_DOUBT;
    if (percent < ramp->share_percent && !may_shed) {
        ramp->is_stuck = ramp->is_active;
        if (ramp->is_active) begin_hold(engine, ramp);
        return;
    }
    ramp->is_stuck = percent == ramp->share_percent;
    if (ramp->is_stuck) {
        begin_hold(engine, ramp);
        return;
    }
    outbox_record_valve(engine, cell, VALVE_SHARE, ramp->share_percent, percent, reason);
    ramp->was_lowered = percent < ramp->share_percent;
    if (!ramp->was_lowered && percent > ramp->fell_from_percent)
        note_progress(engine, engine->now_ms);
    ramp->share_percent = percent;
    ramp->most_hosts = cell->count[TALLY_RELIED];
    ramp->is_active = true;
    ramp->is_sent = false;
    ramp->failures = 0;
    ramp->retry_ms = engine->now_ms;
    wake_cell(engine, cell);
}

static void send_share(struct engine *engine, struct cell_run *cell) {
    struct ramp *ramp = &cell->ramp;
    if (ramp->failures >= SHARE_ATTEMPTS || !cell_await(engine, cell, ramp->retry_ms)) return;
    outbox_record(engine, cell, NULL,
                  (struct fact){FACT_INTENT,
                                .change = {.kind = CHANGE_SHARE, .percent = ramp->share_percent}});
    struct action *action = outbox_ask(engine, ACTION_SET_SHARE, cell, NULL);
    action->share_percent = action->ticket.index = ramp->share_percent;
    ramp->is_sending = true;
}

/* Once a cell: later, the hosts that are broken have had their chance. */
static void begin_look(struct engine *engine, struct cell_run *cell) {
    struct ramp *ramp = &cell->ramp;
    if (ramp->has_looked || cell->count[TALLY_TO_DO] == cell->count[TALLY_TO_START]) return;
    ramp->has_looked = true;
    const int64_t recover_ms = ms_min(soak_ms(engine), engine->settings->traffic->hold_ms);
    ramp->look_until_ms = looks_await_sweep(
        engine, engine->now_ms + ms_max(recover_ms, LOOKS_IN_A_ROW * poll_ms(engine)));
    note_progress(engine, ramp->look_until_ms);
}

void ramp_note_outcome(struct engine *engine, struct cell_run *cell, const struct event *event) {
    struct ramp *ramp = &cell->ramp;
    outbox_record(
        engine, cell, NULL,
        (struct fact){FACT_OUTCOME, .reason = event->problem,
                      .change = {CHANGE_SHARE, event->ticket.index, .outcome = event->outcome}});
    ramp->is_sending = false;
    ramp->sent_serial = engine->serial;
    wake_cell(engine, cell);
    if (event->ticket.index != ramp->share_percent) return;
    if (event->outcome == OUTCOME_OK) {
        ramp->is_sent = true;
        ramp->is_counting = false;
        begin_hold(engine, ramp);
        if (ramp->was_lowered) begin_look(engine, cell);
        poll_hasten(&engine->balancer, engine->now_ms);
        return;
    }
    if (engine->balancer.verdict == VERDICT_PASS) ramp->failures++;
    ramp->retry_ms = retry_time_ms(engine, ramp->failures + 1U);
    if (ramp->failures < SHARE_ATTEMPTS) return;
    halt_at_once(engine,
                 SAY(engine, "the traffic share of cell %s cannot be set to %u%%: %s",
                     cell_name(engine, cell), ramp->share_percent,
                     event->problem ? event->problem : "no reason given"),
                 "See what the balancer says: relight check PLAN --live");
}

static void take_stock(struct engine *engine, struct cell_run *cell) {
    struct ramp *ramp = &cell->ramp;
    const int32_t seen = ramp->seen.share_percent;
    if (seen == SHARE_UNKNOWN || ramp->is_sending || engine->balancer.serial <= ramp->sent_serial)
        return;
    if (ramp->is_active) {
        ramp->is_sent = ramp->is_sent && (uint32_t)seen == ramp->share_percent;
        return;
    }
    const bool is_ours = (cell->setup->holds_share && !ramp->has_finished) || engine->setup->adopts;
    const bool is_foreign = seen < FULL && !is_ours;
    if (is_foreign && !ramp->is_foreign) {
        outbox_notice(
            engine, cell, NULL,
            SAY(engine,
                "someone else has set its traffic share to %d%%; it stays so without --adopt",
                seen));
    }
    ramp->is_foreign = is_foreign;
    ramp->share_percent = (uint32_t)seen;
    if (seen == FULL || is_foreign) return;
    ramp->is_active = ramp->is_sent = true;
    begin_hold(engine, ramp);
}

void ramp_note_traffic(struct engine *engine, struct cell_run *cell,
                       const struct cell_traffic *traffic, bool has_reloaded) {
    struct ramp *ramp = &cell->ramp;
    if (!has_ramp(engine)) return;
    const bool has_restarted = has_reloaded || traffic->requests < ramp->seen.requests ||
                               traffic->errors < ramp->seen.errors;
    if (ramp->is_counting && !has_restarted) {
        ramp->requests += traffic->requests - ramp->seen.requests;
        ramp->errors += traffic->errors - ramp->seen.errors;
    }
    /* Requests let in before the share was lowered still fail for a while, and say nothing of the
     * new one. */
    const int64_t settle_ms = ramp->was_lowered ? engine->settings->traffic->hold_ms / 4 : 0;
    ramp->is_counting =
        engine->balancer.serial > ramp->sent_serial && engine->now_ms >= ramp->since_ms + settle_ms;
    if (!ramp->is_counting) ramp->has_incident = ramp->has_incident && !ramp->was_lowered;
    ramp->seen = *traffic;
    if (traffic->share_percent == SHARE_UNTOLD) {
        const bool is_inherited = cell->setup->holds_share && !ramp->has_finished;
        ramp->seen.share_percent = is_inherited ? cell->setup->held_share_percent : FULL;
    }
    if (!engine->settings->has_error_reading && ramp->requests > 0)
        ramp->error_percent = 100 * (double)ramp->errors / (double)ramp->requests;
    take_stock(engine, cell);
    wake_cell(engine, cell);
}

void ramp_note_errors(struct engine *engine, struct cell_run *cell, const struct event *event) {
    struct ramp *ramp = &cell->ramp;
    ramp->is_reading = false;
    ramp->error_percent = event->ticket.serial > engine->void_through ? event->error_percent : NAN;
    memory_replace(&ramp->problem, isnan(ramp->error_percent) ? event->problem : NULL);
    const bool is_bad =
        ramp->is_counting && ramp->error_percent > allowed_error_percent(engine, ramp);
    ramp->bad_readings = is_bad ? (uint8_t)count_min(ramp->bad_readings + 1U, LOOKS_IN_A_ROW) : 0;
    wake_cell(engine, cell);
}

/* More errors than chance would give at the highest rate allowed. */
static bool has_errors(const struct engine *engine, const struct ramp *ramp) {
    if (engine->settings->has_error_reading) return ramp->bad_readings >= LOOKS_IN_A_ROW;
    const double allowed = (double)ramp->requests * allowed_error_percent(engine, ramp) / 100;
    return ramp->errors >= TELLING_ERRORS && (double)ramp->errors > allowed + 2 * sqrt(allowed);
}

/* Asked again at each reading, so chance gets a wide berth. */
static bool has_many_errors(const struct engine *engine, const struct ramp *ramp) {
    if (engine->settings->has_error_reading) return ramp->error_percent > FEW_ERRORS_PERCENT;
    const double few = (double)ramp->requests * FEW_ERRORS_PERCENT / 100;
    return (double)ramp->errors > few + 4 * sqrt(few);
}

/* The first step stays, since no traffic at all is no cure. */
static bool is_pressed(const struct engine *engine, const struct ramp *ramp) {
    const struct pressure pressure = pressure_on(engine, FLOW_TRAFFIC);
    return ramp->is_counting && ramp->share_percent > step_above(engine, 0) &&
           pressure.state == PRESSURE_KNOWN && pressure.fraction > 1;
}

static bool hold_is_clean(struct engine *engine, struct cell_run *cell, int64_t hold_ms) {
    struct ramp *ramp = &cell->ramp;
    const double most_percent = allowed_error_percent(engine, ramp);
    if (!ramp->is_stuck) note_progress(engine, ramp->since_ms + hold_ms);
    if (!cell_await(engine, cell, ramp->since_ms + hold_ms) || !balancer_is_fresh(engine))
        return false;
    if (engine->settings->has_error_reading) return ramp->error_percent <= most_percent;
    if (ramp->requests >= TELLING_REQUESTS && ramp->error_percent <= most_percent) return true;
    /* A cell with next to no traffic must not wait for ever; nor may one old error count for ever.
     */
    if (!cell_await(engine, cell, ramp->since_ms + QUIET_HOLDS * hold_ms)) return false;
    if (ramp->errors == 0) return true;
    ramp->is_stuck = true;
    begin_hold(engine, ramp);
    return false;
}

/* Only the first move down after a climb is a fall from that step. */
static void count_fall(const struct engine *engine, struct ramp *ramp) {
    const uint32_t from = ramp->share_percent;
    if (!ramp->is_active || ramp->was_lowered || from <= step_above(engine, 0)) return;
    /* With more hosts than at the last fall, the step is a new question. */
    const bool is_same =
        from == ramp->fell_from_percent && ramp->most_hosts <= ramp->fell_with_hosts;
    ramp->falls = is_same ? (uint8_t)(ramp->falls + 1) : 1;
    ramp->fell_from_percent = from;
    ramp->fell_with_hosts = ramp->most_hosts;
}

static void fall_back(struct engine *engine, struct cell_run *cell) {
    struct ramp *ramp = &cell->ramp;
    const char *reason = has_errors(engine, ramp)
                             ? SAY(engine, "%.3g%% of requests fail", ramp->error_percent)
                             : "a host fell over";
    if (is_pressed(engine, ramp)) reason = pressure_problem(engine, FLOW_TRAFFIC);
    count_fall(engine, ramp);
    if (has_errors(engine, ramp)) pacer_note_trouble(&cell->pacer, engine->now_ms);
    ramp->is_gauging = false;
    const double bound = fmin(ramp->share_percent, carried_percent(cell, TALLY_RELIED) + 0.5);
    move_share(engine, cell, step_below(engine, bound), reason);
}

/* Errors that go on at a share which the hosts can carry are not from load, and to shed more would
 * turn away clients who are being served. */
static void learn_usual_errors(struct engine *engine, struct cell_run *cell) {
    struct ramp *ramp = &cell->ramp;
    ramp->is_gauging = false;
    if (!(ramp->error_percent > engine->settings->traffic->max_error_percent)) return;
    const double chance =
        engine->settings->has_error_reading ? 0 : 2 / sqrt(fmax(1, (double)ramp->errors));
    ramp->usual_error_percent = fmin(FEW_ERRORS_PERCENT, ramp->error_percent * (1 + chance));
    outbox_warn(
        engine, NULL,
        SAY(engine,
            "cell %s still fails %.2g%% of its requests at %u%% of its traffic, so that is taken "
            "for its usual level",
            cell_name(engine, cell), ramp->error_percent, ramp->share_percent));
}

/* The run gives up only on the way back up, so that the cell is left with a share that it bears. */
static void step_up(struct engine *engine, struct cell_run *cell) {
    const struct ramp *ramp = &cell->ramp;
    const uint32_t next = step_above(engine, ramp->share_percent);
    if (ramp->falls < FALLS_MAX || next != ramp->fell_from_percent ||
        cell->count[TALLY_RELIED] > ramp->fell_with_hosts) {
        move_share(engine, cell, next, "the hold was clean");
        cell->ramp.blamed_until_ms = engine->now_ms + engine->settings->traffic->hold_ms / 4;
        return;
    }
    halt_after_flight(
        engine,
        SAY(engine, "cell %s has fallen back from %u%% of its traffic %u times, and stays at %u%%",
            cell_name(engine, cell), next, ramp->falls, ramp->share_percent),
        "The cell cannot carry that share. Add capacity or lower the demand, then resume.");
}

static void climb(struct engine *engine, struct cell_run *cell) {
    struct ramp *ramp = &cell->ramp;
    const struct traffic_settings *traffic = engine->settings->traffic;
    if (engine->hindrance != WAIT_NOTHING || is_ending(engine) || ramp_is_looking(engine, cell) ||
        ramp_blocked_step(engine, cell) > 0)
        return;
    if (closed_guard(engine, FLOW_TRAFFIC) >= 0 ||
        (ramp->share_percent < FULL && pressure_problem(engine, FLOW_TRAFFIC)))
        return;
    if (ramp->share_percent == 0) {
        move_share(engine, cell, step_above(engine, 0), "a host serves");
    } else if (ramp->share_percent < FULL) {
        if (!hold_is_clean(engine, cell, traffic->hold_ms)) return;
        if (ramp->is_gauging) learn_usual_errors(engine, cell);
        step_up(engine, cell);
    } else if (hold_is_clean(engine, cell, traffic->hold_ms + traffic->watch_ms)) {
        outbox_notice(engine, cell, NULL,
                      "it has carried all its traffic through the closing watch");
        ramp->is_active = false;
        ramp->has_finished = true;
    }
}

/* A few errors do not second our probes against hosts that still carry traffic. */
static void begin_to_shed(struct engine *engine, struct cell_run *cell) {
    struct ramp *ramp = &cell->ramp;
    const bool are_few = !has_many_errors(engine, ramp);
    if (are_few && cell->count[TALLY_CARRYING] >= count_max(1, cell->setup->floor)) {
        if (engine->now_ms - ramp->since_ms > engine->settings->traffic->hold_ms)
            begin_hold(engine, ramp);
        return;
    }
    fall_back(engine, cell);
    ramp->is_gauging = are_few && ramp->is_active;
}

/* Whoever calls it broken, and even in its turn, a host that is up may serve until it is drained.
 */
static bool may_yet_serve(const struct cell_run *cell) {
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct host_run *host = cell->hosts[index];
        const struct server_view *view = &host->rotation.view;
        if (view->open_servers > 0 && view->check != CHECK_DOWN && !host->health.is_cold &&
            !requests_mostly_fail(host->clients.recent))
            return true;
    }
    return false;
}

static void steer(struct engine *engine, struct cell_run *cell) {
    struct ramp *ramp = &cell->ramp;
    const bool is_short = cell->count[TALLY_RELIED] < count_max(1, cell->setup->floor) &&
                          cell->count[TALLY_BROKEN] > 0;
    const bool none_serves =
        cell->count[TALLY_USEFUL] + cell->count[TALLY_CARRYING] + cell->count[TALLY_SOAKING] == 0;
    const bool has_work = cell->count[TALLY_TO_DO] + cell->count[TALLY_IN_FLIGHT] > 0;
    ramp->most_hosts = count_max(ramp->most_hosts, cell->count[TALLY_RELIED]);
    if (ramp->share_percent > 0 && none_serves && has_work && (is_short || ramp->is_active) &&
        !may_yet_serve(cell)) {
        count_fall(engine, ramp);
        move_share(engine, cell, 0, "no host serves");
    } else if (ramp->is_active) {
        const bool is_harmed = has_errors(engine, ramp) || is_pressed(engine, ramp) ||
                               (ramp->has_incident && ramp->is_counting);
        if (ramp->share_percent > 0 && is_harmed) fall_back(engine, cell);
        if (ramp->is_sent) climb(engine, cell);
    } else if (is_short && has_work && has_errors(engine, ramp)) {
        begin_to_shed(engine, cell);
    } else if (engine->now_ms - ramp->since_ms > engine->settings->traffic->hold_ms) {
        begin_hold(engine, ramp);
    }
}

void ramp_advance(struct engine *engine, struct cell_run *cell) {
    struct ramp *ramp = &cell->ramp;
    if (!has_ramp(engine) || ramp->is_foreign || ramp->is_sending ||
        ramp->seen.share_percent == SHARE_UNKNOWN)
        return;
    if (engine->settings->has_error_reading && !ramp->is_reading &&
        cell_await(engine, cell, ramp->read_ms + poll_ms(engine))) {
        ramp->is_reading = true;
        ramp->read_ms = engine->now_ms;
        (void)outbox_ask(engine, ACTION_READ_ERRORS, cell, NULL);
    }
    if (ramp->look_until_ms > 0 && cell_await(engine, cell, ramp->look_until_ms)) {
        ramp->look_until_ms = 0;
        wake_hosts(engine, cell);
        begin_hold(engine, ramp);
    }
    const bool is_unsent = ramp->is_active && !ramp->is_sent;
    if (!is_unsent && is_surveyed(engine) && !engine->ending.has_given_up &&
        balancer_is_fresh(engine))
        steer(engine, cell);
    if (ramp->is_active && !ramp->is_sent) send_share(engine, cell);
}
