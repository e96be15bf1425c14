/* What a run has decided outlives its controller, wherever that dies and whoever resumes it. */
#include "tests/support/expect.h"

typedef void judge_fn(const struct trial *trial);

/* Plays the scenario unbroken, and then killed after each record from the first that holds part. */
static void kill_everywhere(const char *scenario, const char *part, enum run_outcome outcome,
                            const char *reason, judge_fn *judge) {
    struct trial *trial = play(scenario, outcome, reason);
    judge(trial);
    const size_t count = trial->record_count;
    for (size_t kill_at = count_records_to(trial, part); kill_at < count; kill_at++) {
        for (unsigned way = 0; way < 4; way++) {
            trial = prepare(scenario);
            trial->scenario.values.kill_at = (uint32_t)kill_at;
            trial->scenario.values.kills_late = way & 1;
            trial->scenario.values.resumes_unattended = way & 2;
            trial_run(trial);
            expect_end(trial, outcome, reason);
            EXPECT(trial, trial->kills == 1);
            judge(trial);
        }
    }
}

static void only_one_was_restarted(const struct trial *trial) {
    EXPECT(trial, trial->result.restarts == 1);
}

static void abort_outlives_the_controller(void **state) {
    (void)state;
    kill_everywhere("hosts 8; at 10s abort", "] abort", RUN_ABORTED, "", only_one_was_restarted);
}

static void halt_outlives_the_controller(void **state) {
    (void)state;
    kill_everywhere("hosts 8; guard yes; guard.deadline 3s; kill.downtime 10s\n"
                    "at 10s guard_fails for 8s",
                    "halting", RUN_HALTED, "db", only_one_was_restarted);
}

static void failed_canary_halts_a_recovery_whichever_controller_sees_it(void **state) {
    (void)state;
    kill_everywhere("mode recover; warmup.timeout 30s; host 0-5 broken stays_broken", "-> warming",
                    RUN_HALTED, "the canary h0 failed", only_one_was_restarted);
}

static void rest_was_served(const struct trial *trial) {
    EXPECT(trial, first_ms(trial, "c1 cell_started") >= first_ms(trial, "c0 cell_ended") + 12000);
}

static void rest_between_cells_outlives_the_controller(void **state) {
    (void)state;
    kill_everywhere("hosts 2; cells 2; pace.soak 5s; pace.rest 12s; kill.downtime 4s",
                    "c0 cell_ended", RUN_DONE, "", rest_was_served);
}

static void pause_outlives_a_resume_that_nobody_asked_for(void **state) {
    (void)state;
    static const char *const pauses[][2] = {
        {"hosts 2; cells 2; cell 0 pause_after", "c0 cell_ended"},
        {"hosts 2; pace.pause_after_canary yes", "canary_passed"},
        {"hosts 2; at 30s pause", "] pause"},
    };
    for (size_t index = 0; index < 2 * COUNT_OF(pauses); index++) {
        const bool is_attended = index % 2;
        char scenario[128];
        text_format(scenario, sizeof scenario, "%s; pause 1h; kill.unattended %s",
                    pauses[index / 2][0], is_attended ? "no" : "yes");
        struct trial *trial = play_until_killed(scenario, pauses[index / 2][1], true);
        expect_end(trial, RUN_DONE, "");
        EXPECT(trial, (first_ms(trial, "h1 -> draining") < MS_PER_HOUR) == is_attended);
    }
}

static void second_cell_was_left_alone(const struct trial *trial) {
    EXPECT(trial, count_lines(trial, "c1 cell_started") == 0);
}

static void cell_that_ends_under_its_floor_stops_the_next_after_a_resume(void **state) {
    (void)state;
    kill_everywhere("hosts 8; cells 2; host 1-3 unselected; restart.timeout 10s; at 60s crash 1-2",
                    "c0 cell_started", RUN_HALTED, "under its floor", second_cell_was_left_alone);
}

static void each_cell_ran_its_hook_once(const struct trial *trial) {
    EXPECT(trial, count_lines(trial, "c0 cell_started") == 2);
    EXPECT(trial,
           count_lines(trial, "c0 after_cell") == 2 * count_lines(trial, "c0 after_cell is"));
}

static void cell_that_is_reopened_does_not_run_its_last_hook_again(void **state) {
    (void)state;
    kill_everywhere("mode recover; hosts 8; cells 2; run_hook after_cell halts\n"
                    "host 0 stopped; host 4 stopped slower 5; at 120s crash 1",
                    "c0 cell_ended", RUN_DONE, "", each_cell_ran_its_hook_once);
}

static void host_that_keeps_falling_gets_no_more_rounds_from_new_controllers(void **state) {
    (void)state;
    static const char *const fleets[] = {"crash_loop 40s; warmup.p95 0; host 0 crash_loops",
                                         "crash_loop 8s; host 0 crash_loops"};
    for (size_t index = 0; index < COUNT_OF(fleets); index++) {
        struct trial *trial = play(fleets[index], RUN_HALTED, "the canary h0 failed");
        const uint32_t crashes = trial->result.crashes;
        trial = prepare(fleets[index]);
        trial->scenario.values.kill_at = trial->scenario.values.kill_every = 14;
        trial_run(trial);
        expect_end(trial, RUN_HALTED, "the canary h0 failed");
        EXPECT(trial, trial->kills > 0 && trial->result.crashes <= crashes + 1);
    }
}

static void clock_that_steps_on_does_not_repeat_a_restart_that_is_under_way(void **state) {
    (void)state;
    struct trial *trial = play_until_killed(
        "late_call 20s; kill.clock_step 10m; host 0 restarts_late", "h0 -> restarting", true);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, truth_of(trial, 0)->calls == 1 && each_restarted_once(trial));
}

static void restart_that_waited_for_the_disk_is_withheld_if_the_floor_now_needs_it(void **state) {
    (void)state;
    struct trial *trial = play("disk 20s; at 5s crash 4-5 for 2m", RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "h0 restart is withheld") == 1);
    EXPECT(trial, truth_of(trial, 0)->restarts == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(abort_outlives_the_controller),
        cmocka_unit_test(halt_outlives_the_controller),
        cmocka_unit_test(failed_canary_halts_a_recovery_whichever_controller_sees_it),
        cmocka_unit_test(rest_between_cells_outlives_the_controller),
        cmocka_unit_test(pause_outlives_a_resume_that_nobody_asked_for),
        cmocka_unit_test(cell_that_ends_under_its_floor_stops_the_next_after_a_resume),
        cmocka_unit_test(cell_that_is_reopened_does_not_run_its_last_hook_again),
        cmocka_unit_test(host_that_keeps_falling_gets_no_more_rounds_from_new_controllers),
        cmocka_unit_test(clock_that_steps_on_does_not_repeat_a_restart_that_is_under_way),
        cmocka_unit_test(restart_that_waited_for_the_disk_is_withheld_if_the_floor_now_needs_it),
    };
    return cmocka_run_group_tests(tests, NULL, forget_trial);
}
