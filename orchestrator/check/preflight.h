/* preflight.h: refuses a new run that could only halt, before it has a journal. */
#pragma once

#include "check/turned_away.h"

/* Runs the loop, and changes nothing. Only a restart is refused for its identity or authority, and
 * only while hosts serve: in an outage a missing identity or an empty authority may be the truth.
 */
int preflight_run(const struct plan *plan, const struct adapter_context *around,
                  const struct run_setup *setup, const struct probe_trial *trial,
                  struct error *err);
