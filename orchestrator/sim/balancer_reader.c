#include "sim/balancer_reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/balancer.h"
#include "sim/clients.h"
#include "sim/readout.h"
#include "sim/servers.h"

/* In a larger fleet the hosts take turns to show a new check time. */
enum { CHECK_TIMES_A_READING = 128 };

void balancer_reader_init(struct balancer_reader *reader, const struct world *world) {
    reader->views = memory_new(world->host_count, sizeof *reader->views);
    reader->changes = memory_new(world->host_count, sizeof *reader->changes);
    reader->traffic = memory_new(world->cell_count, sizeof *reader->traffic);
    if (!world->model->balancer.shows_backends) return;
    const uint32_t backends = world->cell_count * BACKENDS_MAX;
    reader->places = memory_new((size_t)world->host_count * BACKENDS_MAX, sizeof *reader->places);
    reader->backend_names =
        (const char **)arena_new(&reader->names, backends, sizeof(const char *));
    for (uint32_t backend = 0; backend < backends; backend++)
        reader->backend_names[backend] =
            arena_format(&reader->names, "c%u-b%u", backend / BACKENDS_MAX, backend % BACKENDS_MAX);
}

void balancer_reader_reset(struct balancer_reader *reader, struct world *world) {
    reader->reloads = world->reloads;
    for (host_id id = 0; id < world->host_count; id++) {
        reader->views[id].servers = 0;
        server_list_as_changed(world, &world->hosts[id]);
    }
}

void balancer_reader_free(struct balancer_reader *reader) {
    free(reader->views);
    free(reader->changes);
    free(reader->traffic);
    free(reader->places);
    arena_free(&reader->names);
}

static const char *memo_of(struct balancer_reader *reader, const struct world_server *server) {
    static const char *const states[ADMIN_COUNT] = {"ready", "drain", "maint"};
    char *memo = reader->memos[server->admin][server->weight];
    if (!*memo) text_format(memo, MEMO_BYTES, "%s %u", states[server->admin], server->weight);
    return memo;
}

uint16_t balancer_reader_weight(const struct world_host *host, const char *memo, uint32_t percent) {
    const char *space = memo ? strchr(memo, ' ') : NULL;
    const unsigned long noted = space ? strtoul(space, NULL, 10) : 0;
    const uint32_t weight =
        noted > 0 && noted <= WEIGHT_MAX ? (uint32_t)noted : host->server.own_weight;
    return (uint16_t)weight_scale(weight, count_min(percent, 100));
}

static void time_checks(struct balancer_reader *reader, struct world *world) {
    if (world->model->balancer.check_interval_ms == 0) return;
    for (uint32_t turn = count_min(world->host_count, CHECK_TIMES_A_READING); turn > 0; turn--) {
        struct world_host *host = &world->hosts[reader->check_cursor];
        reader->check_cursor = (reader->check_cursor + 1) % world->host_count;
        const uint32_t check_ms = host->server.admin == ADMIN_HELD
                                      ? 0
                                      : (uint32_t)fmin(readout_answer_ms(world, host), INT32_MAX);
        if (check_ms != host->server.check_ms) server_list_as_changed(world, host);
        host->server.check_ms = check_ms;
    }
}

static bool counts_requests(const struct world *world) {
    return world_has_clients(world) && !world->model->balancer.hides_requests;
}

/* Says whether they differ from those of the last reading. */
static bool read_places(struct balancer_reader *reader, const struct backend_place *given,
                        const struct world_host *host, struct server_view *view) {
    const struct world_server *server = &host->server;
    struct backend_place *places = &reader->places[(size_t)host->id * BACKENDS_MAX];
    bool differs = false;
    view->places = places;
    for (unsigned index = 0; index < BACKENDS_MAX; index++) {
        if (!(server->backends & BIT(index))) continue;
        const uint32_t backend = host->cell->id * BACKENDS_MAX + index;
        const bool is_carried = server->carried_in & BIT(index);
        const struct backend_place place = {
            .backend = given ? given[backend].backend : backend,
            .name = given ? given[backend].name : reader->backend_names[backend],
            .least_hosts = given ? given[backend].least_hosts : 0,
            .weight = server->own_weight,
            .carried_percent =
                (uint8_t)(is_carried ? fmin(100, round(100.0 * host->traffic_weight)) : 0),
            .is_backup = server->is_backup,
            .is_closed = view->open_servers == 0,
            .is_down = view->check == CHECK_DOWN ||
                       (view->check != CHECK_NONE && (server->down_in & BIT(index)))};
        struct backend_place *last = &places[view->place_count++];
        differs |= last->carried_percent != place.carried_percent ||
                   last->is_down != place.is_down || last->is_closed != place.is_closed;
        view->down_servers += place.is_down;
        *last = place;
    }
    view->servers = view->place_count;
    view->open_servers *= view->place_count;
    return differs;
}

static uint8_t withheld_percent(const struct world_server *server) {
    if (server->admin != ADMIN_OPEN || !server->is_up) return 0;
    return server->carried_in == 0 ? 100 : (uint8_t)(100 - server->ramp_percent);
}

static void read_server(struct balancer_reader *reader, struct world *world,
                        struct world_host *host) {
    struct world_server *server = &host->server;
    struct server_view *last = &reader->views[host->id];
    if (server->check_ms == 0 && server_health(world, host) != CHECK_NONE)
        server->check_ms = (uint32_t)world->model->probe_ms;
    struct server_view view = {.admin = server->admin,
                               .check = server_health(world, host),
                               .servers = 1,
                               .open_servers = server->admin == ADMIN_OPEN,
                               .withheld_percent = withheld_percent(server),
                               .is_idle_backup =
                                   server->is_backup && withheld_percent(server) == 100,
                               .sessions = server_sessions(world, host),
                               .check_ms = server->check_ms,
                               .check_failures = server->check_failures,
                               .memo = memo_of(reader, server)};
    const bool has_moved =
        reader->places && read_places(reader, world->model->balancer.backends, host, &view);
    if (!reader->places) view.down_servers = view.check == CHECK_DOWN;
    if (counts_requests(world))
        view.requests = clients_since(world, host, &host->clients.at_reload);
    if (last->servers > 0 && !has_moved && view.withheld_percent == last->withheld_percent &&
        view.requests.total == last->requests.total && view.memo == last->memo &&
        view.check == last->check && view.sessions == last->sessions &&
        view.check_ms == last->check_ms && view.check_failures == last->check_failures)
        return;
    *last = view;
    reader->changes[reader->change_count++] = (struct server_change){host->id, view};
}

void balancer_reader_read(struct balancer_reader *reader, struct world *world) {
    reader->has_reloaded = reader->reloads != world->reloads;
    reader->reloads = world->reloads;
    reader->change_count = 0;
    if (world->model->strain.warning > 0 || world->model->probe_noise > 0)
        time_checks(reader, world);
    uint32_t kept = 0;
    for (uint32_t index = 0; index < world->changed_count; index++) {
        struct world_host *host = &world->hosts[world->changed[index]];
        read_server(reader, world, host);
        host->server.is_listed =
            server_is_emptying(world, host) || (counts_requests(world) && host->gets_traffic);
        if (host->server.is_listed) world->changed[kept++] = host->id;
    }
    world->changed_count = kept;
    for (cell_id id = 0; world->settings->traffic && id < world->cell_count; id++) {
        const struct world_cell *cell = &world->cells[id];
        reader->traffic[id] = (struct cell_traffic){
            world->settings->balancer.has_share ? (int32_t)cell->share_percent : SHARE_UNKNOWN,
            (uint64_t)cell->requests, (uint64_t)cell->errors};
    }
}
