/* host_run.h: what the engine knows of one host and could learn again. The rest is in kept.h. */
#pragma once

#include "capacity/peer_cost.h"
#include "capacity/pools.h"
#include "capacity/soak_trend.h"
#include "engine/kept.h"
#include "health/condition.h"
#include "health/requests.h"
#include "model/run.h"

/* The first gate that a look left closed, gravest first. */
enum gate {
    GATE_NONE,
    GATE_HEADROOM,
    GATE_MAP,
    GATE_PROBES,
    GATE_SYNC,
    GATE_UNKNOWN, /* Some reading is missing. */
    GATE_UNREAD,  /* All that was read passes, but the map was not read. */
};

/* What the probes' failure looks like. */
enum complaint { COMPLAINT_PLAIN, COMPLAINT_TURNED_AWAY, COMPLAINT_SLOW, COMPLAINT_OVERLOADED };

/* What a host's health says of a cause that it may share with others. */
enum bearing {
    BEARING_NONE, /* It has not been seen well, or has a fault of its own. */
    BEARING_WELL,
    BEARING_FALLEN, /* It was well, and has just begun to fail. */
};

/* What the last look at a host showed. */
struct health {
    enum health_state state;
    unsigned witnesses; /* A bit for each enum witness. */
    enum bearing bearing;
    enum complaint complaint;
    uint32_t failure; /* As from failure_code; 0 while its probes pass. */
    enum contact contact;
    enum verdict probes;
    enum gate gate;
    bool has_identity;
    bool is_stopped; /* It has refused connections, and has not answered since. */
    bool is_cold; /* It has stopped or changed its process, and has not passed its probes since. */
    bool was_waived;  /* Some probe was left out, so a pass shows little. */
    bool is_at_limit; /* And was not when it last passed its probes. */
    bool passed_at_limit;
    bool lacks_headroom_reading;
    bool lacks_only_members;
    bool is_of_new_process;                      /* All of the look, and not only the identity. */
    uint8_t bad_looks, wrong_maps, closed_looks; /* In a row, up to LOOKS_IN_A_ROW. */
    uint8_t
        overlap_looks;  /* Still to come without the old process, which answered after the new. */
    uint8_t lone_looks; /* Bad ones since a peer has passed where it fails, up to LOOKS_IN_A_ROW. */
    bool has_passed;    /* This process has passed its probes. */
    uint32_t failing_serial; /* Looks with a later one were asked for while it kept failing. */
    uint8_t looks;           /* Since the survey began, up to UINT8_MAX. */
    uint32_t serial;         /* Of the look's ticket; 0 with none. */
    uint32_t held, missing;
    int64_t progress;
    int64_t at_ms, map_at_ms;
    int64_t passed_gates_ms;
    int64_t replaced_ms; /* When it was last seen stopped, or with another process. */
    int64_t failing_since_ms, fell_ms;
    int64_t wrong_map_since_ms, map_grew_ms;
    char *identity; /* The last that could be read. */
    char *problem;
    char *evidence; /* For the journal, from the last look before a restart. */
};

/* How far the balancer has come towards what we want of it. */
enum aim {
    AIM_NONE,
    AIM_OWED, /* No order has succeeded yet. */
    AIM_SENT, /* One has, and no reading has shown it yet. */
    AIM_MET,
    AIM_RENEWED, /* Met, but for its weight or a reload, so an order is owed again. */
    AIM_COUNT,
};

/* The order that is on its way to the balancer. */
enum wire { WIRE_IDLE, WIRE_CURRENT, WIRE_STALE };

/* A host that is ordered out of service, until a reading has shown it out. */
enum leaving {
    LEAVING_NOT,
    LEAVING_FREELY, /* It was worth nothing to the floor, and its order went at once. */
    LEAVING_IF_SPARED,
};

/* Where a host stands in the balancer, and where we want it. */
struct rotation {
    struct server_view view;
    char *view_memo; /* What view.memo points at. */
    enum server_want want;
    enum aim aim;
    enum wire wire;
    enum leaving leaving;
    uint32_t weight_percent, sent_percent;
    uint32_t obeyed_percent; /* Of the last order to serve that succeeded. */
    bool saw_open;           /* Since we wanted it to serve, even if the order seemed to fail. */
    bool saw_drained;        /* So maintenance, if it shows later, is not ours. */
    bool may_be_held;        /* By an order of ours, since it was last confirmed anywhere else. */
    bool saw_foreign_hold;   /* It went into maintenance with no such order. */
    bool awaits_reading;
    uint8_t failures;
    uint32_t sent_serial; /* Only readings asked for after this can confirm. */
    int64_t wanted_ms, retry_ms;
};

