#include "health/diagnosis.h"

#include <math.h>

#include "capacity/peer_cost.h"
#include "health/condition.h"
#include "observe/gauge.h"

enum { LATCHED_REPEATS = 3, SLOW_TIMES_USUAL = 10, SLOW_LEAST_MS = 500 };
/* How long a restart tells against another, unless its process is known to be the one that runs. */
#define RECENT_RESTART_MS (60 * MS_PER_MINUTE)
/* The use that we read wobbles, and our own connection may be among it. */
#define AT_LIMIT_ROOM 2.0
#define AT_LIMIT_PERCENT 1.0

const struct cause_card cause_cards[CAUSE_COUNT] = {
    [CAUSE_THREAD_LIMIT] = {"thread_limit", "at the thread limit", RESTART_DOES_NOT_HELP,
                            "A new process needs as many threads. Retire hosts or raise the limit "
                            "first; `relight headroom --add-hosts -N` shows what fits."},
    [CAUSE_FD_LIMIT] = {"fd_limit", "at the descriptor limit", RESTART_MAY_HELP,
                        "It clears a leak for a while. If load or peers hold the descriptors, shed "
                        "traffic or raise the limit first."},
    [CAUSE_TURNED_AWAY] = {"turned_away", "turning the probe away", RESTART_DOES_NOT_HELP,
                           "Most serving hosts do, so the plan is at fault. Correct the probe's "
                           "path, credentials or tls."},
    [CAUSE_RESTART_FAILED] = {"restart_failed", "its last restart failed", RESTART_DOES_NOT_HELP,
                              "Another would fail too, unless the cause is gone. Try the plan's "
                              "restart call by hand, and read the service's log."},
    [CAUSE_FAILS_SINCE_RESTART] =
        {"fails_since_restart", "not well since its restart", RESTART_DOES_NOT_HELP,
         "The process is new. Unless it is still starting, look at what was deployed, at its "
         "settings and at what it depends on."},
    [CAUSE_LACKS_PEERS] = {"lacks_peers", "failing while its peers are stopped",
                           RESTART_DOES_NOT_HELP,
                           "It may lack only a quorum, and hold the last good copy of its data. "
                           "Start the stopped hosts first."},
    [CAUSE_FAILS_CLIENTS] = {"fails_clients", "failing real requests", RESTART_MAY_HELP,
                             "Its probes do not show the fault. To restart it, name it to "
                             "`relight recover --broken`."},
    [CAUSE_STOPPED] = {"stopped", "stopped", RESTART_HELPS, "Nothing listens."},
    [CAUSE_UNREACHABLE] = {"unreachable", "unreachable from here only", RESTART_DOES_NOT_HELP,
                           "The balancer reaches it. Check the plan's address, and this machine's "
                           "route, firewall and name service."},
    [CAUSE_SILENT] = {"silent", "silent", RESTART_MAY_HELP,
                      "The process is frozen or has no free worker, or the machine or the way to "
                      "it is down."},
    [CAUSE_MAP_INCOMPLETE] = {"map_incomplete", "incomplete map", RESTART_MAY_HELP,
                              "A new process builds its map again. If many hosts lack the same "
                              "members, check the authority and the thread limit first."},
    [CAUSE_MAP_STALE] = {"map_stale", "stale map", RESTART_HELPS,
                         "A new process reads the authority afresh. If every host disagrees with "
                         "the authority, check the authority first."},
    [CAUSE_WARMING] = {"warming", "still building its map", RESTART_DOES_NOT_HELP,
                       "It would only begin again. Wait."},
    [CAUSE_THROTTLED] = {"cpu_throttled", "CPU throttled", RESTART_DOES_NOT_HELP,
                         "A new process gets the same quota. Raise it, or shed traffic."},
    [CAUSE_OVERLOADED] = {"overloaded", "overloaded", RESTART_DOES_NOT_HELP,
                          "Its load would fall on the others. Shed traffic, then look again."},
    [CAUSE_BLOCKED] = {"workers_blocked", "workers blocked", RESTART_HELPS,
                       "It frees the workers. Shed traffic first, or they block again while what "
                       "they wait for is slow."},
    [CAUSE_LATCHED] = {"latched", "latched error", RESTART_HELPS,
                       "The process repeats a stored error. A dependency that always fails in "
                       "the same words looks alike, so read the error."},
    [CAUSE_FAILING] = {"failing", "failing its probes", RESTART_MAY_HELP,
                       "Check what the error names; a restart does not mend a dependency."},
    [CAUSE_BEHIND] = {"behind", "not in sync", RESTART_DOES_NOT_HELP,
                      "It would only have more to catch up on. Wait, or look at its replication."},
    [CAUSE_EJECTED] = {"ejected", "down at the balancer only", RESTART_DOES_NOT_HELP,
                       "It passes our probes. Check the balancer's health check and its way to "
                       "the host."},
    [CAUSE_LOW_HEADROOM] =
        {"low_headroom", "close to a limit", RESTART_MAY_HELP,
         "Only if the use is a leak. `relight headroom --watch` shows the trend."},
    [CAUSE_UNKNOWN] = {"unknown", "not fully read", RESTART_DOES_NOT_HELP,
                       "Mend the reading first: while it is unknown, no gate passes."},
    [CAUSE_HELD] = {"held_out", "held out by relight", RESTART_MAY_HELP,
                    "`relight status` says why. `relight restart --hosts` replaces the process."},
    [CAUSE_NONE] = {"healthy", "healthy", RESTART_DOES_NOT_HELP, "Nothing is wrong."},
};

