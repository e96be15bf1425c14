/* servers.h: the simulated balancer, which treats its servers as HAProxy does. */
#pragma once

#include "sim/world.h"

void server_init(struct world *world, struct world_host *host, bool is_out);
/* Arranges a check if one could change the balancer's mind, and lists the server as changed. */
void server_reconsider(struct world *world, struct world_host *host);
void server_run_check(struct world *world, struct world_host *host);
void server_list_as_changed(struct world *world, struct world_host *host);

/* weight is used only with WANT_SERVE. */
void server_obey(struct world *world, struct world_host *host, enum server_want want,
                 uint16_t weight);
/* Someone else takes the host out, or puts back one that they had. */
void server_set_foreign(struct world *world, struct world_host *host, bool is_out);
void server_move_slot(struct world *world, struct world_host *host);
void servers_reload(struct world *world);

bool server_passes_check(const struct world *world, const struct world_host *host);
int32_t server_sessions(const struct world *world, const struct world_host *host);
/* Whether its sessions will yet change with time alone. */
bool server_is_emptying(const struct world *world, const struct world_host *host);
enum server_check server_health(const struct world *world, const struct world_host *host);
