/* place_limits.c: gives a forecast's model the limits on threads and descriptors that were read. */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "capacity/peer_cost.h"
#include "capacity/pools.h"
#include "forecast/forecast_model.h"

struct census {
    uint32_t running;
    bool has_starts; /* So the number of peers will change. */
};

/* How many hosts draw on the same limit as this one, itself included. */
static uint32_t count_sharers(const struct fleet *fleet, const struct host_look *looks,
                              enum resource resource, host_id host) {
    struct pool_use *uses = memory_new(fleet->host_count, sizeof *uses);
    struct pool_use **list =
        (struct pool_use **)memory_new(fleet->host_count, sizeof(struct pool_use *));
    for (host_id id = 0; id < fleet->host_count; id++) {
        const struct resource_use *use = &looks[id].resources[resource];
        uses[id].id = use->verdict == VERDICT_PASS ? use->pool : 0;
        list[id] = &uses[id];
    }
    pools_count(list, fleet->host_count);
    const uint32_t sharers = uses[host].hosts;
    free((void *)list);
    free(uses);
    return sharers;
}

/* It stands for a new process: any that have less room may have leaked. NO_HOST if none was read.
 */
static host_id find_roomiest(const struct fleet *fleet, const struct host_look *looks,
                             enum resource resource) {
    host_id roomiest = NO_HOST;
    for (host_id id = 0; id < fleet->host_count; id++) {
        const struct resource_use *use = &looks[id].resources[resource];
        if (use->verdict == VERDICT_PASS &&
            (roomiest == NO_HOST || use->room > looks[roomiest].resources[resource].room))
            roomiest = id;
    }
    return roomiest;
}

/* The model shares a limit within each machine that the plan names, or else among all the hosts. */
static void share_limit(struct forecast_model *assumed, enum resource resource, host_id host,
                        uint32_t sharers, struct census census) {
    const struct fleet *fleet = assumed->setup->fleet;
    struct resource_model *model = &assumed->model.resources[resource];
    const bool has_machine = fleet->hosts[host].machine != NULL;
    if (sharers < (has_machine ? 1 : count_max(2, census.running))) return;
    assumed->model.is_one_machine = !has_machine;
    model->is_per_machine = true;
    model->limit += (sharers - 1) * (model->base + model->per_peer * census.running);
    forecast_model_assume(assumed, "%s draw on one limit on %s",
                          has_machine ? "the hosts of a machine" : "all the hosts",
                          resource_words[resource]);
}

static void place_limit(struct forecast_model *assumed, const struct host_look *looks,
                        enum resource resource, struct census census) {
    static const char *const bases[] = {[COST_STATED] = "per_peer",
                                        [COST_FITTED] = "as measured",
                                        [COST_FROM_JOURNAL] = "as measured before",
                                        [COST_ASSUMED] = "a guess"};
    const struct fleet *fleet = assumed->setup->fleet;
    const host_id host = find_roomiest(fleet, looks, resource);
    if (host == NO_HOST || isinf(looks[host].resources[resource].room)) return;
    const struct resource_use *use = &looks[host].resources[resource];
    const struct peer_cost cost =
        peer_cost_choose(assumed->settings->per_peer[resource], NAN,
                         assumed->setup->hints.per_peer[resource], use->used, census.running);
    const bool is_guess = cost.basis == COST_ASSUMED;
    /* That many descriptors are clients' connections, which a new process will not have. */
    if (resource == RESOURCE_FDS && is_guess && use->room < use->used) return;
    const double each = is_guess && !census.has_starts
                            ? 0
                            : fmin(peer_cost_likely(cost, resource), use->used / census.running);
    assumed->model.resources[resource] =
        (struct resource_model){.base = use->used - each * census.running,
                                .per_peer = each,
                                .limit = use->used + fmax(0, use->room)};
    if (!census.has_starts) return;
    if (each > 0)
        forecast_model_assume(assumed, "each host that starts costs every other %.3g %s (%s)", each,
                              resource_words[resource], bases[cost.basis]);
    share_limit(assumed, resource, host, count_sharers(fleet, looks, resource, host), census);
}

void forecast_model_place_limits(struct forecast_model *assumed, const struct host_look *looks) {
    struct census census = {.has_starts = assumed->assumed_down != NULL};
    for (host_id id = 0; id < assumed->setup->fleet->host_count; id++) {
        const bool is_stopped = assumed->hosts[id].ailment == AILMENT_STOPPED;
        census.running += !is_stopped;
        census.has_starts = census.has_starts || is_stopped;
    }
    for (enum resource resource = 0; resource < RESOURCE_COUNT && census.running > 0; resource++)
        place_limit(assumed, looks, resource, census);
}
