#include <math.h>
#include <string.h>

#include "capacity/peer_cost.h"
#include "check/review.h"
#include "live/loop.h"
#include "live/reads/survey.h"
#include "observe/gauge.h"
#include "plan/headroom_plan.h"
#include "plan/shutdown_plan.h"

/* One reading, over the selected hosts. */
struct tally {
    const char *topic;
    const char *claim; /* Followed by "on N hosts". */
    const char *remedy;
    struct place place;
    uint32_t passed;
    uint32_t failed;
    const char *first_host;
    const char *first_problem;
};

static void count(struct tally *tally, const char *host, enum verdict verdict,
                  const char *problem) {
    if (verdict == VERDICT_PASS) tally->passed++;
    if (verdict == VERDICT_PASS || verdict == VERDICT_UNREAD || tally->failed++ > 0) return;
    tally->first_host = host;
    tally->first_problem = problem ? problem : "no answer";
}

static const char *remedy_of(const struct tally *tally) {
    /* `init` writes its example hosts in this domain, which is reserved never to resolve. */
    if (text_equal(strrchr(tally->first_host, '.'), ".invalid"))
        return "put your own hosts in the plan, in place of the examples";
    return tally->passed == 0 ? tally->remedy
                              : "`relight diagnose` says what is wrong with the others";
}

static void report(const struct tally *tally, struct findings *findings) {
    uint32_t total = tally->passed + tally->failed;
    if (total == 0) return;
    if (tally->failed == 0) {
        findings_add(findings, FINDING_OK, tally->topic, NOWHERE, "%s on %u of %u hosts",
                     tally->claim, total, total);
        return;
    }
    findings_add(findings, tally->passed == 0 ? FINDING_FAULT : FINDING_WARNING, tally->topic,
                 tally->place, "%s on %u of %u hosts; %s: %s", tally->claim, tally->passed, total,
                 tally->first_host, tally->first_problem);
    findings_advise(findings, "%s", remedy_of(tally));
}

/* A reading that shows too little room works, but that host would fail its gate. */
static void review_room(const struct review *review, const struct survey *survey,
                        enum resource resource, const char *noun) {
    const struct fleet *fleet = review->around->fleet;
    if (!review->plan->headroom) return;
    for (host_id host = 0; host < fleet->host_count; host++) {
        const struct resource_use *use = &survey->looks[host].resources[resource];
        if (!resource_is_short(use, review->plan->headroom->min_free)) continue;
        findings_add(review->findings, FINDING_WARNING, "headroom", NOWHERE,
                     "%s has room for %.0f more %s, under min_free", fleet->hosts[host].name,
                     use->room, noun);
        findings_advise(review->findings, "`relight headroom` shows each limit");
        return;
    }
}

