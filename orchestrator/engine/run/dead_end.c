#include "engine/run/dead_end.h"

#include "engine/engine.h"
#include "engine/host/tally.h"
#include "model/balancer.h"

/* What is supposed of the hosts that are out of the balancer altogether. */
enum hope { HOPE_ALL_RETURN, HOPE_RUN_RETURNS_ITS_OWN };

struct best_case {
    const struct run_setup *setup;
    const struct server_view *views;
    const bool *fails_probes;
    enum hope hope;
    struct engine *engine;
    struct arena arena;
};

static bool stays_out(const struct best_case *best, host_id id) {
    const struct run_host *host = &best->setup->hosts[id];
    if (host->custody == CUSTODY_RETIRED) return true;
    if (best->hope == HOPE_ALL_RETURN || best->views[id].open_servers > 0) return false;
    return !host->is_selected || (host->custody == CUSTODY_NONE && !best->setup->adopts);
}

/* A host that is out or down in only some backends is so on purpose, and stays so. */
static struct server_view view_when_well(struct server_view view, struct arena *arena) {
    const bool returns = view.open_servers == 0, revives = returns || view.check == CHECK_DOWN;
    server_view_keep_places(&view, arena);
    for (uint16_t index = 0; index < view.place_count; index++) {
        struct backend_place *place = (struct backend_place *)&view.places[index];
        place->is_closed = place->is_closed && !returns;
        place->is_down = place->is_down && !revives;
        if (!place->is_closed && !place->is_down && !place->is_backup) place->carried_percent = 100;
    }
    if (returns) view.open_servers = view.servers = (uint16_t)count_max(1, view.servers);
    view.admin = ADMIN_OPEN;
    view.check = CHECK_UP;
    view.withheld_percent = view.is_idle_backup ? 100 : 0;
    return view;
}

static void suppose(struct best_case *best, const struct engine_settings *settings) {
    const uint32_t host_count = best->setup->fleet->host_count;
    struct run_setup *setup = arena_new(&best->arena, 1, sizeof *setup);
    struct run_host *hosts = arena_new(&best->arena, host_count, sizeof *hosts);
    /* To its backends, a retired host is one that someone else keeps out. */
    for (host_id id = 0; id < host_count; id++) {
        if (stays_out(best, id) && best->setup->hosts[id].custody == CUSTODY_HELD)
            hosts[id] = best->setup->hosts[id];
    }
    *setup = *best->setup;
    setup->hosts = hosts;
    best->engine = engine_new(settings, setup);
    for (host_id id = 0; id < host_count; id++) {
        struct host_run *host = &best->engine->hosts[id];
        host->rotation.view =
            stays_out(best, id) ? best->views[id] : view_when_well(best->views[id], &best->arena);
        host->health =
            (struct health){.serial = 1, .probes = VERDICT_PASS, .contact = CONTACT_ANSWERED};
        groups_note_places(best->engine, host, &host->rotation.view);
        tally_recount(best->engine, host);
    }
}

/* A cell may wait for hosts that are out altogether, and so may a backend that is just that cell.
 */
static const struct group *find_refusal(const struct best_case *best, const struct host_run *host) {
    const struct group *cell = NULL;
    for (uint32_t index = 0; index < host->stake_count; index++) {
        const struct group *group = host->stakes[index].group;
        if (group_can_spare(host, &host->stakes[index], true)) continue;
        if (group->kind == GROUP_CELL) cell = group;
        if (group->kind == GROUP_BACKEND && !(cell && cell->size == group->size)) return group;
    }
    return best->hope == HOPE_ALL_RETURN ? cell : NULL;
}

/* A server that the group goes without, in words; NULL if it has them all. */
static const char *name_absentee(struct best_case *best, const struct group *group) {
    for (host_id id = 0; id < best->engine->host_count; id++) {
        const struct host_run *host = &best->engine->hosts[id];
        const struct server_view *view = &host->rotation.view;
        const bool is_retired = best->setup->hosts[id].custody == CUSTODY_RETIRED;
        if (group->kind == GROUP_CELL && (host->cell->group != group || is_retired)) continue;
        for (uint32_t index = 0; index < host->stake_count; index++) {
            const struct stake *stake = &host->stakes[index];
            const bool is_missed =
                group->kind == GROUP_CELL
                    ? stake->place.is_closed && view->open_servers < view->servers
                    : stake->group == group && (stake->place.is_closed || stake->place.is_down);
            if (!is_missed) continue;
            const char *state = stake->place.is_closed ? "out of" : "down in";
            return arena_format(&best->arena, "%s is %s %s", host_name(best->engine, id),
                                is_retired ? "retired from" : state, stake->group->name);
        }
    }
    return NULL;
}

