/* start_time.h: the time at which a process began, as services and tools write it. Pure. */
#pragma once

#include "observe/span.h"

/* An RFC 3339 time, one as ps writes it, or an epoch time in seconds or in their thousandths down
 * to nanoseconds. Gives milliseconds since 1970. */
bool start_time_parse(struct span text, double *time_ms);

enum start_step {
    START_OTHER, /* Also when either is no time. */
    /* Linux counts from the boot, whose time in whole seconds moves when the clock is corrected. */
    START_WITHIN_NOISE,
    START_EARLIER,
};

enum start_step start_time_step(struct span before, struct span now);
/* By the name that Prometheus's exporters give such metrics. metric may be NULL. */
bool metric_is_start_time(const char *metric);
