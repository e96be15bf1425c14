/* window.h: how many hosts may warm up at once against one metadata store.
 * When warm-ups slow down it halves the window, and keeps the change only if they speed up by about
 * as much: then the store was the bottleneck, and the narrower window costs nothing. Pure. */
#pragma once

#include <stdint.h>

#define WINDOW_OPEN UINT32_MAX
enum { WINDOW_SAMPLES_MAX = 31 };

/* Hosts are sampled as they begin, since those that finish first are the quick ones. */
struct window_sample {
    uint32_t host;
    int64_t began_ms;
    int64_t ended_ms; /* 0 while it warms up. */
};

struct window {
    uint32_t limit;      /* WINDOW_OPEN: only the batch binds. */
    uint32_t tried_from; /* The width before a narrowing that is on trial, or 0. */
    uint32_t crowd;      /* The most seen warming at once since the last change. */
    uint32_t too_wide;   /* A width that slowed warm-ups, or 0. */
    uint32_t count;
    double
        usual_ms;   /* A warm-up when the store is not the bottleneck; 0 until one has been seen. */
    double slow_ms; /* A warm-up before the narrowing on trial. */
    struct window_sample samples[WINDOW_SAMPLES_MAX];
};

/* warming is how many hosts are at it, this one included. */
void window_note_start(struct window *window, uint32_t host, uint32_t warming, int64_t now_ms);
/* The host's time will say nothing of the store. */
void window_forget(struct window *window, uint32_t host);
/* The host is warm. Returns the reason when the limit has changed, else NULL. */
const char *window_note_end(struct window *window, uint32_t host, int64_t now_ms, int64_t poll_ms);
