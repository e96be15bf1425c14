/* growth_view.h: what `headroom --add-hosts` has worked out, as text or JSON lines. */
#pragma once

#include "capacity/growth.h"
#include "cli/commands/inspection.h"
#include "plan/headroom_plan.h"

/* The hosts that are each other's peers: one cell, or the whole fleet. */
struct peer_set {
    uint32_t listed;
    uint32_t running;
};

struct journaled_cost {
    double each;
    struct short_text run;
};

struct resource_forecast {
    bool is_made; /* Some selected host was read. */
    struct peer_cost cost;
    struct journaled_cost journaled;
    struct host_use tightest; /* The host whose limit allows the smallest fleet. */
    struct projection projection;
    uint32_t short_hosts; /* That would have less than min_free. */
};

struct growth_forecast {
    struct inspection *inspection;
    const struct headroom_plan *plan;
    struct survey survey;
    int64_t added_hosts;
    bool is_per_cell;
    struct peer_set *peer_sets;
    struct resource_forecast resources[RESOURCE_COUNT];
    uint32_t unknown_hosts;
    host_id first_unknown;
    const char *first_problem;
};

/* binding is the resource that runs out first, or RESOURCE_COUNT when no host was read. */
void growth_forecast_print_text(const struct growth_forecast *forecast, enum resource binding);
void growth_forecast_print_json(const struct growth_forecast *forecast, enum resource binding,
                                bool fits);
