/* state.h: all that the engine knows. Private to this folder.
 *
 * What a resumed run must know is in kept.h, and is const here. The rest is transient: timers,
 * calls on their way and readings.
 *
 * Events only update knowledge and wake what it concerns. A woken host or cell is then advanced:
 * its function looks at how things stand, does what is due, and sets a timer for what is not.
 * Advancing twice is harmless, which is what lets a resumed run use the same code. */
#pragma once

#include "base/heap.h"
#include "base/memory.h"
#include "base/random.h"
#include "engine/engine.h"
#include "engine/groups.h"
#include "engine/host_run.h"
#include "engine/pacing/pacer.h"
#include "engine/pacing/window.h"
#include "engine/peer_sets.h"
#include "engine/quorum.h"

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
    double usual_error_percent; /* What the cell fails whatever its load. */
    bool is_gauging; /* It was shed for few errors, and the next hold shows whether that helped. */
    char *problem;   /* Why traffic.errors gave none. */
    int64_t blamed_until_ms; /* Hosts that fall until then were felled by the last step up. */
    int64_t since_ms, look_until_ms, retry_ms, read_ms;
    int64_t blocked_since_ms; /* With nothing else left to do; 0 while its next step is carried. */
};

/* The hosts that are admitted together to a cell where none serves. */
struct cohort {
    uint32_t round, admitted;
    uint32_t followers;        /* Admitted one by one since. */
    uint32_t doubted_at_hosts; /* How many served at a cut that may have been a crush, or 0. */
    uint32_t lost_in_a_row, last_lost_round;
    bool has_doubted;
    bool is_crushable; /* A cohort has fallen with no followers. */
    bool is_cold;      /* It has been admitted, and no host has yet soaked. */
    bool was_crushed;  /* In this round. */
    int64_t regroup_until_ms;
};

/* Hosts that the balancer ejects again soon after their own return. */
struct herd {
    uint32_t relapses;
    int64_t relapse_ms;    /* The last. */
    int64_t rest_until_ms; /* The returns of a herd weigh on the cell until then. */
};

enum cell_phase {
    CELL_WAITING,
    CELL_OPENING,
    CELL_ACTIVE,
    CELL_CLOSING,
    CELL_ENDED,
    CELL_PHASE_COUNT
};

/* One cell in one run. */
struct cell_run {
    cell_id id;
    const struct run_cell *setup;
    const struct kept_cell *kept;
    struct host_run **hosts;
    uint32_t size;
    enum cell_phase phase;
    bool is_hook_running;
    uint32_t count[TALLY_COUNT];
    uint64_t check_ms_sum;
    struct group *group;
    int64_t backend_floor; /* In hundredths of a host; its backends keep the same part. */
    /* Of its hosts, by index. */
    struct heap to_start, to_mend, to_roll, warm, ready, leaving;
    struct heap held_back; /* Those of to_roll that wait on a group, by rank. */

    struct pacer pacer;
    double strays; /* Recent failed checks and probes that chance may explain. */
    int64_t strays_ms;
    struct window *window;
    struct ramp ramp;
    struct cohort cohort;
    struct herd herd;
    struct peer_set peer_sets; /* The first of them. */
    struct requests unsampled_requests;
    uint32_t stride, peer_turn; /* For cell_scattered. */
    uint32_t passed_serial; /* Of the latest look at which one of its hosts passed its probes. */
    int64_t idle_failed_ms; /* When a host last ceased to count as TALLY_FAILS_IDLE. */
    int64_t unsure_since_ms;
    int64_t first_held_ms; /* Since when a later host could have gone first, or 0. */
    int64_t admitted_ms,
        started_ms; /* The last admission, and when a stopped host last left its slot. */

    enum wait_kind start_wait, admit_wait;
    const struct group *refused_by; /* With a start_wait of WAIT_FLOOR. */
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
    double pressure; /* The last value that could be read. */
    char *problem;
};

