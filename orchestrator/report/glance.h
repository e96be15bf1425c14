/* glance.h: the top of an HTML report, to be taken in from across a room: the main figures, what
 * holds the run back, and a map of the hosts by cell. */
#pragma once

#include "report/page.h"
#include "report/progress.h"

/* live_ms is the time now if the run is being worked on, and otherwise 0. Scans the hosts. */
void glance_add(struct report_page *page, const struct progress *progress, int64_t live_ms);
