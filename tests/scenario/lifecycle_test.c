/* A host's way through a run: the drain, the proof of its restart, the gates and the budget. */
#include "tests/support/expect.h"

static void healthy_fleet_is_restarted_once_and_stays_on_its_floor(void **state) {
    (void)state;
    struct trial *trial =
        play("hosts 24; pace.batch 50%; traffic.demand 0.7; traffic.requests 10/s", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && trial->result.serving == 24);
    EXPECT(trial, trial->result.lowest_serving == 18);
    EXPECT(trial, trial->result.requests > 0 && trial->result.errors == 0);
}

static void dead_host_with_no_sessions_goes_on_at_the_first_poll(void **state) {
    (void)state;
    struct trial *trial = play("mode recover; drain.quiet 30s; host 2 stopped", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h2 -> restarting") <= first_ms(trial, "h2 -> draining") + 1000);
}

static void host_that_the_balancer_would_call_up_gets_nothing_until_it_is_warm(void **state) {
    (void)state;
    struct trial *trial =
        play("balancer.shallow yes; probe.passes_cold yes; warmup 20s; warmup.p95 0\n"
             "traffic.demand 0.5; traffic.requests 10/s",
             RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h0 serve") >= first_ms(trial, "h0 -> restarting") + 20000);
    EXPECT(trial, trial->result.errors == 0);
}

static void restart_waits_for_a_late_balancer_and_a_late_session(void **state) {
    (void)state;
    struct trial *trial =
        play("balancer.lag 3s; drain 1s; drain.quiet 6s; host 0 has_straggler", RUN_DONE, "");
    /* The straggler ends a quiet time after the last session, and a whole quiet time follows it. */
    EXPECT(trial, first_ms(trial, "h0 -> restarting") >=
                      first_ms(trial, "h0 drain") + 3000 + 1000 + 12000);
}

static void drain_that_times_out_restarts_or_fails_as_the_plan_says(void **state) {
    (void)state;
    struct trial *trial = play("host 0 keeps_sessions", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h0 -> restarting") >= 60000);
    trial = play("host 0 keeps_sessions; drain.fails_on_timeout yes", RUN_HALTED, "sessions");
    EXPECT(trial, trial->result.restarts == 0 && trial->result.serving == 6);
}

static void maintenance_and_weights_end_as_they_began(void **state) {
    (void)state;
    struct trial *trial =
        play("hosts 12; pace.slow_start 20s; host 3 out; host 5 weight 40", RUN_DONE, "");
    EXPECT(trial, state_of(trial, 3) == HOST_SKIPPED && truth_of(trial, 3)->calls == 0);
    EXPECT(trial, truth_of(trial, 3)->server.admin == ADMIN_HELD);
    EXPECT(trial, truth_of(trial, 5)->restarts == 1 && truth_of(trial, 5)->server.weight == 40);
}

static void adopt_takes_charge_of_a_host_in_maintenance(void **state) {
    (void)state;
    struct trial *trial = play("hosts 12; adopt yes; host 3 out", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && trial->result.serving == 12);
}

static void host_that_cannot_be_put_back_is_named(void **state) {
    (void)state;
    struct trial *trial =
        play("hosts 12; pace.max_failures 1; host 4 cannot_return", RUN_FAILED, "1 of 12");
    EXPECT(trial, count_lines(trial, "h4 -> failed: the balancer would not take it back") == 1);
}

static void error_page_is_no_new_identity(void **state) {
    (void)state;
    struct trial *trial = play("host 0 hides_identity", RUN_HALTED, "no new identity");
    EXPECT(trial, count_lines(trial, "h0 serve") == 0);
}

static void canary_that_does_not_really_come_back_halts_with_one_host_touched(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"hosts 24; host 0-23 fakes_restart", "still the same process"},
        {"hosts 24; host 0-23 keeps_wrong_map", "wrong members"},
        {"hosts 24; threads.watched yes; host 0-23 hides_headroom", "NaN"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct trial *trial = play(cases[index][0], RUN_HALTED, cases[index][1]);
        EXPECT(trial,
               count_hosts(trial, HOST_PENDING) == 23 && count_lines(trial, "h0 serve") == 0);
    }
}

static void call_that_works_but_loses_its_reply_restarts_once(void **state) {
    (void)state;
    struct trial *trial = play("host 0-5 loses_reply", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && truth_of(trial, 0)->calls == 1);
}

static void call_that_was_lost_is_tried_again_only_after_its_timeout(void **state) {
    (void)state;
    struct trial *trial = play("restart.timeout 2m; host 0 drops_first_call", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial));
    EXPECT(trial,
           last_ms(trial, "h0 -> restarting") >= first_ms(trial, "h0 -> restarting") + 120000);
}

static void host_whose_new_processes_keep_dying_is_never_done(void **state) {
    (void)state;
    struct trial *trial = play("crash_loop 2s; host 0 crash_loops", RUN_HALTED, "keeps restarting");
    EXPECT(trial, state_of(trial, 0) == HOST_FAILED);
    trial = play("warmup 500ms; warmup.p95 0; crash_loop 2s; host 0 crash_loops", RUN_HALTED,
                 "keeps restarting");
    EXPECT(trial, count_lines(trial, "-> done") == 0 && count_hosts(trial, HOST_PENDING) == 5);
}

static void batch_rounds_down_but_never_to_nothing(void **state) {
    (void)state;
    struct trial *trial = play("hosts 5; pace.batch 10%; pace.min_serving 1", RUN_DONE, "");
    EXPECT(trial, most_at_once(trial, HOST_DRAINING, HOST_WARMING) == 1);
    trial = play("hosts 10; pace.batch 25%; pace.min_serving 1", RUN_DONE, "");
    EXPECT(trial, most_at_once(trial, HOST_DRAINING, HOST_WARMING) == 2);
}

static void host_that_refuses_the_call_halts_a_run_that_allows_no_failure(void **state) {
    (void)state;
    struct trial *trial = play("host 1 refuses_call", RUN_HALTED, "h1");
    EXPECT(trial, count_hosts(trial, HOST_DONE) == 1 && count_hosts(trial, HOST_FAILED) == 1);
    EXPECT(trial, count_hosts(trial, HOST_PENDING) == 4 && trial->result.serving == 6);
}

static void recovery_restarts_only_the_broken_though_the_balancer_calls_them_up(void **state) {
    (void)state;
    struct trial *trial =
        play("mode recover; hosts 12; host 3-5 latched; host 9 wrong_map", RUN_DONE, "");
    EXPECT(trial, trial->result.restarts == 4 && count_hosts(trial, HOST_PENDING) == 8);
    EXPECT(trial, trial->result.serving == 12);
    trial = play("mode recover", RUN_DONE, "no selected host needed a restart");
    EXPECT(trial, trial->result.restarts == 0);
}

static void broken_hosts_that_stay_so_spend_no_budget_but_three_in_a_row_halt(void **state) {
    (void)state;
    struct trial *trial =
        play("mode recover; hosts 8; host 0-5 broken; host 2 stays_broken", RUN_FAILED, "1 of 8");
    EXPECT(trial, trial->result.serving == 7);
    trial = play("mode recover; hosts 8; host 0-7 broken; host 1-7 stays_broken", RUN_HALTED,
                 "3 broken hosts in a row");
    EXPECT(trial, trial->result.restarts == 4);
}

static void most_hosts_in_doubt_halts_with_nothing_changed(void **state) {
    (void)state;
    struct trial *trial =
        play("hosts 10; host 0-6 unreachable", RUN_HALTED, "7 of 10 hosts are in doubt");
    EXPECT(trial, count_lines(trial, "prior") == 0 && trial->result.lowest_serving == 10);
}

static void floor_counts_the_hosts_that_others_take_out(void **state) {
    (void)state;
    struct trial *trial =
        play("hosts 8; pace.batch 2; at 30s take_out 6 for 10m; at 30s take_out 7 for 10m",
             RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h1 -> draining") >= 630000 && each_restarted_once(trial));
}

static void reload_does_not_let_a_cold_host_stay_in(void **state) {
    (void)state;
    struct trial *trial = play("balancer.shallow yes; warmup 60s; at 20s reload", RUN_DONE, "");
    EXPECT(trial, last_ms(trial, "h0 hold") > 20000 && last_ms(trial, "h0 hold") < 22000);
}

static void run_rides_out_a_balancer_outage_and_stalls_on_a_long_one(void **state) {
    (void)state;
    struct trial *trial = play("at 1s balancer_outage for 5m", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "-> restarting") > 300000 && each_restarted_once(trial));
    (void)play("at 100s balancer_outage for 2h", RUN_HALTED, "the balancer cannot be read");
}

static void time_gap_is_no_soak(void **state) {
    (void)state;
    struct trial *trial = play("warmup 10s; warmup.p95 0; at 40s time_gap for 1h", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h0 -> soaking") < 40000);
    EXPECT(trial, first_ms(trial, "h0 -> done") >= 40000 + MS_PER_HOUR + 60000);
}

static void fleet_with_no_balancer_keeps_its_floor_and_its_rate(void **state) {
    (void)state;
    struct trial *trial =
        play("hosts 12; balancer no; pace.batch 50%; pace.rate 1/m", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && trial->result.lowest_serving >= 9);
    EXPECT(trial, last_ms(trial, "-> restarting") >= 11 * MS_PER_MINUTE);
}

static void hooks_run_in_order_and_fail_as_the_plan_says(void **state) {
    (void)state;
    struct trial *trial = play("run_hook before_run halts; run_hook before_host halts\n"
                               "run_hook after_host warns failing; run_hook after_run halts",
                               RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "before_run is ok") <= first_ms(trial, "h0 before_host"));
    EXPECT(trial, first_ms(trial, "h0 before_host is ok") <= first_ms(trial, "h0 drain"));
    EXPECT(trial, count_lines(trial, "notice: the after_host hook failed") == 6);
    EXPECT(trial, first_ms(trial, "after_run") >= last_ms(trial, "-> done"));
    trial = play("run_hook before_run halts failing", RUN_HALTED, "before_run hook failed");
    EXPECT(trial, count_lines(trial, "prior") == 0);
}

static uint32_t glances, whole_looks;

static void count_looks_at_warming_hosts(struct trial *trial, const struct action *action) {
    if (action->ticket.kind == ACTION_LOOK &&
        truth_of(trial, action->ticket.host)->phase == PROCESS_BUILDING)
        ++*(action->look.parts == LOOK_PROBES ? &glances : &whole_looks);
    trial_deliver(trial, action);
}

static void large_batch_that_warms_up_is_mostly_asked_only_whether_it_is_ready(void **state) {
    (void)state;
    struct trial *trial = prepare(
        "hosts 400; membership no; pace.batch 100; pace.rate 100/s; warmup 2m; warmup.p95 0");
    trial->tampering.action = count_looks_at_warming_hosts;
    trial_run(trial);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, glances > 2 * whole_looks && glances < 4 * whole_looks);
    EXPECT(trial, last_ms(trial, "h1 -> warm") < first_ms(trial, "h1 -> restarting") + 125000);
}

