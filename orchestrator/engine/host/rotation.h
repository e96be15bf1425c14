/* rotation.h: where we want a host in the balancer; orders.h gets it there.
 * With no balancer every want is met at once. */
#pragma once

#include "engine/state.h"

#define TAKEN_BY_OTHERS "someone else has taken it out of the balancer"

/* Journals how the host stands, once, before the first change to it. */
void rotation_take_charge(struct engine *engine, struct host_run *host);
void rotation_want(struct engine *engine, struct host_run *host, enum server_want want,
                   uint32_t weight_percent);
/* No traffic of any kind, as far as the balancer can say that. */
void rotation_hold(struct engine *engine, struct host_run *host);
void rotation_put_back(struct engine *engine, struct host_run *host);
/* Whether a reading has shown the host where we want it. */
bool rotation_is_settled(const struct engine *engine, const struct host_run *host);
/* Whether every server that was open before the run is open now. */
bool rotation_is_open(const struct host_run *host);
void rotation_set_absence(struct engine *engine, struct host_run *host, enum absence absence,
                          const char *reason);
/* Journals that the process which the run took out is gone, so that no controller puts its heir
 * back unseen. */
void rotation_note_loss(struct engine *engine, const struct host_run *host);
void rotation_set_aim(struct host_run *host, enum aim aim);
/* An order is owed again. With stays_met, what a reading has confirmed still stands. */
void rotation_renew(struct engine *engine, struct host_run *host, bool stays_met);
