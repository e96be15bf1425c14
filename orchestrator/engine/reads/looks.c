#include "engine/reads/looks.h"

#include <math.h>

#include "engine/capacity.h"
#include "engine/outbox.h"
#include "engine/timers.h"
#include "engine/valves/symptoms.h"

enum {
    URGENT_LEAD_MS = 24 * 3600 * 1000,
    BURST_MS = 50,     /* Of the budget, that may be spent at once. */
    FEW_STARTING = 50, /* So few that they can be read more often than each poll. */
    STARTING_A_POLL =
        100, /* Beyond this many, those that have been at it long are read less often. */
    MEMBERS_A_POLL =
        100, /* A map is fetched for its progress alone once a poll for each this many hosts. */
    WRONG_MEMBERS_A_POLL = 2000,
    TRIES_A_PEER = 8,
};

void looks_ask(struct engine *engine, const struct host_run *host, int64_t time_ms) {
    if (!is_looked_at(host)) heap_hasten(&engine->looks, host->id, time_ms);
}

void looks_ask_now(struct engine *engine, const struct host_run *host) {
    looks_ask(engine, host, engine->now_ms - URGENT_LEAD_MS);
}

void looks_ask_peers(struct engine *engine, const struct host_run *host, uint32_t count) {
    struct cell_run *cell = host->cell;
    uint32_t tries = count_min(host->peer_set->size, TRIES_A_PEER * count);
    while (tries > 0 && count > 0) {
        const struct host_run *peer = cell_scattered(cell, cell->peer_turn++);
        if (peer->peer_set != host->peer_set) continue;
        tries--;
        if (peer->health.bearing != BEARING_WELL) continue;
        looks_ask_now(engine, peer);
        count--;
    }
}

void looks_expire(const struct engine *engine, struct host_run *host) {
    host->look.fresh_after = engine->serial;
}

bool looks_keep_fresh(struct engine *engine, const struct host_run *host, int64_t interval_ms) {
    if (host->health.serial <= host->look.fresh_after) {
        looks_ask_now(engine, host);
        return false;
    }
    looks_ask(engine, host, host->health.at_ms + ms_max(interval_ms, 1));
    return true;
}

static int64_t starting_count(const struct engine *engine) {
    return engine->count[TALLY_IN_SLOT] + engine->count[TALLY_YIELDED];
}

int64_t looks_starting_interval_ms(const struct engine *engine, int64_t since_ms) {
    const int64_t starting = starting_count(engine);
    const int64_t elapsed_ms = engine->now_ms - since_ms;
    const int64_t poll = poll_ms(engine);
    if (starting <= FEW_STARTING) return ms_min(poll, ms_max(poll / 4, elapsed_ms / 16));
    return ms_max(poll, ms_min(elapsed_ms / 4, poll * starting / STARTING_A_POLL));
}

static int64_t sweep_ms(const struct engine *engine, bool is_hurried) {
    const struct pace_settings *pace = &engine->settings->pace;
    const double wanted =
        fmax(pace->sweep_looks_per_second, is_hurried ? pace->hurried_sweep_looks_per_second : 0);
    const double each_second = fmin(wanted, pace->max_looks_per_second);
    return ms_max(pace->poll_ms,
                  (int64_t)(engine->host_count * (double)MS_PER_SECOND / each_second));
}

int64_t looks_await_sweep(struct engine *engine, int64_t from_ms) {
    const int64_t over_ms = from_ms + sweep_ms(engine, true);
    engine->sweep_hurried_until_ms = ms_max(engine->sweep_hurried_until_ms, over_ms);
    return over_ms;
}

static unsigned warming_map_parts(const struct engine *engine, const struct host_run *host) {
    const int64_t age_ms = engine->now_ms - host->health.map_at_ms;
    const int64_t fleet_polls_ms = poll_ms(engine) * engine->host_count;
    if (age_ms >= ms_min(engine->settings->warmup.timeout_ms / 4, fleet_polls_ms / MEMBERS_A_POLL))
        return LOOK_MAP_ANYWAY;
    return host->health.wrong_maps == 0 || age_ms >= fleet_polls_ms / WRONG_MEMBERS_A_POLL
               ? LOOK_MAP
               : 0;
}

