/* strain.h: how hard the serving hosts of a cell are pressed, from how much slower they answer than
 * at rest. 1 is calm. Pure: no I/O, clock or allocation. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LATENCY_SAMPLES = 31 };

struct latencies {
    float ms[LATENCY_SAMPLES];
    int64_t at_ms[LATENCY_SAMPLES];
    uint32_t count; /* Ever added; the newest is at (count - 1) % LATENCY_SAMPLES. */
};

/* A zeroed gauge is ready. */
struct strain_gauge {
    struct latencies at_rest, serving;
    double standing_ms; /* Latency that the fleet's own load causes, where that is more than at
                           rest. */
    double
        lowest_ms; /* Of the serving hosts, which bounds a baseline taken in a bad moment; or 0. */
    double check_ms, check_baseline_ms;
};

struct strain {
    double level;
    /* Latency over its baseline as a plain ratio, with only the noise taken off. It moves sooner
     * than level on hosts that answer in a few milliseconds. */
    double ratio;
};

/* is_at_rest: too few hosts have been admitted lately to have caused any of it. */
void strain_note_latency(struct strain_gauge *gauge, double latency_ms, bool is_serving,
                         bool is_at_rest, int64_t now_ms);
void strain_note_check_time(struct strain_gauge *gauge, double check_ms, bool is_at_rest);
/* Takes the present latency as the calm one. */
void strain_rebase(struct strain_gauge *gauge, int64_t since_ms);
/* From the samples since since_ms, or the last few if those are fewer. */
struct strain strain_measure(struct strain_gauge *gauge, int64_t since_ms);
/* When a serving host last answered, or 0. */
int64_t strain_last_sample_ms(const struct strain_gauge *gauge);