static void review_looks(const struct review *review, const struct survey *survey) {
    const struct plan *plan = review->plan;
    const struct fleet *fleet = review->around->fleet;
    struct place headroom = plan->headroom ? plan->headroom->place : NOWHERE;
    struct tally identity = {"identity", "the identity can be read",
                             "correct identity; it can be {systemd: UNIT}, {supervisor: PROGRAM}, "
                             "or any call whose answer "
                             "changes with each start",
                             .place = plan->identity.place};
    struct tally probes = {"probes", "the probes pass",
                           "correct the probe; or, if the fleet is down, run `relight diagnose`",
                           .place = plan->probes.items[0].place};
    struct tally maps = {"membership", "the map is right",
                         "make membership.host list the same names as the authority",
                         .place = plan->membership ? plan->membership->place : NOWHERE};
    struct tally threads = {"headroom", "threads can be read", "correct headroom, or leave it out",
                            .place = headroom};
    struct tally descriptors = {"headroom", "descriptors can be read", threads.remedy,
                                .place = headroom};
    for (host_id host = 0; host < fleet->host_count; host++) {
        const char *name = fleet->hosts[host].name;
        const struct host_look *look = &survey->looks[host];
        const struct resource_use *uses = look->resources;
        if (identity.failed == 0 && look->identity.is_out_of_reach)
            identity.remedy = REMEDY_OUT_OF_REACH;
        count(&identity, name, look->identity.verdict, look->identity.problem);
        count(&probes, name, look->probes.verdict, look->probes.problem);
        if (!survey->authority_problem) count(&maps, name, look->map.verdict, look->map.problem);
        count(&threads, name, uses[RESOURCE_THREADS].verdict, uses[RESOURCE_THREADS].problem);
        count(&descriptors, name, uses[RESOURCE_FDS].verdict, uses[RESOURCE_FDS].problem);
    }
    if (identity.failed > 0 && text_equal(identity.first_problem, threads.first_problem))
        threads.remedy = descriptors.remedy = "mend identity first, since the cause is the same";
    report(&identity, review->findings);
    report(&probes, review->findings);
    if (plan->membership && survey->authority_problem) {
        findings_add(review->findings, FINDING_FAULT, "membership", plan->membership->place, "%s",
                     survey->authority_problem);
        findings_advise(review->findings, "correct membership.authority");
    }
    report(&maps, review->findings);
    report(&threads, review->findings);
    review_room(review, survey, RESOURCE_THREADS, "threads");
    report(&descriptors, review->findings);
    review_room(review, survey, RESOURCE_FDS, "descriptors");
}

static void review_request_counts(const struct review *review, const struct survey *survey) {
    const struct fleet *fleet = review->around->fleet;
    if (!review->plan->errors) return;
    struct tally counts = {"errors", "the counts of requests can be read",
                           "make errors.failed and errors.total each give one counter",
                           .place = review->plan->errors->place};
    for (host_id host = 0; host < fleet->host_count; host++) {
        const struct host_look *look = &survey->looks[host];
        if (look->requests.is_known || look->requests_problem)
            count(&counts, fleet->hosts[host].name,
                  look->requests.is_known ? VERDICT_PASS : VERDICT_UNKNOWN, look->requests_problem);
    }
    report(&counts, review->findings);
}

/* One fleet-wide reading, waited for. */
struct inquiry {
    const struct review *review;
    size_t index;
    bool is_done;
};

static void await(struct inquiry *inquiry) {
    loop_run_until(inquiry->review->around->loop, &inquiry->is_done);
}

static void review_pressure(struct findings *findings, const struct guard_plan *pressure,
                            double value) {
    const struct guard_rule *rule = &pressure->rule;
    const bool has_room = value < PRESSURE_TARGET * rule->limit;
    findings_add(findings, has_room ? FINDING_OK : FINDING_WARNING, "pressure",
                 has_room ? NOWHERE : pressure->place, "%s is at %g, and its limit is %g",
                 rule->name, value, rule->limit);
    if (!has_room)
        findings_advise(findings, "a run would crawl or wait, unless it falls or is waived");
}

static void on_guard(void *context, enum verdict verdict, double value, const char *problem) {
    struct inquiry *inquiry = context;
    struct findings *findings = inquiry->review->findings;
    const struct guard_plan *guard = &inquiry->review->plan->all_guards.items[inquiry->index];
    inquiry->is_done = true;
    if (verdict == VERDICT_PASS && guard->rule.limit > 0) {
        review_pressure(findings, guard, value);
    } else if (verdict == VERDICT_PASS) {
        findings_add(findings, FINDING_OK, "guards", NOWHERE, "%s holds", guard->rule.name);
    } else if (verdict == VERDICT_FAIL) {
        findings_add(findings, FINDING_WARNING, "guards", guard->place, "%s does not hold now: %s",
                     guard->rule.name, problem);
        findings_advise(findings, "a run would not get past it, unless it is waived");
    } else {
        findings_add(findings, FINDING_FAULT, guard->rule.limit > 0 ? "pressure" : "guards",
                     guard->place, "%s cannot be read: %s", guard->rule.name, problem);
        findings_advise(findings, "make it give exactly one value");
    }
}

