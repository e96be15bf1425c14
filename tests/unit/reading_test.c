#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "observe/json_scan.h"
#include "observe/reading.h"

#define JSON(pointer) ((struct reading){.json = (pointer)})
#define METRIC(selector) ((struct reading){.metric = (selector)})
#define REGEX(pattern) ((struct reading){.regex = (pattern)})
#define WHOLE ((struct reading){0})

/* The value, or "? " and the problem. */
static struct problem value_of(struct reading reading, const char *reply) {
    struct reply_page document = document_open(reply, strlen(reply));
    struct problem out;
    struct span value;
    if (reading_text(&reading, &document, &value, &out))
        problem_set(&out, "%.*s", (int)value.length, value.bytes);
    else
        problem_set(&out, "? %s", out.text);
    document_close(&document);
    return out;
}

static void assert_value(struct reading reading, const char *reply, const char *expected) {
    struct problem got = value_of(reading, reply);
    assert_string_equal(got.text, expected);
}

static void assert_unknown(struct reading reading, const char *reply, const char *why) {
    struct problem got = value_of(reading, reply);
    if (got.text[0] != '?' || !strstr(got.text, why)) fail_msg("%s gave %s", reply, got.text);
}

static void a_pointer_finds_its_value_as_written(void **state) {
    (void)state;
    const char *page = "\xEF\xBB\xBF{\"a/b\": {\"m~n\": [1, {\"\": \"x\\u00e9\\\"\"}]},\r\n"
                       "\"big\": 18446744073709551617, \"load\": NaN, \"s\": \"]}\", \"up\": true}";
    assert_value(JSON("/a~1b/m~0n/1/"), page, "x\xC3\xA9\"");
    assert_value(JSON("/big"), page, "18446744073709551617");
    assert_value(JSON("/up"), page, "true");
    assert_unknown(JSON("/load"), page, "NaN");
    assert_unknown(JSON("/a~1b/m~0n/2"), page, "has no");
    assert_unknown(JSON("/up/0"), page, "has no");
    assert_value(JSON("/a"), "{\"a\":1,\"a\":2}", "2");
}

static void json_that_is_not_whole_is_unknown(void **state) {
    (void)state;
    char page[] = "{\"a\": [1, \"b\\\\\", {\"c\": null}], \"d\": -2.5e3}";
    assert_value(JSON("/d"), page, "-2.5e3");
    for (size_t length = strlen(page); length-- > 0;) {
        page[length] = '\0';
        assert_unknown(JSON("/a/0"), page, "");
    }
    const char *bad[] = {"{\"a\":1,}", "{\"a\":1} x", "{a:1}", "{\"a\":1]", "<html>", "{\"a\" 1}"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) assert_unknown(JSON("/a"), bad[i], "JSON");
    char deep[2 * JSON_SCAN_DEPTH_MAX] = {0};
    memset(deep, '[', sizeof deep - 1);
    assert_unknown(JSON("/0"), deep, "not JSON");
    assert_unknown(JSON("/a"), "{\"a\": null}", "null");
    assert_unknown(JSON("/a"), "{\"a\": \" \"}", "empty");
}

static void a_metric_is_one_series(void **state) {
    (void)state;
    const char *page = "# HELP up up 9\nup_total 8\nnot_up 7\nx{a=\"up 6\"} 1\r\n"
                       "up{job=\"a\",note=\"} \\\" # \",} 1.4E9 17 # {t=\"1\"} 3\r\n"
                       "  up {job=\"b\"}\t2\nup 3\nnan NaN\ncut{a=\"b";
    assert_value(METRIC("up{job=\"a\"}"), page, "1.4E9");
    assert_value(METRIC("up{ job = 'b' }"), page, "2");
    assert_value(METRIC("up{job=\"\"}"), page, "3");
    assert_value(METRIC("up{job!=\"a\",job!=\"\"}"), page, "2");
    assert_unknown(METRIC("up"), page, "3 series");
    assert_unknown(METRIC("u"), page, "no metric");
    assert_unknown(METRIC("nan"), page, "NaN");
    assert_unknown(METRIC("cut"), page, "garbled");
    assert_unknown(METRIC("a"), "a 1,5\n", "garbled");
    assert_unknown(METRIC("a"), "a 1 is the answer\n", "garbled");
}

