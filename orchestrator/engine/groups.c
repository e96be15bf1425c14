#include "engine/groups.h"

#include <stdlib.h>

#include "engine/state.h"

enum { WHOLE = 100 };

static struct group *add_group(struct engine *engine, enum group_kind kind, const char *name) {
    struct group *group = arena_new(&engine->lasting, 1, sizeof *group);
    group->kind = kind;
    group->name = arena_text(&engine->lasting, name);
    return group;
}

static struct stake *join(struct host_run *host, struct group *group) {
    struct stake *stakes = memory_new(host->stake_count + 1, sizeof *stakes);
    for (uint32_t index = 0; index < host->stake_count; index++)
        stakes[index] = host->stakes[index];
    free(host->stakes);
    host->stakes = stakes;
    group->size++;
    host->stakes[host->stake_count] = (struct stake){.group = group, .role = ROLE_NONE};
    return &host->stakes[host->stake_count++];
}

static void join_machine(struct host_run *host, struct host_run *first,
                         const struct group *machine) {
    host->machine = machine;
    host->next_on_machine = first->next_on_machine;
    first->next_on_machine = host;
}

/* A group for each value of the label, or with none for each machine. */
static void group_by(struct engine *engine, const struct label_limit *limit) {
    struct group **groups = (struct group **)memory_new(engine->host_count, sizeof(struct group *));
    struct name_table firsts = {0};
    for (host_id id = 0; id < engine->host_count; id++) {
        const struct host *host = &engine->setup->fleet->hosts[id];
        const char *value = limit ? pairs_get(host->labels, limit->label) : host->machine;
        if (!value) continue;
        host_id first = id;
        if (!name_table_get(&firsts, value, &first)) {
            name_table_put(&firsts, value, id);
            groups[id] = add_group(
                engine, limit ? GROUP_LABEL : GROUP_MACHINE,
                arena_format(&engine->scratch, "%s %s", limit ? limit->label : "machine", value));
            groups[id]->need = limit ? -(int64_t)limit->most_out * WHOLE : 0;
        }
        struct group *group = groups[first];
        (void)join(&engine->hosts[id], group);
        if (limit) {
            group->need += WHOLE;
        } else {
            join_machine(&engine->hosts[id], &engine->hosts[first], group);
        }
    }
    name_table_free(&firsts);
    free((void *)groups);
}

/* The default floor lets a cell's only host go, which is no leave to empty a shared backend. */
static int64_t floor_for_backends(const struct engine *engine, const struct cell_run *cell) {
    const struct pace_settings *pace = &engine->settings->pace;
    const bool has_yielded =
        cell->size == 1 && !pace->min_serving_given && !engine->policy.stops_hosts;
    return has_yielded ? (int64_t)pace->min_serving.value : (int64_t)cell->setup->floor * WHOLE;
}

void groups_init(struct engine *engine) {
    for (cell_id id = 0; id < engine->cell_count; id++) {
        struct cell_run *cell = &engine->cells[id];
        cell->group = add_group(engine, GROUP_CELL, cell_name(engine, cell));
        cell->group->need = (int64_t)cell->setup->floor * WHOLE;
        cell->backend_floor = floor_for_backends(engine, cell);
        for (uint32_t index = 0; index < cell->size; index++)
            (void)join(cell->hosts[index], cell->group);
    }
    const struct label_limits limits = engine->settings->pace.per_label;
    for (size_t index = 0; index < limits.count; index++) group_by(engine, &limits.items[index]);
    group_by(engine, NULL);
}

static struct stake *find_stake(struct engine *engine, struct host_run *host,
                                const struct backend_place *place) {
    for (; engine->backend_count <= place->backend; engine->backend_count++) {
        engine->backends =
            (struct group **)memory_grow((void *)engine->backends, &engine->backend_capacity,
                                         engine->backend_count + 1, sizeof(struct group *));
        engine->backends[engine->backend_count] = NULL;
    }
    struct group **group = &engine->backends[place->backend];
    if (!*group)
        *group = add_group(engine, GROUP_BACKEND,
                           arena_format(&engine->scratch, "backend %s", place->name));
    for (uint32_t index = 0; index < host->stake_count; index++) {
        if (host->stakes[index].group == *group) return &host->stakes[index];
    }
    return join(host, *group);
}

