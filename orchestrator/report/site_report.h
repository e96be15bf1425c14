/* site_report.h: a site's run as one timeline, with a chart of its fleets over time. Pure. */
#pragma once

#include "report/history.h"
#include "report/page.h"
#include "report/site_standing.h"

/* All borrowed. */
struct site_history {
    const struct site_picture *picture;
    struct history *const *fleets; /* Complete, for each fleet that the picture has a run of. */
    int64_t now_ms;
};

void site_report_add_document(struct text *out, const struct site_history *history,
                              enum markup markup, uint32_t reload_seconds);
/* One JSON object on one line. */
void site_report_add_json(struct text *out, const struct site_history *history);
