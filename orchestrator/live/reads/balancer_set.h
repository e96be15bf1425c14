/* balancer_set.h: the inside of struct balancers, for the two files that implement it. */
#pragma once

#include "live/reads/balancers.h"

/* One of the plan's balancers, with a copy of its last answer. */
struct member {
    struct balancers *owner;
    const struct adapter_use *use;
    const struct balancer_ops *ops;
    void *self;
    char *problem;             /* NULL when its last read was good. */
    struct server_view *views; /* By host_id; NULL until a read was good. */
    bool is_in_use;            /* One of the fleet's servers in it is open. */
    struct cell_traffic *traffic;
    struct arena answer;
};

struct balancers {
    const struct plan *plan;
    const struct adapter_context *around;
    const bool *selected;
    bool skips_floor;
    struct member *members;
    size_t member_count;

    size_t reads_pending;
    balancers_read_fn *done;
    void *context;
    bool reloaded;
    bool reports_all;
    struct server_view *views; /* Of the last good reading. Owns the memos and places. */
    struct backend_place *joined_places;
    size_t joined_place_capacity;
    struct server_change *changes;
    struct cell_traffic *traffic;
};
