#include "tests/support/trial.h"

#include <stdio.h>
#include <stdlib.h>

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

enum { AUDITED_HOSTS = 16 };

enum fate { FATE_LIVES, FATE_KILLED, FATE_OVER };

static bool is_time_to_die(const struct trial *trial) {
    const struct scenario_values *values = &trial->scenario.values;
    const bool has_kills_left =
        values->kill_at > 0 && (trial->kills == 0 || values->kill_every > 0);
    return has_kills_left &&
           trial->record_count >= values->kill_at + (size_t)trial->kills * values->kill_every;
}

static enum fate perform(struct trial *trial, const struct action *action) {
    const bool is_record = action->ticket.kind == ACTION_RECORD;
    if (is_time_to_die(trial) && (is_record || !trial->scenario.values.kills_late))
        return FATE_KILLED;
    if (trial->tampering.action) {
        trial->tampering.action(trial, action);
    } else {
        trial_deliver(trial, action);
    }
    return is_record && action->fact->kind == FACT_ENDED ? FATE_OVER : FATE_LIVES;
}

static enum fate step(struct trial *trial, struct engine *engine, struct event *event) {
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
    const struct actions actions = engine_step(engine, event);
    /* An audit visits every host, so a large fleet gets one less often. */
    if (trial->steps++ % (1 + trial->world->host_count / AUDITED_HOSTS) == 0) engine_audit(engine);
    enum fate fate = FATE_LIVES;
    for (size_t index = 0; index < actions.count && fate == FATE_LIVES; index++)
        fate = perform(trial, &actions.items[index]);
    return trial_violation(trial)->rule == RULE_NONE ? fate : FATE_OVER;
}

static enum fate run_controller(struct trial *trial, bool retries_failed) {
    struct engine *engine = engine_new(trial->settings, &trial->scenario.values.setup);
    for (size_t index = 0; index < trial->record_count; index++)
        engine_replay(engine, &trial->journal[index]);
    engine_take_up(engine, (struct take_up){.is_attended = true, .retries_failed = retries_failed});
    enum fate fate = FATE_LIVES;
    for (int64_t deadline_ms = 0; fate == FATE_LIVES; deadline_ms = engine_deadline_ms(engine)) {
        struct event event;
        if (!sim_next_event(trial->sim, deadline_ms, &event)) {
            checker_note_overrun(trial->checker);
            fate = FATE_OVER;
        } else {
            fate = step(trial, engine, &event);
        }
    }
    engine_free(engine);
    return fate;
}

static void replace_controller(struct trial *trial, bool retries_failed) {
    sim_replace_controller(trial->sim, ms_max(1, trial->scenario.values.downtime_ms));
    checker_note_resume(trial->checker, retries_failed);
}

static void run_controllers(struct trial *trial, bool retries_failed) {
    for (; run_controller(trial, retries_failed) == FATE_KILLED; retries_failed = false) {
        trial->kills++;
        replace_controller(trial, false);
    }
    trial->result = sim_result(trial->sim);
}

void trial_run(struct trial *trial) { run_controllers(trial, false); }

void trial_resume(struct trial *trial, bool retries_failed) {
    replace_controller(trial, retries_failed);
    run_controllers(trial, retries_failed);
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
