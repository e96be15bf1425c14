/* capacity.h: forecasts how many hosts can run before one of them reaches a thread or descriptor
 * limit. */
#pragma once

#include "engine/state.h"

enum room { ROOM_FOR_ONE, ROOM_FOR_NONE, ROOM_UNKNOWN };

/* At each step, once time has moved on. */
void capacity_settle(struct engine *engine);
/* Looks only ever lower the forecast. This takes it afresh, at most once a poll, when that could
 * matter. */
void capacity_review(struct engine *engine);
void capacity_note(struct engine *engine, struct host_run *host, const struct host_look *look);
/* Until the survey is complete, hosts that are yet to be seen count as peers. */
void capacity_note_survey(struct engine *engine);
/* A host that seemed stopped is back unasked. The others may have been paying for it all along, so
 * the cost of a peer is not measured across its return. */
void capacity_note_self_start(struct engine *engine);
/* A silent host counts as a peer. One that proves stopped frees no room, since the others may never
 * have paid for it. */
void capacity_note_false_peer(struct engine *engine);
void capacity_forget_process(struct engine *engine, struct host_run *host);

/* Hosts that run, or are being started. */
uint32_t capacity_peers(const struct engine *engine);
/* Those that the others have surely paid for. */
uint32_t capacity_settled_peers(const struct engine *engine);
/* How many of them the host may be paying for. */
struct peer_range capacity_peer_range(const struct engine *engine, const struct host_run *host);
/* As measured, or NaN. */
double capacity_measured_cost(const struct engine *engine, enum resource resource);
/* Stated, else measured, else remembered, else all that the host uses shared among its peers. */
double capacity_peer_cost(const struct engine *engine, const struct host_run *host,
                          enum resource resource);
/* The least free share of a limit on any host, in percent; NaN when none is known. */
double capacity_least_free_percent(const struct engine *engine, enum resource resource);
/* Whether more hosts run, or are being started, than fit. */
bool capacity_is_exceeded(const struct engine *engine);
/* For one more stopped host. */
enum room capacity_room(const struct engine *engine);
/* Whether the stopped host fits under the limits that the hosts of its machine share. */
bool capacity_fits_machine(const struct engine *engine, const struct host_run *host);

/* Whether the cost of a peer was neither stated nor measured. */
bool capacity_is_assumed(const struct engine *engine, enum resource resource);
/* Before a start. Hosts that the run was told to leave alone hold up none, but are warned of. */
void capacity_name_unread_hosts(struct engine *engine);
/* Why none may start. */
const char *capacity_problem(struct engine *engine);
