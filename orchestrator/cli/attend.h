/* attend.h: sees a job through at the command line: the loop, signals, questions and the display.
 */
#pragma once

#include "cli/command.h"
#include "cli/spool.h"
#include "run/job.h"

/* Each returns as a command's run does. The first takes a job whose fleet_lock is open. */
int attend_job(struct job *job, const struct options *options, struct error *err);
/* All of restart, recover or retire. */
int attend_new_run(const struct options *options, enum run_mode mode, struct error *err);

/* What a site's run shares with those. */
int attend_exit_status(enum run_outcome outcome);
enum presenter_form attend_form(const struct options *options);
/* At a second signal: the process exits in a moment, whatever it still waits for. */
void attend_allow_last_words(void);
void attend_close_spool(struct spool *spool);

struct detachment {
    char *log;
    int descriptor;
};

/* Before the run begins. Whether or not it succeeds, attend_detach must follow. */
int attend_open_log(struct detachment *it, const struct fleet_lock *fleet_lock, struct error *err);
/* Leaves the terminal, unless run_id is NULL since the run has not begun. */
void attend_detach(struct detachment *it, const char *run_id, const struct options *options);
