#include "live/driver/driver.h"

#include <stdlib.h>

#include "journal/encode.h"
#include "live/driver/changes.h"
#include "live/driver/held_changes.h"
#include "live/lock/takeover.h"
#include "live/loop.h"
#include "live/reads/readings.h"
#include "model/names.h"

/* The loop turns every DRIVER_TICK_MS, so a silence this long means a freeze or a suspend. */
enum { TIME_GAP_MS = 3000 };
/* Hosts of one batch become ready moments apart, so a call for many waits this long for them. */
enum { GATHERING_MS = 100 };

enum driver_phase {
    PHASE_RUNNING,
    PHASE_SAVING_END, /* The engine has ended the run, and the journal does not say so yet. */
    PHASE_STOPPING,   /* Cut short; the changes that were begun are left to finish. */
    PHASE_OVER,
};

struct driver {
    struct driver_setup setup;
    struct recorder *recorder;
    struct reading_taker taker;
    struct change_maker maker;
    struct pair hook_names[HOOK_NAME_COUNT];
    uv_timer_t *deadline;
    uv_timer_t *heartbeat;
    uv_timer_t *gathering;
    bool has_gathered;
    int64_t deadline_ms;
    int64_t last_awake_ms;

    struct text records;
    struct held_changes held;
    size_t changes_outstanding;
    size_t readings_outstanding;

    enum driver_phase phase;
    uv_timer_t *closing;
    bool is_over;
    bool has_lost_folder; /* Its lock or its journal has been in another's hands. */
    struct fact ending;   /* Its text is in the arena. */
    const char *cut_short_by;
    struct arena arena;
};

static void on_over(uv_timer_t *timer);

/* The end is told from the loop, so that no step is under way by then. */
static void settle(struct driver *driver) {
    if (driver->phase == PHASE_STOPPING && driver->changes_outstanding == 0) {
        driver->phase = PHASE_OVER;
    }
    if (driver->phase != PHASE_OVER || driver->is_over) return;
    driver->is_over = true;
    uv_timer_start(driver->closing, on_over, 0, 0);
}

static void cut_short(struct driver *driver, enum run_outcome outcome, const char *reason) {
    if (driver->phase >= PHASE_STOPPING) return;
    driver->phase = PHASE_STOPPING;
    driver->ending.ended.outcome = outcome;
    driver->cut_short_by = arena_text(&driver->arena, reason);
    settle(driver);
}

static void stop_acting(struct driver *driver, const char *problem) {
    cut_short(driver, RUN_HALTED,
              arena_format(&driver->arena, "%s; this controller changes nothing more", problem));
}

/* Custody is saved first: a journal that has ended is not read again to find it. */
static bool prepare_end(struct driver *driver, const struct fact *fact) {
    const struct driver_setup *setup = &driver->setup;
    struct error err;
    if (custody_save(setup->custody, setup->state_dir, setup->plan->name, &err) != 0) {
        stop_acting(driver, err.cause);
        return false;
    }
    driver->phase = PHASE_SAVING_END;
    driver->ending = *fact;
    if (fact->reason) driver->ending.reason = arena_text(&driver->arena, fact->reason);
    if (fact->ended.advice) {
        driver->ending.ended.advice = arena_text(&driver->arena, fact->ended.advice);
    }
    return true;
}

static void record(struct driver *driver, const struct fact *fact) {
    const struct fleet *fleet = driver->setup.around->fleet;
    if (fact->kind == FACT_ENDED && !prepare_end(driver, fact)) return;
    journal_encode_fact(&driver->records, fleet, fact);
    observer_note_fact(driver->setup.observer, fact);
    custody_follow_fact(driver->setup.custody, fleet, fact);
    if (fact->kind != FACT_ENDED) driver->setup.tell(driver->setup.context, fact);
}

static void commit(struct driver *driver) {
    recorder_add(driver->recorder, &driver->records);
    text_clear(&driver->records);
}

