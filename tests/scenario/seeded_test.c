/* Thousands of made-up fleets, each under the checker.
 * SEED=N runs only that seed and prints its scenario and trace; SEEDS=N runs N times as many. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/expect.h"
#include "tests/support/seeded.h"

enum {
    CALM_FLEETS = 300,
    SHAPED_FLEETS = 300,
    STORMY_FLEETS = 1200,
    MISLEADING_FLEETS = 800,
    MOST_SHAPED_HOSTS = 200,
    MOST_HOSTS = 3000,
    KILLED_FLEETS = 20,
    MOST_KILLED_HOSTS = 6,
    RESTARTED_FLEETS = 150,
};

static uint32_t from_environment(const char *name, uint32_t otherwise) {
    const char *text = getenv(name);
    return text && *text ? (uint32_t)strtoul(text, NULL, 10) : otherwise;
}

static uint32_t first_seed(void) { return from_environment("SEED", 1); }
static uint32_t last_seed(uint32_t count) {
    return from_environment("SEED", count * from_environment("SEEDS", 1));
}

static void show(const struct trial *trial, const char *scenario) {
    struct text trace = {0};
    trial_trace(trial, false, &trace);
    (void)fprintf(stderr, "%s\n%s\n", scenario, text_string(&trace));
    text_free(&trace);
}

/* more is added to the seed's own scenario. */
static struct trial *try_seed(uint32_t seed, enum seeded_kind kind, uint32_t most_hosts,
                              const char *more) {
    struct text scenario = {0};
    seeded_scenario(seed, kind, most_hosts, &scenario);
    text_add(&scenario, more);
    struct trial *trial = prepare(text_string(&scenario));
    trial_run(trial);
    const struct violation verdict = trial_verdict(trial);
    const char *fault = verdict.rule != RULE_NONE ? verdict.text : NULL;
    if (getenv("SEED") && (fault || !*more)) show(trial, text_string(&scenario));
    text_free(&scenario);
    if (fault)
        fail_msg("seed %u: %s. For its scenario and trace: SEED=%u make unit T=seeded", seed, fault,
                 seed);
    return trial;
}

static void fleets_with_no_faults_finish_with_each_host_restarted_once(void **state) {
    (void)state;
    for (uint32_t seed = first_seed(); seed <= last_seed(CALM_FLEETS); seed++)
        (void)try_seed(seed, SEEDED_CALM, MOST_HOSTS, "");
    for (uint32_t seed = first_seed(); seed <= last_seed(SHAPED_FLEETS); seed++)
        (void)try_seed(seed, SEEDED_SHAPED, MOST_SHAPED_HOSTS, "");
}

static void fleets_whose_witnesses_mislead_keep_every_rule(void **state) {
    (void)state;
    for (uint32_t seed = first_seed(); seed <= last_seed(MISLEADING_FLEETS); seed++)
        (void)try_seed(seed, SEEDED_MISLEADING, MOST_SHAPED_HOSTS, "");
}

static void fleets_with_faults_keep_every_rule_and_finish_or_halt(void **state) {
    (void)state;
    uint32_t outcomes[RUN_INTERRUPTED + 1] = {0};
    uint32_t most_hosts = 0;
    for (uint32_t seed = first_seed(); seed <= last_seed(STORMY_FLEETS); seed++) {
        const struct trial *trial = try_seed(seed, SEEDED_STORMY, MOST_HOSTS, "");
        outcomes[trial->result.outcome]++;
        most_hosts = count_max(most_hosts, trial->world->host_count);
    }
    if (getenv("SEED")) return;
    /* An engine that halted at the first sign of trouble would keep every rule too. */
    assert_true(outcomes[RUN_DONE] > outcomes[RUN_HALTED]);
    for (size_t outcome = 0; outcome < COUNT_OF(outcomes); outcome++)
        assert_true(outcomes[outcome] > 0);
    assert_true(most_hosts > 1000);
}

static void halted_runs_keep_every_rule_when_they_are_resumed(void **state) {
    (void)state;
    for (uint32_t seed = first_seed(); seed <= last_seed(RESTARTED_FLEETS); seed++) {
        struct trial *trial = try_seed(seed, SEEDED_STORMY, MOST_KILLED_HOSTS * 4, "\n");
        trial_resume_twice(trial);
        if (trial_violation(trial)->rule == RULE_NONE) continue;
        if (getenv("SEED")) show(trial, "");
        fail_msg("seed %u: %s. For its trace: SEED=%u make unit T=seeded", seed,
                 trial_violation(trial)->text, seed);
    }
}

/* Just after each record, and again after the changes that follow it have been sent. */
static void kill_at_every_boundary(uint32_t seed, enum seeded_kind kind) {
    uint32_t boundary = 2;
    for (bool was_killed = true; was_killed; boundary++) {
        char kill[64];
        text_format(kill, sizeof kill, "kill.at %u; kill.late %s\n", boundary / 2,
                    boundary % 2 ? "yes" : "no");
        was_killed = try_seed(seed, kind, MOST_KILLED_HOSTS, kill)->kills > 0;
    }
    assert_true(boundary > 4);
}

static void controller_can_be_killed_at_every_journal_boundary(void **state) {
    (void)state;
    for (uint32_t seed = first_seed(); seed <= last_seed(KILLED_FLEETS); seed++) {
        kill_at_every_boundary(seed, SEEDED_CALM);
        kill_at_every_boundary(seed, SEEDED_STORMY);
    }
}

static void controller_can_be_killed_over_and_over(void **state) {
    (void)state;
    for (uint32_t seed = first_seed(); seed <= last_seed(RESTARTED_FLEETS); seed++)
        (void)try_seed(seed, SEEDED_CALM, MOST_KILLED_HOSTS, "kill.at 9; kill.every 61\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fleets_with_no_faults_finish_with_each_host_restarted_once),
        cmocka_unit_test(fleets_with_faults_keep_every_rule_and_finish_or_halt),
        cmocka_unit_test(fleets_whose_witnesses_mislead_keep_every_rule),
        cmocka_unit_test(halted_runs_keep_every_rule_when_they_are_resumed),
        cmocka_unit_test(controller_can_be_killed_at_every_journal_boundary),
        cmocka_unit_test(controller_can_be_killed_over_and_over),
    };
    return cmocka_run_group_tests(tests, NULL, forget_trial);
}
