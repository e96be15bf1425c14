#include "sim/process.h"

#include <math.h>

#include "sim/backends.h"
#include "sim/clients.h"
#include "sim/load.h"
#include "sim/replicas.h"

static double slowdown(const struct world *world, const struct world_store *store) {
    const struct store_model *model = &world->model->store;
    if (model->capacity == 0 || store->building.count <= model->capacity) return 1;
    return pow((double)store->building.count / model->capacity, model->exponent);
}

static double store_clock_ms(const struct world *world, const struct world_store *store) {
    return store->clock_ms + (double)(world->now_ms - store->updated_ms) / slowdown(world, store);
}

static void set_store_timer(struct world *world, const struct world_store *store) {
    const uint32_t id = (uint32_t)(store - world->stores);
    heap_remove(&world->store_timers, id);
    if (store->building.count == 0) return;
    const double left_ms = fmax(0, (double)store->building.entries[0].key - store->clock_ms);
    const double wait_ms = fmin(left_ms * slowdown(world, store), (double)(365 * MS_PER_DAY));
    heap_set(&world->store_timers, id, world->now_ms + (int64_t)ceil(wait_ms));
}

/* Starts a build that takes work_ms of an idle store, or with a negative time, ends it. */
static void set_build(struct world *world, struct world_host *host, double work_ms) {
    struct world_store *store = host->cell->store;
    const uint32_t key = world->settings->has_store_per_cell ? host->index : host->id;
    store->clock_ms = store_clock_ms(world, store);
    store->updated_ms = world->now_ms;
    if (work_ms < 0) {
        heap_remove(&store->building, key);
    } else {
        host->build_from_ms = store->clock_ms;
        host->build_to_ms = ceil(store->clock_ms + work_ms);
        heap_set(&store->building, key, (int64_t)host->build_to_ms);
    }
    set_store_timer(world, store);
}

void process_on_store_timer(struct world *world, struct world_store *store) {
    struct world_host *host = store->hosts[store->building.entries[0].id];
    set_build(world, host, -1);
    host->phase = PROCESS_READY;
    world_refresh(world, host);
}

double process_progress(const struct world *world, const struct world_host *host) {
    if (host->phase != PROCESS_BUILDING) return host->phase == PROCESS_READY ? 1 : 0;
    const double done_ms = store_clock_ms(world, host->cell->store) - host->build_from_ms;
    return fmin(1, done_ms / (host->build_to_ms - host->build_from_ms + 1));
}

static double use_for_peers(const struct world *world, const struct resource_model *model) {
    return model->base + model->per_peer * world->running;
}

double process_use(const struct world *world, const struct world_host *host,
                   enum resource resource) {
    const struct resource_model *model = &world->model->resources[resource];
    double used = model->base + model->per_peer * world->running * process_progress(world, host);
    if (model->first_connections > 0 && host->first_traffic_ms > 0) {
        const double age = (double)(world->now_ms - host->first_traffic_ms) /
                           (double)ms_max(1, model->first_connections_ms);
        used += model->first_connections * (1 - exp(-age));
    }
    if (new_process_has(host, QUIRK_LEAKS))
        used += model->leak_per_second * (double)(world->now_ms - host->booted_ms) / MS_PER_SECOND;
    return floor(model->limit > 0 ? fmin(used, model->limit) : used);
}

bool process_is_over_limit(const struct world *world) {
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const struct resource_model *model = &world->model->resources[resource];
        if (model->limit > 0 && use_for_peers(world, model) > model->limit) return true;
    }
    return false;
}

double process_use_by_neighbours(const struct world *world, const struct world_host *host,
                                 enum resource resource) {
    const struct resource_model *model = &world->model->resources[resource];
    const uint32_t others =
        host->first_on_machine->running_on_machine - (host->phase != PROCESS_DOWN);
    return model->is_per_machine ? others * use_for_peers(world, model) : 0;
}

static bool is_crowded_out(const struct world *world, const struct world_host *host) {
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const struct resource_model *model = &world->model->resources[resource];
        if (model->is_per_machine && model->limit > 0 &&
            use_for_peers(world, model) + process_use_by_neighbours(world, host, resource) >
                model->limit)
            return true;
    }
    return false;
}

bool process_is_sound(const struct world *world, const struct world_host *host) {
    const bool is_sound = host->ailment == AILMENT_NONE || host->ailment == AILMENT_WRONG_MAP ||
                          host->ailment == AILMENT_UNREACHABLE ||
                          host->ailment == AILMENT_FAILS_CLIENTS;
    return host->phase == PROCESS_READY && is_sound && !host->is_overloaded &&
           !world->is_over_limit && !is_crowded_out(world, host) &&
           host->cell->running >= world->model->quorum;
}

bool process_works(const struct world *world, const struct world_host *host) {
    return process_is_sound(world, host) && host->ailment != AILMENT_FAILS_CLIENTS &&
           world->outages == 0 && replicas_are_in_sync(host);
}

float process_unspoilt_fraction(const struct world *world, const struct world_host *host) {
    const bool is_only_spoilt = host->ailment == AILMENT_FAILS_CLIENTS && world->outages == 0 &&
                                process_is_sound(world, host);
    return is_only_spoilt ? (float)(1 - world->model->clients.spoilt) : 0;
}

bool process_passes_probes(const struct world *world, const struct world_host *host) {
    if (host->lie != LIE_NONE) return host->lie == LIE_PASSES && host->phase != PROCESS_DOWN;
    if (world->outages_seen[WATCHER_PROBES] > 0) return false;
    if (!replicas_are_in_sync(host) && !world->settings->cluster.has_sync_test) return false;
    const bool hides_warmup = world->model->probes_pass_cold && world->settings->has_membership;
    return process_is_sound(world, host) ||
           (hides_warmup && host->phase == PROCESS_BUILDING && host->ailment == AILMENT_NONE);
}

