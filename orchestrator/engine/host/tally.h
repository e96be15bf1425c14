/* tally.h: keeps each cell's counts and queues in step with its hosts, so that nothing has to scan.
 */
#pragma once

#include "engine/state.h"

/* Call after any change to what is known of a host. */
void tally_recount(struct engine *engine, struct host_run *host);
/* Whether taking the host out now would leave its cell at or above the floor. */
bool floor_allows(const struct host_run *host);
