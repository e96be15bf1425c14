/* jq_worker.h: runs jq on replies, one at a time, in a process of its own. libjq has no limit on
 * time or memory and cannot be interrupted, so the kernel ends the worker instead. */
#pragma once

#include "adapters/transport/job.h"

/* The process starts with the first job. */
struct jq_worker *jq_worker_open(struct transport *transport);
/* Puts jq's answer (observe/jq.h) in place of the job's body, and then delivers the job. */
void jq_worker_take(struct jq_worker *worker, struct job *job);
/* Ends the process, and each job as REPLY_LOST. */
void jq_worker_cancel(struct jq_worker *worker);
/* After jq_worker_cancel. */
void jq_worker_close(struct jq_worker *worker);
