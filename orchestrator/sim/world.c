#include "sim/world.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/name_table.h"
#include "sim/backends.h"
#include "sim/clients.h"
#include "sim/load.h"
#include "sim/process.h"
#include "sim/replicas.h"
#include "sim/servers.h"

static void init_cells(struct world *world, const struct fleet *fleet) {
    const bool has_own_stores = world->settings->has_store_per_cell;
    struct world_host **hosts = world->by_cell;
    for (cell_id id = 0; id < world->cell_count; id++) {
        world->cells[id] = (struct world_cell){
            .id = id,
            .hosts = hosts,
            .store = &world->stores[has_own_stores ? id : 0],
            .strain = &world->strains[world->model->strain.is_shared ? 0 : id],
            .share_percent = world->model->shares_percent ? world->model->shares_percent[id] : 100,
            .surge = world->model->traffic.surge,
        };
        if (has_own_stores || id == 0) {
            world->stores[id].hosts = has_own_stores ? hosts : world->by_id;
            heap_init(&world->stores[id].building,
                      has_own_stores ? fleet->cells[id].size : world->host_count);
        }
        hosts += fleet->cells[id].size;
    }
}

static void join_machines(struct world *world) {
    struct name_table firsts = {0};
    for (host_id id = 0; id < world->host_count; id++) {
        struct world_host *host = &world->hosts[id];
        const char *machine = world->model->is_one_machine ? "" : host->machine;
        uint32_t first = id;
        if (machine && world_has_machine_limits(world) && !name_table_get(&firsts, machine, &first))
            name_table_put(&firsts, machine, id);
        host->first_on_machine = &world->hosts[first];
        host->first_on_machine->running_on_machine += host->phase != PROCESS_DOWN;
        if (first == id) continue;
        host->next_on_machine = host->first_on_machine->next_on_machine;
        host->first_on_machine->next_on_machine = host;
    }
    name_table_free(&firsts);
}

static void init_host(struct world *world, const struct run_setup *setup, host_id id) {
    const struct host_model model =
        world->model->hosts ? world->model->hosts[id] : (struct host_model){0};
    const enum custody custody = setup->hosts[id].custody;
    struct world_cell *cell = &world->cells[setup->fleet->hosts[id].cell];
    struct world_host *host = &world->hosts[id];
    const bool is_stopped = model.ailment == AILMENT_STOPPED || model.ailment == AILMENT_DEAD;
    *host = (struct world_host){
        .id = id,
        .index = cell->size,
        .cell = cell,
        .machine = setup->fleet->hosts[id].machine,
        .quirks = model.quirks,
        .warmup_factor = model.warmup_factor > 0 ? model.warmup_factor : 1,
        .tolerance = (float)(1 + world->model->strain.tolerance * random_unit(&world->random)),
        .phase = is_stopped ? PROCESS_DOWN : PROCESS_READY,
        .ailment = model.ailment == AILMENT_STOPPED ? AILMENT_NONE : model.ailment,
        .is_excluded = !setup->hosts[id].is_selected,
        .lie = model.lie,
        .clients.counted_ms = world->start_ms,
        .server.backends = model.backends > 0 ? model.backends : 1,
        .server.down_in = model.down_in,
        .server.leads = model.leads,
        .server.is_backup = model.is_backup,
        .server.ramp_percent = 100,
        .first_traffic_ms = 1,
        .server.own_weight = model.weight > 0 ? (uint16_t)count_min(model.weight, WEIGHT_MAX) : 100,
        .server.is_foreign = model.is_out && custody == CUSTODY_NONE,
    };
    world->by_id[id] = cell->hosts[cell->size++] = host;
    process_set_absent(world, host, is_stopped && custody != CUSTODY_RETIRED);
    world->has_backups |= model.is_backup;
    world->running += !is_stopped;
    cell->running += !is_stopped;
}

void world_init(struct world *world, const struct fleet_model *model,
                const struct engine_settings *settings, const struct run_setup *setup,
                int64_t start_ms) {
    const uint32_t hosts = setup->fleet->host_count, cells = setup->fleet->cell_count;
    *world = (struct world){
        .model = model,
        .settings = settings,
        .random = {model->seed},
        .client_random = {~model->seed},
        .start_ms = start_ms,
        .load_ms = start_ms,
        .host_count = hosts,
        .cell_count = cells,
        .hosts = memory_new(hosts, sizeof *world->hosts),
        .cells = memory_new(cells, sizeof *world->cells),
        .stores = memory_new(cells, sizeof *world->stores),
        .strains = memory_new(cells, sizeof *world->strains),
        .by_id = (struct world_host **)memory_new(hosts, sizeof(struct world_host *)),
        .by_cell = (struct world_host **)memory_new(hosts, sizeof(struct world_host *)),
        .changed = memory_new(hosts, sizeof *world->changed),
    };
    heap_init(&world->process_timers, hosts);
    heap_init(&world->check_timers, hosts);
    heap_init(&world->store_timers, cells);
    if (model->balancer.slow_start_ms > 0) heap_init(&world->ramp_timers, hosts);
    init_cells(world, setup->fleet);
    for (host_id id = 0; id < hosts; id++) init_host(world, setup, id);
    join_machines(world);
    world->is_over_limit = process_is_over_limit(world);
    replicas_init(world);
    /* The clock is still at 0, so that how the hosts begin counts as long ago. */
    for (host_id id = 0; id < hosts; id++)
        server_init(world, &world->hosts[id], model->hosts && model->hosts[id].is_out);
    world->now_ms = start_ms;
    world->lowest_serving = world->serving;
}

