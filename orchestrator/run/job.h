/* job.h: all that one request comes to: a new run, a resume or an abort, or an unfinished run seen
 * to and then a new one. It makes each controller ready, and leaves the caller to start it. */
#pragma once

#include "run/controller.h"
#include "run/last_run.h"
#include "run/policy.h"

enum job_kind { JOB_NEW_RUN, JOB_RESUME, JOB_ABORT };

/* Whoever can be asked. The loop must run while they are, to keep a lease. */
struct approver {
    bool is_present;
    int (*confirm_run)(const struct controller *controller, struct error *err);
    /* Of a resumed run whose plan is not the one that it last read. */
    void (*show_change)(const struct controller *controller);
    bool (*agrees_to_change)(const struct controller *controller);
};

/* Set the first four, zero the rest, and open the fleet_lock. It must not move afterwards. */
struct job {
    enum job_kind kind;
    enum run_mode mode; /* Of a new run. */
    struct approver approver;
    bool is_in_site; /* The site loads its hosts, and keeps its lock from one controller to the
                        next. */

    struct fleet_lock fleet_lock;
    struct last_run last;
    struct controller controller;
    enum first_step first_step;
    bool has_begun;
    bool was_agreed_to; /* At the terminal. */
    bool has_new_run_to_come;
    enum run_outcome outcome; /* Once job_next has no more. */
};

/* Refuses a plan that lacks what the new run would call. */
int job_check_plan(const struct job *job, struct error *err);
/* Takes the locks, unless it has them, and finds the last run. job_next does that too. */
int job_take_fleet(struct job *job, struct error *err);
/* Takes the fleet, or closes the controller before, and runs the loop until the next is ready to
 * begin. *next is NULL when there is no more. */
int job_next(struct job *job, struct controller **next, struct error *err);
/* In place of that: makes the job's controller ready, with a forecast and without the lock. */
int job_dry_run(struct job *job, struct error *err);
/* Its two halves, for a caller that has loaded the fleet and wants every finding. The second
 * refuses the run if there is a fault among them. */
int job_review(struct job *job, struct findings *findings, struct error *err);
int job_forecast(struct job *job, const struct findings *findings, struct error *err);
/* Closes the controller, so that job_next begins anew, perhaps as another kind. */
void job_start_over(struct job *job);
void job_close(struct job *job);
