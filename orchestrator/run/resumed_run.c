#include "run/resumed_run.h"

#include <stdio.h>

#include "adapters/table.h"
#include "live/loop.h"
#include "model/match.h"
#include "plan/control_plan.h"
#include "run/journal_labels.h"
#include "run/selection.h"

static int read_past(struct job *job, enum journal_rigour rigour, struct error *err) {
    struct controller *controller = &job->controller;
    struct past_run *past = &controller->past;
    past_run_free(past);
    if (!controller->custody &&
        custody_load(fleet_lock_dir(&job->fleet_lock), fleet_lock_name(&job->fleet_lock),
                     &controller->custody, err) != 0) {
        return -1;
    }
    past->custody = controller->custody;
    if (past_run_read(past, job->last.path.bytes, NULL, rigour, err) != 0) return -1;
    controller->past_fleet = *past->header->setup.fleet;
    controller->header = *past->header;
    controller->header.setup.fleet = &controller->past_fleet;
    controller->header.setup.finish_by_ms = past->controller.finish_by_ms;
    controller->header.setup.adopts = past->controller.adopts;
    return 0;
}

static int load_plan(struct job *job, struct error *err) {
    struct controller *controller = &job->controller;
    const struct session *session = &job->fleet_lock.session;
    struct text_list overrides = past_run_override(&controller->past, session->request->overrides);
    if (plan_load(session->request->plan_path, overrides, adapters_all(), &controller->past_plan,
                  err) != 0)
        return -1;
    const struct plan *plan = controller->past_plan;
    if (plan->lock && !session->plan->lock) {
        return error_set(err, ERROR_INPUT, "give the same --set for lock again",
                         "the run's lease was configured on its command line");
    }
    controller_open(controller, &job->fleet_lock, plan, overrides, &controller->past_fleet);
    if (controller->header.setup.mode != MODE_RETIRE || plan->stop) return 0;
    return error_at(err, plan->place, "put its stop call back",
                    "the plan no longer says how to stop a host");
}

static void take_listed_labels(struct host *host, const struct fleet *inventory,
                               struct arena *arena) {
    const struct host *listing = fleet_find_listing(inventory, host->name);
    if (listing) host->labels = listing->labels;
    if (host->alias_count == 0) return;
    struct host *aliases = arena_new(arena, host->alias_count, sizeof *aliases);
    for (uint32_t i = 0; i < host->alias_count; i++) {
        aliases[i] = host->aliases[i];
        take_listed_labels(&aliases[i], inventory, arena);
    }
    host->aliases = aliases;
}

/* The inventory may be down, so it is asked only for labels that the journal lacks. */
static int complete_labels(struct controller *controller, struct error *err) {
    struct session *session = &controller->fleet_lock->session;
    struct fleet *fleet = &controller->past_fleet;
    if (!journal_labels_are_missed(controller->plan, controller->header.labels_left_out) &&
        plan_check_names(controller->plan, fleet, err) == 0)
        return 0;
    if (!session->selected && session_load_inventory(session, err) != 0) return -1;
    struct host *hosts = arena_new(&controller->arena, fleet->host_count, sizeof *hosts);
    for (host_id host = 0; host < fleet->host_count; host++) {
        hosts[host] = fleet->hosts[host];
        take_listed_labels(&hosts[host], &session->fleet, &controller->arena);
    }
    fleet->hosts = hosts;
    return plan_check_names(controller->plan, fleet, err);
}

static int take_up(struct job *job, enum turn turn, struct error *err) {
    job->controller.turn = turn;
    if (read_past(job, JOURNAL_STRICT, err) != 0 || load_plan(job, err) != 0) return -1;
    return complete_labels(&job->controller, err);
}

static int check_origin(const struct controller *controller, struct error *err) {
    const struct inventory_ops *ops = controller->around.inventory->adapter->ops;
    return ops->check_origin ? ops->check_origin(&controller->around, err) : 0;
}

/* What the operator has just typed with --set needs no further consent. */
static bool has_file_changed(const struct controller *controller) {
    const struct journal_controller *before = &controller->past.controller;
    if (text_equal(controller->plan->digest, before->plan_digest)) return false;
    struct plan *plan = NULL;
    struct error err;
    bool is_same =
        plan_load(controller->plan->path, before->overrides, adapters_all(), &plan, &err) == 0 &&
        text_equal(plan->digest, before->plan_digest);
    plan_free(plan);
    return !is_same;
}

static int agree_on_plan(const struct job *job, struct error *err) {
    const struct controller *controller = &job->controller;
    const struct plan *plan = controller->plan;
    if (!text_equal(plan->digest, controller->past.controller.plan_digest))
        job->approver.show_change(controller);
    if (controller->request->expected_plan_digest || !has_file_changed(controller))
        return policy_check_plan(controller->request, plan->digest, err);
    if (job->approver.is_present && job->approver.agrees_to_change(controller)) return 0;
    error_set(err, ERROR_INPUT, "", "the change to %s has not been agreed to", plan->path);
    return error_remedy(err, "put the plan back as it was, or agree with --expect-plan %s",
                        plan->digest);
}

