#include "engine/capacity.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "engine/outbox.h"

enum { TRIAL_MEMBERS_A_PEER = 4 };
enum { FREE_SCALE = 1000 }; /* Heap keys are whole numbers. */
static const double COST_DRIFT = 0.05, LONE_HOST_SHARE = 0.125;

uint32_t capacity_peers(const struct engine *engine) { return engine->count[TALLY_PEER]; }

static int64_t notice_lag_ms(const struct engine *engine) {
    return ms_max(engine->settings->has_membership ? engine->settings->settle_ms : 0,
                  LOOKS_IN_A_ROW * poll_ms(engine));
}

void capacity_settle(struct engine *engine) {
    struct heap *joining = &engine->capacity.joining;
    while (joining->count > 0 && joining->entries[0].key <= engine->now_ms)
        heap_remove(joining, joining->entries[0].id);
}

uint32_t capacity_settled_peers(const struct engine *engine) {
    const uint32_t unsettled = engine->capacity.joining.count + engine->count[TALLY_ARRIVING];
    return capacity_peers(engine) - count_min(capacity_peers(engine), unsettled);
}

struct peer_range capacity_peer_range(const struct engine *engine, const struct host_run *host) {
    const uint32_t settled = capacity_settled_peers(engine);
    const uint32_t itself = heap_holds(&engine->capacity.joining, host->id) ? 1 : 0;
    return (struct peer_range){settled + itself, capacity_peers(engine)};
}

double capacity_measured_cost(const struct engine *engine, enum resource resource) {
    const struct capacity *capacity = &engine->capacity;
    /* Use that fell as peers joined was moved by something else. */
    return capacity->gained_peers[resource] >= 1 && capacity->gained_use[resource] >= 0
               ? capacity->gained_use[resource] / capacity->gained_peers[resource]
               : NAN;
}

static struct peer_cost choose_cost(const struct engine *engine, enum resource resource,
                                    double used, uint32_t peers) {
    return peer_cost_choose(engine->settings->per_peer[resource],
                            capacity_measured_cost(engine, resource),
                            engine->setup->hints.per_peer[resource], used, peers);
}

static double known_cost(const struct engine *engine, enum resource resource) {
    return choose_cost(engine, resource, NAN, 1).each;
}

double capacity_peer_cost(const struct engine *engine, const struct host_run *host,
                          enum resource resource) {
    const struct usage *usage = &host->usage[resource];
    return choose_cost(engine, resource, usage->used, usage->peers).each;
}

/* A host that is nearly alone, and nearly full, has more likely paid for its whole map than for so
 * few peers. One more peer shows which, given a reading to measure from. */
static bool deserves_trial(const struct host_run *host, const struct usage *usage) {
    const uint32_t held = count_max(1, host->last_map_size);
    return (usage->peers == 1 || usage->peers * TRIAL_MEMBERS_A_PEER <= held) &&
           usage->used >= held && usage->spare >= usage->used / held &&
           (usage->has_first || host->health.probes != VERDICT_PASS);
}

/* An assumed cost is too low by the share that the host, which is no peer of its own, has in it.
 * So only part of the room is given out before the cost has been measured. */
static double room_for_peers(const struct engine *engine, const struct host_run *host,
                             enum resource resource) {
    const struct usage *usage = &host->usage[resource];
    const double room = peers_within(usage->spare, capacity_peer_cost(engine, host, resource));
    if (!isnan(known_cost(engine, resource))) return room;
    if (room < 1) return deserves_trial(host, usage) ? 1 : room;
    const double share = usage->peers > 1 ? 1 - 1.0 / usage->peers : LONE_HOST_SHARE;
    return fmax(1, floor(room * share));
}

static void count_host(struct engine *engine, const struct host_run *host, enum resource resource) {
    struct capacity *capacity = &engine->capacity;
    const struct usage *usage = &host->usage[resource];
    if (!usage->is_read || !watches_resource(engine, resource)) return;
    double room = room_for_peers(engine, host, resource);
    if (usage->pool.hosts > 0 && usage->pool.is_on_one_machine) {
        room =
            fmin(room, peers_within(usage->spare, usage->pool.hosts *
                                                      capacity_peer_cost(engine, host, resource)));
    } else if (usage->pool.hosts > 0) {
        const double shared = pools_room(usage->pool, usage->used, usage->spare,
                                         capacity_peer_cost(engine, host, resource));
        /* Only a second host can show whether the first one's limit is shared. Once that is on its
         * way, no third may go on the same grounds. */
        const bool awaits_second = engine->count[TALLY_IN_SLOT] > 0 && usage->peers > 1 &&
                                   usage->peers >= capacity_peers(engine);
        if (usage->pool.hosts > 1) room = fmin(room, shared);
        if (capacity->has_lone_host[resource])
            room = fmin(room, fmax(awaits_second ? 0 : 1, shared));
    }
    const double fits = usage->peers + room;
    if (fits >= capacity->fits) return;
    capacity->fits = fits;
    capacity->tightest = host->id;
    capacity->counted_reading = host->health.serial;
    capacity->tightest_resource = resource;
}

