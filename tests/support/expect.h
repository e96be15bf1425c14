/* expect.h: what scenario tests have in common. A failure shows the trial's trace. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/support/trial.h"

/* Each trial lasts until the next one is made. */
struct trial *prepare(const char *scenario);
/* Runs the scenario, and fails the test if it breaks a rule or ends otherwise. reason is a part of
 * the reason that the run must give. */
struct trial *play(const char *scenario, enum run_outcome outcome, const char *reason);
/* Plays the scenario, but kills the controller right after the first record that holds part. */
struct trial *play_until_killed(const char *scenario, const char *part, bool is_late);
void expect_end(const struct trial *trial, enum run_outcome outcome, const char *reason);
/* A group teardown. */
int forget_trial(void **state);

#define EXPECT(trial, condition) ((condition) ? (void)0 : fail_with_trace(trial, #condition))
void fail_with_trace(const struct trial *trial, const char *expected);

#define NEVER INT64_C(-1)
/* These search the lines of the full trace, such as "h3 -> failed: ...", for ones that hold part.
 */
uint32_t count_lines(const struct trial *trial, const char *part);
/* How many records there are up to the first of them, and with it. */
size_t count_records_to(const struct trial *trial, const char *part);
/* The time of the first or last of them, from the start; or NEVER. */
int64_t first_ms(const struct trial *trial, const char *part);
int64_t last_ms(const struct trial *trial, const char *part);

enum host_state state_of(const struct trial *trial, host_id host);
uint32_t count_hosts(const struct trial *trial, enum host_state state);
/* The most hosts at any one time that were in a state from first to last. */
uint32_t most_at_once(const struct trial *trial, enum host_state first, enum host_state last);
bool each_restarted_once(const struct trial *trial);

static inline const struct world_host *truth_of(const struct trial *trial, host_id host) {
    return &trial->world->hosts[host];
}