struct exact_use {
    double used;
    uint32_t peers; /* 0 before the first. */
};

/* The forecast of how many hosts the thread and descriptor limits allow. */
struct capacity {
    struct exact_use heaviest[RESOURCE_COUNT]; /* The reading with most use besides its peers'. */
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
    int64_t joined_ms;  /* When a stopped host was last started. */
    int64_t arrived_ms; /* When such a host last gave its first answer. */
    int64_t blocked_since_ms;
    uint32_t blocked_serial;  /* Readings after this one were asked for with no peer on its way. */
    uint32_t counted_reading; /* The serial of the tightest host's, from which fits comes. */
    bool is_full;
    bool has_uncounted_pool;
    bool has_false_peer; /* Readings may count a silent host that has since proved stopped. */
    bool has_named_bystanders;
    bool has_lone_host[RESOURCE_COUNT]; /* Only one host had been read at the last count. */
};

enum run_phase { PHASE_NEW, PHASE_OPENING, PHASE_WORKING, PHASE_CLOSING, PHASE_ENDED };

enum survey_stage {
    SURVEY_UNDER_WAY,
    SURVEY_ENOUGH, /* To act on. Some hosts keep silent, and count as not serving meanwhile. */
    SURVEY_COMPLETE,
};

/* How this controller winds the run down. */
struct ending {
    char *interruption;  /* Why it was asked to leave, if that came before any halt; else NULL. */
    int64_t give_up_ms;  /* Until then, hosts in flight are finished. */
    int64_t finished_ms; /* When it last found no work left. */
    bool has_given_up;
};

/* Who fails together. */
enum cause_reach {
    REACH_NONE,
    REACH_SET,             /* Only a set of peers that is less than its cell. */
    REACH_SET_LEFT_BEHIND, /* The same, and a recovery has waited long enough for it. */
    REACH_WIDE,            /* A cell, or the fleet. */
};

struct common_cause {
    enum cause_reach reach;
    int64_t since_ms;           /* 0 while there is none. */
    int64_t first_ms, ended_ms; /* One that returns before a soak can pass is the same trouble. */
    int64_t excuses_until_ms;
    uint32_t witnesses; /* When it was told. */
    bool needs_review, is_told;
};

/* This controller's calls to other automation. The sets have a bit for each suspension. */
struct suspending {
    unsigned confirmed; /* It has turned these off itself. */
    unsigned tried;     /* It is through with restoring these. */
    unsigned refused;   /* These answered their set with a no, and so are most likely on. */
    bool is_owed;       /* One is yet to be turned off, so no host may be restarted. */
    bool is_reading, is_busy;
    bool was_untouched; /* Before the call that is on its way. */
    uint32_t failures;
    int64_t retry_ms;
};

/* What differs by the run's mode. */
struct policy {
    bool is_recovery;  /* It brings back what is broken or out, and leaves good hosts alone. */
    bool picks_broken; /* A host has a turn only if something is wrong with it. */
    bool may_shed;
    bool stops_hosts;   /* And starts none. */
    bool wakes_retired; /* And touches no other. */
    bool takes_foreign; /* It takes charge of hosts that someone else has out of the balancer. */
    bool paces_turns;   /* With no balancer a host serves once it is warm, so turns are spaced. */
};

enum { CELLS_A_WORD = 64 };

struct engine {
    const struct engine_settings *settings;
    const struct run_setup *setup;
    struct policy policy;
    struct keeper *keeper;
    const struct kept_run *kept;
    struct host_run *hosts;
    struct cell_run *cells;
    struct window *windows;
    struct quorums *quorums;
    struct group **backends; /* By their number; NULL for one that has not been seen. */
    size_t backend_count, backend_capacity;
    bool has_parted_peer_sets;
    uint32_t host_count, cell_count, selected_count;
    uint32_t count[TALLY_COUNT];
    struct random random;
    struct arena lasting;

