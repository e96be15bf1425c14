#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "observe/roster.h"

enum { SETTLE_MS = 30000 };

static int set_up(void **state) {
    *state = roster_new(SETTLE_MS);
    return 0;
}

static int tear_down(void **state) {
    roster_free(*state);
    return 0;
}

static bool list(struct roster *roster, const char *words, int64_t now_ms) {
    struct span rest = span_of(words);
    struct span word;
    roster_begin(roster);
    while (span_next_word(&rest, &word)) roster_add_value(roster, word);
    return roster_commit(roster, now_ms);
}

static struct map_match match_by(roster_match_fn *compare, struct roster *roster, const char *reply,
                                 int64_t now_ms) {
    struct reply_page document = document_open(reply, strlen(reply));
    const struct reading whole = {0};
    struct map_match match;
    compare(roster, &(struct map_question){&whole, &document, .now_ms = now_ms}, &match);
    document_close(&document);
    return match;
}

static bool is_right(struct roster *roster, const char *map, int64_t now_ms) {
    return match_by(roster_match_members, roster, map, now_ms).verdict == VERDICT_PASS;
}

static void a_wrong_map_of_the_right_size_fails_and_names_the_difference(void **state) {
    list(*state, "a b c", 0);
    assert_true(is_right(*state, "c b a", 0));
    assert_false(is_right(*state, "a b b", 0));
    struct map_match match = match_by(roster_match_members, *state, "a b x", 0);
    assert_int_equal(match.verdict, VERDICT_FAIL);
    assert_int_equal(match.progress, 2);
    assert_string_equal(match.problem.text,
                        "its map holds 2 of 3 members; 1 missing: c; 1 extra: x");
}

static void a_change_has_settle_to_reach_a_host(void **state) {
    list(*state, "a old", 0);
    list(*state, "a new", 1000);
    list(*state, "a new", 20000);
    assert_true(is_right(*state, "a old", SETTLE_MS + 999));
    assert_true(is_right(*state, "a new", 20000));
    assert_false(is_right(*state, "a", SETTLE_MS + 1000));
    assert_false(is_right(*state, "a new old", SETTLE_MS + 1000));
}

static void a_member_that_returns_is_new_again(void **state) {
    list(*state, "a b", 0);
    list(*state, "a", 1000);
    list(*state, "a b", 9000);
    assert_true(is_right(*state, "a", SETTLE_MS + 8999));
    assert_false(is_right(*state, "a", SETTLE_MS + 9000));
}

static void an_empty_listing_changes_nothing_and_an_empty_map_never_passes(void **state) {
    assert_false(list(*state, "", 0));
    assert_true(list(*state, "a b", 1000));
    assert_false(list(*state, "", 2000));
    assert_false(is_right(*state, "a", 2000));
    list(*state, "c", 3000);
    assert_false(is_right(*state, "[]", 3000));
}

static void members_survive_the_forgetting_of_the_departed(void **state) {
    for (int64_t round = 0; round < 50; round++) {
        char words[32];
        text_format(words, sizeof words, "stays comes%d", (int)round);
        list(*state, words, round * 2 * SETTLE_MS);
        assert_true(is_right(*state, words, (round * 2 + 1) * SETTLE_MS));
        assert_false(is_right(*state, words + strlen("stays"), (round * 2 + 1) * SETTLE_MS));
    }
}

static void a_revision_may_lag_by_settle_or_lead(void **state) {
    list(*state, "9007199254740993", 0);
    list(*state, "9007199254740999", 1000);
    const struct {
        const char *revision;
        int64_t now_ms;
        enum verdict verdict;
    } cases[] = {{"9007199254740992", 1000, VERDICT_FAIL},
                 {"9007199254740995", 1000, VERDICT_PASS},
                 {"9007199254740995", SETTLE_MS + 1000, VERDICT_FAIL},
                 {"9007199254741234", SETTLE_MS + 1000, VERDICT_PASS},
                 {"", 1000, VERDICT_UNKNOWN}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(
            match_by(roster_match_revision, *state, cases[i].revision, cases[i].now_ms).verdict,
            cases[i].verdict);
}

static void a_json_value_is_equal_in_any_layout(void **state) {
    list(*state, "{\"a\":1,\"b\":2}", 0);
    assert_int_equal(match_by(roster_match_value, *state, "{\"b\": 2, \"a\": 1}", 0).verdict,
                     VERDICT_PASS);
    assert_int_equal(match_by(roster_match_value, *state, "{\"b\": 1, \"a\": 2}", 0).verdict,
                     VERDICT_FAIL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            a_wrong_map_of_the_right_size_fails_and_names_the_difference, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_change_has_settle_to_reach_a_host, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_member_that_returns_is_new_again, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            an_empty_listing_changes_nothing_and_an_empty_map_never_passes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(members_survive_the_forgetting_of_the_departed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_revision_may_lag_by_settle_or_lead, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_json_value_is_equal_in_any_layout, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
