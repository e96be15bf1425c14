/* cluster.h: the groups of a cluster and the roles in them, as one look at each host shows them. */
#pragma once

#include "base/memory.h"
#include "base/text.h"
#include "model/settings.h"

/* The one group of a cluster whose plan names none. */
#define WHOLE_CLUSTER "cluster"

/* How many of a group's members must stay in sync. Never 0. */
uint32_t cluster_need(const struct cluster_settings *cluster, uint32_t size);
/* "group s1", or "the cluster". */
const char *group_title(struct arena *arena, const char *name);
enum member_role member_role_of(const struct host_look *look);
struct text_list text_list_copy(struct text_list list, struct arena *arena);

struct member_view {
    enum member_role role;
    struct text_list groups;
    struct test_result has_position; /* Read only where a whole group is stopped. */
    long double position;
};

struct group_view {
    const char *name;
    host_id *members;
    uint32_t size;
    uint32_t count[MEMBER_ROLE_COUNT];
};

/* It borrows the fleet and the members, which are by host_id. */
struct cluster_view {
    const struct fleet *fleet;
    const struct member_view *members;
    struct group_view *groups; /* Those that lack the most members come first. */
    uint32_t group_count;
};

struct cluster_view cluster_view_of(const struct fleet *fleet, const struct member_view *members,
                                    struct arena *arena);
/* looks is by host_id, and is not borrowed. */
struct cluster_view cluster_view_of_looks(const struct fleet *fleet, const struct host_look *looks,
                                          struct arena *arena);
uint32_t group_view_in_sync(const struct group_view *group);
/* Whether no member that is in sync could be stopped now. */
bool group_view_holds(const struct group_view *group, const struct cluster_settings *cluster);
/* Of a group that is stopped whole: a member whose position is unknown, or else the furthest. */
host_id group_view_founder(const struct cluster_view *view, const struct group_view *group);
/* Adds a line such as "Group s1: 2 of 3 in sync, 2 must stay; leader db1; in sync db2; stopped
 * db3". cluster may be NULL, which leaves out what must stay. */
void group_view_describe(struct text *out, const struct cluster_view *view,
                         const struct group_view *group, const struct cluster_settings *cluster);
/* A line for each of the first few groups, and one that counts the rest. */
struct text_list cluster_view_lines(const struct cluster_view *view,
                                    const struct cluster_settings *cluster, struct arena *arena);
