/* lanes.h: a chart with a lane for each fleet: when its run went on, and how many of its hosts
 * served meanwhile. */
#pragma once

#include "report/page.h"
#include "report/series.h"

struct lane {
    const char *name;
    const struct series *serving; /* From from_ms on; NULL for a fleet that has had no run. */
    uint32_t hosts;
    int64_t from_ms, to_ms; /* From the chart's start. */
    bool is_troubled;
};

struct lanes {
    int64_t start_ms, span_ms;
    const struct lane *items;
    size_t count;
};

/* As SVG, or in Markdown as a table of block characters. */
void lanes_add(struct report_page *page, const struct lanes *lanes);
