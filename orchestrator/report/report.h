/* report.h: a run's history, for a postmortem. state is what `status` would call the run. */
#pragma once

#include "report/address.h"
#include "report/history.h"
#include "report/page.h"

/* For people: what is too long to read is thinned, and the report says so. */
void report_add_document(struct text *out, enum markup markup, const struct history *history,
                         const char *state);
/* One JSON object on one line, with every host and decision. */
void report_add_json(struct text *out, const struct history *history, const char *state,
                     const struct run_address *address, int64_t now_ms);
