#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/pacing/pacer.h"
#include "engine/pacing/window.h"

enum { SOAK_MS = 16000, TICK_MS = 20, AT_REST_MS = 20 };

struct bench {
    struct pacer pacer;
    int64_t now_ms;
};

static struct bench start(struct rate_settings rate, struct run_hints hints) {
    struct bench bench = {.now_ms = 1000000};
    pacer_init(&bench.pacer, &(struct pace_settings){.rate = rate, .soak_ms = SOAK_MS}, &hints, 0);
    for (int sample = 0; sample < LATENCY_SAMPLES; sample++)
        pacer_note_latency(&bench.pacer, AT_REST_MS, true, bench.now_ms);
    return bench;
}

/* Admits whenever it may, for so many soaks, and returns how often. A latency of 0 is no reading.
 */
static uint32_t press(struct bench *bench, double soaks, double latency_ms) {
    uint32_t admitted = 0;
    for (const int64_t end_ms = bench->now_ms + (int64_t)(soaks * SOAK_MS); bench->now_ms < end_ms;
         bench->now_ms += TICK_MS) {
        if (latency_ms > 0) pacer_note_latency(&bench->pacer, latency_ms, true, bench->now_ms);
        (void)pacer_review(&bench->pacer, true, bench->now_ms);
        for (; pacer_due_ms(&bench->pacer) <= bench->now_ms; admitted++)
            pacer_admit(&bench->pacer, bench->now_ms);
    }
    return admitted;
}

static struct bench after_calm_soaks(double soaks) {
    struct bench bench = start((struct rate_settings){0}, (struct run_hints){0});
    (void)press(&bench, soaks, AT_REST_MS);
    return bench;
}

static void a_calm_fleet_doubles_each_soak_and_no_more(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(3);
    const uint32_t fourth = press(&bench, 1, AT_REST_MS);
    assert_in_range(press(&bench, 1, AT_REST_MS), fourth * 19 / 10, fourth * 2 + 2);
}

static void a_few_milliseconds_of_jitter_are_no_strain(void **state) {
    (void)state;
    struct bench calm = after_calm_soaks(2), jittery = calm;
    assert_int_equal(press(&jittery, 2, AT_REST_MS + 3), press(&calm, 2, AT_REST_MS));
}

static void
admission_holds_over_strain_4_until_the_strain_proves_not_to_be_its_doing(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(3);
    (void)press(&bench, 0.1, 84);
    assert_int_equal(press(&bench, 0.8, 84), 0);
    assert_true(press(&bench, 1, 84) > 0);
}

static void a_baseline_taken_in_a_bad_moment_does_not_hide_strain(void **state) {
    (void)state;
    struct bench bench = {.now_ms = 1000000};
    pacer_init(&bench.pacer, &(struct pace_settings){.soak_ms = SOAK_MS}, &(struct run_hints){0},
               0);
    for (int sample = 0; sample < LATENCY_SAMPLES; sample++)
        pacer_note_latency(&bench.pacer, 10 * AT_REST_MS, true, bench.now_ms);
    (void)press(&bench, 3, AT_REST_MS);
    (void)press(&bench, 0.1, 84);
    assert_int_equal(press(&bench, 0.8, 84), 0);
}

static void nothing_grows_without_readings_or_while_unused(void **state) {
    (void)state;
    struct bench blind = after_calm_soaks(2), idle = blind;
    (void)press(&blind, 1, 0);
    const double blind_rate = pacer_rate(&blind.pacer);
    (void)press(&blind, 3, 0);
    assert_true(pacer_rate(&blind.pacer) == blind_rate);

    const double busy_rate = pacer_rate(&idle.pacer);
    for (int tick = 0; tick < 10 * SOAK_MS / TICK_MS; tick++, idle.now_ms += TICK_MS) {
        pacer_note_latency(&idle.pacer, AT_REST_MS, true, idle.now_ms);
        (void)pacer_review(&idle.pacer, false, idle.now_ms);
    }
    assert_true(pacer_rate(&idle.pacer) < busy_rate * 1.3);
}

static void re_ejections_stop_admission_and_leave_a_lasting_ceiling(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(3);
    const uint32_t harmful = press(&bench, 1, AT_REST_MS);
    assert_non_null(pacer_note_re_ejection(&bench.pacer, bench.now_ms).reason);
    assert_null(pacer_note_re_ejection(&bench.pacer, bench.now_ms).reason);
    assert_int_equal(press(&bench, 0.4, AT_REST_MS), 0);
    (void)press(&bench, 30, AT_REST_MS);
    assert_in_range(press(&bench, 1, AT_REST_MS), harmful * 2 / 3, harmful * 3 / 4 + 1);
}

