#include "engine/cell/starts.h"

#include <math.h>

#include "engine/capacity.h"
#include "engine/disrupt.h"
#include "engine/halt.h"
#include "engine/host/member.h"
#include "engine/host/moves.h"
#include "engine/host/rotation.h"
#include "engine/host/tally.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/timers.h"
#include "engine/valves/pace.h"

/* Each canary that waits for peers lets one more start, so that a large quorum forms in a few
 * rounds. */
static bool has_canary_turn(const struct engine *engine) {
    const uint32_t turns = count_max(canary_count(engine), engine->count[TALLY_YIELDED]);
    return is_past_canary(engine) ||
           engine->count[TALLY_CANARY] + engine->kept->canaries_passed < turns;
}

static enum wait_kind find_obstacle(const struct engine *engine, const struct cell_run *cell) {
    if (engine->hindrance != WAIT_NOTHING) return engine->hindrance;
    if (engine->reopened_cells > 0 && !is_reopened(cell) && !engine->policy.is_recovery)
        return WAIT_REST;
    if (!balancer_is_fresh(engine)) return WAIT_BALANCER;
    if (ramp_is_looking(engine, cell)) return WAIT_TRAFFIC;
    if (!has_canary_turn(engine)) return WAIT_CANARY;
    if (cell->count[TALLY_IN_SLOT] >= pace_batch(engine, cell)) return WAIT_BATCH;
    return count_at_store(engine, cell) >= cell->window->limit ? WAIT_WINDOW : WAIT_NOTHING;
}

/* However slowly it answers, the host that bounds the fleet is asked with all its peers in. */
static bool has_heard_tightest(struct engine *engine) {
    const struct capacity *capacity = &engine->capacity;
    if (isnan(capacity->fits) || capacity->counted_reading > capacity->blocked_serial) return true;
    looks_ask_now(engine, &engine->hosts[capacity->tightest]);
    return false;
}

/* Says whether a stopped host may start. Calls the fleet full once it is sure that none will fit.
 */
static bool await_room(struct engine *engine, const struct cell_run *cell) {
    struct capacity *capacity = &engine->capacity;
    capacity_review(engine);
    const enum room room = capacity_room(engine);
    if (room == ROOM_FOR_ONE) {
        capacity->blocked_since_ms = 0;
        capacity->is_full = false;
        capacity_name_unread_hosts(engine);
        return true;
    }
    const int64_t again_ms =
        isnan(capacity->fits) ? ms_max(1, poll_ms(engine) / 8) : poll_ms(engine);
    wake_cell_at(engine, cell, engine->now_ms + again_ms);
    const bool is_settled = capacity_settled_peers(engine) == capacity_peers(engine) &&
                            engine->count[TALLY_IN_SLOT] == 0;
    if (capacity->blocked_since_ms == 0 || !is_settled) {
        capacity->blocked_since_ms = engine->now_ms;
        capacity->blocked_serial = engine->serial;
    }
    if (!is_settled && capacity->joining.count > 0) note_progress(engine, engine->now_ms);
    if (room == ROOM_FOR_NONE && is_settled &&
        engine->now_ms >
            looks_await_sweep(engine, capacity->blocked_since_ms + 2 * poll_ms(engine)) &&
        has_heard_tightest(engine))
        capacity->is_full = true;
    return false;
}

/* The first host of a queue that may begin. Where the cell's own floor refuses a good host, it
 * would refuse those behind it too. */
static struct host_run *take_first(struct engine *engine, struct cell_run *cell,
                                   const struct heap *queue) {
    for (struct host_run *host; (host = cell_front(cell, queue));) {
        const struct refusal refusal = may_disrupt(engine, host, DISRUPT_BEGIN);
        if (refusal.kind == WAIT_NOTHING) return host;
        cell->start_wait = refusal.kind;
        cell->refused_by = refusal.group;
        if (refusal.hold == HOLD_UNASKED) {
            member_ask_consent(engine, host);
            break;
        }
        if (!refusal.group || (refusal.group == cell->group && queue == &cell->to_roll)) break;
        tally_wait_on(host, refusal.group);
    }
    return NULL;
}

static struct host_run *take_stopped(struct engine *engine, struct cell_run *cell) {
    for (struct host_run *host; (host = take_first(engine, cell, &cell->to_start));) {
        if (capacity_fits_machine(engine, host)) return host;
        host->lacks_room = true;
        tally_recount(engine, host);
    }
    return NULL;
}

/* A host that runs and fails may lack only the peers that are being started. */
static bool awaits_peers(struct engine *engine, const struct cell_run *cell,
                         const struct host_run *host) {
    const struct health *health = &host->health;
    const bool is_its_own_fault =
        (health->witnesses & (BIT(WITNESS_OPERATOR) | BIT(WITNESS_CURE))) ||
        health->gate == GATE_HEADROOM || host->kept->call.stage != CALL_NONE ||
        (health->wrong_maps > 0 && !health->lacks_only_members);
    if (is_its_own_fault || !is_broken(host)) return false;
    const int64_t notice_peers_ms = ms_max(
        LOOKS_IN_A_ROW * poll_ms(engine), health->wrong_maps > 0 ? engine->settings->settle_ms : 0);
    return cell->count[TALLY_STARTING] > 0 ||
           !cell_await(engine, cell, cell->started_ms + notice_peers_ms);
}

