/* forecasting.h: gathers what a forecast rests on (earlier journals, and perhaps a look at the
 * fleet), and makes it. Nothing is changed. */
#pragma once

#include <uv.h>

#include "forecast/forecast.h"
#include "journal/journal.h"

struct controller;

/* It must be zeroed, and not move afterwards. */
struct forecasting {
    struct engine_settings settings;
    struct run_record records[2];
    const struct run_record *times, *pace; /* The latest of those that show each; or NULL. */
    struct forecast_model assumed;
    struct forecast forecast;
    struct journal_forecast for_journal;
    int64_t start_ms;
    const char *memo; /* How the balancer has the first host, if it was read. */

    struct host_look *first_looks; /* By host_id, while the run's own survey is awaited. */
    uv_async_t *finished;          /* While the thread simulates. */
    uv_thread_t thread;
    bool is_brief, is_made;
    void (*made)(struct controller *controller);
};

/* For a controller whose balancers are open. Gives its setup the hints from earlier runs. */
void forecasting_prepare(struct controller *controller);

/* Then, for someone who waits to see it: reads the fleet unless the request is offline, and runs
 * the loop until the controller has its forecast, if there is one to be had. */
void forecasting_take(struct controller *controller);

/* Or, beside a run that goes ahead: a cheaper one, which reads nothing of its own. A recovery's
 * rests on the run's first look at each host, and so begins only when the run has them all. made
 * runs at most once, from the loop. */
void forecasting_start(struct controller *controller, void (*made)(struct controller *controller));
void forecasting_note_look(struct forecasting *forecasting, host_id host,
                           const struct host_look *look);
void forecasting_note_survey(struct controller *controller);

/* Calls off one that is still being made. */
void forecasting_free(struct forecasting *forecasting);
