/* pacer.h: decides when a cell may start its next host, and when it may admit one.
 * docs/reference/pacing.md explains the law. Pure: no I/O, clock or allocation. now_ms never
 * decreases between calls. */
#pragma once

#include "engine/pacing/strain.h"
#include "engine/pacing/turns.h"
#include "model/run.h"
#include "model/settings.h"

enum paced { PACED_ADMISSIONS, PACED_STARTS, PACED_COUNT };

/* What the pressure readings that slow one thing say together. Zeroed: there are none. */
struct pressure {
    enum { PRESSURE_NONE, PRESSURE_KNOWN, PRESSURE_UNKNOWN } state;
    double fraction; /* Of its limit, for the highest as last read. */
};

/* Levels are turns a soak; rates passed in and out are turns a second. */
struct throttle {
    double level;
    double ceiling; /* A level that did harm, less a margin; 0 when none has. */
    double credit;  /* Turns earned and not yet taken. */
    struct turns turns;
    uint32_t most_load; /* Turns in a soak, since the last harm. */
    struct pressure pressure;
    bool is_held;
    int64_t held_ms; /* When it last was, for more than a spike. */
    int64_t calm_ms; /* When its utilisation was last at the target or under it. */
};

/* Signs of harm that follow each other closely, and so come from one overshoot. */
struct burst {
    enum { BURST_OVER, BURST_OF_FAILURES, BURST_OF_EJECTIONS } kind;
    int64_t sign_ms, cut_ms; /* The last of each. */
};

struct pacer {
    struct rate_settings limits;
    int64_t soak_ms, now_ms, reviewed_ms;
    struct throttle throttles[PACED_COUNT];
    struct strain_gauge gauge;
    struct strain strain;
    struct burst burst;
    uint32_t admissions, starts;
    uint32_t unwarned_falls; /* Re-ejections that neither latency nor pressure foretold. */
    bool is_fitful;          /* Latency has spiked for reasons of its own. */
    bool has_queue;          /* Of warm hosts, since the last review. */
};

/* A change of the rate of admissions; reason is NULL when there was none. */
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
/* Leaves it one part in so many of its pace, and its first turn after those of lower rank. */
void pacer_share(struct pacer *pacer, uint32_t sharers, uint32_t rank, int64_t now_ms);
void pacer_forget_harm(struct pacer *pacer);

/* A probe's latency, from a serving host or from one that is warm and waits. */
void pacer_note_latency(struct pacer *pacer, double latency_ms, bool is_serving, int64_t now_ms);
/* The mean time of the balancer's checks on so many serving hosts. */
void pacer_note_check_time(struct pacer *pacer, double check_ms, uint32_t hosts);
void pacer_note_pressure(struct pacer *pacer, enum paced paced, struct pressure pressure);
/* A serving host has just failed a check or a probe, or clients see errors. */
void pacer_note_trouble(struct pacer *pacer, int64_t now_ms);
struct pacer_move pacer_note_re_ejection(struct pacer *pacer, int64_t now_ms);

/* Call at pacer_review_ms, and before each turn. has_queue: a warm host waits for the pacer. */
struct pacer_move pacer_review(struct pacer *pacer, bool has_queue, int64_t now_ms);
int64_t pacer_review_ms(const struct pacer *pacer);
/* When the next turn is due at the present rate; TIME_NEVER while held. */
int64_t pacer_due_ms(const struct pacer *pacer, enum paced paced);
void pacer_take_turn(struct pacer *pacer, enum paced paced, int64_t now_ms);
bool pacer_is_held(const struct pacer *pacer, enum paced paced);
double pacer_unheld_rate(const struct pacer *pacer, enum paced paced);

/* Of admissions. */
double pacer_rate(const struct pacer *pacer); /* 0 while held. */
double pacer_ceiling(const struct pacer *pacer);
uint32_t pacer_recent_admissions(struct pacer *pacer, int64_t now_ms);
