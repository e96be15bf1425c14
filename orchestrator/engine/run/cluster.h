/* cluster.h: says what a cluster's groups hold the run back for, and halts it where waiting is of
 * no use. */
#pragma once

#include "engine/state.h"

/* What the cell's hosts wait for, or NULL if no quorum or slow start holds one back. */
const char *cluster_explain(struct engine *engine, const struct cell_run *cell,
                            enum wait_kind *kind);
void cluster_halt_if_stuck(struct engine *engine);
/* Describes a group of the run's hosts that is under its need, or returns NULL. */
const char *cluster_find_shortfall(struct engine *engine);
/* A straggler passes its probes, so it needs no recovery, but is not in sync. One that only lacked
 * its peers is given the time to rejoin them before the run ends. */
bool cluster_awaits_stragglers(struct engine *engine);
/* Members can all be back in a cluster that does not work. A run that has touched one waits for the
 * cluster's own word; any other only warns. */
bool cluster_awaits_health(struct engine *engine);
/* Why it waits, or NULL. */
const char *cluster_explain_health(struct engine *engine);
void cluster_warn_of_stragglers(struct engine *engine);
