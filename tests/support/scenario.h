/* scenario.h: a run and the fleet that it meets, read from a few lines of text.
 * docs/internals/simulator.md describes the form. */
#pragma once

#include "model/run.h"
#include "sim/fleet_model.h"

/* What a line such as "pace.batch 10%" can set. */
struct scenario_values {
    struct engine_settings settings;
    struct traffic_settings traffic;
    struct guard_rule guard;
    struct run_setup setup;
    struct fleet_model model;
    struct spread hook; /* Of every hook. */
    uint32_t host_count, cell_count;
    bool has_ramp, has_guard;
    bool must_finish; /* With each host that needs it restarted once. */
    int64_t finish_in_ms;
    int64_t limit_ms;
    uint32_t kill_at;    /* The controller dies once it has written this many records. */
    uint32_t kill_every; /* And again after each so many more. */
    bool kills_late;     /* It dies only when it is about to write the next. */
    bool resumes_unattended;
    int64_t downtime_ms, clock_step_ms;
    int64_t disk_ms; /* How long a restart or stop waits for its intent to be saved. */
};

struct scenario {
    struct scenario_values values;
    struct fleet fleet;
    struct run_host *hosts;
    struct run_cell *cells;
    struct host_model *host_models;
    uint32_t *shares_percent;
    struct fault *faults;
    size_t fault_capacity;
    struct arena arena;
};

/* *scenario must not move afterwards, and is to be freed whether or not this succeeds. */
int scenario_parse(struct scenario *scenario, const char *text, struct error *err);
void scenario_set_floors(struct scenario *scenario);
void scenario_free(struct scenario *scenario);

/* Sets one of the values by its key. */
int scenario_set(struct scenario_values *values, const char *key, const char *text,
                 struct error *err);
extern const char *const ailment_words[],
    *const quirk_words[], *const fault_words[], *const lie_words[], *const watcher_words[];