void groups_note_places(struct engine *engine, struct host_run *host,
                        const struct server_view *view) {
    for (uint32_t index = 0; index < host->stake_count; index++)
        host->stakes[index].place.weight = 0;
    for (uint16_t index = 0; index < view->place_count; index++) {
        struct stake *stake = find_stake(engine, host, &view->places[index]);
        stake->place = view->places[index];
        stake->place.name = NULL;
        stake->group->least_hosts = host->cell->backend_floor > 0 ? stake->place.least_hosts : 0;
    }
}

static bool is_shown(enum role role) {
    return role == ROLE_MEMBER || role == ROLE_BARRED || role == ROLE_BACKUP;
}

/* A member that someone takes out altogether in mid-run is a loss like any other. */
static bool is_closed_by_others(const struct host_run *host, const struct stake *stake) {
    if (!stake->place.is_closed) return false;
    if (stake->role == ROLE_CLOSED) return true;
    if (is_in_custody(host) || has_want(host) || is_in_flight(host) || host->is_unreconciled)
        return false;
    return host->rotation.view.open_servers > 0 || !is_shown(stake->role);
}

/* The journal shows that it was up in each of its backends when the run took it. */
static bool was_taken_as_member(const struct host_run *host) {
    const struct kept_host *kept = host->kept;
    return kept->absence == ABSENCE_HELD && kept->prior.open_servers > 0 &&
           kept->prior.down_servers == 0;
}

/* A writer that is restarted hands its role to a reader and takes that reader's place, so the
 * readers' floor must not shrink with each handover. */
static bool comes_back_as_member(const struct host_run *host, const struct stake *stake) {
    const struct role_sum *roles = stake->group->roles;
    return stake->role == ROLE_BARRED && host->kept->state == HOST_WARMING &&
           roles[ROLE_MEMBER].hosts > roles[ROLE_BARRED].hosts + 1;
}

/* A host that is out, or down everywhere, shows nothing of its role, and keeps the one it had. */
static enum role find_role(const struct host_run *host, const struct stake *stake) {
    const struct server_view *view = &host->rotation.view;
    if (stake->place.weight == 0 || host->kept->absence == ABSENCE_RETIRED) return ROLE_NONE;
    if (is_closed_by_others(host, stake)) return ROLE_CLOSED;
    if (stake->place.is_backup) return ROLE_BACKUP;
    const bool is_up =
        view->open_servers > 0 && (view->check == CHECK_UP || view->check == CHECK_NONE);
    const bool shows_role = is_up && !is_in(host, HOSTS_OUT);
    /* The last controller may have begun its turn, and not got as far as the drain. */
    const bool is_still_in = is_up && host->is_unreconciled && host->kept->state == HOST_DRAINING &&
                             !stake->place.is_closed;
    if ((shows_role || is_still_in) && !stake->place.is_down) return ROLE_MEMBER;
    const bool was_never_up = stake->role != ROLE_MEMBER && is_failing(host);
    if (shows_role && (host->health.state == HEALTH_GOOD || was_never_up)) return ROLE_BARRED;
    if (comes_back_as_member(host, stake)) return ROLE_MEMBER;
    if (is_shown(stake->role)) return stake->role;
    const bool is_new = stake->role == ROLE_NONE || stake->role == ROLE_CLOSED;
    if (is_new && was_taken_as_member(host)) return ROLE_MEMBER;
    if (is_in(host, HOSTS_OUT)) return ROLE_TAKEN;
    const bool is_trusted =
        view->check == CHECK_SHAKY && host->worth == WORTH_GOOD && !stake->place.is_down;
    return is_trusted ? ROLE_ON_TRUST : ROLE_UNSEEN;
}

static void count_role(const struct host_run *host, struct stake *stake) {
    struct role_sum *sum = &stake->group->roles[stake->role];
    sum->hosts -= stake->counted.hosts;
    sum->weight -= stake->counted.weight;
    sum->need -= stake->counted.need;
    const int64_t weight = stake->place.weight;
    stake->role = find_role(host, stake);
    stake->counted =
        (struct role_sum){.hosts = 1,
                          .weight = weight,
                          .need = weight * WHOLE * host->cell->backend_floor / host->cell->size};
    sum = &stake->group->roles[stake->role];
    sum->hosts += stake->counted.hosts;
    sum->weight += stake->counted.weight;
    sum->need += stake->counted.need;
    if (weight > sum->heaviest) sum->heaviest = weight;
    if (weight < sum->lightest || sum->lightest == 0) sum->lightest = weight;
}

