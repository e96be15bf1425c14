#include "engine/reads/polls.h"

#include "engine/halt.h"
#include "engine/outbox.h"
#include "engine/timers.h"

enum {
    REST_FACTOR = 4, /* A service rests this many times as long as it took to answer. */
    GUARD_INTERVAL_MAX_MS = 10000,
};

void poll_hasten(struct poll *poll, int64_t time_ms) {
    poll->wanted_ms = ms_min(poll->wanted_ms, time_ms);
}

void polls_await_balancer(struct engine *engine, struct host_run *host, int64_t time_ms) {
    poll_hasten(&engine->balancer, time_ms);
    if (host->rotation.awaits_reading) return;
    host->rotation.awaits_reading = true;
    engine->awaiting[engine->awaiting_count++] = host->id;
}

static void void_poll(struct poll *poll) {
    poll->verdict = VERDICT_UNREAD;
    poll->asked_ms = poll->took_ms = poll->bad_since_ms = 0;
}

void polls_void(struct engine *engine) {
    void_poll(&engine->balancer);
    void_poll(&engine->authority);
    for (uint32_t guard = 0; guard < engine->settings->guard_count; guard++)
        void_poll(&engine->guards[guard]);
}

static struct action *send_when_due(struct engine *engine, struct poll *poll, enum action_kind kind,
                                    int64_t interval_ms, int64_t least_gap_ms) {
    if (poll->is_asking) return NULL;
    const int64_t usual_ms = poll->asked_ms + interval_ms;
    const int64_t rested_ms =
        poll->asked_ms + ms_max(ms_max(least_gap_ms, 1), poll->took_ms * (1 + REST_FACTOR));
    const int64_t hastened_ms =
        poll->verdict == VERDICT_PASS ? ms_max(poll->wanted_ms, rested_ms) : TIME_NEVER;
    if (!run_await(engine, ms_min(usual_ms, hastened_ms))) return NULL;
    poll->is_asking = true;
    poll->asked_ms = engine->now_ms;
    poll->wanted_ms = TIME_NEVER;
    return outbox_ask(engine, kind, NULL, NULL);
}

static void enforce_guard(struct engine *engine, uint32_t guard) {
    const struct guard_rule *rule = &engine->settings->guards[guard];
    const struct poll *poll = &engine->guards[guard];
    const int64_t waived_until_ms = engine->kept->waivers.guard_until_ms[guard];
    if (poll->bad_since_ms == 0 || !run_await(engine, waived_until_ms)) return;
    const int64_t patience_ms =
        rule->deadline_ms > 0 ? rule->deadline_ms : engine->settings->pace.stall_ms;
    const int64_t over_ms = ms_max(poll->bad_since_ms, waived_until_ms) + patience_ms;
    note_bounded_wait(engine, poll->bad_since_ms, over_ms);
    const bool halts = poll->verdict == VERDICT_FAIL && rule->on_failure == GUARD_HALTS;
    if (!halts && !run_await(engine, over_ms)) return;
    if (engine->ending.give_up_ms <= engine->now_ms) return;
    const char *state = poll->verdict == VERDICT_FAIL ? "failing" : "unknown";
    const char *length = halts ? "" : SAY(engine, " after %s", duration_text(patience_ms).text);
    halt_at_once(
        engine,
        SAY(engine, "%s %s is %s%s: %s", guard_noun(rule), rule->name, state, length,
            poll->problem ? poll->problem : "no reading"),
        SAY(engine, "Mend what the %s watches, or go on without it: relight resume PLAN --waive %s",
            guard_noun(rule), rule->name));
}

void polls_send(struct engine *engine) {
    const int64_t poll = poll_ms(engine);
    if (has_balancer(engine))
        (void)send_when_due(engine, &engine->balancer, ACTION_READ_BALANCER, poll, poll / 20);
    if (watches_map(engine)) {
        const int64_t interval_ms = ms_max(poll, ms_min(engine->settings->settle_ms / 4, 5 * poll));
        (void)send_when_due(engine, &engine->authority, ACTION_READ_AUTHORITY, interval_ms,
                            poll / 2);
    }
    for (uint32_t guard = 0; guard < engine->settings->guard_count; guard++) {
        const int64_t interval_ms =
            ms_max(poll, ms_min(soak_ms(engine) / 20, GUARD_INTERVAL_MAX_MS));
        struct action *action =
            send_when_due(engine, &engine->guards[guard], ACTION_READ_GUARD, interval_ms, poll);
        if (action) action->ticket.index = guard;
        enforce_guard(engine, guard);
    }
}

void poll_note_answer(struct engine *engine, struct poll *poll, const struct event *event,
                      enum verdict verdict, const char *subject, const char *effect) {
    poll->is_asking = false;
    if (event->ticket.serial <= engine->void_through) return;
    const bool is_good = verdict == VERDICT_PASS;
    if (is_good && poll->bad_since_ms > 0) {
        outbox_notice(engine, NULL, NULL, SAY(engine, "%s is well again", subject));
        poll->bad_since_ms = 0;
    } else if (!is_good && poll->bad_since_ms == 0) {
        outbox_notice(engine, NULL, NULL,
                      SAY(engine, "%s %s: %s", subject, effect,
                          event->problem ? event->problem : "no reading"));
        poll->bad_since_ms = engine->now_ms;
    }
    poll->verdict = verdict == VERDICT_UNREAD ? VERDICT_UNKNOWN : verdict;
    poll->serial = event->ticket.serial;
    poll->answer_asked_ms = poll->asked_ms;
    poll->took_ms = engine->now_ms - poll->asked_ms;
    memory_replace(&poll->problem, is_good ? NULL : event->problem);
}
