#include "engine/run/suspend.h"

#include "base/escape.h"
#include "engine/apply.h"
#include "engine/halt.h"
#include "engine/outbox.h"
#include "engine/timers.h"

enum { RESTORE_TRIES = 3 };

static const struct kept_suspension *kept(const struct engine *engine, uint32_t index) {
    return &engine->kept->suspensions[index];
}

static const char *name_of(const struct engine *engine, uint32_t index) {
    return engine->settings->suspensions[index].name;
}

static void record(struct engine *engine, struct suspension suspension, const char *reason) {
    outbox_record(engine, NULL, NULL,
                  (struct fact){FACT_SUSPENSION, .reason = reason, .suspension = suspension});
}

static void move(struct engine *engine, uint32_t index, enum suspension_state to,
                 const char *reason) {
    record(engine, (struct suspension){name_of(engine, index), to, kept(engine, index)->value},
           reason);
}

void suspend_take_up(struct engine *engine) {
    for (size_t at = 0; at < engine->setup->left_off.count; at++) {
        struct suspension left = engine->setup->left_off.items[at];
        const int index = suspension_find(engine->settings, left.name);
        if (index >= 0 && kept(engine, (uint32_t)index)->state != SUSPENSION_NONE) continue;
        left.state = index >= 0 ? SUSPENSION_STUCK : SUSPENSION_NONE;
        record(engine, left,
               index >= 0 ? "an earlier run left it so, and this one will restore it"
                          : "the plan no longer names it, so it is left as it is");
    }
}

static bool has_hosts_left(const struct engine *engine) {
    return engine->count[TALLY_TO_DO] + engine->count[TALLY_IN_FLIGHT] > 0;
}

static bool is_wanted_off(const struct engine *engine, uint32_t index) {
    const struct suspension_rule *rule = &engine->settings->suspensions[index];
    if (!(rule->modes & BIT(engine->setup->mode))) return false;
    return rule->span == SUSPEND_AROUND_HOST ? engine->count[TALLY_IN_SLOT] > 0
                                             : has_hosts_left(engine);
}

static int find_owed(const struct engine *engine) {
    for (uint32_t index = 0; index < engine->settings->suspension_count; index++) {
        if (is_wanted_off(engine, index) && !(engine->suspending.confirmed & BIT(index)) &&
            engine->now_ms >= kept(engine, index)->waived_until_ms)
            return (int)index;
    }
    return -1;
}

bool suspend_is_owed(const struct engine *engine) { return find_owed(engine) >= 0; }

static int find_awaited(const struct engine *engine) {
    return is_ending(engine) ? -1 : find_owed(engine);
}

/* What an earlier run left off may be out of reach until this one has brought the hosts back. */
static bool is_between_hosts(const struct engine *engine, uint32_t index) {
    const struct suspension_rule *rule = &engine->settings->suspensions[index];
    return rule->span == SUSPEND_AROUND_HOST && engine->count[TALLY_IN_SLOT] == 0 &&
           is_surveyed(engine) && !is_ending(engine) &&
           ((rule->modes & BIT(engine->setup->mode)) || !has_hosts_left(engine));
}

/* The last that is to be restored now, or -1. */
static int find_due(const struct engine *engine) {
    for (uint32_t index = engine->settings->suspension_count; index-- > 0;) {
        if (kept(engine, index)->state != SUSPENSION_NONE &&
            !(engine->suspending.tried & BIT(index)) &&
            (engine->phase == PHASE_CLOSING || is_between_hosts(engine, index)))
            return (int)index;
    }
    return -1;
}

bool suspend_holds_run(const struct engine *engine) {
    return find_awaited(engine) >= 0 || find_due(engine) >= 0;
}

const char *suspend_explain(struct engine *engine) {
    const int awaited = find_awaited(engine), index = awaited >= 0 ? awaited : find_due(engine);
    return SAY(engine, "%s to be %s",
               index < 0 ? "other automation" : name_of(engine, (uint32_t)index),
               awaited >= 0 ? "suspended" : "restored");
}

static void call(struct engine *engine, uint32_t index, bool restores) {
    struct action *action =
        outbox_ask(engine, restores ? ACTION_RESTORE : ACTION_SUSPEND, NULL, NULL);
    action->ticket.index = index;
    action->prior_value = kept(engine, index)->value;
    engine->suspending.is_busy = true;
    engine->suspending.confirmed &= ~BIT(index);
    engine->hooks_running++;
}

