/* balancers.h: all of a plan's balancers, as one. */
#pragma once

#include "model/balancer.h"
#include "model/event.h"
#include "plan/plan.h"

struct balancers;

struct balancers_reading {
    struct balancer_snapshot snapshot;
    const struct server_change *changes; /* Since the last good reading. */
    size_t change_count;
};

typedef void balancers_read_fn(void *context, const struct balancers_reading *reading);

/* Touches nothing outside. With no balancer in the plan it still succeeds, and the traits say so.
 */
int balancers_open(const struct plan *plan, const struct adapter_context *around,
                   struct balancers **result, struct error *err);
/* Limits what is asked of each host's servers to these hosts (by host_id). Borrows selected. */
void balancers_select(struct balancers *balancers, const bool *selected);
/* For a run that has work even while the floor lets no serving host out: it is not refused. */
void balancers_skip_floor(struct balancers *balancers);
/* Adds all that preflight would refuse, and what it lets pass with or without a warning. With
 * is_live it reads them once, running the loop; without, it judges the plan alone. */
void balancers_review(struct balancers *balancers, bool is_live, struct findings *findings);
/* Reads them once, running the loop, and refuses what cannot work: a missing backend, server or map
 * entry, too low a level, a ramp that cannot be expressed. The next read reports every view anew.
 */
int balancers_preflight(struct balancers *balancers, struct error *err);
/* After a good read: sets the run's floors anew, as shares of the hosts that are not mere backups.
 * Refuses a floor that those hosts cannot spare. */
int balancers_set_floors(const struct balancers *balancers, enum run_mode mode,
                         const struct run_host *hosts, struct run_cell *cells, struct error *err);
struct balancer_traits balancers_traits(const struct balancers *balancers);
void balancers_read(struct balancers *balancers, balancers_read_fn *done, void *context);
void balancers_set_server(struct balancers *balancers, const struct server_order *order,
                          outcome_fn *done, void *context);
void balancers_set_share(struct balancers *balancers, cell_id cell, uint32_t percent,
                         outcome_fn *done, void *context);
void balancers_describe(const struct balancers *balancers, const struct server_order *order,
                        struct text *out);
/* Accepts NULL. */
void balancers_close(struct balancers *balancers);
