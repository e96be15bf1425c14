/* A routine restart meets a cluster that has quietly lost all the members that it could spare. */
#include "drill/drills/drill.h"

enum { SCRIPT_PAUSE_MS = 1000, SAMPLE_WRITES = 20 };

static uint32_t majority(const struct round *round) { return round->hosts / 2 + 1; }

static const char *member(struct round *round, uint32_t number) {
    return arena_format(&round->arena, "etcd%u", number);
}

static void build(struct round *round) { round_build(round, WORDS("--etcd-cluster")); }

static void cause(struct round *round) {
    rehearsal_say(
        &round->stage,
        "A client writes to %u etcd members, and tries the next when one does not answer. "
        "All but %u die. Nobody notices, since a majority is left.",
        round->hosts, majority(round));
    for (uint32_t number = majority(round) + 1; number <= round->hosts; number++)
        rehearsal_order(&round->stage, WORDS("stop", member(round, number)));
    rehearsal_reset(&round->stage);
    round_await(round, "ok", SAMPLE_WRITES, LLONG_MAX);
}

static void handle_plainly(struct round *round) {
    rehearsal_say(&round->stage, "A script restarts one member at a time, a second apart.");
    for (uint32_t number = 1; number <= round->hosts; number++) {
        rehearsal_order(&round->stage, WORDS("restart", member(round, number)));
        rehearsal_pause(&round->stage, SCRIPT_PAUSE_MS);
    }
    round_measure(round, SAMPLE_WRITES);
    round_claim(round, stats_count(round->during, "lowest_serving") < majority(round),
                "the quorum was lost");
    round_claim(round, stats_count(round->during, "failed") > 0, "writes failed");
}

static void handle_with_relight(struct round *round) {
    struct error lack;
    rehearsal_say(&round->stage, "The plan says that these hosts are a cluster.");
    const int status = round_ask(round, WORDS("relight", "diagnose", round->plan));
    round_claim(round, status == 1 && round_was_told(round, "Cluster:", "must stay"),
                "diagnose showed that no member could be spared");
    rehearsal_say(&round->stage,
                  "The same restart: stopped members go first, and the leader last.");
    round_run(round, WORDS("relight", "restart", round->plan, "--yes"));
    round_measure(round, SAMPLE_WRITES);
    round_claim(round, stats_count(round->during, "lowest_serving") >= majority(round),
                "a majority ran throughout");
    round_claim(round,
                stats_count(round->during, "starts") == round->hosts &&
                    stats_count(round->afterwards, "lowest_serving") == round->hosts,
                "each member was started once, and all %u run", round->hosts);
    round_claim(round, rehearsal_try_order(&round->stage, WORDS("verify"), &lack),
                "every member holds every write that was acknowledged");
}

static const char *suggest(struct round *round) {
    (void)round;
    return "relight diagnose $PLAN\n"
           "relight restart $PLAN --dry-run\n"
           "relight restart $PLAN\n"
           "relight-fleet verify\n";
}

static const struct score_row rows[] = {
    {"during", "seconds", "", "seconds"},
    {"during", "ok", "client", "writes acknowledged"},
    {"during", "failed", "", "writes failed"},
    {"during", "failed_percent", "", "as a percentage"},
    {"during", "elections", "etcd", "elections"},
    {"during", "lowest_serving", "", "fewest members running"},
    {"during", "starts", "", "starts"},
    {"afterwards", "ok", "client", "writes acknowledged"},
    {"afterwards", "failed", "", "writes failed"},
    {"afterwards", "lowest_serving", "etcd", "fewest members running"},
    {0},
};

const struct drill lost_quorum_drill = {
    .name = "lost-quorum",
    .summary = "A routine restart of etcd meets members that are already down.",
    .hosts = 5,
    .least_hosts = 3,
    .most_hosts = 7,
    .rows = rows,
    .build = build,
    .cause = cause,
    .handle_plainly = handle_plainly,
    .handle_with_relight = handle_with_relight,
    .suggest = suggest,
};
