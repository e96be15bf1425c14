#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/pacing/pacer.h"
#include "engine/pacing/window.h"

enum { SOAK_MS = 16000, TICK_MS = 20, AT_REST_MS = 20, STRAINED_MS = 120 };

struct bench {
    struct pacer pacer;
    int64_t now_ms;
    int64_t quiet_in_ten; /* Of the hosts, which answer as at rest whatever the strain. */
};

static struct bench start(struct rate_settings rate, struct run_hints hints) {
    struct bench bench = {.now_ms = 1000000};
    pacer_init(&bench.pacer, &(struct pace_settings){.rate = rate, .soak_ms = SOAK_MS}, &hints, 0);
    for (int sample = 0; sample < LATENCY_SAMPLES; sample++)
        pacer_note_latency(&bench.pacer, AT_REST_MS, true, bench.now_ms);
    return bench;
}

/* Takes every turn that it may, for so many soaks, and returns how many. A latency of 0 is no
 * reading. */
static uint32_t press_on(struct bench *bench, enum paced paced, double soaks, double latency_ms) {
    uint32_t taken = 0;
    for (const int64_t end_ms = bench->now_ms + (int64_t)(soaks * SOAK_MS); bench->now_ms < end_ms;
         bench->now_ms += TICK_MS) {
        const bool is_quiet = bench->quiet_in_ten > bench->now_ms / TICK_MS * 3 % 10;
        if (latency_ms > 0)
            pacer_note_latency(&bench->pacer, is_quiet ? AT_REST_MS : latency_ms, true,
                               bench->now_ms);
        (void)pacer_review(&bench->pacer, paced == PACED_ADMISSIONS, bench->now_ms);
        for (; pacer_due_ms(&bench->pacer, paced) <= bench->now_ms; taken++)
            pacer_take_turn(&bench->pacer, paced, bench->now_ms);
    }
    return taken;
}

static uint32_t press(struct bench *bench, double soaks, double latency_ms) {
    return press_on(bench, PACED_ADMISSIONS, soaks, latency_ms);
}

static struct bench after_calm_soaks(double soaks) {
    struct bench bench = start((struct rate_settings){0}, (struct run_hints){0});
    (void)press(&bench, soaks, AT_REST_MS);
    return bench;
}

static void set_pressure(struct bench *bench, struct pressure pressure) {
    pacer_note_pressure(&bench->pacer, PACED_ADMISSIONS, pressure);
}

static void a_calm_fleet_nearly_doubles_each_soak(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(3);
    const uint32_t fourth = press(&bench, 1, AT_REST_MS);
    assert_in_range(press(&bench, 1, AT_REST_MS), fourth * 17 / 10, fourth * 2);
}

static void the_level_settles_where_answers_take_four_times_as_long(void **state) {
    (void)state;
    struct bench under = after_calm_soaks(3), over = under;
    const double rate = pacer_rate(&under.pacer);
    (void)press(&under, 3, 3.4 * AT_REST_MS);
    (void)press(&over, 3, 4.8 * AT_REST_MS);
    assert_true(pacer_rate(&under.pacer) > rate);
    assert_true(pacer_rate(&over.pacer) > 0 && pacer_rate(&over.pacer) < rate);
}

static void strain_holds_both_flows_until_it_has_outlasted_them(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(3);
    (void)press(&bench, 0.1, STRAINED_MS);
    assert_true(pacer_is_held(&bench.pacer, PACED_STARTS));
    assert_int_equal(press(&bench, 2.5, STRAINED_MS), 0);
    assert_true(press(&bench, 1, STRAINED_MS) > 0);
}

static void strain_that_few_hosts_show_is_seen(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(3);
    bench.quiet_in_ten = 7;
    (void)press(&bench, 0.1, STRAINED_MS);
    assert_int_equal(press(&bench, 1, STRAINED_MS), 0);
}

static void a_rest_that_was_measured_in_a_bad_moment_does_not_hide_strain(void **state) {
    (void)state;
    struct bench bench = {.now_ms = 1000000};
    pacer_init(&bench.pacer, &(struct pace_settings){.soak_ms = SOAK_MS}, &(struct run_hints){0},
               0);
    for (int sample = 0; sample < LATENCY_SAMPLES; sample++)
        pacer_note_latency(&bench.pacer, 10 * AT_REST_MS, true, bench.now_ms);
    (void)press(&bench, 3, AT_REST_MS);
    (void)press(&bench, 0.1, STRAINED_MS);
    assert_int_equal(press(&bench, 0.8, STRAINED_MS), 0);
}

