/* drain.h: the handshake that takes a host out, and the last checks before it is restarted. */
#pragma once

#include "engine/state.h"

/* Whether a draining host may go back to work as it is. */
bool drain_can_be_undone(const struct host_run *host);
void drain_advance(struct engine *engine, struct host_run *host);
/* For a host whose restart is decided but not yet sent: why it no longer may be, or NULL. */
const char *drain_objection(const struct engine *engine, const struct host_run *host);
