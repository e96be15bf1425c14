/* site_trial.h: plays a site in virtual time: an engine and a model for each fleet, and the site
 * between them. It is judged by the models, and not by what the engines believe. */
#pragma once

#include "sim/sim.h"
#include "site/site.h"
#include "tests/support/scenario.h"

enum { TRIAL_FLEETS_MAX = 8 };

struct tried_fleet {
    struct scenario scenario;
    struct fleet_need needs[TRIAL_FLEETS_MAX];
    uint32_t partners[TRIAL_FLEETS_MAX];
    struct sim *sim;
    struct engine *engine; /* While it moves. */
    struct site_word told;
    int64_t began_ms, ended_ms; /* From the site's start. */
    int64_t in_flight;          /* Hosts, by its facts. */
    int64_t short_since_ms;     /* Since when no host of it has served; or -1. */
};

struct site_trial {
    struct site site;
    struct site_fleet standings[TRIAL_FLEETS_MAX];
    struct tried_fleet fleets[TRIAL_FLEETS_MAX];
    bool shares_pressure; /* Each fleet's pressure reads the sum of their loads. */
    bool ignores_site;    /* Every fleet goes at once, and alone, as without a site. */
    double peak_pressure; /* Of its limit. */
    int64_t now_ms;
    char violation[160]; /* The first, or empty. */
};

struct site_trial *site_trial_new(bool takes_good_hosts);
/* Returns its index. A scenario that cannot be read aborts. */
uint32_t site_trial_add(struct site_trial *trial, const char *scenario);
/* A percent of 0 is a need of the whole. */
void site_trial_need(struct site_trial *trial, uint32_t fleet, uint32_t needed, double percent);
void site_trial_run(struct site_trial *trial);
void site_trial_free(struct site_trial *trial);
