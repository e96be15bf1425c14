/* report.h: a run's history, for a postmortem. state is what `status` would call the run. */
#pragma once

#include "report/address.h"
#include "report/history.h"
#include "report/page.h"

struct report_form {
    enum markup markup;
    const char *state;
    int64_t live_ms;         /* The time now if the run is being worked on, and otherwise 0. */
    uint32_t reload_seconds; /* Of an HTML page that is being kept current; else 0. */
};

/* For people: what is too long to read is thinned, and the report says so. */
void report_add_document(struct text *out, const struct history *history, struct report_form form);
/* One JSON object on one line, with every host and decision. */
void report_add_json(struct text *out, const struct history *history, const char *state,
                     const struct run_address *address, int64_t now_ms);
