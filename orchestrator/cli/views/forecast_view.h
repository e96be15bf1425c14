/* forecast_view.h: a forecast in words, or as JSON. */
#pragma once

#include <jansson.h>

#include "run/controller.h"

/* The few lines that come before the question, on stderr. */
void forecast_show_briefly(const struct forecasting *forecasting);
/* All that --dry-run prints. Returns its exit status. */
int forecast_show(const struct controller *controller, bool as_json);
/* The fields of its JSON event. */
json_t *forecast_json(const struct controller *controller);
