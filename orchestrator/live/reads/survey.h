/* survey.h: one read-only pass over the fleet, behind check, headroom, diagnose and dry runs. */
#pragma once

#include "live/reads/balancers.h"
#include "live/reads/observer.h"

/* Every text in it belongs to the survey. */
struct survey {
    struct host_look *looks;      /* By host_id; zeroed for a host that was not asked. */
    struct server_view *views;    /* By host_id, or NULL with no balancer or no answer. */
    struct cell_traffic *traffic; /* By cell_id, or NULL. */
    const char *balancer_problem;
    const char *authority_problem;
    bool is_authority_empty; /* That is its problem. */
    struct arena arena;
};

struct survey_request {
    const struct plan *plan;
    const struct adapter_context *around;
    struct observer *observer;
    struct balancers *balancers; /* NULL: leave them unread. */
    const bool *hosts;           /* By host_id; NULL for all. */
    unsigned parts;              /* enum look_part */
    bool (*is_called_off)(void); /* Optional. Once it says so, no further host is asked. */
};

/* Runs the loop until each host has been looked at, within the plan's budget for reads. It also
 * probes the members that their maps lack. */
void survey_take(const struct survey_request *request, struct survey *survey);
void survey_free(struct survey *survey);
