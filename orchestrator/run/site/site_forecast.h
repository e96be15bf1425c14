/* site_forecast.h: forecasts each fleet of a site as its own dry run would, and lets the site say
 * when each would move. Nothing is changed. */
#pragma once

#include "run/site/site_session.h"
#include "site/timetable.h"

struct fleet_forecast {
    struct fleet_course course; /* At p50. */
    int64_t p95_ms;
    uint32_t serving[FORECAST_STEPS];
    uint32_t touched_hosts;
    const char *reason; /* Why it would end short, or never begin; else NULL. */
    bool begins;
    bool is_guess; /* It has no run on record. */
};

/* Its lists are by fleet, and last as long as the session. */
struct site_forecast {
    struct fleet_forecast *fleets;
    struct fleet_slot *slots;
    enum run_outcome outcome;
    int64_t p50_ms, p95_ms;
    struct index_list critical_path;
    struct text_list assumptions;
    const char *run_digest;
};

/* Told of each chosen fleet's controller, while that has its forecast. */
typedef void fleet_forecast_fn(void *context, const struct controller *controller);

/* For a session that is arranged for a new run. Runs the loop. each may be NULL. */
int site_forecast_make(struct site_session *session, struct site_forecast *forecast,
                       fleet_forecast_fn *each, void *context, struct error *err);
