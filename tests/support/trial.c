#include "tests/support/trial.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/support/replica.h"

struct trial *trial_new(const char *scenario) {
    struct trial *trial = memory_new(1, sizeof *trial);
    struct scenario_values *values = &trial->scenario.values;
    struct error err;
    if (scenario_parse(&trial->scenario, scenario, &err) != 0) {
        (void)fprintf(stderr, "%s\n", err.cause);
        abort();
    }
    trial->sim = sim_new(&(struct sim_config){.settings = &values->settings,
                                              .setup = &values->setup,
                                              .model = &values->model,
                                              .limit_ms = values->limit_ms});
    trial->world = sim_world(trial->sim);
    if (values->finish_in_ms > 0)
        values->setup.finish_by_ms = trial->world->start_ms + values->finish_in_ms;
    trial->settings = &values->settings;
    trial->checker = checker_new(trial->world, trial->settings, &values->setup);
    return trial;
}

void trial_free(struct trial *trial) {
    if (!trial) return;
    checker_free(trial->checker);
    sim_free(trial->sim);
    scenario_free(&trial->scenario);
    free(trial->journal);
    arena_free(&trial->texts);
    free(trial);
}

const struct violation *trial_violation(const struct trial *trial) {
    return checker_violation(trial->checker);
}

static void write_record(struct trial *trial, struct fact fact) {
    fact_copy_texts(&fact, &trial->texts);
    trial->journal =
        memory_grow(trial->journal, &trial->record_capacity, trial->record_count + 1, sizeof fact);
    trial->journal[trial->record_count++] = fact;
}

void trial_deliver(struct trial *trial, const struct action *action) {
    checker_note_action(trial->checker, action);
    if (action->ticket.kind == ACTION_RECORD) write_record(trial, *action->fact);
    sim_perform(trial->sim, action);
}

enum fate { FATE_LIVES, FATE_KILLED, FATE_OVER };

/* A restart or stop that waits for its intent to reach a slow disk. */
struct held_call {
    struct action action;
    int64_t due_ms;
};

/* One controller's life. */
struct controller {
    struct trial *trial;
    struct engine *engine;
    struct replica *replica;
    struct held_call *held;
    size_t released, held_count, held_capacity;
};

static bool is_time_to_die(const struct trial *trial) {
    const struct scenario_values *values = &trial->scenario.values;
    const bool has_kills_left =
        values->kill_at > 0 && (trial->kills == 0 || values->kill_every > 0);
    return has_kills_left &&
           trial->record_count >= values->kill_at + (size_t)trial->kills * values->kill_every;
}

static enum fate perform(struct controller *controller, const struct action *action) {
    struct trial *trial = controller->trial;
    const enum action_kind kind = action->ticket.kind;
    const int64_t disk_ms = trial->scenario.values.disk_ms;
    if (is_time_to_die(trial) && (kind == ACTION_RECORD || !trial->scenario.values.kills_late))
        return FATE_KILLED;
    if (trial->tampering.action) {
        trial->tampering.action(trial, action);
    } else if (disk_ms > 0 && (kind == ACTION_RESTART || kind == ACTION_STOP)) {
        checker_note_action(trial->checker, action);
        controller->held = memory_grow(controller->held, &controller->held_capacity,
                                       controller->held_count + 1, sizeof *controller->held);
        controller->held[controller->held_count++] =
            (struct held_call){*action, trial->world->now_ms + disk_ms};
    } else {
        trial_deliver(trial, action);
    }
    return kind == ACTION_RECORD && action->fact->kind == FACT_ENDED ? FATE_OVER : FATE_LIVES;
}

/* Samples and lines of status are most of a journal, and no part of the durable state. */
static bool is_durable(const struct action *action) {
    return action->ticket.kind == ACTION_RECORD && action->fact->kind != FACT_SAMPLE &&
           action->fact->kind != FACT_WAITING;
}

