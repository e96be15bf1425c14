/* warmup.h: a host on its way through the gates. */
#pragma once

#include "engine/state.h"

/* The process in the host's last look is the one that has to pass. */
void warmup_begin(struct engine *engine, struct host_run *host, const char *reason);
/* A host that seems to wait only for stopped peers gives up its slot, so that they can start. */
void warmup_yield_if_waiting(struct engine *engine, struct host_run *host);
bool warmup_has_timed_out(struct engine *engine, struct host_run *host);

void warmup_advance(struct engine *engine, struct host_run *host);
