/* groups.h: a cluster's groups in a run's words and in JSON. */
#pragma once

#include "report/progress.h"

/* As the run last saw them; with no groups for a fleet that is no cluster. Scans the hosts. */
struct cluster_view groups_of_run(const struct progress *progress, struct arena *arena);
/* A line for each of the first few groups, and one for the order of the restarts. */
void groups_add_lines(struct text *out, const struct progress *progress);
/* Adds a JSON list. cluster may be NULL, which leaves out what follows from its need. */
void groups_add_json(struct text *out, const struct cluster_view *view,
                     const struct cluster_settings *cluster);
