/* briefing.h: what an operator is told when --keep leaves them the incident. */
#pragma once

#include "drill/drills/drill.h"

/* Prints the plan, the runbook and the commands to try, and returns them as a new object.
 * has_state_variable says that the operator's shell sets STATE_VARIABLE. */
json_t *briefing_print(struct round *round, bool has_state_variable);
