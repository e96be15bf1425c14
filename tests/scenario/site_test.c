/* Sites: which fleets move, and when. */
#include "base/random.h"
#include "site/timetable.h"
#include "tests/support/expect.h"
#include "tests/support/site_trial.h"

enum { SEEDS = 90 };

#define QUICK "pace.soak 20s; pace.stall 3m; pace.sweep 2/s; "
#define STOPPED "mode recover; hosts 6; host 0-5 stopped; " QUICK
#define HERD                                                                                    \
    "mode recover; hosts 30; pace.batch 50%; pace.sweep 10/s; host 0-29 stopped; probe.ms 10\n" \
    "strain.limit 12; strain.memory 60s; strain.tolerance 0.2; guard yes; guard.limit 200"

static uint32_t restarts_of(const struct site_trial *trial, uint32_t fleet) {
    return sim_result(trial->fleets[fleet].sim).restarts;
}

static struct site_trial *play_pair(const char *first, const char *second, bool ignores_site) {
    struct site_trial *trial = site_trial_new(!text_starts_with(first, "mode recover"));
    trial->ignores_site = ignores_site;
    (void)site_trial_add(trial, first);
    site_trial_need(trial, site_trial_add(trial, second), 0, 0);
    site_trial_run(trial);
    return trial;
}

static void fleets_that_all_go_at_once_break_the_rules(void **state) {
    (void)state;
    const char *const scenarios[] = {STOPPED, QUICK};
    for (size_t i = 0; i < 2 * COUNT_OF(scenarios); i++) {
        struct site_trial *trial = play_pair(scenarios[i / 2], scenarios[i / 2], i % 2);
        assert_int_equal(*trial->violation != '\0', i % 2);
        site_trial_free(trial);
    }
}

static void need_that_falls_holds_its_dependent_past_a_stall_of_its_own(void **state) {
    (void)state;
    struct site_trial *trial = site_trial_new(false);
    (void)site_trial_add(trial, "mode recover; " QUICK "at 40s dependency_outage both for 2m");
    (void)site_trial_add(trial, STOPPED "pace.batch 1; pace.stall 1m");
    site_trial_need(trial, 1, 0, 0);
    trial->standings[1].patience_ms = 3 * MS_PER_MINUTE;
    site_trial_run(trial);
    assert_string_equal(trial->violation, "");
    assert_int_equal(site_outcome(&trial->site), RUN_DONE);
    assert_true(trial->fleets[1].began_ms < 40000 && trial->fleets[1].ended_ms > 160000);
    site_trial_free(trial);
}

static void need_that_stays_down_halts_its_dependent(void **state) {
    (void)state;
    struct site_trial *trial =
        play_pair("mode recover; " QUICK "at 40s dependency_outage both for 1d",
                  STOPPED "pace.batch 1", false);
    assert_string_equal(trial->violation, "");
    assert_int_equal(trial->standings[1].outcome, RUN_HALTED);
    assert_in_range(restarts_of(trial, 1), 1, 5);
    site_trial_free(trial);
}

static double peak_of_many_herds(bool ignores_site) {
    struct site_trial *trial = site_trial_new(false);
    trial->shares_pressure = true;
    trial->ignores_site = ignores_site;
    for (int i = 0; i < TRIAL_FLEETS_MAX; i++) (void)site_trial_add(trial, HERD);
    site_trial_run(trial);
    const double peak = trial->peak_pressure;
    assert_int_equal(site_outcome(&trial->site), RUN_DONE);
    site_trial_free(trial);
    return peak;
}

static void fleets_that_share_a_pressure_keep_its_sum_under_the_limit(void **state) {
    (void)state;
    const double alone = peak_of_many_herds(true), shared = peak_of_many_herds(false);
    assert_true(alone > 1 && shared > 0.6 && shared <= 1);
}

enum trouble { TROUBLE_NONE, TROUBLE_HALTS, TROUBLE_BLIPS, TROUBLE_FALLS, TROUBLE_COUNT };

static void add_seeded_fleet(struct site_trial *trial, struct random *random,
                             enum trouble trouble) {
    const uint32_t hosts = 4 + random_below(random, 9);
    struct text scenario = {0};
    text_add_format(&scenario, "hosts %u", hosts);
    if (!trial->site.takes_good_hosts)
        text_add_format(&scenario, "; mode recover; host 0-%u stopped", hosts - 1);
    text_add_format(&scenario, "; " QUICK "pace.batch %u", 1 + random_below(random, 3));
    if (trouble == TROUBLE_HALTS) text_add_format(&scenario, "; host 0-%u stays_broken", hosts - 1);
    if (trouble >= TROUBLE_BLIPS)
        text_add_format(&scenario, "; at %us dependency_outage both for %s",
                        1 + random_below(random, 900), trouble == TROUBLE_BLIPS ? "1m" : "1d");
    const uint32_t fleet = site_trial_add(trial, scenario.bytes);
    text_free(&scenario);
    for (uint32_t needed = 0; needed < fleet; needed++)
        if (random_below(random, 5) < 2)
            site_trial_need(trial, fleet, needed, 25.0 * (double)random_below(random, 3));
}

/* A fleet with no trouble in it or under it ends well, and one over a fleet that cannot come back
 * is left untouched. */
