/* seeds.c: holds made-up fleets to the rules, on every core.
 *   seeds FIRST LAST   counts the failures by kind, and prints the smallest example of each
 *   seeds SEED         prints that seed's scenario, cut down if it fails, and its trace
 *   seeds FILE         prints the trace of a scenario
 * With --clusters before them, the seeds are of clusters. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "base/file.h"
#include "tests/support/seeded.h"
#include "tests/support/trial.h"

enum { CALM_CLUSTER_ONE_IN = 5 };
enum { MOST_HOSTS = 200, FILE_BYTES_MAX = 1 << 20, SEEDS_LISTED = 8, EXIT_USAGE = 2 };
/* Cutting a scenario down plays it some hundreds of times. */
enum { SHRUNK_STEPS_MAX = 30000 };
/* A run that takes more is going round in circles. */
enum { STEPS_MAX = 10000000 };

struct failures {
    struct violation example;
    uint32_t count, seeds[SEEDS_LISTED];
    uint32_t smallest_seed;
    size_t smallest_records;
};

typedef void scenario_maker(uint32_t seed, struct text *out);

struct search {
    scenario_maker *make_scenario;
    atomic_uint_fast64_t next_seed;
    uint32_t last_seed;
    pthread_mutex_t mutex;
    struct failures *kinds;
    size_t kind_count, kind_capacity;
};

static _Thread_local char last_words[64];

/* An assertion in the engine ends the search, which must still name its seed. */
static void say_last_words(int signal_number) {
    (void)signal_number;
    if (write(STDERR_FILENO, last_words, strlen(last_words)) < 0) _exit(EXIT_FAILURE);
}

static struct trial *play_out(const char *scenario, uint64_t step_limit) {
    struct trial *trial = trial_new(scenario);
    trial->step_limit = step_limit;
    trial_run(trial);
    if (!trial->scenario.values.must_finish) trial_resume_twice(trial);
    if (trial->steps >= step_limit) checker_note_overrun(trial->checker);
    return trial;
}

static void make_fleet(uint32_t seed, struct text *out) {
    static const enum seeded_kind kinds[] = {
        SEEDED_CALM,   SEEDED_SHAPED,     SEEDED_STORMY,     SEEDED_STORMY,     SEEDED_STORMY,
        SEEDED_STORMY, SEEDED_MISLEADING, SEEDED_MISLEADING, SEEDED_MISLEADING, SEEDED_MISLEADING};
    seeded_scenario(seed, kinds[seed % COUNT_OF(kinds)], MOST_HOSTS, out);
}

static void make_cluster(uint32_t seed, struct text *out) {
    seeded_cluster(seed, seed % CALM_CLUSTER_ONE_IN != 0, out);
}

static void note_failure(struct search *search, uint32_t seed, const struct violation *verdict,
                         size_t records) {
    size_t index = 0;
    while (index < search->kind_count &&
           !text_equal(search->kinds[index].example.kind, verdict->kind))
        index++;
    if (index == search->kind_count) {
        search->kinds = memory_grow(search->kinds, &search->kind_capacity, ++search->kind_count,
                                    sizeof *search->kinds);
        search->kinds[index] = (struct failures){.smallest_records = SIZE_MAX};
    }
    struct failures *kind = &search->kinds[index];
    if (kind->count < SEEDS_LISTED) kind->seeds[kind->count] = seed;
    kind->count++;
    if (records >= kind->smallest_records) return;
    kind->example = *verdict;
    kind->smallest_seed = seed;
    kind->smallest_records = records;
}

static void *try_seeds(void *context) {
    struct search *search = context;
    struct text scenario = {0};
    for (uint64_t seed = search->next_seed++; seed <= search->last_seed;
         seed = search->next_seed++) {
        text_format(last_words, sizeof last_words, "That was seed %u.\n", (uint32_t)seed);
        text_clear(&scenario);
        search->make_scenario((uint32_t)seed, &scenario);
        struct trial *trial = play_out(text_string(&scenario), STEPS_MAX);

        const struct violation verdict = trial_verdict(trial);
        if (verdict.rule != RULE_NONE) {
            (void)fprintf(stderr, "Seed %u: %s\n", (uint32_t)seed, verdict.text);
            pthread_mutex_lock(&search->mutex);
            note_failure(search, (uint32_t)seed, &verdict, trial->record_count);
            pthread_mutex_unlock(&search->mutex);
        }
        trial_free(trial);
    }
    text_free(&scenario);
    return NULL;
}

/* Without these a run could take any time, or mean other hosts. */
static bool sets_the_scale(const char *line) {
    static const char *const keys[] = {
        "seed ",      "hosts ",      "cells ",          "time_limit ", "pace.soak ",
        "pace.poll ", "pace.sweep ", "pace.max_reads ", "pace.stall ", "network.timeout "};
    for (size_t index = 0; index < COUNT_OF(keys); index++) {
        if (text_starts_with(line, keys[index])) return true;
    }
    return false;
}

/* Without these a run may have good reason not to finish. */
static bool makes_it_possible(const char *line) {
    return text_starts_with(line, "mode ") || text_starts_with(line, "host ") ||
           text_starts_with(line, "pace.min_serving ") || text_starts_with(line, "warmup");
}

