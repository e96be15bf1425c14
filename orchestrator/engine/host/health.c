#include "engine/host/health.h"

#include <math.h>

#include "base/text.h"
#include "engine/host/clients.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/timers.h"
#include "engine/valves/herd.h"

/* Each fall has so many more hosts looked at, so that a large cell that fails is soon seen to. */
enum { PEERS_A_FALL = 3, LOADED_SOAKS = 4, LOADED_STRAIN = 2 };

/* The gates that one look leaves closed, and why. */
struct findings {
    enum gate gate;
    const char *problem;
};

static void find(struct engine *engine, struct findings *findings, enum gate gate,
                 const char *problem) {
    if (findings->gate == GATE_NONE || gate < findings->gate) findings->gate = gate;
    if (!problem || !*problem) return;
    findings->problem =
        findings->problem ? SAY(engine, "%s; %s", findings->problem, problem) : problem;
}

static void judge_headroom(struct engine *engine, struct health *health,
                           const struct host_look *look, struct findings *findings) {
    health->lacks_headroom_reading = health->is_at_limit = false;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const struct resource_use *use = &look->resources[resource];
        if (!watches_resource(engine, resource)) continue;
        if (use->verdict == VERDICT_UNREAD) {
            find(engine, findings, GATE_UNREAD, NULL);
        } else if (use->verdict != VERDICT_PASS) {
            const bool says_why =
                health->contact == CONTACT_ANSWERED && !health->lacks_headroom_reading;
            health->lacks_headroom_reading = true;
            find(engine, findings, GATE_UNKNOWN,
                 !says_why ? NULL
                           : SAY(engine, "headroom for %s is unknown: %s", resource_words[resource],
                                 use->problem ? use->problem : "no reading"));
        } else if (spare_room(use, engine->settings->min_free) < 0) {
            health->is_at_limit |= use->room < 1;
            find(engine, findings, GATE_HEADROOM,
                 SAY(engine, "too little headroom: room for %.0f more %s under %s (%.0f)",
                     fmax(use->room, 0), resource_words[resource],
                     use->limit_name ? use->limit_name : "its limit", use->limit));
        }
    }
}

static uint8_t streak(uint8_t before, bool goes_on) {
    return goes_on ? (uint8_t)count_min(before + 1U, LOOKS_IN_A_ROW) : 0;
}

static void judge_map(struct engine *engine, struct health *health, const struct host_look *look,
                      struct findings *findings) {
    if (!watches_map(engine)) {
        health->wrong_maps = 0;
        return;
    }
    if (look->map.verdict == VERDICT_UNREAD) {
        find(engine, findings, GATE_UNREAD, NULL);
        return;
    }
    health->map_at_ms = engine->now_ms;
    if (look->map.verdict == VERDICT_UNKNOWN) {
        find(engine, findings, GATE_UNKNOWN,
             health->contact == CONTACT_ANSWERED ? look->map.problem : NULL);
        return;
    }
    const bool is_wrong = look->map.verdict == VERDICT_FAIL;
    const bool has_grown = look->map.progress > health->progress &&
                           (look->map.held == 0 || look->map.missing < health->missing);
    if (is_wrong && health->wrong_maps == 0) health->wrong_map_since_ms = engine->now_ms;
    if (is_wrong && health->wrong_maps > 0 && has_grown) health->map_grew_ms = engine->now_ms;
    health->wrong_maps = streak(health->wrong_maps, is_wrong);
    health->held = look->map.held;
    health->missing = look->map.missing;
    health->progress = look->map.progress;
    health->lacks_only_members = look->map.extra == 0;
    if (is_wrong) find(engine, findings, GATE_MAP, look->map.problem);
}

static enum complaint find_complaint(const struct host_look *look) {
    if (look->probes.was_turned_away) return COMPLAINT_TURNED_AWAY;
    if (symptoms_show_overload(&look->symptoms)) return COMPLAINT_OVERLOADED;
    const bool is_slow = look->symptoms.timed_out || look->probes.contact == CONTACT_SILENT;
    return is_slow ? COMPLAINT_SLOW : COMPLAINT_PLAIN;
}

