#include "engine/pacing/strain.h"

#include <math.h>

#include "base/units.h"
#include "engine/pacing/median.h"

static const double JITTER_MS = 3;
static const double FINE_JITTER_MS = 1;
static const double LEAST_BASELINE_MS = 10;
static const double LEAST_FINE_BASELINE_MS = 2;
enum { LEAST_SAMPLES = 5 };

static void add(struct latencies *latencies, double latency_ms, int64_t now_ms) {
    const uint32_t slot = latencies->count++ % LATENCY_SAMPLES;
    latencies->ms[slot] = (float)latency_ms;
    latencies->at_ms[slot] = now_ms;
}

struct summary {
    double median_ms;
    double error_ms; /* About how far chance may have moved the median. */
};

static struct summary summarize(const struct latencies *latencies, int64_t since_ms) {
    double values[LATENCY_SAMPLES];
    uint32_t count = 0;
    for (; count < count_min(latencies->count, LATENCY_SAMPLES); count++) {
        const uint32_t slot = (latencies->count - 1 - count) % LATENCY_SAMPLES;
        if (count >= LEAST_SAMPLES && latencies->at_ms[slot] < since_ms) break;
        values[count] = latencies->ms[slot];
    }
    if (count == 0) return (struct summary){0, 0};
    const double middle = median(values, count);
    return (struct summary){middle, (values[count * 3 / 4] - values[count / 4]) / sqrt(count)};
}

void strain_note_latency(struct strain_gauge *gauge, double latency_ms, bool is_serving,
                         bool is_at_rest, int64_t now_ms) {
    if (is_at_rest || gauge->at_rest.count == 0) add(&gauge->at_rest, latency_ms, now_ms);
    if (!is_serving) return;
    add(&gauge->serving, latency_ms, now_ms);
    if (gauge->serving.count % LATENCY_SAMPLES != 0) return;
    const struct summary lately = summarize(&gauge->serving, 0);
    const double at_most_ms = lately.median_ms + 2 * lately.error_ms;
    gauge->lowest_ms = gauge->lowest_ms > 0 ? fmin(gauge->lowest_ms, at_most_ms) : at_most_ms;
}

void strain_note_check_time(struct strain_gauge *gauge, double check_ms, bool is_at_rest) {
    gauge->check_ms = check_ms;
    if (is_at_rest) gauge->check_baseline_ms = check_ms;
}

void strain_rebase(struct strain_gauge *gauge, int64_t since_ms) {
    gauge->standing_ms = summarize(&gauge->serving, since_ms).median_ms;
    gauge->check_baseline_ms = gauge->check_ms;
}

static double rise(double latency_ms, double baseline_ms, double jitter_ms,
                   double least_baseline_ms) {
    return 1 + fmax(0, latency_ms - baseline_ms - jitter_ms) / fmax(baseline_ms, least_baseline_ms);
}

struct strain strain_measure(struct strain_gauge *gauge, int64_t since_ms) {
    const struct summary at_rest = summarize(&gauge->at_rest, 0);
    const struct summary now = summarize(&gauge->serving, since_ms);
    /* As more hosts share the fleet's own load, what it costs each of them falls. */
    if (gauge->standing_ms > 0)
        gauge->standing_ms = fmin(gauge->standing_ms, summarize(&gauge->serving, 0).median_ms);
    const double at_rest_ms =
        gauge->lowest_ms > 0 ? fmin(at_rest.median_ms, gauge->lowest_ms) : at_rest.median_ms;
    const double baseline_ms = fmax(gauge->standing_ms, at_rest_ms);
    const double noise_ms = fmin(at_rest.error_ms, baseline_ms) + now.error_ms;
    const double by_checks = rise(gauge->check_ms, fmax(gauge->check_baseline_ms, baseline_ms),
                                  JITTER_MS, LEAST_BASELINE_MS);
    return (struct strain){
        .level = fmax(by_checks, rise(now.median_ms, baseline_ms, fmax(JITTER_MS, noise_ms),
                                      LEAST_BASELINE_MS)),
        .ratio = fmax(by_checks, rise(now.median_ms, baseline_ms,
                                      fmax(FINE_JITTER_MS, 2 * noise_ms), LEAST_FINE_BASELINE_MS)),
    };
}

int64_t strain_last_sample_ms(const struct strain_gauge *gauge) {
    const struct latencies *serving = &gauge->serving;
    return serving->count > 0 ? serving->at_ms[(serving->count - 1) % LATENCY_SAMPLES] : 0;
}
