#include "live/reads/observer_look.h"

#include <math.h>
#include <stdlib.h>

#include "health/diagnosis.h"
#include "live/clock.h"
#include "model/secrets.h"
#include "model/wording.h"
#include "observe/start_time.h"

struct request {
    struct look *look;
    uint64_t steps;
    struct scope scope; /* Of the host, or of one of its aliases. */
};

/* A restart may take effect after its call has ended, and leave us connected to the old process. */
static void hang_up_if_new(const struct look *look, const struct text *identity) {
    struct caller *caller = look->observer->around->caller;
    uint64_t *known = &look->observer->identity_hashes[look->host];
    uint64_t hash = hash_bytes(identity->bytes, identity->length);
    if (*known != 0 && *known != hash) caller->hang_up(caller, look->host, CONNECTIONS_TO_SERVICE);
    *known = hash;
}

/* A start time that has moved a little, or backwards, is no sign of a new process. */
static bool steady_identity(const char *known, const struct reading *reading, struct text *value,
                            struct problem *problem) {
    if (!known) return true;
    const enum start_step step = start_time_step(span_of(known), span_of(text_string(value)));
    if (step == START_EARLIER && metric_is_start_time(reading->metric))
        return problem_set(problem,
                           "its start time went back from %s to %s: its clock was set, or an older "
                           "process answers too",
                           known, text_string(value));
    if (step == START_WITHIN_NOISE) {
        text_clear(value);
        text_add(value, known);
    }
    return true;
}

static void take_identity(struct look *look, const struct answer *answer) {
    struct text value = {0};
    struct problem problem;
    if (answer->document &&
        reading_identity(&answer->filled->reading, answer->document, &value, &problem) &&
        steady_identity(look->known_identity, &answer->filled->reading, &value, &problem)) {
        secrets_blank_credentials(&value);
        look->result.identity.verdict = VERDICT_PASS;
        look->result.identity.value = arena_text(&look->arena, text_string(&value));
        hang_up_if_new(look, &value);
    } else {
        look->result.identity.is_out_of_reach = answer->reply->kind == REPLY_UNREACHABLE;
        look->result.identity.verdict = VERDICT_UNKNOWN;
        look->result.identity.problem =
            observer_keep(&look->arena, answer->document ? problem.text : answer->problem);
    }
    text_free(&value);
}

static void take_map(struct look *look, const struct answer *answer) {
    struct map_match match = {.verdict = VERDICT_UNKNOWN};
    if (answer->document)
        authority_match(look->observer, look->host, &answer->filled->reading, answer->document,
                        &match);
    else
        problem_set(&match.problem, "its map could not be read: %s", answer->problem);
    look->result.map.verdict = match.verdict;
    look->result.map.held = match.held;
    look->result.map.missing = match.missing;
    look->result.map.extra = match.extra;
    look->result.map.progress = match.progress;
    if (match.verdict != VERDICT_PASS)
        look->result.map.problem = observer_keep(&look->arena, match.problem.text);
}

static void take_counter(struct look *look, const char *key, const struct answer *answer,
                         uint64_t *counter) {
    struct problem problem;
    double value = 0;
    if (!answer->document) {
        problem_set(&problem, "%s", answer->problem);
    } else if (reading_number(&answer->filled->reading, answer->document, &value, &problem)) {
        if (value >= 0 && value < 0x1p63 && floor(value) >= value) {
            *counter = (uint64_t)value;
            return;
        }
        problem_set(&problem, "%g is no count of requests", value);
    }
    look->result.requests_problem =
        observer_keep(&look->arena, arena_format(&look->arena, "errors.%s: %s", key, problem.text));
}

