/* attend_site.h: sees a site's run through at the command line. Each returns as a command's run
 * does. */
#pragma once

#include "cli/command.h"
#include "run/job.h"

/* All of restart, recover or retire, with its dry run. */
int attend_new_site_run(const struct options *options, enum run_mode mode, const char *command,
                        struct error *err);
/* A resume or an abort of a run that has no controller. */
int attend_stopped_site(const struct options *options, enum job_kind kind, struct error *err);
