#include "run/new_run.h"

#include <unistd.h>

#include "check/preflight.h"
#include "run/journal_labels.h"
#include "run/other_accounts.h"
#include "run/selection.h"
#include "run/skip_if.h"

/* What a run that died holds out is only in its journal so far. */
static int load_custody(const struct job *job, struct controller *controller, struct error *err) {
    if (custody_load(fleet_lock_dir(&job->fleet_lock), controller->plan->name, &controller->custody,
                     err) != 0)
        return -1;
    if (!job->last.ending.is_unfinished || job->last.has_left) return 0;
    struct past_run past = {.custody = controller->custody};
    struct error ignored;
    (void)past_run_read(&past, job->last.path.bytes, NULL, JOURNAL_SALVAGE, &ignored);
    past_run_free(&past);
    return 0;
}

static int arrange(struct controller *controller, enum run_mode mode, struct error *err) {
    struct session *session = &controller->fleet_lock->session;
    const struct fleet *fleet = &session->fleet;
    struct run_host *hosts = arena_new(&controller->arena, fleet->host_count, sizeof *hosts);
    struct run_cell *cells = arena_new(&controller->arena, fleet->cell_count, sizeof *cells);
    struct run_setup *setup = &controller->header.setup;

    custody_apply(controller->custody, fleet, hosts, cells);
    for (host_id host = 0; host < fleet->host_count; host++) {
        hosts[host].is_selected = session->selected[host];
        if (hosts[host].memo) hosts[host].memo = arena_text(&controller->arena, hosts[host].memo);
    }
    if (mode == MODE_RESTART) skip_if_apply(session, hosts);
    if (plan_arrange_run(controller->plan, fleet, mode, hosts, cells, setup, err) != 0) {
        return -1;
    }
    setup->only_stopped = controller->request->only_stopped;
    setup->adopts = controller->request->adopts;
    setup->finish_by_ms = controller->request->finish_by_ms;
    setup->seed = (uint64_t)clock_wall_ms() ^ (uint64_t)getpid();
    return 0;
}

int new_run_name(struct controller *controller, struct error *err) {
    struct run_list earlier = {0};
    int status = store_list_runs(fleet_lock_dir(controller->fleet_lock), controller->plan->name,
                                 &earlier, err);
    struct journal_header *header = &controller->header;
    header->controller = controller_record(controller, clock_wall_ms());
    header->run_id =
        arena_text(&controller->arena, store_new_run_id(&earlier, header->controller.time_ms).text);
    header->plan_name = controller->plan->name;
    header->labels_left_out =
        journal_labels_left_out(controller->plan, header->setup.fleet, &controller->arena);
    header->soak_ms = plan_pace(controller->plan, header->setup.mode)->soak_ms;
    controller->forecasting.for_journal.time_ms = header->controller.time_ms;
    run_list_free(&earlier);
    return status;
}

int new_run_arrange(struct job *job, struct controller *controller, struct error *err) {
    struct fleet_lock *fleet_lock = &job->fleet_lock;
    const struct session *session = &fleet_lock->session;
    if (policy_check_plan(session->request, session->plan->digest, err) != 0) return -1;
    if (other_accounts_heed(fleet_lock, err) != 0) return -1;
    controller_open(controller, fleet_lock, session->plan, session->request->overrides,
                    &session->fleet);
    if (load_custody(job, controller, err) != 0 || arrange(controller, job->mode, err) != 0)
        return -1;
    controller->broken = controller_own_hosts(controller, &session->fleet, session->broken);
    controller->run_digest = controller_run_digest(controller);
    if (controller_check_acts(controller, err) != 0) return -1;
    return policy_check_run(session->request, controller->run_digest, err);
}

static struct preflight preflight_of(const struct controller *controller) {
    return (struct preflight){
        controller->plan,      &controller->around,          &controller->header.setup,
        controller->balancers, controller->request->waivers, controller->broken};
}

int new_run_review(struct job *job, struct findings *findings, struct error *err) {
    struct controller *controller = &job->controller;
    if (new_run_arrange(job, controller, err) != 0 ||
        controller_open_balancers(controller, err) != 0)
        return -1;
    const struct preflight preflight = preflight_of(controller);
    if (!controller->request->is_offline) preflight_review(&preflight, findings);
    return 0;
}

int new_run_approve(struct job *job, const struct findings *findings, struct error *err) {
    const struct preflight preflight = preflight_of(&job->controller);
    if (findings_refuse(findings, err) != 0) return -1;
    return job->controller.request->is_offline ? 0 : preflight_try_readings(&preflight, err);
}

int new_run_prepare(struct job *job, struct error *err) {
    struct findings findings = {0};
    int rc = new_run_review(job, &findings, err);
    if (rc == 0) rc = new_run_approve(job, &findings, err);
    findings_free(&findings);
    return rc;
}