/* While only the balancer's own check keeps a host out, its map would be stale before it is used.
 */
static unsigned warm_map_parts(const struct host_run *host) {
    const bool is_next = host->is_on_deck && host->step != STEP_KEPT_OUT;
    return is_next || host->health.closed_looks > 0 ? LOOK_MAP : 0;
}

static unsigned map_parts(const struct engine *engine, const struct host_run *host) {
    switch (host->kept->state) {
    case HOST_DRAINING:
        return host->kept->prior.was_broken || host->kept->goes_again || engine->policy.is_recovery
                   ? LOOK_MAP_ANYWAY
                   : 0;
    case HOST_RESTARTING: return 0;
    case HOST_WARMING: return warming_map_parts(engine, host);
    case HOST_WARM: return warm_map_parts(host);
    case HOST_SOAKING:
        return host->step == STEP_CLOSING || is_half_warm(engine, host) ? LOOK_MAP : 0;
    default: break;
    }
    const bool is_unjudged = engine->policy.is_recovery && host->kept->state == HOST_PENDING &&
                             host->setup->is_selected && host->health.map_at_ms == 0;
    const bool tells_peers = engine->capacity.blocked_since_ms > 0 && !engine->capacity.is_full;
    return is_unjudged || tells_peers || is_half_warm(engine, host) || host->health.wrong_maps > 0
               ? LOOK_MAP
               : 0;
}

/* While many hosts warm up, one that says it is not ready is mostly asked only that: a glance. */
static bool may_glance(const struct engine *engine, const struct host_run *host, unsigned parts) {
    const struct health *health = &host->health;
    return host->kept->state == HOST_WARMING && starting_count(engine) > FEW_STARTING &&
           host->look.glances < GLANCES_IN_A_ROW && !(parts & LOOK_MAP_ANYWAY) &&
           health->serial > host->look.fresh_after && health->closed_looks >= LOOKS_IN_A_ROW &&
           health->probes == VERDICT_FAIL && health->contact == CONTACT_ANSWERED;
}

/* Reading a position may open the member's files, so it is done once, while none can start. */
static bool owes_position(const struct engine *engine, const struct host_run *host) {
    if (!member_would_found(engine, host) || host->member.has_position.verdict == VERDICT_PASS)
        return false;
    const struct quorum *quorum = quorum_to_found(engine, host);
    return is_surveyed(engine) && quorum->count[VOTE_STARTING] == 0 &&
           !votes_as(host, VOTE_RETIRED) &&
           quorum->count[VOTE_DOWN] + quorum->count[VOTE_RETIRED] == quorum->group.size;
}

static unsigned member_parts(const struct engine *engine, const struct host_run *host) {
    const bool is_unready = !member_is_in_sync(host) || is_in(host, HOSTS_IN_SLOT);
    const unsigned parts = engine->settings->has_progress && is_unready ? LOOK_PROGRESS : 0;
    if (!has_cluster(engine)) return parts;
    const bool is_next = host->kept->state == HOST_DRAINING ||
                         (host->member.wants_consent && counts_as(host, TALLY_TO_DO));
    const bool is_asked = is_next || host == engine->quorums->last_word.asked;
    return parts | LOOK_MEMBER | (is_asked && !member_is_down(host) ? LOOK_CONSENT : 0U) |
           (engine->settings->cluster.promote_ms > 0 || owes_position(engine, host) ? LOOK_POSITION
                                                                                    : 0U);
}

