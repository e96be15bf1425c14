/* Thread and descriptor limits during a run, and retirement. */
#include "tests/support/expect.h"

/* With a tenth kept free, 35 hosts fit; the 41st would break them all. */
#define TIGHT "threads.watched yes; threads.base 20; threads.per_peer 2; threads.limit 100\n"
#define DESCRIPTORS "fds.watched yes; fds.base 100; fds.limit 2000\n"

static void run_brings_back_what_fits_and_says_how_many_to_retire(void **state) {
    (void)state;
    struct trial *trial = play("mode recover; hosts 48; pace.batch 25%; host 0-47 stopped\n" TIGHT,
                               RUN_HALTED, "Retire 13");
    EXPECT(trial, trial->result.serving == 35 && trial->result.re_ejections == 0);
}

#define COLD_AND_SLOW_TO_SETTLE                                               \
    "mode recover; pace.batch 50%; pace.soak 10s; warmup 5s; warmup.p95 8s\n" \
    "lists_stopped yes; membership.may_lack 48; membership.settle 5m; pace.stall 1h\n" TIGHT

static struct trial *play_with_cost_on_record(const char *scenario, double threads) {
    struct trial *trial = prepare(scenario);
    trial->scenario.values.setup.hints.per_peer[RESOURCE_THREADS] = threads;
    trial_run(trial);
    return trial;
}

static void cold_start_with_the_cost_on_record_does_not_sit_out_the_settle(void **state) {
    (void)state;
    struct trial *trial =
        play_with_cost_on_record(COLD_AND_SLOW_TO_SETTLE "hosts 32; host 0-31 stopped", 2);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, trial->result.duration_ms < MS_PER_MINUTE);
}

static void cost_on_record_that_is_too_low_does_not_break_the_fleet(void **state) {
    (void)state;
    for (int halves = 1; halves <= 4; halves++) {
        struct trial *trial = play_with_cost_on_record(
            COLD_AND_SLOW_TO_SETTLE "hosts 48; host 0-47 stopped", halves / 2.0);
        expect_end(trial, RUN_HALTED, "Retire");
        EXPECT(trial, trial->result.serving >= 35 && trial->result.re_ejections == 0);
    }
}

static void cost_of_a_peer_is_not_taken_from_the_survey(void **state) {
    (void)state;
    struct trial *trial = play("mode recover; hosts 48; membership no; pace.batch 50%; "
                               "pace.max_reads 50/s\nhost 24-47 stopped\n" TIGHT,
                               RUN_HALTED, "Retire 13");
    EXPECT(trial, trial->result.serving == 35 && trial->result.lowest_serving == 24);
}

static void
canary_that_comes_back_to_the_same_limit_says_that_a_restart_will_not_help(void **state) {
    (void)state;
    struct trial *trial =
        play("mode recover; hosts 42\n" TIGHT, RUN_HALTED, "a restart will not fix this");
    EXPECT(trial, trial->result.restarts == 1 && count_lines(trial, "h0 evidence") == 1);
}

static void leak_fails_a_host(void **state) {
    (void)state;
    struct trial *trial =
        play(DESCRIPTORS "fds.leak 1/s; host 0 leaks", RUN_HALTED, "descriptors climb steadily");
    EXPECT(trial, state_of(trial, 0) == HOST_FAILED && trial->result.restarts == 1);
}

static void leak_is_not_missed_when_the_soak_could_not_be_seen(void **state) {
    (void)state;
    (void)play(DESCRIPTORS "fds.leak 1/s; warmup 10s; warmup.p95 0; host 0 leaks; at 25s partition "
                           "for 8s; pace.soak 20s",
               RUN_HALTED, "descriptors climb steadily");
}

static void leak_too_slow_to_reach_the_limit_within_the_horizon_passes(void **state) {
    (void)state;
    (void)play(DESCRIPTORS "fds.leak 10/m; host 0-5 leaks", RUN_DONE, "");
}

static void first_connections_are_no_leak(void **state) {
    (void)state;
    (void)play(DESCRIPTORS "fds.first_connections 500; fds.first_connections_time 5s", RUN_DONE,
               "");
    (void)play(DESCRIPTORS "fds.first_connections 500; fds.first_connections_time 15s", RUN_DONE,
               "");
}

static void peers_that_join_are_no_leak(void **state) {
    (void)state;
    (void)play("mode recover; hosts 30; pace.batch 2; host 0-29 stopped\n" TIGHT, RUN_DONE, "");
}

