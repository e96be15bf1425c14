/* session.h: what most commands begin with: the plan, its fleet, the selection and a way to call
 * out. */
#pragma once

#include <uv.h>

#include "plan/plan.h"
#include "run/request.h"

struct session {
    const struct run_request *request;
    struct plan *plan;
    bool is_salvaged; /* The plan has only a name and a state_dir, because of plan_fault. */
    struct error plan_fault;
    struct adapter_context around; /* For adapters. Every session has the same loop. */
    struct fleet fleet;
    struct text_list passed_over; /* Hosts that the inventory has lost, and no selection takes. */
    bool *selected;               /* By host_id. */
    uint32_t selected_count;
    bool *broken;       /* By host_id: the selected hosts that the request calls broken. */
    bool *assumed_down; /* By host_id; NULL unless a dry run is to make up an outage. */
};

/* Loads the plan, with --set, and readies the loop and the caller. The session must not move
 * afterwards. Close it whether or not this succeeds. */
int session_open(struct session *session, const struct run_request *request, struct error *err);
/* The same for a command that only has to find a run, which must work while someone edits the plan.
 * Of a site it takes only the name and the state_dir. */
int session_open_leniently(struct session *session, const struct run_request *request,
                           struct error *err);
/* Only loads the hosts. */
int session_load_inventory(struct session *session, struct error *err);
/* Loads the inventory, checks the plan against it and applies the selection, which may not be
 * empty. */
int session_load_fleet(struct session *session, struct error *err);
/* The same for a command that judges the live fleet, which also has the hosts that the inventory
 * has lost but the balancer has not. To one that recovers, these are hosts like any other. */
int session_load_live_fleet(struct session *session, bool recovers, struct error *err);
/* Checks the plan against these hosts, and makes one host of the entries for one process. */
int session_fit_fleet(const struct session *session, struct fleet *fleet, struct error *err);
/* Adds the folder for this plan's lock and journals. It is not created here. */
int session_state_dir(const struct session *session, struct text *out, struct error *err);
/* Whether that is the default of this one account. */
bool session_has_own_state_dir(const struct session *session);
void session_close(struct session *session);
