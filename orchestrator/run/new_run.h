/* new_run.h: makes a controller ready for a run that has no journal yet. */
#pragma once

#include "run/controller.h"

/* Arranges the run and checks it against the fleet. Nothing is changed. */
int new_run_prepare(struct controller *controller, struct fleet_lock *fleet_lock,
                    enum run_mode mode, struct error *err);
/* Gives it an id and a time: the last step before it begins. */
int new_run_name(struct controller *controller, struct error *err);
