/* forecast_view.h: a forecast in words, or as JSON. */
#pragma once

#include "cli/forecasting.h"

/* The few lines that come before the question, on stderr. */
void forecast_show_briefly(const struct forecasting *forecasting);
/* All that --dry-run prints. Returns its exit status. */
int forecast_show(const struct forecasting *forecasting, const struct controller *controller);
