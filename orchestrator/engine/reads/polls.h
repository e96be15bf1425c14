/* polls.h: the readings that concern the whole fleet: the balancer, the authority and the guards.
 */
#pragma once

#include "engine/state.h"

/* Asks for a reading at time_ms, or as soon after as the service should be asked to bear. */
void poll_hasten(struct poll *poll, int64_t time_ms);
/* Wakes the host at the next reading of the balancer, and hastens one to time_ms. */
void polls_await_balancer(struct engine *engine, struct host_run *host, int64_t time_ms);
/* Whether there is no balancer, or its last reading is good. */
bool balancer_is_read(const struct engine *engine);
/* Whether that reading is also recent enough to act on. */
bool balancer_is_fresh(const struct engine *engine);
/* Whether maps have to be judged, and there is no list of members to judge them by. */
bool lacks_authority(const struct engine *engine);
/* The first guard that holds the run, or -1. */
int closed_guard(const struct engine *engine);

void polls_void(struct engine *engine);
void polls_send(struct engine *engine);
void polls_receive(struct engine *engine, const struct event *event);
