#include "report/chart.h"

#include <math.h>

#include "base/escape.h"
#include "base/utf8.h"
#include "report/phrase.h"

enum { WIDTH = 520, HEIGHT = 190, LEFT = 52, RIGHT = 492, TOP = 10, BOTTOM = 166 };
enum { VALUE_TICKS_MAX = 5, TIME_TICKS_MAX = 6, SPARKLINE_LENGTH = 32 };

static const char *const pens[] = {"first", "second"};

struct scale {
    struct chart_area area;
    double bottom, top;
    double step;
};

bool chart_line_is_known(const struct chart_line *line) {
    return line->series && !isnan(series_whole(line->series).high);
}

bool chart_has_change(const struct chart *chart) {
    static const double least_change = 0.005;
    for (size_t index = 0; index < COUNT_OF(chart->lines); index++) {
        if (!chart_line_is_known(&chart->lines[index])) continue;
        struct slice whole = series_whole(chart->lines[index].series);
        if (whole.high - whole.low >= least_change) return true;
    }
    return false;
}

/* 1, 2 or 5 times a power of ten, and no less than least. */
static double round_step(double least) {
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

/* It starts at 0, unless that would press the lines into its upper half. */
static struct scale scale_of(const struct chart *chart) {
    static const double least_range = 1e-6;
    struct scale scale = {.area = {LEFT, RIGHT, TOP, BOTTOM, chart->start_ms, .span_ms = 1}};
    double lowest = INFINITY;
    double highest = 0;
    for (size_t index = 0; index < COUNT_OF(chart->lines); index++) {
        const struct chart_line *line = &chart->lines[index];
        if (!chart_line_is_known(line)) continue;
        lowest = fmin(lowest, series_whole(line->series).low);
        highest = fmax(highest, series_whole(line->series).high);
        scale.area.span_ms = ms_max(scale.area.span_ms, line->end_ms);
    }
    if (highest < least_range) highest = 1;
    bool starts_at_zero = lowest <= highest / 2 || highest - lowest < least_range;
    double range = starts_at_zero ? highest : highest - lowest;
    scale.step = round_step(fmax(range / VALUE_TICKS_MAX, chart->counts_hosts ? 1 : 0));
    if (!starts_at_zero) scale.bottom = fmax(ceil(lowest / scale.step) - 1, 0) * scale.step;
    scale.top = ceil(highest / scale.step) * scale.step;
    return scale;
}

double chart_x(struct chart_area area, int64_t offset_ms) {
    return area.left + (area.right - area.left) * (double)offset_ms / (double)area.span_ms;
}

static double y_of(struct scale scale, double value) {
    return BOTTOM - (BOTTOM - TOP) * fmax(value - scale.bottom, 0) / (scale.top - scale.bottom);
}

static int64_t time_step_ms(int64_t span_ms) {
    static const int64_t steps_s[] = {1,   2,   5,    10,   15,   30,    60,    120,  300,
                                      600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
    for (size_t index = 0; index < COUNT_OF(steps_s); index++) {
        int64_t step_ms = steps_s[index] * MS_PER_SECOND;
        if (step_ms * TIME_TICKS_MAX >= span_ms) return step_ms;
    }
    return (span_ms / TIME_TICKS_MAX / MS_PER_DAY + 1) * MS_PER_DAY;
}

void chart_add_time_axis(struct text *out, struct chart_area area) {
    const int64_t step_ms = time_step_ms(area.span_ms);
    for (int64_t offset_ms = (step_ms - area.start_ms % step_ms) % step_ms;
         offset_ms <= area.span_ms; offset_ms += step_ms) {
        const double x = chart_x(area, offset_ms);
        struct short_text date = date_text(area.start_ms + offset_ms);
        const char *label =
            date.text + (step_ms < MS_PER_DAY ? sizeof "2020-11-25" : sizeof "2020");
        text_add_format(out,
                        "<line x1=\"%.1f\" x2=\"%.1f\" y1=\"%d\" y2=\"%d\"/>"
                        "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%.*s</text>\n",
                        x, x, area.top, area.bottom + 4, x, area.bottom + 18,
                        step_ms < MS_PER_MINUTE ? 8 : 5, label);
    }
}

static void add_axes(struct text *out, struct scale scale) {
    double steps = fmin(round((scale.top - scale.bottom) / scale.step), VALUE_TICKS_MAX + 2);
    for (int tick = 0; tick <= steps; tick++) {
        double value = scale.bottom + tick * scale.step;
        double y = y_of(scale, value);
        text_add_format(out,
                        "<line x1=\"%d\" x2=\"%d\" y1=\"%.1f\" y2=\"%.1f\"/>"
                        "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>\n",
                        LEFT, RIGHT, y, y, LEFT - 6, y + 4, value);
    }
    chart_add_time_axis(out, scale.area);
}

static void add_path(struct text *out, const struct chart_line *line, struct scale scale) {
    const struct series *series = line->series;
    bool is_drawing = false;
    for (uint32_t index = 0; index < series->count; index++) {
        const struct slice *slice = &series->slices[index];
        if (!slice->is_set) continue;
        double x = chart_x(scale.area, index * series_slice_ms(series));
        if (is_drawing && !line->is_smooth) text_add_format(out, "H%.1f", x);
        if (!isnan(slice->low)) {
            text_add_format(out, "%c%.1f %.1f", is_drawing ? 'L' : 'M', x,
                            y_of(scale, slice->high));
            if (slice->low < slice->high) text_add_format(out, "V%.1f", y_of(scale, slice->low));
            if (slice->last > slice->low) text_add_format(out, "V%.1f", y_of(scale, slice->last));
        }
        is_drawing = !isnan(slice->last);
    }
    if (is_drawing) text_add_format(out, "H%.1f", chart_x(scale.area, line->end_ms));
}

void chart_add_svg(struct text *out, const struct chart *chart) {
    struct scale scale = scale_of(chart);
    text_add(out, "<figure><figcaption><b>");
    escape_add(out, ESCAPE_HTML, chart->title);
    text_add(out, "</b>");
    for (size_t index = 0; index < COUNT_OF(chart->lines); index++) {
        if (!chart_line_is_known(&chart->lines[index])) continue;
        text_add_format(out, " <span class=\"%s\">%s&nbsp;", pens[index],
                        index ? "&#9549;" : "&#9473;");
        escape_add(out, ESCAPE_HTML, chart->lines[index].label);
        text_add(out, "</span>");
    }
    text_add_format(out, "</figcaption>\n<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"",
                    WIDTH, HEIGHT);
    escape_add(out, ESCAPE_HTML, chart->title);
    text_add(out, "\">\n");
    add_axes(out, scale);
    for (size_t index = 0; index < COUNT_OF(chart->lines); index++) {
        if (!chart_line_is_known(&chart->lines[index])) continue;
        text_add_format(out, "<path class=\"%s\" d=\"", pens[index]);
        add_path(out, &chart->lines[index], scale);
        text_add(out, "\"/>\n");
    }
    text_add(out, "</svg></figure>\n");
}

void chart_add_sparkline(struct text *out, const struct chart_line *line) {
    enum { LOWEST_BLOCK = 0x2581, BLOCK_STEPS = 7 };
    const struct slice whole = series_whole(line->series);
    /* A small dip reaches half way down, so that it is seen and is not taken for an outage. */
    const double bottom = fmax(2 * whole.low - whole.high, 0);
    int64_t width_ms = line->end_ms / SPARKLINE_LENGTH + 1;
    double held = NAN;
    for (int64_t from_ms = 0; from_ms < width_ms * SPARKLINE_LENGTH; from_ms += width_ms) {
        struct slice range = series_range(line->series, from_ms, from_ms + width_ms);
        double value = line->peaks_matter ? fmax(held, range.high) : fmin(held, range.low);
        if (range.is_set) held = range.last;
        double height = whole.high > bottom ? fmax(value - bottom, 0) / (whole.high - bottom) : 0;
        utf8_add(out, isnan(value) ? '.' : LOWEST_BLOCK + (uint32_t)lround(height * BLOCK_STEPS));
    }
}
