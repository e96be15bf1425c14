/* standby.h: a warm host that waits, out of the traffic, for the balancer's check and the pacer. */
#pragma once

#include "engine/state.h"

void standby_advance(struct engine *engine, struct host_run *host);
