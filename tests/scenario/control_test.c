/* An operator's acts, and controllers that die. */
#include "tests/support/expect.h"

static void kill_between_a_restart_and_its_record_restarts_once(void **state) {
    (void)state;
    struct trial *trial = play_until_killed("kill.downtime 1s", "h2 -> restarting", true);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && count_lines(trial, "h2 restart is") == 0);
}

static void kill_between_an_intent_and_its_restart_restarts_once(void **state) {
    (void)state;
    struct trial *trial = play_until_killed("kill.downtime 1s", "h2 -> restarting", false);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && count_lines(trial, "h2 -> restarting") == 2);
}

static void kill_during_a_weight_ramp_ends_at_the_full_weight(void **state) {
    (void)state;
    struct trial *trial = play_until_killed(
        "pace.slow_start 1m; kill.downtime 10m; host 0 weight 40", "h0 serve 10% is ok", true);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, truth_of(trial, 0)->server.weight == 40);
}

static void resume_keeps_the_learnt_pace(void **state) {
    (void)state;
    struct trial *trial = play(
        "mode recover; hosts 200; pace.batch 50%; pace.sweep 5/s; host 0-199 broken", RUN_DONE, "");
    const int64_t unbroken_ms = trial->result.duration_ms;
    trial = play_until_killed(
        "mode recover; hosts 200; pace.batch 50%; pace.sweep 5/s; host 0-199 broken",
        "h40 -> soaking", true);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, trial->result.duration_ms < unbroken_ms + 2 * MS_PER_MINUTE);
}

static void host_that_an_earlier_run_left_out_still_counts_as_down(void **state) {
    (void)state;
    struct trial *trial = play("hosts 8; host 0 stays_broken", RUN_HALTED, "the canary h0 failed");
    trial->scenario.hosts[0].is_selected = false;
    trial->scenario.values.settings.pace.batch = (struct amount){4, false};
    trial_run_next(trial, MODE_RESTART);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial,
           trial->result.lowest_serving == 6 && truth_of(trial, 0)->server.admin == ADMIN_HELD);
}

static void resume_passes_over_a_failed_host_and_retry_failed_gives_it_a_turn(void **state) {
    (void)state;
    struct trial *trial = play("hosts 12; pace.rate 1/m; host 2 fakes_restart", RUN_HALTED, "h2");
    trial_resume(trial, false);
    expect_end(trial, RUN_FAILED, "1 of 12");
    /* The operator mends the host. */
    ((struct world_host *)truth_of(trial, 2))->quirks = 0;
    trial_resume(trial, true);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && trial->result.serving == 12);
}

static void pause_starts_nothing_new_and_is_no_stall(void **state) {
    (void)state;
    struct trial *trial = play("pause 2h; at 10s pause", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h0 -> done") < 120000);
    EXPECT(trial, first_ms(trial, "h1 -> draining") == 10000 + 2 * MS_PER_HOUR);
}

static void interrupt_finishes_the_hosts_in_flight_and_can_be_resumed(void **state) {
    (void)state;
    struct trial *trial = play("hosts 24; at 2m interrupt", RUN_INTERRUPTED, "");
    EXPECT(trial, last_ms(trial, "-> draining") <= 120000 && trial->result.serving == 24);
    EXPECT(trial, count_hosts(trial, HOST_DONE) + count_hosts(trial, HOST_PENDING) == 24);
    trial_resume(trial, false);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial));
}

static void abort_puts_back_a_draining_host_and_holds_a_cold_one(void **state) {
    (void)state;
    struct trial *trial = play("at 1s abort", RUN_ABORTED, "");
    EXPECT(trial, trial->result.restarts == 0 && trial->result.serving == 6);
    trial = play("warmup 5m; warmup.p95 0; at 30s abort", RUN_ABORTED, "");
    EXPECT(trial,
           trial->result.duration_ms < 45000 && truth_of(trial, 0)->server.admin == ADMIN_HELD);
    trial_run_next(trial, MODE_RECOVER);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, trial->result.serving == 6);
}

static void skipped_host_is_left_as_it_was(void **state) {
    (void)state;
    struct trial *trial = play("at 1s skip 0; at 1s skip 4", RUN_DONE, "");
    EXPECT(trial, count_hosts(trial, HOST_SKIPPED) == 2 && trial->result.restarts == 4 &&
                      trial->result.serving == 6);
}

static void waiver_opens_a_gate_until_it_expires(void **state) {
    (void)state;
    struct trial *trial =
        play("host 0-5 keeps_wrong_map; at 0s waive membership for 1h", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial));
    trial = play("host 0-5 keeps_wrong_map; at 0s waive membership for 2m", RUN_HALTED,
                 "wrong members");
    EXPECT(trial, state_of(trial, 0) == HOST_DONE);
    (void)play("guard yes; at 0s guard_fails for 1d; at 1m waive db for 1h", RUN_DONE, "");
}

