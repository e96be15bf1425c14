/* Forecasts of modelled fleets, from a first run's journal, against what the same fleet then does.
 */
#include <math.h>

#include "forecast/forecast.h"
#include "tests/support/expect.h"

static void expect_forecast_within(const char *scenario, int percent) {
    const struct trial *trial = play(scenario, RUN_DONE, "");
    const struct scenario_values *values = &trial->scenario.values;
    struct run_record run_record;
    run_record_begin(&run_record, "first", &values->setup, values->settings.pace.soak_ms);
    for (size_t index = 0; index < trial->record_count; index++)
        run_record_take(&run_record, &trial->journal[index]);
    run_record_finish(&run_record, values->setup.fleet, values->setup.fleet);

    struct forecast_model assumed;
    struct forecast forecast;
    forecast_model_begin(&assumed, &values->settings, &values->setup);
    forecast_model_assume_hosts(&assumed);
    forecast_model_calibrate(&assumed, &run_record, NULL, NULL);
    forecast_make(&assumed, trial->world->start_ms, true, &forecast);
    forecast_model_free(&assumed);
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
        cmocka_unit_test(peer_that_was_measured_to_cost_nothing_is_remembered),
        cmocka_unit_test(wait_of_years_is_forecast),
    };
    return cmocka_run_group_tests(tests, NULL, forget_trial);
}
