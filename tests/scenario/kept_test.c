/* Each scenario in tests/scenario/kept is a fleet that is hard on some rule. It must keep them all,
 * also when it is resumed. */
#include <glob.h>

#include "base/file.h"
#include "tests/support/expect.h"

enum { FILE_BYTES_MAX = 1 << 20 };

static void each_kept_scenario_keeps_every_rule(void **state) {
    (void)state;
    glob_t found;
    assert_int_equal(glob("tests/scenario/kept/*.scenario", 0, NULL, &found), 0);
    for (size_t index = 0; index < found.gl_pathc; index++) {
        struct text scenario = {0};
        struct error err;
        if (file_read_text(found.gl_pathv[index], FILE_BYTES_MAX, &scenario, &err) != 0)
            fail_msg("%s", err.cause);
        struct trial *trial = prepare(text_string(&scenario));
        text_free(&scenario);
        trial_run(trial);
        trial_resume_twice(trial);
        if (trial_verdict(trial).rule != RULE_NONE) fail_with_trace(trial, found.gl_pathv[index]);
    }
    globfree(&found);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_kept_scenario_keeps_every_rule)};
    return cmocka_run_group_tests(tests, NULL, forget_trial);
}
