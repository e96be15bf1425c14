#include "engine/host/clients.h"

#include <math.h>

#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/timers.h"

enum {
    PEERS_ASKED = 5,
    OMINOUS_REQUESTS = 3,
    PASSED_BY_A_HOST = 5,
    WINDOW_REQUESTS =
        10 * TELLING_REQUESTS, /* After its soak, a host is judged so many at a time. */
    BASELINE_REQUESTS_MAX = 1000000,
};

static const enum tally PEER_TALLIES[PEER_KIND_COUNT] = {
    [PEERS_UNTOUCHED_AND_WELL] = TALLY_UNTOUCHED_WELL,
    [PEERS_CLEARED] = TALLY_CLEARED,
    [PEERS_UNTOUCHED] = TALLY_UNTOUCHED,
    [PEERS_DONE] = TALLY_DONE,
};

static void add(struct requests *sum, struct requests more) {
    sum->total += more.total;
    sum->failed += more.failed;
}

/* Weighs the host's new requests against the share that its peers fail at this moment. */
static void weigh(struct host_run *host) {
    struct client_watch *watch = &host->clients;
    add(&watch->window, watch->unweighed);
    watch->expected_failures += watch->unweighed.total * host->peer_set->clients.peers_failing;
    watch->unweighed = (struct requests){0};
}

void clients_note_counts(struct engine *engine, struct host_run *host,
                         struct request_counts counts) {
    struct client_watch *watch = &host->clients;
    struct peer_clients *peers = &host->peer_set->clients;
    if (!counts.is_known) return;
    const struct requests more = requests_between(watch->counts, counts);
    watch->counts = counts;
    engine->has_had_clients |= counts.total > 0;
    if (more.total > 0) watch->requested_ms = engine->now_ms;
    requests_add_recent(&watch->recent, more);
    watch->has_served_well |= requests_mostly_pass(watch->recent);
    add(&watch->in_run, more);
    add(&host->cell->unsampled_requests, more);
    for (enum peer_kind kind = 0; kind < PEER_KIND_COUNT; kind++) {
        if (counts_as(host, PEER_TALLIES[kind])) add(&peers->round[kind], more);
    }
    if (!is_in(host, HOSTS_ADMITTED)) return;
    add(&watch->unweighed, more);
    if (watch->unweighed.failed == 0) weigh(host);
    if (more.failed > 0) wake_host(engine, host);
}

/* Hosts that the traffic passes by, as under `balance first`, could excuse nobody. Only a
 * balancer's counts show that, since they are of every host at once. */
static bool has_peers(const struct engine *engine, const struct peer_set *set,
                      enum peer_kind kind) {
    return set->count[PEER_TALLIES[kind]] > 0 &&
           (engine->settings->has_request_counts ||
            set->clients.passed_by[kind] < (double)PASSED_BY_A_HOST * set->size);
}

void clients_close_round(const struct engine *engine, struct peer_set *set) {
    struct peer_clients *clients = &set->clients;
    const double all = clients->round[PEERS_UNTOUCHED].total + clients->round[PEERS_DONE].total;
    for (enum peer_kind kind = 0; kind < PEER_KIND_COUNT; kind++)
        clients->passed_by[kind] =
            clients->round[kind].total > 0 ? 0 : clients->passed_by[kind] + all;
    enum peer_kind best = 0;
    while (best + 1 < PEER_KIND_COUNT && !has_peers(engine, set, best)) best++;
    const struct requests peers = clients->round[best];
    if (peers.total > 0) clients->peers_failing = fmin(1, peers.failed / peers.total);
    add(&clients->peers, peers);
    requests_add_recent(&clients->recent_peers, peers);
    for (enum peer_kind kind = 0; kind < PEER_KIND_COUNT; kind++)
        clients->round[kind] = (struct requests){0};
}

bool clients_fail_as_peers_do(const struct host_run *host) {
    return host->clients.has_served_well && requests_mostly_fail(host->clients.recent) &&
           requests_mostly_fail(host->peer_set->clients.recent_peers);
}

void clients_forget_process(const struct engine *engine, struct host_run *host) {
    host->clients.has_served_well = false;
    host->clients.recent = (struct requests){0};
    host->clients.is_cleared = false;
    if (engine->settings->has_request_counts)
        host->clients.counts = (struct request_counts){.is_known = true};
}

