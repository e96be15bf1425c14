#include "engine/halt.h"

#include "engine/outbox.h"
#include "engine/timers.h"

enum { HOPELESS_IN_A_ROW_MAX = 3 };

static void record_halt(struct engine *engine, const char *reason, const char *advice) {
    outbox_record(engine, NULL, NULL,
                  (struct fact){FACT_HALTING, .reason = reason, .ended = {RUN_HALTED, advice}});
    wake_all_at_work(engine);
}

void halt_after_flight(struct engine *engine, const char *reason, const char *advice) {
    if (engine->kept->stop != STOP_NONE) return;
    record_halt(engine, reason, advice);
    if (engine->count[TALLY_IN_FLIGHT] > 0 && !is_interrupted(engine))
        outbox_notice(engine, NULL, NULL,
                      SAY(engine, "halting once the hosts in flight have finished: %s", reason));
}

void halt_at_once(struct engine *engine, const char *reason, const char *advice) {
    halt_give_up_at(engine, engine->now_ms);
    /* After an interruption, the next controller sees for itself whether the trouble has lasted. */
    if (!is_ending(engine)) record_halt(engine, reason, advice);
}

void halt_give_up_at(struct engine *engine, int64_t time_ms) {
    engine->ending.give_up_ms = ms_min(engine->ending.give_up_ms, time_ms);
}

static const char *advice_after(struct engine *engine, const struct host_run *host) {
    const char *name = host_name(engine, host->id);
    if (host->kept->fails_clients)
        return SAY(
            engine,
            "Its probes do not show the fault, so look at what was deployed on %s, and at its log.",
            name);
    if (host->health.gate == GATE_HEADROOM)
        return "See which limit binds, and how many hosts fit: relight headroom PLAN";
    if (was_called(host) && host->health.probes == VERDICT_PASS)
        return SAY(engine, "Try the plan's %s call on %s by hand, and mend it",
                   engine->policy.stops_hosts ? "stop" : "restart", name);
    return SAY(engine, "See what is wrong with it: relight diagnose PLAN --hosts %s", name);
}

void halt_if_failing(struct engine *engine) {
    const struct kept_failures *failures = &engine->kept->failures;
    if (failures->last == NO_HOST) return;
    const char *name = host_name(engine, failures->last);
    const uint32_t budget =
        amount_round_down(engine->settings->pace.max_failures, engine->selected_count);
    const char *halt = NULL;
    if (failures->was_canary && !is_past_canary(engine)) {
        halt = SAY(engine, "the canary %s failed: %s", name, failures->reason);
    } else if (failures->spent > budget) {
        halt = SAY(engine, "%s failed (%u so far; max_failures allows %u): %s", name,
                   failures->spent, budget, failures->reason);
    } else if (failures->hopeless_in_a_row >= HOPELESS_IN_A_ROW_MAX) {
        halt = SAY(engine,
                   "%u broken hosts in a row have stayed broken, so restarting does not help; the "
                   "last was %s: %s",
                   failures->hopeless_in_a_row, name, failures->reason);
    }
    if (halt) halt_after_flight(engine, halt, advice_after(engine, &engine->hosts[failures->last]));
}

void halt_pause_by_plan(struct engine *engine, const char *reason) {
    outbox_record(
        engine, NULL, NULL,
        (struct fact){FACT_ACT, .reason = reason, .act = {.kind = ACT_PAUSE, .who = "the plan"}});
}
