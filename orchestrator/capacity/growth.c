#include "capacity/growth.h"

#include <math.h>
#include <stdlib.h>

#include "observe/gauge.h"

enum { FIT_HOSTS_LEAST = 3, FIT_SPREAD_LEAST = 2 };
#define FIT_EXPLAINED_LEAST 0.9
#define ROUNDING_SLACK 1e-6

static int by_pool(const void *left, const void *right) {
    const struct host_use *first = left;
    const struct host_use *second = right;
    if (first->use.pool != second->use.pool) return first->use.pool < second->use.pool ? -1 : 1;
    return (first->host > second->host) - (first->host < second->host);
}

void growth_count_pools(struct host_use *host_uses, size_t count) {
    qsort(host_uses, count, sizeof *host_uses, by_pool);
    for (size_t start = 0, end = 0; start < count; start = end) {
        uint64_t pool = host_uses[start].use.pool;
        for (end = start + 1; pool != 0 && end < count && host_uses[end].use.pool == pool;) end++;
        for (size_t i = start; i < end; i++) host_uses[i].pool_hosts = (uint32_t)(end - start);
    }
}

/* Least squares of use on peers. Hosts differ in peers only while a fleet starts or changes. */
static bool fit(const struct host_use *host_uses, size_t count, struct peer_cost *cost) {
    double mean_peers = 0;
    double mean_used = 0;
    *cost = (struct peer_cost){.basis = COST_FITTED, .least_peers = UINT32_MAX};
    for (size_t i = 0; i < count; i++) {
        mean_peers += host_uses[i].peers / (double)count;
        mean_used += host_uses[i].use.used / (double)count;
        cost->least_peers = count_min(cost->least_peers, host_uses[i].peers);
        cost->most_peers = count_max(cost->most_peers, host_uses[i].peers);
    }
    if (count < FIT_HOSTS_LEAST || cost->most_peers - cost->least_peers < FIT_SPREAD_LEAST)
        return false;
    double peers_spread = 0;
    double used_spread = 0;
    double together = 0;
    for (size_t i = 0; i < count; i++) {
        double peers = host_uses[i].peers - mean_peers;
        double used = host_uses[i].use.used - mean_used;
        peers_spread += peers * peers;
        used_spread += used * used;
        together += peers * used;
    }
    cost->each = together / peers_spread;
    return together > 0 && together * together >= FIT_EXPLAINED_LEAST * peers_spread * used_spread;
}

static double assumed_cost(const struct host_use *host_uses, size_t count) {
    /* A host with few peers is mostly overhead, so the best informed hosts give the bound. */
    uint32_t most_peers = 0;
    double each = 0;
    for (size_t i = 0; i < count; i++) most_peers = count_max(most_peers, host_uses[i].peers);
    for (size_t i = 0; i < count; i++)
        if (host_uses[i].peers == most_peers) each = fmax(each, host_uses[i].use.used / most_peers);
    return each;
}

struct peer_cost growth_peer_cost(const struct host_use *host_uses, size_t count,
                                  struct number stated, double journaled) {
    struct peer_cost fitted;
    if (stated.given) return (struct peer_cost){.each = stated.value, .basis = COST_STATED};
    if (fit(host_uses, count, &fitted)) return fitted;
    if (journaled > 0) return (struct peer_cost){.each = journaled, .basis = COST_FROM_JOURNAL};
    return (struct peer_cost){.each = assumed_cost(host_uses, count), .basis = COST_ASSUMED};
}

static double size_leaving(const struct host_use *host_use, double cost, double reserve) {
    double spare = host_use->use.room - reserve;
    if (cost == 0) return spare >= 0 ? INFINITY : 0;
    return fmax(0, host_use->peers + floor(spare / cost + ROUNDING_SLACK));
}

struct projection growth_project(const struct host_use *host_use, double cost_each,
                                 int64_t added_hosts, struct amount min_free) {
    double size = fmax(0, (double)host_use->full_size + (double)added_hosts);
    double more_peers = size - host_use->peers;
    double pool_cost = cost_each * host_use->pool_hosts;
    double reserve = fmax(1, resource_reserve(&host_use->use, min_free));
    return (struct projection){
        .size = size,
        .used = fmax(0, host_use->use.used + cost_each * more_peers),
        .room = fmin(host_use->use.room - pool_cost * more_peers, host_use->use.limit),
        .largest_size = size_leaving(host_use, pool_cost, reserve),
        .breaking_size = size_leaving(host_use, pool_cost, 0) + 1};
}
