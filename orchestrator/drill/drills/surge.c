/* Traffic rises past what the hosts can carry, and each refusal leaks descriptors. */
#include "drill/drills/drill.h"

/* Requests a second for each host. Its workers manage 40, checks and probes included. */
enum { USUAL_LOAD = 1, PEAK_LOAD = 52, EASED_LOAD = 20, WATCH_POLL_MS = 100 };

static const char *load(struct round *round, uint32_t each) {
    return arena_format(&round->arena, "%u/s", each * round->hosts);
}

static void build(struct round *round) {
    round_build(round,
                WORDS("--load", load(round, USUAL_LOAD), "--service", "100ms", "--queue-limit",
                      "12", "--overload-leak", "3", "--fd-limit", "160", "--shed", "spill",
                      "--check-interval", "500ms", "--check-timeout", "3s"));
}

static void cause(struct round *round) {
    rehearsal_say(&round->stage,
                  "Traffic rises %d-fold. Each request that a host refuses leaks descriptors, "
                  "until the kernel gives it no more and it crashes.",
                  PEAK_LOAD / USUAL_LOAD);
    rehearsal_order(&round->stage, WORDS("set", "load", load(round, PEAK_LOAD)));
    round_await(round, "running", 0, 0);
    round_await(round, "serving", 0, 0);
}

static void ease(struct round *round) {
    rehearsal_say(&round->stage, "The surge passes its peak.");
    rehearsal_order(&round->stage, WORDS("set", "load", load(round, EASED_LOAD)));
}

static void handle_plainly(struct round *round) {
    rehearsal_say(&round->stage, "The script starts every host, into the full traffic.");
    rehearsal_order(&round->stage, WORDS("start", "all"));
    bool all_crash = rehearsal_await(&round->stage, "crashes", round->hosts, LLONG_MAX);
    round_await(round, "serving", 0, 0);
    ease(round);
    round_measure(round, EASED_LOAD * round->hosts);
    round_claim(round, all_crash, "every host crashed again");
}

/* Whether HAProxy's share of traffic took these values in this order, perhaps among others. */
static bool share_went_through(const json_t *stats, const int *percents, size_t count) {
    const json_t *moves = json_object_get(stats, "shares");
    size_t found = 0;
    for (size_t index = 0; index < json_array_size(moves) && found < count; index++)
        found += stats_count(json_array_get(moves, index), "percent") == percents[found];
    return found == count;
}

static void handle_with_relight(struct round *round) {
    static const int ramp[] = {0, 1, 10, 30, 50, 100};
    static const int fall[] = {100, 50};
    struct rehearsal *stage = &round->stage;
    const char *const *words = WORDS("relight", "recover", round->plan, "--yes");
    rehearsal_say(stage, "relight sends the traffic to the spill backend and takes it back in "
                         "steps. The hosts can carry half of the peak, but not all of it.");
    rehearsal_echo(stage, words);
    rehearsal_start(stage, &stage->last, words, OUTPUT_COPIED);
    bool has_fallen = false;
    while (!has_fallen && rehearsal_goes_on(stage) && child_is_running(&stage->last)) {
        rehearsal_pause(stage, WATCH_POLL_MS);
        has_fallen = share_went_through(rehearsal_stats(stage), fall, COUNT_OF(fall));
    }
    (void)child_is_running(&stage->last);
    ease(round);
    round_claim(round, rehearsal_finish(stage, &stage->last) == 0, "recover ran to its end");
    round_measure(round, EASED_LOAD * round->hosts);
    round_claim(round, share_went_through(round->during, ramp, COUNT_OF(ramp)),
                "HAProxy's share went to 0, then 1, 10, 30, 50 and 100%%");
    round_claim(round, has_fallen, "it fell back when 100%% was too much");
    round_claim(round, stats_count(round->during, "crashes") == 0, "no host crashed");
    round_claim_health(round, round->hosts);
}

static const char *suggest(struct round *round) {
    return arena_format(&round->arena,
                        "relight diagnose $PLAN\n"
                        "relight recover $PLAN   # halts, since 100%% is too much\n"
                        "relight-fleet set load %s\n"
                        "relight resume $PLAN\n",
                        load(round, EASED_LOAD));
}

const struct drill surge_drill = {
    .name = "surge",
    .summary = "A traffic surge meets a descriptor leak.",
    .hosts = 4,
    .least_hosts = 4,
    .most_hosts = 48,
    .build = build,
    .cause = cause,
    .handle_plainly = handle_plainly,
    .handle_with_relight = handle_with_relight,
    .suggest = suggest,
};
