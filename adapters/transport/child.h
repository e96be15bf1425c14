/* child.h: a program run for a job, whose stdout becomes the job's body. */
#pragma once

#include <sys/resource.h>

#include "adapters/transport/job.h"

/* wait_status is waitpid's. errors is the end of what it wrote to stderr. */
typedef void child_exit_fn(struct job *job, int wait_status, const struct text *errors);

/* Keeps track of every child until it has been reaped. */
struct nursery *nursery_open(struct transport *transport, struct rlimit descriptor_limit);
/* Runs a program that nobody listens to. */
void nursery_run_chore(struct nursery *nursery, char *const *arguments);
/* Waits, for a second or two at most, until the chores have ended. */
void nursery_await_chores(struct nursery *nursery);
void nursery_close(struct nursery *nursery);

/* Returns NULL after ending or resting the job. */
struct child *child_start(struct job *job, char *const *arguments, child_exit_fn *exited);
/* Ends the job by how the child ended: exit 0 succeeds, and another code is a bad answer. */
void child_conclude(struct job *job, int wait_status, const struct text *errors);
/* Kills its process group if it still runs, unless it makes a change and relight is stopping.
 * Accepts NULL. */
void child_release(struct child *child);
