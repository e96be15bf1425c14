/* state.h: all that the engine knows. Private to this folder.
 *
 * Events only update knowledge and wake what it concerns. A woken host or cell is then advanced:
 * its function looks at how things stand, does what is due, and sets a timer for what is not.
 * Advancing twice is harmless, which is what lets a resumed run use the same code. */
#pragma once

#include "base/heap.h"
#include "base/memory.h"
#include "base/random.h"
#include "capacity/soak_trend.h"
#include "engine/engine.h"
#include "engine/pacing/pacer.h"
#include "engine/pacing/window.h"

/* "Keeps" giving a bad answer. */
enum { LOOKS_IN_A_ROW = 3 };

enum health_state {
    HEALTH_UNSEEN,
    HEALTH_GOOD,    /* It passes its probes, whatever its map says. */
    HEALTH_SUSPECT, /* It has failed them, but not yet three times in a row. */
    HEALTH_DOUBT,
    HEALTH_BROKEN,
    HEALTH_STOPPED,
};

/* The first gate that a look left closed. */
enum gate {
    GATE_NONE,
    GATE_HEADROOM,
    GATE_MAP,
    GATE_PROBES,
    GATE_UNKNOWN, /* Some reading is missing. */
    GATE_UNREAD,  /* All that was read passes, but the map was not read. */
};

/* What the last look at a host showed. */
struct health {
    enum health_state state;
    enum contact contact;
    enum verdict probes;
    enum gate gate;
    bool has_identity;
    bool is_stopped; /* It has refused connections, and has not answered since. */
    bool is_cold; /* It has stopped or changed its process, and has not passed its probes since. */
    bool lacks_headroom_reading;
    bool lacks_only_members;
    bool is_of_new_process;                      /* All of the look, and not only the identity. */
    uint8_t bad_looks, wrong_maps, closed_looks; /* In a row, up to LOOKS_IN_A_ROW. */
    uint8_t looks;                               /* Since the survey began, up to UINT8_MAX. */
    uint32_t serial;                             /* Of the look's ticket; 0 with none. */
    uint32_t held, missing;
    int64_t progress;
    int64_t at_ms, map_at_ms;
    char *identity; /* The last that could be read. */
    char *problem;
};

/* Where a host stands in the balancer, and where we want it. */
struct rotation {
    struct server_view view;
    char *view_memo; /* What view.memo points at. */
    char *memo;      /* What to restore. */
    uint16_t prior_open_servers;
    enum absence absence;
    enum server_want want;
    uint32_t weight_percent, sent_percent;
    bool has_want;
    bool is_sending;
    bool is_stale;  /* The want has changed since the order that is on its way. */
    bool is_queued; /* An order to take it out waits behind one that lets it serve. */
    bool is_sent;
    bool is_confirmed;
    bool saw_open;         /* Since we wanted it to serve, even if the order seemed to fail. */
    bool saw_drained;      /* So maintenance, if it shows later, is not ours. */
    bool may_be_held;      /* By an order of ours, since it was last confirmed anywhere else. */
    bool saw_foreign_hold; /* It went into maintenance with no such order. */
    bool was_obeyed;       /* As the journal has it, for a resume. */
    bool is_ramping;       /* Likewise: its weight may be less than its own. */
    bool is_unordered;     /* Likewise: it is noted as held, but no order followed. */
    bool awaits_reading;
    uint8_t failures;
    uint32_t sent_serial; /* Only readings asked for after this can confirm. */
    int64_t wanted_ms, retry_ms;
};

/* Where a host stands within its state. */
enum step {
    STEP_FIRST,
    STEP_QUIET,   /* Draining: waiting for its sessions to end. */
    STEP_VERIFY,  /* Draining: the last look and count. Soaking: the closing look. */
    STEP_CALLING, /* Restarting. */
    STEP_PROVING, /* Restarting. */
    STEP_WATCH,   /* Soaking. */
    STEP_HOOK,    /* Passed; only hooks remain. */
};

struct restart {
    bool was_tried;
    bool was_proven;
    bool was_seen_down;
    bool was_tried_before; /* The latest call aside. */
    bool has_told_of_wait;
    uint8_t attempts; /* Calls that were sent, and ended with no answer. */
    enum outcome outcome;
    int64_t intent_ms;
    char *old_identity;
    char *problem;
};