static bool awaits_a_soak(const struct engine *engine, const struct host_run *host) {
    return host->worth != WORTH_NONE && risks_its_clients(engine, host) && is_past_canary(engine) &&
           canary_count(engine) > 0 &&
           engine->count[TALLY_IN_FLIGHT] > engine->count[TALLY_YIELDED];
}

static struct host_run *take_running(struct engine *engine, struct cell_run *cell,
                                     const struct heap *queue) {
    struct host_run *host = take_first(engine, cell, queue);
    if (!host || !(awaits_peers(engine, cell, host) || awaits_a_soak(engine, host))) return host;
    cell->start_wait = awaits_a_soak(engine, host) ? WAIT_CANARY : WAIT_PEERS;
    return NULL;
}

static struct host_run *find_to_roll(const struct engine *engine, const struct cell_run *cell,
                                     bool (*is_wanted)(const struct host_run *)) {
    struct host_run *first = NULL;
    int64_t first_key = INT64_MAX;
    for (uint32_t index = 0; index < cell->to_roll.count; index++) {
        const struct heap_entry entry = cell->to_roll.entries[index];
        struct host_run *host = cell->hosts[entry.id];
        const bool is_later = entry.key > first_key || (entry.key == first_key && host > first);
        if (is_later || !is_wanted(host) ||
            may_disrupt(engine, host, DISRUPT_BEGIN).kind != WAIT_NOTHING)
            continue;
        first = host;
        first_key = entry.key;
    }
    return first;
}

static bool is_ailing(const struct host_run *host) {
    return is_broken(host) || host->health.gate == GATE_SYNC;
}

static bool gets_requests(const struct host_run *host) {
    return !host->rotation.view.is_idle_backup && !is_broken(host);
}

/* The ranks are the operator's word, and hold for good. Within a rank one group holds up no other,
 * but the run's first host keeps its place for as long as the balancer may take to check them all.
 */
static bool would_overtake(struct engine *engine, struct cell_run *cell,
                           const struct host_run *host) {
    const struct host_run *held = cell_front(cell, &cell->held_back);
    if (!held || is_ailing(host) || host->kept->goes_again) return false;
    if (held->setup->rank != host->setup->rank) return held->setup->rank < host->setup->rank;
    if (engine->kept->has_touched_a_host || held->index > host->index) return false;
    if (cell->first_held_ms == 0) cell->first_held_ms = engine->now_ms;
    return !cell_await(engine, cell, cell->first_held_ms + grace_ms(engine));
}

static struct host_run *take_serving(struct engine *engine, struct cell_run *cell) {
    struct host_run *first = take_running(engine, cell, &cell->to_roll);
    if (!first) return NULL;
    if (would_overtake(engine, cell, first)) {
        cell->start_wait = WAIT_FLOOR;
        cell->refused_by = cell_front(cell, &cell->held_back)->waits_on;
        /* That group may lack only a host that is further back. */
        return cell->count[TALLY_IN_FLIGHT] == 0 ? find_to_roll(engine, cell, is_ailing) : NULL;
    }
    if (is_past_canary(engine) || !first->rotation.view.is_idle_backup) return first;
    /* A backup on standby gets no request that could show a bad build, so it is the canary only if
     * no other host can be. */
    struct host_run *better = find_to_roll(engine, cell, gets_requests);
    return better ? better : first;
}

/* The least drastic step first: stopped hosts, then broken ones that run, then those that serve. */
static struct host_run *pick(struct engine *engine, struct cell_run *cell) {
    struct host_run *host = NULL;
    cell->start_wait = WAIT_FLOOR; /* If no queue has a host, all wait on some group. */
    if (cell->to_start.count > 0 && !await_room(engine, cell)) {
        cell->start_wait = WAIT_HEADROOM;
    } else if ((host = take_stopped(engine, cell))) {
        return host;
    }
    const struct host_run *ailing = cell_front(cell, &cell->to_mend);
    const bool is_poor_canary =
        ailing && !is_past_canary(engine) && counts_as(ailing, TALLY_SILENT);
    if (!is_poor_canary && (host = take_running(engine, cell, &cell->to_mend))) return host;
    /* A canary's turn that was given up is for the peers that it waits for, and no host that
     * serves. */
    if (cell->to_roll.count > 0 && !is_past_canary(engine) && engine->count[TALLY_YIELDED] > 0) {
        cell->start_wait = WAIT_CANARY;
    } else if ((host = take_serving(engine, cell))) {
        return host;
    }
    return is_poor_canary ? take_running(engine, cell, &cell->to_mend) : NULL;
}

