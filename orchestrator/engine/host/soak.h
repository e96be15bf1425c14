/* soak.h: watches a host that has been admitted. */
#pragma once

#include "engine/state.h"

void soak_begin(struct engine *engine, struct host_run *host);
/* Moves a host that we admitted, and that has been ejected, has broken, has died or fails its
 * clients. Says whether it has. */
bool soak_catch_trouble(struct engine *engine, struct host_run *host);
void soak_note_look(struct engine *engine, struct host_run *host, const struct host_look *look);
void soak_advance(struct engine *engine, struct host_run *host);
