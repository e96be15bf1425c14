/* need_watch.h: reads how a fleet serves while no run of the site is at work on it. It is an engine
 * with no host selected and no way to change anything, so it judges and paces as a run would. */
#pragma once

#include "model/run.h"
#include "model/site.h"
#include "run/request.h"

struct need_watch;

/* Reads the inventory and the balancers, running the loop, and goes on whenever the loop runs.
 * Borrows from request. */
int need_watch_open(const struct run_request *request, enum run_mode mode,
                    struct need_watch **result, struct error *err);
struct service need_watch_service(const struct need_watch *watch);
/* Runs the loop. Accepts NULL. */
void need_watch_close(struct need_watch *watch);
