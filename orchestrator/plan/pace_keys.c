/* pace_keys.c: the keys that say how fast a run goes. */
#include <math.h>

#include "plan/plan.h"
#include "plan/sections.h"

static const char *const drain_timeout_choices[] = {"restart", "fail", NULL};

#define DRAIN(field) offsetof(struct drain_settings, field)
static const struct key drain_keys[] = {
    {"quiet", KEY_DURATION, DRAIN(quiet_ms), .fallback = "2s",
     .help = "How long a host's sessions must stay at 0 before it restarts."},
    {"timeout", KEY_DURATION, DRAIN(timeout_ms), .fallback = "60s",
     .help = "How long to wait for its sessions to end."},
    {"on_timeout", KEY_CHOICE, DRAIN(on_timeout), .fallback = "restart",
     .help = "What becomes of a host that still has sessions then.",
     .choices = drain_timeout_choices},
    {"wait", KEY_DURATION, DRAIN(wait_ms),
     .help = "The least time that a drain takes, for a balancer that cannot confirm one."},
};

const struct section drain_section = {"drain", sizeof(struct drain_settings),
                                      SECTION_KEYS(drain_keys)};

static const struct key warmup_keys[] = {
    {"timeout", KEY_DURATION, offsetof(struct warmup_settings, timeout_ms), KEY_POSITIVE, "10m",
     .help = "A host fails after this long without progress."},
    {"max", KEY_DURATION, offsetof(struct warmup_settings, max_ms), KEY_POSITIVE, "2h",
     .help = "A host fails after this long, however it progresses."},
    {"progress", KEY_SECTION, offsetof(struct warmup_settings, progress),
     .help = "While this changes, a host that is not ready is starting, and is not restarted.",
     .section = &reading_section},
};

const struct section warmup_section = {"warmup", sizeof(struct warmup_settings),
                                       SECTION_KEYS(warmup_keys)};

static const struct key rate_keys[] = {
    {"fixed", KEY_RATE, offsetof(struct rate_settings, fixed), KEY_POSITIVE,
     .help = "Admit at exactly this rate.", .word = "adaptive"},
    {"start", KEY_RATE, offsetof(struct rate_settings, start), KEY_POSITIVE,
     .help = "Where the adaptive rate begins; three hosts a soak, or what the last run found, "
             "unless given."},
    {"max", KEY_RATE, offsetof(struct rate_settings, max), KEY_POSITIVE,
     .help = "The adaptive rate never passes this."},
};

static int finish_rate(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    const struct rate_settings *rate = value;
    if (rate->fixed > 0 && (rate->start > 0 || rate->max > 0))
        return error_at(err, rate->place,
                        "give the whole rate: a plain one such as 60/m, or {start: 6/m, max: 60/m}",
                        "a fixed rate has no start and no max");
    if (rate->max > 0 && rate->start > rate->max)
        return error_at(err, rate->place, "lower start or raise max",
                        "the rate would start at %s, above its max of %s",
                        rate_text(rate->start).text, rate_text(rate->max).text);
    return 0;
}

static const struct section rate_section = {"rate", sizeof(struct rate_settings),
                                            SECTION_KEYS(rate_keys), "fixed", finish_rate};