static void compare_with_replica(const struct controller *controller, struct actions actions) {
    const struct kept_run *live = engine_kept(controller->engine);
    const struct trial *trial = controller->trial;
    const char *difference = NULL;
    bool has_changed = false, may_change_all = false;
    for (size_t index = 0; index < actions.count && !difference; index++) {
        const struct action *action = &actions.items[index];
        if (!is_durable(action)) continue;
        has_changed = true;
        may_change_all |= action->fact->kind == FACT_ENDED || action->fact->kind == FACT_TAKEN_UP;
        if (action->fact->host != NO_HOST)
            difference = replica_compare_host(controller->replica, live, action->fact->host);
    }
    for (host_id id = 0; may_change_all && id < trial->world->host_count && !difference; id++)
        difference = replica_compare_host(controller->replica, live, id);
    if (has_changed && !difference) difference = replica_compare_rest(controller->replica, live);
    if (difference) checker_note_drift(trial->checker, difference);
}

/* Everything that follows gets each fact as the journal gives it back. */
static enum fate perform_all(struct controller *controller, struct actions actions) {
    struct trial *trial = controller->trial;
    enum fate fate = FATE_LIVES;
    for (size_t index = 0; index < actions.count; index++) {
        struct action action = actions.items[index];
        struct fact fact;
        if (is_durable(&action)) {
            fact = replica_transcribe(controller->replica, action.fact);
            if (trial->tampering.record) trial->tampering.record(&fact);
            replica_apply(controller->replica, &fact);
            action.fact = &fact;
        }
        if (fate == FATE_LIVES) fate = perform(controller, &action);
    }
    compare_with_replica(controller, actions);
    return fate;
}

static enum fate step(struct controller *controller, struct event *event) {
    struct trial *trial = controller->trial;
    struct host_look look;
    checker_note_event(trial->checker, event);
    if (event->kind == EVENT_ACT && event->act.act.kind == ACT_TUNE)
        trial->settings = event->act.settings;
    if (trial->tampering.event) {
        if (event->kind == EVENT_LOOKED) {
            look = *event->look;
            event->look = &look;
        }
        trial->tampering.event(trial, event, event->kind == EVENT_LOOKED ? &look : NULL);
    }
    const struct actions actions = engine_step(controller->engine, event);
    /* An audit visits every host, so a large fleet gets one less often. A wrong sum stays wrong. */
    if (trial->steps++ % trial->world->host_count == 0) engine_audit(controller->engine);
    const enum fate fate = perform_all(controller, actions);
    return trial_violation(trial)->rule == RULE_NONE ? fate : FATE_OVER;
}

static int64_t next_release_ms(const struct controller *controller) {
    return controller->released < controller->held_count
               ? controller->held[controller->released].due_ms
               : TIME_NEVER;
}

/* As the live driver does: it asks the engine again, and sends nothing decided before a gap. */
static enum fate release_call(struct controller *controller, bool is_stale) {
    struct trial *trial = controller->trial;
    const struct action action = controller->held[controller->released++].action;
    const char *objection = is_stale ? "the controller stood still after deciding on it"
                                     : engine_objection(controller->engine, action.ticket);
    if (objection && !trial->tampering.ignores_objections)
        return step(controller, &(struct event){.kind = EVENT_CHANGED,
                                                .now_ms = trial->world->now_ms,
                                                .ticket = action.ticket,
                                                .problem = objection,
                                                .outcome = OUTCOME_WITHHELD});
    checker_note_release(trial->checker, &action);
    sim_perform(trial->sim, &action);
    return trial_violation(trial)->rule == RULE_NONE ? FATE_LIVES : FATE_OVER;
}

static enum fate take_next_event(struct controller *controller, int64_t deadline_ms) {
    struct trial *trial = controller->trial;
    struct event event;
    if (trial->step_limit > 0 && trial->steps >= trial->step_limit) return FATE_OVER;
    if (!sim_next_event(trial->sim, ms_min(deadline_ms, next_release_ms(controller)), &event)) {
        checker_note_overrun(trial->checker);
        return FATE_OVER;
    }
    const size_t stale_count = event.kind == EVENT_TIME_GAP ? controller->held_count : 0;
    enum fate fate = step(controller, &event);
    while (fate == FATE_LIVES && controller->released < stale_count)
        fate = release_call(controller, true);
    while (fate == FATE_LIVES && next_release_ms(controller) <= trial->world->now_ms)
        fate = release_call(controller, false);
    return fate;
}