/* A probe passes only under all of a host's names. Passing under some shows that it runs. */
static void take_probe(struct look *look, const struct step *step, const struct answer *answer) {
    struct probe_result *result = &look->probes[step->index];
    const struct probe_result earlier = *result;
    look_take_probe(look, step, answer);
    const bool has_passed = earlier.verdict == VERDICT_PASS || result->verdict == VERDICT_PASS;
    if (earlier.verdict == VERDICT_FAIL ||
        (earlier.verdict == VERDICT_UNKNOWN && result->verdict != VERDICT_FAIL))
        *result = earlier;
    if (has_passed && result->reply == REPLY_REFUSED) {
        result->reply = REPLY_BAD;
        result->verdict = VERDICT_FAIL;
    }
}

static void take_step(struct look *look, const struct step *step, const struct scope *scope,
                      const struct reply *reply, struct reply_page *document) {
    struct request_counts *requests = &look->result.requests;
    struct filled_reading filled = {0};
    struct problem problem;
    struct answer answer = {reply, reply->kind == REPLY_OK ? document : NULL, &filled,
                            reply->problem};
    if (step->reading &&
        !observer_fill_reading(step->reading, step->bounds, scope, &filled, &problem))
        answer = (struct answer){reply, NULL, &filled, problem.text};
    switch (step->kind) {
    case STEP_IDENTITY: take_identity(look, &answer); break;
    case STEP_PROBE: take_probe(look, step, &answer); break;
    case STEP_MAP: take_map(look, &answer); break;
    case STEP_FAILED_REQUESTS: take_counter(look, "failed", &answer, &requests->failed); break;
    case STEP_ALL_REQUESTS: take_counter(look, "total", &answer, &requests->total); break;
    case STEP_IN_SYNC:
    case STEP_LEADER:
    case STEP_GROUPS:
    case STEP_CLUSTER_HEALTH:
    case STEP_MAY_STOP:
    case STEP_POSITION:
    case STEP_PROGRESS: look_take_member(look, step, &answer); break;
    default: look_take_headroom(look, step, &answer); break;
    }
    arena_free(&filled.arena);
}

static void on_reply(void *context, const struct reply *reply) {
    const struct request *request = context;
    struct look *look = request->look;
    struct reply_page document = document_open(reply->body, reply->length);
    if (reply->length > look->observer->largest_reply_bytes)
        look->observer->largest_reply_bytes = reply->length;
    if (reply->kind == REPLY_OK || reply->kind == REPLY_BAD) look->answered |= request->steps;
    for (uint32_t i = 0; i < look->observer->step_count; i++)
        if (request->steps & STEP_BIT(i))
            take_step(look, &look->observer->steps[i], &request->scope, reply, &document);
    document_close(&document);
    look_call_ended(look);
}

static void on_identified(void *context, const struct reply *reply) {
    struct look *look = context;
    struct reply_page document = document_open(reply->body, reply->length);
    take_step(look, &(struct step){.kind = STEP_IDENTITY}, &look->scope, reply, &document);
    document_close(&document);
    look_call_ended(look);
}

static void start_request(const struct call *call, struct request wanted) {
    struct look *look = wanted.look;
    struct caller *caller = look->observer->around->caller;
    struct request *request = arena_new(&look->arena, 1, sizeof *request);
    *request = wanted;
    look->outstanding++;
    caller->start(caller, call, &request->scope, on_reply, request);
}

/* An alias may stand for another port of the process, which gets traffic too. */
static void probe_aliases(struct look *look, uint32_t index) {
    const struct step *step = &look->observer->steps[index];
    const struct ssh_settings *ssh = &look->observer->plan->ssh;
    const struct host *host = look->scope.host;
    struct text own = {0}, other = {0};
    wording_add_reading(&own, step->reading, ssh, &look->scope);
    for (uint32_t i = 0; i < host->alias_count; i++) {
        struct scope scope = look->scope;
        scope.host = &host->aliases[i];
        text_clear(&other);
        wording_add_reading(&other, step->reading, ssh, &scope);
        if (!text_equal(own.bytes, other.bytes))
            start_request(step->call, (struct request){look, STEP_BIT(index), scope});
    }
    text_free(&own);
    text_free(&other);
}

