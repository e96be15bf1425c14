/* history.h: all that a report tells of a run, as a fold over its records. Pure. */
#pragma once

#include "report/phrase.h"
#include "report/progress.h"
#include "report/series.h"

enum {
    HISTORY_STEPS_MAX = 200, /* With more ordinary steps than this, the timeline has none. */
    HISTORY_CELL_SERIES_MAX = 12,
};

enum measure {
    MEASURE_SERVING,
    MEASURE_FLOOR,
    MEASURE_RATE, /* Admissions a minute, as allowed. */
    MEASURE_SHARE,
    MEASURE_STRAIN,
    MEASURE_THREADS_FREE,
    MEASURE_FDS_FREE,
    MEASURE_FINISHED,
    MEASURE_FORECAST, /* Hosts that the forecast had finished. */
    MEASURE_ERRORS,   /* Percent of real requests, in the worst cell at work. */
    MEASURE_COUNT,
};

enum moment_kind {
    MOMENT_RUN,      /* About the whole run or a cell. */
    MOMENT_OPERATOR, /* A start, a resume or an act. */
    MOMENT_PACE,
    MOMENT_SLOWDOWN,
    MOMENT_HOST,
    MOMENT_TROUBLE,
    MOMENT_STEP,
    MOMENT_KIND_COUNT,
};

struct moment {
    int64_t time_ms;
    enum moment_kind kind;
    const char *text;
};

struct host_history {
    int64_t began_ms; /* 0 if it never left the queue. */
    int64_t ended_ms;
    int64_t restarted_ms;
    int64_t warm_ms;
    uint32_t re_ejections;
    const char *evidence;    /* What was first found wrong with it, or NULL. */
    const char *hook_output; /* Of its last host_failed hook, or NULL. */
};

struct history {
    struct progress progress;
    struct host_history *hosts; /* By host_id. */
    struct moment *moments;
    size_t moment_count, moment_capacity;
    size_t of_kind[MOMENT_KIND_COUNT];
    struct series measures[MEASURE_COUNT];
    struct series *cell_serving; /* By cell_id; NULL for one cell, or too many. */
    int64_t waited_ms[WAIT_KIND_COUNT];
    bool has_unmeasured_sample;
    struct arena arena;
};

struct history *history_new(void);
struct journal_visitor history_visitor(struct history *history);
/* Before it is shown. More records may follow, and then another call. */
void history_complete(struct history *history);
/* Accepts NULL. */
void history_free(struct history *history);

extern const char *const measure_names[], *const moment_kind_names[];
