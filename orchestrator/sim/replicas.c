#include "sim/replicas.h"

#include "base/name_table.h"
#include "model/cluster.h"
#include "sim/process.h"

static bool is_up(const struct replica *replica) { return replica->host->member.is_up; }

static int64_t group_writes(const struct world *world, const struct replica_group *group) {
    const bool takes_writes =
        group->leader && (group->in_sync >= group->need || group->is_founding);
    return group->writes + (takes_writes ? ms_max(0, world->now_ms - group->counted_ms) : 0);
}

/* Call before any change to the group. */
static void count_writes(const struct world *world, struct replica_group *group) {
    group->writes = group_writes(world, group);
    group->counted_ms = ms_max(world->now_ms, world->start_ms);
}

int64_t replicas_writes(const struct world *world, const struct replica *replica) {
    return replica->is_in_sync ? group_writes(world, replica->group) : replica->writes;
}

static void set_sync(struct world *world, struct replica *replica, bool is_in_sync) {
    struct world_host *host = replica->host;
    if (replica->is_in_sync == is_in_sync) return;
    count_writes(world, replica->group);
    const bool was_whole = replicas_are_in_sync(host);
    replica->writes = replica->group->writes;
    replica->is_in_sync = is_in_sync;
    replica->group->in_sync += is_in_sync ? 1 : UINT32_MAX;
    host->member.lagging -= is_in_sync ? 1 : UINT32_MAX;
    if (was_whole != replicas_are_in_sync(host)) world_refresh(world, host);
}

static void set_leader(struct world *world, struct replica_group *group, struct replica *leader) {
    count_writes(world, group);
    if (group->leader) group->leader->host->member.leads--;
    group->leader = leader;
    if (!leader) return;
    leader->host->member.leads++;
    leader->host->member.elected_ms = world->now_ms;
    world->cluster.leader_changes++;
    set_sync(world, leader, true);
}

static void begin_catching_up(struct world *world, const struct world_host *host) {
    struct heap *timers = &world->cluster.catch_up_timers;
    const struct world_member *member = &host->member;
    if (!member->is_up || member->lags_until_ms == TIME_NEVER || heap_holds(timers, host->id))
        return;
    heap_set(
        timers, host->id,
        ms_max(member->lags_until_ms,
               world->now_ms + spread_draw_ms(&world->model->cluster.catch_up, &world->random)));
}

/* Sets the timers for what the group will do by itself. */
static void review(struct world *world, struct replica_group *group) {
    const uint32_t id = (uint32_t)(group - world->cluster.groups);
    group->is_founding &= group->leader && group->up < group->need;
    const bool has_quorum = group->up >= group->need || group->is_founding;
    if (group->leader && (!has_quorum || !group->leader->is_in_sync))
        set_leader(world, group, NULL);
    for (uint32_t index = 0; index < group->size; index++) {
        struct replica *replica = &group->replicas[index];
        if (!has_quorum) set_sync(world, replica, false);
        if (group->leader && !replica->is_in_sync) begin_catching_up(world, replica->host);
    }
    if (has_quorum && !group->leader && !group->awaits_founder &&
        !heap_holds(&world->cluster.election_timers, id))
        heap_set(&world->cluster.election_timers, id,
                 world->now_ms + spread_draw_ms(&world->model->cluster.election, &world->random));
}

/* Only a member that holds every acknowledged write can win. */
void replicas_on_election(struct world *world, struct replica_group *group) {
    const uint32_t first = (uint32_t)random_below(&world->random, group->size);
    if (group->leader || group->up < group->need || group->awaits_founder) return;
    for (uint32_t turn = 0; turn < group->size; turn++) {
        struct replica *replica = &group->replicas[(first + turn) % group->size];
        if (!is_up(replica) || replicas_writes(world, replica) < group->writes) continue;
        set_leader(world, group, replica);
        review(world, group);
        return;
    }
}

void replicas_on_catch_up(struct world *world, struct world_host *host) {
    for (uint32_t index = 0; index < host->member.replica_count; index++) {
        struct replica *replica = host->member.replicas[index];
        if (replica->group->leader) set_sync(world, replica, true);
    }
}

