/* backends.h: which of its backends send a server traffic, and how much: roles, backups and the
 * balancer's own slow start. */
#pragma once

#include "sim/world.h"

/* Works that out for the host as it now stands, and says whether any does. */
bool backends_route(struct world *world, struct world_host *host);
/* Wakes or idles the cell's backups, if the host's last change calls for it. */
void backends_mind_backups(struct world *world, struct world_host *host);
/* For a host that leads, as its process ends. */
void backends_hand_over(struct world *world, struct world_host *host);

/* Those where its role lets it be up. */
static inline uint8_t backends_of_role(const struct world_server *server) {
    return server->backends & (uint8_t)~server->down_in;
}