static void record_own(struct driver *driver, struct fact fact) {
    fact.time_ms = driver_now_ms(driver);
    fact.host = NO_HOST;
    fact.cell = NO_CELL;
    if (driver->phase == PHASE_RUNNING) record(driver, &fact);
    commit(driver);
}

static void hold(struct driver *driver, const struct action *action) {
    held_add(&driver->held, action, recorder_added(driver->recorder) + driver->records.length);
}

static void on_deadline(uv_timer_t *timer);

static void arm_deadline(struct driver *driver) {
    int64_t deadline_ms = engine_deadline_ms(driver->setup.engine);
    if (deadline_ms == driver->deadline_ms) return;
    driver->deadline_ms = deadline_ms;
    uv_update_time(driver->setup.around->loop);
    /* With no delay, libuv would run this timer again and again before any I/O. */
    int64_t delay_ms = ms_max(deadline_ms - driver_now_ms(driver), 1);
    uv_timer_start(driver->deadline, on_deadline, (uint64_t)delay_ms, 0);
}

static void step(struct driver *driver, struct event *event) {
    if (driver->phase != PHASE_RUNNING || !driver->setup.engine) return;
    event->now_ms = driver_now_ms(driver);
    struct actions actions = engine_step(driver->setup.engine, event);
    for (size_t i = 0; i < actions.count && driver->phase == PHASE_RUNNING; i++) {
        const struct action *action = &actions.items[i];
        if (action->ticket.kind == ACTION_RECORD) {
            record(driver, action->fact);
        } else if (action->ticket.kind >= ACTION_SET_SERVER) {
            hold(driver, action);
        } else {
            driver->readings_outstanding++;
            readings_take(&driver->taker, action);
        }
    }
    commit(driver);
    if (driver->phase == PHASE_RUNNING) arm_deadline(driver);
}

/* Hosts may have been taken out, or the lock passed on, while this process stood still. */
static void confirm_fleet_lock(struct driver *driver) {
    struct error err;
    const char *objection = driver_objection(driver);
    if (objection) stop_acting(driver, objection);
    if (file_lock_confirm(driver->setup.lock, &err) != 0 ||
        takeover_check(driver->setup.journal_path, &err) != 0) {
        driver->has_lost_folder = true;
        stop_acting(driver, err.cause);
    }
}

/* Comes first in every callback from the loop. */
static void wake(struct driver *driver) {
    if (driver->phase >= PHASE_STOPPING) return;
    int64_t now_ms = driver_now_ms(driver);
    bool has_gap = now_ms - driver->last_awake_ms > TIME_GAP_MS;
    driver->last_awake_ms = now_ms;
    if (has_gap || driver_objection(driver)) confirm_fleet_lock(driver);
    if (!has_gap) return;
    driver->held.stale_count = driver->held.count;
    step(driver, &(struct event){.kind = EVENT_TIME_GAP});
}

static bool is_command(struct ticket ticket) {
    return ticket.kind == ACTION_RESTART || ticket.kind == ACTION_STOP;
}

static void withhold(struct driver *driver, struct ticket ticket, const char *reason) {
    enum outcome outcome = is_command(ticket) ? OUTCOME_WITHHELD : OUTCOME_NOT_RUN;
    step(driver,
         &(struct event){
             .kind = EVENT_CHANGED, .ticket = ticket, .problem = reason, .outcome = outcome});
}

static void refuse_stale_changes(struct driver *driver) {
    struct held_changes *held = &driver->held;
    size_t count = held->stale_count;
    held->stale_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct action action = held->actions[i];
        /* These rest on no reading, and to refuse one would count as its failure. */
        if (action.ticket.kind >= ACTION_HOOK) {
            hold(driver, &action);
        } else {
            withhold(driver, action.ticket, "the controller stood still after deciding on it");
        }
    }
    held_remove(held, 0, count);
}

