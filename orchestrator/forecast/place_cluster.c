/* place_cluster.c: gives a forecast's model the groups and roles of a cluster. */
#include "forecast/forecast_model.h"
#include "model/cluster.h"

void forecast_model_assume_groups(struct forecast_model *assumed, const struct text_list *groups) {
    for (host_id id = 0; id < assumed->setup->fleet->host_count; id++)
        assumed->hosts[id].member.groups = groups[id];
}

/* Positions may be too large or too fine for the model's writes, and only their order matters. */
static int64_t rank_position(const struct host_look *looks, uint32_t count, host_id host) {
    int64_t rank = 0;
    for (host_id id = 0; id < count; id++)
        rank += looks[id].member.position < looks[host].member.position;
    return rank;
}

static unsigned find_quirks(const struct host_look *look) {
    const struct member_look *member = &look->member;
    const enum member_role role = member_role_of(look);
    const bool is_in_sync = role <= MEMBER_ROLE_UNKNOWN;
    const bool holds[MEMBER_QUIRK_COUNT] = {
        [MEMBER_BEGINS_AS_LEADER] = role == MEMBER_LEADER,
        [MEMBER_IS_BEHIND] = role == MEMBER_BEHIND && !verdict_is_bad(look->probes.verdict),
        [MEMBER_HIDES_ROLE] = role == MEMBER_ROLE_UNKNOWN,
        [MEMBER_HIDES_GROUPS] = is_in_sync && verdict_is_bad(member->has_groups.verdict),
        [MEMBER_HIDES_POSITION] = verdict_is_bad(member->has_position.verdict),
    };
    unsigned quirks = 0;
    for (enum member_quirk quirk = 0; quirk < MEMBER_QUIRK_COUNT; quirk++)
        quirks |= holds[quirk] ? BIT(quirk) : 0;
    return quirks;
}

static bool would_promote(const struct cluster_settings *cluster, const struct group_view *group) {
    return cluster->promote_ms > 0 && group->count[MEMBER_STOPPED] > 0 &&
           group->count[MEMBER_LEADER] == 0;
}

/* What is amiss in a group as a whole. Returns how many of its members only lack their peers.
 * has_lost_leader: some group awaits a promotion, without which the others may not serve either. */
static uint32_t place_group(struct forecast_model *assumed, const struct cluster_view *view,
                            const struct group_view *group, bool has_lost_leader) {
    const struct cluster_settings *cluster = &assumed->settings->cluster;
    const uint32_t need = cluster_need(cluster, group->size), in_sync = group_view_in_sync(group);
    const bool lacks_peers = group->size - group->count[MEMBER_STOPPED] < need || has_lost_leader;
    uint32_t waiting = 0;
    for (uint32_t index = 0; index < group->size; index++) {
        const struct member_view *member = &view->members[group->members[index]];
        struct host_model *host = &assumed->hosts[group->members[index]];
        if (member->role == MEMBER_LEADER && member->groups.count == 1 &&
            group->count[MEMBER_LEADER] > 1 && !cluster->reads_groups)
            host->member.quirks |= BIT(MEMBER_CLAIMS_LEAD);
        if (group->count[MEMBER_LEADER] == 0 && in_sync >= need && !cluster->reads_groups &&
            !would_promote(cluster, group))
            host->member.quirks |= BIT(MEMBER_DENIES_LEAD);
        if (!lacks_peers || member->role != MEMBER_BEHIND || host->ailment == AILMENT_DEAD)
            continue;
        waiting += host->ailment != AILMENT_NONE;
        host->ailment = AILMENT_NONE;
        host->member.quirks &= ~BIT(MEMBER_IS_BEHIND);
    }
    return waiting;
}

/* A host that cannot say where it belongs is missed in the groups that are smaller than others. */
static void place_unread_hosts(struct forecast_model *assumed, const struct cluster_view *view,
                               const struct host_look *looks) {
    uint32_t largest = 0, unread = 0;
    for (uint32_t at = 0; at < view->group_count; at++)
        largest = count_max(largest, view->groups[at].size);
    for (host_id id = 0; id < view->fleet->host_count; id++) {
        if (looks[id].member.has_groups.verdict == VERDICT_PASS) continue;
        const char **names =
            (const char **)arena_new(&assumed->arena, view->group_count + 1, sizeof *names);
        size_t count = 0;
        for (uint32_t at = 0; at < view->group_count; at++) {
            if (view->groups[at].size + unread < largest) names[count++] = view->groups[at].name;
        }
        if (view->group_count == 0) names[count++] = WHOLE_CLUSTER;
        assumed->hosts[id].member.groups = (struct text_list){names, count};
        unread++;
    }
    if (unread > 0)
        forecast_model_assume(assumed,
                              "%u host%s whose groups cannot be read would make the smaller "
                              "groups as large as the others",
                              unread, plural(unread));
}

static void place_consent(struct forecast_model *assumed, const struct host_look *looks) {
    const char *problem = NULL;
    for (host_id id = 0; id < assumed->setup->fleet->host_count; id++) {
        /* It may be withheld for the very member that the run would mend first. */
        if (member_role_of(&looks[id]) >= MEMBER_BEHIND) return;
    }
    for (host_id id = 0; id < assumed->setup->fleet->host_count; id++) {
        if (!verdict_is_bad(looks[id].member.consent.verdict)) continue;
        assumed->hosts[id].member.quirks |= BIT(MEMBER_LACKS_CONSENT);
        problem = looks[id].member.consent.problem;
    }
    if (problem) forecast_model_assume(assumed, "this stays as it is now: %s", problem);
}

void forecast_model_place_members(struct forecast_model *assumed, const struct host_look *looks) {
    const struct fleet *fleet = assumed->setup->fleet;
    assumed->cluster = cluster_view_of_looks(fleet, looks, &assumed->arena);
    const struct cluster_view *view = &assumed->cluster;
    for (host_id id = 0; id < fleet->host_count; id++) {
        const bool has_position = looks[id].member.has_position.verdict == VERDICT_PASS;
        assumed->hosts[id].member = (struct member_model){
            .groups = view->members[id].groups,
            .quirks = find_quirks(&looks[id]),
            .writes = has_position ? rank_position(looks, fleet->host_count, id) : 0};
    }
    bool has_lost_leader = false;
    for (uint32_t at = 0; at < view->group_count; at++)
        has_lost_leader |= would_promote(&assumed->settings->cluster, &view->groups[at]);
    uint32_t waiting = 0;
    for (uint32_t at = 0; at < view->group_count; at++)
        waiting += place_group(assumed, view, &view->groups[at], has_lost_leader);
    if (waiting > 0)
        forecast_model_assume(assumed, "%u failing member%s only lack%s a %s", waiting,
                              plural(waiting), waiting == 1 ? "s" : "",
                              has_lost_leader ? "leader" : "quorum");
    if (assumed->settings->cluster.reads_groups) place_unread_hosts(assumed, view, looks);
    place_consent(assumed, looks);
}

bool forecast_model_would_found(const struct forecast_model *assumed, host_id host) {
    const struct cluster_settings *cluster = &assumed->settings->cluster;
    if (!cluster->has_position) return false;
    for (host_id id = 0; id < assumed->setup->fleet->host_count; id++) {
        const bool is_peer =
            cluster->reads_groups || text_equal(assumed->hosts[id].member.groups.items[0],
                                                assumed->hosts[host].member.groups.items[0]);
        if (is_peer && assumed->hosts[id].ailment != AILMENT_STOPPED) return false;
    }
    return true;
}
