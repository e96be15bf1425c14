/* fleet_model.h: describes a fleet for the simulator: how its hosts, balancer and traffic behave,
 * and what goes wrong. Start from fleet_model_default(). A zero turns a piece of physics off.
 * Which gates, balancer and guards exist is taken from the engine's settings. */
#pragma once

#include "model/event.h"

#define NORMAL_P95 1.645 /* In deviations above the mean. */

/* A duration that varies, log-normally. */
struct spread {
    int64_t median_ms;
    int64_t p95_ms; /* Not above the median: no variation. */
};

/* What is wrong with a host's process. A restart cures all but those that its call cannot
 * get past: AILMENT_UNREACHABLE and AILMENT_DEAD. */
enum ailment {
    AILMENT_NONE,
    AILMENT_BROKEN,        /* Fails its probes and the balancer's check. */
    AILMENT_LATCHED,       /* Fails its probes, but passes the balancer's check. */
    AILMENT_STOPPED,       /* Refuses connections. */
    AILMENT_WRONG_MAP,     /* Passes its probes, with a map of the right size and wrong names. */
    AILMENT_HUNG,          /* Answers nobody. */
    AILMENT_UNREACHABLE,   /* Serves, but does not answer the controller. */
    AILMENT_HANGS_GREEN,   /* Answers only the balancer's check. */
    AILMENT_DEAD,          /* Its machine is gone, with all its hosts: silent, with no process. */
    AILMENT_FAILS_CLIENTS, /* Passes its probes and the check, and fails real requests. */
    AILMENT_COUNT,
};

/* How a host misbehaves when it is drained, restarted or put back. */
enum quirk {
    QUIRK_FAKES_RESTART,    /* The call succeeds and does nothing. */
    QUIRK_REFUSES_CALL,     /* The call never gets there. */
    QUIRK_FAILS_CALL,       /* The call says no and does nothing. */
    QUIRK_LOSES_REPLY,      /* The call works, but its outcome is unknown. */
    QUIRK_DROPS_FIRST_CALL, /* The first call does nothing, and its outcome is unknown. */
    QUIRK_CRASH_LOOPS,      /* Each new process dies after crash_loop_ms. */
    QUIRK_STAYS_BROKEN,     /* Each new process fails its probes. */
    QUIRK_KEEPS_WRONG_MAP,
    QUIRK_HIDES_IDENTITY, /* After a restart call its identity is an error page. */
    QUIRK_HIDES_HEADROOM, /* A new process reports NaN. */
    QUIRK_LEAKS,          /* A new process leaks, as resource_model says. */
    QUIRK_KEEPS_SESSIONS, /* Its drain never completes. */
    QUIRK_HAS_STRAGGLER,  /* After its sessions reach 0, one more comes and goes. */
    QUIRK_CANNOT_RETURN,  /* The balancer refuses to put it back. */
    QUIRK_BAD_BUILD,      /* Each new process has AILMENT_FAILS_CLIENTS. */
    QUIRK_LACKS_METRICS,  /* No process of it, old or new, shows its headroom. */
    QUIRK_RESTARTS_LATE,  /* The call gives up, and takes effect late_call_ms afterwards. */
    QUIRK_COUNT,
};

/* What a host's probes say whatever the truth, as long as it answers. A restart changes nothing. */
enum lie { LIE_NONE, LIE_FAILS, LIE_TURNS_AWAY, LIE_PASSES, LIE_COUNT };

enum { WEIGHT_MAX = 256, BACKENDS_MAX = 4 };

/* How a member of a cluster begins, and misbehaves. */
enum member_quirk {
    MEMBER_BEGINS_AS_LEADER, /* Without one, the first in sync of each group does. */
    MEMBER_IS_BEHIND,        /* Until it is restarted. */
    MEMBER_STAYS_BEHIND,     /* No new process of it catches up. */
    MEMBER_IGNORES_HANDOVER,
    MEMBER_CLAIMS_LEAD,
    MEMBER_DENIES_LEAD,
    MEMBER_HIDES_ROLE,
    MEMBER_HIDES_GROUPS,
    MEMBER_HIDES_POSITION,
    MEMBER_LACKS_CONSENT,
    MEMBER_QUIRK_COUNT,
};

struct member_model {
    struct text_list groups; /* Where groups are fixed, none stands for the whole cluster. */
    unsigned quirks;         /* A bit for each enum member_quirk. */
    int64_t writes;          /* That it holds, if it is not in sync. */
};

