#include "drill/faults.h"

#include "base/text.h"
#include "base/units.h"

enum fault_reach { REACH_ONCE, REACH_NEXT, REACH_ALWAYS, REACH_COUNT };
static const char *const span_names[REACH_COUNT] = {"once", "next", "always"};

static const struct {
    const char *name;
    const char *help;
    double strength;
    enum fault_reach fault_reach;
} kinds[FAULT_COUNT] = {
    [FAULT_FAKE_RESTART] = {"fake-restart", "a restart succeeds and does nothing", 1, REACH_ALWAYS},
    [FAULT_WRONG_MAP] = {"wrong-map", "the map has the right size and one wrong name", 1,
                         REACH_NEXT},
    [FAULT_NAN_METRIC] = {"nan-metric", "process_threads is NaN", 1, REACH_NEXT},
    [FAULT_LATCHED] = {"latched", "/work repeats one error; /health passes", 1, REACH_ONCE},
    [FAULT_IMPATIENT] = {"impatient", "starts latched unless a host of the first cell is warm", 1,
                         REACH_NEXT},
    [FAULT_STUCK] = {"stuck", "workers never finish a request", 1, REACH_ONCE},
    [FAULT_DIES] = {"dies", "exits N seconds (2) after each start, and starts again", 2,
                    REACH_NEXT},
    [FAULT_FD_LEAK] = {"fd-leak", "leaks N descriptors (20) a second", 20, REACH_NEXT},
    [FAULT_THREAD_LEAK] = {"thread-leak", "leaks N threads (5) a second", 5, REACH_NEXT},
    [FAULT_QUORUM] = {"quorum", "cannot warm up until N hosts (2) run", 2, REACH_NEXT},
    [FAULT_HEALTH_FAIL] = {"health-fail", "/health fails; /work passes", 1, REACH_ALWAYS},
    [FAULT_THROTTLED] = {"throttled", "wants a whole core, and a cgroup allows N% (3) of one", 3,
                         REACH_ALWAYS},
};

static int parse_detail(const char *word, double *strength, enum fault_reach *fault_reach,
                        struct error *err) {
    for (enum fault_reach each = 0; each < REACH_COUNT; each++) {
        if (!text_equal(word, span_names[each])) continue;
        *fault_reach = each;
        return 0;
    }
    if (number_parse(word, strength, err) == 0 && *strength > 0 && *strength <= 1e4) return 0;
    return error_set(err, ERROR_INPUT,
                     "give a number over 0 and up to 10000, or once, next or always",
                     "\"%s\" does not describe a fault", word);
}

int faults_apply(struct faults *faults, char *const *words, struct error *err) {
    size_t kind = 0;
    if (text_equal(words[0], "none")) {
        for (; kind < FAULT_COUNT; kind++) faults->now[kind] = faults->next[kind] = 0;
        return 0;
    }
    while (kind < FAULT_COUNT && !text_equal(kinds[kind].name, words[0])) kind++;
    if (kind == FAULT_COUNT)
        return error_set(err, ERROR_INPUT, "see relight-fleet --help", "no fault is called %s",
                         words[0]);
    double strength = kinds[kind].strength;
    enum fault_reach fault_reach = kinds[kind].fault_reach;
    for (char *const *word = words + 1; *word; word++)
        if (parse_detail(*word, &strength, &fault_reach, err) != 0) return -1;
    if (fault_reach != REACH_NEXT) faults->now[kind] = strength;
    if (fault_reach != REACH_ONCE) faults->next[kind] = strength;
    return 0;
}

void faults_describe(FILE *out) {
    for (size_t kind = 0; kind < FAULT_COUNT; kind++)
        (void)fprintf(out, "  %-13s %-7s %s\n", kinds[kind].name,
                      span_names[kinds[kind].fault_reach], kinds[kind].help);
}
