/* controller_work.c: joins the engine, the driver, the control socket, signals and the display. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "adapters/table.h"
#include "adapters/transport/transport.h"
#include "cli/controller_journal.h"
#include "cli/detach.h"
#include "cli/output.h"
#include "cli/spool.h"
#include "live/control/control_server.h"
#include "live/control/control_socket.h"
#include "live/driver/notifiers.h"
#include "live/lock/state_dir.h"
#include "live/loop.h"
#include "report/presenter.h"

/* How long a second signal allows for saying what is left out of service. */
enum { LAST_WORDS_SECONDS = 2 };
enum { READER_PATIENCE_MS = 10000 };

static const int watched_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct work {
    struct controller *controller;
    struct journal_controller record;
    struct controller_journal journal;
    struct driver_setup setup;
    struct steering steering;
    struct spool *spool;
    struct presenter *presenter;
    struct journal_visitor display; /* The presenter's. */
    struct notifiers *notifiers;
    struct adapter_context outside; /* Its own caller lets news outlast the run's calls. */
    struct journal_reader *replay;  /* Owns the header that the presenter was given. */
    int control_descriptor;
    int log_descriptor;
    struct control_server *control;
    uv_signal_t *signals[COUNT_OF(watched_signals)];
    bool was_interrupted;
};

static void exit_interrupted(int number) {
    (void)number;
    _exit(EXIT_INTERRUPTED);
}

static void on_signal(uv_signal_t *watcher, int number) {
    struct work *work = watcher->data;
    struct driver *driver = work->steering.driver;
    if (number == SIGHUP || !driver) return;
    if (work->was_interrupted) {
        (void)signal(SIGALRM, exit_interrupted);
        alarm(LAST_WORDS_SECONDS);
        driver_abandon(driver, "a second signal ended it without waiting for the hosts in flight");
        return;
    }
    work->was_interrupted = true;
    struct event event = {.problem = number == SIGINT ? "SIGINT" : "SIGTERM"};
    event.act.act = (struct act){.kind = ACT_INTERRUPT, .who = work->record.operator_name};
    driver_act(driver, &event);
    presenter_say(work->presenter, driver_now_ms(driver),
                  "finishing the hosts in flight; a second signal exits at once");
}

/* Handlers, unlike ignored signals, are not passed on to the commands that the run starts. */
static void watch_signals(struct work *work) {
    for (size_t i = 0; i < COUNT_OF(watched_signals); i++) {
        work->signals[i] =
            loop_signal_new(work->controller->around.loop, watched_signals[i], on_signal, work);
    }
}

static void on_new_fact(void *context, const struct fact *fact) {
    struct work *work = context;
    work->display.fact(work->display.context, fact);
    notifiers_take(work->notifiers, fact);
}

static void on_tick(void *context, int64_t now_ms) {
    struct work *work = context;
    presenter_tick(work->presenter, now_ms);
    notifiers_tick(work->notifiers, now_ms);
    control_server_tick(work->control);
}

static void on_saved(void *context) { control_server_tick(((struct work *)context)->control); }

static const char *veto(void *driver) { return driver_objection(driver); }

static void make_engine(struct work *work) {
    const struct controller *controller = work->controller;
    if (controller->only_closes) return;
    struct tuning *tuning = tuning_new(&(struct tuning_basis){
        controller->plan, controller->overrides, adapters_all(), controller->header.setup.mode,
        balancers_traits(controller->balancers)});
    for (size_t i = 0; controller->past && i < controller->past->tune_count; i++) {
        struct error err;
        if (tuning_apply(tuning, controller->past->tunes[i], &err) == 0) continue;
        output_warning("%s no longer applies: %s", controller->past->tunes[i], err.cause);
    }
    work->steering.tuning = tuning;
    work->setup.engine = engine_new(tuning_settings(tuning), &controller->header.setup);
}

static void make_display(struct work *work) {
    const struct options *options = work->controller->fleet_lock->session.options;
    enum presenter_form form = output_is_terminal() ? PRESENT_VIEW : PRESENT_LINES;
    work->spool = spool_open(STDOUT_FILENO);
    work->presenter = presenter_new(&(struct presenter_options){
        .form = option_given(options, FLAG_JSON) ? PRESENT_JSON : form,
        .has_colour = output_has_colour(),
        .starts_in_past = work->controller->past != NULL,
        .address = {options->plan_path, options->address.state_dir, work->record.overrides},
        .write = spool_write,
        .write_context = work->spool,
    });
    work->display = presenter_visitor(work->presenter);
}

static void on_started(void *context, const struct journal_header *header) {
    const struct work *work = context;
    work->display.started(work->display.context, header);
}

