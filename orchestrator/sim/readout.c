#include "sim/readout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/balancer.h"
#include "sim/load.h"
#include "sim/process.h"
#include "sim/servers.h"

/* In a larger fleet the hosts take turns to show a new check time. */
enum { CHECK_TIMES_A_READING = 128 };

static double answer_ms(struct world *world, const struct world_host *host) {
    return world->model->probe_ms * load_slowness(world, host) *
           noise_draw(world->model->probe_noise, &world->random);
}

static void read_nothing(struct host_look *look, unsigned parts, enum contact contact) {
    const char *problem = contact == CONTACT_REFUSED ? "connection refused" : "no answer in time";
    look->probes.verdict = contact == CONTACT_REFUSED ? VERDICT_FAIL : VERDICT_UNKNOWN;
    look->probes.contact = contact;
    look->probes.problem = look->identity.problem = look->map.problem = problem;
    if (parts & LOOK_IDENTITY) look->identity.verdict = VERDICT_UNKNOWN;
    if (parts & LOOK_MAP_ANYWAY) look->map.verdict = VERDICT_UNKNOWN;
    for (enum resource resource = 0; resource < RESOURCE_COUNT && (parts & LOOK_HEADROOM);
         resource++)
        look->resources[resource] =
            (struct resource_use){.verdict = VERDICT_UNKNOWN, .problem = problem};
}

static void read_probes(struct world *world, const struct world_host *host,
                        struct host_look *look) {
    look->probes.verdict = process_passes_probes(world, host) ? VERDICT_PASS : VERDICT_FAIL;
    look->probes.latency_ms = answer_ms(world, host);
    if (look->probes.verdict == VERDICT_PASS) return;
    look->probes.problem = host->is_overloaded ? "503, too busy" : "503, not ready";
}

static void read_map(const struct world *world, const struct world_host *host,
                     struct host_look *look) {
    const uint32_t listed = world->running + (world->model->lists_stopped ? world->absent : 0);
    uint32_t held = (uint32_t)(process_progress(world, host) * world->running);
    if (host->phase == PROCESS_BUILDING) held = count_min(held, world->running - 1);
    look->map.progress = look->map.held = held;
    look->map.extra = host->ailment == AILMENT_WRONG_MAP && held > 0;
    look->map.missing = listed - held + look->map.extra;
    look->map.verdict = process_has_right_map(world, host) ? VERDICT_PASS : VERDICT_FAIL;
    if (look->map.verdict == VERDICT_FAIL)
        look->map.problem = look->map.extra ? "its map has wrong members" : "its map lacks members";
}

static struct resource_use read_resource(const struct world *world, const struct world_host *host,
                                         enum resource resource) {
    const double limit = world->model->resources[resource].limit;
    if (!world->settings->watches[resource]) return (struct resource_use){0};
    if (new_process_has(host, QUIRK_HIDES_HEADROOM))
        return (struct resource_use){.verdict = VERDICT_UNKNOWN, .problem = "it reads NaN"};
    const double used = process_use(world, host, resource);
    return (struct resource_use){.verdict = VERDICT_PASS,
                                 .used = used,
                                 .room = limit > 0 ? limit - used : INFINITY,
                                 .limit = limit > 0 ? limit : INFINITY};
}

static void read_answers(struct world *world, const struct world_host *host, unsigned parts,
                         struct host_look *look) {
    const bool hides_identity = has_quirk(host, QUIRK_HIDES_IDENTITY) && host->calls > 0;
    if (parts & LOOK_IDENTITY) {
        look->identity.verdict = hides_identity ? VERDICT_UNKNOWN : VERDICT_PASS;
        look->identity.problem = hides_identity ? "its identity is an error page" : NULL;
    }
    if ((parts & LOOK_MAP_ANYWAY) || ((parts & LOOK_MAP) && look->probes.verdict != VERDICT_FAIL))
        read_map(world, host, look);
    for (enum resource resource = 0; resource < RESOURCE_COUNT && (parts & LOOK_HEADROOM);
         resource++)
        look->resources[resource] = read_resource(world, host, resource);
}