bool process_has_right_map(const struct world *world, const struct world_host *host) {
    return host->phase == PROCESS_READY && host->ailment != AILMENT_WRONG_MAP &&
           !(world->model->lists_stopped && world->awaited > world->model->may_lack);
}

void process_set_absent(struct world *world, struct world_host *host, bool is_absent) {
    const bool is_awaited = is_absent && !(world->model->spares_excluded && host->is_excluded);
    world->awaited += (uint32_t)is_awaited - host->is_awaited;
    host->is_awaited = is_awaited;
    world->absent += (uint32_t)is_absent - host->is_absent;
    host->is_absent = is_absent;
}

/* A peer that comes or goes can make or break a quorum, or a limit, for all the others. */
static void set_phase(struct world *world, struct world_host *host, enum process_phase phase) {
    struct world_cell *cell = host->cell;
    const uint32_t change = (uint32_t)(phase != PROCESS_DOWN) - (host->phase != PROCESS_DOWN);
    const bool had_quorum = cell->running >= world->model->quorum;
    const bool was_over_limit = world->is_over_limit;
    host->phase = phase;
    cell->running += change;
    world->running += change;
    host->first_on_machine->running_on_machine += change;
    world->is_over_limit = process_is_over_limit(world);
    if (was_over_limit != world->is_over_limit) {
        world_refresh_all(world);
    } else if (had_quorum != (cell->running >= world->model->quorum)) {
        for (uint32_t index = 0; index < cell->size; index++)
            world_refresh(world, cell->hosts[index]);
    } else {
        world_refresh(world, host);
    }
    for (struct world_host *other = host->first_on_machine; other && change != 0;
         other = other->next_on_machine) {
        if (other != host) world_refresh(world, other);
    }
}

void process_end(struct world *world, struct world_host *host, int64_t start_ms) {
    replicas_note_end(world, host);
    if (host->phase == PROCESS_BUILDING) set_build(world, host, -1);
    host->cell->overloaded -= host->is_overloaded;
    host->is_overloaded = false;
    host->server.sessions_end_ms = 0;
    if (host->server.leads) backends_hand_over(world, host);
    process_set_absent(world, host, start_ms == TIME_NEVER);
    heap_remove(&world->process_timers, host->id);
    if (start_ms < TIME_NEVER) heap_set(&world->process_timers, host->id, start_ms);
    set_phase(world, host, PROCESS_DOWN);
}

void process_crash(struct world *world, struct world_host *host, int64_t start_ms) {
    if (host->phase == PROCESS_DOWN) return;
    host->crashes++;
    world->crashes++;
    process_end(world, host, start_ms);
}

void process_retire(struct world *world, struct world_host *host) {
    process_end(world, host, TIME_NEVER);
    process_set_absent(world, host, false);
}

void process_lose_machine(struct world *world, struct world_host *host) {
    host->ailment = AILMENT_DEAD;
    process_crash(world, host, TIME_NEVER);
    if (heap_holds(&world->process_timers, host->id)) process_end(world, host, TIME_NEVER);
}

/* How long a new process lasts until it dies or its leak reaches a limit. */
static int64_t lifetime_ms(const struct world *world, const struct world_host *host) {
    if (has_quirk(host, QUIRK_CRASH_LOOPS)) return ms_max(1, world->model->crash_loop_ms);
    double seconds = INFINITY;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const struct resource_model *model = &world->model->resources[resource];
        if (has_quirk(host, QUIRK_LEAKS) && model->limit > 0 && model->leak_per_second > 0)
            seconds = fmin(seconds,
                           (model->limit - use_for_peers(world, model)) / model->leak_per_second);
    }
    return (int64_t)fmax(1, fmin(seconds * MS_PER_SECOND, (double)TIME_NEVER));
}

static void boot(struct world *world, struct world_host *host) {
    load_note_start(world, host->cell);
    host->boot++;
    host->booted_ms = world->now_ms;
    host->first_traffic_ms = 0;
    clients_count(world, host);
    host->clients.at_boot = host->clients.counts;
    if (host->ailment != AILMENT_UNREACHABLE) host->ailment = AILMENT_NONE;
    if (has_quirk(host, QUIRK_BAD_BUILD)) host->ailment = AILMENT_FAILS_CLIENTS;
    if (has_quirk(host, QUIRK_KEEPS_WRONG_MAP)) host->ailment = AILMENT_WRONG_MAP;
    if (has_quirk(host, QUIRK_STAYS_BROKEN)) host->ailment = AILMENT_BROKEN;
    const int64_t warmup_ms = spread_draw_ms(&world->model->warmup, &world->random);
    set_build(world, host, (double)warmup_ms * host->warmup_factor);
    set_phase(world, host, PROCESS_BUILDING);
    const int64_t lasts_ms = lifetime_ms(world, host);
    if (lasts_ms < TIME_NEVER) heap_set(&world->process_timers, host->id, world->now_ms + lasts_ms);
}

void process_on_timer(struct world *world, struct world_host *host) {
    if (host->phase == PROCESS_DOWN) {
        boot(world, host);
    } else if (has_quirk(host, QUIRK_CRASH_LOOPS)) {
        process_crash(world, host,
                      world->now_ms + spread_draw_ms(&world->model->restart, &world->random));
    } else {
        host->ailment = AILMENT_BROKEN;
        world_refresh(world, host);
    }
}
