#include "engine/pacing/window.h"

#include <math.h>

#include "base/units.h"
#include "engine/pacing/median.h"

enum { LEAST_SAMPLES = 7 };
static const double SLOW_FACTOR = 2;
static const double BRISK_FACTOR = 1.25;
/* Half as many at once bring as many hosts back only if each takes half as long. */
static const double HELPED_FACTOR = 0.55;
/* The standard error of a median, in steps from the lower quartile to it, for one sample. */
static const double MEDIAN_ERROR = 1.86;

static uint32_t samples_wanted(const struct window *window) {
    return count_max(LEAST_SAMPLES, count_min(window->crowd, WINDOW_SAMPLES_MAX));
}

static struct window_sample *find_unfinished(struct window *window, uint32_t host) {
    for (uint32_t index = 0; index < window->count; index++) {
        struct window_sample *sample = &window->samples[index];
        if (sample->host == host && sample->ended_ms == 0) return sample;
    }
    return NULL;
}

void window_note_start(struct window *window, uint32_t host, uint32_t warming, int64_t now_ms) {
    window->crowd = count_max(window->crowd, warming);
    if (window->count < samples_wanted(window))
        window->samples[window->count++] = (struct window_sample){host, now_ms, 0};
}

void window_forget(struct window *window, uint32_t host) {
    struct window_sample *sample = find_unfinished(window, host);
    if (sample) *sample = window->samples[--window->count];
}

struct estimate {
    double median_ms; /* 0 while hosts that are still warming up could move it. */
    double error;     /* The factor by which chance may have moved it. */
};

static struct estimate estimate(const struct window *window, int64_t now_ms) {
    double took_ms[WINDOW_SAMPLES_MAX], youngest_ms = INFINITY;
    if (window->count < LEAST_SAMPLES) return (struct estimate){0};
    for (uint32_t index = 0; index < window->count; index++) {
        const struct window_sample *sample = &window->samples[index];
        const bool has_ended = sample->ended_ms > 0;
        took_ms[index] =
            (double)ms_max(1, (has_ended ? sample->ended_ms : now_ms) - sample->began_ms);
        if (!has_ended) youngest_ms = fmin(youngest_ms, took_ms[index]);
    }
    const double median_ms = median(took_ms, window->count);
    if (youngest_ms <= median_ms) return (struct estimate){0};
    const double step = median_ms / took_ms[window->count / 4];
    return (struct estimate){median_ms, pow(step, MEDIAN_ERROR / sqrt(window->count))};
}

static const char *change(struct window *window, uint32_t limit, const char *reason) {
    window->limit = limit;
    window->crowd = 0;
    return reason;
}

static const char *steer(struct window *window, struct estimate typical, double noise_ms) {
    const double at_most_ms = typical.median_ms * typical.error * typical.error;
    const uint32_t tried_from = window->tried_from;
    window->tried_from = 0;
    window->usual_ms = window->usual_ms > 0 ? fmin(window->usual_ms, at_most_ms) : at_most_ms;
    if (tried_from > 0 && typical.median_ms > window->slow_ms * HELPED_FACTOR) {
        window->usual_ms = window->slow_ms;
        return change(window, window->too_wide > 0 ? tried_from : WINDOW_OPEN,
                      "fewer at once did not speed warm-ups up");
    }
    if (tried_from > 0) window->too_wide = tried_from;

    const uint32_t width = count_min(window->limit, window->crowd);
    const double at_least_ms = typical.median_ms / typical.error;
    if (at_least_ms > window->usual_ms * SLOW_FACTOR + noise_ms && width > 1) {
        window->tried_from = width;
        window->slow_ms = typical.median_ms;
        return change(window, (width + 1) / 2, "warm-ups have slowed down");
    }
    if (at_least_ms <= window->usual_ms * BRISK_FACTOR + noise_ms && width == window->limit) {
        const uint32_t wider = window->limit + count_max(1, window->limit / 4);
        return change(window, wider, "warm-ups are brisk again");
    }
    return NULL;
}

const char *window_note_end(struct window *window, uint32_t host, int64_t now_ms, int64_t poll_ms) {
    struct window_sample *sample = find_unfinished(window, host);
    if (sample) sample->ended_ms = now_ms;
    /* A canary has the store to itself, as no later host may. */
    if (sample && window->usual_ms == 0 && window->count < LEAST_SAMPLES)
        window->usual_ms = (double)ms_max(1, now_ms - sample->began_ms);
    const struct estimate typical = estimate(window, now_ms);
    if (typical.median_ms == 0) return NULL;
    window->count = 0;
    return steer(window, typical, 2 * (double)poll_ms);
}
