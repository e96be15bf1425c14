#include "cli/attend.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/consent.h"
#include "cli/detach.h"
#include "cli/output.h"
#include "cli/request.h"
#include "cli/site/attend_site.h"
#include "cli/views/forecast_view.h"
#include "live/lock/state_dir.h"
#include "live/loop.h"
#include "model/names.h"

/* How long a second signal allows for saying what is left out of service. */
enum { LAST_WORDS_SECONDS = 2 };
enum { READER_PATIENCE_MS = 10000 };

static const int watched_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct attendance {
    struct controller *controller;
    const struct options *options;
    struct spool *spool;
    struct presenter *presenter;
    uv_signal_t *signals[COUNT_OF(watched_signals)];
    bool has_ended;
};

static void exit_interrupted(int number) {
    (void)number;
    _exit(EXIT_INTERRUPTED);
}

void attend_allow_last_words(void) {
    (void)signal(SIGALRM, exit_interrupted);
    alarm(LAST_WORDS_SECONDS);
}

static void on_signal(uv_signal_t *watcher, int number) {
    const struct attendance *it = watcher->data;
    if (number == SIGHUP || !it->presenter) return;
    if (it->controller->was_interrupted) attend_allow_last_words();
    controller_interrupt(it->controller, number == SIGINT ? "SIGINT" : "SIGTERM");
}

int attend_open_log(struct detachment *it, const struct fleet_lock *fleet_lock, struct error *err) {
    it->log = state_dir_path(fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock), ".log");
    it->descriptor = state_dir_open(it->log, O_WRONLY | O_APPEND, err);
    return it->descriptor < 0 ? -1 : 0;
}

void attend_detach(struct detachment *it, const char *run_id, const struct options *options) {
    if (run_id && option_given(options, FLAG_JSON)) {
        output_event("detached", json_pack("{s:s, s:i, s:o}", "run", run_id, "pid", (int)getpid(),
                                           "log", output_string(it->log)));
    } else if (run_id) {
        output_prose("run %s goes on as pid %d, writing to %s", run_id, (int)getpid(), it->log);
        output_advice("follow it with: relight status PLAN --watch");
    }
    if (run_id) detach_now(it->descriptor);
    if (it->descriptor >= 0) close(it->descriptor);
    free(it->log);
}

enum presenter_form attend_form(const struct options *options) {
    if (option_given(options, FLAG_JSON)) return PRESENT_JSON;
    return output_is_terminal() ? PRESENT_VIEW : PRESENT_LINES;
}

/* stderr may be the same blocked pipe. */
void attend_close_spool(struct spool *spool) {
    struct pollfd errors = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (!spool_close(spool, READER_PATIENCE_MS) && poll(&errors, 1, 0) > 0)
        output_warning("some output was lost; `relight report PLAN` has the whole run");
}

static int begin(struct attendance *it, struct error *err) {
    struct controller *controller = it->controller;
    /* Handlers, unlike ignored signals, are not passed on to the commands that the run starts. */
    for (size_t i = 0; i < COUNT_OF(watched_signals); i++)
        it->signals[i] =
            loop_signal_new(controller->around.loop, watched_signals[i], on_signal, it);
    if (!detach_is_pending() || controller_aborts(controller))
        return controller_begin(controller, err);
    struct detachment detachment;
    const int status = attend_open_log(&detachment, controller->fleet_lock, err) == 0
                           ? controller_begin(controller, err)
                           : -1;
    attend_detach(&detachment, status == 0 ? controller->header.run_id : NULL, it->options);
    return status;
}

static void on_ended(void *context) { ((struct attendance *)context)->has_ended = true; }

static int start(struct attendance *it, struct error *err) {
    const struct options *options = it->options;
    it->spool = spool_open(STDOUT_FILENO);
    it->presenter = presenter_new(&(struct presenter_options){
        .form = attend_form(options),
        .has_colour = output_has_colour(),
        .starts_in_past = it->controller->turn != TURN_NEW_RUN,
        .address = {options->plan_path, options->address.state_dir,
                    it->controller->record.overrides},
        .write = spool_write,
        .write_context = it->spool,
    });
    return controller_start(it->controller, it->presenter, request_warnings(), on_ended, it, err);
}

static void close_output(const struct attendance *it) {
    const struct run_end end = it->controller->end;
    spool_keep_all(it->spool);
    presenter_finish(it->presenter, controller_now_ms(it->controller), end.outcome, end.reason);
}

static void finish(const struct attendance *it) {
    const struct run_end end = it->controller->end;
    /* After a second signal there may be no time to wait for a slow disk first. */
    if (end.reason && end.outcome == RUN_INTERRUPTED) close_output(it);
    controller_stop(it->controller);
    for (size_t i = 0; i < COUNT_OF(it->signals); i++) {
        if (watched_signals[i] != SIGHUP) uv_signal_stop(it->signals[i]);
    }
    /* A person should not wait on a slow notifier to learn of a halt, but a summary comes last. */
    if (!option_given(it->options, FLAG_JSON)) close_output(it);
    controller_send_last_news(it->controller);
    close_output(it);
}

static int attend(struct controller *controller, const struct options *options, struct error *err) {
    struct attendance it = {.controller = controller, .options = options};
    int status = begin(&it, err) == 0 ? start(&it, err) : -1;
    if (status == 0) {
        loop_run_until(controller->around.loop, &it.has_ended);
        finish(&it);
    }
    attend_close_spool(it.spool);
    for (size_t i = 0; i < COUNT_OF(it.signals); i++) loop_handle_free(it.signals[i]);
    presenter_free(it.presenter);
    return status;
}

int attend_exit_status(enum run_outcome outcome) {
    static const enum exit_status statuses[] = {
        [RUN_DONE] = EXIT_DONE,
        [RUN_FAILED] = EXIT_TROUBLE,
        [RUN_HALTED] = EXIT_HALTED,
        [RUN_ABORTED] = EXIT_ABORTED,
        [RUN_INTERRUPTED] = EXIT_INTERRUPTED,
    };
    return (int)statuses[outcome];
}

int attend_job(struct job *job, const struct options *options, struct error *err) {
    if (options->request.is_site) return attend_stopped_site(options, job->kind, err);
    job->approver = consent_at_terminal();
    struct controller *controller = NULL;
    while (job_next(job, &controller, err) == 0) {
        if (!controller) return attend_exit_status(job->outcome);
        if (attend(controller, options, err) != 0) break;
    }
    return -1;
}

int attend_new_run(const struct options *options, enum run_mode mode, struct error *err) {
    const bool is_dry = option_given(options, FLAG_DRY_RUN);
    if (option_given(options, FLAG_OFFLINE) && !is_dry) {
        return error_set(err, ERROR_INPUT, "add --dry-run", "--offline is for a dry run");
    }
    if (!is_dry && detach_prepare(options, err) != 0) return -1;
    struct job job = {.kind = JOB_NEW_RUN, .mode = mode};
    const char *command = run_mode_names[mode == MODE_UNRETIRE ? MODE_RETIRE : mode];
    if (options->request.is_site) return attend_new_site_run(options, mode, command, err);
    int status = fleet_lock_open(&job.fleet_lock, &options->request, command, err);
    if (status == 0) status = is_dry ? job_dry_run(&job, err) : attend_job(&job, options, err);
    if (status == 0 && is_dry)
        status = forecast_show(&job.controller, option_given(options, FLAG_JSON));
    job_close(&job);
    return status;
}
