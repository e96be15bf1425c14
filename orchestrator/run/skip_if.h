/* skip_if.h: leaves out of a restart the hosts that do not need it. */
#pragma once

#include "run/session.h"

/* Unselects the hosts on which the plan's skip_if holds, running the loop, and names them. */
void skip_if_apply(const struct session *session, struct run_host *hosts);