struct cluster_model {
    struct spread election; /* Until a group with a quorum has a leader again. */
    struct spread catch_up; /* From when a process is ready until it is in sync. */
    bool is_in_memory;      /* A member's data ends with its process. */
    int64_t unsent_ms;      /* The last writes, which end with a leader that did not hand over. */
};

/* One host when the simulation starts. Zeroed: good, and in the balancer at weight 100. */
struct host_model {
    enum ailment ailment;
    unsigned quirks; /* A bit for each enum quirk. */
    bool is_out;     /* In maintenance: someone else's, unless the run's setup has it in custody. */
    uint16_t weight; /* Up to WEIGHT_MAX. */
    float warmup_factor;
    enum lie lie;
    uint8_t backends; /* A bit for each of its cell's backends that it is in; 0 for the first. */
    uint8_t down_in;  /* Those of them, but not all, where its role keeps it down. */
    bool leads;       /* When its process ends, it trades roles with a peer in the same backends. */
    bool is_backup;   /* Gets traffic only in a backend that has no other server up. */
    struct member_model member;
};

/* The metadata store that maps are built from. */
struct store_model {
    uint32_t capacity; /* Warm-ups that it carries at full speed. */
    double exponent;   /* Beyond that, each takes (warm-ups / capacity) ^ exponent as long. */
};

struct balancer_model {
    int64_t check_interval_ms;
    uint32_t rise, fall;
    bool is_shallow; /* Its check passes while a host is still warming up. */
    int64_t lag_ms;  /* Until an order takes effect. With no hold, it is answered before that. */
    int64_t slow_start_ms; /* Its own ramp, for each server that begins to get traffic. */
    bool shows_backends;
    /* For each cell, BACKENDS_MAX with the number, name and least_hosts to show. May be NULL. */
    const struct backend_place *backends;
    bool hides_requests; /* It keeps no counts for each server. */
};

/* Real requests, counted for each host. They arrive, and fail, by chance. */
struct client_model {
    double requests_per_second; /* To a host that gets its full traffic. */
    double failing;             /* The fraction that fails on a good host. */
    double spoilt;              /* Of the rest, the fraction that AILMENT_FAILS_CLIENTS fails. */
};

/* Hosts that have just come back load all those that serve. Strain is the admissions of the last
 * memory_ms over limit; above 1, serving hosts fail probes and checks, and the balancer ejects
 * them. One that the balancer takes back by itself is an admission too. */
struct strain_model {
    double limit;
    double full_limit; /* The limit moves towards this as the cell fills. */
    int64_t memory_ms;
    int64_t lag_ms;   /* Until an admission is felt. */
    bool is_at_start; /* It is the start of a process that costs, and not its admission. */
    bool decays;      /* memory_ms is the time constant of a decay, not the width of a window. */
    bool is_shared;   /* One strain for all cells. */
    bool latches;     /* An ejected host stays broken until it is restarted. */
    double tolerance; /* Each host gives way at a strain between 1 and 1 + tolerance. */
    /* Probes and checks take 1 + warning * strain ^ warning_power times as long: a power of 1 warns
     * early and one of 8 only near the limit. */
    double warning, warning_power;
    /* Or they wait as in a queue, which forms once the part of the room that is left falls under
     * warning. */
    bool queues;
    double quiet_fraction; /* Of the hosts, which give no warning. */
};

/* Load is the traffic that a host gets over what it can carry; the excess fails. */
struct traffic_model {
    double demand;              /* The fraction of a cell's hosts that all its traffic needs. */
    double requests_per_second; /* That one host can carry. */
    double crush_load;          /* Above this a host fails probes and checks. */
    double crash_load;          /* Above this it dies, and stays stopped. */
    int64_t recovery_ms;        /* How long a crushed host goes on failing once relieved. */
    /* Waiting clients add surge times the demand. That decays, with the time constant surge_ms,
     * while the cell takes traffic and carries it. */
    double surge;
    int64_t surge_ms;
};

/* Threads or descriptors. A process that would pass the limit fails its probes. */
struct resource_model {
    double base, per_peer, limit;
    bool is_per_machine;      /* The processes of a machine draw on one limit together. */
    double first_connections; /* Added once it takes traffic, levelling off. */
    int64_t first_connections_ms;
    double leak_per_second; /* With QUIRK_LEAKS. */
};