static void send_look(struct engine *engine, struct host_run *host) {
    unsigned parts = LOOK_PROBES | member_parts(engine, host);
    if (engine->settings->has_identity) parts |= LOOK_IDENTITY;
    if (watches_resource(engine, RESOURCE_THREADS) || watches_resource(engine, RESOURCE_FDS))
        parts |= LOOK_HEADROOM;
    if (engine->settings->has_request_counts) parts |= LOOK_REQUESTS;
    if (watches_map(engine)) parts |= map_parts(engine, host);
    /* A host that is ready when its restart returns then needs no second look. A new peer does, to
     * be counted in the headroom forecast before the next one starts. */
    const bool reads_identity_first = host->kept->state == HOST_RESTARTING && !host->is_newcomer &&
                                      host->step == STEP_PROVING &&
                                      host->health.serial <= host->look.fresh_after &&
                                      engine->settings->has_identity && !watches_map(engine);
    if (reads_identity_first) parts |= LOOK_IDENTITY_FIRST;
    if (host->kept->state == HOST_DRAINING && host->step == STEP_LAST_LOOK && is_broken(host))
        parts |= LOOK_EVIDENCE;
    host->look.glances = may_glance(engine, host, parts) ? host->look.glances + 1 : 0;
    if (host->look.glances > 0) parts = LOOK_PROBES;

    struct action *action = outbox_ask(engine, ACTION_LOOK, NULL, host);
    action->look.parts = parts;
    action->look.identity = outbox_keep(engine, host->health.identity);
    for (uint32_t probe = 0; probe < engine->settings->probe_count; probe++) {
        if (engine->now_ms < engine->kept->waivers.probe_until_ms[probe])
            action->look.waived_probes |= BIT(probe);
    }
    /* A slow look may show the use from before peers that have settled by the time it returns. */
    host->look.settled_when_asked = capacity_settled_peers(engine);
    host->look.is_waived = action->look.waived_probes != 0;
    host->look.kind = reads_identity_first ? LOOKING_IDENTITY_FIRST : LOOKING_WHOLE;
    if (host->look.glances > 0) host->look.kind = LOOKING_GLANCE;
    host->look.asked_ms = engine->now_ms;
    if (host->health.serial == 0 && engine->policy.is_recovery)
        wake_host_at(engine, host, engine->now_ms + overdue_ms(engine));
    if (host->kept->state == HOST_SOAKING) symptoms_watch_look(engine, host);
}

/* A survey can be held up for long, and must not end on readings from its beginning. */
void looks_defer_sweep(struct engine *engine) {
    const double survey_ms =
        engine->host_count * (double)MS_PER_SECOND / engine->settings->pace.max_looks_per_second;
    engine->sweep_due_ms = (double)(engine->now_ms + LOOKS_IN_A_ROW * poll_ms(engine)) + survey_ms;
}

/* Hosts at rest take turns, a few at a time so that a large fleet does not keep the driver awake.
 */
static void sweep(struct engine *engine) {
    const bool is_hurried = engine->now_ms <= engine->sweep_hurried_until_ms;
    const double each_ms = (double)sweep_ms(engine, is_hurried) / engine->host_count;
    const double now_ms = (double)engine->now_ms;
    engine->sweep_due_ms = fmin(fmax(engine->sweep_due_ms, now_ms - BURST_MS), now_ms + each_ms);
    for (uint32_t taken = 0; taken < engine->host_count && engine->sweep_due_ms <= now_ms;
         taken++) {
        const struct host_run *host = &engine->hosts[engine->sweep_cursor];
        engine->sweep_cursor = (engine->sweep_cursor + 1) % engine->host_count;
        engine->sweep_due_ms += each_ms;
        if (!heap_holds(&engine->looks, host->id)) looks_ask(engine, host, engine->now_ms);
    }
    wake_run_at(engine, ms_max(engine->now_ms + 1, (int64_t)ceil(engine->sweep_due_ms)));
}

void looks_send(struct engine *engine) {
    /* A map cannot be judged before the authority has been asked. */
    if (watches_map(engine) && engine->authority.verdict == VERDICT_UNREAD) return;
    sweep(engine);

    const double each_ms = engine->settings->pace.max_looks_per_second / (double)MS_PER_SECOND;
    const double most = fmax(1, each_ms * BURST_MS);
    engine->look_credit = fmin(
        most, engine->look_credit + each_ms * (double)(engine->now_ms - engine->look_credit_ms));
    engine->look_credit_ms = engine->now_ms;
    while (engine->looks.count > 0 && run_await(engine, engine->looks.entries[0].key)) {
        if (engine->look_credit < 1) {
            const double wanted = fmax(1, most / 4) - engine->look_credit;
            wake_run_at(engine, engine->now_ms + ms_max(1, (int64_t)ceil(wanted / each_ms)));
            return;
        }
        struct host_run *host = &engine->hosts[engine->looks.entries[0].id];
        heap_remove(&engine->looks, host->id);
        engine->look_credit -= 1;
        send_look(engine, host);
    }
}
