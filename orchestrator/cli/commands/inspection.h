/* inspection.h: what `headroom` and `diagnose` share: a session that looks and changes nothing. */
#pragma once

#include <jansson.h>

#include "cli/command.h"
#include "live/reads/survey.h"
#include "run/session.h"

/* Up to this many hosts, a second look at each costs too little to ask for. */
enum { SMALL_FLEET_HOSTS = 200 };

struct inspection {
    struct session session;
    struct observer *observer;
    struct text state_dir;
    bool *members; /* By host_id: not retired. */
    bool *hosts;   /* By host_id: selected, and not retired. */
    bool *held;    /* By host_id: a run has left it out. */
    uint32_t host_count;
    uint32_t retired_count; /* Of the selected. */
    bool as_json;
};

/* It must be zeroed, and not move afterwards. Close it whether or not this succeeds. */
int inspection_open(struct inspection *inspection, const struct options *options,
                    struct error *err);
/* Each host's custody, for the caller to free; its memo is not valid. Adds the state folder. */
struct run_host *inspection_read_custody(const struct session *session, struct text *state_dir);
/* hosts is by host_id; balancers may be NULL. */
void inspection_survey(struct inspection *inspection, const bool *hosts, unsigned parts,
                       struct balancers *balancers, struct survey *survey);
/* Whether SIGINT or SIGTERM has come. A survey that it cut into is void. */
bool inspection_is_interrupted(void);
/* Sleeps until clock_boot_ms reads until_ms. False once interrupted, or when stdout's reader has
 * gone. */
bool inspection_pause(int64_t until_ms);
void inspection_close(struct inspection *inspection);

/* JSON null for a NaN or an infinity, and an integer where that is exact. */
json_t *json_figure(double value);
/* An object with the host's name and cell. */
json_t *json_about_host(const struct fleet *fleet, host_id host);
/* Least first. */
void figures_sort(double *figures, size_t count);
