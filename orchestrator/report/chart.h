/* chart.h: one or two series against the time of day, as SVG or as a line of block characters. */
#pragma once

#include "base/text.h"
#include "report/series.h"

struct chart_line {
    const char *label;
    const struct series *series; /* NULL: no such line. */
    int64_t end_ms;              /* From the start. Its last value holds until then. */
    bool is_smooth;              /* Join its points directly, not in steps. */
    bool peaks_matter;           /* More than dips do. */
};

struct chart {
    const char *title;
    int64_t start_ms;
    bool counts_hosts; /* So the scale has only whole numbers. */
    struct chart_line lines[2];
};

/* Whether this line has a value to show. */
bool chart_line_is_known(const struct chart_line *line);
/* Whether any line moves by enough to be worth drawing. */
bool chart_has_change(const struct chart *chart);
/* Adds a <figure>, in the classes of page.h's style sheet. */
void chart_add_svg(struct text *out, const struct chart *chart);
/* Adds the line up to its highest value. Each character shows the worst value of its
 * time. */
void chart_add_sparkline(struct text *out, const struct chart_line *line);

/* Where a stretch of time lies in an SVG, for this and other kinds of chart. */
struct chart_area {
    int left, right, top, bottom;
    int64_t start_ms, span_ms;
};
double chart_x(struct chart_area area, int64_t offset_ms);
/* Adds lines and labels at round times. */
void chart_add_time_axis(struct text *out, struct chart_area area);
