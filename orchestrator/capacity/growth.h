/* growth.h: what a change in the fleet's size does to each host's headroom, where every member
 * costs every other some threads or descriptors. Pure. */
#pragma once

#include "capacity/peer_cost.h"
#include "capacity/pools.h"

/* One host's use of one resource, which was read. */
struct host_use {
    host_id host;
    struct resource_use use;
    uint32_t peers;       /* The members that it pays for now, itself among them; not 0. */
    uint32_t full_size;   /* The members that it would have with every host running. */
    struct pool_use pool; /* Set by growth_count_pools. */
};

void growth_count_pools(struct host_use *host_uses, size_t count);
/* The first there is of: stated; a good straight line through the hosts; journaled (NaN for
 * none); and the most that any host's use could come to for each peer. count is not 0. */
struct peer_cost growth_peer_cost(const struct host_use *host_uses, size_t count,
                                  struct number stated, double journaled);

/* Sizes are INFINITY when nothing bounds them. */
struct projection {
    double size;          /* Full membership, with the change. */
    double used;          /* At that size. */
    double room;          /* Likewise; below 0 past the limit. */
    double largest_size;  /* That keeps min_free. */
    double breaking_size; /* The least that goes past the limit. */
};

struct projection growth_project(const struct host_use *host_use, double cost_each,
                                 int64_t added_hosts, struct amount min_free);
static inline bool projection_is_short(const struct projection *projection) {
    return projection->size > projection->largest_size;
}

bool projection_is_tighter(const struct projection *left, const struct projection *right);

struct growth_verdict {
    enum resource binding; /* That runs out first; RESOURCE_COUNT when no host was read. */
    bool fits;             /* Never while a host is unknown. */
};

/* From each resource's tightest projection, or NULL where it was not read. */
struct growth_verdict growth_judge(const struct projection *const tightest[RESOURCE_COUNT],
                                   uint32_t unknown_hosts);
