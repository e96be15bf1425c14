/* observation.h: what a look at a host, a balancer or a guard can show. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/keys.h"

enum verdict {
    VERDICT_UNREAD, /* Not asked for, or not in the plan. */
    VERDICT_PASS,
    VERDICT_FAIL,    /* A bad answer. */
    VERDICT_UNKNOWN, /* No answer, or one that is missing, stale, empty or NaN. */
};

static inline bool verdict_is_bad(enum verdict verdict) {
    return verdict == VERDICT_FAIL || verdict == VERDICT_UNKNOWN;
}

/* How the probes fared. One that timed out has failed, and was answered, if another call of the
 * same kind (http, say) to that host got a reply in the same look. */
enum contact {
    CONTACT_ANSWERED,
    CONTACT_REFUSED,
    CONTACT_SILENT,
    CONTACT_NOT_TRIED, /* The fault was ours, or every probe is waived. */
};

enum look_part {
    LOOK_IDENTITY = 1 << 0,
    LOOK_PROBES = 1 << 1,
    LOOK_HEADROOM = 1 << 2,
    LOOK_MAP = 1 << 3,        /* The map is large: read it only once the probes have passed. */
    LOOK_MAP_ANYWAY = 1 << 4, /* Read it whatever they say. */
    LOOK_EVIDENCE = 1 << 5,   /* Also say what is wrong with the host, for the journal. */
    /* Begin the rest only once the identity has been read, so that none of it can come from an
     * earlier process. */
    LOOK_IDENTITY_FIRST = 1 << 6,
    LOOK_REQUESTS = 1 << 7, /* The host's own counts, from the plan's `errors`. */
    LOOK_MEMBER = 1 << 8,   /* Its groups and its role in a cluster. */
    LOOK_CONSENT = 1 << 9,  /* Whether the cluster would let it stop. */
    LOOK_POSITION = 1 << 10,
    LOOK_PROGRESS = 1 << 11,
    LOOK_CLUSTER = LOOK_MEMBER | LOOK_CONSENT | LOOK_POSITION,
};

enum resource { RESOURCE_THREADS, RESOURCE_FDS, RESOURCE_COUNT };

/* The kinds of metrics page whose names for threads and descriptors are known. */
enum exporter_preset { EXPORTER_CLIENT, EXPORTER_JVM, EXPORTER_PROCESS, EXPORTER_NODE };

/* Against the limit that leaves the least room. */
struct resource_use {
    enum verdict verdict; /* PASS when it was read; whether it is enough is the engine's to say. */
    double used;          /* By the process itself. */
    double room;          /* How many more it could have; INFINITY with no limit. */
    double limit;         /* The binding limit's own size, which others may share. */
    const char *limit_name; /* "RLIMIT_NPROC", "pids.max of /system.slice" */
    const char *problem;
    uint64_t pool; /* Equal for hosts that draw on one limit together; 0 for a host's own. */
};

/* What tells one trouble from another, gathered over a host's recent looks. Zeroed: no sign. */
struct symptoms {
    bool timed_out;         /* A probe got no answer in time. */
    bool pleads_load;       /* A probe's error says that the host is too busy. */
    bool is_intermittent;   /* The probes have passed between recent failures. */
    bool map_is_growing;    /* Since the look before. */
    bool knows_throttling;  /* The next field was measured. */
    bool is_throttled;      /* Its CPU quota ran out, again and again, since the look before. */
    double cpu_cores;       /* Used since the look before. */
    uint32_t error_repeats; /* Looks in a row whose error was the same, byte for byte. */
    int64_t error_span_ms;  /* From the first of them to the last. */
};

enum { PROBES_MAX = 32 };

/* Real requests that reached one host. Counters that may start again from 0. */
struct request_counts {
    bool is_known;
    uint64_t total, failed;
};

struct test_result {
    enum verdict verdict;
    const char *problem;
};

/* A host as a member of a cluster. */
struct member_look {
    struct test_result in_sync, leads;
    struct test_result consent; /* Of health and may_stop together. */
    struct test_result health;
    struct test_result has_groups, has_position;
    struct text_list groups; /* None twice. */
    long double position;    /* A double would round a count of 64 bits. */
};

enum member_role {
    MEMBER_LEADER, /* In sync, as are the next two. */
    MEMBER_IN_SYNC,
    MEMBER_ROLE_UNKNOWN,
    MEMBER_BEHIND,
    MEMBER_STOPPED,
    MEMBER_ROLE_COUNT,
};

