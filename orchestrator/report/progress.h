/* progress.h: where a run stands, as a fold over its records. Pure: no I/O or clock.
 * A record costs O(1), and nothing here scans the hosts unless it says so. */
#pragma once

#include "base/text.h"
#include "journal/journal.h"
#include "model/cluster.h"

enum { WARNINGS_MAX = 64 };

struct host_progress {
    enum host_state state;
    enum absence absence;
    uint32_t attempts; /* Restarts or stops that ran, or may have. */
    char *problem;     /* Why it failed or was skipped, or NULL. */
    bool is_in_order;
    bool is_stuck; /* It waits out a call that may never have been made. */
};

struct cell_progress {
    bool has_sample;
    struct sample sample; /* The last. Before the first, only its floor is set. */
    uint32_t pending;     /* Selected hosts in that state. */
    uint32_t to_do;       /* Those of them that the run means to touch. */
    uint32_t lowest_serving;
    uint32_t share_percent;
    bool is_active;
};

/* Other automation that is off, or may be. */
struct suspended {
    char *name;
    char *value; /* To restore, or NULL. */
};

/* A zeroed progress is ready. It borrows the header, which only progress_free can do without. */
struct progress {
    const struct journal_header *header; /* NULL until the run has started. */
    struct host_progress *hosts;         /* By host_id. */
    struct cell_progress *cells;         /* By cell_id. */
    uint32_t host_count;
    uint32_t selected;
    uint32_t in_state[HOST_STATE_COUNT]; /* Of the selected hosts. */
    uint32_t to_do;                      /* Pending hosts that the run means to touch. */
    uint32_t re_ejections;
    uint32_t resumes;
    uint32_t stuck;
    int64_t stuck_until_ms;

    /* Of a cluster; else NULL. */
    struct member_view *members; /* By host_id. */
    host_id *restart_order;      /* Each host once. */
    uint32_t restart_count;
    struct arena group_names;

    int64_t last_ms;      /* Of the last record. */
    int64_t idle_ms;      /* Spent paused, or between an end or a crash and its resume. */
    int64_t paused_at_ms; /* 0 unless paused. */
    bool awaits_resume;   /* A pause that nobody has ended, which outlives its controller. */
    char *operator_name;  /* Who is in charge now, and where. */
    char *machine;
    enum wait_kind waiting;
    char *waiting_reason;

    int64_t forecast_p50_ms, forecast_p95_ms; /* The run's first forecast; 0 with none. */
    float *forecast_curve;
    size_t forecast_steps;

    struct suspended *suspended;
    size_t suspended_count, suspended_capacity;

    char *warnings[WARNINGS_MAX]; /* The first, each once. */
    size_t warning_count;

    bool has_ended;
    enum run_outcome outcome;
    char *end_reason;
    char *advice;
};

struct journal_visitor progress_visitor(struct progress *progress);
void progress_free(struct progress *progress);

/* Hosts that are done, failed or skipped; and those with all that are under way or to come. */
uint32_t progress_finished(const struct progress *progress);
uint32_t progress_total(const struct progress *progress);
/* From the start until now_ms, or until the end; and the same less the time spent idle. */
int64_t progress_elapsed_ms(const struct progress *progress, int64_t now_ms);
int64_t progress_worked_ms(const struct progress *progress, int64_t now_ms);
/* How much longer than its p50 the run worked. NaN unless it had a forecast and got to its end. */
double progress_forecast_error_percent(const struct progress *progress);
/* Scans the forecast's steps. The forecast, corrected by the pace so far and by any call that is
 * being waited out; -1 while there is nothing to go on. */
int64_t progress_left_ms(const struct progress *progress, int64_t now_ms);

uint32_t progress_in_flight(const struct progress *progress);
bool host_state_is_in_flight(enum host_state state);

/* Each selected host is in exactly one of the first four, or until the run ends may be in flight
 * instead. The rest overlap them. */
enum host_group {
    GROUP_DONE,
    GROUP_FAILED, /* Also one caught mid-way by the end, after its restart was attempted. */
    GROUP_SKIPPED,
    GROUP_UNTOUCHED,
    GROUP_OUT_OF_SERVICE, /* The next three together. */
    GROUP_HELD,
    GROUP_FOREIGN,
    GROUP_RETIRED,
    GROUP_IN_FLIGHT,
    GROUP_COUNT,
};

bool progress_host_is(const struct progress *progress, host_id host, enum host_group group);
/* Scans the hosts. Adds the group as a folded set, and returns its size. out may be NULL. */
uint32_t progress_fold_group(const struct progress *progress, enum host_group group,
                             struct text *out);
/* Scans the hosts. The caller frees the list's items, but not the names in it. */
struct text_list progress_list_group(const struct progress *progress, enum host_group group);