static bool is_silent_to_all(const struct host_run *host) {
    return host->health.contact == CONTACT_SILENT && host->rotation.view.servers == 0;
}

static struct share find_share(const struct host_run *host, const struct stake *stake) {
    const struct rotation *rotation = &host->rotation;
    const bool is_present = counts_as(host, TALLY_USEFUL) || counts_as(host, TALLY_CARRYING);
    uint32_t ordered_percent = rotation->obeyed_percent > 0 ? rotation->obeyed_percent : WHOLE;
    if (is_wanted_in(host)) ordered_percent = count_min(ordered_percent, rotation->weight_percent);
    int64_t traffic = 0;
    switch (stake->group->kind) {
    case GROUP_MACHINE:
        return (struct share){.present = counts_as(host, TALLY_WARM),
                              .at_work = counts_as(host, TALLY_IN_SLOT)};
    case GROUP_QUORUM: return (struct share){0};
    case GROUP_LABEL:
        traffic = is_present || host->kept->absence == ABSENCE_RETIRED ? WHOLE : 0;
        return (struct share){.good = traffic, .carrying = traffic, .present = is_present};
    case GROUP_CELL:
        traffic =
            ordered_percent * (WHOLE - count_min(WHOLE, rotation->view.withheld_percent)) / WHOLE;
        break;
    case GROUP_BACKEND:
        if (stake->role == ROLE_NONE || stake->role == ROLE_CLOSED || stake->place.is_down)
            return (struct share){0};
        if (stake->role == ROLE_MEMBER)
            traffic = (int64_t)stake->place.weight *
                      count_min(ordered_percent, stake->place.carried_percent);
        break;
    }
    const bool serves_here = stake->group->kind == GROUP_BACKEND && counts_as(host, TALLY_PARTIAL);
    const int64_t carrying = counts_as(host, TALLY_CARRYING) || serves_here ? traffic : 0;
    return (struct share){.good = counts_as(host, TALLY_RELIED) || serves_here ? traffic : 0,
                          .carrying = carrying,
                          .silent = is_silent_to_all(host) ? carrying : 0,
                          .present = is_present,
                          .active = is_present && stake->role == ROLE_MEMBER};
}

bool groups_recount(struct host_run *host) {
    bool has_changed = false;
    for (uint32_t index = 0; index < host->stake_count; index++) {
        struct stake *stake = &host->stakes[index];
        struct share *sum = &stake->group->sum;
        const enum role role = stake->role;
        if (stake->group->kind == GROUP_BACKEND) count_role(host, stake);
        const struct share old = stake->share, new = find_share(host, stake);
        has_changed = has_changed || role != stake->role || old.good != new.good ||
                      old.carrying != new.carrying || old.silent != new.silent ||
                      old.present != new.present || old.active != new.active ||
                      old.at_work != new.at_work;
        sum->good += new.good - old.good;
        sum->carrying += new.carrying - old.carrying;
        sum->silent += new.silent - old.silent;
        sum->present += new.present - old.present;
        sum->active += new.active - old.active;
        sum->at_work += new.at_work - old.at_work;
        stake->share = new;
        REQUIRE(sum->good >= 0 && sum->good <= sum->carrying && sum->present >= 0 &&
                sum->at_work >= 0);
    }
    return has_changed;
}

static void presume_members(struct role_sum *members, const struct role_sum *others) {
    members->weight += others->weight;
    members->need += others->need;
    if (others->hosts > 0 && others->heaviest > members->heaviest)
        members->heaviest = others->heaviest;
}

/* A backend keeps the same part of its weight as the cells do of their hosts, and a whole host's at
 * least, but can always spare its heaviest. Where some are barred by design, one that was never
 * seen up may be barred too. */
int64_t group_need(const struct group *group) {
    if (group->kind != GROUP_BACKEND) return group->need;
    struct role_sum all = group->roles[ROLE_MEMBER];
    presume_members(&all, &group->roles[ROLE_ON_TRUST]);
    presume_members(&all, &group->roles[ROLE_TAKEN]);
    if (group->roles[ROLE_BARRED].hosts == 0) presume_members(&all, &group->roles[ROLE_UNSEEN]);
    const int64_t one = all.need > 0 ? all.heaviest * WHOLE : 0;
    const int64_t need = all.need / WHOLE > one ? all.need / WHOLE : one;
    const int64_t rest = all.weight - all.heaviest;
    const int64_t most = (all.hosts > 1 && rest < all.lightest ? all.lightest : rest) * WHOLE;
    return need < most ? need : most;
}