/* With no traffic, as when its cell's has been shed, nothing else would ever clear its name. */
void clients_forget_stale_failures(const struct engine *engine, struct host_run *host) {
    struct client_watch *watch = &host->clients;
    if (host->kept->state == HOST_PENDING && !host->kept->fails_clients &&
        requests_mostly_fail(watch->recent) && watch->requested_ms < engine->capacity.arrived_ms &&
        engine->now_ms > watch->requested_ms + LOOKS_IN_A_ROW * poll_ms(engine))
        watch->recent = (struct requests){0};
}

/* The counters go back a long way, and may hold an old incident, so what the run has seen comes
 * first. */
struct requests clients_baseline(const struct host_run *host) {
    const struct client_watch *watch = &host->clients;
    struct requests all = {(double)watch->counts.total, (double)watch->counts.failed};
    if (watch->in_run.total >= TELLING_REQUESTS) all = watch->in_run;
    const double scale = fmin(1, BASELINE_REQUESTS_MAX / fmax(1, fmax(all.total, all.failed)));
    return (struct requests){round(all.total * scale), round(all.failed * scale)};
}

void clients_begin_watch(const struct engine *engine, struct host_run *host) {
    struct client_watch *watch = &host->clients;
    watch->window = watch->unweighed = (struct requests){0};
    watch->expected_failures = 0;
    watch->peers_before = host->peer_set->clients.peers;
    watch->since_ms = engine->now_ms;
    watch->suspect_ms = 0;
}

static struct requests peers_meanwhile(const struct host_run *host) {
    const struct client_watch *watch = &host->clients;
    const struct requests all = host->peer_set->clients.peers;
    struct requests peers = {all.total - watch->peers_before.total,
                             all.failed - watch->peers_before.failed};
    if (watch->window.total > 0)
        peers.failed =
            fmax(peers.failed, peers.total * watch->expected_failures / watch->window.total);
    return peers;
}

static struct requests before_restart(const struct host_run *host) {
    return (struct requests){host->kept->prior.requests, host->kept->prior.failed_requests};
}

/* That a host failed most of its requests before is no excuse for failing them still. */
static struct requests own_usual(const struct host_run *host) {
    const struct requests before = before_restart(host);
    return requests_mostly_fail(before) ? (struct requests){0} : before;
}

void clients_note_baseline(struct host_run *host) {
    add(&host->peer_set->clients.before_run, own_usual(host));
}

void clients_note_parting(struct engine *engine) {
    for (cell_id id = 0; id < engine->cell_count; id++) {
        struct cell_run *cell = &engine->cells[id];
        if (!cell->peer_sets.next) continue;
        cell->peer_sets.clients = (struct peer_clients){0};
        for (uint32_t index = 0; index < cell->size; index++) {
            clients_note_baseline(cell->hosts[index]);
            cell->hosts[index]->clients.peers_before = (struct requests){0};
        }
    }
}

/* A host with no record of its own is held to its set's record. */
static enum rise find_rise(const struct engine *engine, const struct host_run *host) {
    const struct requests own = own_usual(host);
    return requests_rise(host->clients.window,
                         own.total < TELLING_REQUESTS ? host->peer_set->clients.before_run : own,
                         peers_meanwhile(host), engine->settings->pace.max_error_percent / 100);
}

/* One that an earlier run left out may be there for this very fault. */
static bool is_on_trial(const struct host_run *host) {
    return was_restarted(host) || host->setup->custody == CUSTODY_HELD;
}

/* A cell that is short of hosts fails requests whatever they run, which is the valves' business. */
static bool is_under_load(const struct host_run *host) {
    const struct cell_run *cell = host->cell;
    /* Hosts that only one witness calls broken bear their part of the load. */
    return host->kept->prior.was_broken &&
           (cell->ramp.is_active || cell->count[TALLY_CARRYING] < cell->setup->floor);
}

