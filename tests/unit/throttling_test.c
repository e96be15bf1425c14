#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "observe/symptom_history.h"

static struct symptoms look(struct symptom_history *history, double throttled, int64_t read_ms,
                            int64_t ended_ms) {
    struct signs signs = {.cpu = {.has_throttling = true, .throttled = throttled},
                          .cpu_ms = read_ms};
    return symptom_history_add(history, &(struct host_look){0}, &signs, ended_ms);
}

static void a_slow_probe_does_not_hide_throttling(void **state) {
    (void)state;
    struct symptom_history history = {0};
    assert_false(look(&history, 0, 5000, 5950).knows_throttling);
    assert_true(look(&history, 10, 6000, 6050).is_throttled);
}

static void counters_read_close_together_tell_nothing(void **state) {
    (void)state;
    struct symptom_history history = {0};
    (void)look(&history, 0, 5000, 5010);
    assert_false(look(&history, 0, 5050, 6050).knows_throttling);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_probe_does_not_hide_throttling),
        cmocka_unit_test(counters_read_close_together_tell_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
