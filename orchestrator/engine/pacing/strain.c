#include "engine/pacing/strain.h"

#include <math.h>

#include "base/units.h"
#include "engine/pacing/median.h"

/* What the controller's own scheduling, and a balancer's whole milliseconds, may add. */
static const double JITTER_MS = 2;
/* Noisy hosts are judged on as many samples as bring chance down to about this much. */
static const double PRECISION = 0.12;
/* Noise is forgotten only past what a lull in it could explain: its square, and this much more. */
static const double LULL = 1.5;
enum { LEAST_SAMPLES = 5 };

static void add(struct latencies *latencies, double latency_ms, int64_t now_ms) {
    const uint32_t slot = latencies->count++ % LATENCY_SAMPLES;
    latencies->ms[slot] = (float)latency_ms;
    latencies->at_ms[slot] = now_ms;
}

/* Of the samples since since_ms, or of the last few if those are fewer. */
static struct latency summarize(const struct latencies *latencies, int64_t since_ms, double few) {
    double values[LATENCY_SAMPLES];
    uint32_t count = 0;
    for (; count < count_min(latencies->count, LATENCY_SAMPLES); count++) {
        const uint32_t slot = (latencies->count - 1 - count) % LATENCY_SAMPLES;
        if (count >= few && latencies->at_ms[slot] < since_ms) break;
        values[count] = latencies->ms[slot];
    }
    const double middle = median(values, count);
    return (struct latency){middle, middle > 0 ? values[(count - 1) * 4 / 5] / middle : 1, count};
}

/* The factor by which chance may have moved a quantile of so many samples. */
static double chance(double spread, uint32_t samples) {
    return pow(spread, sqrt(3.0 / count_max(1, samples)));
}

static double samples_needed(struct latency rest) {
    return fmax(LEAST_SAMPLES, pow(log(rest.spread) / PRECISION, 2));
}

/* By the last few rounds. Of a long run's many, one is quiet by chance: so one round's lull counts
 * only until the next, and noise is forgotten for good only after LULL_ROUNDS. */
static double most_noise(const struct strain_gauge *gauge, uint32_t rounds) {
    double widest = 0;
    for (uint32_t round = 0; round < rounds; round++) {
        if (gauge->lately_spreads[round] == 0) return INFINITY;
        widest = fmax(widest, gauge->lately_spreads[round]);
    }
    return LULL * widest * widest;
}

void strain_note_latency(struct strain_gauge *gauge, double latency_ms, bool is_serving,
                         bool is_early, int64_t now_ms) {
    if (is_early || gauge->early.count < LEAST_SAMPLES) {
        add(&gauge->early, latency_ms, now_ms);
        gauge->at_rest = summarize(&gauge->early, 0, 0);
    }
    if (!is_serving) return;
    add(&gauge->serving, latency_ms, now_ms);
    if (is_early || gauge->serving.count % LATENCY_SAMPLES != 0) return;
    /* Rest may have been measured in a bad moment, or while a few hosts bore all the traffic. */
    const struct latency lately = summarize(&gauge->serving, 0, 0);
    struct latency *rest = &gauge->at_rest;
    for (uint32_t ago = LULL_ROUNDS - 1; ago > 0; ago--)
        gauge->lately_spreads[ago] = gauge->lately_spreads[ago - 1];
    gauge->lately_spreads[0] = lately.spread;
    rest->spread = fmin(rest->spread, most_noise(gauge, LULL_ROUNDS));
    const double error = chance(fmax(lately.spread, rest->spread), lately.samples);
    rest->median_ms = fmin(rest->median_ms, lately.median_ms * error * error);
}

/* Checks are taken to be as noisy as probes. */
void strain_note_check_time(struct strain_gauge *gauge, double check_ms, uint32_t hosts) {
    const struct latency rest = gauge->at_rest;
    if (rest.samples < LEAST_SAMPLES) return;
    const double error = chance(rest.spread, hosts), most_ms = fmax(1, check_ms) * error * error;
    gauge->check_ms = check_ms / error;
    if (gauge->check_at_rest_ms == 0 || most_ms < gauge->check_at_rest_ms)
        gauge->check_at_rest_ms = most_ms;
}

/* A few samples may lie close together by chance, so what is known of the noise is kept. */
void strain_rebase(struct strain_gauge *gauge, int64_t since_ms) {
    const struct latency before = gauge->at_rest;
    if (gauge->serving.count > 0) {
        struct latency *rest = &gauge->at_rest;
        *rest = summarize(&gauge->serving, since_ms, samples_needed(before));
        rest->spread = fmax(rest->spread, before.spread);
    }
    gauge->check_at_rest_ms = gauge->check_ms;
}

/* Jitter is taken off as errors add, so that it hides a small rise and hardly lessens a great one.
 */
static double rise(double now_ms, double at_rest_ms) {
    const double excess_ms = now_ms - at_rest_ms;
    if (at_rest_ms <= 0 || excess_ms <= JITTER_MS) return 1;
    return 1 + sqrt(excess_ms * excess_ms - JITTER_MS * JITTER_MS) / at_rest_ms;
}

struct strain strain_measure(const struct strain_gauge *gauge, int64_t since_ms) {
    struct latency rest = gauge->at_rest;
    rest.spread = fmin(rest.spread, most_noise(gauge, 1));
    const struct latency now = summarize(&gauge->serving, since_ms, samples_needed(rest));
    const double error = chance(rest.spread, now.samples) * chance(rest.spread, rest.samples);
    const double by_median = rise(now.median_ms, rest.median_ms);
    const double by_slowest = rise(now.median_ms * now.spread, rest.median_ms * rest.spread);
    const double by_checks = rise(gauge->check_ms, fmax(gauge->check_at_rest_ms, rest.median_ms));
    if (rest.samples < LEAST_SAMPLES) return (struct strain){by_checks, by_checks};
    const double sure = fmax(by_checks, fmax(by_median, by_slowest) / error);
    return (struct strain){.seen = fmax(by_checks, by_median), .sure = sure};
}

int64_t strain_last_sample_ms(const struct strain_gauge *gauge) {
    const struct latencies *serving = &gauge->serving;
    return serving->count > 0 ? serving->at_ms[(serving->count - 1) % LATENCY_SAMPLES] : 0;
}
