#include "engine/run/run.h"

#include "engine/capacity.h"
#include "engine/cell/cells.h"
#include "engine/cell/starts.h"
#include "engine/halt.h"
#include "engine/host/health.h"
#include "engine/host/hooks.h"
#include "engine/host/reconcile.h"
#include "engine/host/tally.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/reads/polls.h"
#include "engine/run/cluster.h"
#include "engine/run/common_cause.h"
#include "engine/run/status.h"
#include "engine/run/suspend.h"
#include "engine/timers.h"

void run_begin_survey(struct engine *engine) {
    engine->void_through = engine->serial;
    engine->survey = SURVEY_UNDER_WAY;
    engine->doubt_since_ms = 0;
    note_progress(engine, engine->now_ms);
    polls_void(engine);
    stir_cells(engine);
    looks_defer_sweep(engine);
    for (host_id id = 0; id < engine->host_count; id++)
        reconcile_forget(engine, &engine->hosts[id]);
    for (cell_id id = 0; id < engine->cell_count; id++)
        engine->cells[id].ramp.since_ms = engine->now_ms;
}

static bool most_are_in_doubt(const struct engine *engine) {
    return most_turn_us_away(engine) ||
           are_most(engine->count[TALLY_DOUBT],
                    engine->host_count - engine->count[TALLY_IN_FLIGHT]);
}

/* Hosts that register themselves leave the authority empty when they all die, and only starting
 * them can fill it. */
static bool waits_for_authority(const struct engine *engine) {
    if (!lacks_authority(engine)) return false;
    return engine->authority.verdict != VERDICT_FAIL ||
           engine->count[TALLY_BROKEN] + engine->count[TALLY_IN_FLIGHT] == 0;
}

static enum wait_kind find_hindrance(const struct engine *engine) {
    if (has_balancer(engine) && engine->balancer.verdict == VERDICT_UNKNOWN) return WAIT_BALANCER;
    if (!is_surveyed(engine)) return WAIT_SURVEY;
    if (engine->site_hold) return WAIT_SITE;
    if (most_are_in_doubt(engine)) return WAIT_DOUBT;
    if (has_common_cause(engine)) return WAIT_COMMON_CAUSE;
    if (closed_guard(engine, FLOW_STARTS) >= 0) return WAIT_GUARD;
    if (waits_for_authority(engine)) return WAIT_AUTHORITY;
    if (is_paused(engine)) return WAIT_PAUSED;
    if (engine->phase != PHASE_WORKING) return WAIT_HOOK;
    return suspend_holds_run(engine) ? WAIT_SUSPEND : WAIT_NOTHING;
}

void run_find_hindrance(struct engine *engine) {
    common_cause_review(engine);
    engine->suspending.is_owed = suspend_is_owed(engine);
    const enum wait_kind hindrance = find_hindrance(engine);
    if (hindrance == engine->hindrance) return;
    engine->hindrance = hindrance;
    wake_all_at_work(engine);
}

/* A recovery does not wait out the timeouts of a few silent hosts. Where most are silent, the fault
 * may be ours. */
static enum survey_stage find_survey_stage(const struct engine *engine) {
    const uint32_t unsurveyed = engine->count[TALLY_UNSURVEYED];
    if (unsurveyed > engine->count[TALLY_UNHEARD] || !balancer_is_read(engine))
        return SURVEY_UNDER_WAY;
    for (uint32_t guard = 0; guard < engine->settings->guard_count; guard++) {
        if (engine->guards[guard].verdict == VERDICT_UNREAD) return SURVEY_UNDER_WAY;
    }
    if (unsurveyed == 0) return SURVEY_COMPLETE;
    const bool are_few = 2 * (unsurveyed + engine->count[TALLY_DOUBT]) <= engine->host_count;
    return engine->policy.is_recovery && are_few && engine->count[TALLY_TO_START] > 0
               ? SURVEY_ENOUGH
               : SURVEY_UNDER_WAY;
}

static void advance_survey(struct engine *engine) {
    if (engine->survey == SURVEY_COMPLETE) return;
    const enum survey_stage stage = find_survey_stage(engine);
    if (stage == SURVEY_UNDER_WAY || stage == engine->survey) return;
    /* Whether a silent host is broken depends on how many others answer, which is known only now.
     */
    for (host_id id = 0; id < engine->host_count; id++) {
        struct host_run *host = &engine->hosts[id];
        tally_recount(engine, host);
        if (is_in(host, HOSTS_ADMITTED) && is_broken(host)) wake_host(engine, host);
    }
    const bool is_first = !is_surveyed(engine);
    engine->survey = stage;
    if (is_first) {
        capacity_note_survey(engine);
        engine->sweep_due_ms = (double)engine->now_ms;
        engine->status_ms = 0;
    } else {
        wake_cells(engine);
    }
    note_progress(engine, engine->now_ms);
    const uint32_t *count = engine->count;
    if (stage == SURVEY_COMPLETE)
        outbox_record(
            engine, NULL, NULL,
            (struct fact){FACT_SURVEYED, .survey = {count[TALLY_RELIED], count[TALLY_BROKEN],
                                                    count[TALLY_DOUBT], count[TALLY_TO_DO]}});
    status_sample(engine, false);
    run_find_hindrance(engine);
}

