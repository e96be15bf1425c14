#include "engine/run/common_cause.h"

#include "engine/halt.h"
#include "engine/outbox.h"
#include "engine/run/status.h"
#include "engine/timers.h"

enum { LEAST_HOSTS = 2 };
/* It begins with one host in so many, and lasts while half as many fail. */
enum { ONE_IN = 3 };

/* Restarted hosts that fail beside untouched ones that do not have the restart in common. */
static bool fail_together(const uint32_t count[static TALLY_COUNT], uint32_t one_in) {
    return count[TALLY_FALLEN] >= LEAST_HOSTS &&
           one_in * count[TALLY_FALLEN] >= count[TALLY_WITNESS] &&
           one_in * count[TALLY_UNTOUCHED_FALLEN] >= count[TALLY_UNTOUCHED_WITNESS];
}

static enum cause_reach find_reach(const struct engine *engine) {
    const enum cause_reach before = engine->common_cause.reach;
    const uint32_t one_in = before == REACH_WIDE ? 2 * ONE_IN : ONE_IN;
    const uint32_t one_in_set = before == REACH_NONE ? ONE_IN : 2 * ONE_IN;
    if (engine->count[TALLY_FALLEN] < LEAST_HOSTS) return REACH_NONE;
    enum cause_reach reach = REACH_NONE;
    for (cell_id id = 0; id < engine->cell_count; id++) {
        if (fail_together(engine->cells[id].count, one_in)) return REACH_WIDE;
        for (const struct peer_set *set = &engine->cells[id].peer_sets; set; set = set->next) {
            if (set->size < engine->cells[id].size && fail_together(set->count, one_in_set))
                reach = REACH_SET;
        }
    }
    return fail_together(engine->count, one_in) ? REACH_WIDE : reach;
}

/* One backend's trouble may hold up a recovery only until then. */
static int64_t set_patience_ms(const struct engine *engine) {
    const struct common_cause *cause = &engine->common_cause;
    return engine->policy.is_recovery && cause->reach == REACH_SET && has_common_cause(engine)
               ? cause->first_ms + soak_ms(engine)
               : TIME_NEVER;
}

static void wake_fallen_hosts(struct engine *engine) {
    for (host_id id = 0; id < engine->host_count; id++) {
        if (counts_as(&engine->hosts[id], TALLY_FALLEN)) wake_host(engine, &engine->hosts[id]);
    }
}

/* A host that comes round stays a witness. */
static const char *describe_end(const struct engine *engine) {
    if (engine->common_cause.reach == REACH_SET_LEFT_BEHIND)
        return "going on with the recovery: the hosts that still fail together are of one backend";
    return are_most(engine->count[TALLY_WITNESS], engine->common_cause.witnesses)
               ? "the hosts that failed together are well again"
               : "going on: the hosts that failed together now seem overloaded, or at fault "
                 "themselves";
}

void common_cause_review(struct engine *engine) {
    struct common_cause *cause = &engine->common_cause;
    if (!cause->needs_review) return;
    cause->needs_review = false;
    const enum cause_reach reach = find_reach(engine);
    if (cause->reach != REACH_SET_LEFT_BEHIND || reach != REACH_SET) cause->reach = reach;
    const bool holds = cause->reach == REACH_SET || cause->reach == REACH_WIDE;
    if (holds == has_common_cause(engine)) return;
    if (has_common_cause(engine)) {
        /* The hosts, and the balancer's checks of them, come round one by one. */
        const int64_t lasted_ms = engine->now_ms - cause->since_ms;
        cause->excuses_until_ms =
            engine->now_ms + ms_min(grace_ms(engine), lasted_ms + poll_ms(engine));
        if (cause->is_told) outbox_notice(engine, NULL, NULL, describe_end(engine));
        cause->since_ms = 0;
        cause->ended_ms = engine->now_ms;
        cause->is_told = false;
    } else {
        const int64_t calm_ms =
            engine->settings->pace.slow_start_ms + soak_ms(engine) + grace_ms(engine);
        if (cause->ended_ms == 0 || engine->now_ms > cause->ended_ms + calm_ms)
            cause->first_ms = engine->now_ms;
        cause->since_ms = engine->now_ms;
        cause->excuses_until_ms = TIME_NEVER;
    }
    wake_fallen_hosts(engine);
    wake_all_at_work(engine);
}

void common_cause_advance(struct engine *engine) {
    struct common_cause *cause = &engine->common_cause;
    const int64_t stall_ms = engine->settings->pace.stall_ms;
    if (!has_common_cause(engine) || engine->ending.has_given_up) return;
    if (run_await(engine, set_patience_ms(engine))) {
        cause->reach = REACH_SET_LEFT_BEHIND;
        cause->needs_review = true;
        common_cause_review(engine);
        return;
    }
    if (!cause->is_told && run_await(engine, cause->since_ms + poll_ms(engine))) {
        cause->is_told = true;
        cause->witnesses = engine->count[TALLY_WITNESS];
        outbox_notice(engine, NULL, NULL,
                      SAY(engine, "holding the run: %s", status_common_cause(engine)));
    }
    note_bounded_wait(engine, cause->first_ms, cause->first_ms + stall_ms);
    if (!run_await(engine, cause->first_ms + stall_ms)) return;
    halt_at_once(
        engine,
        SAY(engine, "for %s, %s", duration_text(stall_ms).text, status_common_cause(engine)),
        "Look at what the hosts share, such as a database, and at the plan's probes. If they need "
        "a restart all the same, resume.");
}
