/* resumed_run.h: makes a job's controller ready to take up its last run from the journal. */
#pragma once

#include "run/job.h"

int resumed_run_prepare(struct job *job, enum turn turn, struct error *err);
/* To put back what can safely be put back. Where the journal is damaged or the fleet cannot be
 * reached it will change nothing, and leave what is out in custody for the next run. A file that is
 * no journal at all is set aside at once, and the controller is left empty. */
int resumed_run_prepare_abort(struct job *job, struct error *err);
