#include "report/lanes.h"

#include <math.h>

#include "base/escape.h"
#include "base/utf8.h"
#include "report/chart.h"
#include "report/phrase.h"

enum { WIDTH = 1040, LEFT = 130, RIGHT = 1010, LANE_HEIGHT = 30, GAP = 8, AXIS_HEIGHT = 22 };
enum { NAME_BYTES_SHOWN = 18, COLUMNS = 48 };

/* A slice shows its lowest value, so that no dip is lost. */
static void add_serving(struct text *out, struct chart_area area, const struct lane *lane,
                        int bottom) {
    const struct series *series = lane->serving;
    bool is_drawing = false;
    text_add_format(out, "<path class=\"served %s\" d=\"", lane->is_troubled ? "second" : "first");
    for (uint32_t index = 0; index < series->count; index++) {
        const struct slice *slice = &series->slices[index];
        if (!slice->is_set || isnan(slice->last)) continue;
        const double x = chart_x(area, lane->from_ms + index * series_slice_ms(series));
        if (!is_drawing) text_add_format(out, "M%.1f %d", x, bottom);
        is_drawing = true;
        text_add_format(out, "H%.1fV%.1fV%.1f", x, bottom - LANE_HEIGHT * slice->low / lane->hosts,
                        bottom - LANE_HEIGHT * slice->last / lane->hosts);
    }
    if (is_drawing) text_add_format(out, "H%.1fV%dZ", chart_x(area, lane->to_ms), bottom);
    text_add(out, "\"/>\n");
}

static void add_lane(struct text *out, struct chart_area area, const struct lane *lane, int top) {
    const int middle = top + LANE_HEIGHT / 2;
    struct short_text name;
    text_format(name.text, NAME_BYTES_SHOWN + 1, "%s", lane->name);
    text_add_format(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">", LEFT - GAP, middle + 4);
    escape_add(out, ESCAPE_HTML, name.text);
    text_add_format(out, "</text><path class=\"waited\" d=\"M%d %dH%.1f\"/>\n", LEFT, middle,
                    chart_x(area, lane->serving ? lane->from_ms : area.span_ms));
    if (!lane->serving) return;
    const double from = chart_x(area, lane->from_ms);
    text_add_format(out, "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\"/>", from, top,
                    fmax(chart_x(area, lane->to_ms) - from, 2), LANE_HEIGHT);
    add_serving(out, area, lane, top + LANE_HEIGHT);
}

static void add_svg(struct report_page *page, const struct lanes *lanes) {
    const int bottom = (int)lanes->count * (LANE_HEIGHT + GAP) + GAP;
    text_add_format(
        page->out, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"The fleets over time\">\n",
        WIDTH, bottom + AXIS_HEIGHT);
    const struct chart_area area = {LEFT, RIGHT, 0, bottom, lanes->start_ms, lanes->span_ms};
    chart_add_time_axis(page->out, area);
    for (size_t i = 0; i < lanes->count; i++)
        add_lane(page->out, area, &lanes->items[i], GAP + (int)i * (LANE_HEIGHT + GAP));
    text_add(page->out, "</svg>\n");
    page_paragraph(page, "note",
                   "A box is a fleet's run, filled as high as the share of its hosts that served; "
                   "orange if it did not end well. Dots are its wait. Times are UTC.");
}

static void add_blocks(struct text *out, const struct lanes *lanes, const struct lane *lane) {
    enum { LOWEST_BLOCK = 0x2581, BLOCK_STEPS = 7, DOT = 0xB7 };
    const int64_t width_ms = lanes->span_ms / COLUMNS + 1;
    double held = 0;
    for (int64_t at_ms = 0; at_ms < width_ms * COLUMNS; at_ms += width_ms) {
        if (!lane->serving || at_ms + width_ms <= lane->from_ms) {
            utf8_add(out, DOT);
            continue;
        }
        if (at_ms > lane->to_ms) return;
        const int64_t own_ms = at_ms - lane->from_ms;
        const struct slice range =
            series_range(lane->serving, ms_max(own_ms, 0), own_ms + width_ms);
        if (range.is_set && !isnan(range.last)) held = range.last;
        utf8_add(out, LOWEST_BLOCK + (uint32_t)lround(fmin(held / lane->hosts, 1) * BLOCK_STEPS));
    }
}

static void add_table(struct report_page *page, const struct lanes *lanes) {
    struct text blocks = {0};
    table_begin(page, (const char *[]){"Fleet", "From", "Until",
                                       "Its wait, and then its hosts in service", NULL});
    for (const struct lane *lane = lanes->items; lane < lanes->items + lanes->count; lane++) {
        text_clear(&blocks);
        add_blocks(&blocks, lanes, lane);
        table_row(page, "");
        table_cell(page, "%s", lane->name);
        table_cell(page, "%s", lane->serving ? duration_text(lane->from_ms).text : "");
        table_cell(page, "%s", lane->serving ? duration_text(lane->to_ms).text : "");
        table_cell(page, "%s", text_string(&blocks));
    }
    table_end(page);
    text_free(&blocks);
}

void lanes_add(struct report_page *page, const struct lanes *lanes) {
    (page->markup == MARKUP_HTML ? add_svg : add_table)(page, lanes);
}
