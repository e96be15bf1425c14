#include "engine/run/ending.h"

#include "engine/capacity.h"
#include "engine/halt.h"
#include "engine/host/health.h"
#include "engine/host/hooks.h"
#include "engine/outbox.h"
#include "engine/run/cluster.h"
#include "engine/run/suspend.h"
#include "engine/timers.h"
#include "model/names.h"

static void halt_for_machines(struct engine *engine) {
    const char *set = outbox_names(engine, TALLY_CROWDED_OUT);
    halt_after_flight(
        engine,
        SAY(engine, "%s would not fit under a limit that the hosts of a machine share", set),
        SAY(engine,
            "See which limit binds with relight headroom PLAN. Raise it and resume, or end this "
            "run with "
            "relight abort PLAN and then: relight retire PLAN --hosts '%s'",
            set));
}

static void halt_for_room(struct engine *engine) {
    const uint32_t count = engine->count[TALLY_TO_START];
    const char *doubt =
        capacity_is_assumed(engine, engine->capacity.tightest_resource)
            ? SAY(engine, "If a peer costs less, resume with --set headroom.%s.per_peer=N. ",
                  resource_names[engine->capacity.tightest_resource])
            : "";
    halt_after_flight(
        engine,
        SAY(engine, "%u hosts run, and %u more would not fit: %s. Retire %u, or raise the limit",
            capacity_peers(engine), count, capacity_problem(engine), count),
        engine->policy.wakes_retired
            ? "Raise the limit and resume, or abort to leave the rest retired."
            : SAY(engine,
                  "%sRaise the limit and resume, or end this run with relight abort PLAN "
                  "and then: relight "
                  "retire PLAN --hosts '%s'",
                  doubt, outbox_names(engine, TALLY_TO_START)));
}

static void halt_if_unfinished(struct engine *engine) {
    if (engine->count[TALLY_TO_START] > 0) halt_for_room(engine);
    if (engine->count[TALLY_CROWDED_OUT] > 0) halt_for_machines(engine);
    for (cell_id id = 0; id < engine->cell_count; id++) {
        const struct cell_run *cell = &engine->cells[id];
        if (!cell->ramp.is_active) continue;
        halt_after_flight(
            engine,
            SAY(engine,
                "cell %s is left at %u%% of its traffic: %u hosts serve, and all of it needs %u",
                cell_name(engine, cell), cell->ramp.share_percent, cell->count[TALLY_RELIED],
                cell->setup->floor),
            "Bring more of its hosts back, then resume.");
    }
}

/* A host that was called done, and has since begun to fail, gets its three looks, and the time to
 * come round from a common cause. Those that begin later do not, or a large fleet would never be
 * through. */
static bool awaits_verdict(struct engine *engine) {
    struct ending *ending = &engine->ending;
    if (ending->finished_ms < engine->progress_ms)
        ending->finished_ms = ms_max(engine->now_ms, engine->progress_ms);
    for (host_id id = 0; id < engine->host_count && !engine->policy.stops_hosts; id++) {
        const struct host_run *host = &engine->hosts[id];
        if (host->kept->state == HOST_DONE &&
            (host->health.state == HEALTH_SUSPECT ||
             (is_failing(host) && health_is_excused(engine, host))) &&
            host->health.failing_since_ms <= ending->finished_ms)
            return true;
    }
    return false;
}

bool ending_advance(struct engine *engine) {
    struct ending *ending = &engine->ending;
    const bool has_inherited_work = engine->count[TALLY_INHERITED] > 0 &&
                                    engine->balancer.bad_since_ms == 0 && !is_interrupted(engine);
    const bool is_quiet =
        !has_inherited_work && engine->changes_under_way == 0 && engine->count[TALLY_BUSY] == 0;
    if (!is_ending(engine)) {
        if (!is_quiet || engine->survey != SURVEY_COMPLETE || engine->hindrance == WAIT_DOUBT ||
            has_common_cause(engine) || engine->active_cells > 0 || engine->waiting_cells.count > 0)
            return false;
        if (cluster_awaits_stragglers(engine) || awaits_verdict(engine) ||
            cluster_awaits_health(engine))
            return false;
        halt_if_unfinished(engine);
        return !is_ending(engine);
    }
    const bool is_finished = engine->count[TALLY_IN_FLIGHT] == engine->count[TALLY_YIELDED];
    if (!ending->has_given_up &&
        ((is_finished && is_quiet) || run_await(engine, ending->give_up_ms) ||
         (is_finished && engine->balancer.bad_since_ms > 0))) {
        ending->has_given_up = true;
        for (cell_id id = 0; id < engine->cell_count; id++) wake_hosts(engine, &engine->cells[id]);
        return false;
    }
    return ending->has_given_up && is_quiet;
}

/* The selected hosts that the run has left as they were, and that do not serve. */
struct passed_over {
    const char *names;
    uint32_t count;
    const struct cell_run *short_cell; /* One that is under its floor without them, or NULL. */
};

