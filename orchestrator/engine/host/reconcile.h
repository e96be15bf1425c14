/* reconcile.h: squares what the journal says of a host with the fleet as it is now. */
#pragma once

#include "engine/state.h"

/* After a take-up or a gap in time: nothing that was read before counts, nor time that was not
 * watched. */
void reconcile_forget(struct engine *engine, struct host_run *host);
/* For a host that an earlier controller changed. Says whether enough has been read to take it up
 * again, and if so, does. */
bool reconcile_host(struct engine *engine, struct host_run *host);
