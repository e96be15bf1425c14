/* headroom_forecast.h: `headroom --add-hosts`. */
#pragma once

#include "cli/commands/inspection.h"

/* Reads the fleet and prints what added_hosts more would do to it. Returns the exit status. */
int headroom_forecast(struct inspection *inspection, int64_t added_hosts);
