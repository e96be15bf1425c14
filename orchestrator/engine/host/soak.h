/* soak.h: watches a host that has been admitted. */
#pragma once

#include "engine/state.h"

void soak_begin(struct engine *engine, struct host_run *host);
/* Whether a host that we admitted has been ejected, has broken or has died. If so it has been
 * moved. */
bool soak_catch_fall(struct engine *engine, struct host_run *host);
void soak_note_look(struct engine *engine, struct host_run *host, const struct host_look *look);
void soak_advance(struct engine *engine, struct host_run *host);
