/* forecast_model.h: the model that a forecast runs on, with each assumption behind it. Pure. */
#pragma once

#include <stdatomic.h>

#include "forecast/run_record.h"
#include "model/cluster.h"
#include "plan/model_plan.h"
#include "sim/fleet_model.h"

enum { ASSUMPTIONS_MAX = 32 };
#define FORECAST_MODEL_SPAN_MS (36500 * MS_PER_DAY) /* No forecast looks further ahead. */

/* A figure that may be off: log-normally, with this deviation of its logarithm. */
struct estimate {
    double value, doubt;
};

/* What a forecast does not know, and so varies from trial to trial. */
struct unknowns {
    double time_doubt;    /* Of all the model's times together. */
    struct estimate rate; /* The admissions a second that a cell keeps up; 0 for no known limit. */
    bool may_have_limit;  /* One that no run has met, */
    double harmless_rate; /* and that is not under this. */
    bool may_be_crushed;  /* Its first hosts, by the traffic that waits for them. */
    uint32_t crowd;       /* More warm-ups than this at once may slow each other; or 0. */
};

/* It must not move once begun. */
struct forecast_model {
    const struct engine_settings *settings;
    const struct run_setup *setup;
    uint32_t site_hosts; /* The budget for trials is for a whole site. */
    /* By host_id: hosts to be placed as stopped, however they stand. May be NULL. */
    const bool *assumed_down;
    struct fleet_model model;
    struct host_model *hosts;
    struct cluster_view cluster; /* As it was seen; zeroed if it was not. */
    uint32_t *shares_percent;
    struct fault *faults;
    size_t fault_capacity;
    atomic_bool is_called_off; /* Another thread may set it, to cut forecast_make short. */
    const char *basis;
    bool is_guess; /* No run is on record. */
    struct unknowns unknowns;
    const char *assumptions[ASSUMPTIONS_MAX];
    size_t assumption_count;
    struct arena arena;
};

/* Borrows both. */
void forecast_model_begin(struct forecast_model *assumed, const struct engine_settings *settings,
                          const struct run_setup *setup);
void forecast_model_assume(struct forecast_model *assumed, const char *format, ...)
    PRINTF_LIKE(2, 3);
/* A fault or an act that is there from the start, and stays. */
void forecast_model_add_fault(struct forecast_model *assumed, struct fault fault);
void forecast_model_free(struct forecast_model *assumed);

/* Once the hosts are placed, their times and pace: from the records, else from the plan's model,
 * else from defaults. Any may be NULL. */
void forecast_model_calibrate(struct forecast_model *assumed, const struct run_record *times,
                              const struct run_record *pace, const struct model_plan *stated);

/* How the hosts stand: as they were just seen (views and traffic may be NULL), or with no look at
 * all. */
void forecast_model_place_hosts(struct forecast_model *assumed, const struct host_look *looks,
                                const struct server_view *views,
                                const struct cell_traffic *traffic);
/* Parts of that, for hosts whose ailments are known. */
void forecast_model_place_limits(struct forecast_model *assumed, const struct host_look *looks);
void forecast_model_place_backends(struct forecast_model *assumed, const struct server_view *views);
void forecast_model_assume_hosts(struct forecast_model *assumed);
/* After either: stops the hosts of assumed_down. */
void forecast_model_assume_outage(struct forecast_model *assumed);
/* Before either, for a cluster: each host's groups, as far as the plan tells them. */
void forecast_model_assume_groups(struct forecast_model *assumed, const struct text_list *groups);
/* The part of placing a cluster's hosts that follows their ailments. */
void forecast_model_place_members(struct forecast_model *assumed, const struct host_look *looks);
/* Whether the host is stopped in the model, with all of its group. */
bool forecast_model_would_found(const struct forecast_model *assumed, host_id host);