enum clients_word clients_watch(struct engine *engine, struct host_run *host) {
    struct client_watch *watch = &host->clients;
    weigh(host);
    if (!is_on_trial(host) || is_under_load(host) || is_excusing(engine))
        clients_begin_watch(engine, host);
    const enum rise rise = find_rise(engine, host);
    if (rise != RISE_SURE) {
        watch->suspect_ms = 0;
        watch->is_cleared |= host->kept->state == HOST_DONE && rise == RISE_NONE &&
                             watch->window.total >= TELLING_REQUESTS;
        if (host->kept->state == HOST_DONE && rise < RISE_LIKELY &&
            watch->window.total >= WINDOW_REQUESTS &&
            engine->now_ms > watch->since_ms + soak_ms(engine))
            clients_begin_watch(engine, host);
        return CLIENTS_CONTENT;
    }
    /* Peers that have only just begun to fail as well get the time to show it. */
    if (watch->suspect_ms == 0) {
        watch->suspect_ms = engine->now_ms;
        if (engine->settings->has_request_counts) looks_ask_peers(engine, host, PEERS_ASKED);
    }
    return host_await(engine, host, watch->suspect_ms + 2 * poll_ms(engine)) ? CLIENTS_HARMED
                                                                             : CLIENTS_UNSURE;
}

bool clients_seem_harmed(const struct engine *engine, const struct host_run *host) {
    return find_rise(engine, host) >= RISE_LIKELY;
}

static const char *share_text(struct engine *engine, struct requests requests) {
    return requests.total < TELLING_REQUESTS
               ? "too few to tell"
               : SAY(engine, "%.3g%%", requests_failed_percent(requests));
}

const char *clients_complaint(struct engine *engine, const struct host_run *host) {
    const struct requests window = host->clients.window;
    return SAY(engine,
               "it fails %.3g%% of its real requests (%.0f of %.0f); before its restart: %s; its "
               "peers: %s",
               requests_failed_percent(window), window.failed, fmax(window.total, window.failed),
               share_text(engine, before_restart(host)), share_text(engine, peers_meanwhile(host)));
}

enum clients_word clients_first_impression(const struct engine *engine,
                                           const struct host_run *host) {
    const struct requests seen = host->clients.recent;
    if (!host->clients.counts.is_known || seen.total >= TELLING_REQUESTS || !is_on_trial(host) ||
        is_under_load(host))
        return CLIENTS_CONTENT;
    /* A balancer counts a request once it is answered, and until then as a session. */
    const int32_t open = engine->settings->has_request_counts ? 0 : host->rotation.view.sessions;
    const double unserved = seen.failed + fmax(open, 0), served = seen.total - seen.failed;
    if (unserved < OMINOUS_REQUESTS) return seen.failed > served ? CLIENTS_UNSURE : CLIENTS_CONTENT;
    if (unserved <= served) return CLIENTS_CONTENT;
    return served > 0 ? CLIENTS_UNSURE : CLIENTS_HARMED;
}

bool clients_are_awaited(const struct engine *engine, const struct host_run *host) {
    const bool speaks_for_the_rest = !engine->kept->has_soaked_a_restart &&
                                     canary_count(engine) > 0 && engine->count[TALLY_TO_DO] > 0;
    return speaks_for_the_rest && engine->has_had_clients && host->clients.counts.is_known &&
           host->clients.window.total == 0 && soak_ms(engine) > 0 && !is_ending(engine) &&
           was_restarted(host) && !is_under_load(host) && !host->rotation.view.is_idle_backup;
}

void clients_close_watch(struct engine *engine, const struct host_run *host) {
    const struct client_watch *watch = &host->clients;
    const bool is_counted = watch->counts.is_known || engine->settings->has_request_counts;
    if (requests_mostly_fail(watch->window) && !engine->has_warned_of_failing_requests) {
        engine->has_warned_of_failing_requests = true;
        outbox_warn(engine, host,
                    SAY(engine, "%s. It is not clearly worse for its restart, so the run goes on",
                        clients_complaint(engine, host)));
    }
    if (!is_counted || engine->has_warned_of_few_requests || !was_restarted(host) ||
        is_under_load(host) || host->rotation.view.is_idle_backup ||
        watch->window.total >= TELLING_REQUESTS)
        return;
    engine->has_warned_of_few_requests = true;
    outbox_warn(engine, host,
                SAY(engine,
                    "too few requests (%.0f) were counted in its soak to tell whether it serves "
                    "clients well, so it was judged by its probes alone",
                    watch->window.total));
}