static void a_regex_yields_its_first_group(void **state) {
    (void)state;
    const char *page = "pid 7\r\nBoot: ab-12_c <9>\r\n";
    assert_value(REGEX("\\d+"), page, "7");
    assert_value(REGEX("(?i)^(?:boot):\\s+([\\w\\-]+)"), page, "ab-12_c");
    assert_value(REGEX("\\<(?P<n>\\d)\\>$"), page, "9");
    assert_unknown(REGEX("^7"), page, "nothing in the reply");
    assert_value(REGEX("(?<=: )(.+?)_"), page, "ab-12");
    struct error err;
    const char *bad[] = {"(a", "a\\", "[a", "(*UTF)a"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(reading_check(&REGEX(bad[i]), &err), -1);
}

static void a_regex_reads_one_very_long_line(void **state) {
    (void)state;
    struct text page = {0};
    for (int i = 0; i < 300000; i++) text_add_char(&page, 'x');
    assert_unknown(REGEX(".*boot=(\\d+)"), page.bytes, "nothing in the reply");
    text_add(&page, "\nboot=5");
    assert_value(REGEX("^boot=(\\d+)"), page.bytes, "5");
    text_free(&page);
}

static void a_negated_class_stays_on_its_line(void **state) {
    (void)state;
    const char *patterns[] = {"=([^ ]+)", "=(\\D+)", "=([^]x]+)", "=([^-x]+)", "=(\\w+\\W*\\w*)"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        assert_value(REGEX(patterns[i]), "boot=abc\nuptime 5\n", "abc");
    assert_value(REGEX("[[^]+(\\\\D)"), "[^\\D", "\\D");
    assert_value(REGEX("abc\\s(\\w+)"), "boot=abc\nuptime 5\n", "uptime");
}

static void a_regex_that_opens_with_a_run_gets_past_a_long_word(void **state) {
    (void)state;
    struct text page = {0};
    for (int i = 0; i < 100000; i++) text_add_char(&page, 'x');
    text_add(&page, " db=ok");
    assert_value(REGEX("(\\w+)=ok"), page.bytes, "db");
    assert_value(REGEX("(?i)[^ =]*=OK"), page.bytes, "db=ok");
    assert_value(REGEX("(\\w+)=\\1"), "xab=ab", "ab");
    assert_value(REGEX("(\\w+)?=|b"), "ab", "b");
    text_free(&page);
}

static enum verdict verdict_of(struct reading reading, struct bounds bounds, const char *reply) {
    struct reply_page document = document_open(reply, strlen(reply));
    struct problem problem;
    enum verdict verdict = reading_judge(&reading, &bounds, &document, &problem);
    document_close(&document);
    return verdict;
}

static void bounds_pass_only_a_known_value(void **state) {
    (void)state;
    struct bounds range = {.min = {true, 1}, .max = {true, 5}};
    assert_int_equal(verdict_of(WHOLE, range, " 5\n"), VERDICT_PASS);
    assert_int_equal(verdict_of(WHOLE, range, "5.01"), VERDICT_FAIL);
    assert_int_equal(verdict_of(WHOLE, range, "0"), VERDICT_FAIL);
    const char *unknown[] = {"", "NaN", "-Inf", "3 apples", "0x2", "1,5"};
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        assert_int_equal(verdict_of(WHOLE, range, unknown[i]), VERDICT_UNKNOWN);
    assert_int_equal(verdict_of(WHOLE, (struct bounds){.equals = "1"}, "1.0"), VERDICT_PASS);
    assert_int_equal(verdict_of(WHOLE, (struct bounds){.equals = "0710"}, "710"), VERDICT_FAIL);
    assert_int_equal(verdict_of(WHOLE, (struct bounds){0}, ""), VERDICT_PASS);
    assert_int_equal(verdict_of(JSON("/a"), (struct bounds){0}, "{}"), VERDICT_UNKNOWN);
    assert_int_equal(verdict_of(REGEX("ok"), (struct bounds){0}, "sorry"), VERDICT_FAIL);
}

static bool is_identity(const char *reply) {
    struct reply_page document = document_open(reply, strlen(reply));
    struct text out = {0};
    struct problem problem;
    bool is = reading_identity(&WHOLE, &document, &out, &problem);
    text_free(&out);
    document_close(&document);
    return is;
}

static void an_error_page_is_no_identity(void **state) {
    (void)state;
    assert_true(is_identity("3f2a-11\n"));
    assert_true(is_identity("Fri Dec 25 06:20:30 2026"));
    const char *pages[] = {"",
                           "\n",
                           "null",
                           "None",
                           "<!DOCTYPE html>",
                           "502 Bad Gateway",
                           "{\"error\": \"starting\"}",
                           "cat: /run/id: No such file or directory"};
    for (size_t i = 0; i < COUNT_OF(pages); i++) assert_false(is_identity(pages[i]));
}

static void join(void *out, struct span name) {
    text_add_format(out, "%.*s|", (int)name.length, name.bytes);
}

static void assert_names(struct reading reading, const char *reply, const char *expected) {
    struct reply_page document = document_open(reply, strlen(reply));
    struct text names = {0};
    struct problem problem;
    bool is_known = reading_names(&reading, &document, join, &names, &problem);
    assert_string_equal(is_known ? text_string(&names) : "?", expected);
    text_free(&names);
    document_close(&document);
}

static void a_list_may_be_written_in_many_ways(void **state) {
    (void)state;
    assert_names(WHOLE, "[\"a\", 7, {\"name\": \"c\"}]", "a|7|c|");
    assert_names(JSON("/m"), "{\"m\": {\"a\": [1], \"b\\/\": 2}}", "a|b/|");
    assert_names(JSON("/m"), "{\"m\": \"a,b\"}", "a|b|");
    assert_names(WHOLE, "# members\r\na \r\n\r\nb, c # new\r\n", "a|b|c|");
    assert_names(WHOLE, "[::1]:80\n[::2]:80", "[::1]:80|[::2]:80|");
    assert_names(REGEX("^peer (\\S+)"), "peer a\nself x\npeer b\n", "a|b|");
    assert_names(WHOLE, "[]", "");
    assert_names(WHOLE, "[\"a\", \"b", "?");
    assert_names(WHOLE, "<html>sorry</html>", "?");
    assert_names(JSON("/m"), "{\"m\": 24}", "?");
}

static void a_search_that_passes_a_limit_is_unknown_and_no_failure(void **state) {
    (void)state;
    const char *patterns[] = {"x\\w+=ok", "^(x+)+=ok", "^(?:x|y)*=ok", "\\w{60000}=ok"};
    struct text page = {0};
    for (int i = 0; i < 300000; i++) text_add_char(&page, 'x');
    text_add(&page, " =ok");
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        assert_unknown(REGEX(patterns[i]), page.bytes, "limit exceeded");
    assert_int_equal(verdict_of(REGEX(patterns[0]), (struct bounds){0}, page.bytes),
                     VERDICT_UNKNOWN);
    text_free(&page);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pointer_finds_its_value_as_written),
        cmocka_unit_test(json_that_is_not_whole_is_unknown),
        cmocka_unit_test(a_metric_is_one_series),
        cmocka_unit_test(a_regex_yields_its_first_group),
        cmocka_unit_test(a_regex_reads_one_very_long_line),
        cmocka_unit_test(a_negated_class_stays_on_its_line),
        cmocka_unit_test(a_regex_that_opens_with_a_run_gets_past_a_long_word),
        cmocka_unit_test(a_search_that_passes_a_limit_is_unknown_and_no_failure),
        cmocka_unit_test(bounds_pass_only_a_known_value),
        cmocka_unit_test(an_error_page_is_no_identity),
        cmocka_unit_test(a_list_may_be_written_in_many_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