/* Only a new high in peers counts, since one that went and came back may never have been let go.
 * Each doubt is settled towards a higher cost. */
static void measure_cost(struct capacity *capacity, struct usage *usage, enum resource resource) {
    if (!usage->has_first || usage->self_starts != capacity->self_starts) {
        usage->has_first = true;
        usage->self_starts = capacity->self_starts;
        usage->gained_peers = 0;
        usage->gained_use = 0;
        usage->first_peers = usage->peers;
        usage->first_held = usage->held;
        usage->first_used = usage->used;
    }
    /* What began as a count of its map cannot grow by peers that its map lacks. */
    const bool is_by_map = usage->held > 0 && usage->first_held == usage->first_peers;
    const uint32_t peers = is_by_map ? count_min(usage->peers, usage->held) : usage->peers;
    if (peers == usage->first_peers && usage->gained_peers == 0)
        usage->first_used = fmin(usage->first_used, usage->used);
    if (peers <= usage->first_peers + usage->gained_peers) return;
    const uint32_t gained_peers = peers - usage->first_peers;
    const double gained_use = usage->used - usage->first_used;
    capacity->gained_peers[resource] += (double)gained_peers - usage->gained_peers;
    capacity->gained_use[resource] += gained_use - usage->gained_use;
    usage->gained_peers = gained_peers;
    usage->gained_use = gained_use;
}

/* For a reading whose peers are known exactly. */
static void learn_from(struct engine *engine, struct usage *usage, enum resource resource) {
    struct exact_use *heaviest = &engine->capacity.heaviest[resource];
    const double cost = fmax(0, known_cost(engine, resource));
    if (heaviest->peers == 0 ||
        usage->used - cost * usage->peers >= heaviest->used - cost * heaviest->peers)
        *heaviest = (struct exact_use){usage->used, usage->peers};
    measure_cost(&engine->capacity, usage, resource);
}

/* The peers that a process has paid for, while some are too new to be sure of. At a known cost its
 * use shows that, so a cold start need not wait for them to settle. Use beyond what all of them
 * explain may mean that they have grown dearer, and takes as much off. While the cost is unknown
 * the count stands still, so that the starts pause until it can be measured. */
static uint32_t count_paid_peers(const struct engine *engine, const struct usage *usage,
                                 enum resource resource, uint32_t settled) {
    const struct exact_use *heaviest = &engine->capacity.heaviest[resource];
    const double cost = known_cost(engine, resource);
    if (engine->capacity.joining.count == 0) return settled;
    if (isnan(cost)) return usage->has_first ? count_min(usage->peers, settled) : settled;
    if (heaviest->peers == 0) return settled;
    const double running = capacity_peers(engine) - engine->count[TALLY_ARRIVING];
    const double shown = heaviest->peers + peers_within(usage->used - heaviest->used, cost);
    return (uint32_t)fmax(settled, running - fabs(running - shown));
}

void capacity_note_self_start(struct engine *engine) { engine->capacity.self_starts++; }

void capacity_note_false_peer(struct engine *engine) { engine->capacity.has_false_peer = true; }

void capacity_forget_process(struct engine *engine, struct host_run *host) {
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        host->usage[resource] = (struct usage){0};
        heap_remove(&engine->capacity.least_free[resource], host->id);
    }
}

/* Whether the host's map says how many peers it has paid for. One that lists stopped hosts does
 * not, and one that has only just changed may be ahead of the threads. */
static bool map_counts_peers(const struct engine *engine, struct host_run *host, uint32_t held) {
    if (held == 0) return false;
    const bool is_steady = held == host->last_map_size;
    host->last_map_size = held;
    host->map_lists_stopped =
        held > capacity_peers(engine) || (host->map_lists_stopped && is_steady);
    return is_steady && !host->map_lists_stopped && held >= capacity_settled_peers(engine);
}

