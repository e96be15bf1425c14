#include "model/cluster.h"

#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/host_set.h"
#include "base/name_table.h"

enum { GROUPS_SHOWN = 8 };

uint32_t cluster_need(const struct cluster_settings *cluster, uint32_t size) {
    return cluster->need.value > 0 ? count_max(1, amount_round_up(cluster->need, size))
                                   : size / 2 + 1;
}

const char *group_title(struct arena *arena, const char *name) {
    return text_equal(name, WHOLE_CLUSTER) ? "the cluster" : arena_format(arena, "group %s", name);
}

enum member_role member_role_of(const struct host_look *look) {
    const struct member_look *member = &look->member;
    if (look->probes.contact == CONTACT_REFUSED && look->identity.verdict != VERDICT_PASS)
        return MEMBER_STOPPED;
    if (verdict_is_bad(look->probes.verdict) || verdict_is_bad(member->in_sync.verdict))
        return MEMBER_BEHIND;
    if (member->leads.verdict == VERDICT_UNKNOWN) return MEMBER_ROLE_UNKNOWN;
    return member->leads.verdict == VERDICT_PASS ? MEMBER_LEADER : MEMBER_IN_SYNC;
}

struct text_list text_list_copy(struct text_list list, struct arena *arena) {
    const char **items = (const char **)arena_new(arena, list.count, sizeof *items);
    for (size_t i = 0; i < list.count; i++) items[i] = arena_text(arena, list.items[i]);
    return (struct text_list){items, list.count};
}

uint32_t group_view_in_sync(const struct group_view *group) {
    return group->count[MEMBER_LEADER] + group->count[MEMBER_IN_SYNC] +
           group->count[MEMBER_ROLE_UNKNOWN];
}

bool group_view_holds(const struct group_view *group, const struct cluster_settings *cluster) {
    const uint32_t in_sync = group_view_in_sync(group);
    const bool needs_one_leader = cluster->has_leader && !cluster->reads_groups;
    return in_sync <= cluster_need(cluster, group->size) ||
           group->size - in_sync >= cluster->at_once || group->count[MEMBER_ROLE_UNKNOWN] > 0 ||
           (needs_one_leader && group->count[MEMBER_LEADER] != 1);
}

host_id group_view_founder(const struct cluster_view *view, const struct group_view *group) {
    host_id furthest = group->members[0];
    for (uint32_t i = 0; i < group->size; i++) {
        const struct member_view *member = &view->members[group->members[i]];
        if (member->has_position.verdict != VERDICT_PASS) return group->members[i];
        if (member->position > view->members[furthest].position) furthest = group->members[i];
    }
    return furthest;
}

static void describe_hold(struct text *out, const struct cluster_view *view,
                          const struct group_view *group, const struct cluster_settings *cluster) {
    if (group_view_in_sync(group) > 0 && group_view_holds(group, cluster))
        text_add(out, "; it holds back those in sync");
    if (!cluster->has_position || group->count[MEMBER_STOPPED] < group->size) return;
    const host_id founder = group_view_founder(view, group);
    const struct member_view *member = &view->members[founder];
    const char *name = view->fleet->hosts[founder].name;
    if (member->has_position.verdict == VERDICT_PASS)
        text_add_format(out, "; %s goes furthest (%.20Lg), and starts first", name,
                        member->position);
    else if (member->has_position.problem)
        text_add_format(out, "; none can start while the position of %s is unknown (%s)", name,
                        member->has_position.problem);
}

static int compare_groups(const void *one, const void *other) {
    const struct group_view *left = one, *right = other;
    const uint32_t left_lacks = left->size - group_view_in_sync(left);
    const uint32_t right_lacks = right->size - group_view_in_sync(right);
    if (left_lacks != right_lacks) return left_lacks > right_lacks ? -1 : 1;
    return strverscmp(left->name, right->name);
}