static void one_host_that_falls_by_itself_does_not_cap_the_whole_run(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(1);
    const uint32_t before = press(&bench, 1, AT_REST_MS);
    (void)pacer_note_re_ejection(&bench.pacer, bench.now_ms);
    (void)press(&bench, 14, AT_REST_MS);
    assert_true(press(&bench, 1, AT_REST_MS) > 2 * before);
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

static void a_remembered_level_is_approached_and_still_watched(void **state) {
    (void)state;
    const struct run_hints hints = {.safe_rate = 2.5, .is_near_limit = true};
    struct bench same = start((struct rate_settings){0}, hints), weaker = same;
    assert_in_range(press(&same, 1, AT_REST_MS), 37, 42);
    assert_in_range(press(&weaker, 0.25, AT_REST_MS) + press(&weaker, 0.7, 200), 9, 13);
}

static double latency_at(double strain) { return AT_REST_MS * strain + 3; }

static void a_remembered_level_is_kept_through_noise_and_passed_only_with_clear_room(void **state) {
    (void)state;
    struct bench noisy = start((struct rate_settings){0},
                               (struct run_hints){.safe_rate = 2.5, .is_near_limit = true});
    (void)press(&noisy, 2, latency_at(3));
    struct bench tight = noisy, roomy = noisy;
    assert_in_range(press(&noisy, 1, latency_at(4.2)), 37, 40);
    (void)press(&tight, 5, latency_at(3));
    assert_in_range(press(&tight, 1, latency_at(3)), 39, 41);
    (void)press(&roomy, 5, latency_at(1.5));
    assert_true(press(&roomy, 1, latency_at(1.5)) > 44);
}

static void strain_far_under_a_remembered_level_drops_it(void **state) {
    (void)state;
    struct bench bench = start((struct rate_settings){0},
                               (struct run_hints){.safe_rate = 2.5, .is_near_limit = true});
    (void)press(&bench, 0.5, AT_REST_MS);
    (void)press(&bench, 0.1, latency_at(3.7));
    assert_in_range(press(&bench, 1, latency_at(3.5)), 10, 23);
}

static void the_calm_that_follows_a_hold_does_not_raise_the_level(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(3);
    (void)press(&bench, 1, latency_at(3.5));
    (void)press(&bench, 0.3, latency_at(4.1));
    const double level = bench.pacer.level;
    (void)press(&bench, 0.5, latency_at(1.1));
    assert_false(bench.pacer.is_held);
    assert_true(bench.pacer.level < level + 1);
}

static void a_fleet_that_was_already_falling_does_not_cap_the_run(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(0.4);
    for (int host = 0; host < 20; host++) (void)pacer_note_re_ejection(&bench.pacer, bench.now_ms);
    assert_in_range(press(&bench, 2, AT_REST_MS), 1, 3);
    (void)press(&bench, 6, AT_REST_MS);
    assert_true(press(&bench, 1, AT_REST_MS) > 16);
}

static void two_hosts_that_die_far_apart_cap_the_pace_only_for_a_while(void **state) {
    (void)state;
    struct bench bench = after_calm_soaks(2);
    (void)pacer_note_re_ejection(&bench.pacer, bench.now_ms);
    (void)press(&bench, 10, AT_REST_MS);
    (void)pacer_note_re_ejection(&bench.pacer, bench.now_ms);
    (void)press(&bench, 10, AT_REST_MS);
    assert_true(pacer_ceiling(&bench.pacer) > 0);
    (void)press(&bench, 6, AT_REST_MS);
    assert_true(pacer_ceiling(&bench.pacer) == 0);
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
        cmocka_unit_test(a_calm_fleet_doubles_each_soak_and_no_more),
        cmocka_unit_test(a_few_milliseconds_of_jitter_are_no_strain),
        cmocka_unit_test(admission_holds_over_strain_4_until_the_strain_proves_not_to_be_its_doing),
        cmocka_unit_test(a_baseline_taken_in_a_bad_moment_does_not_hide_strain),
        cmocka_unit_test(nothing_grows_without_readings_or_while_unused),
        cmocka_unit_test(re_ejections_stop_admission_and_leave_a_lasting_ceiling),
        cmocka_unit_test(one_host_that_falls_by_itself_does_not_cap_the_whole_run),
        cmocka_unit_test(stated_rates_hold),
        cmocka_unit_test(a_remembered_level_is_approached_and_still_watched),
        cmocka_unit_test(a_remembered_level_is_kept_through_noise_and_passed_only_with_clear_room),
        cmocka_unit_test(a_fleet_that_was_already_falling_does_not_cap_the_run),
        cmocka_unit_test(two_hosts_that_die_far_apart_cap_the_pace_only_for_a_while),
        cmocka_unit_test(strain_far_under_a_remembered_level_drops_it),
        cmocka_unit_test(the_calm_that_follows_a_hold_does_not_raise_the_level),
        cmocka_unit_test(the_window_stays_narrow_only_if_that_speeds_warm_ups_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
