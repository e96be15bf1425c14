/* fact.h: what the engine says has happened. Facts are journaled; resume, status, the live view,
 * reports and calibration are all folds over them. Times are milliseconds since 1970, on a clock
 * that never goes back during a run. */
#pragma once

#include "model/observation.h"
#include "model/settings.h"

enum host_state {
    HOST_PENDING,
    HOST_DRAINING,
    HOST_RESTARTING, /* In a retirement: stopping. */
    HOST_WARMING,
    HOST_WARM,
    HOST_SOAKING,
    HOST_DONE,
    HOST_FAILED,
    HOST_SKIPPED,
    HOST_STATE_COUNT,
};

/* Sets of states. */
enum {
    HOSTS_IN_SLOT = BIT(HOST_DRAINING) | BIT(HOST_RESTARTING) | BIT(HOST_WARMING),
    HOSTS_OUT = HOSTS_IN_SLOT | BIT(HOST_WARM),
    HOSTS_IN_FLIGHT = HOSTS_OUT | BIT(HOST_SOAKING),
    HOSTS_ADMITTED = BIT(HOST_SOAKING) | BIT(HOST_DONE),
    HOSTS_DROPPED = BIT(HOST_FAILED) | BIT(HOST_SKIPPED),
    HOSTS_FINISHED = BIT(HOST_DONE) | HOSTS_DROPPED,
};

enum run_outcome { RUN_DONE, RUN_FAILED, RUN_HALTED, RUN_ABORTED, RUN_INTERRUPTED };

/* The one thing that most holds the run back. */
enum wait_kind {
    WAIT_NOTHING,
    WAIT_SURVEY,
    WAIT_CANARY,
    WAIT_FLOOR,
    WAIT_BATCH,
    WAIT_WINDOW, /* Warm-ups slowed down, so fewer than batch run at once. */
    WAIT_DRAIN,
    WAIT_WARMUP,
    WAIT_RATE,
    WAIT_STRAIN,
    WAIT_COHORT,
    WAIT_SOAK,
    WAIT_TRAFFIC,
    WAIT_HEADROOM,
    WAIT_GUARD,
    WAIT_BALANCER,
    WAIT_AUTHORITY,
    WAIT_DOUBT,
    WAIT_HOOK,
    WAIT_REST,
    WAIT_PAUSED,
    WAIT_ENDING,
    WAIT_COMMON_CAUSE, /* Hosts that the run has not touched are failing together. */
    WAIT_PEERS,        /* Failing hosts may lack only the stopped ones that are being started. */
    WAIT_CLUSTER,
    WAIT_SUSPEND, /* Other automation is being turned off. */
    WAIT_SITE,    /* Another fleet of the site. */
    WAIT_KIND_COUNT,
};

enum change_kind {
    CHANGE_DRAIN, /* These four match enum server_want. */
    CHANGE_HOLD,
    CHANGE_STANDBY,
    CHANGE_SERVE,
    CHANGE_RESTART,
    CHANGE_STOP,
    CHANGE_SHARE,
    CHANGE_HOOK,
    CHANGE_HANDOVER,
};

enum valve {
    VALVE_WINDOW,  /* Hosts that may warm up at once. */
    VALVE_RATE,    /* Admissions a second; 0 while held. */
    VALVE_CEILING, /* The rate remembered as too much. */
    VALVE_COHORT,
    VALVE_SHARE, /* Percent. */
};

enum act_kind {
    ACT_PAUSE,
    ACT_RESUME, /* Ends a pause. */
    ACT_ABORT,
    ACT_INTERRUPT,
    ACT_TUNE,
    ACT_SKIP,
    ACT_WAIVE,
    ACT_NOTE,
    ACT_BROKEN, /* The operator's word that some hosts are bad. */
};

struct act {
    enum act_kind kind;
    const char *who;
    const char *subject; /* KEY=VALUE, the host set as typed, the name waived, or the note. */
    int64_t until_ms;    /* When a waiver ends. */
};

/* Who has a host out of the balancer. */
enum absence {
    ABSENCE_NONE,
    ABSENCE_HELD,    /* relight, or it may: a change is not yet confirmed. */
    ABSENCE_FOREIGN, /* Someone else. */
    ABSENCE_RETIRED,
};

/* What the floor has in a host, and so loses with it. */
enum worth {
    WORTH_UNTOLD,   /* Only in a journal that does not say. */
    WORTH_NONE,     /* It gets no traffic, or two witnesses call it bad. */
    WORTH_CARRYING, /* It gets traffic, and one witness calls it bad. */
    WORTH_GOOD,
};

/* Why a host moves, where that changes what the move means. */
enum move_cause {
    MOVE_PLAIN,
    MOVE_UNDONE,        /* To pending: it was never restarted, and goes back as it was. */
    MOVE_FAILS_CLIENTS, /* To failed: by its real requests. */
    MOVE_UNREACHED,     /* To failed: it has never answered, so its machine may be gone. */
};

/* How often a host has fallen over after it was warm. */
struct falls {
    uint32_t rounds;  /* That were its own fault. */
    uint32_t crashes; /* Deaths in a row. */
    uint32_t crushes; /* For lack of company. */
};