/* A cell with no traffic may have no error ratio, so this cannot be a fault. */
static void on_errors(void *context, double error_percent, const char *problem) {
    struct inquiry *inquiry = context;
    const struct review *review = inquiry->review;
    const char *cell = review->around->fleet->cells[inquiry->index].name;
    inquiry->is_done = true;
    if (!isnan(error_percent)) {
        findings_add(review->findings, FINDING_OK, "traffic", NOWHERE,
                     "%.2g%% of requests fail in cell %s", error_percent, cell);
        return;
    }
    findings_add(review->findings, FINDING_WARNING, "traffic", review->plan->traffic->errors->place,
                 "the errors of cell %s cannot be read: %s", cell, problem);
    findings_advise(review->findings, "the ramp cannot climb until this gives a number");
}

static void on_grace(void *context, int64_t grace_ms) {
    struct inquiry *inquiry = context;
    const struct plan *plan = inquiry->review->plan;
    struct findings *findings = inquiry->review->findings;
    const char *host = inquiry->review->around->fleet->hosts[inquiry->index].name;
    inquiry->is_done = true;
    if (grace_ms == 0) return;
    if (plan->shutdown) {
        shutdown_review(plan->shutdown, grace_ms,
                        arena_format(&findings->arena, "the unit on %s", host), findings);
    }
    if (grace_ms >= TIME_NEVER || grace_ms < plan->restart.call.timeout_ms) return;
    findings_add(findings, FINDING_WARNING, "timing", plan->restart.place,
                 "the unit on %s may take %s to stop, but the restart call is given %s", host,
                 duration_text(grace_ms).text, duration_text(plan->restart.call.timeout_ms).text);
    findings_advise(findings, "raise restart.timeout");
}

static void review_unit(const struct review *review, const struct survey *survey) {
    const struct adapter_use *use = review->plan->identity.adapter;
    const struct identifier_ops *ops = use ? use->adapter->ops : NULL;
    const struct fleet *fleet = review->around->fleet;
    if (!ops || !ops->read_grace) return;
    for (host_id host = 0; host < fleet->host_count; host++) {
        if (survey->looks[host].identity.verdict != VERDICT_PASS) continue;
        struct inquiry inquiry = {.review = review, .index = host};
        ops->read_grace(use->config, review->around, &fleet->hosts[host], on_grace, &inquiry);
        await(&inquiry);
        review_stop(review, host, MODE_RESTART);
        return;
    }
}

void review_restarter(const struct review *review) {
    const struct adapter_use *use = review->plan->restart.adapter;
    const struct restarter_ops *ops = use ? use->adapter->ops : NULL;
    if (ops && ops->review) ops->review(use->config, review->around, review->findings);
}

void review_readings(const struct review *review) {
    const struct plan *plan = review->plan;
    struct observer *observer = observer_new(plan, review->around);
    observer_note_custody(observer, review->custody);
    struct survey survey = {0};
    struct survey_request request = {
        .plan = plan,
        .around = review->around,
        .observer = observer,
        .hosts = review->selected,
        .parts = LOOK_IDENTITY | LOOK_PROBES | LOOK_HEADROOM | LOOK_MAP | LOOK_MAP_ANYWAY |
                 LOOK_REQUESTS,
    };
    survey_take(&request, &survey);
    review_looks(review, &survey);
    review_request_counts(review, &survey);
    review_members(review, observer);
    review_unit(review, &survey);
    for (uint32_t guard = 0; guard < plan->all_guards.count; guard++) {
        struct inquiry inquiry = {.review = review, .index = guard};
        observer_read_guard(observer, guard, on_guard, &inquiry);
        await(&inquiry);
    }
    bool reads_errors = plan->traffic && plan->traffic->errors;
    for (cell_id cell = 0; reads_errors && cell < review->around->fleet->cell_count; cell++) {
        struct inquiry inquiry = {.review = review, .index = cell};
        observer_read_errors(observer, cell, on_errors, &inquiry);
        await(&inquiry);
    }
    survey_free(&survey);
    observer_free(observer);
}