    int64_t now_ms, deadline_ms;
    uint32_t serial;
    uint32_t void_through;    /* Readings up to this serial were asked for before a gap in time. */
    uint32_t unheard_through; /* And up to this one, before most hosts last ceased to be silent. */
    struct action *actions;
    size_t action_count, action_capacity;
    struct arena scratch; /* For this step's facts. */
    uint32_t changes_under_way, hooks_running;

    struct heap woken_hosts; /* Apart from the timers, or each event would climb that deep heap. */
    struct heap host_timers, cell_timers, looks, waiting_cells;
    uint64_t *stirred_cells; /* A bit for each. See timers.h. */
    struct heap in_flight;   /* Hosts in a slot first, the longest there at the front. */
    double look_ms;          /* A running mean of how long a look at a serving host takes. */
    double look_credit;
    int64_t look_credit_ms;
    host_id sweep_cursor;
    int64_t sweep_hurried_until_ms;
    double sweep_due_ms;

    struct poll balancer, authority, *guards;
    host_id *awaiting; /* Hosts to wake at the next reading of the balancer. */
    uint32_t awaiting_count;
    struct capacity capacity;

    enum run_phase phase;
    enum wait_kind hindrance; /* What holds back every cell, or WAIT_NOTHING. */
    bool is_resumed;
    struct take_up take_up;
    bool is_hook_running, owes_closing_hook;
    enum survey_stage survey;
    uint32_t active_cells, reopened_cells;
    int64_t doubt_since_ms, progress_ms;
    double host_ms; /* A running mean, from the start of a drain until warm. */
    struct common_cause common_cause;
    struct suspending suspending;
    uint32_t cleared_serial;   /* The balancer's reading whose down servers have been taken out. */
    char *site_hold;           /* What another fleet has it wait for, or NULL. */
    const double *site_limits; /* As in its site_word. */
    bool has_pace_of_site;
    bool has_had_clients, has_warned_of_few_requests, has_warned_of_failing_requests;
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
static inline bool has_cluster(const struct engine *engine) {
    return engine->settings->cluster.is_present;
}
static inline bool is_paused(const struct engine *engine) { return engine->kept->pause != NULL; }
static inline bool is_ending(const struct engine *engine) {
    return engine->kept->stop != STOP_NONE || engine->ending.interruption;
}
static inline bool is_interrupted(const struct engine *engine) {
    return engine->ending.interruption && engine->kept->stop != STOP_ABORT;
}
static inline bool most_turn_us_away(const struct engine *engine) {
    return are_most(engine->count[TALLY_TURNED_AWAY], engine->count[TALLY_CARRYING]);
}
static inline bool has_common_cause(const struct engine *engine) {
    return engine->common_cause.since_ms > 0;
}
/* Whether a host that fails now may be failing for a cause that others share. */
static inline bool is_excusing(const struct engine *engine) {
    return engine->now_ms < engine->common_cause.excuses_until_ms;
}
/* Each of the cell's hosts once in size turns, in an order that follows no rack or range. */
static inline struct host_run *cell_scattered(const struct cell_run *cell, uint32_t turn) {
    return cell->hosts[(uint64_t)turn * cell->stride % cell->size];
}
static inline bool is_reopened(const struct cell_run *cell) {
    return cell->kept->turn == TURN_REOPENED;
}
/* Whether someone else has the host out of the balancer, and the run has to leave it so. */
static inline bool is_off_limits(const struct engine *engine, const struct host_run *host) {
    return host->kept->absence == ABSENCE_FOREIGN && !engine->policy.takes_foreign;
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
/* The host at the front of one of the cell's heaps, or NULL. */
static inline struct host_run *cell_front(const struct cell_run *cell, const struct heap *heap) {
    return heap->count > 0 ? cell->hosts[heap->entries[0].id] : NULL;
}
/* Long enough for the balancer to notice what we already have. */
static inline int64_t notice_ms(const struct engine *engine) {
    const int64_t known_ms = engine->settings->balancer.notice_ms;
    return known_ms > 0 ? known_ms : ms_min(soak_ms(engine), 30 * MS_PER_SECOND);
}
/* And for three looks. */
static inline int64_t grace_ms(const struct engine *engine) {
    return notice_ms(engine) + (LOOKS_IN_A_ROW + 1) * poll_ms(engine);
}
/* The time in which a host that answers at once shows whether it is broken. */
static inline int64_t overdue_ms(const struct engine *engine) {
    return (LOOKS_IN_A_ROW - 1) * poll_ms(engine);
}
static inline bool is_surveyed(const struct engine *engine) {
    return engine->survey != SURVEY_UNDER_WAY;
}
static inline uint32_t batch_size(const struct engine *engine, uint32_t cell_size) {
    return count_max(1, amount_round_down(engine->settings->pace.batch, cell_size));
}
static inline uint32_t canary_count(const struct engine *engine) {
    return engine->policy.stops_hosts
               ? 0
               : amount_round_up(engine->settings->pace.canary, engine->selected_count);
}
/* A recovery's canary passes, and shows a cure, once it is warm. That is too little for a host that
 * has served clients and is not seen to fail them: it has something to lose to a bad build. */
static inline bool risks_its_clients(const struct engine *engine, const struct host_run *host) {
    const struct client_watch *watch = &host->clients;
    return !engine->kept->has_soaked_a_restart && watch->counts.total > watch->counts.failed &&
           !requests_mostly_fail(watch->recent);
}
static inline bool is_past_canary(const struct engine *engine) {
    return engine->kept->has_canary_passed || canary_count(engine) == 0;
}
static inline bool watches_map(const struct engine *engine) {
    return engine->settings->has_membership &&
           engine->now_ms >= engine->kept->waivers.membership_until_ms;
}
/* It may pass its probes and still be warming up: its turn was cut short, its process is new, or
 * only a waiver that has ended let it in. */
static inline bool is_half_warm(const struct engine *engine, const struct host_run *host) {
    const struct kept_host *kept = host->kept;
    const int64_t passed_ms = host->health.passed_gates_ms;
    const int64_t waived_until_ms = engine->kept->waivers.membership_until_ms;
    if (kept->was_cut_short && passed_ms <= kept->state_ms) return true;
    int64_t began_ms = passed_ms < host->health.replaced_ms ? host->health.replaced_ms : 0;
    if (passed_ms < waived_until_ms && was_restarted(host))
        began_ms = ms_max(began_ms, kept->call.made_ms);
    return began_ms > 0 && watches_map(engine) &&
           engine->now_ms < began_ms + engine->settings->warmup.timeout_ms;
}

static inline bool watches_resource(const struct engine *engine, enum resource resource) {
    return engine->settings->watches[resource] &&
           engine->now_ms >= engine->kept->waivers.headroom_until_ms;
}
/* The share is being lowered, and the balancer has not yet taken it. */
static inline bool ramp_is_shedding(const struct cell_run *cell) {
    const struct ramp *ramp = &cell->ramp;
    return ramp->is_active && !ramp->is_sent &&
           ramp->seen.share_percent > (int32_t)ramp->share_percent;
}
/* Traffic was just shed, and hosts that were only overloaded are given time to show it. */
static inline bool ramp_is_looking(const struct engine *engine, const struct cell_run *cell) {
    return ramp_is_shedding(cell) || engine->now_ms < cell->ramp.look_until_ms;
}

/* Whether there is no balancer, or its last reading is good. */
bool balancer_is_read(const struct engine *engine);
/* Whether that reading is also recent enough to act on. */
bool balancer_is_fresh(const struct engine *engine);
/* Whether maps have to be judged, and there is no list of members to judge them by. */
bool lacks_authority(const struct engine *engine);
/* The first guard that holds the flow, or -1. */
int closed_guard(const struct engine *engine, enum flow flow);
/* Whether a guard or a pressure bears on the flow, and is not waived. */
bool guard_applies(const struct engine *engine, uint32_t guard, enum flow flow);