void replicas_refresh(struct world *world, struct world_host *host) {
    struct world_member *member = &host->member;
    if (member->replica_count == 0 || member->is_up == process_is_sound(world, host)) return;
    member->is_up = !member->is_up;
    heap_remove(&world->cluster.catch_up_timers, host->id);
    for (uint32_t index = 0; index < member->replica_count; index++) {
        struct replica *replica = member->replicas[index];
        struct replica_group *group = replica->group;
        group->up += member->is_up ? 1 : UINT32_MAX;
        if (!member->is_up) {
            set_sync(world, replica, false);
        } else if (member->founds && !group->leader) {
            set_leader(world, group, replica);
            group->awaits_founder = false;
            group->is_founding = true;
        }
        review(world, group);
    }
    member->founds &= !member->is_up;
}

static void lose_writes(struct world *world, struct replica_group *group, int64_t left) {
    if (left >= group->writes) return;
    world->cluster.lost_writes += group->writes - left;
    group->writes = left;
}

void replicas_note_end(struct world *world, struct world_host *host) {
    const struct cluster_model *model = &world->model->cluster;
    if (host->phase == PROCESS_DOWN) return;
    host->member.lags_until_ms = member_has(host, MEMBER_STAYS_BEHIND) ? TIME_NEVER : 0;
    for (uint32_t index = 0; index < host->member.replica_count; index++) {
        struct replica *replica = host->member.replicas[index];
        struct replica_group *group = replica->group;
        set_sync(world, replica, false);
        count_writes(world, group);
        if (model->is_in_memory) replica->writes = 0;
        if (group->leader == replica) {
            set_leader(world, group, NULL);
            lose_writes(world, group, ms_max(0, group->writes - model->unsent_ms));
        }
        int64_t most = 0;
        bool has_others = false;
        for (struct replica *it = group->replicas; it < group->replicas + group->size; it++) {
            most = ms_max(most, replicas_writes(world, it));
            has_others |= it != replica && it->host->phase != PROCESS_DOWN;
        }
        lose_writes(world, group, most);
        group->awaits_founder |= !has_others && world->settings->cluster.has_position;
    }
}

void replicas_hand_over(struct world *world, struct world_host *host,
                        const struct world_host *successor) {
    for (uint32_t index = 0; index < host->member.replica_count; index++) {
        struct replica_group *group = host->member.replicas[index]->group;
        struct replica *next = NULL;
        if (group->leader != host->member.replicas[index]) continue;
        for (struct replica *it = group->replicas; it < group->replicas + group->size; it++) {
            if (it->is_in_sync && it != group->leader && (!next || it->host == successor))
                next = it;
        }
        if (next) set_leader(world, group, next);
    }
}

void replicas_promote(struct world *world, struct world_host *host) {
    for (uint32_t index = 0; index < host->member.replica_count; index++) {
        struct replica *replica = host->member.replicas[index];
        if (replica->group->leader || !is_up(replica)) continue;
        count_writes(world, replica->group);
        lose_writes(world, replica->group, replicas_writes(world, replica));
        set_leader(world, replica->group, replica);
        review(world, replica->group);
    }
}

void replicas_elect(struct world *world, struct world_host *host) {
    for (uint32_t index = 0; index < host->member.replica_count; index++) {
        struct replica *replica = host->member.replicas[index];
        if (replica->is_in_sync && replica->group->leader != replica)
            set_leader(world, replica->group, replica);
    }
}

void replicas_found(struct world *world, struct world_host *host) {
    for (uint32_t index = 0; index < host->member.replica_count; index++) {
        struct replica *replica = host->member.replicas[index];
        count_writes(world, replica->group);
        lose_writes(world, replica->group, replicas_writes(world, replica));
    }
    host->member.founds = true;
}

void replicas_lag(struct world *world, struct world_host *host, int64_t until_ms) {
    if (host->member.replica_count == 0) return;
    host->member.lags_until_ms = until_ms;
    heap_remove(&world->cluster.catch_up_timers, host->id);
    for (uint32_t index = 0; index < host->member.replica_count; index++) {
        set_sync(world, host->member.replicas[index], false);
        review(world, host->member.replicas[index]->group);
    }
}

bool replicas_leads(const struct world_host *host) { return host->member.leads > 0; }

