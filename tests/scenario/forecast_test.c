/* Forecasts of modelled fleets, from a first run's journal, against what the same fleet then does.
 */
#include <math.h>

#include "forecast/forecast.h"
#include "tests/support/expect.h"

static void record(const struct trial *trial, struct run_record *run_record) {
    const struct scenario_values *values = &trial->scenario.values;
    run_record_begin(run_record, "first", &values->setup, values->settings.pace.soak_ms);
    for (size_t index = 0; index < trial->record_count; index++)
        run_record_take(run_record, &trial->journal[index]);
    run_record_finish(run_record, values->setup.fleet, values->setup.fleet);
}

static struct forecast make(const struct scenario_values *values, const struct run_setup *setup,
                            const struct run_record *times, const struct run_record *pace,
                            bool is_brief) {
    struct forecast_model assumed;
    struct forecast forecast;
    forecast_model_begin(&assumed, &values->settings, setup);
    forecast_model_assume_hosts(&assumed);
    forecast_model_calibrate(&assumed, times, pace, NULL);
    forecast_make(&assumed, MS_PER_DAY, is_brief, &forecast);
    forecast_model_free(&assumed);
    return forecast;
}

static void expect_forecast_within(const char *scenario, int percent) {
    const struct trial *trial = play(scenario, RUN_DONE, "");
    const struct scenario_values *values = &trial->scenario.values;
    struct run_record run_record;
    record(trial, &run_record);
    const struct forecast forecast = make(values, &values->setup, &run_record, NULL, true);
    run_record_free(&run_record);
    const int64_t real_ms = trial->result.duration_ms, off_ms = real_ms * percent / 100;
    assert_true(forecast.typical.result.has_ended);
    assert_int_equal(forecast.typical.result.outcome, RUN_DONE);
    assert_in_range(forecast.p50_ms, real_ms - off_ms, real_ms + off_ms);
    assert_true(forecast.p95_ms >= forecast.p50_ms);
}

static void slow_drains_calls_and_warm_ups_are_forecast(void **state) {
    (void)state;
    expect_forecast_within("drain 5m; drain.timeout 10m", 5);
    expect_forecast_within("restart 3m; warmup 8m; warmup.p95 9m; membership no", 5);
}

static void each_hook_is_counted_once(void **state) {
    (void)state;
    expect_forecast_within("hook 2m; run_hook before_host halts", 5);
    expect_forecast_within(
        "cells 2; hook 10m; run_hook before_cell halts; run_hook after_run halts", 5);
}

#define COLD_FLEET \
    "mode recover; hosts 60; host 0-59 stopped; pace.batch 50%; pace.sweep 10/s; probe.ms 10\n"

/* A second run starts from what the first has learnt. */
static void cold_start_is_forecast_from_the_last_whatever_the_harm_is_like(void **state) {
    (void)state;
    static const char *const scenarios[] = {
        COLD_FLEET "strain.limit 6; strain.memory 60s; strain.tolerance 0.3; strain.warning 5",
        COLD_FLEET "strain.limit 9; strain.memory 150s; strain.tolerance 0.3; strain.warning 5",
        COLD_FLEET "traffic.demand 0.5; traffic.crush 3; traffic.recovery 5s"};
    for (size_t index = 0; index < COUNT_OF(scenarios); index++) {
        struct trial *trial = play(scenarios[index], RUN_DONE, "");
        const struct scenario_values *values = &trial->scenario.values;
        struct run_record run_record;
        record(trial, &run_record);
        struct run_setup setup = values->setup;
        setup.hints = run_record.hints;
        const struct forecast forecast = make(values, &setup, &run_record, &run_record, false);
        run_record_free(&run_record);
        const int64_t second_ms =
            sim_run(&(struct sim_config){
                        .settings = &values->settings, .setup = &setup, .model = &values->model})
                .duration_ms;
        assert_in_range(forecast.p50_ms, second_ms * 3 / 4, second_ms * 5 / 4);
        assert_in_range(forecast.p95_ms, second_ms, second_ms * 4);
    }
}

static void p95_allows_for_a_limit_until_a_recovery_has_shown_none(void **state) {
    (void)state;
    const struct trial *trial = play(COLD_FLEET, RUN_DONE, "");
    const struct scenario_values *values = &trial->scenario.values;
    struct run_record run_record;
    record(trial, &run_record);
    for (int is_brief = 0; is_brief <= 1; is_brief++) {
        const struct forecast unmet = make(values, &values->setup, &run_record, NULL, is_brief);
        const struct forecast shown =
            make(values, &values->setup, &run_record, &run_record, is_brief);
        assert_int_equal(unmet.p50_ms, shown.p50_ms);
        assert_true(unmet.p95_ms > 14 * values->settings.pace.soak_ms);
        assert_in_range(shown.p95_ms, shown.p50_ms, shown.p50_ms * 3 / 2);
    }
    run_record_free(&run_record);
}