static bool is_at_limit(const struct resource_use *use, bool is_ailing) {
    if (use->verdict != VERDICT_PASS) return false;
    return use->room < 1 || (is_ailing && (use->room <= AT_LIMIT_ROOM ||
                                           resource_free_percent(use) <= AT_LIMIT_PERCENT));
}

static bool is_slow(const struct host_signs *signs) {
    double latency_ms = signs->look->probes.latency_ms;
    return signs->usual_latency_ms > 0 && latency_ms >= SLOW_LEAST_MS &&
           latency_ms >= SLOW_TIMES_USUAL * signs->usual_latency_ms;
}

static enum server_check health_of(const struct host_signs *signs) {
    return signs->view ? signs->view->check : CHECK_NONE;
}

static enum cause cause_of_bad_map(const struct host_look *look) {
    if (look->symptoms.map_is_growing) return CAUSE_WARMING;
    bool only_lacks = look->map.extra == 0 && look->map.missing > 0;
    return only_lacks ? CAUSE_MAP_INCOMPLETE : CAUSE_MAP_STALE;
}

static enum cause cause_of_failure(const struct symptoms *symptoms) {
    if (symptoms_show_overload(symptoms))
        return symptoms->is_throttled ? CAUSE_THROTTLED : CAUSE_OVERLOADED;
    if (symptoms->timed_out) return CAUSE_BLOCKED;
    return symptoms->error_repeats >= LATCHED_REPEATS ? CAUSE_LATCHED : CAUSE_FAILING;
}

static enum cause cause_of_silence(const struct host_signs *signs) {
    const struct host_look *look = signs->look;
    bool was_reached = look->symptoms.is_intermittent || look->symptoms.knows_throttling ||
                       look->resources[RESOURCE_THREADS].verdict == VERDICT_PASS ||
                       look->resources[RESOURCE_FDS].verdict == VERDICT_PASS;
    if (was_reached && look->symptoms.timed_out) return cause_of_failure(&look->symptoms);
    return health_of(signs) == CHECK_UP && !signs->peers.answer ? CAUSE_UNREACHABLE : CAUSE_SILENT;
}

static enum cause cause_of_refusal(const struct host_signs *signs) {
    bool is_up_there = health_of(signs) == CHECK_UP && signs->balancer_had_time;
    return is_up_there ? CAUSE_UNREACHABLE : CAUSE_STOPPED;
}

static const char *unknown_member_reading(const struct host_look *look) {
    const struct test_result results[] = {look->member.in_sync, look->member.leads,
                                          look->member.has_groups};
    for (size_t i = 0; i < COUNT_OF(results); i++)
        if (results[i].verdict == VERDICT_UNKNOWN) return results[i].problem;
    return NULL;
}

static enum cause cause_while_serving(const struct host_signs *signs) {
    const struct host_look *look = signs->look;
    if (look->symptoms.is_throttled) return CAUSE_THROTTLED;
    if (is_slow(signs)) return CAUSE_OVERLOADED;
    if (requests_mostly_fail(signs->requests)) return CAUSE_FAILS_CLIENTS;
    if (look->member.in_sync.verdict == VERDICT_FAIL) return CAUSE_BEHIND;
    if (look->probes.verdict == VERDICT_PASS && health_of(signs) == CHECK_DOWN)
        return CAUSE_EJECTED;
    bool is_unknown = look->probes.verdict == VERDICT_UNKNOWN ||
                      look->identity.verdict == VERDICT_UNKNOWN ||
                      look->map.verdict == VERDICT_UNKNOWN || unknown_member_reading(look);
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        if (resource_is_short(&look->resources[i], signs->min_free)) return CAUSE_LOW_HEADROOM;
        is_unknown |= look->resources[i].verdict == VERDICT_UNKNOWN;
    }
    return is_unknown ? CAUSE_UNKNOWN : CAUSE_NONE;
}