bool group_can_spare(const struct host_run *host, const struct stake *stake, bool begins) {
    const struct group *group = stake->group;
    /* One that serves also waits until the last is back; those that do not may have to return
     * together. */
    if (group->kind == GROUP_MACHINE)
        return !begins ||
               (group->sum.at_work == 0 && (host->worth == WORTH_NONE || group->sum.present == 0));
    if (host->worth == WORTH_NONE) return true;
    if (group->kind == GROUP_BACKEND) {
        if (stake->role != ROLE_MEMBER && stake->role != ROLE_ON_TRUST &&
            stake->role != ROLE_BACKUP)
            return true;
        const bool is_last = group->sum.present == stake->share.present;
        const int64_t backups = group->roles[ROLE_BACKUP].hosts;
        if (is_last && backups > 0 && backups + group->roles[ROLE_MEMBER].hosts > 1) return false;
        if (is_last && group->roles[ROLE_CLOSED].hosts > 0 && host->cell->backend_floor > 0)
            return false;
        if (stake->role == ROLE_BACKUP && stake->place.carried_percent == 0) return true;
        if (group->sum.active - stake->share.active < group->least_hosts) return false;
    }
    /* Silent hosts may stand in for each other, but not for one that answers. */
    const int64_t silent = is_silent_to_all(host) ? 0 : group->sum.silent;
    const int64_t left = host->worth == WORTH_CARRYING
                             ? group->sum.carrying - stake->share.carrying - silent
                             : group->sum.good - stake->share.good;
    return left >= group_need(group);
}

struct group *groups_find_refusal(const struct host_run *host, bool begins) {
    for (uint32_t index = 0; index < host->stake_count; index++) {
        if (!group_can_spare(host, &host->stakes[index], begins)) return host->stakes[index].group;
    }
    return NULL;
}

struct group *groups_find_sole_charge(const struct host_run *host) {
    struct group *backend = NULL;
    for (uint32_t index = 0; index < host->stake_count; index++) {
        const struct stake *stake = &host->stakes[index];
        if (stake->group->kind != GROUP_BACKEND || stake->role != ROLE_MEMBER) continue;
        if (stake->group->sum.present > stake->share.present) return NULL;
        backend = stake->group;
    }
    return backend;
}

bool groups_find_host_down(const struct host_run *host) {
    if (host->rotation.view.down_servers <= host->kept->prior.down_servers) return false;
    for (uint32_t index = 0; index < host->stake_count; index++) {
        const struct stake *stake = &host->stakes[index];
        if (stake->role != ROLE_NONE && stake->place.is_down &&
            stake->group->roles[ROLE_BARRED].hosts == 0)
            return true;
    }
    return false;
}

const char *group_describe(struct arena *arena, const struct group *group) {
    const int64_t need = group_need(group);
    switch (group->kind) {
    case GROUP_MACHINE: return arena_format(arena, "the other host at work on %s", group->name);
    case GROUP_LABEL:
        return arena_format(arena,
                            "a host to spare in %s (%lld of %u are out; per_label allows %lld)",
                            group->name, (long long)(group->size - group->sum.good / WHOLE),
                            group->size, (long long)(group->size - need / WHOLE));
    case GROUP_BACKEND:
        if (group->sum.present <= 1 && group->roles[ROLE_CLOSED].hosts > 0)
            return arena_format(
                arena, "a second server in %s, where someone else has the others out", group->name);
        if (group->sum.present <= 1 && group->roles[ROLE_BACKUP].hosts > 0)
            return arena_format(arena, "a second server in %s, or a backup that is up",
                                group->name);
        if (group->least_hosts > 0 && group->sum.active <= group->least_hosts)
            return arena_format(
                arena, "a host to spare in %s (%d serve, and a rule on their number needs %d)",
                group->name, group->sum.active, group->least_hosts);
        return arena_format(arena,
                            "a host to spare in %s (a weight of %.4g serves, and %.4g must stay%s)",
                            group->name, (double)group->sum.good / WHOLE, (double)need / WHOLE,
                            group->roles[ROLE_BACKUP].hosts > 0 ? ", or a backup" : "");
    case GROUP_QUORUM: return "the cluster";
    case GROUP_CELL: break;
    }
    return arena_format(arena, "a host to spare over the floor (%.6g serve, %lld must stay)",
                        (double)group->sum.good / WHOLE, (long long)(need / WHOLE));
}