/* Each call that these steps need is made once, and serves every wanted step that shares it. */
static void start_steps(struct look *look, uint64_t steps) {
    for (uint32_t i = 0; i < look->observer->step_count; i++) {
        if (!(steps & ~look->started & STEP_BIT(i))) continue;
        const struct step *step = &look->observer->steps[i];
        const uint64_t served = step->sharers & look->wanted;
        look->started |= served;
        start_request(step->call, (struct request){look, served, look->scope});
    }
}

/* A program that probes a host fails alike whether the host is broken or gone. */
static bool shows_life(const struct look *look) {
    if (look->result.probes.verdict == VERDICT_PASS) return true;
    if (look->result.probes.contact != CONTACT_ANSWERED) return false;
    for (uint32_t i = 0; i < look->observer->step_count; i++) {
        const struct step *step = &look->observer->steps[i];
        if (step->kind != STEP_PROBE || !(look->answered & STEP_BIT(i))) continue;
        if (step->call->http || look->probes[step->index].reply == REPLY_OK) return true;
    }
    return look->result.identity.verdict == VERDICT_PASS;
}

static void remember(const struct look *look) {
    const enum contact contact = look->result.probes.contact;
    if (!(look->parts & LOOK_PROBES) || contact == CONTACT_NOT_TRIED) return;
    const enum presence away = contact == CONTACT_REFUSED ? PRESENCE_STOPPED : PRESENCE_SILENT;
    members_note_presence(look->observer, look->host, shows_life(look) ? PRESENCE_ALIVE : away);
}

static void finish(void *context) {
    struct look *look = context;
    const struct headroom_plan *headroom = look->observer->plan->headroom;
    remember(look);
    if (headroom && (look->parts & LOOK_HEADROOM)) look_sum_up_headroom(look);
    look->result.requests.is_known = look->observer->plan->errors &&
                                     (look->parts & LOOK_REQUESTS) &&
                                     !look->result.requests_problem;
    look->result.symptoms = symptom_history_add(&look->observer->histories[look->host],
                                                &look->result, &look->signs, clock_boot_ms());
    if (look->parts & LOOK_EVIDENCE) {
        struct host_signs signs = {.look = &look->result};
        if (headroom) signs.min_free = headroom->min_free;
        look->result.evidence = diagnosis_line(&signs, &look->arena);
    }
    look->done(look->context, look->host, &look->result);
    arena_free(&look->arena);
    free(look);
}

static uint64_t steps_of_kind(const struct look *look, enum step_kind kind) {
    uint64_t steps = 0;
    for (uint32_t i = 0; i < look->observer->step_count; i++)
        if (look->observer->steps[i].kind == kind) steps |= STEP_BIT(i);
    return steps & look->wanted;
}

static void start_identity(struct look *look) {
    const struct observer *observer = look->observer;
    const struct adapter_use *identifier = observer->plan->identity.adapter;
    start_steps(look, steps_of_kind(look, STEP_IDENTITY));
    if (!identifier || !(look->parts & LOOK_IDENTITY)) return;
    const struct identifier_ops *ops = identifier->adapter->ops;
    look->outstanding++;
    ops->identify(identifier->config, observer->around, look->scope.host, look->known_identity,
                  on_identified, look);
}

static void start_gates(struct look *look) {
    const bool map_waits = (look->parts & LOOK_PROBES) && !(look->parts & LOOK_MAP_ANYWAY);
    look->has_begun_gates = true;
    start_steps(look, look->wanted & ~(map_waits ? steps_of_kind(look, STEP_MAP) : 0));
    const uint64_t probes = look->scope.host->alias_count > 0 ? steps_of_kind(look, STEP_PROBE) : 0;
    for (uint32_t i = 0; i < look->observer->step_count; i++)
        if (probes & STEP_BIT(i)) probe_aliases(look, i);
    if (look->parts & LOOK_PROBES) look_start_readiness(look);
    if (look->observer->plan->headroom && (look->parts & LOOK_HEADROOM)) look_start_headroom(look);
}