static int refuse(struct best_case *best, host_id id, const struct group *group,
                  struct error *err) {
    const char *name = host_name(best->engine, id), *absentee = name_absentee(best, group);
    error_set(err, ERROR_INPUT, "",
              "%s cannot be drained: a restart would wait on the floor for ever, for %s%s%s", name,
              group_describe(&best->arena, group), absentee ? "; " : "", absentee ? absentee : "");
    if (group->kind == GROUP_CELL)
        return error_remedy(err, "a host counts only while it is in all of its backends: put it "
                                 "back, lower pace.min_serving, or name the backends that each "
                                 "host serves in, as backends: [\"{{cell}}\"] does");
    const bool is_for_backups = group->roles[ROLE_BACKUP].hosts > 0 && group->sum.present <= 1;
    return error_remedy(
        err, "%sadd a server, or --exclude %s%s", absentee ? "bring that one back, " : "", name,
        is_for_backups ? ""
                       : "; or accept the gap with --set pace.min_serving=0 --set pace.batch=1");
}

/* One that does not serve now is taken whatever the floors say. */
static bool needs_room(const struct best_case *best, host_id id) {
    const struct server_view *view = &best->views[id];
    return best->setup->hosts[id].is_selected && !stays_out(best, id) &&
           !(best->fails_probes && best->fails_probes[id]) &&
           (!has_balancer(best->engine) || (view->open_servers > 0 && view->check != CHECK_DOWN));
}

static int try_restarts(struct best_case *best, struct error *err) {
    for (host_id id = 0; id < best->engine->host_count; id++) {
        const struct group *group =
            needs_room(best, id) ? find_refusal(best, &best->engine->hosts[id]) : NULL;
        if (group) return refuse(best, id, group, err);
    }
    return 0;
}

static void suppose_retired(struct engine *engine, struct host_run *host) {
    host->rotation.view = (struct server_view){0};
    host->health = (struct health){.serial = 1,
                                   .probes = VERDICT_FAIL,
                                   .contact = CONTACT_REFUSED,
                                   .bad_looks = LOOKS_IN_A_ROW,
                                   .is_stopped = true};
    groups_note_places(engine, host, &host->rotation.view);
    tally_recount(engine, host);
}

/* A backend's floor shrinks with each server that is retired, so it would let the last one go. */
static const struct group *find_emptied_backend(const struct host_run *host) {
    for (uint32_t index = 0; index < host->stake_count && host->cell->backend_floor > 0; index++) {
        const struct stake *stake = &host->stakes[index];
        const struct group *group = stake->group;
        if (group->kind == GROUP_BACKEND && stake->role == ROLE_MEMBER &&
            group->sum.present == stake->share.present && group->roles[ROLE_BARRED].hosts == 0)
            return group;
    }
    return NULL;
}

static int refuse_retirement(const struct best_case *best, const struct host_run *host,
                             const struct group *group, struct error *err) {
    const struct cell_run *cell = host->cell;
    if (group->kind != GROUP_CELL)
        return error_set(err, ERROR_INPUT,
                         "select fewer hosts, or add a server; or accept that with --set "
                         "pace.min_serving=0",
                         "%s cannot be retired, since that would leave %s too few servers",
                         host_name(best->engine, host->id), group->name);
    uint32_t left = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct host_run *other = cell->hosts[index];
        left += !best->setup->hosts[other->id].is_selected && counts_as(other, TALLY_RELIED);
    }
    error_set(err, ERROR_INPUT, "",
              "retiring these hosts would leave %u to serve in cell %s, under its floor of %u",
              left, group->name, cell->setup->floor);
    return error_remedy(err, "select fewer hosts, or accept that with --set pace.min_serving=%u",
                        left);
}

/* None comes back, so each needs the room that is left after those before it. */
static int try_retirements(struct best_case *best, struct error *err) {
    struct engine *engine = best->engine;
    for (host_id id = 0; id < engine->host_count; id++) {
        const struct run_host *own = &best->setup->hosts[id];
        if (own->custody == CUSTODY_RETIRED || (own->is_selected && !needs_room(best, id)))
            suppose_retired(engine, &engine->hosts[id]);
    }
    for (host_id id = 0; id < engine->host_count; id++) {
        struct host_run *host = &engine->hosts[id];
        if (!needs_room(best, id)) continue;
        const struct group *group = find_refusal(best, host);
        if (!group) group = find_emptied_backend(host);
        if (group) return refuse_retirement(best, host, group, err);
        suppose_retired(engine, host);
    }
    return 0;
}

static int try_hope(struct best_case best, const struct engine_settings *settings,
                    struct error *err) {
    suppose(&best, settings);
    const int rc =
        best.engine->policy.stops_hosts ? try_retirements(&best, err) : try_restarts(&best, err);
    engine_free(best.engine);
    arena_free(&best.arena);
    return rc;
}

int dead_end_refuse(const struct engine_settings *settings, const struct run_setup *setup,
                    const struct server_view *views, const bool *fails_probes, struct error *err) {
    struct best_case best = {
        .setup = setup, .views = views, .fails_probes = fails_probes, .hope = HOPE_ALL_RETURN};
    if (try_hope(best, settings, err) != 0) return -1;
    best.hope = HOPE_RUN_RETURNS_ITS_OWN;
    for (host_id id = 0; id < setup->fleet->host_count; id++) {
        if (stays_out(&best, id)) return try_hope(best, settings, err);
    }
    return 0;
}
