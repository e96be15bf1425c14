#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "report/closing.h"
#include "report/series.h"
#include "report/view.h"

#define START_MS INT64_C(1606298820000)
enum { HOSTS = 10 };

struct run {
    struct fleet fleet;
    struct run_host hosts[HOSTS];
    struct run_cell cell;
    struct journal_header header;
    struct progress progress;
    struct journal_visitor fold;
    struct text out;
    int64_t now_ms;
};

static int set_up(void **state) {
    struct run *run = *state = memory_new(1, sizeof *run);
    for (int index = 0; index < HOSTS; index++) {
        char name[16];
        struct error err;
        text_format(name, sizeof name, "fe%d", index);
        assert_int_equal(fleet_add(&run->fleet, &(struct host_entry){.name = name}, &err), 0);
        run->hosts[index].is_selected = true;
    }
    run->now_ms = START_MS;
    run->header = (struct journal_header){
        "1",
        "edge",
        {.time_ms = START_MS},
        .setup = {.fleet = &run->fleet, .hosts = run->hosts, .cells = &run->cell}};
    run->fold = progress_visitor(&run->progress);
    return 0;
}

static int tear_down(void **state) {
    struct run *run = *state;
    progress_free(&run->progress);
    fleet_free(&run->fleet);
    text_free(&run->out);
    free(run);
    return 0;
}

static void start(struct run *run, enum run_mode mode) {
    run->header.setup.mode = mode;
    run->fold.started(run->fold.context, &run->header);
}

static void tell(struct run *run, host_id host, struct fact fact) {
    fact.time_ms = run->now_ms;
    fact.host = host;
    run->fold.fact(run->fold.context, &fact);
}

static void move(struct run *run, host_id host, enum host_state to) {
    tell(run, host, (struct fact){FACT_TRANSITION, .reason = "why", .transition = {.to = to}});
}

static void assert_group(struct run *run, enum host_group group, const char *expected) {
    text_clear(&run->out);
    progress_fold_group(&run->progress, group, &run->out);
    assert_string_equal(text_string(&run->out), expected);
}

static void a_halt_accounts_for_every_host_and_says_what_to_type(void **state) {
    static const char *const overrides[] = {"pace.batch=2"};
    struct run *run = *state;
    run->hosts[9].is_selected = false;
    start(run, MODE_RESTART);
    move(run, 0, HOST_DONE);
    move(run, 1, HOST_FAILED);
    move(run, 2, HOST_WARMING);
    move(run, 3, HOST_DRAINING);
    move(run, 4, HOST_SKIPPED);
    tell(run, 2, (struct fact){FACT_INTENT, .change = {.kind = CHANGE_RESTART}});
    tell(run, 1, (struct fact){FACT_ABSENCE, .absence = {.by = ABSENCE_HELD}});
    tell(run, 5, (struct fact){FACT_ABSENCE, .absence = {.by = ABSENCE_FOREIGN}});
    tell(run, 9, (struct fact){FACT_ABSENCE, .absence = {.by = ABSENCE_FOREIGN}});
    tell(run, NO_HOST, (struct fact){FACT_INTENT, .change = {.kind = CHANGE_SHARE, .percent = 30}});
    assert_group(run, GROUP_FAILED, "fe1");
    tell(run, NO_HOST,
         (struct fact){FACT_ENDED, .reason = "a\033[2Jb",
                       .ended = {RUN_HALTED, "relight diagnose PLAN --cell DATAPLANE"}});
    assert_group(run, GROUP_DONE, "fe0");
    assert_group(run, GROUP_FAILED, "fe[1-2]");
    assert_group(run, GROUP_SKIPPED, "fe4");
    assert_group(run, GROUP_UNTOUCHED, "fe[3,5-8]");
    assert_group(run, GROUP_OUT_OF_SERVICE, "fe[1,5]");

    closing_add_message(&run->out, &run->progress,
                        &(struct run_address){"my plan.yaml", "/s", {overrides, 1}});
    assert_non_null(strstr(run->out.bytes, "Halted after 0s: a\\x1b[2Jb\n"));
    assert_non_null(strstr(run->out.bytes, "1 failed, 1 skipped, 5 untouched, 1 cut short"));
    assert_non_null(strstr(run->out.bytes, "cell default is at 30%"));
    assert_non_null(strstr(run->out.bytes, "relight diagnose 'my plan.yaml' --state-dir /s"));
    assert_non_null(strstr(run->out.bytes, " --cell DATAPLANE\n"));
    assert_non_null(strstr(
        run->out.bytes,
        "relight resume 'my plan.yaml' --state-dir /s --set 'pace.batch=2' --retry-failed\n"));
}

static void a_share_left_low_by_an_earlier_run_is_named_before_any_sample(void **state) {
    struct run *run = *state;
    run->cell = (struct run_cell){.holds_share = true, .held_share_percent = 10};
    start(run, MODE_RECOVER);
    closing_add_leftovers(&run->out, &run->progress);
    assert_string_equal(text_string(&run->out), "Traffic share of cell default is at 10%\n");
}

