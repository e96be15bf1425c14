/* cluster_plan.h: the keys for hosts that hold data or votes. */
#pragma once

#include "plan/plan.h"

/* A key that is not given is NULL. */
struct cluster_plan {
    struct place place;
    struct amount need;
    uint32_t at_once;
    const char *group; /* A template. */
    const struct reading *groups;
    const struct test_plan *in_sync, *leader, *health, *may_stop;
    const struct command_plan *handover, *promote, *bootstrap;
    const struct reading *position;
};

extern const struct section cluster_section;

/* Zeroed for a plan with no cluster. */
struct cluster_settings plan_cluster_settings(const struct plan *plan);
/* Gives the pace the defaults of a cluster, whose groups are its limits. */
void plan_pace_cluster(struct plan *plan);
/* For a cluster that does not read its groups: each host's one group, by host_id. */
struct text_list *plan_fixed_groups(const struct plan *plan, const struct fleet *fleet,
                                    struct arena *arena);
