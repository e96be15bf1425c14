#include "sim/servers.h"

#include "sim/clients.h"
#include "sim/process.h"

enum { SESSIONS = 2 };

static bool is_checked(const struct world *world, const struct world_host *host) {
    return world_has_balancer(world) && world->model->balancer.check_interval_ms > 0 &&
           host->server.admin != ADMIN_HELD;
}

static uint8_t fall(const struct world *world) {
    return (uint8_t)count_max(1, count_min(world->model->balancer.fall, UINT8_MAX));
}

bool server_passes_check(const struct world *world, const struct world_host *host) {
    if (host->phase == PROCESS_DOWN || host->is_overloaded || host->ailment == AILMENT_BROKEN ||
        host->ailment == AILMENT_HUNG || world->outages_seen[WATCHER_CHECK] > 0)
        return false;
    return process_is_sound(world, host) || host->ailment == AILMENT_LATCHED ||
           host->ailment == AILMENT_HANGS_GREEN || world->model->balancer.is_shallow;
}

static enum server_admin way_out(const struct world *world) {
    return world->settings->balancer.has_hold ? ADMIN_HELD : ADMIN_DRAINED;
}

void server_init(struct world *world, struct world_host *host, bool is_out) {
    struct world_server *server = &host->server;
    server->admin = is_out ? way_out(world) : ADMIN_OPEN;
    server->weight = server->own_weight;
    server->is_up = !is_checked(world, host) || server_passes_check(world, host);
    server->failures_left = fall(world);
    world_refresh(world, host);
}

void server_list_as_changed(struct world *world, struct world_host *host) {
    if (host->server.is_listed) return;
    host->server.is_listed = true;
    world->changed[world->changed_count++] = host->id;
}

void server_reconsider(struct world *world, struct world_host *host) {
    const struct world_server *server = &host->server;
    server_list_as_changed(world, host);
    if (!is_checked(world, host) || heap_holds(&world->check_timers, host->id)) return;
    const bool is_settled = server_passes_check(world, host)
                                ? server->is_up && server->failures_left == fall(world)
                                : !server->is_up && server->passes == 0;
    if (is_settled) return;
    /* The checks of the hosts are spread evenly over the interval. */
    const int64_t interval_ms = world->model->balancer.check_interval_ms;
    const int64_t turn_ms = interval_ms * host->id / world->host_count;
    const int64_t since_turn_ms = (world->now_ms + interval_ms - turn_ms) % interval_ms;
    heap_set(&world->check_timers, host->id, world->now_ms + interval_ms - since_turn_ms);
}

static void eject(struct world *world, struct world_host *host) {
    if (host->gets_traffic && host->was_admitted) world->re_ejections++;
    if (host->is_overloaded && world->model->strain.latches) host->ailment = AILMENT_BROKEN;
    host->server.is_up = false;
}

void server_run_check(struct world *world, struct world_host *host) {
    struct world_server *server = &host->server;
    if (!is_checked(world, host)) return;
    if (!server_passes_check(world, host)) {
        server->passes = 0;
        server->check_failures += server->is_up;
        if (server->is_up && --server->failures_left == 0) eject(world, host);
    } else if (server->is_up || ++server->passes >= world->model->balancer.rise) {
        server->is_up = true;
        server->passes = 0;
        server->failures_left = fall(world);
    }
    world_refresh(world, host);
}

/* A server that leaves maintenance, or that a new balancer has yet to check, is up on trust. */
static void trust(struct world_server *server) {
    server->is_up = true;
    server->failures_left = 1;
    server->passes = 0;
}

static void set_admin(struct world *world, struct world_host *host, enum server_admin admin) {
    struct world_server *server = &host->server;
    if (admin != ADMIN_OPEN && host->is_serving) {
        server->sessions_end_ms =
            has_quirk(host, QUIRK_KEEPS_SESSIONS)
                ? TIME_NEVER
                : world->now_ms + spread_draw_ms(&world->model->drain, &world->random);
    }
    if (server->admin == ADMIN_HELD && admin != ADMIN_HELD) trust(server);
    server->admin = admin;
    world_refresh(world, host);
}

void server_obey(struct world *world, struct world_host *host, enum server_want want,
                 uint16_t weight) {
    if (want == WANT_SERVE) {
        host->server.weight = weight;
        host->server.is_foreign = false;
        set_admin(world, host, ADMIN_OPEN);
    } else {
        set_admin(world, host, want == WANT_HOLD ? way_out(world) : ADMIN_DRAINED);
    }
}

void server_set_foreign(struct world *world, struct world_host *host, bool is_out) {
    /* Nobody takes out a host that is as far out as it can be. */
    if (!world_has_balancer(world) || host->server.is_foreign == is_out ||
        (is_out && host->server.admin == way_out(world)))
        return;
    host->server.is_foreign = is_out;
    set_admin(world, host, is_out ? way_out(world) : ADMIN_OPEN);
}

void server_move_slot(struct world *world, struct world_host *host) {
    struct world_server *server = &host->server;
    if (!world_has_balancer(world)) return;
    clients_count(world, host);
    host->clients.at_reload = host->clients.counts;
    server->weight = server->own_weight;
    server->check_failures = 0;
    server->is_foreign = false;
    trust(server);
    set_admin(world, host, ADMIN_OPEN);
}

void servers_reload(struct world *world) {
    if (!world_has_balancer(world)) return;
    world->reloads++;
    world->reloaded_ms = world->now_ms;
    for (host_id id = 0; id < world->host_count; id++) server_move_slot(world, &world->hosts[id]);
    for (cell_id id = 0; id < world->cell_count; id++) {
        world->cells[id].share_percent = 100;
        world->cells[id].requests = world->cells[id].errors = 0;
    }
}

/* A straggler comes a third of the quiet time after the last session, and stays for two thirds. */
static int64_t straggle_ms(const struct world *world, const struct world_host *host) {
    return has_quirk(host, QUIRK_HAS_STRAGGLER) ? world->settings->drain.quiet_ms : 0;
}

int32_t server_sessions(const struct world *world, const struct world_host *host) {
    const int64_t since_ms = world->now_ms - host->server.sessions_end_ms;
    if (host->is_serving || since_ms < 0) return SESSIONS;
    const int64_t span_ms = straggle_ms(world, host);
    return since_ms >= span_ms / 3 && since_ms < span_ms ? SESSIONS : 0;
}

bool server_is_emptying(const struct world *world, const struct world_host *host) {
    return !host->is_serving && host->server.sessions_end_ms < TIME_NEVER &&
           world->now_ms < host->server.sessions_end_ms + straggle_ms(world, host);
}

enum server_check server_health(const struct world *world, const struct world_host *host) {
    if (!is_checked(world, host)) return CHECK_NONE;
    if (!host->server.is_up) return CHECK_DOWN;
    return host->server.failures_left < fall(world) ? CHECK_SHAKY : CHECK_UP;
}
