/* calls.c: any balancer that a command or a URL can steer. */
#include "adapters/balancer/calls/switch.h"

static const char *const unlisted_choices[] = {"missing", "out", NULL};

static const struct key keys[] = {
    {"drain", KEY_SECTION, offsetof(struct switch_plan, drain), KEY_REQUIRED,
     .help = "Takes a host out; with {{hosts}}, many at once.", .section = &call_section},
    {"enable", KEY_SECTION, offsetof(struct switch_plan, enable), KEY_REQUIRED,
     .help = "Puts a host back; with {{hosts}}, many at once.", .section = &call_section},
    {"set_share", KEY_SECTION, offsetof(struct switch_plan, set_share), KEY_NO_HOST,
     .help = "Lets {{share}} percent of its traffic into {{cell}}.", .section = &call_section,
     .extra_names = EXTRA_NAMES("share", "cell")},
    {"states", KEY_SECTION, offsetof(struct switch_plan, states),
     .help = "Each host's state, as JSON or as lines of NAME STATE [SESSIONS].",
     .section = &reading_section},
    {"server", KEY_TEXT, offsetof(struct switch_plan, server), KEY_TEMPLATE, "{{name}}",
     .help = "What states calls a host."},
    {"words", KEY_PAIRS, offsetof(struct switch_plan, synonyms),
     .help = "The balancer's own words for states, each mapped to up, down, starting, backup, "
             "draining or out."},
    {"unlisted", KEY_CHOICE, offsetof(struct switch_plan, unlisted), .fallback = "missing",
     .help = "What a host is that states has never listed: a fault in the plan, or out.",
     .choices = unlisted_choices},
    {"forgets_checks", KEY_BOOL, offsetof(struct switch_plan, forgets_checks),
     .help = "Each change makes the balancer trust every server until its next check. A recovery "
             "then drains all that are down at once, so give drain {{hosts}}."},
    {"confirm", KEY_DURATION, offsetof(struct switch_plan, confirm_ms), KEY_POSITIVE, "30s",
     .help = "How long states may take to show a change."},
    {"facts", KEY_SECTION, offsetof(struct switch_plan, facts), KEY_EMBEDDED | KEY_INLINE,
     .section = &balancer_facts_section},
};

static const struct section section = {
    .name = "calls balancer", .size = sizeof(struct switch_plan), SECTION_KEYS(keys)};

static void review_blind_drain(const struct switch_plan *plan, const struct drain_settings *drain,
                               struct findings *findings) {
    int64_t notice_ms = balancer_facts_notice_ms(&plan->facts);
    int64_t drain_ms = ms_max(drain->wait_ms, drain->quiet_ms);
    if (notice_ms > 0 && drain_ms <= notice_ms) {
        findings_add(findings, FINDING_FAULT, "timing", plan->place,
                     "a drain of %s is not longer than the %s (check interval x failures) that the "
                     "balancer needs to notice it",
                     duration_text(drain_ms).text, duration_text(notice_ms).text);
        findings_advise(findings, "set drain.wait above %s", duration_text(notice_ms).text);
        return;
    }
    findings_add(findings, FINDING_WITHOUT, "drain", NOWHERE,
                 "nothing confirms a drain: a host restarts %s after the call",
                 duration_text(drain_ms).text);
    findings_advise(findings, "add `states`, or make drain.wait outlast the longest request");
}

static void calls_review(const void *self, const struct balancer_needs *needs,
                         struct findings *findings) {
    const struct switch_plan *plan = ((const struct switchboard *)self)->plan;
    if (!plan->states) {
        review_blind_drain(plan, needs->drain, findings);
    } else if (needs->was_read) {
        findings_add(findings, FINDING_OK, "balancer", NOWHERE, "states can be read");
    }
    if (!plan->set_share || !needs->counts_errors) return;
    findings_add(findings, FINDING_WARNING, "traffic", plan->place,
                 "the calls balancer counts no requests, so a ramp cannot tell a clean step");
    findings_advise(findings, "give traffic.errors a reading");
}

static void calls_explain_absence(const void *self, host_id host, struct findings *findings) {
    const struct switchboard *board = self;
    findings_add(findings, FINDING_FAULT, "balancer", board->plan->place, "states does not list %s",
                 board->servers[host]);
    if (board->stranger[0] != '\0') {
        findings_advise(findings, "set `server` to give names like %s, or set unlisted: out",
                        board->stranger);
    } else {
        findings_advise(findings, "if it leaves out the hosts that are out, set unlisted: out");
    }
}

static const struct balancer_ops ops = {
    .open = switch_open,
    .traits = switch_traits,
    .read = queued_read,
    .set_server = switch_set_server,
    .set_share = queued_set_share,
    .describe = switch_describe,
    .close = switch_close,
    .facts = switch_facts,
    .review = calls_review,
    .explain_absence = calls_explain_absence,
};

const struct adapter calls_balancer = {
    .kind = ADAPTER_BALANCER,
    .name = "calls",
    .help = "Any balancer, through the plan's own calls.",
    .section = &section,
    .ops = &ops,
};
