/* settings.h: the part of a plan that the engine obeys. */
#pragma once

#include "base/units.h"
#include "model/keys.h"
#include "model/observation.h"
#include "model/suspension.h"

enum drain_timeout_effect { DRAIN_THEN_RESTART, DRAIN_THEN_FAIL };

struct drain_settings {
    struct place place;
    int64_t quiet_ms;
    int64_t timeout_ms;
    enum drain_timeout_effect on_timeout;
    int64_t wait_ms; /* The least time that a drain takes, for a balancer that cannot confirm. */
};

struct warmup_settings {
    struct place place;
    int64_t timeout_ms; /* Without progress. */
    int64_t max_ms;
    const struct reading *progress; /* May be NULL. */
};

/* Admissions a second in one cell; 0 where not given. With fixed set, the others are unused. */
struct rate_settings {
    struct place place;
    double fixed;
    double start;
    double max;
};

#define COHORT_AUTO 0
#define ALL_CELLS UINT32_MAX

/* Of the hosts that have the same value of a label, the most that may be out at once. */
struct label_limit {
    const char *label;
    uint32_t most_out;
};

struct label_limits LIST_OF(struct label_limit);

struct pace_settings {
    struct place place;
    struct amount min_serving;
    bool min_serving_given; /* The default floor leaves one host free to restart; a given one need
                               not. */
    struct amount batch;
    bool is_batch_routine; /* It was not meant for a recovery, so it yields under the floor. */
    struct amount canary;
    struct amount cohort; /* A value of COHORT_AUTO lets the run find it. */
    uint32_t cells_at_once;
    struct rate_settings rate;
    int64_t soak_ms;
    struct amount max_failures;
    double max_error_percent; /* How far a restarted host's share of failed requests may rise. */
    struct label_limits per_label;
    int64_t stall_ms;
    int64_t poll_ms;
    int64_t slow_start_ms;
    double max_looks_per_second;           /* max_reads: at all hosts together. */
    double sweep_looks_per_second;         /* sweep: the part of that for hosts at rest. */
    double hurried_sweep_looks_per_second; /* If more, while a decision waits for the sweep. */
    struct text_list order;                /* Cells or host sets that go first, in this order. */
    struct text_list last;                 /* Cells or host sets that go after all others. */
    /* "canary", "cell" (each), or a cell's name: wait there for `resume`. A duration: rest that
     * long between cells. */
    struct text_list pause_after;
};

struct percent_list LIST_OF(double);

struct traffic_settings {
    struct place place;
    struct percent_list steps;
    int64_t hold_ms;
    double max_error_percent;
    int64_t watch_ms; /* Quiet time at 100% before the cell counts as done, beyond the last hold. */
};

enum guard_effect { GUARD_HOLDS, GUARD_HALTS };

/* What a guard can hold, and a pressure slow. */
enum flow { FLOW_STARTS, FLOW_ADMISSIONS, FLOW_TRAFFIC, FLOW_COUNT };

/* The fraction of a pressure's limit that the pace steers for. */
#define PRESSURE_TARGET 0.83

/* A guard, which must hold; or a pressure, whose value is steered to stay under its limit. */
struct guard_rule {
    const char *name;
    double limit;    /* 0 for a guard. */
    unsigned spares; /* A bit for each enum flow that it leaves alone. */
    enum guard_effect on_failure;
    int64_t
        deadline_ms; /* How long it may fail or stay unknown before the run halts; 0: pace.stall. */
};

static inline const char *guard_noun(const struct guard_rule *rule) {
    return rule->limit > 0 ? "pressure" : "guard";
}

enum hook_point {
    HOOK_BEFORE_RUN,
    HOOK_AFTER_RUN,
    HOOK_BEFORE_CELL,
    HOOK_AFTER_CELL,
    HOOK_BEFORE_HOST,
    HOOK_AFTER_HOST,
    HOOK_RETIRE,   /* Once the host has stopped: remove it from the authority. */
    HOOK_UNRETIRE, /* Before a retired host starts again. */
    HOOK_HOST_FAILED,
    HOOK_POINT_COUNT,
};

enum hook_effect {
    HOOK_ABSENT,
    HOOK_WARNS,
    HOOK_FAILS_HOST, /* For a hook that is about no host, the same as HOOK_HALTS. */
    HOOK_HALTS,
};

struct balancer_traits {
    bool is_present;
    bool has_hold; /* WANT_HOLD differs from WANT_DRAIN, and the view tells them apart. */
    bool has_weights;
    bool has_share;
    bool forgets_checks; /* Each change makes it trust every server until its next check. */
    bool is_secondhand;  /* It never says who is out: a host's own page does, or nothing. */
    int64_t notice_ms;   /* How long it needs to notice a dead host, or 0 when that is not known. */
};

struct cluster_settings {
    bool is_present;
    struct amount need; /* A value of 0 is a majority. */
    uint32_t at_once;
    bool reads_groups; /* So they may overlap and change. Else each host is in one, for good. */
    bool has_sync_test;
    bool has_leader;
    bool asks_consent;
    bool has_health_test;
    bool has_position;   /* Of stopped members. */
    int64_t handover_ms; /* For the call, and again for it to show. 0 with no handover. */
    int64_t promote_ms;  /* Likewise. */
};

struct engine_settings {
    struct drain_settings drain;
    struct warmup_settings warmup;
    struct pace_settings pace; /* With the plan's recover keys laid over it, where they apply. */
    const struct traffic_settings *traffic; /* NULL: no ramp. */
    bool has_error_reading;                 /* traffic.errors, in place of the balancer's counts. */
    bool has_request_counts;                /* `errors`: each host counts its own requests. */
    struct balancer_traits balancer;

    struct cluster_settings cluster;
    bool has_progress;

    bool has_identity;
    int64_t restart_timeout_ms; /* Of the restart call, or of stop in a retirement. */
    const char *probe_names[PROBES_MAX];
    uint32_t probe_count;

    bool has_membership;
    bool has_store_per_cell; /* The authority names {{cell}}, so cells share no metadata store. */
    int64_t settle_ms;

    bool watches[RESOURCE_COUNT];
    struct number per_peer[RESOURCE_COUNT];
    struct amount min_free;
    int64_t horizon_ms;

    const struct guard_rule *guards;
    uint32_t guard_count;
    const struct suspension_rule *suspensions;
    uint32_t suspension_count;
    enum hook_effect hooks[HOOK_POINT_COUNT];
};