static void pressure_that_a_recovery_began_under_is_no_limit_for_the_next(void **state) {
    (void)state;
    const struct trial *trial =
        play(COLD_FLEET "guard yes; guard.limit 200; at 0s guard_fails for 10m", RUN_DONE, "");
    const struct scenario_values *values = &trial->scenario.values;
    struct run_record run_record;
    record(trial, &run_record);
    struct run_setup setup = values->setup;
    setup.hints = run_record.hints;
    const struct forecast forecast = make(values, &setup, &run_record, &run_record, true);
    run_record_free(&run_record);
    assert_false(setup.hints.is_near_limit);
    assert_true(forecast.p50_ms < trial->result.duration_ms - 10 * MS_PER_MINUTE);
}

/* Beside a run there is no time to play a large fleet's bad day, so it is reckoned. */
static void reckoned_p95_of_a_large_cold_start_is_near_the_played_one(void **state) {
    (void)state;
    const struct scenario_values *values =
        &prepare("mode recover; hosts 2000; host 0-1999 stopped; pace.batch 50%; membership no")
             ->scenario.values;
    const int64_t played_ms = make(values, &values->setup, NULL, NULL, false).p95_ms;
    assert_in_range(make(values, &values->setup, NULL, NULL, true).p95_ms, played_ms * 9 / 10,
                    played_ms * 13 / 10);
}

static void slow_day_is_not_cut_short_by_a_timeout(void **state) {
    (void)state;
    const struct scenario_values *values =
        &prepare("hosts 8; warmup.max 110s; pace.soak 4s")->scenario.values;
    const struct model_plan stated = {.warmup_ms = 100000, .warmup_p95_ms = 100000};
    struct forecast_model assumed;
    struct forecast forecast;
    forecast_model_begin(&assumed, &values->settings, &values->setup);
    forecast_model_calibrate(&assumed, NULL, NULL, &stated);
    forecast_make(&assumed, MS_PER_DAY, true, &forecast);
    forecast_model_free(&assumed);
    assert_true(forecast_is_within(&forecast, forecast.p50_ms * 2));
    assert_false(forecast_is_within(&forecast, forecast.p50_ms * 13 / 10));
}

static void peer_that_was_measured_to_cost_nothing_is_remembered(void **state) {
    (void)state;
    const struct run_setup *setup = &prepare("hosts 4")->scenario.values.setup;
    const struct fact sample = {.kind = FACT_SAMPLE,
                                .host = NO_HOST,
                                .sample.per_peer = {[RESOURCE_THREADS] = NAN, [RESOURCE_FDS] = 0}};
    struct run_record run_record;
    run_record_begin(&run_record, "first", setup, 1000);
    run_record_take(&run_record, &sample);
    assert_true(run_record.hints.per_peer[RESOURCE_THREADS] == 0);
    assert_true(run_record.hints.per_peer[RESOURCE_FDS] > 0 &&
                run_record.hints.per_peer[RESOURCE_FDS] < 0.1);
    run_record_free(&run_record);
}

static void wait_of_years_is_forecast(void **state) {
    (void)state;
    struct scenario_values *values = &prepare("hosts 8; cells 2; pace.rest 3650d")->scenario.values;
    struct forecast_model assumed;
    struct forecast forecast;
    forecast_model_begin(&assumed, &values->settings, &values->setup);
    forecast_model_calibrate(&assumed, NULL, NULL, NULL);
    forecast_make(&assumed, MS_PER_DAY, false, &forecast);
    forecast_model_free(&assumed);
    assert_true(forecast.typical.result.has_ended);
    assert_int_equal(forecast.typical.result.outcome, RUN_DONE);
    assert_in_range(forecast.p50_ms, 3650 * MS_PER_DAY, 3687 * MS_PER_DAY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_drains_calls_and_warm_ups_are_forecast),
        cmocka_unit_test(each_hook_is_counted_once),
        cmocka_unit_test(cold_start_is_forecast_from_the_last_whatever_the_harm_is_like),
        cmocka_unit_test(p95_allows_for_a_limit_until_a_recovery_has_shown_none),
        cmocka_unit_test(pressure_that_a_recovery_began_under_is_no_limit_for_the_next),
        cmocka_unit_test(reckoned_p95_of_a_large_cold_start_is_near_the_played_one),
        cmocka_unit_test(slow_day_is_not_cut_short_by_a_timeout),
        cmocka_unit_test(peer_that_was_measured_to_cost_nothing_is_remembered),
        cmocka_unit_test(wait_of_years_is_forecast),
    };
    return cmocka_run_group_tests(tests, NULL, forget_trial);
}