static uint32_t looks_at_last_host;

static void lose_first_identity(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    if (look && event->ticket.host == 119 && looks_at_last_host++ == 0)
        look->identity.verdict = VERDICT_UNKNOWN;
}

static void lose_first_looks(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    if (!look || event->ticket.host != 119 || looks_at_last_host++ >= 3) return;
    look->identity.verdict = look->probes.verdict = VERDICT_UNKNOWN;
    look->probes.contact = CONTACT_SILENT;
}

static void host_is_not_failed_on_what_a_slow_sweep_last_saw(void **state) {
    (void)state;
    void (*const mishaps[])(struct trial *, struct event *,
                            struct host_look *) = {lose_first_identity, lose_first_looks};
    for (size_t index = 0; index < COUNT_OF(mishaps); index++) {
        struct trial *trial = prepare("hosts 120; pace.rate 10/s; pace.sweep 1/h");
        looks_at_last_host = 0;
        trial->tampering.event = mishaps[index];
        trial_run(trial);
        expect_end(trial, RUN_DONE, "");
        EXPECT(trial, each_restarted_once(trial));
    }
}

static void survey_that_is_held_up_does_not_end_on_old_readings(void **state) {
    (void)state;
    struct trial *trial = play("hosts 4; pace.min_serving 3; balancer.shallow yes\n"
                               "at 0s balancer_outage for 2m; at 30s ail 2 latched",
                               RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h2 -> soaking") < first_ms(trial, "h0 -> draining"));
}

static void recovery_starts_the_stopped_without_waiting_out_the_silent(void **state) {
    (void)state;
    struct trial *trial = play(
        "mode recover; hosts 6; network.timeout 5s; host 0-1 hung; host 4 stopped", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h4 restart") < 3000 && first_ms(trial, "surveyed") > 15000);
    EXPECT(trial, trial->result.restarts == 3 && trial->result.serving == 6);
}

static void recovery_waits_for_its_survey_where_most_hosts_are_silent(void **state) {
    (void)state;
    struct trial *trial =
        play("mode recover; hosts 6; network.timeout 5s; host 0-3 unreachable; host 4 stopped",
             RUN_HALTED, "in doubt");
    EXPECT(trial, trial->result.restarts == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recovery_starts_the_stopped_without_waiting_out_the_silent),
        cmocka_unit_test(recovery_waits_for_its_survey_where_most_hosts_are_silent),
        cmocka_unit_test(host_is_not_failed_on_what_a_slow_sweep_last_saw),
        cmocka_unit_test(large_batch_that_warms_up_is_mostly_asked_only_whether_it_is_ready),
        cmocka_unit_test(healthy_fleet_is_restarted_once_and_stays_on_its_floor),
        cmocka_unit_test(dead_host_with_no_sessions_goes_on_at_the_first_poll),
        cmocka_unit_test(host_that_the_balancer_would_call_up_gets_nothing_until_it_is_warm),
        cmocka_unit_test(restart_waits_for_a_late_balancer_and_a_late_session),
        cmocka_unit_test(drain_that_times_out_restarts_or_fails_as_the_plan_says),
        cmocka_unit_test(maintenance_and_weights_end_as_they_began),
        cmocka_unit_test(adopt_takes_charge_of_a_host_in_maintenance),
        cmocka_unit_test(host_that_cannot_be_put_back_is_named),
        cmocka_unit_test(error_page_is_no_new_identity),
        cmocka_unit_test(canary_that_does_not_really_come_back_halts_with_one_host_touched),
        cmocka_unit_test(call_that_works_but_loses_its_reply_restarts_once),
        cmocka_unit_test(call_that_was_lost_is_tried_again_only_after_its_timeout),
        cmocka_unit_test(host_whose_new_processes_keep_dying_is_never_done),
        cmocka_unit_test(batch_rounds_down_but_never_to_nothing),
        cmocka_unit_test(host_that_refuses_the_call_halts_a_run_that_allows_no_failure),
        cmocka_unit_test(recovery_restarts_only_the_broken_though_the_balancer_calls_them_up),
        cmocka_unit_test(broken_hosts_that_stay_so_spend_no_budget_but_three_in_a_row_halt),
        cmocka_unit_test(most_hosts_in_doubt_halts_with_nothing_changed),
        cmocka_unit_test(floor_counts_the_hosts_that_others_take_out),
        cmocka_unit_test(reload_does_not_let_a_cold_host_stay_in),
        cmocka_unit_test(run_rides_out_a_balancer_outage_and_stalls_on_a_long_one),
        cmocka_unit_test(time_gap_is_no_soak),
        cmocka_unit_test(fleet_with_no_balancer_keeps_its_floor_and_its_rate),
        cmocka_unit_test(hooks_run_in_order_and_fail_as_the_plan_says),
        cmocka_unit_test(survey_that_is_held_up_does_not_end_on_old_readings),
    };
    return cmocka_run_group_tests(tests, NULL, forget_trial);
}