/* One cell at one moment. */
struct sample {
    uint32_t serving; /* Hosts that the floor can rely on. */
    uint32_t floor;
    uint32_t running;
    uint32_t broken;
    uint32_t to_do; /* Pending hosts that the run means to touch. */
    uint32_t share_percent;
    double rate; /* Admissions a second now allowed. */
    double strain;
    double error_percent;                      /* NaN where unknown, as are the next two. */
    double least_free_percent[RESOURCE_COUNT]; /* Over the whole fleet. */
    double per_peer[RESOURCE_COUNT];           /* As measured. */
};

enum fact_kind {
    FACT_SURVEYED,      /* survey: the first look at the fleet is complete. */
    FACT_PRIOR,         /* host, prior: how it stood before the run first changed it. */
    FACT_EVIDENCE,      /* host: what was wrong with it, in reason. */
    FACT_INTENT,        /* host or cell, change: on disk before the change is made. */
    FACT_OUTCOME,       /* host or cell, change */
    FACT_TRANSITION,    /* host, transition */
    FACT_ABSENCE,       /* host, absence: each time that it changes. */
    FACT_RE_EJECTION,   /* host */
    FACT_VALVE,         /* cell (NO_CELL for a shared window), valve */
    FACT_CELL_STARTED,  /* cell, stage */
    FACT_CELL_ENDED,    /* cell, stage */
    FACT_CANARY_PASSED, /* stage */
    FACT_ACT,           /* act; reason is the operator's. */
    FACT_SAMPLE,        /* cell, sample: when it changes, at most once a poll. */
    FACT_WAITING,       /* waiting, with the whole line in reason. */
    FACT_NOTICE,        /* Perhaps a host or cell: a reload, a gap in time, a failed hook. */
    FACT_ENDED,         /* ended */
    FACT_HALTING,       /* ended: the decision, which may come long before the end. */
    FACT_TAKEN_UP,      /* take_up: a new controller goes on with the run. */
    FACT_NEW_PROCESS,   /* host, process: another one than that which was warming up. */
    FACT_CURE,          /* host, cure: a restart has turned its failure into a pass. */
    FACT_MEMBER,        /* host, member: whenever its role or its groups change. */
    FACT_SUSPENSION,    /* suspension: each time that it changes, and before it is turned off. */
    FACT_KIND_COUNT,
};

/* How a run is resumed. */
struct take_up {
    bool is_attended; /* Someone asked for it, which ends a pause. */
    bool retries_failed;
    int64_t alone_since_ms; /* No earlier controller has made a call since then; or 0. */
};

/* Text is borrowed. */
struct fact {
    enum fact_kind kind;
    int64_t time_ms;
    host_id host;       /* Or NO_HOST. */
    cell_id cell;       /* Or NO_CELL. Set whenever host is. */
    const char *reason; /* May be NULL. */
    union {
        struct {
            uint32_t serving, broken, in_doubt, to_do;
        } survey;
        struct {
            const char *memo;     /* May be NULL. */
            const char *identity; /* NULL when unreadable. */
            uint16_t open_servers;
            bool was_broken;
            uint16_t down_servers;
            uint32_t requests, failed_requests; /* Of late. */
        } prior;
        struct {
            enum change_kind kind;
            uint32_t percent;     /* Of the host's weight, or the cell's share. */
            enum hook_point hook; /* CHANGE_HOOK */
            const char *identity; /* CHANGE_RESTART: of the process to be replaced, or NULL. */
            bool was_stopped;     /* CHANGE_RESTART: it has no process now. */
            enum outcome outcome; /* FACT_OUTCOME */
        } change;
        struct {
            enum host_state from, to;
            const char *identity; /* Into warming: of the process that must pass the gates. */
            struct falls falls;   /* Back to pending after a fall: its counts, with this one. */
            enum move_cause cause;
            bool is_cold; /* Into warm or failed: no host serves beside it. */
        } transition;
        struct {
            const char *identity;
        } process;
        struct {
            bool meets_floor;      /* A cell, as it starts. */
            bool pauses;           /* The plan has the run wait here. */
            int64_t rest_until_ms; /* Before the next cell; or 0. */
        } stage;
        struct take_up take_up;
        struct suspension suspension;
        struct {
            uint32_t failure; /* A code that is equal for hosts which fail alike. */
        } cure;
        struct {
            enum absence by;
            const char *memo; /* What to restore, when relight has it out. May be NULL. */
            enum worth was;   /* When relight takes it out. */
        } absence;
        struct {
            enum valve valve;
            double from, to;
        } valve;
        struct {
            enum member_role role;
            bool has_moved;
            struct text_list groups; /* Only if it has moved. */
        } member;
        struct act act;
        struct sample sample;
        enum wait_kind waiting;
        struct {
            int64_t until_ms; /* The host may have to stay as it is until then; or 0. */
            bool is_warning;  /* It is said again when the run ends. */
        } notice;
        struct {
            enum run_outcome outcome;
            /* What to do before resuming, or NULL. "PLAN" in it stands for the plan's path. */
            const char *advice;
        } ended;
    };
};

/* Points each of the fact's texts at a copy in the arena. */
void fact_copy_texts(struct fact *fact, struct arena *arena);
