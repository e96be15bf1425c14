/* pacer.h: decides when a cell may admit its next host. docs/pacing.md explains the law.
 * Pure: no I/O, clock or allocation. now_ms never decreases between calls. */
#pragma once

#include "engine/pacing/strain.h"
#include "model/run.h"
#include "model/settings.h"

enum { PACER_SLICES = 32 };

/* Levels and loads are admissions a soak; rates passed in and out are admissions a second. */
struct pacer {
    struct rate_settings limits;
    int64_t soak_ms;
    double level;    /* The most admissions in any one soak. */
    double growth;   /* Doublings of the level a soak, at the last review. */
    double ceiling;  /* A level that did harm, less a margin; 0 when none has. */
    double patience; /* Soaks to spend at the ceiling before trying whether it still holds. */
    double hint;     /* A level at which an earlier run settled, near the limit; or 0. */
    double
        shaky_load; /* The load at which a check last failed; 0 if none has, or load was not why. */
    double credit;  /* Admissions earned and not yet spent. */
    int64_t credit_ms;
    int64_t reviewed_ms;
    int64_t admitted_ms; /* The last admission, or 0. */
    uint32_t admissions, cuts;
    int64_t cut_ms;
    int64_t trouble_ms;
    uint32_t slices[PACER_SLICES]; /* Admissions of the last soak. */
    int64_t newest_slice;
    uint32_t load;          /* Their sum. */
    uint32_t held_load;     /* When the present hold began, or 0. */
    uint32_t strained_load; /* When strain last began a hold, or 0. */
    struct strain_gauge gauge;
    double strain;
    double calm_load; /* The load at which latency began to rise. */
    bool was_binding; /* At the last review. */
    bool is_calm;
    bool has_braked; /* Since it was last calm. */
    bool is_held;
    bool is_cut_in_doubt;
    bool has_reached_hint;
};

/* A change of the rate; reason is NULL when there was none. */
struct pacer_move {
    double from, to;
    const char *reason;
};

/* slots is how many hosts a healthy cell can have out at once, or 0 if it is not healthy. */
void pacer_init(struct pacer *pacer, const struct pace_settings *pace,
                const struct run_hints *hints, uint32_t slots);
/* Takes new limits, keeping what it has learnt. */
void pacer_tune(struct pacer *pacer, const struct pace_settings *pace);
/* Puts back a rate or ceiling from the journal. */
void pacer_restore_rate(struct pacer *pacer, double rate);
void pacer_restore_ceiling(struct pacer *pacer, double rate);

/* Drops the ceiling, and all else that it concluded from harm. */
void pacer_forget_harm(struct pacer *pacer);

/* A probe's latency, from a serving host or from one that is warm and waits. */
void pacer_note_latency(struct pacer *pacer, double latency_ms, bool is_serving, int64_t now_ms);
/* The mean time of the balancer's checks on serving hosts. */
void pacer_note_check_time(struct pacer *pacer, double check_ms);
/* A serving host has just failed a check or a probe, or clients see errors. */
void pacer_note_trouble(struct pacer *pacer, int64_t now_ms);
struct pacer_move pacer_note_re_ejection(struct pacer *pacer, int64_t now_ms);

/* Call at pacer_review_ms, or more often. is_binding says that a host waits for the pacer. */
struct pacer_move pacer_review(struct pacer *pacer, bool is_binding, int64_t now_ms);
int64_t pacer_review_ms(const struct pacer *pacer);
/* When the next admission is due at the present rate; TIME_NEVER while held. */
int64_t pacer_due_ms(const struct pacer *pacer);
void pacer_admit(struct pacer *pacer, int64_t now_ms);

double pacer_rate(const struct pacer *pacer); /* 0 while held. */
double pacer_ceiling(const struct pacer *pacer);
uint32_t pacer_recent_admissions(struct pacer *pacer, int64_t now_ms);