int64_t readout_host(struct world *world, const struct action *action, bool is_lost,
                     struct host_readout *readout) {
    const struct world_host *host = &world->hosts[action->ticket.host];
    const uint32_t probes = world->settings->probe_count;
    const bool is_waived = probes > 0 && action->look.waived_probes == UINT32_MAX >> (32 - probes);
    const bool is_silent = is_lost || host->ailment == AILMENT_UNREACHABLE ||
                           world_has_fault(world, FAULT_PARTITION) ||
                           (host->ailment == AILMENT_HUNG && host->phase != PROCESS_DOWN);
    struct host_look *look = &readout->look;
    *readout = (struct host_readout){.boot = host->boot};
    if (is_silent || host->phase == PROCESS_DOWN) {
        read_nothing(look, action->look.parts, is_silent ? CONTACT_SILENT : CONTACT_REFUSED);
    } else {
        if (!is_waived) read_probes(world, host, look);
        read_answers(world, host, action->look.parts, look);
    }
    if (action->look.parts & LOOK_EVIDENCE) look->evidence = look->probes.problem;
    if (is_waived) {
        look->probes.verdict = VERDICT_UNREAD;
        look->probes.contact = CONTACT_NOT_TRIED;
    }
    const struct network_model *network = &world->model->network;
    if (is_silent) return network->silence_ms > 0 ? network->silence_ms : network->timeout_ms;
    return (int64_t)fmin(look->probes.latency_ms, (double)network->timeout_ms);
}

const struct host_look *readout_look(struct host_readout *readout,
                                     char identity[static IDENTITY_BYTES]) {
    /* Formatted by hand: this is the simulator's innermost loop. */
    char *digit = &identity[IDENTITY_BYTES - 1];
    *digit = '\0';
    for (uint32_t rest = readout->boot + 1; rest > 0; rest /= 10)
        *--digit = (char)('0' + rest % 10);
    readout->look.identity.value = readout->look.identity.verdict == VERDICT_PASS ? digit : NULL;
    return &readout->look;
}

void balancer_reader_init(struct balancer_reader *reader, const struct world *world) {
    reader->views = memory_new(world->host_count, sizeof *reader->views);
    reader->changes = memory_new(world->host_count, sizeof *reader->changes);
    reader->traffic = memory_new(world->cell_count, sizeof *reader->traffic);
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
}

static const char *memo_of(struct balancer_reader *reader, const struct world_server *server) {
    static const char *const states[ADMIN_COUNT] = {"ready", "drain", "maint"};
    char *memo = reader->memos[server->admin][server->weight];
    if (!*memo) text_format(memo, MEMO_BYTES, "%s %u", states[server->admin], server->weight);
    return memo;
}

uint16_t readout_weight(const struct world_host *host, const char *memo, uint32_t percent) {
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
                                      : (uint32_t)fmin(answer_ms(world, host), INT32_MAX);
        if (check_ms != host->server.check_ms) server_list_as_changed(world, host);
        host->server.check_ms = check_ms;
    }
}

static void read_server(struct balancer_reader *reader, struct world *world,
                        struct world_host *host) {
    struct world_server *server = &host->server;
    struct server_view *last = &reader->views[host->id];
    if (server->check_ms == 0 && server_health(world, host) != CHECK_NONE)
        server->check_ms = (uint32_t)world->model->probe_ms;
    const struct server_view view = {.admin = server->admin,
                                     .check = server_health(world, host),
                                     .servers = 1,
                                     .open_servers = server->admin == ADMIN_OPEN,
                                     .sessions = server_sessions(world, host),
                                     .check_ms = server->check_ms,
                                     .check_failures = server->check_failures,
                                     .memo = memo_of(reader, server)};
    if (last->servers > 0 && view.memo == last->memo && view.check == last->check &&
        view.sessions == last->sessions && view.check_ms == last->check_ms &&
        view.check_failures == last->check_failures)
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
        host->server.is_listed = server_is_emptying(world, host);
        if (host->server.is_listed) world->changed[kept++] = host->id;
    }
    world->changed_count = kept;
    for (cell_id id = 0; id < world->cell_count; id++) {
        const struct world_cell *cell = &world->cells[id];
        reader->traffic[id] = (struct cell_traffic){
            world->settings->balancer.has_share ? (int32_t)cell->share_percent : SHARE_UNKNOWN,
            (uint64_t)cell->requests, (uint64_t)cell->errors};
    }
}
