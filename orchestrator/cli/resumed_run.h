/* resumed_run.h: takes up a run from its journal, to finish it or to close it.
 * Each function is for the holder of the fleet, and returns as controller_work does. */
#pragma once

#include "cli/controller.h"

int resumed_run(struct fleet_lock *fleet_lock, const struct last_run *last, struct error *err);
/* Ahead of a new run in this mode. If the modes match, the hosts that the resumed run has selected
 * are taken out of the session's selection. */
int resumed_run_before(struct fleet_lock *fleet_lock, const struct last_run *last,
                       enum run_mode mode, struct error *err);
/* Puts back what can safely be put back. Where the journal is damaged or the fleet cannot be
 * reached it changes nothing, and leaves what is out in custody for the next run. */
int resumed_run_abort(struct fleet_lock *fleet_lock, const struct last_run *last,
                      bool keeps_fleet_lock, struct error *err);
