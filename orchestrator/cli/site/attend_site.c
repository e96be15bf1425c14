#include "cli/site/attend_site.h"

#include <signal.h>
#include <unistd.h>

#include "cli/attend.h"
#include "cli/consent.h"
#include "cli/detach.h"
#include "cli/output.h"
#include "cli/request.h"
#include "cli/site/site_forecast_view.h"
#include "cli/site/site_status.h"
#include "live/loop.h"
#include "run/site/site_run.h"
#include "run/site/site_selection.h"

static const int watched_signals[] = {SIGINT, SIGTERM, SIGHUP};

static void on_signal(uv_signal_t *watcher, int number) {
    struct site_run *run = watcher->data;
    if (number == SIGHUP) return;
    if (run->interruption) attend_allow_last_words();
    site_run_interrupt(run, number == SIGINT ? "SIGINT" : "SIGTERM");
}

static int confirm_run(struct site_session *session, enum run_mode mode, struct error *err) {
    struct site_forecast forecast;
    if (site_forecast_make(session, &forecast, NULL, NULL, err) != 0) return -1;
    site_forecast_show_briefly(session, &forecast);
    uint32_t fleets = 0, hosts = 0;
    for (uint32_t i = 0; i < session->count; i++) {
        fleets += session->members[i].is_chosen;
        if (session->members[i].is_chosen)
            hosts += SESSION_OF(&session->members[i])->selected_count;
    }
    const char *deed = consent_deed(mode, session->request->only_stopped);
    return consent_to_hosts(session->lock.session.around.loop,
                            arena_format(&session->arena,
                                         "This will %s %u hosts in %u fleet%s of the site %s.",
                                         deed, hosts, fleets, plural(fleets), session->plan->name),
                            hosts, err);
}

static bool agrees_to_change(const struct site_session *session) {
    return consent_to_change(session->lock.session.around.loop,
                             "A plan of the site has changed since the run last read it.");
}

static struct site_approver approver_at_terminal(void) {
    struct approver of_fleets = consent_at_terminal();
    const bool is_present = of_fleets.is_present;
    of_fleets.is_present = false;
    return (struct site_approver){is_present, confirm_run, agrees_to_change, of_fleets};
}

static int begin(struct site_run *run, const struct options *options, struct error *err) {
    if (!detach_is_pending() || run->kind == JOB_ABORT) return site_run_begin(run, err);
    struct detachment detachment;
    const int status =
        attend_open_log(&detachment, &run->session.lock, err) == 0 ? site_run_begin(run, err) : -1;
    attend_detach(&detachment, status == 0 ? run->log.header.run_id : NULL, options);
    return status;
}

static bool say_in_view(void *context, const char *message) {
    const struct site_run *run = context;
    return site_presenter_say(run->presenter, run_clock_now_ms(run->clock), message);
}

static enum run_outcome work(struct site_run *run, const struct options *options) {
    struct spool *spool = spool_open(STDOUT_FILENO);
    const struct run_address address = {options->plan_path, options->address.state_dir,
                                        run->log.controller.overrides};
    struct site_presenter *presenter =
        site_presenter_new(&(struct presenter_options){.form = attend_form(options),
                                                       .has_colour = output_has_colour(),
                                                       .address = address,
                                                       .write = spool_write,
                                                       .write_context = spool},
                           &run->log, run->first_own_entry);
    request_divert_warnings(say_in_view, run);
    const enum run_outcome outcome = site_run_work(run, presenter);
    request_divert_warnings(NULL, NULL);
    spool_keep_all(spool);
    site_status_finish(presenter, &run->log, &address);
    attend_close_spool(spool);
    site_presenter_free(presenter);
    return outcome;
}

static int attend(struct site_run *run, const struct options *options, struct error *err) {
    run->approver = approver_at_terminal();
    run->warnings_about = request_warnings_about;
    if (site_run_prepare(run, err) != 0) return -1;
    uv_signal_t *signals[COUNT_OF(watched_signals)];
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        signals[i] = loop_signal_new(run->session.lock.session.around.loop, watched_signals[i],
                                     on_signal, run);
    const int status = begin(run, options, err) == 0 ? attend_exit_status(work(run, options)) : -1;
    for (size_t i = 0; i < COUNT_OF(signals); i++) loop_handle_free(signals[i]);
    return status;
}

static int take_up(const struct options *options, const struct run_request *request,
                   enum job_kind kind, bool keeps_pause, struct error *err) {
    struct site_run run = {.kind = kind, .keeps_pause = keeps_pause};
    int status = site_run_open(&run, request, kind == JOB_ABORT ? "abort" : "resume", err);
    if (status == 0) status = attend(&run, options, err);
    site_run_close(&run);
    return status;
}

int attend_stopped_site(const struct options *options, enum job_kind kind, struct error *err) {
    return take_up(options, &options->request, kind, false, err);
}

enum { GO_ON = -2 };

/* --if-unfinished, once the new run has passed all that needs no lock. A runbook that is run again
 * only finishes its own run. Returns GO_ON if the new run is to follow. */
static int see_to_unfinished(struct site_run *run, const struct options *options,
                             struct error *err) {
    const struct run_request *asked = &options->request;
    struct site_log log = {0};
    if (asked->if_unfinished == UNFINISHED_FAILS || !site_run_find_unfinished(run, &log))
        return GO_ON;
    const bool aborts = asked->if_unfinished == UNFINISHED_ABORTS || log.is_aborted;
    const bool is_same = text_equal(log.header.command_digest, site_run_command_digest(run));
    const struct run_setup before = {.mode = log.header.mode,
                                     .only_stopped = log.header.only_stopped};
    site_log_free(&log);
    if (!asked->is_confirmed)
        return error_set(err, ERROR_INPUT, "add --yes, or first resume or abort the run yourself",
                         "on a site, --if-unfinished acts before anyone could be asked");
    if (!aborts && policy_check_unattended(&before, asked, err) != 0) return -1;
    struct run_request request = *asked;
    request.fleets = (struct text_list){0};
    request.selection =
        (struct selection){.excluded = is_same ? asked->selection.excluded : request.fleets};
    if (!is_same) request.broken = request.waivers = request.overrides = request.fleets;
    if (!is_same) request.overrides = options->address.overrides;
    const int status = take_up(options, &request, aborts ? JOB_ABORT : JOB_RESUME, true, err);
    if (aborts) return status == EXIT_ABORTED ? GO_ON : status;
    return status == EXIT_DONE && !is_same && !asked->expected_run_digest ? GO_ON : status;
}

static int dry_run(const struct options *options, enum run_mode mode, const char *command,
                   struct error *err) {
    struct site_session session = {0};
    int status = site_session_open(&session, &options->request, command, err);
    if (status == 0) status = site_selection_load(&session, mode, command, err);
    if (status == 0) status = policy_check_plan(&options->request, session.digest, err);
    if (status == 0) {
        site_session_arrange(&session, mode);
        status = site_forecast_show(&session, mode, option_given(options, FLAG_JSON), err);
    }
    site_session_close(&session);
    return status;
}

int attend_new_site_run(const struct options *options, enum run_mode mode, const char *command,
                        struct error *err) {
    if (option_given(options, FLAG_DRY_RUN)) return dry_run(options, mode, command, err);
    struct site_run run = {.kind = JOB_NEW_RUN, .mode = mode};
    int status = site_run_open(&run, &options->request, command, err) == 0
                     ? see_to_unfinished(&run, options, err)
                     : -1;
    if (status == GO_ON) status = attend(&run, options, err);
    site_run_close(&run);
    return status;
}