/* The fleet was watched while the journal was written. Returns how many changes remain ready. */
static size_t refuse_overtaken_commands(struct driver *driver, size_t ready_count) {
    for (size_t i = driver->setup.engine ? ready_count : 0; i-- > 0;) {
        struct ticket ticket = driver->held.actions[i].ticket;
        const char *objection = engine_objection(driver->setup.engine, ticket);
        if (!objection) continue;
        held_remove(&driver->held, i, 1);
        ready_count--;
        withhold(driver, ticket, objection);
    }
    return ready_count;
}

static void release_changes(struct driver *driver);

static void on_gathered(uv_timer_t *timer) {
    struct driver *driver = timer->data;
    wake(driver);
    driver->has_gathered = true;
    release_changes(driver);
    driver->has_gathered = false;
}

static bool is_gathering(struct driver *driver, size_t ready_count) {
    if (driver->has_gathered) return false;
    if (uv_is_active((uv_handle_t *)driver->gathering)) return true;
    for (size_t i = 0; i < ready_count; i++) {
        if (!changes_can_share(driver->setup.plan, driver->held.actions[i].ticket)) continue;
        uv_timer_start(driver->gathering, on_gathered, GATHERING_MS, 0);
        return true;
    }
    return false;
}

static void release_changes(struct driver *driver) {
    struct held_changes *held = &driver->held;
    refuse_stale_changes(driver);
    size_t count = 0;
    while (count < held->count && driver_has_saved(driver, held->marks[count])) count++;
    if (count == 0 || driver->phase != PHASE_RUNNING || is_gathering(driver, count)) return;
    count = refuse_overtaken_commands(driver, count);
    confirm_fleet_lock(driver);
    if (driver->phase != PHASE_RUNNING) return;
    driver->changes_outstanding += count;
    changes_make(&driver->maker, held->actions, count);
    held_remove(held, 0, count);
}

static void deliver(struct driver *driver, struct event *event) {
    wake(driver);
    step(driver, event);
    release_changes(driver);
}

static void on_deadline(uv_timer_t *timer) {
    struct driver *driver = timer->data;
    driver->deadline_ms = -1;
    deliver(driver, &(struct event){.kind = EVENT_TICK});
}

static void on_read(void *context, struct event *event) {
    struct driver *driver = context;
    driver->readings_outstanding--;
    if (event->kind == EVENT_LOOKED)
        driver->setup.looked(driver->setup.context, event->ticket.host, event->look);
    deliver(driver, event);
}

/* Spares the next controller from waiting out a call that has ended, or was never made. */
static void note_last_outcome(struct driver *driver, struct ticket ticket, enum outcome outcome,
                              const char *problem) {
    if (!is_command(ticket)) return;
    const struct fleet *fleet = driver->setup.around->fleet;
    struct fact fact = {.kind = FACT_OUTCOME,
                        .time_ms = driver_now_ms(driver),
                        .host = ticket.host,
                        .cell = fleet->hosts[ticket.host].cell,
                        .reason = problem};
    fact.change.kind = ticket.kind == ACTION_STOP ? CHANGE_STOP : CHANGE_RESTART;
    /* Once the run is cut short, a call that did not run was most likely vetoed. */
    fact.change.outcome = outcome == OUTCOME_NOT_RUN ? OUTCOME_WITHHELD : outcome;
    journal_encode_fact(&driver->records, fleet, &fact);
}

/* Without the file lock, the journal may have another writer. */
static void leave_last_outcomes(struct driver *driver) {
    for (size_t i = 0; i < driver->held.count; i++)
        note_last_outcome(driver, driver->held.actions[i].ticket, OUTCOME_WITHHELD,
                          "the controller stopped first");
    confirm_fleet_lock(driver);
    if (!driver->has_lost_folder) commit(driver);
}

static void close_once_restored(struct driver *driver, const char *reason) {
    if (driver->held.count + driver->changes_outstanding > 0) return;
    record_own(driver, (struct fact){
                           .kind = FACT_ENDED,
                           .reason = reason,
                           .ended = {RUN_ABORTED, "Bring back what is out: relight recover PLAN"}});
}