#define PACE(field) offsetof(struct pace_settings, field)
static const struct key pace_keys[] = {
    {"min_serving", KEY_AMOUNT, PACE(min_serving), .fallback = "75%",
     .help = "The floor: the hosts that a cell needs to carry all its traffic. Rounds up. The "
             "default always leaves one host free to restart."},
    {"batch", KEY_AMOUNT, PACE(batch), KEY_POSITIVE, "10%",
     .help = "The most hosts of a cell that drain, restart or warm up at once. Rounds down, but "
             "never to 0. In `recover`, a cell under its floor may start more, as fast as it "
             "bears, unless recover.batch is given."},
    {"canary", KEY_AMOUNT, PACE(canary), .fallback = "1",
     .help = "Hosts that must come back before the rest begin."},
    {"cohort", KEY_AMOUNT, PACE(cohort), KEY_POSITIVE, "auto",
     .help = "Hosts admitted together into a cell where none serves.", .word = "auto"},
    {"cells_at_once", KEY_COUNT, PACE(cells_at_once), KEY_POSITIVE, "1",
     .help = "Cells worked on at the same time.", .word = "all"},
    {"rate", KEY_SECTION, PACE(rate), KEY_EMBEDDED,
     .help = "How fast warm hosts are admitted to a cell. It adapts, unless it is a plain rate.",
     .section = &rate_section},
    {"soak", KEY_DURATION, PACE(soak_ms), .fallback = "60s",
     .help = "How long an admission takes to show its harm."},
    {"max_failures", KEY_AMOUNT, PACE(max_failures), .fallback = "0",
     .help = "The run halts when more hosts than this have failed."},
    {"max_errors", KEY_PERCENT, PACE(max_error_percent), .fallback = "1%",
     .help = "How far a restarted host's share of failed requests may rise."},
    {"per_label", KEY_COUNTS, PACE(per_label), KEY_POSITIVE,
     .help = "The most hosts out at once among those with the same value of a label, as in "
             "{rack: 1}."},
    {"stall", KEY_DURATION, PACE(stall_ms), KEY_POSITIVE, "30m",
     .help = "The run halts after this long without progress."},
    {"poll", KEY_DURATION, PACE(poll_ms), KEY_POSITIVE, "1s",
     .help = "How often the balancer and the hosts in flight are read."},
    {"slow_start", KEY_DURATION, PACE(slow_start_ms),
     .help = "Raise an admitted host's weight step by step over this long."},
    {"max_reads", KEY_RATE, PACE(max_looks_per_second), KEY_POSITIVE, "1000/s",
     .help = "The most looks at hosts, over the whole fleet."},
    {"sweep", KEY_RATE, PACE(sweep_looks_per_second), KEY_POSITIVE,
     .help = "The part of max_reads for hosts at rest: 50/s, or, if a host is read over ssh, "
             "2/s except while a decision waits for them."},
    {"order", KEY_TEXT, PACE(order), KEY_LIST | KEY_ASSIGNMENTS,
     .help = "Cells, host sets or LABEL=VALUE that go first, in this order."},
    {"last", KEY_TEXT, PACE(last), KEY_LIST | KEY_ASSIGNMENTS,
     .help = "Cells, host sets or LABEL=VALUE that go after all others."},
    {"pause_after", KEY_TEXT, PACE(pause_after), KEY_LIST,
     .help = "Wait for `resume` after `canary`, after each `cell`, after a named cell or after "
             "the cells of a host set. A duration rests that long between cells instead."},
};

const struct section pace_section = {"pace", sizeof(struct pace_settings), SECTION_KEYS(pace_keys)};

const struct pair recover_defaults[] = {{"cells_at_once", "all"}, {"max_failures", "5%"}, {0}};

#define TRAFFIC(field) offsetof(struct traffic_plan, field)
static const struct key traffic_keys[] = {
    {"steps", KEY_PERCENT, TRAFFIC(settings.steps), KEY_LIST | KEY_POSITIVE,
     "1%, 10%, 30%, 50%, 100%", .help = "The shares of traffic that a cell climbs through."},
    {"hold", KEY_DURATION, TRAFFIC(settings.hold_ms), .fallback = "5m",
     .help = "How long each step must stay clean."},
    {"max_errors", KEY_PERCENT, TRAFFIC(settings.max_error_percent), .fallback = "1%",
     .help = "The share falls back when more of the requests let in fail."},
    {"errors", KEY_SECTION, TRAFFIC(errors), KEY_NO_HOST,
     .help = "The fraction of requests that fail, from 0 to 1, in place of the balancer's counts.",
     .section = &reading_section, .extra_names = EXTRA_NAMES("cell")},
    {"watch", KEY_DURATION, TRAFFIC(settings.watch_ms),
     .help = "Further clean time at 100% before a cell counts as done."},
};

static int finish_traffic(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    struct traffic_plan *traffic = value;
    traffic->settings.place = traffic->place;
    const char *remedy = "write rising whole percentages that end at 100%, as in [10%, 50%, 100%]";
    double last = 0;
    for (size_t i = 0; i < traffic->settings.steps.count; i++) {
        double step = traffic->settings.steps.items[i];
        if (step > floor(step))
            return error_at(err, traffic->place, remedy, "traffic.steps: %g%% is not whole", step);
        if (step <= last)
            return error_at(err, traffic->place, remedy,
                            "traffic.steps must rise, but %g%% follows %g%%", step, last);
        last = step;
    }
    if (last < 100)
        return error_at(err, traffic->place, remedy, "traffic.steps end at %g%%, not 100%%", last);
    return 0;
}

const struct section traffic_section = {"traffic", sizeof(struct traffic_plan),
                                        SECTION_KEYS(traffic_keys), .finish = finish_traffic};
