/* roll_call.h: makes sure, just before a restart, that the hosts which the floor counts are still
 * there. */
#pragma once

#include "engine/state.h"

/* Asks for the looks that it needs, and returns true once they vouch for the floor. */
bool roll_call_await(struct engine *engine, struct host_run *host);
