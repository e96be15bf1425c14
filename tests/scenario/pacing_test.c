/* The three valves, cells and guards. */
#include "tests/support/expect.h"

#define COLD_FLEET "mode recover; hosts 40; pace.batch 50%; pace.sweep 10/s; host 0-39 stopped\n"
#define RAMP "ramp yes; ramp.hold 1m; traffic.requests 100/s\n"

static void quorum_forms_though_the_batch_is_one(void **state) {
    (void)state;
    struct trial *trial =
        play("mode recover; hosts 3; pace.batch 1; pace.rate 1/m; quorum 2; host 0-2 stopped",
             RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial));
    EXPECT(trial, last_ms(trial, "-> soaking") >= first_ms(trial, "-> soaking") + 119000);
}

static void maps_that_need_every_peer_do_not_deadlock_the_run(void **state) {
    (void)state;
    struct trial *trial = play(
        "mode recover; hosts 12; pace.batch 2; lists_stopped yes; host 0-11 stopped", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial));
}

static void fixed_rate_holds_in_a_recovery_and_across_resumes(void **state) {
    (void)state;
    struct trial *trial =
        play(COLD_FLEET "pace.rate 6/m; kill.at 300; kill.every 300", RUN_DONE, "");
    EXPECT(trial, trial->kills > 2 && each_restarted_once(trial));
    EXPECT(trial, last_ms(trial, "-> soaking") >= first_ms(trial, "-> soaking") + 39 * 9800);
}

static void slow_host_whose_map_grows_holds_one_slot(void **state) {
    (void)state;
    struct trial *trial = play(
        "hosts 40; pace.batch 4; warmup 60s; warmup.p95 0; warmup.timeout 2m; host 1 slower 10",
        RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial));
    EXPECT(trial, first_ms(trial, "h15 -> done") < first_ms(trial, "h1 -> soaking"));
}

static void adaptive_pace_ejects_nobody_where_latency_warns_and_a_greedy_rate_does(void **state) {
    (void)state;
#define STRAINED                                                                    \
    "mode recover; hosts 120; pace.batch 50%; pace.sweep 10/s; host 0-119 broken\n" \
    "probe.ms 10; strain.limit 12; strain.memory 60s; strain.tolerance 0.3; strain.warning 5\n"
    struct trial *trial = play(STRAINED, RUN_DONE, "");
    EXPECT(trial, trial->result.re_ejections == 0 && count_lines(trial, "re_ejection") == 0);
    EXPECT(trial, trial->result.peak_strain > 0.5);
    trial = prepare(STRAINED "pace.rate 30/m");
    trial_run(trial);
    EXPECT(trial,
           trial_violation(trial)->rule == RULE_NONE && count_lines(trial, "re_ejection") > 0);
}

static void re_ejection_cuts_the_pace_and_is_no_failure(void **state) {
    (void)state;
    struct trial *trial =
        play(COLD_FLEET "strain.limit 6; strain.memory 60s; strain.tolerance 1", RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "re_ejection") > 0 && count_lines(trial, "c0 ceiling") > 0);
    EXPECT(trial, trial->result.serving == 40);
}

static void window_narrows_when_the_store_slows_down(void **state) {
    (void)state;
    struct trial *trial =
        play("mode recover; hosts 200; pace.batch 50; pace.sweep 5/s; host 0-199 broken\n"
             "store.capacity 10; store.exponent 1.5",
             RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "warm-ups have slowed down") > 0);
    trial = play("mode recover; hosts 200; pace.batch 50; pace.sweep 5/s; host 0-199 broken",
                 RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "warm-ups have slowed down") == 0);
}

static void cohort_doubles_until_it_carries_the_waiting_traffic(void **state) {
    (void)state;
    struct trial *trial =
        play(COLD_FLEET "traffic.demand 0.5; traffic.crush 3; traffic.recovery 5s", RUN_DONE, "");
    EXPECT(trial,
           count_lines(trial, "c0 cohort 1 -> ") == 1 && count_lines(trial, "c0 cohort ") >= 2);
    EXPECT(trial, trial->result.serving == 40 && each_restarted_once(trial));
}

