#include "run/job.h"

#include "run/new_run.h"
#include "run/resumed_run.h"

int job_check_plan(const struct job *job, struct error *err) {
    const struct session *session = &job->fleet_lock.session;
    if (job->mode == MODE_RETIRE && !session->plan->stop) {
        return error_at(err, session->plan->place, "add a stop call beside restart",
                        "the plan does not say how to stop a host");
    }
    return 0;
}

static int load_fleet(struct job *job, struct error *err) {
    struct session *session = &job->fleet_lock.session;
    if (job_check_plan(job, err) != 0) return -1;
    return job->is_in_site ? 0 : session_load_live_fleet(session, job->mode == MODE_RECOVER, err);
}

int job_take_fleet(struct job *job, struct error *err) {
    last_run_free(&job->last);
    if (!job->fleet_lock.lock && fleet_lock_take(&job->fleet_lock, LOCK_TO_CONTROL, 0, err) != 0)
        return -1;
    return last_run_find(&job->fleet_lock, &job->last, err);
}

static bool is_confirmed(const struct job *job) {
    return job->was_agreed_to || job->fleet_lock.session.request->is_confirmed;
}

static int ask(struct job *job, struct error *err) {
    forecasting_take(&job->controller);
    if (job->approver.confirm_run(&job->controller, err) != 0) return -1;
    job->was_agreed_to = true;
    return 0;
}

static int prepare_new_run(struct job *job, struct error *err) {
    struct controller *controller = &job->controller;
    if (new_run_prepare(job, err) != 0) return -1;
    forecasting_prepare(controller);
    /* The engine needs every view, and the answer may have been long in coming. */
    if (!is_confirmed(job) &&
        (ask(job, err) != 0 || balancers_preflight(controller->balancers, err) != 0))
        return -1;
    return new_run_name(controller, err);
}

static void unselect_shared_hosts(struct session *session, const struct run_setup *setup) {
    for (host_id host = 0; host < session->fleet.host_count; host++) {
        host_id same = fleet_find_host(setup->fleet, session->fleet.hosts[host].name);
        if (!session->selected[host] || same == NO_HOST || !setup->hosts[same].is_selected)
            continue;
        session->selected[host] = false;
        session->selected_count--;
    }
}

/* A runbook that is run again finishes its own run, and starts another only for hosts that the
 * unfinished one never had. */
static int resume_first(struct job *job, struct error *err) {
    struct session *session = &job->fleet_lock.session;
    const struct run_setup *setup = &job->controller.header.setup;
    if (resumed_run_prepare(job, TURN_UNATTENDED_RESUME, err) != 0) return -1;
    if (policy_is_same_command(setup, job->mode, session->request))
        unselect_shared_hosts(session, setup);
    job->has_new_run_to_come =
        session->selected_count > 0 && !session->request->expected_run_digest;
    struct controller trial = {0};
    int status = job->has_new_run_to_come ? new_run_arrange(job, &trial, err) : 0;
    controller_close(&trial);
    return status;
}

/* An abort cannot be taken back, so the run that is to follow it has to pass, and be agreed to,
 * first. */
static int rehearse_new_run(struct job *job, struct error *err) {
    if (new_run_prepare(job, err) != 0) return -1;
    if (!is_confirmed(job)) {
        job->controller.request->say("run %s is unfinished, and will be aborted first",
                                     job->last.id.text);
        forecasting_prepare(&job->controller);
        if (ask(job, err) != 0) return -1;
    }
    controller_close(&job->controller);
    return 0;
}

static int abort_first(struct job *job, struct error *err) {
    if (rehearse_new_run(job, err) != 0 || resumed_run_prepare_abort(job, err) != 0) return -1;
    job->has_new_run_to_come = job->controller.fleet_lock != NULL;
    return job->has_new_run_to_come ? 0 : prepare_new_run(job, err);
}

static int begin_new_run(struct job *job, struct error *err) {
    const struct run_request *request = job->fleet_lock.session.request;
    const struct last_run *last = &job->last;
    if (load_fleet(job, err) != 0 || job_take_fleet(job, err) != 0) return -1;
    job->first_step = policy_first_step(last->ending, last->has_left, request->if_unfinished);
    if (job->first_step == FIRST_REFUSE) return last_run_refuse(last, err);
    if (!request->is_confirmed && !job->approver.is_present) {
        return error_set(err, ERROR_INPUT, "add --yes; --dry-run shows what the run would do",
                         "there is no terminal to confirm the run at; nothing was changed");
    }
    if (job->first_step == FIRST_RESUME) return resume_first(job, err);
    if (job->first_step == FIRST_ABORT) return abort_first(job, err);
    if (last->ending.is_unfinished)
        request->warn("%s, and may still be going on there", last->departure.cause);
    return prepare_new_run(job, err);
}

