/* symptoms.h: tells a cell's pacer what looks and the balancer show of the serving hosts. */
#pragma once

#include "engine/state.h"

/* A probe that is long overdue is a slow one, and the pacer should not wait for it to say so. */
void symptoms_watch_look(struct engine *engine, struct host_run *host);
void symptoms_note_look(struct engine *engine, struct host_run *host, const struct host_look *look,
                        bool was_relied);
/* For a host that was useful before the view changed. */
void symptoms_note_view(struct engine *engine, struct host_run *host,
                        const struct server_view *before);