static void stated_cohort_is_admitted_together_and_is_not_crushed(void **state) {
    (void)state;
    struct trial *trial =
        play(COLD_FLEET "pace.cohort 10; traffic.demand 0.5; traffic.crush 3", RUN_DONE, "");
    EXPECT(trial, trial->result.re_ejections == 0);
}

static void stated_cohort_that_is_always_crushed_halts_the_run(void **state) {
    (void)state;
    struct trial *trial = play(COLD_FLEET "pace.cohort 1; traffic.demand 0.9; traffic.crush 1.5",
                               RUN_HALTED, "crushed");
    EXPECT(trial, count_lines(trial, "-> done") == 0);
}

static void slow_start_ramps_a_weight_in_steps_before_the_soak(void **state) {
    (void)state;
    struct trial *trial = play("pace.slow_start 45s; host 0 weight 40", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h0 serve 90%") >= first_ms(trial, "h0 serve 10%") + 39000);
    EXPECT(trial, first_ms(trial, "h0 -> done") >= first_ms(trial, "h0 -> soaking") + 105000);
    EXPECT(trial, truth_of(trial, 0)->server.weight == 40);
}

static void surge_that_crashes_a_fleet_is_survived_with_a_ramp(void **state) {
    (void)state;
#define SURGE "traffic.demand 0.6; traffic.crash 3; traffic.surge 3; traffic.surge_time 2m\n"
    struct trial *trial = prepare(COLD_FLEET SURGE);
    trial_run(trial);
    EXPECT(trial, trial_violation(trial)->rule == RULE_NONE && trial->result.crashes > 0);
    trial = play(COLD_FLEET SURGE RAMP, RUN_DONE, "");
    EXPECT(trial, trial->result.crashes == 0 && trial->world->cells[0].share_percent == 100);
    EXPECT(trial, first_ms(trial, "share 0%") < first_ms(trial, "-> soaking"));
    EXPECT(trial, trial->result.duration_ms >= last_ms(trial, "share 100%") + 60000);
}

static void ramp_falls_back_on_errors_and_climbs_again(void **state) {
    (void)state;
    struct trial *trial =
        play(COLD_FLEET RAMP "traffic.demand 0.5; at 330s errors 0 for 20s", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "of requests fail") > 330000 &&
                      first_ms(trial, "of requests fail") < 350000);
    EXPECT(trial, trial->world->cells[0].share_percent == 100);
}

static void ramp_that_errors_keep_down_halts_and_names_the_share(void **state) {
    (void)state;
    struct trial *trial = play(COLD_FLEET RAMP "traffic.demand 0.5; at 0s errors 0 for 1d",
                               RUN_HALTED, "traffic is at 1%");
    EXPECT(trial, trial->world->cells[0].share_percent == 1);
}

static void step_that_always_crashes_the_cell_halts_the_run_on_the_step_below(void **state) {
    (void)state;
    struct trial *trial = play(COLD_FLEET RAMP "traffic.demand 1.2; traffic.crash 1.1", RUN_HALTED,
                               "fallen back from 100%");
    EXPECT(trial, trial->world->cells[0].share_percent == 50 && trial->result.serving == 40);
}

static void host_that_was_only_overloaded_is_shed_and_not_restarted(void **state) {
    (void)state;
    struct trial *trial =
        play("mode recover; hosts 20; host 0-13 stopped\n" RAMP
             "traffic.demand 0.7; traffic.crush 2; traffic.recovery 10s; balancer.check 0",
             RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "c0 share") < first_ms(trial, "-> restarting"));
    EXPECT(trial, trial->result.restarts == 14 && trial->result.serving == 20);
}