static void judge_probes(struct engine *engine, struct host_run *host, const struct host_look *look,
                         struct findings *findings) {
    struct health *health = &host->health;
    const bool is_waived =
        look->probes.verdict == VERDICT_UNREAD ||
        (look->probes.verdict == VERDICT_PASS && look->probes.contact == CONTACT_NOT_TRIED);
    health->probes = is_waived ? VERDICT_PASS : look->probes.verdict;
    health->contact = is_waived ? CONTACT_ANSWERED : look->probes.contact;
    /* With its probes waived, only another reading or our own call can show that a host runs. */
    const bool is_heard = !is_waived || look->identity.verdict == VERDICT_PASS ||
                          look->resources[RESOURCE_THREADS].verdict == VERDICT_PASS ||
                          look->resources[RESOURCE_FDS].verdict == VERDICT_PASS ||
                          host->kept->call.stage != CALL_NONE;
    if ((health->contact == CONTACT_ANSWERED && is_heard) || health->contact == CONTACT_REFUSED)
        health->is_stopped = health->contact == CONTACT_REFUSED;
    if (!is_heard && host->kept->absence == ABSENCE_RETIRED) health->is_stopped = true;
    health->is_cold = health->probes != VERDICT_PASS && (health->is_cold || health->is_stopped);
    if (health->bad_looks == 0) health->failing_since_ms = engine->now_ms;
    health->failure = health->probes == VERDICT_PASS ? 0 : failure_code(look);
    health->complaint = find_complaint(look);
    health->bad_looks = streak(health->bad_looks, health->probes != VERDICT_PASS);
    if (health->probes != VERDICT_PASS) find(engine, findings, GATE_PROBES, look->probes.problem);
}

static void judge_identity(struct engine *engine, struct health *health,
                           const struct host_look *look, struct findings *findings) {
    health->has_identity = look->identity.verdict == VERDICT_PASS;
    if (health->has_identity && !text_equal(health->identity, look->identity.value)) {
        if (health->identity && health->probes != VERDICT_PASS) health->is_cold = true;
        if (health->identity) health->replaced_ms = engine->now_ms;
        memory_replace(&health->identity, look->identity.value);
    }
    if (health->is_stopped) health->replaced_ms = engine->now_ms;
    if (engine->settings->has_identity && !health->has_identity) {
        find(engine, findings, GATE_UNKNOWN,
             health->contact == CONTACT_ANSWERED ? look->identity.problem : NULL);
    }
}

/* Beside the old process the new one may answer a look by luck, but not many in a row. */
static void judge_overlap(struct engine *engine, struct host_run *host, struct findings *findings) {
    enum { LOOKS_WITHOUT_THE_OLD = 10 };
    struct health *health = &host->health;
    const bool is_before_restart = is_in(host, BIT(HOST_PENDING) | BIT(HOST_DRAINING));
    const bool shows_old = !is_before_restart && health_shows_old_process(host);
    if (is_before_restart || host->kept->state == HOST_RESTARTING || !host->kept->process) {
        health->overlap_looks = 0;
        if (shows_old) find(engine, findings, GATE_UNKNOWN, "the old process still answers");
    } else if (shows_old) {
        health->overlap_looks = LOOKS_WITHOUT_THE_OLD;
    } else if (health->overlap_looks > 0 && health->has_identity) {
        health->overlap_looks--;
    }
    if (health->overlap_looks == 0) return;
    find(engine, findings, GATE_UNKNOWN,
         SAY(engine,
             "the old process (%s) and the new one (%s) answer in turn, so the old one still runs, "
             "or the address leads to several hosts",
             host->kept->call.old_identity, host->kept->process));
}

static void compare_with_peers(const struct engine *engine, struct host_run *host, uint32_t serial,
                               bool kept_failing) {
    struct health *health = &host->health;
    struct cell_run *cell = host->cell;
    const bool passes = health->probes == VERDICT_PASS;
    if (passes) cell->passed_serial = count_max(cell->passed_serial, serial);
    if (passes || !kept_failing) health->failing_serial = engine->serial;
    health->lone_looks = streak(health->lone_looks, cell->passed_serial > health->failing_serial);
    health->has_passed = passes || (health->has_passed && !health->is_cold);
}

