/* controller_work.c: joins the engine, the driver, the control socket and the notifiers. */
#include <stdlib.h>
#include <unistd.h>

#include "adapters/table.h"
#include "adapters/transport/transport.h"
#include "live/control/control_server.h"
#include "live/control/control_socket.h"
#include "live/driver/notifiers.h"
#include "run/controller_journal.h"

struct work {
    struct controller *controller;
    struct controller_journal journal;
    struct driver_setup setup;
    struct steering steering;
    struct presenter *presenter;
    struct journal_visitor display; /* The presenter's. */
    struct notifiers *notifiers;
    struct adapter_context outside; /* Its own caller lets news outlast the run's calls. */
    struct journal_reader *replay;  /* Owns the header that the presenter was given. */
    int control_descriptor;
    struct control_server *control;
    void (*ended)(void *context);
    void *context;
};

static void on_new_fact(void *context, const struct fact *fact) {
    struct work *work = context;
    work->display.fact(work->display.context, fact);
    notifiers_take(work->notifiers, fact);
    if (fact->kind == FACT_SURVEYED) forecasting_note_survey(work->controller);
}

static void on_looked(void *context, host_id host, const struct host_look *look) {
    const struct work *work = context;
    forecasting_note_look(&work->controller->forecasting, host, look);
}

static void on_tick(void *context, int64_t now_ms) {
    struct work *work = context;
    presenter_tick(work->presenter, now_ms);
    notifiers_tick(work->notifiers, now_ms);
    control_server_tick(work->control);
}

static void on_saved(void *context) { control_server_tick(((struct work *)context)->control); }

static void on_ended(void *context, struct run_end end) {
    const struct work *work = context;
    if (end.reason) end.reason = arena_text(&work->controller->arena, end.reason);
    work->controller->end = end;
    work->ended(work->context);
}

static const char *veto(void *driver) { return driver_objection(driver); }

static void make_engine(struct work *work) {
    struct controller *controller = work->controller;
    if (controller->turn == TURN_CLOSE) return;
    struct tuning *tuning = tuning_new(&(struct tuning_basis){
        controller->plan, controller->overrides, adapters_all(), controller->header.setup.mode,
        balancers_traits(controller->balancers)});
    for (size_t i = 0; i < controller->past.tune_count; i++) {
        struct error err;
        if (tuning_apply(tuning, controller->past.tunes[i], &err) == 0) continue;
        controller->request->warn("%s no longer applies: %s", controller->past.tunes[i], err.cause);
    }
    work->steering.tuning = tuning;
    controller->header.setup.left_off = custody_left_off(controller->custody, &controller->arena);
    work->setup.engine = engine_new(tuning_settings(tuning), &controller->header.setup);
}

static void on_started(void *context, const struct journal_header *header) {
    const struct work *work = context;
    work->display.started(work->display.context, header);
}

static void on_resumed(void *context, const struct journal_controller *controller) {
    struct work *work = context;
    /* The journal already ends with this controller's own record. */
    if (controller->time_ms == work->controller->record.time_ms)
        presenter_catch_up(work->presenter);
    work->display.resumed(work->display.context, controller);
}

static void on_forecast(void *context, const struct journal_forecast *forecast) {
    const struct work *work = context;
    work->display.forecast(work->display.context, forecast);
}

static void on_late_forecast(struct controller *controller) {
    struct work *work = controller->work;
    struct driver *driver = work->steering.driver;
    if (!driver || driver_is_ending(driver)) return;
    struct journal_forecast forecast = *controller->forecast;
    forecast.time_ms = driver_now_ms(driver);
    driver_forecast(driver, &forecast);
    on_forecast(work, &forecast);
}

static void on_past_fact(void *context, const struct fact *fact) {
    struct work *work = context;
    if (work->setup.engine) engine_replay(work->setup.engine, fact);
    observer_note_fact(work->setup.observer, fact);
    work->display.fact(work->display.context, fact);
}