void capacity_note(struct engine *engine, struct host_run *host, const struct host_look *look) {
    struct capacity *capacity = &engine->capacity;
    if (host->health.contact == CONTACT_REFUSED) {
        capacity_forget_process(engine, host);
        return;
    }
    if (host->is_newcomer &&
        !is_in(host, BIT(HOST_PENDING) | BIT(HOST_DRAINING) | BIT(HOST_RESTARTING)) &&
        host->health.contact == CONTACT_ANSWERED) {
        host->is_newcomer = false;
        capacity->arrived_ms = engine->now_ms;
        heap_set(&capacity->joining, host->id, engine->now_ms + notice_lag_ms(engine));
    }
    /* A map of running hosts says how many peers the host has paid for. Else count only the settled
     * ones, which errs towards too little room. */
    const uint32_t joined =
        count_min(capacity_settled_peers(engine), host->look.settled_when_asked) +
        heap_holds(&capacity->joining, host->id);
    const uint32_t settled = joined - count_min(joined, engine->count[TALLY_RETURNING]);
    const bool is_counted = map_counts_peers(engine, host, look->map.held);
    const uint32_t peers = count_max(1, is_counted ? look->map.held : settled);
    const bool is_exact = is_counted || settled == capacity_peers(engine);
    /* A process that is still starting has yet to pay for its peers. */
    const bool is_starting =
        host->kept->state == HOST_RESTARTING ||
        (host->kept->state == HOST_WARMING && host->health.gate > GATE_HEADROOM && !host->is_idle);
    for (enum resource resource = 0; resource < RESOURCE_COUNT && !is_starting; resource++) {
        const struct resource_use *use = &look->resources[resource];
        struct usage *usage = &host->usage[resource];
        if (use->verdict != VERDICT_PASS) continue;
        capacity->has_uncounted_pool |= use->pool != usage->pool.id;
        usage->pool.id = use->pool;
        usage->is_read = true;
        usage->used = use->used;
        usage->held = look->map.held;
        usage->peers = is_exact ? peers : count_paid_peers(engine, usage, resource, peers);
        usage->spare = spare_room(use, engine->settings->min_free);
        if (is_exact && is_surveyed(engine) && host->health.probes == VERDICT_PASS &&
            usage->spare >= 0)
            learn_from(engine, usage, resource);
        count_host(engine, host, resource);
        const double free_percent =
            isinf(use->room) || use->limit <= 0 ? 100 : 100 * use->room / use->limit;
        heap_set(&capacity->least_free[resource], host->id,
                 (int64_t)(fmax(-100, fmin(100, free_percent)) * FREE_SCALE));
    }
}

static void drop_false_peers(struct engine *engine) {
    const uint32_t peers = count_max(1, capacity_settled_peers(engine));
    for (host_id id = 0; id < engine->host_count; id++) {
        struct usage *usages = engine->hosts[id].usage;
        for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
            usages[resource].peers = count_min(usages[resource].peers, peers);
    }
    engine->capacity.has_false_peer = false;
}

void capacity_note_survey(struct engine *engine) {
    drop_false_peers(engine);
    for (host_id id = 0; id < engine->host_count; id++) {
        struct host_run *host = &engine->hosts[id];
        for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
            struct usage *usage = &host->usage[resource];
            if (usage->is_read && usage->spare >= 0 && usage->peers == capacity_peers(engine) &&
                host->health.probes == VERDICT_PASS)
                learn_from(engine, usage, resource);
        }
    }
    engine->capacity.fits = NAN;
    engine->capacity.counted_ms = 0;
}

double capacity_least_free_percent(const struct engine *engine, enum resource resource) {
    const struct heap *heap = &engine->capacity.least_free[resource];
    return heap->count > 0 ? (double)heap->entries[0].key / FREE_SCALE : NAN;
}

/* Returns how many hosts have been read. */
static uint32_t count_pools(struct engine *engine, enum resource resource) {
    struct pool_use **uses =
        (struct pool_use **)memory_new(engine->host_count, sizeof(struct pool_use *));
    uint32_t count = 0, read = 0;
    for (host_id id = 0; id < engine->host_count; id++) {
        struct usage *usage = &engine->hosts[id].usage[resource];
        read += usage->is_read;
        usage->pool.hosts = 0;
        usage->pool.machine = engine->hosts[id].machine;
        if (usage->pool.id != 0) uses[count++] = &usage->pool;
    }
    pools_count(uses, count);
    free((void *)uses);
    return read;
}

static bool needs_recount(const struct capacity *capacity) {
    return capacity->has_uncounted_pool || capacity->has_false_peer;
}

void capacity_review(struct engine *engine) {
    struct capacity *capacity = &engine->capacity;
    bool has_risen = false;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const double cost = known_cost(engine, resource);
        has_risen = has_risen || (!isnan(cost) &&
                                  !(cost <= capacity->counted_cost[resource] * (1 + COST_DRIFT)));
    }
    const bool is_tight = !(capacity->fits > capacity_peers(engine));
    if (!has_risen && !is_tight && !needs_recount(capacity)) return;
    if (engine->now_ms < capacity->counted_ms + poll_ms(engine)) return;
    capacity->has_uncounted_pool = false;
    capacity->counted_ms = engine->now_ms;
    if (capacity->has_false_peer) drop_false_peers(engine);

    capacity->fits = NAN;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        capacity->counted_cost[resource] = known_cost(engine, resource);
        capacity->has_lone_host[resource] = count_pools(engine, resource) == 1;
        for (host_id id = 0; id < engine->host_count; id++)
            count_host(engine, &engine->hosts[id], resource);
    }
}