static void cell_with_a_floor_of_0_is_ramped_too(void **state) {
    (void)state;
    struct trial *trial = play("mode recover; hosts 1; pace.min_serving 0; host 0 stopped\n" RAMP
                               "traffic.demand 0.5",
                               RUN_DONE, "");
    EXPECT(trial,
           count_lines(trial, "share 1%") > 0 && trial->world->cells[0].share_percent == 100);
}

static void routine_restart_never_sheds(void **state) {
    (void)state;
    struct trial *trial = play("hosts 12\n" RAMP "traffic.demand 0.7", RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "c0 share") == 0);
}

static void share_that_someone_else_lowered_stays_unless_adopted(void **state) {
    (void)state;
    struct trial *trial = play(RAMP "traffic.demand 0.5; cell 0 share 30", RUN_DONE, "");
    EXPECT(trial, trial->world->cells[0].share_percent == 30 &&
                      count_lines(trial, "someone else has set") == 1);
    trial = play(RAMP "traffic.demand 0.5; adopt yes; cell 0 share 30", RUN_DONE, "");
    EXPECT(trial, trial->world->cells[0].share_percent == 100);
}

static void cells_go_in_order_and_the_last_waits_for_all(void **state) {
    (void)state;
    struct trial *trial =
        play("hosts 16; cells 4; pace.cells_at_once 2\ncell 0 last; cell 1 rank 2; cell 2 rank 1",
             RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h12 -> draining") == first_ms(trial, "-> draining"));
    EXPECT(trial, first_ms(trial, "c2 cell_started") == first_ms(trial, "c3 cell_started"));
    EXPECT(trial, first_ms(trial, "c1 cell_started") == first_ms(trial, "cell_ended"));
    EXPECT(trial, first_ms(trial, "c0 cell_started") == first_ms(trial, "c1 cell_ended"));
}

static void run_pauses_after_the_canary_and_after_a_cell(void **state) {
    (void)state;
    struct trial *trial =
        play("hosts 8; cells 2; pause 1h; pace.pause_after_canary yes; cell 0 pause_after",
             RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h1 -> draining") == first_ms(trial, "h0 -> done") + MS_PER_HOUR);
    EXPECT(trial,
           first_ms(trial, "c1 cell_started") == first_ms(trial, "c0 cell_ended") + MS_PER_HOUR);
}

static void cell_that_goes_wrong_stops_the_next(void **state) {
    (void)state;
    struct trial *trial = play("mode recover; hosts 12; cells 2; pace.batch 1\nhost 0-11 broken; "
                               "host 1 stays_broken; host 3 stays_broken",
                               RUN_HALTED, "cell c0");
    EXPECT(trial, count_lines(trial, "c1 cell_started") == 0);
}

static void failing_guard_holds_the_run_or_halts_it(void **state) {
    (void)state;
    struct trial *trial = play("guard yes; at 0s guard_fails for 10m", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "-> draining") >= 600000);
    trial = play("guard yes; guard.halts yes; at 2m guard_fails for 10m", RUN_HALTED,
                 "guard db is failing");
    EXPECT(trial, trial->result.duration_ms < 130000);
}

static void unknown_guard_is_waited_for_until_its_deadline(void **state) {
    (void)state;
    struct trial *trial =
        play("guard yes; guard.halts yes; guard.deadline 5m; at 0s guard_unknown for 1h",
             RUN_HALTED, "guard db is unknown after 5m");
    EXPECT(trial, trial->result.restarts == 0 && count_lines(trial, "waiting: guard db") > 0);
}

static void no_host_is_begun_that_cannot_finish_in_time(void **state) {
    (void)state;
    struct trial *trial = play("hosts 24; finish_in 5m", RUN_HALTED, "no more can finish by");
    EXPECT(trial, count_hosts(trial, HOST_DONE) > 1 && count_hosts(trial, HOST_PENDING) > 0);
    EXPECT(trial,
           trial->result.duration_ms <= 5 * MS_PER_MINUTE + 20000 && trial->result.serving == 24);
}

static void deadline_is_not_judged_by_the_pace_that_a_run_starts_with(void **state) {
    (void)state;
    struct trial *trial = play("mode recover; hosts 200; pace.batch 25%; pace.sweep 2/s\n"
                               "finish_in 12m; host 0-199 stopped",
                               RUN_DONE, "");
    EXPECT(trial, trial->result.duration_ms <= 12 * MS_PER_MINUTE);
}

static void no_more_hosts_are_begun_than_a_fixed_rate_admits_in_time(void **state) {
    (void)state;
    struct trial *trial =
        play(COLD_FLEET "pace.rate 1/m; finish_in 10m", RUN_HALTED, "no more can finish by");
    EXPECT(trial, count_hosts(trial, HOST_DONE) >= 8);
    EXPECT(trial, trial->result.duration_ms <= 10 * MS_PER_MINUTE + 20000);
}

static void stray_failures_do_not_slow_a_large_fleet(void **state) {
    (void)state;
#define LARGE "mode recover; hosts 300; pace.batch 25%; pace.sweep 20/s; host 0-299 broken\n"
    const int64_t usual_ms = play(LARGE, RUN_DONE, "")->result.duration_ms;
    struct trial *trial = play(LARGE "network.lost 0.002; network.timeout 1s", RUN_DONE, "");
    EXPECT(trial, trial->result.duration_ms < usual_ms * 5 / 4);
}

static void one_host_that_flaps_does_not_keep_cutting_the_pace(void **state) {
    (void)state;
    struct text scenario = {0};
    text_add(&scenario, "hosts 200; pace.batch 20%; pace.sweep 5/s; host 0 unselected\n");
    for (int second = 200; second < 2000; second += 50)
        text_add_format(&scenario, "at %ds ail 0 broken; at %ds ail 0 good\n", second, second + 10);
    struct trial *trial = play(text_string(&scenario), RUN_DONE, "");
    text_free(&scenario);
    EXPECT(trial, count_lines(trial, "c0 ceiling") <= 2);
}

static void ramp_says_when_its_errors_cannot_be_read(void **state) {
    (void)state;
    struct trial *trial = play(COLD_FLEET RAMP "ramp.error_reading yes; at 0s guard_unknown for 1d",
                               RUN_HALTED, "its errors are unknown: no answer in time");
    EXPECT(trial, trial->world->cells[0].share_percent == 1);
}

static void smaller_cell_does_not_start_at_the_pace_that_a_larger_one_bore(void **state) {
    (void)state;
    struct trial *trial = prepare("hosts 3; cells 2");
    trial->scenario.values.setup.hints.safe_rate = 10;
    trial_run(trial);
    double first_rates[2] = {0};
    for (size_t index = trial->record_count; index-- > 0;) {
        const struct fact *fact = &trial->journal[index];
        if (fact->kind == FACT_SAMPLE) first_rates[fact->cell] = fact->sample.rate;
    }
    EXPECT(trial, first_rates[0] > 5 && first_rates[1] <= 5);
}

static void window_stays_open_when_hosts_only_differ_in_their_warm_ups(void **state) {
    (void)state;
    struct trial *trial =
        play("mode recover; hosts 400; pace.batch 50; pace.sweep 2/s; pace.rate 5/s\n"
             "warmup 10s; warmup.p95 30s; host 0-399 broken",
             RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "warm-ups have slowed down") <= 1);
}