static int begin_resume(struct job *job, struct error *err) {
    const struct last_run *last = &job->last;
    if (job_take_fleet(job, err) != 0) return -1;
    bool has_failures = last->ending.has_ended && last->ending.outcome == RUN_FAILED;
    bool retries = has_failures && job->fleet_lock.session.request->retries_failed;
    if (!retries && last_run_require_unfinished(&job->fleet_lock, last, err) != 0) {
        return has_failures ? error_remedy(err, "add --retry-failed to try its failed hosts again")
                            : -1;
    }
    return resumed_run_prepare(job, TURN_RESUME, err);
}

static int begin_abort(struct job *job, struct error *err) {
    if (job_take_fleet(job, err) != 0) return -1;
    if (last_run_require_unfinished(&job->fleet_lock, &job->last, err) != 0) return -1;
    job->outcome = RUN_ABORTED;
    return resumed_run_prepare_abort(job, err);
}

static int go_on(struct job *job, struct error *err) {
    const bool was_interrupted = job->controller.was_interrupted;
    job->outcome = job->controller.end.outcome;
    controller_close(&job->controller);
    if (!job->has_new_run_to_come) return 0;
    job->has_new_run_to_come = job->last.ending.is_unfinished = false;
    if (policy_may_follow(job->first_step, job->outcome, was_interrupted))
        return prepare_new_run(job, err);
    if (was_interrupted) job->outcome = RUN_INTERRUPTED;
    return 0;
}

int job_next(struct job *job, struct controller **next, struct error *err) {
    static int (*const begin[])(struct job *, struct error *) = {
        [JOB_NEW_RUN] = begin_new_run, [JOB_RESUME] = begin_resume, [JOB_ABORT] = begin_abort};
    int status = job->has_begun ? go_on(job, err) : begin[job->kind](job, err);
    job->has_begun = true;
    job->controller.keeps_fleet_lock = job->has_new_run_to_come || job->is_in_site;
    *next = status == 0 && job->controller.fleet_lock ? &job->controller : NULL;
    return status;
}

/* A dry run takes no lock and is never turned away, but says what would turn the real one away. */
static void warn_of_obstacles(struct job *job) {
    const struct fleet_lock *fleet_lock = &job->fleet_lock;
    const struct run_request *request = fleet_lock->session.request;
    const struct last_run *last = &job->last;
    struct holder holder;
    if (file_lock_holder(fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock), &holder) !=
        LOCK_IS_FREE) {
        request->warn("the fleet's lock is held; unless that is yours, a run would exit 4");
    } else if (policy_first_step(last->ending, last->has_left, request->if_unfinished) ==
               FIRST_REFUSE) {
        request->warn("run %s is unfinished, and has to be resumed or aborted first",
                      last->id.text);
    } else if (last->ending.is_unfinished && !last->has_left) {
        request->warn("run %s is unfinished, and would be %s first; the forecast leaves that out",
                      last->id.text,
                      request->if_unfinished == UNFINISHED_ABORTS ? "aborted" : "resumed");
    }
}

int job_review(struct job *job, struct findings *findings, struct error *err) {
    struct error ignored;
    last_run_free(&job->last);
    (void)last_run_find_here(&job->fleet_lock, &job->last, &ignored);
    return new_run_review(job, findings, err);
}

int job_forecast(struct job *job, const struct findings *findings, struct error *err) {
    if (new_run_approve(job, findings, err) != 0) return -1;
    if (!job->fleet_lock.lock) warn_of_obstacles(job);
    forecasting_prepare(&job->controller);
    forecasting_take(&job->controller);
    return 0;
}

int job_dry_run(struct job *job, struct error *err) {
    struct findings findings = {0};
    int rc = load_fleet(job, err);
    if (rc == 0) rc = job_review(job, &findings, err);
    if (rc == 0) rc = job_forecast(job, &findings, err);
    findings_free(&findings);
    return rc;
}

void job_start_over(struct job *job) {
    controller_close(&job->controller);
    job->has_begun = false;
}

void job_close(struct job *job) {
    controller_close(&job->controller);
    last_run_free(&job->last);
    fleet_lock_close(&job->fleet_lock);
}