/* With no balancer, only its map shows that a host is still warming up. */
#define COLD_LOOKS_WARM                                                                  \
    "balancer no; probe.passes_cold yes; pace.min_serving 5; pace.canary 0; warmup 2m; " \
    "warmup.p95 0\n"

static void floor_does_not_rely_on_a_skipped_host_until_it_is_warm(void **state) {
    (void)state;
    struct trial *trial = play(COLD_LOOKS_WARM "at 30s skip 0", RUN_DONE, "");
    EXPECT(trial, state_of(trial, 0) == HOST_SKIPPED && trial->result.lowest_serving == 5);
}

static void waiver_of_the_map_lets_the_floor_rely_on_probes_alone(void **state) {
    (void)state;
    struct trial *trial =
        play(COLD_LOOKS_WARM "warmup 30s; at 0s waive membership for 1h", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h1 restart") < 20 * MS_PER_SECOND);
}

static void host_that_comes_round_while_held_serves_until_it_can_be_spared(void **state) {
    (void)state;
    struct trial *trial =
        play("hosts 4; guard yes; drain 50s; at 2s ail 0 broken; at 30s ail 0 good\n"
             "at 20s guard_fails for 40s; at 25s take_out 2 for 10m",
             RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h0 serve") < 40 * MS_PER_SECOND);
    EXPECT(trial, first_ms(trial, "h0 restart") > 10 * MS_PER_MINUTE);
}

static void tune_takes_effect_at_once(void **state) {
    (void)state;
    struct trial *trial = play("hosts 24; pace.batch 1; at 3m tune pace.batch 4", RUN_DONE, "");
    EXPECT(trial, most_at_once(trial, HOST_DRAINING, HOST_WARMING) == 4);
    trial = play("mode recover; hosts 24; pace.batch 24; pace.rate 1/h; host 0-23 broken\nat 10m "
                 "tune pace.rate 1/s",
                 RUN_DONE, "");
    EXPECT(trial, trial->result.duration_ms < 12 * MS_PER_MINUTE);
}

static void wait_with_a_deadline_of_its_own_may_outlast_the_stall(void **state) {
    (void)state;
#define PATIENT "hosts 2; pace.stall 5m; membership no\n"
    (void)play(PATIENT "drain 8m; drain.timeout 10m", RUN_DONE, "");
    (void)play(PATIENT "drain.timeout 10m; host 0 keeps_sessions", RUN_DONE, "");
    (void)play(PATIENT "drain.timeout 10m; pace.sweep 1/h; host 0 keeps_sessions", RUN_DONE, "");
    (void)play(PATIENT "warmup 8m; warmup.p95 0", RUN_DONE, "");
    (void)play(PATIENT "guard yes; guard.deadline 1h; at 0s guard_fails for 50m", RUN_DONE, "");
    (void)play(PATIENT "guard yes; at 0s guard_fails for 50m", RUN_HALTED, "failing after 5m");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kill_between_a_restart_and_its_record_restarts_once),
        cmocka_unit_test(kill_between_an_intent_and_its_restart_restarts_once),
        cmocka_unit_test(kill_during_a_weight_ramp_ends_at_the_full_weight),
        cmocka_unit_test(resume_keeps_the_learnt_pace),
        cmocka_unit_test(host_that_an_earlier_run_left_out_still_counts_as_down),
        cmocka_unit_test(resume_passes_over_a_failed_host_and_retry_failed_gives_it_a_turn),
        cmocka_unit_test(pause_starts_nothing_new_and_is_no_stall),
        cmocka_unit_test(interrupt_finishes_the_hosts_in_flight_and_can_be_resumed),
        cmocka_unit_test(abort_puts_back_a_draining_host_and_holds_a_cold_one),
        cmocka_unit_test(skipped_host_is_left_as_it_was),
        cmocka_unit_test(waiver_opens_a_gate_until_it_expires),
        cmocka_unit_test(floor_does_not_rely_on_a_skipped_host_until_it_is_warm),
        cmocka_unit_test(waiver_of_the_map_lets_the_floor_rely_on_probes_alone),
        cmocka_unit_test(host_that_comes_round_while_held_serves_until_it_can_be_spared),
        cmocka_unit_test(tune_takes_effect_at_once),
        cmocka_unit_test(wait_with_a_deadline_of_its_own_may_outlast_the_stall),
    };
    return cmocka_run_group_tests(tests, NULL, forget_trial);
}