static void slow_sweep_does_not_keep_a_shed_cell_waiting(void **state) {
    (void)state;
    struct trial *trial = play("mode recover; hosts 20; host 0-13 broken\n" RAMP
                               "traffic.demand 0.7; pace.sweep 1/m; pace.sweep.hurried 50/s",
                               RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "c0 share") < 60000);
    EXPECT(trial, last_ms(trial, "-> restarting") < 10 * MS_PER_MINUTE);
}

#define HERD                                                                         \
    "mode recover; hosts 120; pace.batch 50%; pace.sweep 10/s; host 0-119 stopped\n" \
    "probe.ms 10; strain.limit 12; strain.memory 60s; strain.tolerance 0.2\n"
#define PRESSURE "guard yes; guard.limit 200\n"

static void starts_are_paced_where_it_is_they_that_cost(void **state) {
    (void)state;
    struct trial *trial = play(HERD "strain.at_start yes; strain.warning 5", RUN_DONE, "");
    EXPECT(trial, trial->result.re_ejections == 0 && trial->result.peak_strain > 0.6);
    EXPECT(trial, count_lines(trial, "the pace of starts") > 0);
}

static void pressure_keeps_a_fleet_that_gives_no_warning_under_its_limit(void **state) {
    (void)state;
    struct trial *trial = play(HERD "strain.lag 20s", RUN_DONE, "");
    EXPECT(trial, trial->result.re_ejections > 0);
    trial = play(HERD PRESSURE "strain.lag 20s", RUN_DONE, "");
    EXPECT(trial, trial->result.re_ejections == 0);
    EXPECT(trial, trial->result.peak_strain > 0.7 && trial->result.peak_strain <= 1);
}