/* Where a host stands within its state. */
enum step {
    STEP_FIRST,
    STEP_QUIET,     /* Draining: waiting for its sessions to end. */
    STEP_LAST_LOOK, /* Draining: the last look and count. */
    STEP_CALLING,   /* Restarting. */
    STEP_PROVING,   /* Restarting. */
    STEP_KEPT_OUT,  /* Warm, but a gate or the balancer's check has it wait. */
    STEP_READY,     /* Warm. */
    STEP_WATCH,     /* Soaking. */
    STEP_CLOSING,   /* Soaking: the closing look. */
    STEP_HOOK,      /* It has soaked or stopped, and only hooks remain. */
    STEP_COUNT,
};

enum look_kind {
    LOOKING_NOT,
    LOOKING_WHOLE,
    LOOKING_IDENTITY_FIRST,
    LOOKING_GLANCE, /* Only the probes. */
};

/* The look that is on its way to a host. */
struct looking {
    enum look_kind kind;
    bool is_waived;              /* It leaves some probe out. */
    uint8_t glances;             /* In a row, this one included. */
    uint32_t fresh_after;        /* Only looks with a later serial count. */
    uint32_t settled_when_asked; /* Peers. */
    int64_t asked_ms;            /* 0 once it has been counted as overdue. */
};

/* The next three begin anew at each move. */
struct drain_watch {
    bool was_down; /* When the drain began, so it has no traffic to wait for. */
    bool has_timed_out;
    int64_t out_since_ms, roll_ms;
    uint64_t arrivals_when_out; /* The requests that the balancer had given it by then. */
    int64_t quiet_since_ms;     /* 0 while it has sessions. */
};

struct proof_watch {
    bool has_answered;
    bool was_seen_down;
    bool has_told_of_wait;
};

struct soak_watch {
    bool was_climbing;
    uint8_t unseen, doubted, suspected, unvisited; /* Soaks. */
    uint32_t returning; /* Peers that were being restarted as it began. */
    int64_t watch_ms;
    struct soak_trend trends[RESOURCE_COUNT];
};

/* A host's real requests. */
struct client_watch {
    struct request_counts counts; /* As last read. */
    struct requests recent, in_run;
    bool has_served_well; /* This process, in this run. */
    /* Since since_ms, for a host that has been admitted. */
    struct requests window, unweighed, peers_before;
    double expected_failures; /* Had it failed as its peers did at each moment. */
    int64_t since_ms, suspect_ms;
    bool is_cleared;      /* Enough requests have shown its new process to be no worse. */
    int64_t requested_ms; /* When its count last rose. */
};

/* What a running host uses, and for how many peers. */
struct usage {
    bool is_read, has_first;
    uint32_t peers, first_peers, gained_peers;
    uint32_t held, first_held; /* The members in its map; 0 if that was not read. */
    uint32_t self_starts;      /* As in struct capacity, at the first reading. */
    double used, spare, first_used, gained_use;
    struct pool_use pool;
};

struct kept_result {
    enum verdict verdict;
    char *problem;
};

/* The fresh readings of its groups that a member's call waits for. */
struct member_roll {
    uint32_t serial; /* Only looks with a later one count. */
    int64_t complete_ms;
};

struct handover {
    bool is_calling;
    uint8_t calls;
    int64_t turn_ms;  /* When the turn began in which the last was made. */
    int64_t until_ms; /* By when it has to show; 0 if it never ran. */
    char *problem;
};

/* The search for a leader that a member's call waits for. */
struct promotion {
    int64_t turn_ms, since_ms;
    uint32_t serial;                  /* Only looks with a later one count. */
    const struct quorum *leaderless;  /* By one round of readings. */
    const struct host_run *successor; /* Once it has been called. */
    bool is_calling;
};

/* A host as a member of a cluster. */
struct member_run {
    struct quorum **quorums; /* As last read. */
    uint32_t quorum_count;
    unsigned votes; /* A bit for each enum vote. */
    struct kept_result in_sync, leads, consent, has_groups, has_position;
    long double position;
    bool is_placed; /* Its groups have been read in full. */
    bool wants_consent;
    bool is_told;
    enum member_role told_role;
    struct member_roll roll;
    struct handover handover;
    struct promotion promotion;
};

