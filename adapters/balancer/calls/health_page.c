/* health_page.c: a balancer that is steered by the page that it polls on each host. */
#include "adapters/balancer/calls/switch.h"

static const struct key keys[] = {
    {"page", KEY_SECTION, offsetof(struct switch_plan, page), KEY_REQUIRED,
     .help = "The call that the balancer makes to each host.", .section = &call_section},
    {"drain", KEY_SECTION, offsetof(struct switch_plan, drain), KEY_REQUIRED,
     .help = "Makes the page fail, in a way that outlasts a restart.", .section = &call_section},
    {"enable", KEY_SECTION, offsetof(struct switch_plan, enable), KEY_REQUIRED,
     .help = "Lets the page pass again.", .section = &call_section},
    {"drained_status", KEY_COUNT, offsetof(struct switch_plan, drained_status), KEY_POSITIVE, "404",
     .help = "The status by which a host that someone drained differs from a broken one."},
    {"check_passes", KEY_COUNT, offsetof(struct switch_plan, check_passes), KEY_POSITIVE, "2",
     .help = "Passed checks in a row after which the balancer takes a host back."},
    {"confirm", KEY_DURATION, offsetof(struct switch_plan, confirm_ms), KEY_POSITIVE, "30s",
     .help = "How long the page may take to follow drain or enable."},
    {"facts", KEY_SECTION, offsetof(struct switch_plan, facts), KEY_EMBEDDED | KEY_INLINE,
     .section = &balancer_facts_section},
};

static int finish(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    const struct switch_plan *plan = value;
    if (balancer_facts_notice_ms(&plan->facts) > 0) return 0;
    return error_at(err, plan->place, "copy both from the balancer's health check",
                    "health_page needs check_interval and check_failures, to know when the "
                    "balancer has noticed a drain");
}

static const struct section section = {.name = "health page balancer",
                                       .size = sizeof(struct switch_plan),
                                       SECTION_KEYS(keys),
                                       .finish = finish};

static void review_timing(const struct switch_plan *plan, const struct drain_settings *drain,
                          struct findings *findings) {
    int64_t needed_ms = switch_page_lag_ms(plan, true) + drain->quiet_ms;
    struct short_text interval = duration_text(plan->facts.check_interval_ms);
    if (drain->timeout_ms > needed_ms) {
        findings_add(findings, FINDING_OK, "timing", NOWHERE,
                     "a drain lasts %s or more; the balancer notices it within %s x %u",
                     duration_text(needed_ms).text, interval.text, plan->facts.check_failures);
        return;
    }
    findings_add(findings, FINDING_FAULT, "timing", plan->place,
                 "drain.timeout of %s would cut short the %s that a drain needs: %s x %u for the "
                 "balancer to notice, one check to spare, and drain.quiet",
                 duration_text(drain->timeout_ms).text, duration_text(needed_ms).text,
                 interval.text, plan->facts.check_failures);
    findings_advise(findings, "set drain.timeout above %s", duration_text(needed_ms).text);
}

static void health_page_review(const void *self, const struct balancer_needs *needs,
                               struct findings *findings) {
    const struct switchboard *board = self;
    uint32_t count = board->host_count;
    review_timing(board->plan, needs->drain, findings);
    if (!needs->was_read) return;
    uint32_t passing = 0;
    for (host_id host = 0; host < count; host++) passing += board->hosts[host].page_passes;
    findings_add(findings, passing > 0 ? FINDING_OK : FINDING_WARNING, "balancer",
                 passing > 0 ? NOWHERE : board->plan->page->place,
                 "the health page passes on %u of %u hosts", passing, count);
    if (passing == 0) findings_advise(findings, "unless the fleet is down, correct `page`");
}

static const struct balancer_ops ops = {
    .open = switch_open,
    .traits = switch_traits,
    .read = queued_read,
    .set_server = switch_set_server,
    .describe = switch_describe,
    .close = switch_close,
    .facts = switch_facts,
    .review = health_page_review,
};

const struct adapter health_page_balancer = {
    .kind = ADAPTER_BALANCER,
    .name = "health_page",
    .help = "Any balancer that polls a page on each host.",
    .section = &section,
    .ops = &ops,
};