/* With no engine, since no host can be seen to. */
static void restore_automation(struct driver *driver) {
    const struct plan *plan = driver->setup.plan;
    const struct suspension_list left = custody_left_off(driver->setup.custody, &driver->arena);
    for (uint32_t index = 0; index < plan->suspend.count; index++) {
        for (size_t at = 0; at < left.count; at++) {
            if (!text_equal(left.items[at].name, plan->suspension_rules[index].name)) continue;
            hold(driver, &(struct action){.ticket = {ACTION_RESTORE, NO_HOST, NO_CELL, index, 0},
                                          .prior_value = left.items[at].value});
        }
    }
    close_once_restored(driver, "closed without changing anything");
}

static void note_restored(struct driver *driver, struct ticket ticket, enum outcome outcome,
                          const char *problem) {
    const char *name = driver->setup.plan->suspension_rules[ticket.index].name;
    if (outcome == OUTCOME_OK) {
        record_own(driver, (struct fact){.kind = FACT_SUSPENSION, .suspension.name = name});
    } else {
        driver_warning(driver,
                       arena_format(&driver->arena, "%s could not be restored: %s", name, problem));
    }
    close_once_restored(driver, "closed without changing any host");
}

static void on_changed(void *context, struct ticket ticket, enum outcome outcome,
                       const char *problem) {
    struct driver *driver = context;
    wake(driver);
    driver->changes_outstanding--;
    if (driver->phase == PHASE_STOPPING) note_last_outcome(driver, ticket, outcome, problem);
    if (!driver->setup.engine) note_restored(driver, ticket, outcome, problem);
    deliver(driver,
            &(struct event){
                .kind = EVENT_CHANGED, .ticket = ticket, .problem = problem, .outcome = outcome});
    settle(driver);
}

/* A retry passes the checks that release_changes made of the first try. */
static const char *objection_to_retry(void *context, struct ticket ticket) {
    struct driver *driver = context;
    wake(driver);
    if (driver->phase == PHASE_RUNNING) confirm_fleet_lock(driver);
    if (driver->phase != PHASE_RUNNING) return "the controller stopped first";
    return engine_objection(driver->setup.engine, ticket);
}

static void on_notice(void *context, const char *text) { driver_notice(context, text); }

static void on_recorded(void *context, const char *problem) {
    struct driver *driver = context;
    if (problem) stop_acting(driver, problem);
    if (driver->phase == PHASE_SAVING_END && driver_has_saved(driver, driver_recorded(driver))) {
        driver->setup.tell(driver->setup.context, &driver->ending);
        driver->phase = PHASE_OVER;
        settle(driver);
    }
    wake(driver);
    release_changes(driver);
    if (driver->phase != PHASE_OVER) driver->setup.saved(driver->setup.context);
}

static void on_heartbeat(uv_timer_t *timer) {
    struct driver *driver = timer->data;
    wake(driver);
    if (driver->phase == PHASE_RUNNING) confirm_fleet_lock(driver);
    release_changes(driver);
    /* libuv's timers do not count a suspend. */
    if (driver->deadline_ms >= 0 && driver_now_ms(driver) > driver->deadline_ms + DRIVER_TICK_MS) {
        on_deadline(driver->deadline);
    }
    driver->setup.tick(driver->setup.context, driver_now_ms(driver));
}