static int tell_the_past(struct work *work, struct error *err) {
    const struct controller *controller = work->controller;
    if (controller->turn == TURN_NEW_RUN) {
        on_started(work, &controller->header);
        if (controller->forecast) on_forecast(work, controller->forecast);
        return 0;
    }
    struct journal_visitor visitor = {work, on_started, on_resumed, on_forecast, on_past_fact};
    work->replay =
        journal_reader_new(work->journal.path.bytes, visitor,
                           controller->turn == TURN_CLOSE ? JOURNAL_SALVAGE : JOURNAL_STRICT);
    if (journal_read(work->replay, err) != 0) return -1;
    if (work->setup.engine)
        engine_take_up(work->setup.engine,
                       (struct take_up){.is_attended = controller->turn != TURN_UNATTENDED_RESUME,
                                        .retries_failed = controller->request->retries_failed,
                                        .alone_since_ms = controller->fleet_lock->self.since_ms});
    return 0;
}

static void start_driver(struct work *work) {
    const struct controller *controller = work->controller;
    struct driver_setup *setup = &work->setup;
    setup->plan = work->steering.plan = controller->plan;
    setup->header = work->steering.header = &controller->header;
    setup->around = &controller->around;
    setup->operator_name = controller->record.operator_name;
    setup->balancers = controller->balancers;
    setup->state_dir = fleet_lock_dir(controller->fleet_lock);
    setup->journal_path = work->journal.path.bytes;
    setup->recording = work->journal.recording;
    setup->lock = controller->fleet_lock->lock;
    setup->custody = controller->custody;
    setup->tell = on_new_fact;
    setup->looked = on_looked;
    setup->tick = on_tick;
    setup->saved = on_saved;
    setup->ended = on_ended;
    setup->context = work;
    work->steering.progress = presenter_progress(work->presenter);
    work->steering.driver = driver_new(setup);
    transport_set_veto(controller->around.caller, veto, work->steering.driver);
    work->control = control_server_start(controller->around.loop, work->control_descriptor,
                                         steering_target(&work->steering));
}

static void give_opening_acts(struct work *work) {
    struct controller *controller = work->controller;
    struct driver *driver = work->steering.driver;
    if (controller->plan->lock && !controller->fleet_lock->lease) {
        driver_notice(driver,
                      arena_format(&controller->arena, "%s goes on without the lease: %s",
                                   controller->record.operator_name, controller->record.reason));
    }
    if (controller->notice) driver_notice(driver, controller->notice);
    struct control_request *acts = NULL;
    size_t count = controller_opening_acts(controller, &acts);
    struct text message = {0};
    struct error ignored; /* controller_check_acts has passed them. */
    for (size_t i = 0; i < count; i++) {
        steering_obey(&work->steering, &acts[i], controller->record.operator_name, &message,
                      &ignored);
    }
    text_free(&message);
}

static void open_notifiers(struct work *work) {
    const struct plan *plan = work->controller->plan;
    work->outside = work->controller->around;
    work->outside.caller = transport_open(work->outside.loop, &plan->ssh, plan->folder);
    work->notifiers =
        notifiers_open(plan, &work->outside, work->presenter, &work->controller->record,
                       controller_aborts(work->controller));
}

/* Everything that can be refused comes before the journal, so that a refusal leaves no run. */
int controller_begin(struct controller *controller, struct error *err) {
    const bool is_new = controller->turn == TURN_NEW_RUN;
    struct lease_keeper *lease = controller->fleet_lock->lease;
    struct work *work = controller->work = memory_new(1, sizeof *work);
    *work = (struct work){.controller = controller, .control_descriptor = -1};
    work->setup.clock = run_clock_start(is_new ? controller->header.controller.time_ms
                                               : controller->past.last_ms + 1);
    controller->record = is_new ? controller->header.controller
                                : controller_record(controller, controller_now_ms(controller));
    make_engine(work);
    if (lease && lease_keeper_refresh(lease, err) != 0) return -1;
    work->control_descriptor =
        control_socket_listen(fleet_lock_dir(controller->fleet_lock), controller->plan->name, err);
    if (work->control_descriptor < 0) return -1;
    return controller_journal_open(&work->journal, controller, err);
}

