/* consent.h: what an operator is asked before a run. */
#pragma once

#include "run/job.h"

/* Asks on stderr, and reads the answers from stdin if that is a terminal. */
struct approver consent_at_terminal(void);

/* Its parts, for a site. The first completes "This will ... N hosts". */
const char *consent_deed(enum run_mode mode, bool only_stopped);
int consent_to_hosts(uv_loop_t *loop, const char *statement, uint32_t count, struct error *err);
/* statement may be NULL. */
bool consent_to_change(uv_loop_t *loop, const char *statement);