static void checks_are_judged_against_their_own_time_at_rest(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(1);
    pacer_note_check_time(&bench.pacer, 10 * AT_REST_MS, 4);
    (void)press(&bench, 2, AT_REST_MS);
    assert_true(bench.pacer.strain.sure == 1);
    pacer_note_check_time(&bench.pacer, 10 * STRAINED_MS, 20);
    (void)press(&bench, 0.1, AT_REST_MS);
    assert_int_equal(press(&bench, 1, AT_REST_MS), 0);
}

static void one_slow_check_in_a_noisy_fleet_holds_nothing_and_many_do(void **state) {
    (void)state;
    struct bench few = {.now_ms = 1000000};
    pacer_init(&few.pacer, &(struct pace_settings){.soak_ms = SOAK_MS}, &(struct run_hints){0}, 0);
    for (int sample = 0; sample < LATENCY_SAMPLES; sample++)
        pacer_note_latency(&few.pacer, AT_REST_MS * (sample % 3 ? 1 : 2), true, few.now_ms);
    pacer_note_check_time(&few.pacer, AT_REST_MS, 1000);
    (void)press(&few, 2, AT_REST_MS);
    struct bench many = few;
    pacer_note_check_time(&few.pacer, 8 * AT_REST_MS, 1);
    pacer_note_check_time(&many.pacer, 8 * AT_REST_MS, 100);
    assert_true(press(&few, 1, AT_REST_MS) >= 4);
    assert_int_equal(press(&many, 0.5, AT_REST_MS), 0);
}

/* A whole round of samples, which take these values in turn. */
static void note_noise(struct strain_gauge *gauge, const double noisy_ms[static 5], bool is_early,
                       int64_t *now_ms) {
    for (size_t index = 0; index < LATENCY_SAMPLES; index++)
        strain_note_latency(gauge, noisy_ms[index % 5], true, is_early, ++*now_ms);
}

static void a_chance_run_of_even_answers_does_not_make_noise_into_strain(void **state) {
    (void)state;
    static const double noisy_ms[] = {50, 100, 100, 200, 300};
    struct strain_gauge gauge = {0};
    int64_t now_ms = 0;
    note_noise(&gauge, noisy_ms, true, &now_ms);
    const int64_t since_ms = now_ms + 1;
    for (size_t index = 0; index < 10; index++)
        strain_note_latency(&gauge, 80, true, false, ++now_ms);
    strain_rebase(&gauge, since_ms);
    note_noise(&gauge, noisy_ms, false, &now_ms);
    assert_true(strain_measure(&gauge, now_ms).sure < 1.5);
}

static void noise_that_has_passed_does_not_hide_strain(void **state) {
    (void)state;
    static const double noisy_ms[] = {50, 100, 100, 900, 900};
    struct strain_gauge gauge = {0};
    int64_t now_ms = 0;
    note_noise(&gauge, noisy_ms, true, &now_ms);
    for (size_t index = 0; index < LATENCY_SAMPLES; index++)
        strain_note_latency(&gauge, 100, true, false, ++now_ms);
    for (size_t index = 0; index < 10; index++)
        strain_note_latency(&gauge, 600, true, false, ++now_ms);
    assert_true(strain_measure(&gauge, now_ms).sure > 4);
}

static void strain_that_noise_could_explain_neither_holds_nor_speeds_the_pace(void **state) {
    (void)state;
    struct bench bench = {.now_ms = 1000000};
    pacer_init(&bench.pacer, &(struct pace_settings){.soak_ms = SOAK_MS}, &(struct run_hints){0},
               0);
    for (int sample = 0; sample < LATENCY_SAMPLES; sample++)
        pacer_note_latency(&bench.pacer, AT_REST_MS * (sample % 3 ? 1 : 3), true, bench.now_ms);
    (void)press(&bench, 0.5, AT_REST_MS);
    (void)press(&bench, 1, 4.5 * AT_REST_MS);
    const double rate = pacer_rate(&bench.pacer);
    assert_true(press(&bench, 1, 4.5 * AT_REST_MS) >= 4);
    assert_true(pacer_rate(&bench.pacer) == rate);
}

static void one_quiet_round_does_not_make_later_noise_into_strain(void **state) {
    (void)state;
    static const double noisy_ms[] = {50, 100, 100, 900, 900};
    struct strain_gauge gauge = {0};
    int64_t now_ms = 0;
    for (size_t round = 0; round < 4; round++) {
        for (size_t index = 0; index < LATENCY_SAMPLES; index++)
            strain_note_latency(&gauge, round == 2 ? 100 : noisy_ms[index % 5], true, round == 0,
                                ++now_ms);
    }
    assert_true(strain_measure(&gauge, 0).sure < 1.5);
}

static void nothing_grows_without_readings_or_while_unused(void **state) {
    (void)state;
    struct bench blind = after_calm_soaks(2), idle = blind;
    (void)press(&blind, 1, 0);
    const double blind_rate = pacer_rate(&blind.pacer);
    (void)press(&blind, 3, 0);
    assert_true(pacer_rate(&blind.pacer) == blind_rate);

    const double busy_rate = pacer_rate(&idle.pacer);
    (void)press_on(&idle, PACED_STARTS, 5, AT_REST_MS);
    assert_true(pacer_rate(&idle.pacer) < busy_rate * 1.4);
}