static enum fate run_controller(struct trial *trial, struct take_up take_up) {
    const struct run_setup *setup = &trial->scenario.values.setup;
    struct controller controller = {.trial = trial,
                                    .engine = engine_new(trial->settings, setup),
                                    .replica = replica_new(trial->settings, setup)};
    for (size_t index = 0; index < trial->record_count; index++) {
        /* A clock that has stepped on makes the whole journal seem that much older. */
        struct fact fact = trial->journal[index];
        fact.time_ms -= trial->scenario.values.clock_step_ms;
        engine_replay(controller.engine, &fact);
        replica_apply(controller.replica, &fact);
    }
    engine_take_up(controller.engine, take_up);
    enum fate fate = take_next_event(&controller, 0);
    while (fate == FATE_LIVES)
        fate = take_next_event(&controller, engine_deadline_ms(controller.engine));
    replica_free(controller.replica);
    engine_free(controller.engine);
    free(controller.held);
    return fate;
}

static struct take_up replace_controller(struct trial *trial, struct take_up take_up) {
    const int64_t downtime_ms = ms_max(1, trial->scenario.values.downtime_ms);
    take_up.alone_since_ms = trial->world->now_ms + downtime_ms;
    sim_replace_controller(trial->sim, downtime_ms);
    checker_note_resume(trial->checker, take_up);
    return take_up;
}

static void run_controllers(struct trial *trial, struct take_up take_up) {
    while (run_controller(trial, take_up) == FATE_KILLED) {
        trial->kills++;
        take_up = replace_controller(
            trial, (struct take_up){.is_attended = !trial->scenario.values.resumes_unattended});
    }
    trial->result = sim_result(trial->sim);
}

void trial_run(struct trial *trial) {
    run_controllers(trial, (struct take_up){.is_attended = true});
}

void trial_resume(struct trial *trial, bool retries_failed) {
    const struct take_up take_up = {.is_attended = true, .retries_failed = retries_failed};
    run_controllers(trial, replace_controller(trial, take_up));
}

void trial_resume_twice(struct trial *trial) {
    for (int turn = 0; turn < 2 && trial_violation(trial)->rule == RULE_NONE; turn++) {
        const enum run_outcome outcome = trial->result.outcome;
        if (outcome == RUN_DONE || outcome == RUN_ABORTED) return;
        trial_resume(trial, turn > 0 || outcome == RUN_FAILED);
    }
}

static void hand_over_custody(struct scenario *scenario, const struct fact *fact) {
    if (fact->kind == FACT_ABSENCE) {
        struct run_host *host = &scenario->hosts[fact->host];
        host->custody = fact->absence.by == ABSENCE_HELD ? CUSTODY_HELD : CUSTODY_NONE;
        if (fact->absence.by == ABSENCE_RETIRED) host->custody = CUSTODY_RETIRED;
        host->memo = fact->absence.memo;
    } else if (fact->kind == FACT_INTENT && fact->change.kind == CHANGE_SHARE) {
        scenario->cells[fact->cell].holds_share = fact->change.percent < 100;
    }
}

void trial_run_next(struct trial *trial, enum run_mode mode) {
    struct scenario *scenario = &trial->scenario;
    for (size_t index = 0; index < trial->record_count; index++)
        hand_over_custody(scenario, &trial->journal[index]);
    trial->record_count = 0;
    scenario->values.setup.mode = mode;
    scenario_set_floors(scenario);
    checker_free(trial->checker);
    trial->settings = &scenario->values.settings;
    trial->checker = checker_new(trial->world, trial->settings, &scenario->values.setup);
    trial_resume(trial, false);
}
