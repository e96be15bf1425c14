/* journal.h: a run's record, as JSON lines: a header, the hosts and cells, then facts. */
#pragma once

#include "model/fact.h"
#include "model/run.h"

enum { JOURNAL_FORMAT = 1 };

/* Who took charge of the run: written when it starts, and again at each resume. */
struct journal_controller {
    int64_t time_ms;
    const char *operator_name;
    const char *reason; /* May be NULL. */
    const char *machine;
    const char *plan_path;
    const char *plan_digest;
    struct text_list plan_lines; /* The plan's canonical form. */
    struct text_list overrides;  /* --set, less any that hold secrets. */
    /* As they stand from this resume on. The first controller's are in the header's setup. */
    int64_t finish_by_ms;
    bool adopts;
    bool aborts; /* It took the run up only to close it. */
};

struct journal_header {
    const char *run_id; /* Sorts by the time of the start. */
    const char *plan_name;
    struct journal_controller controller;
    struct run_setup setup;
    int64_t soak_ms;
    struct text_list labels_left_out; /* Hosts have these, but their records do not. */
};

struct journal_forecast {
    int64_t time_ms;
    int64_t p50_ms, p95_ms;
    const char *basis;
    const float *done_fraction; /* The median run's progress, at even steps from 0 to p50_ms. */
    size_t step_count;
};

/* Receives a journal's records in order, from a file or straight from a live run. Any may be NULL.
 * The header, with its fleet, lasts as long as the reader; the rest only during the call. */
struct journal_visitor {
    void *context;
    void (*started)(void *context, const struct journal_header *header);
    void (*resumed)(void *context, const struct journal_controller *controller);
    void (*forecast)(void *context, const struct journal_forecast *forecast);
    void (*fact)(void *context, const struct fact *fact);
};

/* Whether a run that ended so must still be resumed or aborted. */
static inline bool run_outcome_is_unfinished(enum run_outcome outcome) {
    return outcome == RUN_HALTED || outcome == RUN_INTERRUPTED;
}
