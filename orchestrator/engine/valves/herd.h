/* herd.h: notices a cell whose hosts keep pushing each other out of the balancer. Left alone that
 * never ends, since the balancer lets them all back at once. */
#pragma once

#include "engine/state.h"

void herd_note_view(struct engine *engine, struct host_run *host, const struct server_view *before);
/* Whether hosts that the balancer ejects may be overloaded, and are to come back at our pace:
 * always in a recovery, and otherwise only in a herd that the run has set off. */
bool herd_is_possible(const struct engine *engine, const struct cell_run *cell);