static uint32_t probes_after_restart(const struct plan *plan) {
    uint32_t probes = 0;
    for (size_t i = 0; i < plan->probes.count; i++)
        if (plan->probes.items[i].when == PROBE_AFTER_RESTART) probes |= BIT(i);
    return probes;
}

/* Only the identity shows that it was still the old process that answered. */
static void spare_old_process(struct look *look) {
    const struct observer *observer = look->observer;
    if (acquaintance_is_renewed(&observer->acquaintances[look->host], look->result.identity.value))
        return;
    const uint32_t spared = probes_after_restart(observer->plan);
    for (uint32_t i = 0; spared && i < observer->step_count; i++)
        if (observer->steps[i].kind == STEP_PROBE && (spared & BIT(observer->steps[i].index)))
            look->wanted &= ~STEP_BIT(i);
}

void look_call_ended(struct look *look) {
    if (--look->outstanding > 0) return;
    if (!look->has_begun_gates) start_gates(look);
    if (look->outstanding > 0) return;
    spare_old_process(look);
    if (look->parts & LOOK_PROBES) look_sum_up_probes(look);
    if (look->result.probes.verdict == VERDICT_PASS) start_steps(look, look->wanted);
    if (look->outstanding == 0) finish(look);
}

static void on_nothing_to_wait_for(void *context) { look_call_ended(context); }

static bool is_wanted(const struct step *step, unsigned parts, uint32_t waived_probes) {
    switch (step->kind) {
    case STEP_IDENTITY: return parts & LOOK_IDENTITY;
    case STEP_PROBE: return (parts & LOOK_PROBES) && !(waived_probes & BIT(step->index));
    case STEP_MAP: return parts & (LOOK_MAP | LOOK_MAP_ANYWAY);
    case STEP_FAILED_REQUESTS:
    case STEP_ALL_REQUESTS: return parts & LOOK_REQUESTS;
    case STEP_IN_SYNC:
    case STEP_LEADER:
    case STEP_GROUPS: return parts & LOOK_MEMBER;
    case STEP_CLUSTER_HEALTH:
    case STEP_MAY_STOP: return parts & LOOK_CONSENT;
    case STEP_POSITION: return parts & LOOK_POSITION;
    case STEP_PROGRESS: return parts & LOOK_PROGRESS;
    default: return parts & LOOK_HEADROOM;
    }
}

void observer_look(struct observer *observer, host_id host, unsigned parts, uint32_t waived_probes,
                   const char *known_identity, look_fn *done, void *context) {
    struct look *look = memory_new(1, sizeof *look);
    look->observer = observer;
    look->host = host;
    look->scope = observer_scope(observer, host, NO_CELL);
    look->parts = parts;
    if (known_identity) look->known_identity = arena_text(&look->arena, known_identity);
    look->done = done;
    look->context = context;
    for (size_t i = 0; i < RESOURCE_COUNT; i++) look->gauges[i].machine = look->scope.host->machine;
    if (observer->groups && (parts & LOOK_MEMBER)) {
        look->result.member.has_groups.verdict = VERDICT_PASS;
        look->result.member.groups = observer->groups[host];
    }

    if (observer->acquaintances[host].renewal == RENEWAL_NONE)
        waived_probes |= probes_after_restart(observer->plan);
    for (uint32_t i = 0; i < observer->step_count; i++)
        if (is_wanted(&observer->steps[i], parts, waived_probes)) look->wanted |= STEP_BIT(i);
    start_identity(look);
    if (!(parts & LOOK_IDENTITY_FIRST)) start_gates(look);
    if (look->outstanding == 0) {
        look->outstanding++;
        observer_defer(observer, on_nothing_to_wait_for, look);
    }
}
