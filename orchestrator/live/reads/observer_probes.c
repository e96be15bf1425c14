/* Judges a look's probes, and tells a host that fails from one that is silent. */
#include <math.h>
#include <string.h>

#include "live/reads/observer_look.h"

/* A lost call that lasted this share of its timeout ran into it. */
#define TIMED_OUT_SHARE 0.9

static bool turns_away(const struct reply *reply) {
    return reply->failed_in_tls || reply->status == 401 || reply->status == 403 ||
           reply->status == 404;
}

void look_take_probe(struct look *look, const struct step *step, const struct answer *answer) {
    const struct reply *reply = answer->reply;
    struct probe_result *result = &look->probes[step->index];
    struct problem problem;
    result->reply = reply->kind;
    if (answer->document) {
        result->verdict = reading_judge(&answer->filled->reading, &answer->filled->bounds,
                                        answer->document, &problem);
    } else {
        result->verdict = reply->kind == REPLY_BAD ? VERDICT_FAIL : VERDICT_UNKNOWN;
        problem_set(&problem, "%s", answer->problem);
    }
    look->result.probes.latency_ms = fmax(look->result.probes.latency_ms, reply->latency_ms);
    if (result->verdict == VERDICT_PASS) return;
    if (result->verdict == VERDICT_FAIL)
        signs_note_error(&look->signs, reply->status, (struct span){reply->body, reply->length},
                         problem.text);
    look->result.probes.was_turned_away |= turns_away(reply);
    look->signs.timed_out |=
        reply->kind == REPLY_LOST &&
        reply->latency_ms >= TIMED_OUT_SHARE * (double)call_timeout_ms(step->call);
    problem_set(&problem, "probe %s: %s", look->observer->plan->probes.items[step->index].name,
                problem.text);
    result->problem = observer_keep(&look->arena, problem.text);
}

/* As the plan writes it, without the port. */
static struct span machine_in(const char *address) {
    const char *scheme_end = strstr(address, "://");
    if (scheme_end) address = scheme_end + 3;
    return (struct span){address, strcspn(address, ":/?")};
}

static bool go_the_same_way(const struct call *left, const struct call *right) {
    if (left->http && right->http)
        return span_equal(machine_in(left->http->url), machine_in(right->http->url));
    if (left->tcp && right->tcp) return span_equal(machine_in(left->tcp), machine_in(right->tcp));
    return (left->ssh && right->ssh) || (left->command.count > 0 && right->command.count > 0);
}

static bool any_goes_the_same_way(const struct look *look, uint64_t steps,
                                  const struct step *step) {
    for (uint32_t i = 0; i < look->observer->step_count; i++)
        if ((steps & STEP_BIT(i)) && go_the_same_way(look->observer->steps[i].call, step->call))
            return true;
    return false;
}

static uint64_t passed_probes(const struct look *look) {
    uint64_t passed = 0;
    for (uint32_t i = 0; i < look->observer->step_count; i++) {
        const struct step *step = &look->observer->steps[i];
        if (step->kind == STEP_PROBE && look->probes[step->index].verdict == VERDICT_PASS)
            passed |= STEP_BIT(i);
    }
    return passed;
}

/* A refusal is a failure too when another probe passes, since then the service is running. */
static enum contact contact_of(const struct look *look, const struct step *step) {
    switch (look->probes[step->index].reply) {
    case REPLY_OK:
    case REPLY_BAD: return CONTACT_ANSWERED;
    case REPLY_REFUSED:
        return any_goes_the_same_way(look, passed_probes(look), step) ? CONTACT_ANSWERED
                                                                      : CONTACT_REFUSED;
    case REPLY_LOST:
        return any_goes_the_same_way(look, look->answered, step) ? CONTACT_ANSWERED
                                                                 : CONTACT_SILENT;
    case REPLY_UNREACHABLE: return CONTACT_SILENT;
    case REPLY_NOT_MADE: break;
    }
    return CONTACT_NOT_TRIED;
}

/* The probe that says most against the host speaks for all: a failure, then a refusal, silence,
 * a call that we could not make, and an answer that was unknown. A script fails whether or not the
 * service runs, so a refusal says more. */
static int gravity(enum verdict verdict, enum contact contact, const struct call *call) {
    static const int of_unknown[] = {[CONTACT_ANSWERED] = 2,
                                     [CONTACT_NOT_TRIED] = 3,
                                     [CONTACT_SILENT] = 4,
                                     [CONTACT_REFUSED] = 6};
    if (verdict == VERDICT_UNKNOWN) return of_unknown[contact];
    if (verdict != VERDICT_FAIL) return 1;
    return call->http || call->tcp ? 7 : 5;
}

static void on_readiness(void *context, enum verdict verdict, const char *problem) {
    struct look *look = context;
    look->readiness.verdict = verdict;
    if (problem) look->readiness.problem = observer_keep(&look->arena, problem);
    look_call_ended(look);
}

void look_start_readiness(struct look *look) {
    const struct observer *observer = look->observer;
    const struct inventory_ops *ops = observer->around->inventory->adapter->ops;
    if (!ops->ask_readiness || observer->plan->balancers.count > 0) return;
    look->outstanding++;
    ops->ask_readiness(observer->around, look->host, on_readiness, look);
}

/* It speaks only when no probe has anything to say against the host. */
static void add_readiness(struct look *look) {
    const enum verdict verdict = look->readiness.verdict;
    if (look->result.probes.verdict != VERDICT_PASS || !look->readiness.problem) return;
    look->result.probes.verdict = verdict;
    look->result.probes.contact = verdict == VERDICT_FAIL ? CONTACT_ANSWERED : CONTACT_NOT_TRIED;
    look->result.probes.problem = look->readiness.problem;
}

void look_sum_up_probes(struct look *look) {
    int gravest = 0;
    look->result.probes.verdict = VERDICT_PASS;
    look->result.probes.contact = CONTACT_NOT_TRIED;
    for (uint32_t i = 0; i < look->observer->step_count; i++) {
        const struct step *step = &look->observer->steps[i];
        if (step->kind != STEP_PROBE || !(look->wanted & STEP_BIT(i))) continue;
        const struct probe_result *result = &look->probes[step->index];
        enum contact contact = contact_of(look, step);
        bool fails_unanswered = contact == CONTACT_ANSWERED && result->reply != REPLY_OK;
        enum verdict verdict = fails_unanswered ? VERDICT_FAIL : result->verdict;
        if (gravity(verdict, contact, step->call) <= gravest) continue;
        gravest = gravity(verdict, contact, step->call);
        look->result.probes.verdict = verdict;
        look->result.probes.contact = contact;
        look->result.probes.problem = result->problem;
    }
    add_readiness(look);
}
