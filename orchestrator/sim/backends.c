#include "sim/backends.h"

enum { RAMP_STEPS = 10 };

static uint8_t usable_backends(const struct world_server *server) {
    return server->admin == ADMIN_OPEN && server->is_up ? backends_of_role(server) : 0;
}

static uint8_t active_backends(const struct world_cell *cell) {
    unsigned backends = 0;
    for (unsigned backend = 0; backend < BACKENDS_MAX; backend++)
        backends |= cell->active[backend] > 0 ? BIT(backend) : 0;
    return (uint8_t)backends;
}

static void ramp(struct world *world, struct world_host *host) {
    struct world_server *server = &host->server;
    const int64_t step_ms = ms_max(1, world->model->balancer.slow_start_ms / RAMP_STEPS);
    if (!host->gets_traffic) server->ramp_began_ms = world->now_ms;
    const int64_t steps = (world->now_ms - server->ramp_began_ms) / step_ms;
    const bool is_ramping =
        server->carried_in != 0 && server->ramp_began_ms > 0 && steps < RAMP_STEPS;
    server->ramp_percent = is_ramping ? (uint8_t)ms_max(1, steps * 100 / RAMP_STEPS) : 100;
    if (is_ramping)
        heap_set(&world->ramp_timers, host->id, server->ramp_began_ms + (steps + 1) * step_ms);
}

bool backends_route(struct world *world, struct world_host *host) {
    struct world_server *server = &host->server;
    server->carried_in = usable_backends(server);
    if (server->is_backup) {
        server->carried_in &= (uint8_t)~active_backends(host->cell);
    } else if (world->model->balancer.slow_start_ms > 0) {
        ramp(world, host);
    }
    return server->carried_in != 0;
}

void backends_mind_backups(struct world *world, struct world_host *host) {
    struct world_server *server = &host->server;
    struct world_cell *cell = host->cell;
    if (server->is_backup) return;
    const uint8_t before = active_backends(cell), usable = usable_backends(server);
    for (unsigned backend = 0; backend < BACKENDS_MAX; backend++)
        cell->active[backend] +=
            (uint32_t)((usable >> backend & 1) - (server->active_in >> backend & 1));
    server->active_in = usable;
    if (active_backends(cell) == before) return;
    for (uint32_t index = 0; index < cell->size; index++) {
        if (cell->hosts[index]->server.is_backup) world_refresh(world, cell->hosts[index]);
    }
}

void backends_hand_over(struct world *world, struct world_host *host) {
    struct world_server *server = &host->server;
    for (uint32_t step = 1; step < host->cell->size; step++) {
        struct world_host *peer = host->cell->hosts[(host->index + step) % host->cell->size];
        struct world_server *heir = &peer->server;
        if (!peer->is_serving || heir->leads || heir->backends != server->backends) continue;
        const uint8_t down_in = heir->down_in;
        heir->down_in = server->down_in;
        server->down_in = down_in;
        heir->leads = true;
        server->leads = false;
        heir->role_changed_ms = server->role_changed_ms = world->now_ms;
        world_refresh(world, peer);
        return;
    }
}