static void halt_if_in_doubt(struct engine *engine) {
    run_find_hindrance(engine);
    if (engine->hindrance != WAIT_DOUBT) engine->doubt_since_ms = 0;
    if (engine->hindrance != WAIT_DOUBT || engine->ending.has_given_up) return;
    if (engine->doubt_since_ms == 0) engine->doubt_since_ms = engine->now_ms;
    if (!run_await(engine, engine->doubt_since_ms + grace_ms(engine))) return;
    if (most_turn_us_away(engine)) {
        halt_at_once(engine, status_turned_away(engine), ADVICE_ON_PROBES);
        return;
    }
    const struct host_run *example = status_example(engine, TALLY_DOUBT);
    halt_at_once(engine,
                 SAY(engine,
                     "%u of %u hosts are in doubt: they give us no clear answer, and nothing else "
                     "says that they are down, so the fault is probably ours (%s: %s)",
                     engine->count[TALLY_DOUBT], engine->host_count, host_name(engine, example->id),
                     health_problem(example)),
                 "If they do hang, say so with relight resume PLAN --broken HOSTS. Else check the "
                 "plan's addresses and this machine's way to the hosts: relight check "
                 "PLAN --live");
}

static const char *advice_on_stall(const struct engine *engine, enum wait_kind kind) {
    if (kind == WAIT_FLOOR && engine->count[TALLY_ONE_WITNESS] > 0)
        return "Check that the probes are right (relight diagnose PLAN). If the hosts are bad, say "
               "so: relight resume PLAN --broken HOSTS";
    if (kind == WAIT_HEADROOM && engine->count[TALLY_BLIND] > 0)
        return "Mend that reading and resume, or abort and run again with --exclude for those "
               "hosts.";
    switch (kind) {
    case WAIT_BALANCER:
    case WAIT_AUTHORITY:
    case WAIT_GUARD: return "See which reading fails: relight check PLAN --live";
    case WAIT_STRAIN:
        return "Relieve what is under strain, then resume. To go on past a pressure, add --waive "
               "NAME.";
    case WAIT_FLOOR:
        return "Bring back the hosts that are out or broken (relight diagnose PLAN), or lower "
               "pace.min_serving in a new run.";
    default: return "See what is wrong: relight diagnose PLAN";
    }
}

static void halt_if_stalled(struct engine *engine) {
    const int64_t stall_ms = engine->settings->pace.stall_ms;
    const bool is_resting = (is_paused(engine) || engine->site_hold) && !is_ending(engine);
    if (is_resting || engine->hooks_running > 0) note_progress(engine, engine->now_ms);
    if (engine->ending.has_given_up || !run_await(engine, engine->progress_ms + stall_ms)) return;
    enum wait_kind kind = WAIT_NOTHING;
    const char *line = status_waiting(engine, &kind);
    halt_at_once(engine,
                 SAY(engine, "stalled, with no progress for %s; waiting for: %s",
                     duration_text(stall_ms).text, line),
                 advice_on_stall(engine, kind));
}

static void pass_canary(struct engine *engine) {
    const uint32_t needed = canary_count(engine);
    if (is_past_canary(engine) || engine->kept->canaries_passed < needed || is_ending(engine))
        return;
    const bool pauses = engine->setup->pauses_after_canary && engine->count[TALLY_TO_DO] > 0;
    outbox_record(engine, NULL, NULL,
                  (struct fact){FACT_CANARY_PASSED, .stage = {.pauses = pauses}});
    if (pauses) halt_pause_by_plan(engine, "pause_after the canary");
    for (cell_id id = 0; id < engine->cell_count; id++) {
        if (engine->cells[id].phase == CELL_ACTIVE && engine->policy.is_recovery)
            wake_hosts(engine, &engine->cells[id]);
    }
    wake_cells(engine);
}

static void open_run(struct engine *engine) {
    /* A run that ends before it has begun still has to see to the hosts that it inherits. */
    const bool has_begun =
        engine->is_hook_running || (engine->kept->hooks.ended & BIT(HOOK_BEFORE_RUN));
    const bool skips_hook = is_ending(engine) && !has_begun;
    if (!skips_hook) {
        if (!has_begun && (!is_surveyed(engine) || engine->hindrance == WAIT_DOUBT)) return;
        if (!hooks_pass(engine, NULL, NULL, HOOK_BEFORE_RUN)) return;
    }
    engine->owes_closing_hook = !skips_hook || engine->kept->has_touched_a_host ||
                                (engine->kept->hooks.begun & BIT(HOOK_BEFORE_RUN));
    engine->phase = PHASE_WORKING;
    wake_cells(engine);
}

void run_advance(struct engine *engine) {
    advance_survey(engine);
    if (engine->phase <= PHASE_WORKING) {
        halt_if_in_doubt(engine);
        if (!engine->site_hold) common_cause_advance(engine);
        halt_if_stalled(engine);
    }
    if (engine->phase == PHASE_OPENING) open_run(engine);
    if (engine->phase == PHASE_WORKING) {
        pass_canary(engine);
        run_find_hindrance(engine);
        /* A pause lets the hosts that have begun finish. */
        if (engine->hindrance == WAIT_SUSPEND ||
            (engine->hindrance == WAIT_PAUSED && engine->count[TALLY_IN_SLOT] > 0))
            suspend_advance(engine);
        (void)suspend_restore(engine);
        cells_open_next(engine);
        if (!engine->site_hold) cluster_halt_if_stuck(engine);
    }
}
