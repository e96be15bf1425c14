#include "cli/new_run.h"

#include <unistd.h>

#include "check/preflight.h"
#include "cli/consent.h"
#include "cli/detach.h"
#include "cli/output.h"
#include "cli/resumed_run.h"
#include "cli/views/forecast_view.h"
#include "model/names.h"

struct request {
    enum run_mode mode;
    enum if_unfinished if_unfinished;
    int64_t finish_by_ms;
};

int finish_by_parse(const struct options *options, int64_t *time_ms, struct error *err) {
    const char *text = option_value(options, FLAG_FINISH_BY);
    int64_t now_ms = clock_wall_ms();
    if (!text) return 0;
    if (duration_parse(text, time_ms, err) == 0) {
        *time_ms += now_ms;
    } else if (time_parse(text, time_ms, err) != 0) {
        return error_set(err, ERROR_INPUT, "write a time such as 2020-11-25T18:00:00Z, or 2h",
                         "--finish-by '%s' is neither a time nor a duration", text);
    }
    if (*time_ms > now_ms) return 0;
    return error_set(err, ERROR_INPUT, "give a later time; one without a zone is UTC",
                     "--finish-by %s has already passed", text);
}

static int arrange(struct controller *controller, const struct request *request,
                   struct error *err) {
    struct session *session = &controller->fleet_lock->session;
    const struct fleet *fleet = &session->fleet;
    struct run_host *hosts = arena_new(&controller->arena, fleet->host_count, sizeof *hosts);
    struct run_cell *cells = arena_new(&controller->arena, fleet->cell_count, sizeof *cells);
    struct run_setup *setup = &controller->header.setup;
    if (custody_load(fleet_lock_dir(controller->fleet_lock), controller->plan->name,
                     &controller->custody, err) != 0) {
        return -1;
    }
    custody_apply(controller->custody, fleet, hosts, cells);
    for (host_id host = 0; host < fleet->host_count; host++) {
        hosts[host].is_selected = session->selected[host];
        if (hosts[host].memo) hosts[host].memo = arena_text(&controller->arena, hosts[host].memo);
    }
    if (plan_arrange_run(controller->plan, fleet, request->mode, hosts, cells, setup, err) != 0) {
        return -1;
    }
    setup->adopts = option_given(session->options, FLAG_ADOPT);
    setup->finish_by_ms = request->finish_by_ms;
    setup->seed = (uint64_t)clock_wall_ms() ^ (uint64_t)getpid();
    return 0;
}

static int name_run(struct controller *controller, struct error *err) {
    struct run_list earlier = {0};
    int status = store_list_runs(fleet_lock_dir(controller->fleet_lock), controller->plan->name,
                                 &earlier, err);
    struct journal_header *header = &controller->header;
    header->controller = controller_record(controller, clock_wall_ms());
    header->run_id =
        arena_text(&controller->arena, store_new_run_id(&earlier, header->controller.time_ms).text);
    header->plan_name = controller->plan->name;
    header->soak_ms = plan_pace(controller->plan, header->setup.mode)->soak_ms;
    run_list_free(&earlier);
    return status;
}

static int prepare(struct controller *controller, struct fleet_lock *fleet_lock,
                   const struct request *request, struct error *err) {
    struct session *session = &fleet_lock->session;
    controller_open(controller, fleet_lock, session->plan, session->options->flags[FLAG_SET],
                    &session->fleet);
    if (arrange(controller, request, err) != 0 || controller_check_flags(controller, err) != 0)
        return -1;
    if (option_given(session->options, FLAG_OFFLINE))
        return balancers_open(controller->plan, &controller->around, &controller->balancers, err);
    if (controller_preflight(controller, err) != 0) return -1;
    return preflight_run(controller->plan, &controller->around, &controller->header.setup,
                         session->options->flags[FLAG_WAIVE], err);
}

static int begin(struct fleet_lock *fleet_lock, const struct request *request, struct error *err) {
    const bool will_ask = !option_given(fleet_lock->session.options, FLAG_YES);
    struct controller controller = {0};
    struct forecasting forecasting = {0};
    int status = prepare(&controller, fleet_lock, request, err);
    if (status == 0)
        forecasting_take(&forecasting, &controller,
                         will_ask ? FORECASTING_FULL : FORECASTING_BRIEF);
    if (status == 0 && will_ask) forecast_show_briefly(&forecasting);
    if (status == 0) status = consent_to_run(&fleet_lock->session, &controller.header.setup, err);
    /* The engine needs every view, and the answer may have been long in coming. */
    if (status == 0 && will_ask) status = balancers_preflight(controller.balancers, err);
    if (status == 0) status = name_run(&controller, err);
    forecasting.for_journal.time_ms = controller.header.controller.time_ms;
    if (status == 0) status = controller_work(&controller, err);
    forecasting_free(&forecasting);
    controller_close(&controller);
    return status;
}

