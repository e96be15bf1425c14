/* consent.h: what an operator is asked before a run. */
#pragma once

#include "run/job.h"

/* Asks on stderr, and reads the answers from stdin if that is a terminal. */
struct approver consent_at_terminal(void);
