/* clients.h: the real requests that reach each host, and how many of them fail. */
#pragma once

#include "sim/world.h"

/* Counts those since the last count, as the host stood at its last refresh. */
void clients_count(struct world *world, struct world_host *host);
/* What a counter shows that started from 0 when the host's own counts were at zero_point. */
struct request_counts clients_since(struct world *world, struct world_host *host,
                                    const struct request_counts *zero_point);

static inline bool world_has_clients(const struct world *world) {
    return world->model->clients.requests_per_second > 0;
}