static void init_member(struct world *world, struct world_host *host) {
    static const char *const whole[] = {WHOLE_CLUSTER};
    const struct member_model model =
        world->model->hosts ? world->model->hosts[host->id].member : (struct member_model){0};
    const bool is_named = model.groups.count > 0 || world->settings->cluster.reads_groups;
    host->member = (struct world_member){
        .groups = is_named ? model.groups : (struct text_list){whole, 1},
        .quirks = model.quirks,
        .is_up = process_is_sound(world, host),
        .lags_until_ms = model.quirks & BIT(MEMBER_IS_BEHIND) ? TIME_NEVER : 0};
    host->member.replicas = (struct replica **)arena_new(
        &world->cluster.arena, host->member.groups.count, sizeof(struct replica *));
}

static void init_replica(struct world *world, struct replica_group *group,
                         struct world_host *host) {
    struct replica *replica = &group->replicas[group->size++];
    const int64_t writes = world->model->hosts ? world->model->hosts[host->id].member.writes : 0;
    *replica = (struct replica){.host = host, .group = group, .writes = writes};
    host->member.replicas[host->member.replica_count++] = replica;
    group->up += is_up(replica);
    group->writes = ms_max(group->writes, writes);
}

static void init_roles(const struct world *world, struct replica_group *group) {
    bool has_process = false;
    group->need = cluster_need(&world->settings->cluster, group->size);
    group->counted_ms = world->start_ms;
    for (struct replica *it = group->replicas; it < group->replicas + group->size; it++) {
        has_process |= it->host->phase != PROCESS_DOWN;
        it->is_in_sync = is_up(it) && it->host->member.lags_until_ms == 0 &&
                         group->up >= count_min(group->need, group->size);
        if (is_up(it) && !member_has(it->host, MEMBER_IS_BEHIND)) it->writes = group->writes;
        group->in_sync += it->is_in_sync;
        it->host->member.lagging += !it->is_in_sync;
        const bool is_chosen =
            !group->leader || (member_has(it->host, MEMBER_BEGINS_AS_LEADER) &&
                               !member_has(group->leader->host, MEMBER_BEGINS_AS_LEADER));
        if (it->is_in_sync && is_chosen) group->leader = it;
    }
    if (group->leader) group->leader->host->member.leads++;
    group->awaits_founder = !has_process && world->settings->cluster.has_position;
}

void replicas_init(struct world *world) {
    struct world_cluster *cluster = &world->cluster;
    struct name_table by_name = {0};
    size_t replica_count = 0;
    if (!world->settings->cluster.is_present) return;
    for (host_id id = 0; id < world->host_count; id++) {
        init_member(world, &world->hosts[id]);
        replica_count += world->hosts[id].member.groups.count;
    }
    cluster->groups = arena_new(&cluster->arena, replica_count, sizeof *cluster->groups);
    uint32_t at = 0;
    for (host_id id = 0; id < world->host_count; id++) {
        const struct text_list names = world->hosts[id].member.groups;
        for (size_t index = 0; index < names.count; index++) {
            if (!name_table_get(&by_name, names.items[index], &at))
                name_table_put(&by_name, names.items[index], at = cluster->group_count++);
            cluster->groups[at].size++;
        }
    }
    for (at = 0; at < cluster->group_count; at++) {
        struct replica_group *group = &cluster->groups[at];
        group->replicas = arena_new(&cluster->arena, group->size, sizeof *group->replicas);
        group->size = 0;
    }
    for (host_id id = 0; id < world->host_count; id++) {
        const struct text_list names = world->hosts[id].member.groups;
        for (size_t index = 0; index < names.count; index++) {
            if (name_table_get(&by_name, names.items[index], &at))
                init_replica(world, &cluster->groups[at], &world->hosts[id]);
        }
    }
    for (at = 0; at < cluster->group_count; at++) init_roles(world, &cluster->groups[at]);
    heap_init(&cluster->election_timers, cluster->group_count);
    heap_init(&cluster->catch_up_timers, world->host_count);
    name_table_free(&by_name);
}

void replicas_free(struct world *world) {
    heap_free(&world->cluster.election_timers);
    heap_free(&world->cluster.catch_up_timers);
    arena_free(&world->cluster.arena);
}
