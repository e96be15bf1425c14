#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "observe/metric.h"
#include "observe/proc.h"

#define SAMPLES "../shared/samples/"

static struct span sample(const char *name, struct text *holder) {
    char path[128];
    struct error err;
    text_format(path, sizeof path, SAMPLES "%s", name);
    text_clear(holder);
    if (file_read(path, 1 << 20, holder, &err) != 0) fail_msg("%s", err.cause);
    return (struct span){holder->bytes, holder->length};
}

static void need_samples(void) {
    if (access(SAMPLES, R_OK) == 0) return;
    print_message("the sample files are not at " SAMPLES "\n");
    skip();
}

static void captured_proc_files_give_their_figures(void **state) {
    (void)state;
    need_samples();
    struct text holder = {0};
    struct proc_stat stat;
    double value = 0;
    assert_true(proc_parse_stat(sample("proc/584/stat", &holder), &stat) && stat.threads == 1);
    assert_true(proc_parse_stat(sample("proc/26232/stat", &holder), &stat) && stat.threads == 1);
    assert_true(proc_parse_field(sample("proc/26235/status", &holder), "Threads:", &value) &&
                value == 51);
    struct span limits = sample("proc/26231/limits", &holder);
    assert_true(proc_parse_field(limits, "Max open files", &value) && value == 2048);
    assert_true(proc_parse_field(limits, "Max processes", &value) && value == 62898);
    assert_true(proc_parse_field(limits, "Max locked memory", &value) && isinf(value));
    text_free(&holder);
}

static void captured_openmetrics_pages_give_their_values(void **state) {
    (void)state;
    need_samples();
    const struct {
        const char *file, *selector;
        double value;
    } cases[] = {
        {"counter_exemplars", "a_total", 0},
        {"empty_brackets", "a_total", 1},
        {"empty_label", "a_total{foo=\"\"}", 2},
        {"escaping", "a_total{foo=\"b\\\"a\\nr\"}", 1},
        {"escaping", "a_total{foo=\"b\\\\a\\\\z # \"}", 4},
        {"exemplars_with_hash_in_label_values", "a_bucket{le=\"+Inf\"}", 3},
        {"float_gauge", "a", 1.2},
        {"hash_in_label_value", "a_total{foo=\"} foo # bar # \"}", 1},
        {"label_escaping", "a3_total{bar=\"baz\"}", 1},
        {"label_escaping", "a9_total{bar=\"baz\"}", 1},
        {"labels_and_infinite", "a{foo=\"baz\"}", -INFINITY},
        {"labels_with_curly_braces", "a_total{bar=\"b{a}z\"}", 1},
        {"leading_zeros_simple_gauge", "a", 1},
        {"nan_gauge", "a", NAN},
        {"no_metadata", "a", 1},
        {"no_newline_after_eof", "a", 1},
        {"timestamps", "a_total{foo=\"4\"}", 1},
        {"timestamps", "b_total", 2},
        {"uint64_counter", "a_total", 0x1p63},
    };
    struct text holder = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char name[96];
        struct span text;
        struct problem problem;
        double value = 0;
        text_format(name, sizeof name, "metrics/openmetrics/%s.txt", cases[i].file);
        if (metric_find(sample(name, &holder), cases[i].selector, &text, &problem) != METRIC_FOUND)
            fail_msg("%s: %s", name, problem.text);
        assert_true(span_number(text, &value));
        assert_true(value == cases[i].value || (isnan(value) && isnan(cases[i].value)));
    }
    text_free(&holder);
}

static void every_spelling_of_no_limit_is_infinite(void **state) {
    (void)state;
    const char *none[] = {
        "unlimited",           "max", "infinity", "-1", "+Inf", "9.223372036854776e+18",
        "18446744073709551615"};
    const char *bad[] = {"", "NaN", "-2", "-Inf", "many"};
    double limit = 0;
    for (size_t i = 0; i < COUNT_OF(none); i++)
        assert_true(limit_parse(span_of(none[i]), &limit) && isinf(limit));
    for (size_t i = 0; i < COUNT_OF(bad); i++) assert_false(limit_parse(span_of(bad[i]), &limit));
}

static void a_report_cut_short_anywhere_is_unknown(void **state) {
    (void)state;
    const char report[] =
        "==> ./relight/stat <==\n7 (\n==> ./x <==\n) S 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 9\n"
        "==> ./relight/family <==\n7/limits:Max open files 20 30\n"
        "==> ./proc/sys/fs/file-nr <==\n5 0 900\n"
        "==> ./relight/fds <==\n12 7/fd\n==> ./relight/end <==\n";
    for (size_t length = 1; length < sizeof report; length++) {
        char *copy = memcpy(memory_new(length, 1), report, length);
        struct gauge gauges[RESOURCE_COUNT] = {0};
        proc_read((struct span){copy, length}, (struct amount){0}, gauges,
                  &(struct cpu_counters){0});
        struct resource_use fds = gauge_result(&gauges[RESOURCE_FDS]);
        assert_true(length == strlen(report) ? fds.room == 8 : fds.verdict == VERDICT_UNKNOWN);
        assert_int_equal(gauge_result(&gauges[RESOURCE_THREADS]).verdict, VERDICT_UNKNOWN);
        free(copy);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(captured_proc_files_give_their_figures),
        cmocka_unit_test(captured_openmetrics_pages_give_their_values),
        cmocka_unit_test(every_spelling_of_no_limit_is_infinite),
        cmocka_unit_test(a_report_cut_short_anywhere_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