static const char *judge_endings(const struct site_trial *trial, const enum trouble *troubles) {
    bool is_clear[TRIAL_FLEETS_MAX], is_lost[TRIAL_FLEETS_MAX];
    for (uint32_t i = 0; i < trial->site.count; i++) {
        const struct site_fleet *fleet = &trial->standings[i];
        bool has_lost_need = false;
        is_clear[i] = troubles[i] == TROUBLE_NONE;
        for (size_t at = 0; at < fleet->needs.count; at++) {
            is_clear[i] &= is_clear[fleet->needs.items[at].fleet];
            has_lost_need |= is_lost[fleet->needs.items[at].fleet];
        }
        is_lost[i] = has_lost_need || troubles[i] == TROUBLE_HALTS;
        if (has_lost_need && restarts_of(trial, i) > 0)
            return "a fleet over a lost one was touched";
        if (is_clear[i] && (fleet->outcome != RUN_DONE ||
                            restarts_of(trial, i) != trial->fleets[i].scenario.values.host_count))
            return "a fleet that was clear of trouble was not restarted once";
    }
    return trial->violation;
}

/* The time that the longest chain of runs adds up to. */
static int64_t longest_chain_ms(const struct site_trial *trial) {
    int64_t until_ms[TRIAL_FLEETS_MAX], longest_ms = 0;
    for (uint32_t i = 0; i < trial->site.count; i++) {
        int64_t from_ms = 0;
        for (size_t at = 0; at < trial->standings[i].needs.count; at++)
            from_ms = ms_max(from_ms, until_ms[trial->standings[i].needs.items[at].fleet]);
        until_ms[i] = from_ms + trial->fleets[i].ended_ms - trial->fleets[i].began_ms;
        longest_ms = ms_max(longest_ms, until_ms[i]);
    }
    return longest_ms;
}

static void seeded_sites_keep_the_rules_and_waste_no_time(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct random random = {seed};
        struct site_trial *trial = site_trial_new(seed % 2);
        const uint32_t count = 2 + random_below(&random, TRIAL_FLEETS_MAX - 1);
        const bool is_calm = seed % 3 == 0;
        enum trouble troubles[TRIAL_FLEETS_MAX] = {TROUBLE_NONE};
        for (uint32_t i = 0; i < count; i++) {
            if (!is_calm && random_below(&random, 2) == 0)
                troubles[i] = (enum trouble)random_below(&random, TROUBLE_COUNT);
            add_seeded_fleet(trial, &random, troubles[i]);
        }
        site_trial_run(trial);
        const char *fault = judge_endings(trial, troubles);
        if (*fault) fail_msg("seed %u: %s", (unsigned)seed, fault);
        if (is_calm && trial->now_ms > longest_chain_ms(trial) + MS_PER_SECOND)
            fail_msg("seed %u: it takes longer than its critical path", (unsigned)seed);
        site_trial_free(trial);
    }
}

static void timetable_follows_an_amount_and_passes_through_a_fleet_that_is_only_read(void **state) {
    (void)state;
    static const uint32_t serving[] = {0, 2, 4, 6, 8};
    const struct service whole = {true, 8, 8, true, false};
    const struct fleet_need on_a = {.fleet = 0, .amount = {.value = 50, .is_percent = true}},
                            on_b = {.fleet = 1, .is_whole = true},
                            on_c = {.fleet = 2, .is_whole = true};
    struct site_fleet fleets[] = {{"a", .phase = FLEET_WAITS},
                                  {"b", {&on_a, 1}, .phase = FLEET_WAITS},
                                  {"c", {&on_b, 1}, .phase = FLEET_IS_ONLY_READ, .service = whole},
                                  {"d", {&on_c, 1}, .phase = FLEET_WAITS}};
    const struct fleet_course course = {400, RUN_DONE, serving, COUNT_OF(serving), whole};
    const struct fleet_course courses[] = {course, course, course, course};
    struct site site = {fleets, COUNT_OF(fleets), false, false};
    struct fleet_slot slots[COUNT_OF(fleets)] = {{0}};
    uint32_t path[COUNT_OF(fleets)];
    assert_int_equal(timetable_make(&site, courses, slots), 200 + 400 + 400);
    assert_int_equal(timetable_critical_path(&site, slots, path), 3);
    assert_true(path[0] == 0 && path[1] == 1 && path[2] == 3);
}

static void resumed_need_waits_for_the_hosts_that_a_fleet_above_has_in_flight(void **state) {
    (void)state;
    const struct fleet_need on_a = {.fleet = 0, .is_whole = true},
                            on_b = {.fleet = 1, .is_whole = true};
    struct site_fleet fleets[] = {
        {"a", .patience_ms = 100, .phase = FLEET_WAITS},
        {"b", {&on_a, 1}, .phase = FLEET_HAS_ENDED},
        {"c", {&on_b, 1}, .phase = FLEET_MOVES, .service.is_disturbed = true}};
    struct site site = {fleets, COUNT_OF(fleets), true, false};
    site_review(&site, 1);
    assert_true(fleets[0].ruling.obstacle == OBSTACLE_DISTURBED && fleets[0].ruling.fleet == 2);
    assert_int_equal(fleets[2].ruling.verdict, SITE_WAIT);
    fleets[2].service.is_disturbed = false;
    site_review(&site, 2);
    assert_true(fleets[0].ruling.verdict == SITE_GO && fleets[2].ruling.verdict == SITE_WAIT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fleets_that_all_go_at_once_break_the_rules),
        cmocka_unit_test(need_that_falls_holds_its_dependent_past_a_stall_of_its_own),
        cmocka_unit_test(need_that_stays_down_halts_its_dependent),
        cmocka_unit_test(fleets_that_share_a_pressure_keep_its_sum_under_the_limit),
        cmocka_unit_test(seeded_sites_keep_the_rules_and_waste_no_time),
        cmocka_unit_test(timetable_follows_an_amount_and_passes_through_a_fleet_that_is_only_read),
        cmocka_unit_test(resumed_need_waits_for_the_hosts_that_a_fleet_above_has_in_flight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