/* What a running host uses, and for how many peers. */
struct usage {
    bool is_read, has_first;
    uint32_t peers, first_peers, gained_peers;
    uint32_t self_starts; /* As in struct capacity, at the first reading. */
    double used, spare, first_used, gained_use;
    uint64_t pool;       /* As in struct resource_use. */
    uint32_t pool_hosts; /* 0 with no pool, or until it has been counted. */
};

/* What a host counts as. Each cell and the engine keep the sums. */
enum tally {
    TALLY_RELIED, /* Serves, and the floor may count on it. */
    TALLY_SOAKED, /* Relied on, and not soaking. */
    TALLY_USEFUL, /* Taking it out would cost the floor a host. */
    TALLY_ANSWERING,
    TALLY_SILENT,
    TALLY_PEER,      /* Runs, or is being started. */
    TALLY_ARRIVING,  /* A peer that was stopped, and has not answered yet. */
    TALLY_RETURNING, /* A peer that ran, and is being restarted. */
    TALLY_BLIND,     /* Good, but its headroom cannot be read. */
    TALLY_BROKEN,    /* At rest, as are the next two. */
    TALLY_DOUBT,
    TALLY_UNSURVEYED,
    TALLY_TO_DO,
    TALLY_TO_START, /* To do, and stopped. */
    TALLY_UNSURE,   /* Selected and pending, but we can neither touch it nor call it good. */
    TALLY_IN_FLIGHT,
    TALLY_IN_SLOT,
    TALLY_YIELDED,
    TALLY_CANARY, /* Holds a canary's turn. */
    TALLY_WARM,
    TALLY_BLOCKED, /* Warm, but something other than the pacer keeps it out. */
    TALLY_ON_DECK,
    TALLY_SOAKING,
    TALLY_ENTERING, /* Admitted, but the balancer has not been told yet. */
    TALLY_BUSY,     /* A change to it is under way. */
    TALLY_FAILED,
    TALLY_COUNT,
};

/* One host in one run. */
struct host_run {
    host_id id;
    uint32_t index; /* Within its cell. */
    struct cell_run *cell;
    const struct run_host *setup;
    enum host_state state;
    enum step step;
    uint32_t tallies;  /* A bit for each enum tally. */
    uint32_t check_ms; /* Its part of the cell's sum. */
    struct health health;
    struct rotation rotation;
    struct restart restart;
    struct usage usage[RESOURCE_COUNT];
    struct soak_trend trends[RESOURCE_COUNT];
    char *process; /* The identity that has to pass the gates. */

    bool is_looking;
    bool reads_identity_first; /* In the look on its way. */
    bool was_started, has_prior, was_broken, was_useful;
    bool is_newcomer; /* It was stopped, so starting it adds a peer. */
    bool has_yielded; /* It waits only for peers, so it holds no slot. */
    bool is_on_deck;  /* Near the front of the warm queue, and so read every poll. */
    bool has_passed_canary;
    bool is_half_warm; /* It was skipped in its restart, and has not passed its gates since. */
    bool goes_again;
    bool is_resumed;
    bool is_hook_running;
    bool was_climbing;
    bool was_down; /* When its drain began, so it has no traffic to wait for. */
    bool has_drain_timed_out;
    bool was_crushed;
    bool is_flapping;      /* It falls whatever the pace, so it says nothing of that. */
    uint32_t fell_at_load; /* Admissions in the soak before its last fall. */
    bool map_lists_stopped;
    uint32_t last_map_size;
    uint32_t settled_when_asked; /* Peers, when the last look was sent. */
    uint8_t glances;             /* In a row, the look on its way included. */
    uint8_t rounds, crashes, crushes, unseen_soaks, doubted_soaks;
    uint16_t hooks_done; /* A bit for each enum hook_point. */
    enum gate prior_gate;
    uint32_t cohort_round; /* Of its cell, when it was admitted. */
    uint32_t fresh_after;  /* Only looks with a later serial count. */
    int64_t look_asked_ms; /* Of the look on its way; 0 once it has been counted as overdue. */
    int64_t started_ms, state_ms, step_ms;
    int64_t progress_ms, high_water;
    int64_t out_since_ms, watch_ms;
    int64_t quiet_since_ms; /* 0 while it has sessions. */
};