static void on_resumed(void *context, const struct journal_controller *controller) {
    struct work *work = context;
    /* The journal already ends with this controller's own record. */
    if (controller->time_ms == work->record.time_ms) presenter_catch_up(work->presenter);
    work->display.resumed(work->display.context, controller);
}

static void on_forecast(void *context, const struct journal_forecast *forecast) {
    const struct work *work = context;
    work->display.forecast(work->display.context, forecast);
}

static void on_past_fact(void *context, const struct fact *fact) {
    struct work *work = context;
    if (work->setup.engine) engine_replay(work->setup.engine, fact);
    work->display.fact(work->display.context, fact);
}

static int tell_the_past(struct work *work, struct error *err) {
    const struct controller *controller = work->controller;
    if (!controller->past) {
        on_started(work, &controller->header);
        if (controller->forecast) on_forecast(work, controller->forecast);
        return 0;
    }
    struct journal_visitor visitor = {work, on_started, on_resumed, on_forecast, on_past_fact};
    work->replay = journal_reader_new(work->journal.path.bytes, visitor,
                                      controller->only_closes ? JOURNAL_SALVAGE : JOURNAL_STRICT);
    if (journal_read(work->replay, err) != 0) return -1;
    if (controller->retries_failed) engine_retry_failed(work->setup.engine);
    return 0;
}

static bool detaches(const struct controller *controller) {
    return detach_is_pending() && !controller->aborts;
}

/* Everything that can be refused comes before the journal, so that a refusal leaves no run. */
static int open_files(struct work *work, struct error *err) {
    const struct controller *controller = work->controller;
    const char *folder = fleet_lock_dir(controller->fleet_lock);
    if (controller->fleet_lock->lease &&
        lease_keeper_refresh(controller->fleet_lock->lease, err) != 0)
        return -1;
    if (detaches(controller)) {
        char *path = state_dir_path(folder, controller->plan->name, ".log");
        work->log_descriptor = state_dir_open(path, O_WRONLY | O_APPEND, err);
        free(path);
        if (work->log_descriptor < 0) return -1;
    }
    work->control_descriptor = control_socket_listen(folder, controller->plan->name, err);
    if (work->control_descriptor < 0) return -1;
    watch_signals(work);
    return controller_journal_open(&work->journal, controller, &work->record, err);
}

static void leave_terminal(const struct work *work) {
    const struct controller *controller = work->controller;
    char *log =
        state_dir_path(fleet_lock_dir(controller->fleet_lock), controller->plan->name, ".log");
    if (option_given(controller->fleet_lock->session.options, FLAG_JSON)) {
        output_event("detached", json_pack("{s:s, s:i, s:o}", "run", controller->header.run_id,
                                           "pid", (int)getpid(), "log", output_string(log)));
    } else {
        output_prose("run %s goes on as pid %d, writing to %s", controller->header.run_id,
                     (int)getpid(), log);
        output_advice("follow it with: relight status PLAN --watch");
    }
    detach_now(work->log_descriptor);
    free(log);
}

static void start_driver(struct work *work) {
    const struct controller *controller = work->controller;
    struct driver_setup *setup = &work->setup;
    setup->plan = work->steering.plan = controller->plan;
    setup->header = work->steering.header = &controller->header;
    setup->around = &controller->around;
    setup->operator_name = work->record.operator_name;
    setup->balancers = controller->balancers;
    setup->state_dir = fleet_lock_dir(controller->fleet_lock);
    setup->journal_path = work->journal.path.bytes;
    setup->recording = work->journal.recording;
    setup->lock = controller->fleet_lock->lock;
    setup->custody = controller->custody;
    setup->tell = on_new_fact;
    setup->tick = on_tick;
    setup->saved = on_saved;
    setup->context = work;
    work->steering.driver = driver_new(setup);
    transport_set_veto(controller->around.caller, veto, work->steering.driver);
    work->control =
        control_server_start(controller->around.loop, work->control_descriptor, &work->steering);
}

static void give_opening_acts(struct work *work) {
    struct controller *controller = work->controller;
    struct driver *driver = work->steering.driver;
    if (controller->plan->lock && !controller->fleet_lock->lease) {
        driver_notice(driver, arena_format(&controller->arena, "%s goes on without the lease: %s",
                                           work->record.operator_name, work->record.reason));
    }
    if (controller->notice) driver_notice(driver, controller->notice);
    struct control_request *acts = NULL;
    size_t count = controller_opening_acts(controller, &controller->arena, &acts);
    struct text message = {0};
    struct error ignored; /* controller_check_flags has passed them. */
    for (size_t i = 0; i < count; i++) {
        steering_obey(&work->steering, &acts[i], work->record.operator_name, &message, &ignored);
    }
    text_free(&message);
}