/* The progress of a host that is not ready. */
struct startup_watch {
    bool was_asked, is_moving;
    uint8_t lost_looks; /* In a row, with neither progress nor a process. */
    uint64_t mark;
    int64_t since_ms, moved_ms; /* 0 until it has been read, and has moved. */
};

/* What a host counts as. Each cell and the engine keep the sums. */
enum tally {
    TALLY_RELIED,    /* Serves, and the floor may count on it. */
    TALLY_PARTIAL,   /* It would be relied on, but that some of its servers are closed. */
    TALLY_SOAKED,    /* Relied on, and not soaking. */
    TALLY_USEFUL,    /* Of good worth, and not on its way out. */
    TALLY_ANSWERING, /* If only with a refusal. */
    TALLY_SILENT,
    TALLY_PEER,            /* Runs, or is being started. */
    TALLY_ARRIVING,        /* A peer that was stopped, and has not answered yet. */
    TALLY_RETURNING,       /* A peer that ran, and is being restarted. */
    TALLY_BLIND,           /* Selected and good, but its headroom cannot be read. */
    TALLY_BLIND_BYSTANDER, /* The same, but not selected. */
    TALLY_BROKEN,          /* At rest, as are the next two. */
    TALLY_DOUBT,
    TALLY_UNSURVEYED,
    TALLY_UNHEARD, /* Unsurveyed only because it gives no answer. */
    TALLY_TO_DO,
    TALLY_TO_START,    /* To do, and stopped. */
    TALLY_CROWDED_OUT, /* It would be to start, but for the room on its machine. */
    TALLY_UNSURE,      /* Selected and pending, but we can neither touch it nor call it good. */
    TALLY_IN_FLIGHT,
    TALLY_IN_SLOT,
    TALLY_COMING_UP, /* In a slot, and past its drain. */
    TALLY_YIELDED,
    TALLY_CANARY, /* Holds a canary's turn. */
    TALLY_WARM,
    TALLY_BLOCKED,    /* Warm, but something other than the pacer keeps it out. */
    TALLY_FAILS_IDLE, /* Warm, and failing with no traffic and no sign of load. */
    TALLY_ON_DECK,
    TALLY_SOAKING,
    TALLY_ENTERING,  /* Admitted, but the balancer has not been told yet. */
    TALLY_BUSY,      /* A change to it is under way. */
    TALLY_INHERITED, /* An earlier controller left it out, ramping or failed, and we have yet to see
                      * to it.
                      */
    TALLY_FAILED,
    TALLY_CARRYING,       /* Gets its traffic, and no two witnesses call it bad. */
    TALLY_ONE_WITNESS,    /* To do, carrying, and failing only by our probes. */
    TALLY_TURNED_AWAY,    /* Carrying, but our probes may be what it refuses. */
    TALLY_STARTING,       /* Was stopped, and holds a slot. */
    TALLY_UNTOUCHED,      /* Gets traffic, and has had no turn. */
    TALLY_UNTOUCHED_WELL, /* The same, and a witness. */
    TALLY_DONE,           /* And no idle backup. */
    TALLY_CLEARED,        /* Done, and cleared by its real requests. */
    TALLY_UP_TO_LOAD,     /* Of a bearing other than BEARING_NONE. */
    TALLY_WITNESS,        /* The same, and not called broken by the operator. */
    TALLY_FALLEN,
    TALLY_UNTOUCHED_WITNESS,
    TALLY_UNTOUCHED_FALLEN,
    TALLY_COUNT,
};

#define TALLY_BIT(tally) (UINT64_C(1) << (unsigned)(tally))

struct cell_run;
struct group;
struct peer_set;
struct stake;

/* One host in one run. */
struct host_run {
    host_id id;
    uint32_t index; /* Within its cell. */
    struct cell_run *cell;
    struct peer_set *peer_set;
    const struct run_host *setup;
    const struct kept_host *kept;

    /* Worked out from the rest, by tally_recount. */
    uint64_t tallies;
    enum worth worth;
    uint32_t check_ms; /* Its part of the cell's sum. */
    uint32_t stake_count;
    struct stake *stakes;             /* In its groups; the first is in its cell. */
    struct group *waits_on;           /* The group that refused it, or NULL. */
    struct host_run *next_on_machine; /* A ring; NULL with no stated machine. */
    const struct group *machine;
    struct host_run *next_waiting; /* On that group. */

    enum step step;
    struct health health;
    struct rotation rotation;
    struct looking look;
    struct drain_watch drain;
    struct proof_watch proof;
    struct soak_watch soak;
    struct client_watch clients;
    struct member_run member;
    struct startup_watch startup;
    struct usage usage[RESOURCE_COUNT];