static void the_calm_that_follows_a_hold_does_not_raise_the_level(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(3);
    (void)press(&bench, 0.3, STRAINED_MS);
    const double rate = pacer_unheld_rate(&bench.pacer, PACED_ADMISSIONS);
    (void)press(&bench, 1.2, AT_REST_MS);
    assert_true(pacer_rate(&bench.pacer) > 0 && pacer_rate(&bench.pacer) <= rate);
}

static void a_burst_of_falls_that_nothing_foretold_cuts_once_and_for_long(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(3);
    const uint32_t harmful = press(&bench, 1, AT_REST_MS);
    assert_non_null(pacer_note_re_ejection(&bench.pacer, bench.now_ms).reason);
    for (int host = 0; host < 20; host++)
        assert_null(pacer_note_re_ejection(&bench.pacer, bench.now_ms).reason);
    assert_int_equal(press(&bench, 0.4, AT_REST_MS), 0);
    (void)press(&bench, 30, AT_REST_MS);
    assert_in_range(press(&bench, 1, AT_REST_MS), harmful * 3 / 4, harmful * 9 / 10);
}

static void a_fall_that_comes_late_in_a_hold_is_put_down_to_the_peak(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(3);
    const uint32_t harmful = press(&bench, 1, AT_REST_MS);
    (void)press(&bench, 0.9, STRAINED_MS);
    (void)pacer_note_re_ejection(&bench.pacer, bench.now_ms);
    assert_true(pacer_ceiling(&bench.pacer) * SOAK_MS / 1000 > 0.75 * harmful);
}

static void one_host_that_falls_by_itself_does_not_cap_the_whole_run(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(1);
    const uint32_t before = press(&bench, 1, AT_REST_MS);
    (void)pacer_note_re_ejection(&bench.pacer, bench.now_ms);
    (void)press(&bench, 12, AT_REST_MS);
    assert_true(pacer_ceiling(&bench.pacer) == 0);
    assert_true(press(&bench, 1, AT_REST_MS) > 2 * before);
}

static void a_fleet_that_was_already_falling_does_not_cap_the_run(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(0.4);
    for (int host = 0; host < 20; host++) (void)pacer_note_re_ejection(&bench.pacer, bench.now_ms);
    (void)press(&bench, 12, AT_REST_MS);
    assert_true(press(&bench, 1, AT_REST_MS) > 16);
}

static void checks_that_keep_failing_by_themselves_do_not_wear_the_pace_down(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(3);
    const uint32_t before = press(&bench, 1, AT_REST_MS);
    for (int soak = 0; soak < 30; soak++) {
        pacer_note_trouble(&bench.pacer, bench.now_ms);
        (void)press(&bench, 1, AT_REST_MS);
    }
    assert_true(press(&bench, 1, AT_REST_MS) > before * 2 / 3);
}

static void spikes_of_latency_that_come_at_any_load_do_not_wear_the_pace_down(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(3);
    const uint32_t before = press(&bench, 1, AT_REST_MS);
    for (int spike = 0; spike < 20; spike++) {
        (void)press(&bench, 0.05, STRAINED_MS);
        assert_int_equal(press(&bench, 0.2, STRAINED_MS), 0);
        (void)press(&bench, 0.7, AT_REST_MS);
    }
    assert_true(press(&bench, 1, AT_REST_MS) > before / 2);
}

static void stated_rates_hold(void **state) {
    (void)state;
    struct bench fixed =
        start((struct rate_settings){.fixed = 0.5}, (struct run_hints){.safe_rate = 9});
    assert_int_equal(press(&fixed, 10, 500), 80);
    struct bench capped =
        start((struct rate_settings){.start = 0.125, .max = 0.5}, (struct run_hints){0});
    assert_in_range(press(&capped, 1, AT_REST_MS), 2, 4);
    (void)press(&capped, 5, AT_REST_MS);
    assert_in_range(press(&capped, 10, AT_REST_MS), 78, 80);
}

static void a_remembered_level_is_taken_up_at_once_and_still_watched(void **state) {
    (void)state;
    const struct run_hints hints = {.safe_rate = 2.5, .is_near_limit = true};
    struct bench same = start((struct rate_settings){0}, hints), weaker = same;
    assert_in_range(press(&same, 1, AT_REST_MS), 38, 42);
    assert_in_range(press(&weaker, 0.5, AT_REST_MS) + press(&weaker, 0.4, 3.5 * AT_REST_MS), 20,
                    30);
}

