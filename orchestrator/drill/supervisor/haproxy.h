/* haproxy.h: the practice fleet's balancers: their configuration, and what they think of a host. */
#pragma once

#include "drill/supervisor/practice.h"

/* From best to worst. */
enum server_state { SERVER_IN_ROTATION, SERVER_HELD_OUT, SERVER_DOWN };

struct balancer_sight {
    enum server_state standings[FLEET_HOSTS_MAX]; /* Each host's worst over the balancers. */
    uint32_t shed_percent[FLEET_CELLS_MAX];       /* At the first balancer. */
};

/* Writes each balancer's configuration and the share map. */
int practice_haproxy_configure(const struct practice *fleet, struct error *err);
int practice_haproxy_start(struct practice *fleet, struct error *err);
/* Adds a server to the running balancers, without a reload. */
int practice_haproxy_add(const struct practice *fleet, const struct board_host *host,
                         struct error *err);
/* False if a balancer did not answer. Blocks. */
bool practice_haproxy_read(const struct practice *fleet, struct balancer_sight *sight);
struct path practice_haproxy_file(const struct practice *fleet, uint32_t balancer,
                                  const char *extension);