/* One look at one host. Text is borrowed, and may be NULL where there is nothing to say. */
struct host_look {
    struct {
        enum verdict verdict; /* PASS or UNKNOWN: an error page or nothing is no identity. */
        const char *value;
        const char *problem;
        bool is_out_of_reach; /* Its call did not get to the host. */
    } identity;
    struct {
        enum verdict verdict; /* FAIL if any failed, else UNKNOWN if any is unknown. */
        enum contact contact;
        double latency_ms; /* Of the slowest. */
        /* A probe got 401, 403 or 404, or failed in TLS, which may be the plan's fault. */
        bool was_turned_away;
        const char *problem;
    } probes;
    struct {
        enum verdict verdict;
        uint32_t held;    /* Members in the host's map; 0 unless members are compared. */
        uint32_t missing; /* Likewise. */
        uint32_t extra;
        int64_t progress; /* Grows as the map is built: the members held, or the revision. */
        const char *problem;
    } map;
    struct resource_use resources[RESOURCE_COUNT];
    struct request_counts requests;
    const char *requests_problem; /* Why they were asked for, and are not known. */
    struct member_look member;
    struct {
        enum verdict verdict; /* PASS or UNKNOWN. */
        uint64_t mark;        /* Differs whenever the value does. */
    } progress;
    struct symptoms symptoms;
    const char *evidence;
};

/* A host is a server in each backend of each balancer that holds it. A view sums up its servers. */
enum server_admin {
    ADMIN_OPEN,    /* Some server may get traffic. */
    ADMIN_DRAINED, /* None gets new traffic. A balancer with only one way out always says this. */
    ADMIN_HELD,    /* Every server is in maintenance. */
};

/* Over the open servers, or over the drained ones when none is open. A host may be down by design
 * in some of its backends, so it is CHECK_DOWN only when it is down in all of them. */
enum server_check {
    CHECK_NONE, /* The balancer has no opinion: no checks, or they are stopped. */
    CHECK_UP,
    CHECK_SHAKY, /* Up, but a check has failed, or none has passed since maintenance. */
    CHECK_DOWN,
};

#define SESSIONS_UNKNOWN (-1)

/* A host in one backend or upstream, which has a floor of its own. */
struct backend_place {
    uint32_t backend; /* Small, and the same for as long as the balancers are open. */
    const char *name; /* Lasts as long. */
    uint16_t weight;  /* What it has when it serves in full, whatever it has now. */
    /* How much of that weight gets traffic now: 0 while it is out, down or an idle backup, and
     * under 100 on a ramp. */
    uint8_t carried_percent;
    /* With fewer of the fleet's hosts in service there, backups apart, a rule of the balancer's
     * gives the backend up. The same for each of them. */
    uint16_t least_hosts;
    bool is_backup;
    bool is_closed; /* Drained, in maintenance or of weight 0, by whoever's hand. */
    bool is_down;   /* By the balancer's checks. */
};

struct server_view {
    enum server_admin admin;
    enum server_check check;
    uint16_t servers;      /* 0: no balancer has this host. */
    uint16_t open_servers; /* A server of weight 0 is not open. */
    uint16_t down_servers; /* Of those that `check` is about. */
    /* Of a host that is open and not down, the part of its traffic that the balancer keeps from it:
     * 100 for an idle backup or a host that is yet to be let in, and less on a ramp. */
    uint8_t withheld_percent;
    bool is_idle_backup; /* Each server that is open and not down is a backup on standby. */
    /* A reload has brought back a hold or a weight of ours that we had lifted: it is nobody else's,
     * and WANT_SERVE ends it. */
    bool has_old_hold;
    int32_t sessions;
    uint32_t check_ms;       /* How long the last check took, or 0. */
    uint32_t check_failures; /* A counter; it may start again from 0. */
    struct request_counts requests;
    /* Borrowed. Empty for a balancer that has no backends to tell apart. */
    const struct backend_place *places;
    uint16_t place_count;
    /* The servers' states and weights, in the adapter's own words. Handed back with each change, so
     * that the host ends as it began, and journaled, so every later release must read it. */
    const char *memo;
};

struct server_change {
    host_id host;
    struct server_view view;
};

enum server_want {
    WANT_DRAIN,   /* No new traffic; sessions finish. */
    WANT_HOLD,    /* No traffic of any kind. */
    WANT_STANDBY, /* No new traffic, but checks run, so that it can serve at once when admitted. */
    WANT_SERVE,   /* As the memo says; with no memo, every server open at its configured weight. */
};

#define SHARE_UNKNOWN (-1)
/* The balancer can set a share but never tell it, so it is taken to be as relight last left it. */
#define SHARE_UNTOLD (-2)

struct cell_traffic {
    int32_t share_percent;
    uint64_t
        requests; /* Let in; shed ones count in neither. Counters that may start again from 0. */
    uint64_t errors;
};

/* What became of a change that we asked for. */
enum outcome {
    OUTCOME_OK,
    OUTCOME_FAILED,   /* It ran, and said no. */
    OUTCOME_NOT_RUN,  /* It never got there. */
    OUTCOME_UNKNOWN,  /* It may have run. */
    OUTCOME_WITHHELD, /* A restart or stop that the driver did not send, through no fault of the
                         host. */
};
