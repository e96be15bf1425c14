/* polls.h: the readings that concern the whole fleet: the balancer, the authority and the guards.
 */
#pragma once

#include "engine/state.h"

/* Asks for a reading at time_ms, or as soon after as the service should be asked to bear. */
void poll_hasten(struct poll *poll, int64_t time_ms);
/* Wakes the host at the next reading of the balancer, and hastens one to time_ms. */
void polls_await_balancer(struct engine *engine, struct host_run *host, int64_t time_ms);
/* subject names the service, for a notice. */
void poll_note_answer(struct engine *engine, struct poll *poll, const struct event *event,
                      enum verdict verdict, const char *subject, const char *effect);

void polls_void(struct engine *engine);
void polls_send(struct engine *engine);
