/* promotion.h: gives a group that has lost its leader another, before a member starts empty. */
#pragma once

#include "engine/state.h"

/* For a host that is about to be called. Returns whether each of its groups is led by another
 * member, or has none with anything to lose. Fails the host if that cannot be brought about. */
bool promotion_pass(struct engine *engine, struct host_run *host);
void promotion_note_outcome(struct engine *engine, struct host_run *host,
                            const struct event *event);