/* A dry run takes no lock and is never turned away, but says what would turn the real one away. */
static void warn_of_obstacles(const struct fleet_lock *fleet_lock) {
    struct holder holder;
    struct last_run last = {0};
    struct error ignored;
    if (file_lock_holder(fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock), &holder) !=
        LOCK_IS_FREE) {
        output_warning("the fleet's lock is held; unless that is yours, a run would exit 4");
    } else if (last_run_find_here(fleet_lock, &last, &ignored) == 0 && last.ending.is_unfinished &&
               !last.has_left) {
        output_warning("run %s is unfinished, and has to be resumed or aborted first",
                       last.id.text);
    }
    last_run_free(&last);
}

static int dry_run(struct fleet_lock *fleet_lock, const struct request *request,
                   struct error *err) {
    const struct options *options = fleet_lock->session.options;
    struct controller controller = {0};
    struct forecasting forecasting = {0};
    int status = consent_check_digest(options, fleet_lock->session.plan->digest, err);
    if (status == 0) status = prepare(&controller, fleet_lock, request, err);
    if (status == 0) {
        warn_of_obstacles(fleet_lock);
        forecasting_take(&forecasting, &controller,
                         option_given(options, FLAG_OFFLINE) ? FORECASTING_OFFLINE
                                                             : FORECASTING_FULL);
        status = forecast_show(&forecasting, &controller);
    }
    forecasting_free(&forecasting);
    controller_close(&controller);
    return status;
}

/* A runbook that is run again finishes its own run, and starts another only for hosts that the
 * unfinished one never had. */
static int resume_first(struct fleet_lock *fleet_lock, const struct last_run *last,
                        const struct request *request, struct error *err) {
    int status = resumed_run_before(fleet_lock, last, request->mode, err);
    if (status != EXIT_DONE || fleet_lock->session.selected_count == 0) return status;
    return begin(fleet_lock, request, err);
}

static int hold_and_run(struct fleet_lock *fleet_lock, struct last_run *last,
                        const struct request *request, struct error *err) {
    const struct options *options = fleet_lock->session.options;
    if (fleet_lock_take(fleet_lock, LOCK_TO_CONTROL, 0, err) != 0) return -1;
    if (last_run_find(fleet_lock, last, err) != 0) return -1;
    bool is_in_the_way = last->ending.is_unfinished && !last->has_left;
    if (is_in_the_way && request->if_unfinished == UNFINISHED_FAILS) {
        return last_run_refuse(last, err);
    }
    if (consent_check_possible(options, err) != 0) return -1;
    if (is_in_the_way && request->if_unfinished == UNFINISHED_RESUMES) {
        return resume_first(fleet_lock, last, request, err);
    }
    if (consent_check_digest(options, fleet_lock->session.plan->digest, err) != 0) return -1;
    if (is_in_the_way) {
        int status = resumed_run_abort(fleet_lock, last, true, err);
        if (status != EXIT_ABORTED) return status;
    } else if (last->ending.is_unfinished) {
        output_warning("%s, and may still be going on there", last->departure.cause);
    }
    return begin(fleet_lock, request, err);
}

static int check_retirement(const struct session *session, enum run_mode mode, struct error *err) {
    if (mode != MODE_RETIRE || session->plan->stop) return 0;
    return error_at(err, session->plan->place, "add a stop call beside restart",
                    "the plan does not say how to stop a host");
}

int new_run(const struct options *options, enum run_mode mode, struct error *err) {
    struct request request = {.mode = mode, .if_unfinished = options->choices[FLAG_IF_UNFINISHED]};
    if (finish_by_parse(options, &request.finish_by_ms, err) != 0) return -1;
    const bool is_dry = option_given(options, FLAG_DRY_RUN);
    if (option_given(options, FLAG_OFFLINE) && !is_dry) {
        return error_set(err, ERROR_INPUT, "add --dry-run", "--offline is for a dry run");
    }
    if (!is_dry && detach_prepare(options, err) != 0) return -1;
    struct fleet_lock fleet_lock = {0};
    struct last_run last = {0};
    const char *command = run_mode_names[mode == MODE_UNRETIRE ? MODE_RETIRE : mode];
    int status = fleet_lock_open(&fleet_lock, options, command, err);
    if (status == 0) status = check_retirement(&fleet_lock.session, mode, err);
    if (status == 0) status = session_load_fleet(&fleet_lock.session, err);
    if (status == 0)
        status = is_dry ? dry_run(&fleet_lock, &request, err)
                        : hold_and_run(&fleet_lock, &last, &request, err);
    last_run_free(&last);
    fleet_lock_close(&fleet_lock);
    return status;
}
