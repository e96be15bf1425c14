/* pools.h: hosts that draw on one limit together, as the processes of a user or a cgroup do. Pure.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The limit that one host draws on. */
struct pool_use {
    uint64_t id;            /* As in struct resource_use. */
    uint32_t hosts;         /* That draw on it; 0 with no pool, or until they have been counted. */
    const void *machine;    /* Equal for the hosts of one machine; NULL when that is not known. */
    bool is_on_one_machine; /* So a host that starts on another does not join it. */
};

/* Sets hosts and is_on_one_machine in each. May reorder the list. */
void pools_count(struct pool_use **uses, size_t count);
/* How many more hosts could join a pool that has this much spare: each uses what a member does, and
 * costs every other one cost_each. Below 0 when the pool is short already. */
double pools_room(struct pool_use pool, double used, double spare, double cost_each);
