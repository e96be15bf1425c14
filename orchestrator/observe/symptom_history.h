/* symptom_history.h: what is remembered of one host from look to look, to tell its symptoms. Pure.
 * A zeroed history is empty and ready. */
#pragma once

#include "model/observation.h"
#include "observe/span.h"

/* Counters that only grow while one process lives. */
struct cpu_counters {
    bool has_time;
    double seconds; /* Of CPU time. */
    bool has_throttling;
    double throttled; /* Periods in which the quota ran out; or any count of throttling. */
    double periods;   /* All periods, or 0 where that is not known. */
};

/* What one look saw beyond its struct host_look. */
struct signs {
    bool timed_out;
    bool pleads_load;
    uint64_t error_hash; /* Of the first bad answer to a probe, or 0. */
    struct cpu_counters cpu;
    int64_t cpu_ms; /* When cpu was read, if before the look's end: a slow probe delays that. */
};

struct symptom_history {
    uint64_t error_hash;
    int64_t error_since_ms;
    uint32_t error_repeats;
    uint8_t recent_passes, recent_failures; /* A bit for each of the last looks. */
    bool has_progress;
    int64_t progress;
    struct cpu_counters cpu;
    int64_t cpu_ms;
    struct symptoms symptoms;
};

/* Takes in a bad answer to a probe. status is -1 when it had none. */
void signs_note_error(struct signs *signs, int status, struct span body, const char *problem);
/* Takes in a look, and returns the symptoms as they now stand. */
struct symptoms symptom_history_add(struct symptom_history *history, const struct host_look *look,
                                    const struct signs *signs, int64_t now_ms);
