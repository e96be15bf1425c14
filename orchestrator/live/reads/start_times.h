/* start_times.h: when each host's process began. */
#pragma once

#include "observe/problem.h"
#include "plan/plan.h"

#define START_UNKNOWN 0

/* Reads the plan's `started`; without one, an identity that is a time, and then
 * process_start_time_seconds on the process's own metrics page. Runs the loop until each host that
 * is asked for has been tried. Sets started_ms[id], since 1970, or leaves it START_UNKNOWN, and
 * then *problem says why for one such host. Returns -1 when the plan has nothing to read. */
int start_times_read(const struct plan *plan, const struct adapter_context *around,
                     const bool *asked, int64_t *started_ms, struct problem *problem,
                     struct error *err);