/* A cell's traffic share. */
struct ramp {
    struct cell_traffic seen;
    uint32_t share_percent;
    bool is_active;  /* We lowered it, and have not seen it through to the end. */
    bool is_foreign; /* Someone else lowered it, so we leave it. */
    bool is_sending, is_sent, is_reading;
    bool has_incident;
    bool has_looked, has_finished;
    bool was_lowered; /* The last move was down. */
    bool is_stuck;    /* Errors have spoilt a hold at this share, so waiting out another is no
                         progress. */
    bool is_counting; /* The counts are of the present share. */
    uint8_t failures, falls, bad_readings;
    uint32_t fell_from_percent, fell_with_hosts;
    uint32_t most_hosts; /* That have served at this share; a fall leaves fewer to count. */
    uint32_t sent_serial;
    uint64_t requests, errors; /* Since since_ms. */
    double error_percent;
    char *problem; /* Why traffic.errors gave none. */
    int64_t since_ms, look_until_ms, retry_ms, read_ms;
    int64_t blocked_since_ms; /* With nothing else left to do; 0 while its next step is carried. */
};

enum cell_phase { CELL_WAITING, CELL_OPENING, CELL_ACTIVE, CELL_CLOSING, CELL_ENDED };
enum hook_status { HOOK_NOT_RUN, HOOK_RUNNING, HOOK_FINISHED };

/* One cell in one run. */
struct cell_run {
    cell_id id;
    const struct run_cell *setup;
    struct host_run **hosts;
    uint32_t size;
    enum cell_phase phase;
    enum hook_status hook;
    bool was_started, is_reopened;
    bool began_above_floor;
    uint32_t count[TALLY_COUNT];
    uint32_t failed_before; /* Failures that an operator has seen, and resumed past. */
    uint64_t check_ms_sum;
    /* Of members, by index. */
    struct heap to_restart, to_start, warm, ready, leaving;

    struct pacer pacer;
    double strays; /* Recent failed checks and probes that chance may explain. */
    int64_t strays_ms;
    struct window *window;
    struct ramp ramp;
    uint32_t cohort;
    uint32_t cohort_round, cohort_admitted;
    uint32_t followers;        /* Admitted one by one since the cohort. */
    uint32_t doubted_at_hosts; /* How many served at a cut that may have been a crush, or 0. */
    bool has_doubted;
    bool is_crushable; /* A cohort has fallen with no followers. */
    bool is_cold;      /* Its first hosts have been admitted, and none has yet soaked. */
    bool was_crushed;  /* In this cohort round. */
    uint32_t lost_cohorts, last_lost_round; /* In a row. */
    int64_t regroup_until_ms;
    int64_t unsure_since_ms;

    enum wait_kind start_wait, admit_wait;
    struct sample sample;
    int64_t sampled_ms;
};

/* Something that is read over and over. */
struct poll {
    bool is_asking;
    enum verdict verdict;
    uint32_t serial;  /* Of the last answer. */
    int64_t asked_ms; /* Of the one on its way, or else the last. */
    int64_t answer_asked_ms;
    int64_t took_ms;
    int64_t wanted_ms; /* Someone needs an answer asked for at this time or later. */
    int64_t bad_since_ms;
    int64_t waived_until_ms;
    char *problem;
};

/* The forecast of how many hosts the thread and descriptor limits allow. */
struct capacity {
    double gained_use[RESOURCE_COUNT], gained_peers[RESOURCE_COUNT];
    struct heap least_free[RESOURCE_COUNT];
    struct heap
        joining; /* Peers that the others may not have noticed yet, by when they will have. */
    double fits; /* INFINITY when nothing binds; NaN when no host has been read. */
    uint32_t self_starts; /* Stopped hosts that have come back unasked. */
    host_id tightest;
    enum resource tightest_resource;
    double counted_cost[RESOURCE_COUNT];
    int64_t counted_ms;
    int64_t joined_ms; /* When a stopped host was last started. */
    int64_t blocked_since_ms;
    bool is_full;
    bool has_uncounted_pool;
    bool has_lone_host[RESOURCE_COUNT]; /* Only one host had been read at the last count. */
};

enum run_phase { PHASE_NEW, PHASE_OPENING, PHASE_WORKING, PHASE_CLOSING, PHASE_ENDED };

/* How the run is to end, once that is decided. */
struct ending {
    bool is_decided;
    enum run_outcome outcome;
    int64_t give_up_ms; /* Until then, hosts in flight are finished. */
    bool has_given_up;
    char *reason, *advice;
};

struct engine {
    const struct engine_settings *settings;
    const struct run_setup *setup;
    struct host_run *hosts;
    struct cell_run *cells;
    struct window *windows;
    uint32_t host_count, cell_count, selected_count;
    uint32_t count[TALLY_COUNT];
    struct random random;