/* Chances for each call, from 0 to 1. */
struct network_model {
    double lost; /* It times out. A change that is lost may or may not have been made. */
    double late; /* Its reply takes up to the timeout. */
    int64_t timeout_ms;
    int64_t silence_ms;    /* How long a look at a silent host takes; 0 for the whole timeout. */
    int64_t calm_after_ms; /* From this long after the start, none is lost or late. */
};

enum fault_kind {
    FAULT_CRASH,    /* host. With a duration, a supervisor starts it again after that. */
    FAULT_AILMENT,  /* host, ailment */
    FAULT_TAKE_OUT, /* host. With a duration, they put it back after that. */
    FAULT_RELOAD,   /* The balancer forgets every state, weight and share that was set. */
    FAULT_BALANCER_OUTAGE,
    FAULT_AUTHORITY_OUTAGE,
    FAULT_PARTITION, /* No host answers the controller. */
    FAULT_GUARD_FAILS,
    FAULT_GUARD_UNKNOWN, /* And so is traffic.errors. */
    FAULT_ERRORS,        /* host: half the requests of its cell fail. */
    FAULT_TIME_GAP,      /* The controller is frozen. */
    FAULT_LIE,           /* host, lie. With no duration it lasts, as does the next. */
    FAULT_DEPENDENCY,    /* seen_by: something that all hosts need is away, so clients fail. */
    FAULT_MOVE_SLOT,     /* host: the balancer gives it another slot, which is open. */
    FAULT_ELECT,         /* host: it takes the lead of its groups. */
    FAULT_LAG,           /* host: it falls out of sync. With no duration, until it is restarted. */
    FAULT_ACT,           /* act, with host for ACT_SKIP and ACT_BROKEN, and settings for a tune. */
    FAULT_KIND_COUNT,
};

enum watcher { WATCHER_PROBES, WATCHER_CHECK, WATCHER_COUNT };

struct fault {
    enum fault_kind kind;
    int64_t at_ms; /* After the start. */
    int64_t duration_ms;
    host_id host;
    enum ailment ailment;
    enum lie lie;
    unsigned seen_by; /* A bit for each enum watcher. */
    struct act act;   /* A waiver lasts for duration_ms. */
    const struct engine_settings *settings;
};

struct fleet_model {
    uint64_t seed;
    const struct host_model *hosts; /* By host_id, or NULL when all are zeroed. */
    const uint32_t *shares_percent; /* By cell_id, or NULL when all are at 100. */

    struct spread call;    /* A reading, or an order to the balancer. */
    struct spread drain;   /* Until a drained host's last session ends. */
    struct spread restart; /* From the old process's end until the new one listens. */
    struct spread warmup;  /* From then until its map is built. */
    struct spread hooks[HOOK_POINT_COUNT];
    int64_t crash_loop_ms, late_call_ms;
    double probe_ms;           /* A probe's latency on a calm host. */
    double probe_noise;        /* The deviation of its logarithm. */
    bool is_one_machine;       /* For its limits, whatever the fleet says. */
    double spike_fraction;     /* Of the time, in which all hosts are slow whatever the load. */
    bool probes_pass_cold;     /* Only the map shows that a host is still warming up. */
    uint32_t quorum;           /* A host is ready only while so many of its cell run. */
    bool hangs_without_quorum; /* Its probes then time out. */
    bool lists_stopped;   /* The authority lists stopped hosts, so no map is right without them. */
    bool spares_excluded; /* But a map need not hold a stopped host that is not selected, */
    uint32_t may_lack;    /* and may miss so many more. */
    bool rolls_back;      /* HOOK_HOST_FAILED restarts its host on a build that works. */
    unsigned failing_hooks; /* A bit for each enum hook_point. */
    int64_t pause_ms;       /* How long an operator takes to end a pause. */

    struct cluster_model cluster;
    struct store_model store;
    struct balancer_model balancer;
    struct strain_model strain;
    /* Of its limit. A pressure rises from there with the strain, and reaches the limit with it. */
    double pressure_at_rest;
    struct traffic_model traffic;
    struct client_model clients;
    struct resource_model resources[RESOURCE_COUNT];
    struct network_model network;
    const struct fault *faults; /* In any order. */
    size_t fault_count;
};

/* A healthy fleet with no strain, limits or faults, behind a balancer with HAProxy's defaults. */
struct fleet_model fleet_model_default(void);

struct random;
int64_t spread_draw_ms(const struct spread *spread, struct random *random);
/* Log-normal, with a median of 1. */
double noise_draw(double deviation, struct random *random);