static void wait_out_calls(struct job *job) {
    struct controller *controller = &job->controller;
    const struct past_run *past = &controller->past;
    const struct plan *plan = controller->plan;
    if (!job->last.was_taken_over) return;
    controller->notice = arena_format(&controller->arena, "taken over from %s on %s",
                                      past->controller.operator_name, past->controller.machine);
    const struct silent_controller before = {
        .ending = past->ending,
        .last_record_ms = past->last_ms,
        .lease_ttl_ms = plan->lock ? plan->lock->ttl_ms : 0,
        .longest_call_ms = plan_longest_call_ms(plan, controller->header.setup.mode),
    };
    int64_t wait_ms = policy_takeover_wait_ms(before, clock_wall_ms());
    if (wait_ms == 0) return;
    controller->request->say("waiting %s, the plan's longest call, for whatever %s may have begun",
                             duration_text(wait_ms).text, past->controller.machine);
    loop_run_for(controller->around.loop, wait_ms);
}

static int take_hosts_as_typed(struct controller *controller, struct error *err) {
    const struct run_setup *setup = &controller->header.setup;
    const uint32_t count = setup->fleet->host_count;
    bool *selected = arena_new(&controller->arena, count, sizeof *selected);
    bool *marks = arena_new(&controller->arena, count, sizeof *marks);
    for (host_id host = 0; host < count; host++) selected[host] = setup->hosts[host].is_selected;
    if (selection_mark_broken(controller->request->broken, setup->fleet, selected, marks, err) != 0)
        return -1;
    controller->broken = controller_own_hosts(controller, setup->fleet, marks);
    controller->skipped = controller->request->selection.excluded;
    return 0;
}

/* The request was meant for a new run, so the hosts that it names are the inventory's. */
static int stand_in_for_new_run(struct job *job, struct error *err) {
    struct controller *controller = &job->controller;
    const struct session *session = &job->fleet_lock.session;
    const struct run_setup *setup = &controller->header.setup;
    if (policy_check_unattended(setup, controller->request, err) != 0) return -1;
    if (policy_is_same_command(setup, job->mode, controller->request))
        controller->broken = controller_own_hosts(controller, &session->fleet, session->broken);
    bool *excluded = arena_new(&controller->arena, session->fleet.host_count, sizeof *excluded);
    const struct text_list sets = controller->request->selection.excluded;
    for (size_t i = 0; i < sets.count; i++) {
        if (match_host_set(&session->fleet, sets.items[i], excluded, err) != 0) return -1;
    }
    controller->skipped = controller_own_hosts(controller, &session->fleet, excluded);
    if (policy_check_run(controller->request, controller_run_digest(controller), err) == 0)
        return 0;
    return error_set(err, ERROR_UNFINISHED,
                     "`relight resume PLAN` continues it, and `relight abort PLAN` closes it",
                     "run %s is unfinished, and is not the run that --expect-run names",
                     job->last.id.text);
}

static int read_balancers(struct controller *controller, struct error *err) {
    if (controller_open_balancers(controller, err) != 0) return -1;
    return balancers_preflight(controller->balancers, err);
}

int resumed_run_prepare(struct job *job, enum turn turn, struct error *err) {
    struct controller *controller = &job->controller;
    struct run_setup *setup = &controller->header.setup;
    if (take_up(job, turn, err) != 0 || check_origin(controller, err) != 0) return -1;
    setup->finish_by_ms =
        policy_finish_by_ms(controller->request->finish_by_ms, setup->finish_by_ms,
                            controller->past.ending, clock_wall_ms());
    setup->adopts = setup->adopts || controller->request->adopts;
    if ((turn == TURN_RESUME ? take_hosts_as_typed(controller, err)
                             : stand_in_for_new_run(job, err)) != 0)
        return -1;
    if (controller_check_acts(controller, err) != 0 || agree_on_plan(job, err) != 0 ||
        read_balancers(controller, err) != 0) {
        return -1;
    }
    wait_out_calls(job);
    return 0;
}

/* With no first line there is no run to close, so the file is only put out of the way. */
static int set_aside(struct job *job, struct error *err) {
    struct text aside = {0};
    text_add_format(&aside, "%s.damaged", job->last.path.bytes);
    int status = rename(job->last.path.bytes, aside.bytes);
    if (status == 0) {
        job->fleet_lock.session.request->warn(
            "%s; it is now %s. Nothing was changed: look for hosts that the run left "
            "out of service, and take them back with `relight recover --adopt`",
            err->cause, aside.bytes);
    }
    text_free(&aside);
    controller_close(&job->controller);
    return status;
}

static int prepare_to_close(struct job *job, struct error *err) {
    struct controller *controller = &job->controller;
    const struct session *session = &job->fleet_lock.session;
    if (!controller->custody) return -1;
    controller->turn = TURN_CLOSE;
    controller->notice =
        arena_format(&controller->arena, "nothing can be put back: %s", err->cause);
    if (!controller->header.run_id && read_past(job, JOURNAL_SALVAGE, err) != 0) {
        return err->kind == ERROR_INPUT ? set_aside(job, err) : -1;
    }
    if (!controller->plan) {
        controller_open(controller, &job->fleet_lock, session->plan, session->request->overrides,
                        &controller->past_fleet);
    }
    return 0;
}

int resumed_run_prepare_abort(struct job *job, struct error *err) {
    struct controller *controller = &job->controller;
    if (take_up(job, TURN_ABORT, err) != 0) return prepare_to_close(job, err);
    if (check_origin(controller, err) != 0) return -1;
    if (read_balancers(controller, err) != 0) return prepare_to_close(job, err);
    if (has_file_changed(controller)) job->approver.show_change(controller);
    wait_out_calls(job);
    return 0;
}