static bool most_answer(const struct engine *engine) {
    return peers_answer(engine->count[TALLY_ANSWERING], engine->count[TALLY_SILENT]);
}

void health_note(struct engine *engine, struct host_run *host, const struct host_look *look,
                 uint32_t serial) {
    struct health *health = &host->health;
    struct findings findings = {GATE_NONE, NULL};
    if (engine->count[TALLY_SILENT] > 0 && !most_answer(engine))
        engine->unheard_through = engine->serial;
    const bool kept_failing = health->bad_looks >= LOOKS_IN_A_ROW;
    judge_probes(engine, host, look, &findings);
    if (verdict_is_bad(look->member.in_sync.verdict) && health->probes == VERDICT_PASS)
        find(engine, &findings, GATE_SYNC, look->member.in_sync.problem);
    judge_identity(engine, health, look, &findings);
    compare_with_peers(engine, host, serial, kept_failing);
    judge_map(engine, health, look, &findings);
    judge_headroom(engine, health, look, &findings);
    if (health->probes == VERDICT_PASS) health->passed_at_limit = health->is_at_limit;
    health->is_at_limit = health->is_at_limit && !health->passed_at_limit;
    health->serial = serial;
    health->was_waived = host->look.is_waived;
    health->at_ms = engine->now_ms;
    if (health->looks < UINT8_MAX) health->looks++;
    /* A wrong map stays wrong until it is read again. */
    if (findings.gate == GATE_UNREAD && health->wrong_maps > 0) {
        health->gate = GATE_MAP;
        return;
    }
    judge_overlap(engine, host, &findings);
    health->gate = findings.gate;
    if (health->gate == GATE_NONE) health->passed_gates_ms = engine->now_ms;
    const bool map_may_be_closed = findings.gate == GATE_UNREAD && host->kept->state == HOST_WARM;
    if (!map_may_be_closed)
        health->closed_looks = streak(health->closed_looks,
                                      findings.gate != GATE_NONE && findings.gate != GATE_UNREAD);
    if (!text_equal(health->problem, findings.problem))
        memory_replace(&health->problem, findings.problem);
}

void health_void(struct host_run *host) {
    struct health *health = &host->health;
    *health =
        (struct health){.gate = GATE_UNREAD,
                        .is_stopped = health->is_stopped,
                        .bearing = health->bearing == BEARING_NONE ? BEARING_NONE : BEARING_WELL,
                        .passed_gates_ms = health->passed_gates_ms,
                        .replaced_ms = health->replaced_ms,
                        .evidence = health->evidence,
                        .identity = health->identity,
                        .problem = health->problem};
}

void health_forgive(struct host_run *host) {
    struct health *health = &host->health;
    health->wrong_maps = health->closed_looks = 0;
    health->held = health->missing = 0;
    health->progress = health->map_at_ms = health->map_grew_ms = 0;
    health->lacks_only_members = true;
}

/* A blip that ended just as the other host was restarted would have let this one pass by now. */
static bool is_cured_elsewhere(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    if (health->failure == 0 || requests_mostly_pass(host->clients.recent) ||
        risks_its_clients(engine, host))
        return false;
    for (size_t index = 0; index < CURES_MAX; index++) {
        const struct kept_cure *cure = &engine->kept->cures[index];
        if (cure->failure == health->failure && health->at_ms > cure->at_ms + poll_ms(engine) &&
            (health->bearing == BEARING_NONE || health->failing_since_ms < cure->at_ms))
            return true;
    }
    return false;
}

