/* review.h: what `check` says of a plan, one finding for each protection. It changes nothing. */
#pragma once

#include "model/finding.h"
#include "plan/plan.h"

/* Begins the value of a var that `init` could not guess. */
#define PLACEHOLDER "FILL-IN"

struct observer;

struct review {
    const struct plan *plan;
    const struct adapter_context *around;
    const bool *selected; /* By host_id; NULL when the inventory was not read. */
    struct findings *findings;
    const struct run_host *custody; /* By host_id, for review_readings. */
};

/* From the plan and its hosts alone. */
void review_plan(const struct review *review);
/* The part of that which finds a var that was never filled in. */
void review_placeholders(const struct review *review);
/* The parts of that which are about a cluster, and about whether its groups can spare a member. */
void review_cluster(const struct review *review);
void review_fixed_groups(const struct review *review);
void review_go_without(const struct review *review, const char *topic, const char *risk,
                       const char *remedy);
/* Tries each reading on the selected hosts, running the loop. One that works on none of them is a
 * fault of the plan; one that works on some is a warning about the rest. */
void review_readings(const struct review *review);
/* The part of that which reads every member of a cluster, selected or not. */
void review_members(const struct review *review, struct observer *observer);
/* Whether the plan's restart would be allowed. */
void review_restarter(const struct review *review);
/* Whether the plan's stop would last, on one host. */
void review_stop(const struct review *review, host_id host, enum run_mode mode);

#define REMEDY_OUT_OF_REACH \
    "check the host's name, the route to it, its host key and this account's login there"
