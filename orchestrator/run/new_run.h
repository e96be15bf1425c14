/* new_run.h: makes a controller ready for a job's new run, which has no journal yet. Nothing is
 * changed. */
#pragma once

#include "run/job.h"

/* Opens the controller, and arranges the run. Refuses all that can be told without the fleet. */
int new_run_arrange(struct job *job, struct controller *controller, struct error *err);
/* Does that for the job's own controller, and then checks the run against the fleet. */
int new_run_prepare(struct job *job, struct error *err);
/* Its two halves. The first fails only if there is no run to review; the second, for any fault. */
int new_run_review(struct job *job, struct findings *findings, struct error *err);
int new_run_approve(struct job *job, const struct findings *findings, struct error *err);
/* Gives it an id and a time: the last step before it begins. */
int new_run_name(struct controller *controller, struct error *err);