    int64_t now_ms, deadline_ms;
    uint32_t serial;
    uint32_t void_through; /* Readings up to this serial were asked for before a gap in time. */
    struct action *actions;
    size_t action_count, action_capacity;
    struct arena scratch; /* For this step's facts. */
    uint32_t changes_under_way, hooks_running;

    struct heap woken_hosts; /* Apart from the timers, or each event would climb that deep heap. */
    struct heap host_timers, cell_timers, looks, waiting_cells;
    struct heap in_flight; /* Hosts in a slot first, the longest there at the front. */
    double look_ms;        /* A running mean of how long a look at a serving host takes. */
    double look_credit;
    int64_t look_credit_ms;
    host_id sweep_cursor;
    int64_t sweep_hurried_until_ms;
    double sweep_due_ms;

    struct poll balancer, authority, *guards;
    host_id *awaiting; /* Hosts to wake at the next reading of the balancer. */
    uint32_t awaiting_count;
    int64_t probe_waived_until_ms[PROBES_MAX];
    int64_t headroom_waived_until_ms;
    struct capacity capacity;

    enum run_phase phase;
    enum hook_status hook;
    enum wait_kind hindrance; /* What holds back every cell, or WAIT_NOTHING. */
    bool retries_failed, owes_closing_hook;
    bool is_surveyed;
    bool is_paused;
    char *pause_reason;
    uint32_t active_cells, reopened_cells;
    int64_t rest_until_ms, doubt_since_ms, progress_ms;
    bool has_canary_passed, has_touched_a_host;
    uint32_t canaries_passed;
    uint32_t failures_spent, hopeless_in_a_row;
    double host_ms; /* A running mean, from the start of a drain until warm. */
    struct ending ending;

    enum wait_kind waiting;
    char *waiting_line;
    int64_t waiting_ms, status_ms;
};

static inline int64_t poll_ms(const struct engine *engine) {
    return engine->settings->pace.poll_ms;
}
static inline int64_t soak_ms(const struct engine *engine) {
    return engine->settings->pace.soak_ms;
}
static inline bool has_balancer(const struct engine *engine) {
    return engine->settings->balancer.is_present;
}
static inline bool counts_as(const struct host_run *host, enum tally tally) {
    return (host->tallies & BIT(tally)) != 0;
}
static inline bool is_in_flight(const struct host_run *host) {
    return host->state >= HOST_DRAINING && host->state <= HOST_SOAKING;
}
/* Whether the run brings back broken hosts, and leaves good ones alone. */
static inline bool is_recovery(const struct engine *engine) {
    return engine->setup->mode == MODE_RECOVER || engine->setup->mode == MODE_UNRETIRE;
}
/* Whether someone else has the host out of the balancer, and the run has to leave it so. */
static inline bool is_off_limits(const struct engine *engine, const struct host_run *host) {
    return host->rotation.absence == ABSENCE_FOREIGN && !engine->setup->adopts &&
           engine->setup->mode != MODE_RETIRE;
}
static inline enum server_check balancer_check(const struct engine *engine,
                                               const struct host_run *host) {
    return has_balancer(engine) ? host->rotation.view.check : CHECK_NONE;
}
/* The hosts that hold a slot at the cell's metadata store. */
static inline uint32_t count_at_store(const struct engine *engine, const struct cell_run *cell) {
    return (engine->settings->has_store_per_cell ? cell->count : engine->count)[TALLY_IN_SLOT];
}
static inline const char *host_name(const struct engine *engine, host_id id) {
    return engine->setup->fleet->hosts[id].name;
}
static inline const char *cell_name(const struct engine *engine, const struct cell_run *cell) {
    return engine->setup->fleet->cells[cell->id].name;
}
/* The member at the front of one of the team's heaps, or NULL. */
static inline struct host_run *cell_front(const struct cell_run *cell, const struct heap *heap) {
    return heap->count > 0 ? cell->hosts[heap->entries[0].id] : NULL;
}
/* Long enough for the balancer to notice what we already have, and for three looks. */
static inline int64_t grace_ms(const struct engine *engine) {
    const int64_t notice_ms = engine->settings->balancer.notice_ms;
    return (notice_ms > 0 ? notice_ms : ms_min(soak_ms(engine), 30 * MS_PER_SECOND)) +
           (LOOKS_IN_A_ROW + 1) * poll_ms(engine);
}