static void pressure_slows_only_what_it_names(void **state) {
    (void)state;
    struct trial *trial = play(COLD_FLEET PRESSURE "guard.spares 1; at 0s guard_fails for 1d",
                               RUN_HALTED, "pressure db is at 400, and its limit is 200");
    EXPECT(trial, trial->result.restarts > 0 && trial->result.serving == 0);
    trial = play(COLD_FLEET PRESSURE "guard.spares 2; at 0s guard_fails for 1d", RUN_HALTED,
                 "starts are held");
    EXPECT(trial, trial->result.restarts == 0);
    (void)play(COLD_FLEET PRESSURE "guard.spares 3; at 0s guard_fails for 1d", RUN_DONE, "");
}

static void pressure_over_its_limit_takes_the_ramp_back_until_it_has_room(void **state) {
    (void)state;
    struct trial *trial = play(COLD_FLEET RAMP PRESSURE
                               "guard.spares 3; traffic.demand 0.5; at 240s guard_fails for 5m",
                               RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "-> 1: pressure db is at 400") == 1);
    EXPECT(trial, first_ms(trial, "share 100%") > 540000);
}

static void unknown_pressure_holds_the_pace_says_so_and_halts_at_the_stall(void **state) {
    (void)state;
    struct trial *trial = play(HERD PRESSURE "pace.stall 10m; at 0s guard_unknown for 1d",
                               RUN_HALTED, "pressure db is unknown after 10m");
    EXPECT(trial, count_lines(trial, "pressure db is unknown, so the pace stays as it is") == 1);
    EXPECT(trial, trial->result.serving >= 30 && trial->result.serving <= 41);
}

static void guard_holds_only_what_it_names(void **state) {
    (void)state;
    struct trial *trial =
        play("guard yes; guard.spares 2; at 15s guard_fails for 10m", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h0 -> done") < 600000);
    EXPECT(trial, first_ms(trial, "h1 -> draining") > 600000);
    trial = play("guard yes; guard.spares 1; at 0s guard_fails for 10m", RUN_DONE, "");
    EXPECT(trial,
           first_ms(trial, "h0 standby") < 600000 && first_ms(trial, "-> soaking") >= 600000);
    EXPECT(trial, count_lines(trial, "waiting: guard db") > 0);
    trial = play("guard yes; guard.spares 1; balancer no; at 0s guard_fails for 10m", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "-> restarting") >= 600000);
}

