/* orders.h: gets a host to where we want it in the balancer, and keeps it there. */
#pragma once

#include "engine/disrupt.h"

void orders_advance(struct engine *engine, struct host_run *host);
/* Why the order that the host is owed, or that has yet to leave the driver, may not be sent. */
struct refusal orders_refusal(const struct engine *engine, const struct host_run *host);
void orders_note_view(struct engine *engine, struct host_run *host, const struct server_view *view);
void orders_note_reload(struct engine *engine, struct host_run *host);
void orders_note_outcome(struct engine *engine, struct host_run *host, const struct event *event);
