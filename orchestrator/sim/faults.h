/* faults.h: what each of a model's faults does to the fleet. */
#pragma once

#include "sim/world.h"

/* For any fault that is not the controller's own, as an act or a gap in time is. Says whether
 * fault_end is to follow when its duration is over. */
bool fault_begin(struct world *world, const struct fault *fault);
void fault_end(struct world *world, const struct fault *fault);