static bool fails_alike(const char *scenario, const struct trial *whole) {
    struct trial *trial = play_out(scenario, 2 * whole->steps + 1000);
    const bool is_alike = trial->steps < trial->step_limit &&
                          text_equal(trial_verdict(trial).kind, trial_verdict(whole).kind);
    trial_free(trial);
    return is_alike;
}

/* Drops each line that the failure does not need. */
static void shrink(struct text *scenario) {
    struct trial *whole = play_out(text_string(scenario), STEPS_MAX);
    const bool falls_short = trial_violation(whole)->rule == RULE_NONE;
    const bool is_worth_it = trial_verdict(whole).kind && whole->steps <= SHRUNK_STEPS_MAX;
    for (size_t length = SIZE_MAX; is_worth_it && scenario->length < length;) {
        length = scenario->length;
        for (size_t at = 0; at < scenario->length;) {
            const char *line = scenario->bytes + at, *rest = strchr(line, '\n') + 1;
            const bool is_needed = sets_the_scale(line) || (falls_short && makes_it_possible(line));
            struct text shorter = {0};
            text_add_bytes(&shorter, scenario->bytes, at);
            text_add(&shorter, rest);
            if (!is_needed && fails_alike(text_string(&shorter), whole)) {
                text_free(scenario);
                *scenario = shorter;
            } else {
                at += (size_t)(rest - line);
                text_free(&shorter);
            }
        }
    }
    trial_free(whole);
}

/* Several settings to a line, as a kept scenario has them. */
static void print_scenario(const char *scenario) {
    enum { COLUMNS = 100 };
    for (size_t column = 0; *scenario;) {
        const size_t length = strcspn(scenario, "\n");
        const bool fits = column + 2 + length <= COLUMNS;
        printf("%s%.*s", column == 0 ? "" : fits ? "; " : "\n", (int)length, scenario);
        column = column > 0 && fits ? column + 2 + length : length;
        scenario += length + 1;
    }
    printf("\n");
}

static void print_kind(scenario_maker *make_scenario, const struct failures *kind) {
    struct text scenario = {0};
    printf("\n# %u x %s: %s\n# Seed %u; also", kind->count, rule_names[kind->example.rule],
           kind->example.text, kind->smallest_seed);
    for (uint32_t index = 0; index < count_min(kind->count, SEEDS_LISTED); index++)
        printf(" %u", kind->seeds[index]);
    printf("\n");
    make_scenario(kind->smallest_seed, &scenario);
    shrink(&scenario);
    print_scenario(text_string(&scenario));
    text_free(&scenario);
}

static int search_seeds(scenario_maker *make_scenario, uint32_t first, uint32_t last) {
    struct search search = {.make_scenario = make_scenario,
                            .next_seed = first,
                            .last_seed = last,
                            .mutex = PTHREAD_MUTEX_INITIALIZER};
    const size_t cores = uv_available_parallelism();
    pthread_t *threads = memory_new(cores, sizeof *threads);
    size_t started = 0;
    while (started + 1 < cores && pthread_create(&threads[started], NULL, try_seeds, &search) == 0)
        started++;
    (void)try_seeds(&search);
    while (started > 0) pthread_join(threads[--started], NULL);
    uint32_t failed = 0;
    for (size_t index = 0; index < search.kind_count; index++) {
        failed += search.kinds[index].count;
        print_kind(make_scenario, &search.kinds[index]);
    }
    printf("\n%u of %u fleets broke a rule.\n", failed, last - first + 1);
    free(search.kinds);
    free(threads);
    return failed > 0;
}

static int print_trace(const char *scenario) {
    struct trial *trial = play_out(scenario, STEPS_MAX);
    struct text trace = {0};
    trial_trace(trial, getenv("FULL") != NULL, &trace);
    const struct violation verdict = trial_verdict(trial);
    printf("%s%s\n", text_string(&trace), verdict.kind ? verdict.text : "No rule was broken.");
    text_free(&trace);
    trial_free(trial);
    return verdict.rule != RULE_NONE;
}

static void print_seed(scenario_maker *make_scenario, uint32_t seed, struct text *scenario) {
    make_scenario(seed, scenario);
    shrink(scenario);
    print_scenario(text_string(scenario));
    printf("\n");
}

int main(int count, char **arguments) {
    struct error err;
    uint32_t first = 0, last = 0;
    (void)signal(SIGABRT, say_last_words);
    scenario_maker *make_scenario = make_fleet;
    if (count > 1 && text_equal(arguments[1], "--clusters")) {
        make_scenario = make_cluster;
        count--;
        arguments++;
    }
    const bool is_seed = count > 1 && count_parse(arguments[1], &first, &err) == 0;
    if (count == 3 && is_seed && count_parse(arguments[2], &last, &err) == 0 && first <= last)
        return search_seeds(make_scenario, first, last);
    if (count != 2) {
        (void)fputs("usage: seeds [--clusters] FIRST LAST | [--clusters] SEED | FILE\n", stderr);
        return EXIT_USAGE;
    }
    struct text scenario = {0};
    if (is_seed) {
        print_seed(make_scenario, first, &scenario);
    } else if (file_read_text(arguments[1], FILE_BYTES_MAX, &scenario, &err) != 0) {
        (void)fprintf(stderr, "%s\n", err.cause);
        return EXIT_USAGE;
    }
    const int status = print_trace(text_string(&scenario));
    text_free(&scenario);
    return status;
}
