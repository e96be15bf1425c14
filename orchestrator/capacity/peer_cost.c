#include "capacity/peer_cost.h"

#include <math.h>

static const double ROUNDING_SLACK = 1e-6;

const char *const resource_words[RESOURCE_COUNT] = {"threads", "descriptors"};

struct peer_cost peer_cost_choose(struct number stated, double measured, double journaled,
                                  double used, uint32_t peers) {
    if (stated.given) return (struct peer_cost){.each = stated.value, .basis = COST_STATED};
    if (!isnan(measured)) return (struct peer_cost){.each = measured, .basis = COST_FITTED};
    if (journaled > 0) return (struct peer_cost){.each = journaled, .basis = COST_FROM_JOURNAL};
    return (struct peer_cost){.each = used / count_max(1, peers), .basis = COST_ASSUMED};
}

/* A thread a peer is common. Descriptors that are not known to grow with the fleet are mostly
 * clients' connections. */
double peer_cost_likely(struct peer_cost cost, enum resource resource) {
    if (cost.basis != COST_ASSUMED) return cost.each;
    return resource == RESOURCE_THREADS ? fmin(1, cost.each) : 0;
}

double peers_within(double spare, double cost_each) {
    return cost_each > 0 ? floor(spare / cost_each + ROUNDING_SLACK) : INFINITY;
}

double reserve_of(const struct resource_use *use, struct amount min_free) {
    if (isinf(use->room)) return 0;
    return min_free.is_percent ? use->limit * min_free.value / 100 : min_free.value;
}

double spare_room(const struct resource_use *use, struct amount min_free) {
    return use->room - reserve_of(use, min_free);
}

bool resource_is_short(const struct resource_use *use, struct amount min_free) {
    return use->verdict == VERDICT_PASS && (use->room < 1 || spare_room(use, min_free) < 0);
}