void world_free(struct world *world) {
    for (cell_id id = 0; id < world->cell_count; id++) {
        heap_free(&world->stores[id].building);
        free(world->strains[id].times_ms);
    }
    replicas_free(world);
    heap_free(&world->process_timers);
    heap_free(&world->check_timers);
    heap_free(&world->store_timers);
    heap_free(&world->ramp_timers);
    void *const blocks[] = {world->hosts,          world->cells,   world->stores,
                            world->strains,        world->changed, (void *)world->by_id,
                            (void *)world->by_cell};
    for (size_t index = 0; index < COUNT_OF(blocks); index++) free(blocks[index]);
}

static void count_traffic(struct world_host *host, bool gets_traffic) {
    struct world_cell *cell = host->cell;
    const struct world_server *server = &host->server;
    float weight = gets_traffic ? (float)server->weight / (float)server->own_weight : 0;
    if (server->ramp_percent < 100) weight *= (float)server->ramp_percent / 100;
    cell->weight_sum += (double)weight - host->traffic_weight;
    cell->receiving += (uint32_t)gets_traffic - host->gets_traffic;
    host->traffic_weight = weight;
    host->gets_traffic = gets_traffic;
}

void world_refresh(struct world *world, struct world_host *host) {
    replicas_refresh(world, host);
    clients_count(world, host);
    const bool works = process_works(world, host);
    const bool gets_traffic =
        world_has_balancer(world) ? backends_route(world, host) : host->phase == PROCESS_READY;
    const bool is_serving = works && gets_traffic;
    if (gets_traffic && !host->gets_traffic && world->now_ms > 0) {
        host->was_admitted = true;
        load_note_admission(world, host->cell);
    }
    if (is_serving && host->first_traffic_ms == 0) host->first_traffic_ms = world->now_ms;
    if (host->works && !works) host->unwell_ms = world->now_ms;
    if (host->is_serving && !is_serving) host->lost_ms = world->now_ms;
    count_traffic(host, gets_traffic);
    host->cell->serving += (uint32_t)is_serving - host->is_serving;
    world->serving += (uint32_t)is_serving - host->is_serving;
    world->lowest_serving = count_min(world->lowest_serving, world->serving);
    host->works = works;
    host->good_fraction = works ? 1 : process_unspoilt_fraction(world, host);
    host->is_serving = is_serving;
    host->changed_ms = world->now_ms;
    server_reconsider(world, host);
    if (world->has_backups) backends_mind_backups(world, host);
}

void world_refresh_all(struct world *world) {
    for (host_id id = 0; id < world->host_count; id++) world_refresh(world, &world->hosts[id]);
}

static int64_t first_ms(const struct heap *timers) {
    return timers->count > 0 ? timers->entries[0].key : TIME_NEVER;
}

static int64_t world_next_ms(const struct world *world) {
    const int64_t cluster_ms = ms_min(first_ms(&world->cluster.election_timers),
                                      first_ms(&world->cluster.catch_up_timers));
    return ms_min(ms_min(first_ms(&world->process_timers), first_ms(&world->store_timers)),
                  ms_min(ms_min(first_ms(&world->check_timers), first_ms(&world->ramp_timers)),
                         ms_min(load_next_ms(world), cluster_ms)));
}

/* The id whose timer has come, which is then unset; or NO_HOST. */
static uint32_t take_due(const struct world *world, struct heap *timers) {
    if (first_ms(timers) > world->now_ms) return NO_HOST;
    const uint32_t id = timers->entries[0].id;
    heap_remove(timers, id);
    return id;
}

static void make_next_change(struct world *world) {
    uint32_t id = take_due(world, &world->process_timers);
    if (id != NO_HOST) {
        process_on_timer(world, &world->hosts[id]);
        return;
    }
    id = take_due(world, &world->store_timers);
    if (id != NO_HOST) {
        process_on_store_timer(world, &world->stores[id]);
        return;
    }
    id = take_due(world, &world->cluster.election_timers);
    if (id != NO_HOST) {
        replicas_on_election(world, &world->cluster.groups[id]);
        return;
    }
    id = take_due(world, &world->cluster.catch_up_timers);
    if (id != NO_HOST) {
        replicas_on_catch_up(world, &world->hosts[id]);
        return;
    }
    id = take_due(world, &world->ramp_timers);
    if (id != NO_HOST) {
        world_refresh(world, &world->hosts[id]);
        return;
    }
    id = take_due(world, &world->check_timers);
    if (id != NO_HOST) {
        server_run_check(world, &world->hosts[id]);
    } else {
        load_advance(world);
    }
}

void world_advance(struct world *world, int64_t time_ms) {
    for (int64_t next_ms = world_next_ms(world); next_ms <= time_ms;
         next_ms = world_next_ms(world)) {
        world->now_ms = ms_max(world->now_ms, next_ms);
        make_next_change(world);
    }
    world->now_ms = ms_max(world->now_ms, time_ms);
}
