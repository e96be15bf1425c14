/* lease_viewer.h: a fleet's lease and the journal's copy beside it, as any machine can see them.
 * It takes nothing and writes nothing. */
#pragma once

#include <uv.h>

#include "live/lock/holder.h"
#include "model/lease.h"
#include "plan/plan.h"

/* A zeroed one is closed. */
struct lease_viewer {
    const struct lease_ops *ops;
    void *store;
    const char *store_name;
    uv_loop_t *loop;
    struct text journal; /* Of the latest run; empty if there has been none. */
    bool is_held;
    struct holder holder;
};

/* The plan must have a lock. Touches nothing outside. */
void lease_viewer_open(struct lease_viewer *viewer, const struct plan *plan,
                       const struct adapter_context *around);
/* Asks the store once, and runs the loop until it answers. */
int lease_viewer_refresh(struct lease_viewer *viewer, struct error *err);
void lease_viewer_close(struct lease_viewer *viewer);
