/* site_forecast_view.h: a site's dry run, in words or as JSON. */
#pragma once

#include "run/site/site_forecast.h"

/* Makes the forecast and shows it. Returns as a command's run does. */
int site_forecast_show(struct site_session *session, enum run_mode mode, bool as_json,
                       struct error *err);
/* On stderr, for someone who is about to be asked. */
void site_forecast_show_briefly(const struct site_session *session,
                                const struct site_forecast *forecast);
