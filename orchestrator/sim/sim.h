/* sim.h: runs the engine in virtual time against a model of the fleet.
 * Pure, and repeatable from the seeds in the model and the setup. */
#pragma once

#include <stdatomic.h>

#include "engine/engine.h"
#include "sim/fleet_model.h"

/* The counts are the model's own, not the engine's. */
struct sim_result {
    bool has_ended; /* If not, the time limit came first, and outcome means nothing. */
    enum run_outcome outcome;
    char reason[512];
    int64_t duration_ms;
    uint32_t lowest_serving; /* In the whole fleet. */
    uint32_t serving;        /* At the end. */
    uint32_t restarts;
    uint32_t re_ejections; /* Hosts that were admitted, and then marked down by the balancer. */
    uint32_t crashes;
    uint32_t pauses; /* Each was ended after the model's pause_ms. */
    uint64_t events; /* That sim_run gave the engine, which is what it cost. */
    double peak_strain;
    double requests, errors;
};

/* The fact is valid only during the call. */
typedef void sim_fact_fn(void *context, const struct fact *fact);

/* Everything in it is borrowed. */
struct sim_config {
    const struct engine_settings *settings;
    const struct run_setup *setup;
    const struct fleet_model *model;
    int64_t start_ms; /* Since 1970; 0 for a fixed date. */
    int64_t limit_ms; /* Of virtual time; 0 for 30 days. */
    /* For sim_run: gives up after so many, as at the time limit; 0 for none. */
    uint64_t event_limit;
    const atomic_bool *is_called_off; /* Optional: with it another thread makes sim_run give up. */
    /* The longer that nothing is decided, the later each tick comes, by under 1% of that time. A
     * wait of any length then costs few events. */
    bool skims_waits;
    sim_fact_fn *on_fact; /* May be NULL. */
    void *context;
};

/* One whole run. */
struct sim_result sim_run(const struct sim_config *config);

/* The parts of sim_run, for a caller that stands between the engine and the model, or that lets one
 * fleet outlive several engines. */
struct sim;
struct world;

struct sim *sim_new(const struct sim_config *config);
/* Runs the model up to the next event for the engine, which is a tick at deadline_ms unless another
 * comes first. The event is valid until the next call. Returns false at the time limit. */
bool sim_next_event(struct sim *sim, int64_t deadline_ms, struct event *event);
/* In place of that, for a fleet that has no controller. */
void sim_leave_alone(struct sim *sim, int64_t until_ms);
void sim_perform(struct sim *sim, const struct action *action);
/* The controller dies, and another starts down_ms later. Changes on their way still happen. */
void sim_replace_controller(struct sim *sim, int64_t down_ms);
const struct world *sim_world(const struct sim *sim);
struct sim_result sim_result(const struct sim *sim);
void sim_free(struct sim *sim);
