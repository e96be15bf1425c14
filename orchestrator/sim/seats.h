/* seats.h: the simulated balancer, which treats its servers as HAProxy does. */
#pragma once

#include "sim/world.h"

void seat_init(struct world *world, struct world_host *host, bool is_out);
/* Arranges a check if one could change the balancer's mind, and lists the seat as changed. */
void seat_reconsider(struct world *world, struct world_host *host);
void seat_check(struct world *world, struct world_host *host);
void seat_list_as_changed(struct world *world, struct world_host *host);

/* weight is used only with WANT_SERVE. */
void seat_obey(struct world *world, struct world_host *host, enum server_want want,
               uint16_t weight);
/* Someone else takes the host out, or puts back one that they had. */
void seat_set_foreign(struct world *world, struct world_host *host, bool is_out);
void seats_reload(struct world *world);

int32_t seat_sessions(const struct world *world, const struct world_host *host);
/* Whether its sessions will yet change with time alone. */
bool seat_is_emptying(const struct world *world, const struct world_host *host);
enum server_check seat_health(const struct world *world, const struct world_host *host);
