/* missing_hosts.h: the hosts that the last run knew, and the inventory no longer lists. Where hosts
 * keep their own entries, an outage would otherwise shrink the fleet, and its floor with it. */
#pragma once

#include "run/session.h"

/* For a fleet as the inventory gave it. Names them in a warning, adds those that the balancer still
 * has, and sets the session's passed_over. Runs the loop. */
void missing_hosts_recall(struct session *session, bool recovers);
