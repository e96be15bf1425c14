#include "engine/run/ending.h"

#include <stdlib.h>

#include "base/host_set.h"
#include "engine/capacity.h"
#include "engine/outbox.h"
#include "model/names.h"

void ending_decide(struct engine *engine, enum run_outcome outcome, int64_t give_up_ms,
                   const char *reason, const char *advice) {
    struct ending *ending = &engine->ending;
    ending->give_up_ms = ending->is_decided ? ms_min(ending->give_up_ms, give_up_ms) : give_up_ms;
    const bool overrides =
        outcome == RUN_ABORTED || (outcome == RUN_HALTED && ending->outcome <= RUN_FAILED);
    if (ending->is_decided && !overrides) return;
    ending->is_decided = true;
    ending->outcome = outcome;
    memory_replace(&ending->reason, reason);
    memory_replace(&ending->advice, advice);
    if (outcome == RUN_HALTED && engine->count[TALLY_IN_FLIGHT] > 0 &&
        give_up_ms > engine->now_ms) {
        (void)outbox_record(
            engine, FACT_NOTICE, NULL, NULL,
            SAY(engine, "halting once the hosts in flight have finished: %s", reason));
    }
    wake_all_at_work(engine);
}

void ending_clear(struct ending *ending) {
    free(ending->reason);
    free(ending->advice);
    *ending = (struct ending){0};
}

static void halt_for_room(struct engine *engine) {
    const uint32_t count = engine->count[TALLY_TO_START];
    const char **names = (const char **)arena_new(&engine->scratch, count, sizeof *names);
    size_t found = 0;
    for (host_id id = 0; id < engine->host_count; id++) {
        if (counts_as(&engine->hosts[id], TALLY_TO_START)) names[found++] = host_name(engine, id);
    }
    struct text set = {0};
    host_set_fold(&set, names, found);
    const char *doubt =
        capacity_is_assumed(engine, engine->capacity.tightest_resource)
            ? SAY(engine, "If a peer costs less, resume with --set headroom.%s.per_peer=N. ",
                  resource_names[engine->capacity.tightest_resource])
            : "";
    ending_decide(engine, RUN_HALTED, TIME_NEVER,
                  SAY(engine,
                      "%u hosts run, and %u more would not fit: %s. Retire %u, or raise the limit",
                      capacity_peers(engine), count, capacity_problem(engine), count),
                  engine->setup->mode == MODE_UNRETIRE
                      ? "Raise the limit and resume, or abort to leave the rest retired."
                      : SAY(engine,
                            "%sRaise the limit and resume, or end this run with relight abort PLAN "
                            "and then: relight "
                            "retire PLAN --hosts '%s'",
                            doubt, text_string(&set)));
    text_free(&set);
}

static void decide_by_result(struct engine *engine) {
    if (engine->count[TALLY_TO_START] > 0) halt_for_room(engine);
    for (cell_id id = 0; id < engine->cell_count; id++) {
        const struct cell_run *cell = &engine->cells[id];
        if (!cell->ramp.is_active) continue;
        ending_decide(
            engine, RUN_HALTED, TIME_NEVER,
            SAY(engine,
                "cell %s is left at %u%% of its traffic: %u hosts serve, and all of it needs %u",
                cell_name(engine, cell), cell->ramp.share_percent, cell->count[TALLY_RELIED],
                cell->setup->floor),
            "Bring more of its hosts back, then resume.");
    }
    const uint32_t failed = engine->count[TALLY_FAILED];
    if (failed > 0) {
        ending_decide(engine, RUN_FAILED, TIME_NEVER,
                      SAY(engine, "%u of %u hosts failed", failed, engine->selected_count),
                      "See what is wrong with them: relight diagnose PLAN");
    } else {
        const bool was_idle = is_recovery(engine) && !engine->has_touched_a_host;
        const char *why_idle = engine->setup->mode == MODE_RECOVER
                                   ? "no selected host needed a restart"
                                   : "no selected host is retired";
        ending_decide(engine, RUN_DONE, TIME_NEVER,
                      was_idle ? why_idle : "every host that the run took on is done", NULL);
    }
}

bool ending_has_come(struct engine *engine) {
    struct ending *ending = &engine->ending;
    const bool is_quiet = engine->changes_under_way == 0 && engine->count[TALLY_BUSY] == 0;
    if (!ending->is_decided) {
        if (!is_quiet || !engine->is_surveyed || engine->hindrance == WAIT_DOUBT ||
            engine->active_cells > 0 || engine->waiting_cells.count > 0)
            return false;
        decide_by_result(engine);
        return true;
    }
    const bool is_finished = engine->count[TALLY_IN_FLIGHT] == engine->count[TALLY_YIELDED];
    if (!ending->has_given_up &&
        ((is_finished && is_quiet) || run_time_has_come(engine, ending->give_up_ms) ||
         (is_finished && engine->balancer.bad_since_ms > 0))) {
        ending->has_given_up = true;
        for (cell_id id = 0; id < engine->cell_count; id++) wake_hosts(engine, &engine->cells[id]);
        return false;
    }
    return ending->has_given_up && is_quiet;
}

void ending_record(struct engine *engine) {
    for (cell_id id = 0; id < engine->cell_count; id++) {
        const struct cell_run *cell = &engine->cells[id];
        for (uint32_t index = 0; index < cell->leaving.count; index++) {
            (void)outbox_record(engine, FACT_NOTICE, NULL,
                                cell->hosts[cell->leaving.entries[index].id],
                                "it has failed, but is left serving because the floor needs it");
        }
    }
    struct fact *fact = outbox_record(engine, FACT_ENDED, NULL, NULL, engine->ending.reason);
    fact->ended.outcome = engine->ending.outcome;
    fact->ended.advice = engine->ending.advice;
}