static void cell_under_its_floor_is_not_held_to_the_routine_batch(void **state) {
    (void)state;
#define SLOW \
    "mode recover; hosts 100; pace.batch 5; warmup 3m; warmup.timeout 20m; pace.sweep 5/s\n"
    const int64_t held_ms = play(SLOW "host 0-99 stopped", RUN_DONE, "")->result.duration_ms;
    struct trial *trial = play(SLOW "host 0-99 stopped; pace.batch.routine yes", RUN_DONE, "");
    EXPECT(trial, trial->result.duration_ms < held_ms / 2);
    trial = play(SLOW "host 0-19 stopped; pace.batch.routine yes", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h6 -> draining") >= first_ms(trial, "h1 -> draining") + 100000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(starts_are_paced_where_it_is_they_that_cost),
        cmocka_unit_test(pressure_keeps_a_fleet_that_gives_no_warning_under_its_limit),
        cmocka_unit_test(pressure_slows_only_what_it_names),
        cmocka_unit_test(pressure_over_its_limit_takes_the_ramp_back_until_it_has_room),
        cmocka_unit_test(unknown_pressure_holds_the_pace_says_so_and_halts_at_the_stall),
        cmocka_unit_test(guard_holds_only_what_it_names),
        cmocka_unit_test(cell_under_its_floor_is_not_held_to_the_routine_batch),
        cmocka_unit_test(slow_sweep_does_not_keep_a_shed_cell_waiting),
        cmocka_unit_test(quorum_forms_though_the_batch_is_one),
        cmocka_unit_test(maps_that_need_every_peer_do_not_deadlock_the_run),
        cmocka_unit_test(fixed_rate_holds_in_a_recovery_and_across_resumes),
        cmocka_unit_test(slow_host_whose_map_grows_holds_one_slot),
        cmocka_unit_test(adaptive_pace_ejects_nobody_where_latency_warns_and_a_greedy_rate_does),
        cmocka_unit_test(re_ejection_cuts_the_pace_and_is_no_failure),
        cmocka_unit_test(window_narrows_when_the_store_slows_down),
        cmocka_unit_test(cohort_doubles_until_it_carries_the_waiting_traffic),
        cmocka_unit_test(stated_cohort_is_admitted_together_and_is_not_crushed),
        cmocka_unit_test(stated_cohort_that_is_always_crushed_halts_the_run),
        cmocka_unit_test(slow_start_ramps_a_weight_in_steps_before_the_soak),
        cmocka_unit_test(surge_that_crashes_a_fleet_is_survived_with_a_ramp),
        cmocka_unit_test(ramp_falls_back_on_errors_and_climbs_again),
        cmocka_unit_test(ramp_that_errors_keep_down_halts_and_names_the_share),
        cmocka_unit_test(step_that_always_crashes_the_cell_halts_the_run_on_the_step_below),
        cmocka_unit_test(host_that_was_only_overloaded_is_shed_and_not_restarted),
        cmocka_unit_test(cell_with_a_floor_of_0_is_ramped_too),
        cmocka_unit_test(routine_restart_never_sheds),
        cmocka_unit_test(share_that_someone_else_lowered_stays_unless_adopted),
        cmocka_unit_test(cells_go_in_order_and_the_last_waits_for_all),
        cmocka_unit_test(run_pauses_after_the_canary_and_after_a_cell),
        cmocka_unit_test(cell_that_goes_wrong_stops_the_next),
        cmocka_unit_test(failing_guard_holds_the_run_or_halts_it),
        cmocka_unit_test(unknown_guard_is_waited_for_until_its_deadline),
        cmocka_unit_test(no_host_is_begun_that_cannot_finish_in_time),
        cmocka_unit_test(deadline_is_not_judged_by_the_pace_that_a_run_starts_with),
        cmocka_unit_test(no_more_hosts_are_begun_than_a_fixed_rate_admits_in_time),
        cmocka_unit_test(stray_failures_do_not_slow_a_large_fleet),
        cmocka_unit_test(one_host_that_flaps_does_not_keep_cutting_the_pace),
        cmocka_unit_test(ramp_says_when_its_errors_cannot_be_read),
        cmocka_unit_test(smaller_cell_does_not_start_at_the_pace_that_a_larger_one_bore),
        cmocka_unit_test(window_stays_open_when_hosts_only_differ_in_their_warm_ups),
    };
    return cmocka_run_group_tests(tests, NULL, forget_trial);
}
