/* advance.h: does what is due for a host, in whatever state it is. */
#pragma once

#include "engine/state.h"

void host_advance(struct engine *engine, struct host_run *host);
