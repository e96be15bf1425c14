/* A whole site is down: etcd, the frontends that build their map from it, and the producers that
 * latch an error if they start before a frontend is ready. */
#include "drill/drills/drill.h"

enum { SAMPLE_REQUESTS = 40 };

static void build(struct round *round) {
    round_build(round, WORDS("--cells", "2", "--load", "20/s", "--check-timeout", "3s",
                             "--peer-threads", "24"));
}

/* Hosts take turns between the two cells, so the producers are those with even numbers. */
static const char *producers(struct round *round) {
    const char *numbers = "02";
    for (uint32_t number = 4; number <= round->hosts; number += 2)
        numbers = arena_format(&round->arena, "%s,%02u", numbers, number);
    return arena_format(&round->arena, "fe[%s]", numbers);
}

static void foresee(struct round *round) {
    rehearsal_say(&round->stage, "While all is well, ask how the site would come back.");
    const int status = round_ask(
        round, WORDS("relight", "recover", round->plan, "--dry-run", "--assume-down", "all"));
    round_claim(round, status == 0 && round_was_told(round, "store", "producers"),
                "the dry run gave the critical path");
}

static void cause(struct round *round) {
    rehearsal_say(
        &round->stage,
        "The power fails. Frontends need etcd to build their map. A producer that starts "
        "before any frontend is ready stores the error, and its health page still passes.");
    rehearsal_order(&round->stage, WORDS("fault", producers(round), "impatient"));
    rehearsal_order(&round->stage, WORDS("stop", "all"));
    rehearsal_order(&round->stage, WORDS("etcd", "stop"));
    round_await(round, "serving", 0, 0);
}

static void handle_plainly(struct round *round) {
    rehearsal_say(&round->stage, "The script starts everything at once.");
    rehearsal_order(&round->stage, WORDS("etcd", "start"));
    rehearsal_order(&round->stage, WORDS("start", "all"));
    round_await(round, "warm", round->hosts, round->hosts);
    round_await(round, "serving", round->hosts, round->hosts);
    round_measure(round, SAMPLE_REQUESTS);
    round_claim(round, stats_count(round->afterwards, "failed") > 0,
                "every host is up and passes its check, and requests still fail");
}

static void handle_with_relight(struct round *round) {
    rehearsal_say(&round->stage, "The site's plan says which fleet needs which.");
    round_run(round, WORDS("relight", "recover", round->plan, "--yes"));
    round_measure(round, SAMPLE_REQUESTS);
    round_claim(round, stats_count(round->during, "starts") == round->hosts,
                "each host was started once");
    round_claim_health(round, round->hosts);
}

static const char *suggest(struct round *round) {
    (void)round;
    return "relight diagnose $PLAN\n"
           "relight recover $PLAN --dry-run\n"
           "relight recover $PLAN\n"
           "relight report $PLAN\n";
}

const struct drill site_drill = {
    .name = "site",
    .summary = "Three fleets are down, and one breaks if it starts too early.",
    .hosts = 8,
    .least_hosts = 4,
    .most_hosts = 48,
    .build = build,
    .foresee = foresee,
    .cause = cause,
    .handle_plainly = handle_plainly,
    .handle_with_relight = handle_with_relight,
    .suggest = suggest,
};