static unsigned find_witnesses(const struct engine *engine, const struct host_run *host) {
    const struct kept_host *kept = host->kept;
    /* Without the run, a host that it has brought back or left failing would not be there at all.
     */
    const bool was_replaced =
        was_restarted(host) || (was_called(host) && kept->call.stage_before == CALL_PROVEN);
    const bool is_ours = was_replaced && (kept->prior.was_broken || kept->state == HOST_FAILED);
    const bool is_vouched_for =
        is_in(host, BIT(HOST_DONE) | BIT(HOST_PENDING)) && balancer_check(engine, host) == CHECK_UP;
    const bool is_only_silent = host->health.contact == CONTACT_SILENT &&
                                (is_vouched_for || host->health.serial <= engine->unheard_through);
    return (host->health.is_cold && !host->health.is_stopped ? BIT(WITNESS_PROCESS) : 0) |
           (is_ours && !is_only_silent && host->health.contact != CONTACT_REFUSED
                ? BIT(WITNESS_PROCESS)
                : 0) |
           (requests_mostly_fail(host->clients.recent) ? BIT(WITNESS_REQUESTS) : 0) |
           (kept->is_called_broken ? BIT(WITNESS_OPERATOR) : 0) |
           (is_cured_elsewhere(engine, host) ? BIT(WITNESS_CURE) : 0);
}

static struct condition judge(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    if (health->serial == 0) return (struct condition){HEALTH_UNSEEN, 0};
    /* That a host is out because we have just drained it is no second opinion. */
    const bool is_drained_by_us = host->kept->left_as != WORTH_NONE;
    return condition_judge(&(struct testimony){
        .probes = health->probes,
        .contact = health->contact,
        .keeps_failing = health->bad_looks >= LOOKS_IN_A_ROW,
        .balancer =
            balancer_word_of(has_balancer(engine) ? &host->rotation.view : NULL, is_drained_by_us),
        .balancer_had_time = health->at_ms >= health->failing_since_ms + notice_ms(engine),
        .peers_answer = most_answer(engine) && health->serial > engine->unheard_through,
        .witnesses = health->probes == VERDICT_PASS ? 0 : find_witnesses(engine, host),
    });
}

/* Load does not explain that. Those with no traffic are also the first to be seen well again. */
static bool idle_hosts_share_fault(const struct engine *engine, const struct cell_run *cell) {
    return cell->count[TALLY_FAILS_IDLE] > 0 ||
           (is_excusing(engine) && cell->idle_failed_ms >= engine->common_cause.first_ms);
}

/* Hosts that the balancer gives up on under load are what the valves are for. */
static bool may_be_overloaded(const struct engine *engine, const struct host_run *host) {
    const struct cell_run *cell = host->cell;
    const enum server_check check = balancer_check(engine, host);
    if (!herd_is_possible(engine, cell)) return false;
    if (idle_hosts_share_fault(engine, cell) && host->health.complaint == COMPLAINT_PLAIN)
        return false;
    if (cell->ramp.is_active) return true;
    if (check != CHECK_SHAKY && check != CHECK_DOWN) return false;
    /* A server that a reload has let in on trust is shaky too. */
    if (check == CHECK_SHAKY && has_common_cause(engine) &&
        host->health.complaint == COMPLAINT_PLAIN)
        return false;
    /* A lost probe or two must not pass for load. */
    const struct strain strain = cell->pacer.strain;
    const bool is_strained = strain.sure >= LOADED_STRAIN && strain.seen >= LOADED_STRAIN;
    const bool is_slow = host->health.complaint == COMPLAINT_SLOW && host->health.bad_looks > 1;
    const bool shows_load = (host->health.probes == VERDICT_PASS && is_strained) || is_slow ||
                            host->health.complaint == COMPLAINT_OVERLOADED;
    const bool has_admitted = engine->now_ms < cell->admitted_ms + LOADED_SOAKS * soak_ms(engine);
    return cell->count[TALLY_UP_TO_LOAD] < cell->setup->floor || (shows_load && has_admitted) ||
           host->health.complaint == COMPLAINT_OVERLOADED;
}

