#include "capacity/growth.h"

#include <math.h>
#include <stdlib.h>

enum { FIT_HOSTS_LEAST = 3, FIT_SPREAD_LEAST = 2 };
#define FIT_EXPLAINED_LEAST 0.9

void growth_count_pools(struct host_use *host_uses, size_t count) {
    struct pool_use **uses = (struct pool_use **)memory_new(count, sizeof(struct pool_use *));
    for (size_t i = 0; i < count; i++) {
        host_uses[i].pool.id = host_uses[i].use.pool;
        uses[i] = &host_uses[i].pool;
    }
    pools_count(uses, count);
    free((void *)uses);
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

/* A host with few peers is mostly overhead, so the best informed hosts give the bound. */
static const struct host_use *find_best_informed(const struct host_use *host_uses, size_t count) {
    const struct host_use *best = host_uses;
    for (const struct host_use *other = host_uses; other < host_uses + count; other++) {
        if (other->peers > best->peers ||
            (other->peers == best->peers && other->use.used > best->use.used))
            best = other;
    }
    return best;
}

struct peer_cost growth_peer_cost(const struct host_use *host_uses, size_t count,
                                  struct number stated, double journaled) {
    struct peer_cost fitted;
    const struct host_use *best = find_best_informed(host_uses, count);
    const double measured = fit(host_uses, count, &fitted) ? fitted.each : NAN;
    const struct peer_cost cost =
        peer_cost_choose(stated, measured, journaled, best->use.used, best->peers);
    return cost.basis == COST_FITTED ? fitted : cost;
}

static double size_leaving(const struct host_use *host_use, double cost, double reserve) {
    double spare = host_use->use.room - reserve;
    if (cost == 0) return spare >= 0 ? INFINITY : 0;
    return fmax(0, host_use->peers + peers_within(spare, cost));
}

struct projection growth_project(const struct host_use *host_use, double cost_each,
                                 int64_t added_hosts, struct amount min_free) {
    double size = fmax(0, (double)host_use->full_size + (double)added_hosts);
    double more_peers = size - host_use->peers;
    double pool_cost = cost_each * count_max(1, host_use->pool.hosts);
    double reserve = fmax(1, reserve_of(&host_use->use, min_free));
    return (struct projection){
        .size = size,
        .used = fmax(0, host_use->use.used + cost_each * more_peers),
        .room = fmin(host_use->use.room - pool_cost * more_peers, host_use->use.limit),
        .largest_size = size_leaving(host_use, pool_cost, reserve),
        .breaking_size = size_leaving(host_use, pool_cost, 0) + 1};
}

bool projection_is_tighter(const struct projection *left, const struct projection *right) {
    double left_spare = left->largest_size - left->size;
    double right_spare = right->largest_size - right->size;
    return left_spare < right_spare || (left_spare == right_spare && left->room < right->room);
}

struct growth_verdict growth_judge(const struct projection *const tightest[RESOURCE_COUNT],
                                   uint32_t unknown_hosts) {
    enum resource binding = RESOURCE_COUNT;
    for (enum resource i = 0; i < RESOURCE_COUNT; i++) {
        if (tightest[i] &&
            (binding == RESOURCE_COUNT || projection_is_tighter(tightest[i], tightest[binding])))
            binding = i;
    }
    return (struct growth_verdict){binding, unknown_hosts == 0 && binding != RESOURCE_COUNT &&
                                                !projection_is_short(tightest[binding])};
}