struct cluster_view cluster_view_of(const struct fleet *fleet, const struct member_view *members,
                                    struct arena *arena) {
    size_t seats = 0;
    for (host_id id = 0; id < fleet->host_count; id++) seats += members[id].groups.count;
    struct cluster_view view = {fleet, members, arena_new(arena, seats, sizeof *view.groups), 0};
    uint32_t *group_of_seat = memory_new(seats, sizeof *group_of_seat);
    struct name_table by_name = {0};
    uint32_t *seat = group_of_seat;
    for (host_id id = 0; id < fleet->host_count; id++) {
        for (size_t i = 0; i < members[id].groups.count; i++, seat++) {
            const char *name = members[id].groups.items[i];
            if (!name_table_get(&by_name, name, seat)) {
                *seat = view.group_count++;
                view.groups[*seat].name = name;
                name_table_put(&by_name, name, *seat);
            }
            view.groups[*seat].size++;
        }
    }
    for (uint32_t i = 0; i < view.group_count; i++) {
        view.groups[i].members = arena_new(arena, view.groups[i].size, sizeof(host_id));
        view.groups[i].size = 0;
    }
    seat = group_of_seat;
    for (host_id id = 0; id < fleet->host_count; id++) {
        for (size_t i = 0; i < members[id].groups.count; i++, seat++) {
            struct group_view *group = &view.groups[*seat];
            group->members[group->size++] = id;
            group->count[members[id].role]++;
        }
    }
    qsort(view.groups, view.group_count, sizeof *view.groups, compare_groups);
    name_table_free(&by_name);
    free(group_of_seat);
    return view;
}

struct cluster_view cluster_view_of_looks(const struct fleet *fleet, const struct host_look *looks,
                                          struct arena *arena) {
    struct member_view *members = arena_new(arena, fleet->host_count, sizeof *members);
    for (host_id id = 0; id < fleet->host_count; id++) {
        const struct member_look *look = &looks[id].member;
        const char *problem = look->has_position.problem;
        members[id] = (struct member_view){
            member_role_of(&looks[id]),
            text_list_copy(look->groups, arena),
            {look->has_position.verdict, problem ? arena_text(arena, problem) : NULL},
            look->position};
    }
    return cluster_view_of(fleet, members, arena);
}

void group_view_describe(struct text *out, const struct cluster_view *view,
                         const struct group_view *group, const struct cluster_settings *cluster) {
    static const char *const titles[MEMBER_ROLE_COUNT] = {[MEMBER_LEADER] = "leader",
                                                          [MEMBER_IN_SYNC] = "in sync",
                                                          [MEMBER_ROLE_UNKNOWN] = "role unknown",
                                                          [MEMBER_BEHIND] = "not in sync",
                                                          [MEMBER_STOPPED] = "stopped"};
    const bool is_whole = text_equal(group->name, WHOLE_CLUSTER);
    text_add(out, is_whole ? "Cluster" : "Group ");
    if (!is_whole) escape_add(out, ESCAPE_TERMINAL, group->name);
    text_add_format(out, ": %u of %u in sync", group_view_in_sync(group), group->size);
    if (cluster) text_add_format(out, ", %u must stay", cluster_need(cluster, group->size));
    const char **names = (const char **)memory_new(group->size, sizeof *names);
    for (enum member_role role = 0; role < MEMBER_ROLE_COUNT; role++) {
        size_t count = 0;
        for (uint32_t i = 0; i < group->size; i++) {
            if (view->members[group->members[i]].role == role)
                names[count++] = view->fleet->hosts[group->members[i]].name;
        }
        if (count == 0) continue;
        text_add_format(out, "; %s ", titles[role]);
        host_set_fold(out, names, count);
    }
    free((void *)names);
    if (cluster) describe_hold(out, view, group, cluster);
}

struct text_list cluster_view_lines(const struct cluster_view *view,
                                    const struct cluster_settings *cluster, struct arena *arena) {
    const char **lines = (const char **)arena_new(arena, GROUPS_SHOWN + 1, sizeof *lines);
    size_t count = 0;
    struct text line = {0};
    for (; count < count_min(view->group_count, GROUPS_SHOWN); count++) {
        text_clear(&line);
        group_view_describe(&line, view, &view->groups[count], cluster);
        lines[count] = arena_text(arena, text_string(&line));
    }
    text_free(&line);
    if (view->group_count > GROUPS_SHOWN)
        lines[count++] = arena_format(arena, "And %u more groups, none of which lacks more members",
                                      view->group_count - GROUPS_SHOWN);
    return (struct text_list){lines, count};
}
