/* run_record.h: what one earlier run says about the fleet: how long each stage took, and what pace
 * it bore. A fold over the run's facts. Pure. */
#pragma once

#include "model/fact.h"
#include "model/run.h"

struct durations {
    int64_t *ms;
    size_t count, capacity;
};

enum stage {
    STAGE_DRAIN,   /* From a serving host's drain, after any hook, until its restart. */
    STAGE_RESTART, /* The call. */
    STAGE_WARMUP,  /* From the call's end until it was seen warm. */
    STAGE_WAIT,    /* From then until its admission. */
    STAGE_ORDER,   /* One order to the balancer, with the journal's write. */
    STAGE_HOOKS,   /* The first of one for each enum hook_point. */
    STAGE_COUNT = STAGE_HOOKS + HOOK_POINT_COUNT,
};

/* The admissions that a cell kept up while its pace was what held the run back. Those that were
 * ejected again do not count, and the time spent in holds does. */
struct paced_stretch {
    uint32_t admissions;
    int64_t ms;
    bool follows_crush;
};

/* How much of its limit the fullest host used. */
struct use_seen {
    uint32_t running; /* In the whole fleet; 0 if the use was never read. */
    double percent;
};

/* A zeroed one is empty. Once finished it needs the run's fleet no more. */
struct run_record {
    char run_id[40];
    enum run_mode mode;
    int64_t soak_ms;
    struct durations stages[STAGE_COUNT]; /* Sorted, once finished. */
    int64_t *warmup_ms; /* By host_id of the fleet given to run_record_finish; 0 where unknown. */
    struct run_hints hints;
    struct paced_stretch paced; /* Of the cell that admitted most. */
    uint32_t crowd;             /* The most hosts that warmed up at once. */
    bool was_cold;              /* A host was warm while none served beside it. */
    struct use_seen with_fewest[RESOURCE_COUNT], with_most[RESOURCE_COUNT];

    uint32_t warming, running;
    int64_t paced_ms, paced_since_ms; /* The wait for the pace so far, and since when; or 0. */
    int64_t hook_ms;                  /* When the last hook of the run itself began, or 0. */
    struct host_clock *clocks;
    struct cell_pace *cells;
    uint32_t host_count, cell_count;
};

void run_record_begin(struct run_record *run_record, const char *run_id,
                      const struct run_setup *setup, int64_t soak_ms);
void run_record_take(struct run_record *run_record, const struct fact *fact);
/* Stages that were under way when the controller stopped say nothing of the fleet. */
void run_record_note_gap(struct run_record *run_record);
/* then is the run's own fleet, and now the one to be forecast. */
void run_record_finish(struct run_record *run_record, const struct fleet *then,
                       const struct fleet *now);
void run_record_free(struct run_record *run_record);

/* fraction is from 0 to 1. Returns 0 when there are none. */
int64_t durations_quantile_ms(const struct durations *sorted, double fraction);