static struct passed_over find_passed_over(struct engine *engine) {
    const char **names =
        (const char **)arena_new(&engine->scratch, engine->host_count, sizeof *names);
    struct passed_over passed = {0};
    for (host_id id = 0; id < engine->host_count && !engine->policy.stops_hosts; id++) {
        const struct host_run *host = &engine->hosts[id];
        const struct cell_run *cell = host->cell;
        const bool is_left = host->kept->state == HOST_SKIPPED ||
                             (host->kept->state == HOST_PENDING && engine->setup->only_stopped);
        if (!is_left || !host->setup->is_selected || host->kept->absence == ABSENCE_RETIRED ||
            (counts_as(host, TALLY_USEFUL) && !is_half_warm(engine, host)))
            continue;
        names[passed.count++] = host_name(engine, id);
        if (cell->count[TALLY_RELIED] < cell->setup->floor) passed.short_cell = cell;
    }
    passed.names = outbox_fold(engine, names, passed.count);
    return passed;
}

static struct fact end_as(enum run_outcome outcome, const char *reason, const char *advice) {
    return (struct fact){FACT_ENDED, .reason = reason, .ended = {outcome, advice}};
}

static struct fact find_end(struct engine *engine) {
    const struct kept_run *kept = engine->kept;
    const uint32_t failed = engine->count[TALLY_FAILED];
    if (is_interrupted(engine)) return end_as(RUN_INTERRUPTED, engine->ending.interruption, NULL);
    if (kept->stop != STOP_NONE)
        return end_as(kept->stop == STOP_ABORT ? RUN_ABORTED : RUN_HALTED, kept->stop_reason,
                      kept->stop_advice);
    if (failed > 0)
        return end_as(RUN_FAILED,
                      SAY(engine, "%u of %u hosts failed", failed, engine->selected_count),
                      "See what is wrong with them: relight diagnose PLAN");
    const char *shortfall = cluster_find_shortfall(engine);
    if (shortfall)
        return end_as(RUN_FAILED, shortfall, "See what is wrong there: relight diagnose PLAN");
    const struct passed_over passed = find_passed_over(engine);
    const char *left = SAY(engine, "%u selected %s passed over, and %s not serve (%s)",
                           passed.count, passed.count == 1 ? "host was" : "hosts were",
                           passed.count == 1 ? "does" : "do", passed.names);
    if (passed.short_cell)
        return end_as(RUN_FAILED,
                      SAY(engine, "%s, so cell %s has %u serving, under its floor of %u", left,
                          cell_name(engine, passed.short_cell),
                          passed.short_cell->count[TALLY_RELIED], passed.short_cell->setup->floor),
                      "See who holds them out, or what is wrong with them: relight diagnose PLAN");
    if (passed.count > 0) return end_as(RUN_DONE, left, NULL);
    if (!engine->policy.is_recovery || kept->has_touched_a_host)
        return end_as(RUN_DONE, "every host that the run took on is done", NULL);
    return end_as(RUN_DONE,
                  engine->policy.picks_broken ? "no selected host needed a restart"
                                              : "no selected host is retired",
                  NULL);
}

/* The run stays open, so that a resume or an abort tries again. What an abort leaves off, custody
 * hands to the next run. */
static struct fact heed_what_is_left_off(struct engine *engine, struct fact end) {
    const char *names = suspend_left_off(engine);
    if (!names) return end;
    const char *reason = SAY(engine, "%s could not be restored; %s", names,
                             end.reason ? end.reason : "the run has stopped");
    if (end.ended.outcome == RUN_ABORTED)
        return end_as(RUN_ABORTED, reason,
                      "Restore it by hand. The next run of this plan tries again.");
    if (end.ended.outcome == RUN_HALTED || end.ended.outcome == RUN_INTERRUPTED)
        return end_as(end.ended.outcome, reason, end.ended.advice);
    return end_as(RUN_HALTED, reason, MEND_RESTORE);
}

static bool close_hook(struct engine *engine, struct cell_run *cell, struct host_run *host) {
    const struct kept_hooks *hooks = host ? &host->kept->hooks : &cell->kept->hooks;
    return !(hooks->begun & BIT(host ? HOOK_BEFORE_HOST : HOOK_BEFORE_CELL)) ||
           hooks_pass(engine, cell, host, host ? HOOK_AFTER_HOST : HOOK_AFTER_CELL);
}

/* An aborted run is never resumed, so nothing else would undo what its first hooks did. */
bool ending_run_hooks(struct engine *engine) {
    if (engine->hooks_running > 0) return false;
    const bool is_aborted = engine->kept->stop == STOP_ABORT;
    for (host_id id = 0; id < engine->host_count && is_aborted; id++)
        (void)close_hook(engine, engine->hosts[id].cell, &engine->hosts[id]);
    if (engine->hooks_running > 0) return false;
    for (cell_id id = 0; id < engine->cell_count && is_aborted; id++)
        (void)close_hook(engine, &engine->cells[id], NULL);
    if (engine->hooks_running > 0 || !suspend_restore(engine)) return false;
    return !engine->owes_closing_hook || hooks_pass(engine, NULL, NULL, HOOK_AFTER_RUN);
}

void ending_record(struct engine *engine) {
    for (cell_id id = 0; id < engine->cell_count; id++) {
        const struct cell_run *cell = &engine->cells[id];
        for (uint32_t index = 0; index < cell->leaving.count; index++) {
            outbox_notice(engine, NULL, cell->hosts[cell->leaving.entries[index].id],
                          "it has failed, but is left serving because the floor needs it");
        }
    }
    cluster_warn_of_stragglers(engine);
    outbox_record(engine, NULL, NULL, heed_what_is_left_off(engine, find_end(engine)));
}
