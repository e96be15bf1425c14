#include "tests/support/expect.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/names.h"

static struct trial *current;

int forget_trial(void **state) {
    (void)state;
    trial_free(current);
    current = NULL;
    return 0;
}

struct trial *prepare(const char *scenario) {
    trial_free(current);
    current = trial_new(scenario);
    return current;
}

void fail_with_trace(const struct trial *trial, const char *expected) {
    struct text trace = {0};
    trial_trace(trial, false, &trace);
    (void)fputs(text_string(&trace), stderr);
    text_free(&trace);
    fail_msg("expected %s", expected);
}

void expect_end(const struct trial *trial, enum run_outcome outcome, const char *reason) {
    if (trial_violation(trial)->rule != RULE_NONE) fail_with_trace(trial, "no broken rule");
    if (trial->result.outcome != outcome) fail_with_trace(trial, run_outcome_names[outcome]);
    if (!strstr(trial->result.reason, reason)) fail_with_trace(trial, reason);
}

struct trial *play(const char *scenario, enum run_outcome outcome, const char *reason) {
    struct trial *trial = prepare(scenario);
    trial_run(trial);
    expect_end(trial, outcome, reason);
    return trial;
}

struct matches {
    uint32_t count;
    int64_t first_ms, last_ms;
};

static struct matches search(const struct trial *trial, const char *part) {
    struct matches matches = {0, NEVER, NEVER};
    struct text trace = {0};
    trial_trace(trial, true, &trace);
    for (char *rest = trace.bytes; rest;) {
        const char *line = strsep(&rest, "\n");
        if (*line != '[' || !strstr(line, part)) continue;
        matches.last_ms = llround(strtod(line + 1, NULL) * MS_PER_SECOND);
        if (matches.count++ == 0) matches.first_ms = matches.last_ms;
    }
    text_free(&trace);
    return matches;
}

uint32_t count_lines(const struct trial *trial, const char *part) {
    return search(trial, part).count;
}
int64_t first_ms(const struct trial *trial, const char *part) {
    return search(trial, part).first_ms;
}
int64_t last_ms(const struct trial *trial, const char *part) { return search(trial, part).last_ms; }

size_t count_records_to(const struct trial *trial, const char *part) {
    struct trial earlier = *trial;
    for (earlier.record_count = 1; count_lines(&earlier, part) == 0; earlier.record_count++)
        assert_true(earlier.record_count < trial->record_count);
    return earlier.record_count;
}

struct trial *play_until_killed(const char *scenario, const char *part, bool is_late) {
    struct trial *trial = prepare(scenario);
    trial_run(trial);
    const size_t kill_at = count_records_to(trial, part);
    trial = prepare(scenario);
    trial->scenario.values.kill_at = (uint32_t)kill_at;
    trial->scenario.values.kills_late = is_late;
    trial_run(trial);
    EXPECT(trial, trial->kills == 1);
    return trial;
}

enum host_state state_of(const struct trial *trial, host_id host) {
    for (size_t index = trial->record_count; index-- > 0;) {
        const struct fact *fact = &trial->journal[index];
        if (fact->kind == FACT_TRANSITION && fact->host == host) return fact->transition.to;
    }
    return HOST_PENDING;
}

uint32_t count_hosts(const struct trial *trial, enum host_state state) {
    uint32_t count = 0;
    for (host_id id = 0; id < trial->world->host_count; id++) count += state_of(trial, id) == state;
    return count;
}

uint32_t most_at_once(const struct trial *trial, enum host_state first, enum host_state last) {
    uint32_t count = 0, most = 0;
    for (size_t index = 0; index < trial->record_count; index++) {
        const struct fact *fact = &trial->journal[index];
        if (fact->kind != FACT_TRANSITION) continue;
        count += fact->transition.to >= first && fact->transition.to <= last;
        count -= fact->transition.from >= first && fact->transition.from <= last;
        most = count_max(most, count);
    }
    return most;
}

bool each_restarted_once(const struct trial *trial) {
    for (host_id id = 0; id < trial->world->host_count; id++) {
        if (truth_of(trial, id)->restarts != 1) return false;
    }
    return true;
}