static void retired_hosts_stay_out_until_the_retirement_is_undone(void **state) {
    (void)state;
    struct trial *trial = prepare("mode retire; hosts 12; host 0 weight 40; host 2-11 unselected\n"
                                  "run_hook retire halts; run_hook unretire halts");
    trial_run(trial);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, trial->world->running == 10 && truth_of(trial, 0)->server.admin == ADMIN_HELD);
    EXPECT(trial, first_ms(trial, "h0 retire") > first_ms(trial, "h0 stop"));

    for (host_id id = 0; id < 12; id++) trial->scenario.hosts[id].is_selected = true;
    trial_run_next(trial, MODE_RESTART);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, trial->world->running == 10 && count_lines(trial, "skipped: it is retired") == 2);

    trial_run_next(trial, MODE_UNRETIRE);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h0 unretire") < first_ms(trial, "h0 restart"));
    EXPECT(trial, trial->result.serving == 12 && each_restarted_once(trial) &&
                      truth_of(trial, 0)->server.weight == 40);
}

static void retirement_stops_at_the_floor(void **state) {
    (void)state;
    struct trial *trial = play("mode retire; hosts 8; host 4-7 unselected", RUN_HALTED, "floor");
    EXPECT(trial, trial->result.serving == 6);
}

static void host_comes_out_of_custody_with_no_balancer_too(void **state) {
    (void)state;
    struct trial *trial = play("mode unretire; balancer no; host 0 stopped retired", RUN_DONE, "");
    trial_run_next(trial, MODE_RECOVER);
    expect_end(trial, RUN_DONE, "no selected host needed a restart");
}

static void slow_sweep_does_not_turn_a_full_fleet_into_a_stall(void **state) {
    (void)state;
    (void)play("mode recover; hosts 48; pace.batch 25%; host 0-47 stopped\n"
               "pace.sweep 1/m; pace.sweep.hurried 50/s\n" TIGHT,
               RUN_HALTED, "Retire 13");
}

static void hosts_that_are_ready_at_once_still_show_what_fits(void **state) {
    (void)state;
    struct trial *trial = play("mode recover; hosts 48; pace.batch 25%; host 0-47 stopped\n"
                               "membership no; balancer no; warmup 0; warmup.p95 0; pace.soak 0\n"
                               "restart 0; restart.p95 0; pace.rate 100/s\n"
                               "pace.sweep 1/m; pace.sweep.hurried 50/s\n" TIGHT,
                               RUN_HALTED, "Retire");
    EXPECT(trial, trial->result.restarts <= 35);
}

static bool has_lost_a_reading;

static void lose_one_reading(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    if (!look || event->ticket.host != 11 || has_lost_a_reading) return;
    has_lost_a_reading = true;
    look->resources[RESOURCE_THREADS].verdict = VERDICT_UNKNOWN;
}

static void one_lost_reading_does_not_hold_starts_until_the_next_sweep(void **state) {
    (void)state;
    struct trial *trial = prepare("mode recover; hosts 12; host 0 stopped; pace.sweep 1/h\n" TIGHT);
    trial->tampering.event = lose_one_reading;
    trial_run(trial);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, has_lost_a_reading && first_ms(trial, "h0 -> restarting") < 10000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_lost_reading_does_not_hold_starts_until_the_next_sweep),
        cmocka_unit_test(hosts_that_are_ready_at_once_still_show_what_fits),
        cmocka_unit_test(slow_sweep_does_not_turn_a_full_fleet_into_a_stall),
        cmocka_unit_test(run_brings_back_what_fits_and_says_how_many_to_retire),
        cmocka_unit_test(cold_start_with_the_cost_on_record_does_not_sit_out_the_settle),
        cmocka_unit_test(cost_on_record_that_is_too_low_does_not_break_the_fleet),
        cmocka_unit_test(cost_of_a_peer_is_not_taken_from_the_survey),
        cmocka_unit_test(
            canary_that_comes_back_to_the_same_limit_says_that_a_restart_will_not_help),
        cmocka_unit_test(leak_fails_a_host),
        cmocka_unit_test(leak_is_not_missed_when_the_soak_could_not_be_seen),
        cmocka_unit_test(leak_too_slow_to_reach_the_limit_within_the_horizon_passes),
        cmocka_unit_test(first_connections_are_no_leak),
        cmocka_unit_test(peers_that_join_are_no_leak),
        cmocka_unit_test(retired_hosts_stay_out_until_the_retirement_is_undone),
        cmocka_unit_test(retirement_stops_at_the_floor),
        cmocka_unit_test(host_comes_out_of_custody_with_no_balancer_too),
    };
    return cmocka_run_group_tests(tests, NULL, forget_trial);
}