bool capacity_is_exceeded(const struct engine *engine) {
    return engine->capacity.fits < capacity_peers(engine);
}

/* A process that the run has started takes its part from then on, read or not. */
static bool leaves_room_on_machine(const struct engine *engine, const struct host_run *witness,
                                   enum resource resource, uint32_t running, uint32_t unread) {
    const struct usage *usage = &witness->usage[resource];
    if (!usage->is_read || usage->pool.id == 0 || !watches_resource(engine, resource)) return true;
    const double cost = capacity_peer_cost(engine, witness, resource);
    const uint32_t new_peers =
        capacity_peers(engine) - count_min(capacity_peers(engine), usage->peers + unread);
    const double spare = usage->spare - cost * running * new_peers;
    return pools_room((struct pool_use){.hosts = running - unread}, usage->used, spare, cost) >
           unread;
}

bool capacity_fits_machine(const struct engine *engine, const struct host_run *host) {
    if (!host->machine) return true;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        uint32_t running = 0, unread = 0;
        for (const struct host_run *other = host->next_on_machine; other != host;
             other = other->next_on_machine) {
            const bool may_return = other->kept->falls.crashes > 0;
            if (!counts_as(other, TALLY_PEER) && !may_return) continue;
            running++;
            /* Its neighbours may have been read while it was gone. */
            const bool has_been_gone = other->was_stopped || may_return || is_in_flight(other);
            unread += is_crash_looping(other) || (has_been_gone && !other->usage[resource].is_read);
        }
        for (const struct host_run *other = host->next_on_machine; other != host;
             other = other->next_on_machine) {
            if (!leaves_room_on_machine(engine, other, resource, running, unread)) return false;
        }
    }
    return true;
}

/* A host that gets traffic, and shows no headroom, could be at its limit. */
static bool serves_unread(const struct engine *engine) {
    for (host_id id = 0; has_balancer(engine) && id < engine->host_count; id++) {
        const struct host_run *host = &engine->hosts[id];
        if ((host->worth != WORTH_NONE || is_wanted_in(host)) && !host->health.is_stopped &&
            host->setup->is_selected)
            return true;
    }
    return false;
}

enum room capacity_room(const struct engine *engine) {
    const struct capacity *capacity = &engine->capacity;
    if (!watches_resource(engine, RESOURCE_THREADS) && !watches_resource(engine, RESOURCE_FDS))
        return ROOM_FOR_ONE;
    /* With no reading at all, one host has to start before there can be any. */
    const bool has_room = isnan(capacity->fits) ? engine->count[TALLY_IN_SLOT] == 0
                                                : capacity->fits > capacity_peers(engine);
    if (!has_room) return ROOM_FOR_NONE;
    const bool is_blind =
        engine->count[TALLY_BLIND] > 0 || (isnan(capacity->fits) && serves_unread(engine));
    return is_blind || needs_recount(capacity) ? ROOM_UNKNOWN : ROOM_FOR_ONE;
}

bool capacity_is_assumed(const struct engine *engine, enum resource resource) {
    return isnan(known_cost(engine, resource));
}

void capacity_name_unread_hosts(struct engine *engine) {
    if (engine->capacity.has_named_bystanders || engine->count[TALLY_BLIND_BYSTANDER] == 0) return;
    engine->capacity.has_named_bystanders = true;
    outbox_warn(engine, NULL,
                SAY(engine,
                    "stopped hosts are started without knowing whether %s can bear more peers, "
                    "since no headroom can be read there",
                    outbox_names(engine, TALLY_BLIND_BYSTANDER)));
}

const char *capacity_problem(struct engine *engine) {
    const struct capacity *capacity = &engine->capacity;
    if (engine->count[TALLY_BLIND] > 0)
        return SAY(engine, "the headroom of %s cannot be read", outbox_names(engine, TALLY_BLIND));
    if (isnan(capacity->fits)) return "no running host has shown its headroom yet";
    const enum resource resource = capacity->tightest_resource;
    return SAY(
        engine, "%s has room for the %s of %.0f hosts, at %.3g a peer%s",
        host_name(engine, capacity->tightest), resource_words[resource], fmax(capacity->fits, 0),
        capacity_peer_cost(engine, &engine->hosts[capacity->tightest], resource),
        capacity_is_assumed(engine, resource) ? " (assumed; state per_peer if you know it)" : "");
}