struct driver *driver_new(const struct driver_setup *setup) {
    struct driver *driver = memory_new(1, sizeof *driver);
    driver->setup = *setup;
    driver->setup.recording.progressed = on_recorded;
    driver->setup.recording.notice = on_notice;
    driver->setup.recording.context = driver;
    driver->recorder = recorder_new(&driver->setup.recording);
    driver->taker = (struct reading_taker){setup->observer, setup->balancers, on_read, driver};
    driver->hook_names[0] = (struct pair){"run", setup->header->run_id};
    driver->hook_names[1] = (struct pair){"mode", run_mode_names[setup->header->setup.mode]};
    driver->hook_names[2] = (struct pair){"operator", setup->operator_name};
    driver->maker = (struct change_maker){
        .plan = setup->plan,
        .around = setup->around,
        .balancers = setup->balancers,
        .hook_names = {driver->hook_names, COUNT_OF(driver->hook_names)},
        .done = on_changed,
        .notice = on_notice,
        .objection = objection_to_retry,
        .context = driver,
    };
    driver->deadline = loop_timer_new(setup->around->loop, driver);
    driver->heartbeat = loop_timer_new(setup->around->loop, driver);
    driver->gathering = loop_timer_new(setup->around->loop, driver);
    driver->closing = loop_timer_new(setup->around->loop, driver);
    driver->deadline_ms = -1;
    driver->last_awake_ms = driver_now_ms(driver);
    return driver;
}

void driver_act(struct driver *driver, struct event *event) {
    event->kind = EVENT_ACT;
    if (driver->setup.engine) {
        deliver(driver, event);
        return;
    }
    struct act act = event->act.act;
    record_own(driver, (struct fact){.kind = FACT_ACT, .reason = event->problem, .act = act});
    if (act.kind == ACT_ABORT && driver->held.count + driver->changes_outstanding == 0)
        restore_automation(driver);
}

void driver_tell(struct driver *driver, const struct site_word *word) {
    deliver(driver, &(struct event){.kind = EVENT_SITE, .site = *word});
}

void driver_notice(struct driver *driver, const char *text) {
    record_own(driver, (struct fact){.kind = FACT_NOTICE, .reason = text});
}

void driver_warning(struct driver *driver, const char *text) {
    record_own(driver,
               (struct fact){.kind = FACT_NOTICE, .reason = text, .notice.is_warning = true});
}

void driver_forecast(struct driver *driver, const struct journal_forecast *forecast) {
    if (driver->phase == PHASE_RUNNING) journal_encode_forecast(&driver->records, forecast);
    commit(driver);
}

void driver_start(struct driver *driver) {
    uv_timer_start(driver->heartbeat, on_heartbeat, DRIVER_TICK_MS, DRIVER_TICK_MS);
    deliver(driver, &(struct event){.kind = EVENT_TICK});
}

static void on_over(uv_timer_t *timer) {
    struct driver *driver = timer->data;
    uv_timer_stop(driver->heartbeat);
    uv_timer_stop(driver->deadline);
    if (driver->cut_short_by) leave_last_outcomes(driver);
    driver->setup.ended(driver->setup.context,
                        (struct run_end){driver->ending.ended.outcome, driver->cut_short_by});
}

void driver_abandon(struct driver *driver, const char *reason) {
    cut_short(driver, RUN_INTERRUPTED, reason);
    driver->phase = PHASE_OVER;
    settle(driver);
}

const char *driver_objection(const struct driver *driver) {
    const struct lease_keeper *lease = driver->setup.recording.lease;
    if (driver->cut_short_by) return driver->cut_short_by;
    return lease ? lease_keeper_problem(lease) : NULL;
}

int64_t driver_now_ms(const struct driver *driver) { return run_clock_now_ms(driver->setup.clock); }

bool driver_is_ending(const struct driver *driver) { return driver->phase != PHASE_RUNNING; }

uint64_t driver_recorded(const struct driver *driver) { return recorder_added(driver->recorder); }

bool driver_has_saved(const struct driver *driver, uint64_t recorded) {
    return recorder_safe(driver->recorder) >= recorded;
}

void driver_free(struct driver *driver) {
    if (!driver) return;
    driver->phase = PHASE_OVER;
    while (driver->readings_outstanding + driver->changes_outstanding > 0) {
        loop_run_for(driver->setup.around->loop, 1);
    }
    recorder_free(driver->recorder);
    loop_handle_free(driver->deadline);
    loop_handle_free(driver->heartbeat);
    loop_handle_free(driver->gathering);
    loop_handle_free(driver->closing);
    held_free(&driver->held);
    text_free(&driver->records);
    arena_free(&driver->arena);
    free(driver);
}
