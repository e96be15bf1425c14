/* attend.h: sees a job through at the command line: the loop, signals, questions and the display.
 */
#pragma once

#include "cli/command.h"
#include "run/job.h"

/* Each returns as a command's run does. The first takes a job whose fleet_lock is open. */
int attend_job(struct job *job, const struct options *options, struct error *err);
/* All of restart, recover or retire. */
int attend_new_run(const struct options *options, enum run_mode mode, struct error *err);
