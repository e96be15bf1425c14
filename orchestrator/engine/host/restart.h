/* restart.h: makes the call that restarts or stops a host, and proves that it did. */
#pragma once

#include "engine/state.h"

void restart_begin(struct engine *engine, struct host_run *host);
/* Whether the last look shows a process other than the one that the call was to replace. */
bool restart_is_proven(const struct engine *engine, const struct host_run *host);
void restart_advance(struct engine *engine, struct host_run *host);
void restart_note_outcome(struct engine *engine, struct host_run *host, const struct event *event);
