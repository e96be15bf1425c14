/* forecasting.h: gathers what a forecast rests on (earlier journals, and perhaps a look at the
 * fleet), and makes it. Nothing is changed. */
#pragma once

#include "forecast/forecast.h"
#include "journal/journal.h"

struct controller;

enum forecasting_depth {
    FORECASTING_OFFLINE, /* Reads nothing from the fleet. */
    FORECASTING_BRIEF,   /* For a run that nobody waits to confirm: no more than its progress line
                          needs. */
    FORECASTING_FULL,
};

/* It must be zeroed, and not move afterwards. */
struct forecasting {
    struct engine_settings settings;
    struct run_record times, pace; /* The latest runs that show each; or empty. */
    struct forecast_model assumed;
    struct forecast forecast;
    struct journal_forecast for_journal;
    int64_t start_ms;
    const char *memo; /* How the balancer has the first host, if it was read. */
};

/* For a controller whose balancers are open. Gives its setup the hints from earlier runs, and its
 * forecast. */
void forecasting_take(struct controller *controller, enum forecasting_depth depth);
void forecasting_free(struct forecasting *forecasting);