static enum cause own_cause(const struct host_signs *signs) {
    const struct host_look *look = signs->look;
    const struct resource_use *threads = &look->resources[RESOURCE_THREADS];
    bool is_unanswered = look->probes.verdict == VERDICT_UNKNOWN;
    bool is_ailing =
        is_unanswered || look->probes.verdict == VERDICT_FAIL || look->map.verdict == VERDICT_FAIL;
    if (is_unanswered && look->probes.contact == CONTACT_REFUSED) return cause_of_refusal(signs);
    if (is_at_limit(threads, is_ailing)) return CAUSE_THREAD_LIMIT;
    if (is_at_limit(&look->resources[RESOURCE_FDS], is_ailing)) return CAUSE_FD_LIMIT;
    if (is_unanswered && look->probes.contact == CONTACT_SILENT) return cause_of_silence(signs);
    if (look->map.verdict == VERDICT_FAIL) return cause_of_bad_map(look);
    if (look->probes.verdict == VERDICT_FAIL || look->symptoms.is_intermittent)
        return cause_of_failure(&look->symptoms);
    return cause_while_serving(signs);
}

static bool runs_process(const struct host_look *look, const char *identity) {
    return identity && look->identity.verdict == VERDICT_PASS &&
           text_equal(look->identity.value, identity);
}

/* A host that failed only its clients shows nothing while it has none, so the journal speaks for
 * it until another process runs. */
static bool still_fails_clients(const struct host_signs *signs) {
    const struct last_restart *last = &signs->last_restart;
    if (last->result != RESTART_FAILED_CLIENTS || requests_mostly_pass(signs->requests))
        return false;
    if (last->identity && signs->look->identity.verdict == VERDICT_PASS)
        return runs_process(signs->look, last->identity);
    return last->age_ms < RECENT_RESTART_MS;
}

/* What looks like a case for a restart may be none, given the peers and the journal. */
static enum cause cause_of(const struct host_signs *signs) {
    const struct host_look *look = signs->look;
    const struct last_restart *last = &signs->last_restart;
    const enum cause own = own_cause(signs);
    const bool fails_probes =
        look->probes.verdict == VERDICT_FAIL || look->probes.verdict == VERDICT_UNKNOWN;
    if (look->probes.was_turned_away && signs->peers.turn_us_away) return CAUSE_TURNED_AWAY;
    if (!fails_probes && look->map.verdict != VERDICT_FAIL)
        return own >= CAUSE_FAILS_CLIENTS && still_fails_clients(signs) ? CAUSE_FAILS_SINCE_RESTART
                                                                        : own;
    if (cause_cards[own].help == RESTART_DOES_NOT_HELP || own == CAUSE_FD_LIMIT) return own;
    if (fails_probes && own != CAUSE_STOPPED && signs->peers.lack_quorum) return CAUSE_LACKS_PEERS;
    if (last->age_ms >= RECENT_RESTART_MS && !runs_process(look, last->identity)) return own;
    if (last->result == RESTART_GAVE_NO_PROCESS) return CAUSE_RESTART_FAILED;
    return last->result == RESTART_NEVER_PASSED ? CAUSE_FAILS_SINCE_RESTART : own;
}

static void add_clause(struct text *evidence, const char *format, ...) PRINTF_LIKE(2, 3);

static void add_clause(struct text *evidence, const char *format, ...) {
    if (evidence->length > 0) text_add(evidence, "; ");
    va_list arguments;
    va_start(arguments, format);
    text_add_format_list(evidence, format, arguments);
    va_end(arguments);
}

static void add_limits(const struct host_signs *signs, struct text *evidence) {
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        const struct resource_use *use = &signs->look->resources[i];
        if (is_at_limit(use, true) || resource_is_short(use, signs->min_free))
            add_clause(evidence, "%.0f %s, with %.0f free under %s (%.0f)", use->used,
                       resource_words[i], use->room, use->limit_name, use->limit);
    }
}