static void a_recovery_counts_only_the_hosts_that_it_means_to_touch(void **state) {
    struct run *run = *state;
    start(run, MODE_RECOVER);
    tell(run, NO_HOST, (struct fact){FACT_SAMPLE, .sample = {.to_do = 3}});
    assert_int_equal(progress_total(&run->progress), 3);
    move(run, 0, HOST_DRAINING);
    assert_int_equal(progress_total(&run->progress), 3);
    move(run, 0, HOST_PENDING);
    assert_int_equal(progress_total(&run->progress), 3);
}

static void time_left_follows_the_forecast_and_then_the_real_pace(void **state) {
    static const float curve[] = {0, 1};
    struct run *run = *state;
    start(run, MODE_RESTART);
    assert_true(progress_left_ms(&run->progress, START_MS) == -1);
    run->fold.forecast(run->fold.context,
                       &(struct journal_forecast){START_MS, 100000, 120000, NULL, curve, 2});
    assert_int_equal(progress_left_ms(&run->progress, START_MS), 100000);
    for (host_id host = 0; host < HOSTS / 2; host++) move(run, host, HOST_DONE);
    assert_int_equal(progress_left_ms(&run->progress, START_MS + 50000), 50000);
    assert_in_range(progress_left_ms(&run->progress, START_MS + 110000), 89000, 91000);
}

static void time_left_includes_a_call_that_is_being_waited_out(void **state) {
    struct run *run = *state;
    start(run, MODE_RESTART);
    run->fold.forecast(run->fold.context,
                       &(struct journal_forecast){.p50_ms = 10000, .p95_ms = 12000});
    move(run, 0, HOST_RESTARTING);
    tell(run, 0, (struct fact){FACT_NOTICE, .notice = {.until_ms = START_MS + 300000}});
    assert_int_equal(progress_left_ms(&run->progress, START_MS), 310000);
    move(run, 1, HOST_DRAINING);
    assert_int_equal(progress_left_ms(&run->progress, START_MS), 300000);
    move(run, 0, HOST_WARMING);
    assert_int_equal(progress_left_ms(&run->progress, START_MS), 10000);
}

static void time_spent_paused_or_crashed_is_not_held_against_the_forecast(void **state) {
    struct run *run = *state;
    start(run, MODE_RESTART);
    run->fold.forecast(run->fold.context,
                       &(struct journal_forecast){.p50_ms = 10000, .p95_ms = 12000});
    run->now_ms += 4000;
    tell(run, NO_HOST, (struct fact){FACT_ACT, .act = {.kind = ACT_PAUSE}});
    run->now_ms += 60000;
    tell(run, NO_HOST, (struct fact){FACT_ACT, .act = {.kind = ACT_RESUME}});
    run->now_ms += 60000;
    run->fold.resumed(run->fold.context, &(struct journal_controller){.time_ms = run->now_ms});
    run->now_ms += 7000;
    tell(run, NO_HOST, (struct fact){FACT_ENDED, .ended = {.outcome = RUN_DONE}});
    assert_true(closing_add_score(&run->out, &run->progress));
    assert_string_equal(run->out.bytes,
                        "forecast 10s (p95 12s), took 11s (+10%), not counting 2m stopped");
}

static void the_view_fits_a_screen_of_any_size(void **state) {
    struct run *run = *state;
    struct text long_line = {0};
    for (int word = 0; word < 60; word++) text_add(&long_line, "very\033\n long ");
    start(run, MODE_RESTART);
    tell(run, NO_HOST,
         (struct fact){FACT_WAITING, .reason = long_line.bytes, .waiting = WAIT_GUARD});
    for (uint32_t columns = 2; columns <= 100; columns++) {
        for (uint32_t rows = 2; rows <= 26; rows += 2) {
            struct view view = {0};
            for (int event = 0; event < 20; event++)
                view_add_event(&view, START_MS, WEIGHT_EVENT, long_line.bytes);
            text_clear(&run->out);
            view_draw(&view, &run->out, &run->progress, (struct screen){columns, rows, false},
                      START_MS);
            uint32_t drawn = 0;
            for (char *row = run->out.bytes; (row = strstr(row, "\033[K")); drawn++) {
                row += strlen("\033[K");
                assert_true(strcspn(row, "\n") < columns);
                assert_int_equal(strcspn(row, "\n"), strcspn(row, "\n\033"));
            }
            assert_in_range(drawn, 1, rows - 1);
        }
    }
    text_free(&long_line);
}

static void a_brief_dip_survives_in_the_series_of_a_long_run(void **state) {
    (void)state;
    struct series *series = memory_new(1, sizeof *series);
    for (int64_t second = 0; second < 43200; second++)
        series_add(series, second * 1000, second == 77 ? 3 : 100);
    assert_true(series_range(series, 0, 100000).low == 3);
    assert_true(series_range(series, 100000, TIME_NEVER).low == 100);
    free(series);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_halt_accounts_for_every_host_and_says_what_to_type),
        TEST(a_share_left_low_by_an_earlier_run_is_named_before_any_sample),
        TEST(a_recovery_counts_only_the_hosts_that_it_means_to_touch),
        TEST(time_left_follows_the_forecast_and_then_the_real_pace),
        TEST(time_left_includes_a_call_that_is_being_waited_out),
        TEST(time_spent_paused_or_crashed_is_not_held_against_the_forecast),
        TEST(the_view_fits_a_screen_of_any_size),
        cmocka_unit_test(a_brief_dip_survives_in_the_series_of_a_long_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
