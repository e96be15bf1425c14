/* strain.h: how many times as long as at rest the serving hosts of a cell take to answer.
 * Pure: no I/O, clock or allocation. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LATENCY_SAMPLES = 31, LULL_ROUNDS = 3 };

struct latencies {
    float ms[LATENCY_SAMPLES];
    int64_t at_ms[LATENCY_SAMPLES];
    uint32_t count; /* Ever added; the newest is at (count - 1) % LATENCY_SAMPLES. */
};

struct latency {
    double median_ms;
    double spread; /* The 80th percentile over the median. */
    uint32_t samples;
};

/* A zeroed gauge is ready. */
struct strain_gauge {
    struct latencies early, serving;
    struct latency at_rest;
    double lately_spreads[LULL_ROUNDS]; /* Of rounds of LATENCY_SAMPLES, newest first; or 0. */
    double check_ms, check_at_rest_ms;
};

/* Each is at least 1. */
struct strain {
    double seen; /* By the checks or the median probe, as measured. */
    double sure; /* By any sign, less what noise could explain. */
};

/* is_early: the run has done too little to have caused any of it. */
void strain_note_latency(struct strain_gauge *gauge, double latency_ms, bool is_serving,
                         bool is_early, int64_t now_ms);
/* The mean of the balancer's last checks on so many hosts. */
void strain_note_check_time(struct strain_gauge *gauge, double check_ms, uint32_t hosts);
/* Takes the present latency as the resting one. */
void strain_rebase(struct strain_gauge *gauge, int64_t since_ms);
/* From the samples since since_ms, or the last few if those are fewer. */
struct strain strain_measure(const struct strain_gauge *gauge, int64_t since_ms);
/* When a serving host last answered, or 0. */
int64_t strain_last_sample_ms(const struct strain_gauge *gauge);
