#include "engine/reads/looks.h"

#include <math.h>

#include "engine/capacity.h"
#include "engine/host/health.h"
#include "engine/host/restart.h"
#include "engine/host/soak.h"
#include "engine/host/tally.h"
#include "engine/outbox.h"
#include "engine/pacing/symptoms.h"
#include "engine/reads/polls.h"

enum {
    URGENT_LEAD_MS = 24 * 3600 * 1000,
    BURST_MS = 50,     /* Of the budget, that may be spent at once. */
    FEW_STARTING = 50, /* So few that they can be read more often than each poll. */
    STARTING_A_POLL =
        100, /* Beyond this many, those that have been at it long are read less often. */
    MEMBERS_A_POLL =
        100, /* A map is fetched for its progress alone once a poll for each this many hosts. */
    WRONG_MEMBERS_A_POLL = 2000,
    GLANCES_IN_A_ROW = 3,
};

void looks_ask(struct engine *engine, const struct host_run *host, int64_t time_ms) {
    if (!host->is_looking) heap_hasten(&engine->looks, host->id, time_ms);
}

void looks_ask_now(struct engine *engine, const struct host_run *host) {
    looks_ask(engine, host, engine->now_ms - URGENT_LEAD_MS);
}

void looks_expire(const struct engine *engine, struct host_run *host) {
    host->fresh_after = engine->serial;
}

bool looks_keep_fresh(struct engine *engine, const struct host_run *host, int64_t interval_ms) {
    if (host->health.serial <= host->fresh_after) {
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
    const bool is_next = host->is_on_deck && host->step != STEP_VERIFY;
    return is_next || host->health.closed_looks > 0 ? LOOK_MAP : 0;
}

static unsigned map_parts(const struct engine *engine, const struct host_run *host) {
    switch (host->state) {
    case HOST_DRAINING:
        return host->was_broken || host->goes_again || is_recovery(engine) ? LOOK_MAP_ANYWAY : 0;
    case HOST_RESTARTING: return 0;
    case HOST_WARMING: return warming_map_parts(engine, host);
    case HOST_WARM: return warm_map_parts(host);
    case HOST_SOAKING: return host->step == STEP_VERIFY ? LOOK_MAP : 0;
    default: break;
    }
    const bool is_unjudged = is_recovery(engine) && host->state == HOST_PENDING &&
                             host->setup->is_selected && host->health.map_at_ms == 0;
    const bool tells_peers = engine->capacity.blocked_since_ms > 0 && !engine->capacity.is_full;
    return is_unjudged || tells_peers || host->is_half_warm || host->health.wrong_maps > 0
               ? LOOK_MAP
               : 0;
}

/* While many hosts warm up, one that says it is not ready is mostly asked only that: a glance. */
static bool may_glance(const struct engine *engine, const struct host_run *host, unsigned parts) {
    const struct health *health = &host->health;
    return host->state == HOST_WARMING && starting_count(engine) > FEW_STARTING &&
           host->glances < GLANCES_IN_A_ROW && !(parts & LOOK_MAP_ANYWAY) &&
           health->serial > host->fresh_after && health->closed_looks >= LOOKS_IN_A_ROW &&
           health->probes == VERDICT_FAIL && health->contact == CONTACT_ANSWERED;
}

/* A glance that shows any change is followed by a whole look. */
static void receive_glance(struct engine *engine, struct host_run *host,
                           const struct host_look *look) {
    if (look->probes.verdict == VERDICT_FAIL && look->probes.contact == CONTACT_ANSWERED) {
        host->health.at_ms = engine->now_ms;
    } else {
        host->glances = GLANCES_IN_A_ROW;
        looks_ask_now(engine, host);
    }
}

static void send_look(struct engine *engine, struct host_run *host) {
    unsigned parts = LOOK_PROBES;
    if (engine->settings->has_identity) parts |= LOOK_IDENTITY;
    if (watches_resource(engine, RESOURCE_THREADS) || watches_resource(engine, RESOURCE_FDS))
        parts |= LOOK_HEADROOM;
    if (watches_map(engine)) parts |= map_parts(engine, host);
    /* A host that is ready when its restart returns then needs no second look. A new peer does, to
     * be counted in the headroom forecast before the next one starts. */
    host->reads_identity_first = host->state == HOST_RESTARTING && !host->is_newcomer &&
                                 host->step == STEP_PROVING &&
                                 host->health.serial <= host->fresh_after &&
                                 engine->settings->has_identity && !watches_map(engine);
    if (host->reads_identity_first) parts |= LOOK_IDENTITY_FIRST;
    if (host->state == HOST_DRAINING && host->step == STEP_VERIFY && health_is_broken(host))
        parts |= LOOK_EVIDENCE;
    host->glances = may_glance(engine, host, parts) ? host->glances + 1 : 0;
    if (host->glances > 0) parts = LOOK_PROBES;

    struct action *action = outbox_ask(engine, ACTION_LOOK, NULL, host);
    action->look.parts = parts;
    for (uint32_t probe = 0; probe < engine->settings->probe_count; probe++) {
        if (engine->now_ms < engine->probe_waived_until_ms[probe])
            action->look.waived_probes |= BIT(probe);
    }
    capacity_note_asking(engine, host);
    host->is_looking = true;
    host->look_asked_ms = engine->now_ms;
    if (host->state == HOST_SOAKING) symptoms_watch_look(engine, host);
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
    (void)run_time_has_come(engine,
                            ms_max(engine->now_ms + 1, (int64_t)ceil(engine->sweep_due_ms)));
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
    while (engine->looks.count > 0 && run_time_has_come(engine, engine->looks.entries[0].key)) {
        if (engine->look_credit < 1) {
            const double wanted = fmax(1, most / 4) - engine->look_credit;
            (void)run_time_has_come(engine,
                                    engine->now_ms + ms_max(1, (int64_t)ceil(wanted / each_ms)));
            return;
        }
        struct host_run *host = &engine->hosts[engine->looks.entries[0].id];
        heap_remove(&engine->looks, host->id);
        engine->look_credit -= 1;
        send_look(engine, host);
    }
}

void looks_receive(struct engine *engine, const struct event *event) {
    struct host_run *host = &engine->hosts[event->ticket.host];
    const struct host_look *look = event->look;
    host->is_looking = false;
    wake_host(engine, host);
    if (event->ticket.serial <= engine->void_through) return;
    if (host->glances > 0) {
        receive_glance(engine, host, look);
        return;
    }

    const bool was_relied = counts_as(host, TALLY_RELIED);
    const bool was_peer = counts_as(host, TALLY_PEER);
    health_note(engine, host, look, event->ticket.serial);
    if (host->health.gate == GATE_NONE) host->is_half_warm = false;
    if (look->evidence && host->state == HOST_DRAINING && health_is_broken(host))
        memory_replace(&host->restart.problem, look->evidence);
    /* The host may know of a member that joined since we last asked. */
    if (look->map.verdict == VERDICT_FAIL) poll_hasten(&engine->authority, engine->now_ms);
    host->health.is_of_new_process = host->reads_identity_first && host->state == HOST_RESTARTING &&
                                     restart_is_proven(engine, host);
    if (host->health.is_of_new_process) capacity_forget_process(engine, host);
    tally_recount(engine, host);
    if (!was_peer && counts_as(host, TALLY_PEER)) capacity_note_self_start(engine);
    capacity_note(engine, host, look);
    symptoms_note_look(engine, host, look, was_relied);
    if (host->state == HOST_SOAKING) soak_note_look(engine, host, look);
}
