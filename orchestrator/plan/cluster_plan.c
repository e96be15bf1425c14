#include "plan/cluster_plan.h"

#include "document/node.h"
#include "model/cluster.h"
#include "plan/sections.h"

#define HANDOVER_TIMEOUT_DEFAULT_MS (30 * MS_PER_SECOND)

static const struct key handover_keys[] = {
    {"call", KEY_SECTION, offsetof(struct command_plan, call), KEY_EMBEDDED | KEY_INLINE,
     .section = &call_section},
};

static int finish_handover(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    (void)err;
    struct command_plan *handover = value;
    if (handover->call.timeout_ms == 0) handover->call.timeout_ms = HANDOVER_TIMEOUT_DEFAULT_MS;
    return 0;
}

static const struct section handover_section = {"handover", sizeof(struct command_plan),
                                                SECTION_KEYS(handover_keys),
                                                .finish = finish_handover};

#define CLUSTER(field) offsetof(struct cluster_plan, field)
static const struct key cluster_keys[] = {
    {"need", KEY_AMOUNT, CLUSTER(need), KEY_POSITIVE, "majority",
     .help = "Members of each group that must stay in sync.", .word = "majority"},
    {"at_once", KEY_COUNT, CLUSTER(at_once), KEY_POSITIVE, "1",
     .help = "The most members of a group that may be out, for whatever cause, once one stops."},
    {"group", KEY_TEXT, CLUSTER(group), KEY_TEMPLATE,
     .help = "Hosts with the same value, such as {{shard}}, are a group. All are one unless this "
             "or groups is given."},
    {"groups", KEY_SECTION, CLUSTER(groups),
     .help = "Lists the groups that a host is in now, such as its partitions. They may overlap.",
     .section = &reading_section},
    {"in_sync", KEY_SECTION, CLUSTER(in_sync),
     .help = "Holds on a member that has caught up. The probes alone decide unless it is given.",
     .section = &test_section},
    {"leader", KEY_SECTION, CLUSTER(leader),
     .help = "Holds on a leader, which goes last, and fails on any other member.",
     .section = &test_section},
    {"handover", KEY_SECTION, CLUSTER(handover),
     .help = "Makes a leader step down for {{successor}}, at {{successor_address}}. Its timeout, "
             "30s unless given, is also how long that may take to show.",
     .section = &handover_section, .extra_names = EXTRA_NAMES("successor", "successor_address")},
    {"promote", KEY_SECTION, CLUSTER(promote),
     .help = "For a service whose members may start empty. Before one starts in a group that no "
             "other leads, makes {{successor}} lead: the running member that is furthest by "
             "position. Its timeout is as for handover.",
     .section = &handover_section, .extra_names = EXTRA_NAMES("successor", "successor_address")},
    {"health", KEY_SECTION, CLUSTER(health),
     .help = "About the cluster as a whole. It must hold before each live member stops, and "
             "before a run that has all its members back is done.",
     .section = &test_section},
    {"may_stop", KEY_SECTION, CLUSTER(may_stop),
     .help = "The cluster's own word that this host may stop now.", .section = &test_section},
    {"position", KEY_SECTION, CLUSTER(position),
     .help = "How far a stopped member's data goes, as a number; with promote, a running one's. "
             "One below 0 is unknown.",
     .section = &reading_section},
    {"bootstrap", KEY_SECTION, CLUSTER(bootstrap),
     .help = "With a whole group stopped, starts the member that is furthest. Its timeout is 5m "
             "unless given.",
     .section = &restart_section},
};

static int finish_cluster(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    const struct cluster_plan *cluster = value;
    if (cluster->group && cluster->groups)
        return error_at(err, cluster->groups->place, "keep one of the two",
                        "groups stands beside group");
    if (cluster->handover && !cluster->leader)
        return error_at(err, cluster->handover->place, "add a leader test",
                        "without leader, nothing shows who must hand over, or that it did");
    if (cluster->promote && !(cluster->leader && cluster->position))
        return error_at(
            err, cluster->promote->place, "add a leader test and a position reading",
            "without both, nothing shows that a leader is missing, or who should follow it");
    if (cluster->promote && cluster->bootstrap)
        return error_at(
            err, cluster->promote->place, "keep one of the two",
            "promote needs the position of running members, and bootstrap that of stopped ones");
    if (cluster->bootstrap && !cluster->position)
        return error_at(err, cluster->bootstrap->place, "add a position reading",
                        "without position, a bootstrap could begin from data that is behind");
    return 0;
}

const struct section cluster_section = {"cluster", sizeof(struct cluster_plan),
                                        SECTION_KEYS(cluster_keys), .finish = finish_cluster};

struct cluster_settings plan_cluster_settings(const struct plan *plan) {
    const struct cluster_plan *cluster = plan->cluster;
    if (!cluster) return (struct cluster_settings){0};
    return (struct cluster_settings){
        .is_present = true,
        .need = cluster->need,
        .at_once = cluster->at_once,
        .reads_groups = cluster->groups != NULL,
        .has_sync_test = cluster->in_sync != NULL,
        .has_leader = cluster->leader != NULL,
        .asks_consent = cluster->health || cluster->may_stop,
        .has_health_test = cluster->health != NULL,
        .has_position = cluster->position && !cluster->promote,
        .handover_ms = cluster->handover ? cluster->handover->call.timeout_ms : 0,
        .promote_ms = cluster->promote ? cluster->promote->call.timeout_ms : 0,
    };
}

static void lift_limits(struct pace_settings *pace, const struct node *given) {
    const struct node *batch = node_get(given, "batch"), *cells = node_get(given, "cells_at_once");
    if (!pace->min_serving_given) pace->min_serving = (struct amount){0};
    if (!batch || node_is_null(batch)) pace->batch = (struct amount){100, true};
    if (!cells || node_is_null(cells)) pace->cells_at_once = ALL_CELLS;
}

void plan_pace_cluster(struct plan *plan) {
    if (!plan->cluster) return;
    lift_limits(&plan->pace, node_get(plan->document, "pace"));
    lift_limits(&plan->recover, node_get(plan->document, "recover"));
}

struct text_list *plan_fixed_groups(const struct plan *plan, const struct fleet *fleet,
                                    struct arena *arena) {
    struct text_list *groups = arena_new(arena, fleet->host_count, sizeof *groups);
    const char **names = (const char **)arena_new(arena, fleet->host_count, sizeof *names);
    struct text name = {0};
    for (host_id id = 0; id < fleet->host_count; id++) {
        const struct scope scope = {.vars = plan->vars, .fleet = fleet, .host = &fleet->hosts[id]};
        text_clear(&name);
        if (plan->cluster->group)
            template_show(&name, plan->cluster->group, &scope, TEMPLATE_PLAIN);
        names[id] = name.length > 0 ? arena_text(arena, name.bytes) : WHOLE_CLUSTER;
        groups[id] = (struct text_list){&names[id], 1};
    }
    text_free(&name);
    return groups;
}
