/* forecast.h: runs the engine on a forecast's model, several times, and sums up how the run would
 * go. Pure. */
#pragma once

#include "forecast/forecast_model.h"
#include "sim/sim.h"

enum { FORECAST_STEPS = 61, CELLS_IN_ORDER_MAX = 64 };

/* One simulated run. */
struct forecast_trial {
    struct sim_result result;
    uint32_t touched_hosts;
    host_id *order;                    /* Those hosts, as they were first touched. */
    cell_id cells[CELLS_IN_ORDER_MAX]; /* The first that started. */
    uint32_t cell_count;               /* All that did. */
    int64_t waited_ms[WAIT_KIND_COUNT];
    /* At even steps from its start to its end. */
    float done_fraction[FORECAST_STEPS];
    uint32_t serving[FORECAST_STEPS];
};

struct forecast {
    struct forecast_trial typical;
    int64_t p50_ms, p95_ms;
    uint32_t lowest_serving; /* In any typical trial. */
};

/* Whether the run would end with nothing left to do, and at p95 within this time. */
bool forecast_is_within(const struct forecast *forecast, int64_t limit_ms);

/* Fewer trials are made of a run that is dear to simulate, and with is_brief fewer still. The
 * forecast lasts as long as the model. */
void forecast_make(struct forecast_model *assumed, int64_t start_ms, bool is_brief,
                   struct forecast *forecast);