static enum bearing find_bearing(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    const bool is_out = has_balancer(engine) && host->rotation.view.open_servers == 0;
    if (is_in(host, BIT(HOST_RESTARTING) | BIT(HOST_WARMING) | BIT(HOST_WARM) | BIT(HOST_FAILED)) ||
        health->is_cold)
        return BEARING_NONE;
    if (health->serial == 0 || !balancer_is_read(engine)) return health->bearing;
    const bool is_down = !is_out && balancer_check(engine, host) == CHECK_DOWN;
    /* In a recovery, failed requests are the valves' business. */
    const bool fails_clients = !engine->policy.is_recovery && clients_fail_as_peers_do(host);
    if (health->probes == VERDICT_PASS && !is_down && !fails_clients)
        return health->was_waived && health->bearing == BEARING_NONE ? BEARING_NONE : BEARING_WELL;
    if (member_lacks_peers(engine, host)) return BEARING_NONE;
    if (health->bearing == BEARING_NONE || health->is_at_limit || may_be_overloaded(engine, host))
        return BEARING_NONE;
    const bool has_failed_alone = health->bearing == BEARING_FALLEN && !is_excusing(engine) &&
                                  engine->now_ms > health->fell_ms + grace_ms(engine);
    return has_failed_alone ? BEARING_NONE : BEARING_FALLEN;
}

void health_review(struct engine *engine, struct host_run *host) {
    struct health *health = &host->health;
    const enum bearing bearing = find_bearing(engine, host);
    if (bearing == BEARING_FALLEN && health->bearing != BEARING_FALLEN) {
        health->fell_ms = engine->now_ms;
        if (health->probes == VERDICT_PASS) looks_ask_now(engine, host);
        looks_ask_peers(engine, host, PEERS_A_FALL);
    }
    health->bearing = bearing;
    const struct condition condition = judge(engine, host);
    health->state = condition.state;
    health->witnesses = condition.witnesses;
}

int64_t health_excused_until_ms(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    const int64_t until_ms = engine->common_cause.excuses_until_ms;
    if (!has_fallen_unblamed(host))
        return is_in(host, BIT(HOST_RESTARTING) | BIT(HOST_WARMING) | BIT(HOST_WARM)) &&
                       !health->is_stopped
                   ? until_ms
                   : 0;
    /* The balancer checks its hosts one after another, so it may be about to mark the others down
     * too. */
    const bool is_only_down =
        balancer_check(engine, host) == CHECK_DOWN && health->bad_looks < LOOKS_IN_A_ROW;
    return ms_max(until_ms, is_only_down
                                ? health->fell_ms + ms_max(2 * poll_ms(engine),
                                                           engine->settings->balancer.notice_ms)
                                : 0);
}

bool health_is_excused(const struct engine *engine, const struct host_run *host) {
    return engine->now_ms < health_excused_until_ms(engine, host);
}

bool health_may_share_fault(const struct host_run *host) {
    /* The first such look may have been on its way as a common cause ended. */
    enum { LONE_LOOKS = 2 };
    const struct health *health = &host->health;
    return health->probes != VERDICT_PASS && health->has_passed && !health->is_at_limit &&
           health->lone_looks < LONE_LOOKS && !host->kept->is_called_broken;
}

bool health_is_condemned(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    const unsigned others = BIT(WITNESS_REQUESTS) | BIT(WITNESS_OPERATOR) | BIT(WITNESS_CURE);
    if (health->state == HEALTH_GOOD) return false;
    return host->kept->taken_as == WORTH_NONE || health->is_cold || (health->witnesses & others) ||
           balancer_check(engine, host) == CHECK_DOWN;
}

bool health_shows_old_process(const struct host_run *host) {
    return was_restarted(host) && host->health.has_identity &&
           text_equal(host->health.identity, host->kept->call.old_identity);
}

bool health_is_undecided(const struct host_run *host) {
    return host->health.state == HEALTH_SUSPECT ||
           (host->health.wrong_maps > 0 && !is_broken(host));
}

bool health_has_other_process(const struct host_run *host) {
    return host->health.has_identity && host->kept->process &&
           !text_equal(host->health.identity, host->kept->process) &&
           !health_shows_old_process(host);
}

const char *health_problem(const struct host_run *host) {
    return host->health.problem ? host->health.problem : "its readings are not complete";
}
