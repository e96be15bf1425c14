/* A watchdog races the deploy, and hosts stop before the balancer has noticed their drain. */
#include <stdio.h>

#include "drill/drills/drill.h"

enum { EXIT_BAD_PLAN = 2, EXIT_BUSY = 4, WATCHDOG_GAP_MS = 700, SAMPLE_REQUESTS = 60 };

/* How long the plain deploy waits between failing a health page and stopping the host. */
#define BAD_TIMING "drain.timeout=300ms"

struct race {
    int deploy_status;
    uint32_t refusals; /* Of the watchdog, by the lock. */
};

static void build(struct round *round) {
    round_build(round, WORDS("--check-interval", "500ms", "--check-timeout", "3s", "--stop",
                             "abrupt", "--warmup", "500ms", "--load", "60/s"));
}

static void cause(struct round *round) {
    rehearsal_say(&round->stage,
                  "A deploy is due. Hosts drain by failing their health page, which HAProxy "
                  "notices after two checks, 500ms apart. A watchdog restarts any host whose "
                  "health page fails.");
}

static int let_watchdog_pass(struct rehearsal *stage, const char *const *watchdog) {
    struct child pass = {0};
    rehearsal_start(stage, &pass, watchdog, OUTPUT_KEPT);
    int status = rehearsal_finish(stage, &pass);
    if (status != EXIT_BUSY) printf("%s", text_string(&pass.said));
    child_free(&pass);
    return status;
}

/* Runs the watchdog over and over, as a timer would, for as long as the deploy lasts. */
static struct race race(struct rehearsal *stage, const char *const *watchdog,
                        const char *const *deploy) {
    struct race result = {0};
    rehearsal_echo(stage, watchdog);
    rehearsal_echo(stage, deploy);
    rehearsal_start(stage, &stage->last, deploy, OUTPUT_DIRECT);
    while (rehearsal_goes_on(stage) && child_is_running(&stage->last)) {
        rehearsal_pause(stage, WATCHDOG_GAP_MS);
        result.refusals += let_watchdog_pass(stage, watchdog) == EXIT_BUSY;
    }
    result.deploy_status = rehearsal_finish(stage, &stage->last);
    return result;
}

static void handle_plainly(struct round *round) {
    rehearsal_say(&round->stage, "The watchdog runs every %dms. The script gives each drain 300ms.",
                  WATCHDOG_GAP_MS);
    (void)race(&round->stage, WORDS("relight-fleet", "watchdog"), WORDS("relight-fleet", "deploy"));
    (void)rehearsal_await(&round->stage, "serving", round->hosts, round->hosts);
    round_measure(round, SAMPLE_REQUESTS);
    round_claim(round, stats_count(round->during, "starts") > round->hosts,
                "the watchdog restarted hosts in the middle of the deploy");
    round_claim(round, stats_count(round->during, "failed") > 0, "requests failed");
}

static void handle_with_relight(struct round *round) {
    struct rehearsal *stage = &round->stage;
    const char *plan = round->plan;
    rehearsal_say(stage, "Try the script's timing on the plan.");
    int status = round_ask(round, WORDS("relight", "check", plan, "--set", BAD_TIMING));
    round_claim(round, status == EXIT_BAD_PLAN && round_was_told(round, "drain.timeout", "300ms"),
                "check rejected the script's timing");
    rehearsal_say(stage, "Deploy with the plan's own timing. The watchdog runs as often as before, "
                         "but both now take the fleet's lock.");
    const char *const *watchdog = WORDS("relight", "lock", plan, "--", "relight-fleet", "watchdog");
    struct race result = race(
        stage, watchdog,
        WORDS("relight", "lock", plan, "--wait", "1m", "--", "relight", "restart", plan, "--yes"));
    round_claim(round, result.deploy_status == 0, "restart ran to its end");
    round_claim(round, result.refusals > 0 && let_watchdog_pass(stage, watchdog) == 0,
                "the lock turned the watchdog away %u times, and let it run afterwards",
                result.refusals);
    round_measure(round, SAMPLE_REQUESTS);
    round_claim(round, stats_count(round->during, "starts") == round->hosts,
                "each host was restarted once");
    round_claim(round,
                stats_count(round->during, "ok") > 0 && stats_count(round->during, "failed") == 0,
                "no request failed");
    round_claim_health(round, round->hosts);
}

static const char *suggest(struct round *round) {
    (void)round;
    return "relight-fleet deploy   # loses requests\n"
           "relight-fleet reset\n"
           "relight check $PLAN --set " BAD_TIMING "\n"
           "relight restart $PLAN --yes --detach\n"
           "relight lock $PLAN -- relight-fleet watchdog   # turned away\n"
           "relight status $PLAN --watch\n";
}

const struct drill zero_502_drill = {
    .name = "zero-502",
    .summary = "A watchdog races a deploy that drains too briefly.",
    .hosts = 6,
    .least_hosts = 4,
    .most_hosts = 24,
    .build = build,
    .cause = cause,
    .handle_plainly = handle_plainly,
    .handle_with_relight = handle_with_relight,
    .suggest = suggest,
};