/* Until the hosts that are ahead of a new one have been admitted, at the present pace. */
static int64_t queue_ms(const struct engine *engine, const struct cell_run *cell) {
    if (!has_balancer(engine) || engine->policy.stops_hosts) return 0;
    const double ahead = cell->count[TALLY_WARM] + cell->count[TALLY_IN_SLOT];
    const int64_t due_ms = pacer_due_ms(&cell->pacer, PACED_ADMISSIONS);
    const double ahead_ms =
        ahead / pacer_unheld_rate(&cell->pacer, PACED_ADMISSIONS) * (double)MS_PER_SECOND;
    return (due_ms < TIME_NEVER ? ms_max(0, due_ms - engine->now_ms) : 0) +
           (int64_t)fmin(ahead_ms, (double)TIME_NEVER);
}

static bool can_finish_in_time(struct engine *engine, struct cell_run *cell) {
    const struct engine_settings *settings = engine->settings;
    const int64_t finish_by_ms = engine->setup->finish_by_ms;
    if (finish_by_ms == 0) return true;
    const int64_t host_ms =
        ms_max((int64_t)engine->host_ms, has_balancer(engine) ? settings->drain.quiet_ms : 0);
    const int64_t watch_ms =
        engine->policy.stops_hosts ? 0 : settings->pace.slow_start_ms + soak_ms(engine);
    const int64_t left_ms = finish_by_ms - engine->now_ms - watch_ms;
    if (host_ms > left_ms) {
        halt_after_flight(engine,
                          SAY(engine, "a host takes about %s, so no more can finish by %s",
                              duration_text(host_ms + watch_ms).text, time_text(finish_by_ms).text),
                          "Resume when there is time, with a later --finish-by or none.");
        return false;
    }
    /* A long queue is no reason to halt, since the pace may yet rise. */
    if (queue_ms(engine, cell) <= left_ms) return true;
    cell->start_wait = WAIT_RATE;
    wake_cell_at(engine, cell, engine->now_ms + poll_ms(engine));
    return false;
}

static void take_out_failed_hosts(struct engine *engine, struct cell_run *cell) {
    while (cell->leaving.count > 0 && balancer_is_fresh(engine)) {
        struct host_run *host = cell_front(cell, &cell->leaving);
        if (host->kept->absence != ABSENCE_FOREIGN && !host_take_out(engine, host)) return;
        heap_remove(&cell->leaving, host->index);
    }
}

/* Waiting on the floor is of use only while some host could yet come back by itself. */
static void halt_if_failures_hold_floor(struct engine *engine, const struct cell_run *cell) {
    const uint32_t failed = cell->count[TALLY_FAILED];
    if (failed == 0 || cell->count[TALLY_IN_FLIGHT] + cell->count[TALLY_BUSY] > 0) return;
    uint32_t could_serve = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct host_run *host = cell->hosts[index];
        could_serve += host->kept->absence != ABSENCE_RETIRED &&
                       (host->kept->state != HOST_FAILED || host->kept->absence != ABSENCE_HELD);
    }
    if (could_serve > cell->setup->floor) return;
    halt_after_flight(
        engine,
        SAY(engine,
            "with its failed hosts out, cell %s has none to spare: %u serve, and the "
            "floor is %u",
            cell_name(engine, cell), cell->count[TALLY_RELIED], cell->setup->floor),
        "Mend the failed hosts and retry them, or lower pace.min_serving in a new run.");
}

static void begin_turn(struct engine *engine, struct host_run *host) {
    host->is_newcomer = host->was_stopped = counts_as(host, TALLY_TO_START);
    rotation_take_charge(engine, host);
    host_move(engine, host, HOST_DRAINING, NULL);
}

/* None of them could answer alone, so no canary, batch or pace may part them. */
static void start_missing_members(struct engine *engine, struct cell_run *cell) {
    if (!has_cluster(engine) || cell->phase != CELL_ACTIVE || !balancer_is_fresh(engine)) return;
    for (uint32_t index = 0; index < cell->size && cell->to_start.count > 0; index++) {
        struct host_run *host = cell->hosts[index];
        if (!heap_holds(&cell->to_start, index) || !member_is_down(host) ||
            !member_lacks_peers(engine, host) || !capacity_fits_machine(engine, host) ||
            may_disrupt(engine, host, DISRUPT_BEGIN).kind != WAIT_NOTHING)
            continue;
        if (!await_room(engine, cell) || !can_finish_in_time(engine, cell)) return;
        begin_turn(engine, host);
    }
}

void starts_advance(struct engine *engine, struct cell_run *cell) {
    take_out_failed_hosts(engine, cell);
    start_missing_members(engine, cell);
    cell->start_wait = WAIT_NOTHING;
    if (!has_balancer(engine)) cell->admit_wait = WAIT_NOTHING;
    while (cell->phase == CELL_ACTIVE && cell->count[TALLY_TO_DO] > 0 && !is_ending(engine)) {
        cell->start_wait = find_obstacle(engine, cell);
        struct host_run *host = cell->start_wait == WAIT_NOTHING ? pick(engine, cell) : NULL;
        if (!host && cell->start_wait == WAIT_FLOOR) halt_if_failures_hold_floor(engine, cell);
        if (!host || !can_finish_in_time(engine, cell) || !pace_take_start(engine, cell)) return;
        cell->start_wait = WAIT_NOTHING;
        begin_turn(engine, host);
    }
}