static void pressure_steers_and_holds_even_where_no_host_answers(void **state) {
    (void)state;
    struct bench bench = start((struct rate_settings){0}, (struct run_hints){0});
    set_pressure(&bench, (struct pressure){PRESSURE_KNOWN, 0.1});
    (void)press(&bench, 4, 0);
    const uint32_t roomy = press(&bench, 1, 0);
    assert_true(roomy > 40);
    set_pressure(&bench, (struct pressure){PRESSURE_KNOWN, 0.88});
    (void)press(&bench, 4, 0);
    assert_in_range(press(&bench, 1, 0), 1, roomy * 3 / 4);
    set_pressure(&bench, (struct pressure){PRESSURE_KNOWN, 0.95});
    assert_int_equal(press(&bench, 10, 0), 0);
    assert_false(pacer_is_held(&bench.pacer, PACED_STARTS));
}

static void unknown_pressure_leaves_the_pace_where_it_is(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(2), held = bench;
    const double rate = pacer_rate(&bench.pacer);
    set_pressure(&bench, (struct pressure){PRESSURE_UNKNOWN, 0.1});
    (void)press(&bench, 5, AT_REST_MS);
    assert_true(pacer_rate(&bench.pacer) == rate);
    set_pressure(&held, (struct pressure){PRESSURE_UNKNOWN, 0.95});
    assert_int_equal(press(&held, 5, AT_REST_MS), 0);
}

/* Feeds one round of warm-ups. */
static uint32_t warm_up(struct window *window, int64_t *now_ms, int64_t took_ms, uint32_t at_once) {
    for (uint32_t host = 0; host < at_once; host++)
        window_note_start(window, host, at_once, *now_ms);
    *now_ms += took_ms;
    for (uint32_t host = 0; host < at_once; host++)
        (void)window_note_end(window, host, *now_ms, 10);
    return window->limit;
}

static void the_window_stays_narrow_only_if_that_speeds_warm_ups_up(void **state) {
    (void)state;
    int64_t now_ms = 0;
    struct window store_bound = {.limit = WINDOW_OPEN};
    assert_int_equal(warm_up(&store_bound, &now_ms, 1000, 1), WINDOW_OPEN);
    assert_int_equal(warm_up(&store_bound, &now_ms, 4000, 20), 10);
    struct window just_slow = store_bound;
    assert_int_equal(warm_up(&store_bound, &now_ms, 1500, 10), 10);
    assert_int_equal(warm_up(&just_slow, &now_ms, 4000, 10), WINDOW_OPEN);
    assert_int_equal(warm_up(&just_slow, &now_ms, 4000, 20), WINDOW_OPEN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_calm_fleet_nearly_doubles_each_soak),
        cmocka_unit_test(the_level_settles_where_answers_take_four_times_as_long),
        cmocka_unit_test(strain_holds_both_flows_until_it_has_outlasted_them),
        cmocka_unit_test(strain_that_few_hosts_show_is_seen),
        cmocka_unit_test(a_rest_that_was_measured_in_a_bad_moment_does_not_hide_strain),
        cmocka_unit_test(checks_are_judged_against_their_own_time_at_rest),
        cmocka_unit_test(one_slow_check_in_a_noisy_fleet_holds_nothing_and_many_do),
        cmocka_unit_test(a_chance_run_of_even_answers_does_not_make_noise_into_strain),
        cmocka_unit_test(noise_that_has_passed_does_not_hide_strain),
        cmocka_unit_test(one_quiet_round_does_not_make_later_noise_into_strain),
        cmocka_unit_test(strain_that_noise_could_explain_neither_holds_nor_speeds_the_pace),
        cmocka_unit_test(nothing_grows_without_readings_or_while_unused),
        cmocka_unit_test(the_calm_that_follows_a_hold_does_not_raise_the_level),
        cmocka_unit_test(a_burst_of_falls_that_nothing_foretold_cuts_once_and_for_long),
        cmocka_unit_test(a_fall_that_comes_late_in_a_hold_is_put_down_to_the_peak),
        cmocka_unit_test(one_host_that_falls_by_itself_does_not_cap_the_whole_run),
        cmocka_unit_test(a_fleet_that_was_already_falling_does_not_cap_the_run),
        cmocka_unit_test(checks_that_keep_failing_by_themselves_do_not_wear_the_pace_down),
        cmocka_unit_test(spikes_of_latency_that_come_at_any_load_do_not_wear_the_pace_down),
        cmocka_unit_test(stated_rates_hold),
        cmocka_unit_test(a_remembered_level_is_taken_up_at_once_and_still_watched),
        cmocka_unit_test(pressure_steers_and_holds_even_where_no_host_answers),
        cmocka_unit_test(unknown_pressure_leaves_the_pace_where_it_is),
        cmocka_unit_test(the_window_stays_narrow_only_if_that_speeds_warm_ups_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