int controller_start(struct controller *controller, struct presenter *presenter,
                     struct text_list warnings, void (*ended)(void *context), void *context,
                     struct error *err) {
    struct work *work = controller->work;
    work->presenter = presenter;
    work->display = presenter_visitor(presenter);
    work->ended = ended;
    work->context = context;
    work->setup.observer = observer_new(controller->plan, &controller->around);
    observer_note_run(work->setup.observer, &controller->header.setup);
    if (tell_the_past(work, err) != 0) {
        observer_free(work->setup.observer);
        journal_writer_close(work->journal.recording.journal);
        journal_writer_close(work->journal.recording.mirror);
        return -1;
    }
    open_notifiers(work);
    start_driver(work);
    for (size_t i = 0; i < warnings.count; i++)
        driver_warning(work->steering.driver, warnings.items[i]);
    give_opening_acts(work);
    if (controller->turn == TURN_NEW_RUN && !controller->forecasting.is_made)
        forecasting_start(controller, on_late_forecast);
    driver_start(work->steering.driver);
    return 0;
}

void controller_interrupt(struct controller *controller, const char *signal_name) {
    const struct work *work = controller->work;
    struct driver *driver = work->steering.driver;
    if (!driver) return;
    if (controller->was_interrupted) {
        driver_abandon(driver, "a second signal ended it without waiting for the hosts in flight");
        return;
    }
    controller->was_interrupted = true;
    struct event event = {.problem = signal_name};
    event.act.act = (struct act){.kind = ACT_INTERRUPT, .who = controller->record.operator_name};
    driver_act(driver, &event);
    presenter_say(work->presenter, driver_now_ms(driver),
                  "finishing the hosts in flight; a second signal exits at once");
}

void controller_tell(struct controller *controller, const struct site_word *word) {
    driver_tell(controller->work->steering.driver, word);
}

struct service controller_service(const struct controller *controller) {
    const struct engine *engine = controller->work->setup.engine;
    return engine ? engine_service(engine) : (struct service){0};
}

int controller_obey(struct controller *controller, const struct control_request *request,
                    const char *who, struct text *message, struct error *err) {
    return steering_obey(&controller->work->steering, request, who, message, err);
}

void controller_stop(struct controller *controller) {
    struct work *work = controller->work;
    const struct run_end end = controller->end;
    control_server_close(work->control);
    /* After a loss of the lock the socket may be a successor's. */
    if (!end.reason)
        control_socket_remove(fleet_lock_dir(controller->fleet_lock), controller->plan->name);
    transport_cancel(controller->around.caller);
    driver_free(work->steering.driver);
    observer_free(work->setup.observer);
    work->steering.driver = NULL;
    transport_set_veto(controller->around.caller, NULL, NULL);
    /* The closing message may wait for a slow reader, which must not keep the fleet locked. */
    if (!controller->keeps_fleet_lock) fleet_lock_release(controller->fleet_lock);
    presenter_conclude(work->presenter, controller_now_ms(controller), end.outcome, end.reason);
}

void controller_send_last_news(struct controller *controller) {
    struct work *work = controller->work;
    notifiers_finish(work->notifiers, controller_now_ms(controller),
                     controller->end.reason && controller->end.outcome == RUN_INTERRUPTED);
    transport_close(work->outside.caller);
    notifiers_free(work->notifiers);
}

int64_t controller_now_ms(const struct controller *controller) {
    return run_clock_now_ms(controller->work->setup.clock);
}

void controller_free_work(struct controller *controller) {
    struct work *work = controller->work;
    if (!work) return;
    if (!work->control && work->control_descriptor >= 0) close(work->control_descriptor);
    journal_reader_free(work->replay);
    if (work->setup.engine) engine_free(work->setup.engine);
    tuning_free(work->steering.tuning);
    controller_journal_free(&work->journal);
    free(work);
}
