/* tally.h: keeps each cell's counts and queues in step with its hosts, so that nothing has to scan.
 */
#pragma once

#include "engine/state.h"

/* Call after any change to what is known of a host. */
void tally_recount(struct engine *engine, struct host_run *host);
/* Puts the hosts that wait on the group back in their queues. */
void tally_release(struct engine *engine, struct group *group);
/* Takes the host out of its cell's queue until the group changes, so that it holds up no other. */
void tally_wait_on(struct host_run *host, struct group *group);