static void open_notifiers(struct work *work) {
    const struct plan *plan = work->controller->plan;
    work->outside = work->controller->around;
    work->outside.caller = transport_open(work->outside.loop, &plan->ssh, plan->folder);
    work->notifiers = notifiers_open(plan, &work->outside, work->presenter, &work->record,
                                     work->controller->aborts);
}

static void close_output(struct work *work, enum run_outcome outcome, const char *reason) {
    spool_keep_all(work->spool);
    presenter_finish(work->presenter, run_clock_now_ms(work->setup.clock), outcome, reason);
}

/* A person should not wait on a slow notifier to learn of a halt, but a summary must come last. */
static void say_last_words(struct work *work, enum run_outcome outcome, const char *reason) {
    bool as_json = option_given(work->controller->fleet_lock->session.options, FLAG_JSON);
    int64_t now_ms = run_clock_now_ms(work->setup.clock);
    presenter_conclude(work->presenter, now_ms, outcome, reason);
    if (!as_json) close_output(work, outcome, reason);
    notifiers_finish(work->notifiers, now_ms, reason && outcome == RUN_INTERRUPTED);
    transport_close(work->outside.caller);
    notifiers_free(work->notifiers);
    if (as_json) close_output(work, outcome, reason);
}

static int drive(struct work *work) {
    static const enum exit_status statuses[] = {
        [RUN_DONE] = EXIT_DONE,
        [RUN_FAILED] = EXIT_TROUBLE,
        [RUN_HALTED] = EXIT_HALTED,
        [RUN_ABORTED] = EXIT_ABORTED,
        [RUN_INTERRUPTED] = EXIT_INTERRUPTED,
    };
    const struct controller *controller = work->controller;
    open_notifiers(work);
    start_driver(work);
    give_opening_acts(work);
    struct run_end end = driver_run(work->steering.driver);
    char *reason = end.reason ? memory_text(end.reason) : NULL;
    /* After a second signal there may be no time to wait for a slow disk first. */
    if (reason && end.outcome == RUN_INTERRUPTED) close_output(work, end.outcome, reason);
    control_server_close(work->control);
    /* After a loss of the lock the socket may be a successor's. */
    if (!reason)
        control_socket_remove(fleet_lock_dir(controller->fleet_lock), controller->plan->name);
    transport_cancel(controller->around.caller);
    driver_free(work->steering.driver);
    work->steering.driver = NULL;
    transport_set_veto(controller->around.caller, NULL, NULL);
    /* The closing message may wait for a slow reader, which must not keep the fleet locked. */
    if (!controller->keeps_fleet_lock) fleet_lock_release(controller->fleet_lock);
    for (size_t i = 0; i < COUNT_OF(work->signals); i++) {
        if (watched_signals[i] != SIGHUP) uv_signal_stop(work->signals[i]);
    }
    say_last_words(work, end.outcome, reason);
    free(reason);
    /* The run may have ended well in spite of the signal, which still forbids another. */
    if (work->was_interrupted && controller->keeps_fleet_lock) return EXIT_INTERRUPTED;
    return (int)statuses[end.outcome];
}

static void work_free(struct work *work) {
    /* stderr may be the same blocked pipe. */
    struct pollfd errors = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (!spool_close(work->spool, READER_PATIENCE_MS) && poll(&errors, 1, 0) > 0) {
        output_warning("some output was lost; `relight report PLAN` has the whole run");
    }
    for (size_t i = 0; i < COUNT_OF(work->signals); i++) loop_handle_free(work->signals[i]);
    if (!work->control && work->control_descriptor >= 0) close(work->control_descriptor);
    if (work->log_descriptor >= 0) close(work->log_descriptor);
    presenter_free(work->presenter);
    journal_reader_free(work->replay);
    if (work->setup.engine) engine_free(work->setup.engine);
    tuning_free(work->steering.tuning);
    controller_journal_free(&work->journal);
}

int controller_work(struct controller *controller, struct error *err) {
    struct work work = {.controller = controller, .control_descriptor = -1, .log_descriptor = -1};
    work.setup.clock = run_clock_start(controller->past ? controller->past->last_ms + 1
                                                        : controller->header.controller.time_ms);
    work.record = controller->past
                      ? controller_record(controller, run_clock_now_ms(work.setup.clock))
                      : controller->header.controller;
    make_engine(&work);
    int status = open_files(&work, err);
    if (status == 0) {
        if (detaches(controller)) leave_terminal(&work);
        make_display(&work);
        status = tell_the_past(&work, err);
        if (status == 0) {
            status = drive(&work);
        } else {
            journal_writer_close(work.journal.recording.journal);
            journal_writer_close(work.journal.recording.mirror);
        }
    }
    work_free(&work);
    return status;
}
