/* trial.h: plays a scenario, with the checker between the engine and the model. */
#pragma once

#include "base/text.h"
#include "sim/sim.h"
#include "tests/support/checker.h"
#include "tests/support/scenario.h"

struct trial;

/* Lets a test make a sound engine misbehave. Any function may be NULL. */
struct tampering {
    /* Changes an event after the checker has seen it. look is a copy that the event points at. */
    void (*event)(struct trial *trial, struct event *event, struct host_look *look);
    /* Stands in for trial_deliver. */
    void (*action)(struct trial *trial, const struct action *action);
    /* Changes a fact as it is read back from the journal. */
    void (*record)(struct fact *fact);
    bool ignores_objections;
};

struct trial {
    struct scenario scenario;
    struct tampering tampering;
    struct sim *sim;
    const struct world *world;
    struct checker *checker;
    const struct engine_settings *settings; /* As last tuned. */
    struct fact *journal;                   /* Of the present run. */
    size_t record_count, record_capacity;
    struct arena texts;
    uint32_t kills;
    uint64_t steps;
    uint64_t step_limit; /* The trial is broken off there; 0 for none. */
    struct sim_result result;
};

/* A scenario that cannot be read is the test's own bug, so it aborts with the cause. */
struct trial *trial_new(const char *scenario);
/* Runs until the run ends, a rule is broken or the time limit comes, resuming after each kill. */
void trial_run(struct trial *trial);
void trial_resume(struct trial *trial, bool retries_failed);
/* While the run is unfinished and has broken no rule: first as it is, and then with the failed
 * hosts retried. */
void trial_resume_twice(struct trial *trial);
/* A new run on the same fleet, which knows which hosts and shares the last one held. */
void trial_run_next(struct trial *trial, enum run_mode mode);
/* Hands an action to the checker, the journal and the model. */
void trial_deliver(struct trial *trial, const struct action *action);
const struct violation *trial_violation(const struct trial *trial);
/* That, or else the way in which a run that must finish has fallen short. */
struct violation trial_verdict(const struct trial *trial);
/* Adds a line for each decision in the journal; with is_full, for each record. */
void trial_trace(const struct trial *trial, bool is_full, struct text *out);
void trial_free(struct trial *trial);