static void turn_off(struct engine *engine, uint32_t index, const char *value) {
    engine->suspending.was_untouched = kept(engine, index)->state == SUSPENSION_NONE;
    engine->suspending.tried &= ~BIT(index);
    engine->suspending.failures = 0;
    record(engine, (struct suspension){name_of(engine, index), SUSPENSION_MEANT, value}, NULL);
    call(engine, index, false);
}

/* While it may be off, a reading would give our own value for the prior one. */
void suspend_advance(struct engine *engine) {
    const int found = find_awaited(engine);
    if (found < 0 || engine->suspending.is_busy || engine->suspending.is_reading) return;
    const uint32_t index = (uint32_t)found;
    if (kept(engine, index)->state != SUSPENSION_NONE) {
        turn_off(engine, index, kept(engine, index)->value);
    } else if (engine->settings->suspensions[index].has_reading) {
        outbox_ask(engine, ACTION_READ_SETTING, NULL, NULL)->ticket.index = index;
        engine->suspending.is_reading = true;
    } else {
        turn_off(engine, index, NULL);
    }
}

static void refuse_to_start(struct engine *engine, uint32_t index, const char *call_name,
                            const char *problem) {
    const char *name = name_of(engine, index);
    struct text advice = {0};
    text_add(&advice,
             "Mend that and resume. To go on while it stays on: relight resume PLAN --waive ");
    escape_add(&advice, ESCAPE_SHELL, name);
    halt_after_flight(engine,
                      SAY(engine, "%s cannot be suspended, since its %s failed: %s", name,
                          call_name, problem ? problem : "no reason given"),
                      advice.bytes);
    text_free(&advice);
}

void suspend_note_value(struct engine *engine, const struct event *event) {
    const uint32_t index = event->ticket.index;
    engine->suspending.is_reading = false;
    const int awaited = find_awaited(engine);
    if (awaited < 0 || (uint32_t)awaited != index) return;
    if (event->setting) {
        turn_off(engine, index, event->setting);
    } else {
        refuse_to_start(engine, index, "read", event->problem);
    }
}

static void note_set(struct engine *engine, uint32_t index, const struct event *event) {
    if (event->outcome == OUTCOME_OK) {
        engine->suspending.confirmed |= BIT(index);
        move(engine, index, SUSPENSION_OFF, NULL);
        return;
    }
    if (event->outcome == OUTCOME_FAILED && engine->suspending.was_untouched)
        engine->suspending.refused |= BIT(index);
    if (event->outcome == OUTCOME_NOT_RUN && engine->suspending.was_untouched)
        move(engine, index, SUSPENSION_NONE, "the call to suspend it did not run");
    refuse_to_start(engine, index, "set", event->problem);
}

static void note_restore(struct engine *engine, uint32_t index, const struct event *event) {
    struct suspending *suspending = &engine->suspending;
    if (event->outcome != OUTCOME_OK && ++suspending->failures < RESTORE_TRIES) {
        suspending->retry_ms = retry_time_ms(engine, suspending->failures);
        return;
    }
    suspending->failures = 0;
    suspending->tried |= BIT(index);
    if (event->outcome == OUTCOME_OK) {
        move(engine, index, SUSPENSION_NONE, NULL);
    } else if (suspending->refused & BIT(index)) {
        move(engine, index, SUSPENSION_NONE, "its restore fails too, but its set was refused");
    } else {
        move(engine, index, SUSPENSION_STUCK,
             SAY(engine, "its restore failed: %s",
                 event->problem ? event->problem : "no reason given"));
        if (engine->phase == PHASE_WORKING && !is_ending(engine))
            halt_after_flight(engine, "it must be on between one host and the next", MEND_RESTORE);
    }
}

void suspend_note_outcome(struct engine *engine, const struct event *event) {
    REQUIRE(engine->suspending.is_busy && engine->hooks_running > 0);
    engine->suspending.is_busy = false;
    engine->hooks_running--;
    note_progress(engine, engine->now_ms);
    (event->ticket.kind == ACTION_RESTORE ? note_restore : note_set)(engine, event->ticket.index,
                                                                     event);
}

bool suspend_restore(struct engine *engine) {
    if (engine->suspending.is_busy) return false;
    const int index = find_due(engine);
    if (index >= 0 && run_await(engine, engine->suspending.retry_ms))
        call(engine, (uint32_t)index, true);
    return index < 0;
}

const char *suspend_left_off(struct engine *engine) {
    const char *names = NULL;
    for (uint32_t index = 0; index < engine->settings->suspension_count; index++) {
        if (kept(engine, index)->state == SUSPENSION_NONE) continue;
        names =
            names ? SAY(engine, "%s, %s", names, name_of(engine, index)) : name_of(engine, index);
    }
    return names;
}