    bool is_unreconciled; /* An earlier controller changed it, and we have yet to see how it is. */
    bool lacks_room;      /* It is stopped, and would not fit beside the others on its machine. */
    bool is_newcomer;     /* It was stopped, so starting it adds a peer. */
    bool was_stopped;     /* When its turn began. */
    bool is_idle;         /* It has got as far as it will alone, so what it uses can be read. */
    bool has_yielded;     /* It waits only for peers, so it holds no slot. */
    bool is_on_deck;      /* Near the front of the warm queue, and so read every poll. */
    bool is_hook_running;
    bool is_flapping; /* It falls whatever the pace, so it says nothing of that. */
    bool map_lists_stopped;
    int64_t ejected_ms;      /* When the balancer last marked it down in service. */
    uint32_t fell_at_load;   /* Admissions in the soak before its last fall. */
    uint32_t withheld_calls; /* In a row. */
    uint32_t last_map_size;
    uint32_t cohort_round; /* Of its cell, when it was admitted. */
    enum gate prior_gate;
    uint32_t prior_failure; /* Of the live process that the last restart replaced, or 0. */
    int64_t lost_ms;        /* When it last ceased to be relied on, or to carry. */
    int64_t state_ms;       /* Since when we have watched it in its state. */
    int64_t step_ms, progress_ms, high_water;
};

static inline bool counts_as(const struct host_run *host, enum tally tally) {
    return (host->tallies & TALLY_BIT(tally)) != 0;
}
/* states is a set of enum host_state. */
static inline bool is_in(const struct host_run *host, unsigned states) {
    return (BIT(host->kept->state) & states) != 0;
}
static inline bool is_in_flight(const struct host_run *host) {
    return is_in(host, HOSTS_IN_FLIGHT);
}
static inline bool is_failing(const struct host_run *host) {
    return state_is_failing(host->health.state);
}
/* By its probes or by its map. */
static inline bool is_broken(const struct host_run *host) {
    return is_failing(host) || host->health.wrong_maps >= LOOKS_IN_A_ROW;
}
/* It has just begun to fail, and the operator has not said that the fault is its own. */
static inline bool has_fallen_unblamed(const struct host_run *host) {
    return host->health.bearing == BEARING_FALLEN && !host->kept->is_called_broken;
}
/* A process that has an identity and refuses connections may only be starting. */
static inline bool has_no_process(const struct host_run *host) {
    return host->health.is_stopped && !host->health.has_identity;
}
static inline bool is_looked_at(const struct host_run *host) {
    return host->look.kind != LOOKING_NOT;
}
static inline bool was_called(const struct host_run *host) {
    return host->kept->call.stage == CALL_MADE;
}
static inline bool was_restarted(const struct host_run *host) {
    return host->kept->call.stage == CALL_PROVEN;
}
/* It failed by crashing, and its supervisor may start it again at any moment. */
static inline bool is_crash_looping(const struct host_run *host) {
    return host->kept->state == HOST_FAILED && host->kept->falls.crashes > 1;
}
/* The run took it out while it served, has done no more to it, and finds it well. */
static inline bool is_out_and_well(const struct host_run *host) {
    return host->kept->taken_as != WORTH_NONE && host->kept->call.stage == CALL_NONE &&
           !host->kept->goes_again && is_in(host, BIT(HOST_PENDING) | BIT(HOST_DRAINING)) &&
           host->health.state == HEALTH_GOOD;
}
static inline bool is_in_custody(const struct host_run *host) {
    return host->kept->absence == ABSENCE_HELD || host->kept->absence == ABSENCE_RETIRED;
}
static inline bool has_want(const struct host_run *host) { return host->rotation.aim != AIM_NONE; }
static inline bool is_wanted_in(const struct host_run *host) {
    return has_want(host) && host->rotation.want == WANT_SERVE;
}
static inline bool is_wanted_out(const struct host_run *host) {
    return has_want(host) && host->rotation.want != WANT_SERVE;
}
static inline bool rotation_is_sent(const struct host_run *host) {
    return host->rotation.aim == AIM_SENT || host->rotation.aim == AIM_MET;
}
static inline bool rotation_is_confirmed(const struct host_run *host) {
    return host->rotation.aim == AIM_MET || host->rotation.aim == AIM_RENEWED;
}
static inline bool rotation_is_sending(const struct host_run *host) {
    return host->rotation.wire != WIRE_IDLE;
}
