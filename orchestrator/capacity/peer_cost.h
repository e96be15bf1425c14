/* peer_cost.h: what each member of a fleet costs every other in threads or descriptors, and how
 * many fit. Runs, `headroom` and dry runs all ask here. Pure. */
#pragma once

#include "base/units.h"
#include "model/keys.h"
#include "model/observation.h"

enum cost_basis { COST_STATED, COST_FITTED, COST_FROM_JOURNAL, COST_ASSUMED };

struct peer_cost {
    double each;
    enum cost_basis basis;
    uint32_t least_peers, most_peers; /* From a fit across hosts: the range of their maps. */
};

/* The first there is of: stated; measured (NaN for none); journaled (NaN or 0 for none); and all
 * that a host uses, shared among its peers. */
struct peer_cost peer_cost_choose(struct number stated, double measured, double journaled,
                                  double used, uint32_t peers);
/* For a forecast, which wants what is likely rather than what is safe. */
double peer_cost_likely(struct peer_cost cost, enum resource resource);
/* How many more peers this much spare room pays for; below 0 when it is short already. */
double peers_within(double spare, double cost_each);

/* The room that min_free keeps back under a limit. */
double reserve_of(const struct resource_use *use, struct amount min_free);
/* The room beyond that, which may be negative. */
double spare_room(const struct resource_use *use, struct amount min_free);
/* Whether the use was read, and leaves less than the reserve. */
bool resource_is_short(const struct resource_use *use, struct amount min_free);
/* "threads" and "descriptors". */
extern const char *const resource_words[RESOURCE_COUNT];