static void add_probes(const struct host_signs *signs, enum cause cause, struct text *evidence) {
    const struct host_look *look = signs->look;
    const struct symptoms *symptoms = &look->symptoms;
    if (look->probes.problem) add_clause(evidence, "%s", look->probes.problem);
    if (cause == CAUSE_LATCHED)
        add_clause(evidence, "identical %u times in %s", symptoms->error_repeats,
                   duration_text(symptoms->error_span_ms).text);
    if (symptoms->is_intermittent) add_clause(evidence, "its probes pass only at times");
    if (look->probes.verdict == VERDICT_PASS && is_slow(signs))
        add_clause(evidence, "its probes take %s, against the fleet's %s",
                   duration_text((int64_t)look->probes.latency_ms).text,
                   duration_text((int64_t)ceil(signs->usual_latency_ms)).text);
    if (cause == CAUSE_BLOCKED) add_clause(evidence, "it answers other calls");
    if (symptoms->is_throttled)
        add_clause(evidence, "its count of CPU throttling keeps rising");
    else if (cause == CAUSE_BLOCKED)
        add_clause(evidence, symptoms->knows_throttling ? "its CPU is not throttled"
                                                        : "its CPU quota was not read");
    if (symptoms->cpu_cores >= BUSY_CORES)
        add_clause(evidence, "it keeps %.1f cores busy", symptoms->cpu_cores);
}

static void add_unknowns(const struct host_look *look, struct text *evidence) {
    if (unknown_member_reading(look)) add_clause(evidence, "%s", unknown_member_reading(look));
    if (look->identity.problem) add_clause(evidence, "identity: %s", look->identity.problem);
    if (look->map.problem) add_clause(evidence, "%s", look->map.problem);
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        if (look->resources[i].problem)
            add_clause(evidence, "%s: %s", resource_words[i], look->resources[i].problem);
}

static void add_surroundings(const struct host_signs *signs, enum cause cause,
                             struct text *evidence) {
    const struct last_restart *last = &signs->last_restart;
    const int64_t age_ms = ms_max(1, last->age_ms / MS_PER_SECOND) * MS_PER_SECOND;
    const bool is_of_journal = cause == CAUSE_RESTART_FAILED || cause == CAUSE_FAILS_SINCE_RESTART;
    if (requests_mostly_fail(signs->requests))
        add_clause(evidence, "%.0f%% of its real requests fail",
                   requests_failed_percent(signs->requests));
    if (cause == CAUSE_LACKS_PEERS)
        add_clause(evidence, "%u of %u hosts are stopped, and none is well", signs->peers.stopped,
                   signs->peers.seen);
    if (is_of_journal && last->result == RESTART_NEVER_PASSED) {
        add_clause(evidence, "a run restarted it %s ago, and has not seen it pass since",
                   duration_text(age_ms).text);
    } else if (is_of_journal) {
        add_clause(evidence, "%s ago a run found: %s", duration_text(age_ms).text,
                   last->problem ? last->problem : "no reason was recorded");
    }
}

enum cause diagnose(const struct host_signs *signs, struct text *evidence) {
    const struct host_look *look = signs->look;
    enum cause cause = cause_of(signs);
    if (cause == CAUSE_NONE && signs->is_held && signs->view && signs->view->open_servers == 0) {
        add_clause(evidence, "its readings pass now, but a run left it out of the balancer");
        return CAUSE_HELD;
    }
    if (cause == CAUSE_NONE) return cause;
    add_limits(signs, evidence);
    if (look->map.verdict == VERDICT_FAIL) add_clause(evidence, "%s", look->map.problem);
    add_probes(signs, cause, evidence);
    add_surroundings(signs, cause, evidence);
    if (cause == CAUSE_BEHIND) add_clause(evidence, "%s", look->member.in_sync.problem);
    if (cause == CAUSE_UNKNOWN) add_unknowns(look, evidence);
    if (health_of(signs) == CHECK_DOWN) add_clause(evidence, "the balancer has it down");
    if (health_of(signs) == CHECK_UP && look->probes.verdict != VERDICT_PASS)
        add_clause(evidence, "the balancer has it up");
    return cause;
}

const char *diagnosis_line(const struct host_signs *signs, struct arena *arena) {
    struct text evidence = {0};
    enum cause cause = diagnose(signs, &evidence);
    const char *line = NULL;
    if (cause != CAUSE_NONE)
        line = arena_format(arena, "%s: %s", cause_cards[cause].title, text_string(&evidence));
    text_free(&evidence);
    return line;
}
