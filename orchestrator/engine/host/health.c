#include "engine/host/health.h"

#include <math.h>

#include "base/text.h"
#include "engine/outbox.h"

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
    health->lacks_headroom_reading = false;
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
    health->wrong_maps = streak(health->wrong_maps, is_wrong);
    health->held = look->map.held;
    health->missing = look->map.missing;
    health->progress = look->map.progress;
    health->lacks_only_members = look->map.extra == 0;
    if (is_wrong) find(engine, findings, GATE_MAP, look->map.problem);
}

static void judge_probes(struct engine *engine, struct health *health, const struct host_look *look,
                         struct findings *findings) {
    const bool is_waived =
        look->probes.verdict == VERDICT_UNREAD ||
        (look->probes.verdict == VERDICT_PASS && look->probes.contact == CONTACT_NOT_TRIED);
    health->probes = is_waived ? VERDICT_PASS : look->probes.verdict;
    health->contact = is_waived ? CONTACT_ANSWERED : look->probes.contact;
    if (health->contact == CONTACT_ANSWERED || health->contact == CONTACT_REFUSED)
        health->is_stopped = health->contact == CONTACT_REFUSED;
    health->is_cold = health->probes != VERDICT_PASS && (health->is_cold || health->is_stopped);
    health->bad_looks = streak(health->bad_looks, health->probes != VERDICT_PASS);
    if (health->probes != VERDICT_PASS) find(engine, findings, GATE_PROBES, look->probes.problem);
}

static void judge_identity(struct engine *engine, struct health *health,
                           const struct host_look *look, struct findings *findings) {
    health->has_identity = look->identity.verdict == VERDICT_PASS;
    if (health->has_identity && !text_equal(health->identity, look->identity.value)) {
        if (health->identity && health->probes != VERDICT_PASS) health->is_cold = true;
        memory_replace(&health->identity, look->identity.value);
    }
    if (engine->settings->has_identity && !health->has_identity) {
        find(engine, findings, GATE_UNKNOWN,
             health->contact == CONTACT_ANSWERED ? look->identity.problem : NULL);
    }
}

void health_note(struct engine *engine, struct host_run *host, const struct host_look *look,
                 uint32_t serial) {
    struct health *health = &host->health;
    struct findings findings = {GATE_NONE, NULL};
    judge_probes(engine, health, look, &findings);
    judge_identity(engine, health, look, &findings);
    judge_map(engine, health, look, &findings);
    judge_headroom(engine, health, look, &findings);
    health->serial = serial;
    health->at_ms = engine->now_ms;
    if (health->looks < UINT8_MAX) health->looks++;
    /* A wrong map stays wrong until it is read again. */
    if (findings.gate == GATE_UNREAD && health->wrong_maps > 0) {
        health->gate = GATE_MAP;
        return;
    }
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
    *health = (struct health){.gate = GATE_UNREAD,
                              .is_stopped = health->is_stopped,
                              .passed_gates_ms = health->passed_gates_ms,
.evidence = health->evidence,
.identity = health->identity,
                              .problem = health->problem};
}

void health_forgive(struct host_run *host) {
    struct health *health = &host->health;
    health->wrong_maps = health->closed_looks = 0;
    health->held = health->missing = 0;
    health->progress = health->map_at_ms = 0;
    health->lacks_only_members = true;
}

enum health_state health_judge(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    if (health->serial == 0) return HEALTH_UNSEEN;
    /* That a good host is out because we have just drained it is no second opinion. */
    const bool is_drained_by_us =
        host->kept->state == HOST_DRAINING && host->kept->left_as != WORTH_NONE;
    return condition_judge(&(struct testimony){
        .probes = health->probes,
        .contact = health->contact,
        .keeps_failing = health->bad_looks >= LOOKS_IN_A_ROW,
        .balancer = balancer_word_of(has_balancer(engine) ? &host->rotation.view : NULL, is_drained_by_us),
        .peers_answer = engine->count[TALLY_ANSWERING] >= count_max(1, engine->count[TALLY_SILENT]),
    });
}

bool health_is_undecided(const struct host_run *host) {
    return host->health.state == HEALTH_SUSPECT ||
           (host->health.wrong_maps > 0 && !is_broken(host));
}

bool health_has_other_process(const struct host_run *host) {
    return host->health.has_identity && host->kept->process &&
           !text_equal(host->health.identity, host->kept->process);
}

const char *health_problem(const struct host_run *host) {
    return host->health.problem ? host->health.problem : "its readings are not complete";
}
