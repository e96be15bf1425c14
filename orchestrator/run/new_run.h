/* new_run.h: makes a controller ready for a job's new run, which has no journal yet. Nothing is
 * changed. */
#pragma once

#include "run/job.h"

/* Opens the controller, and arranges the run. Refuses all that can be told without the fleet. */
int new_run_arrange(struct job *job, struct controller *controller, struct error *err);
/* Does that for the job's own controller, and then checks the run against the fleet. */
int new_run_prepare(struct job *job, struct error *err);
/* Gives it an id and a time: the last step before it begins. */
int new_run_name(struct controller *controller, struct error *err);
