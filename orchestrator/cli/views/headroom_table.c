/* The headroom view for people. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/output.h"
#include "cli/views/headroom_view.h"
#include "model/names.h"
#include "observe/gauge.h"
#include "report/phrase.h"

enum { BAR_CELLS = 8 };
#define SHOWN_SECONDS_MAX 1e9

struct short_text min_free_text(struct amount min_free) {
    struct short_text out;
    text_format(out.text, sizeof out.text, "%g%s", min_free.value, min_free.is_percent ? "%" : "");
    return out;
}

/* At most 7 characters. */
static struct short_text figure_text(double figure) {
    struct short_text out = {"none"};
    if (figure < 1e7)
        text_format(out.text, sizeof out.text, "%.0f", figure);
    else if (isfinite(figure))
        text_format(out.text, sizeof out.text, "%.1e", figure);
    return out;
}

static struct short_text bar_text(const struct resource_use *use) {
    struct short_text out = {{0}};
    double filled = round((100 - resource_free_percent(use)) * BAR_CELLS / 100);
    for (int cell = 0; cell < BAR_CELLS; cell++) out.text[cell] = cell < filled ? '#' : '.';
    return out;
}

static struct short_text trend_text(const struct headroom_row *row) {
    struct short_text out = {"-"};
    double per_minute = row->per_second * 60;
    if (per_minute == 0) return (struct short_text){"flat"};
    if (isnan(per_minute)) return out;
    text_format(out.text, sizeof out.text, "%+.*f/m", fabs(per_minute) < 10, per_minute);
    return out;
}

static struct short_text full_in_text(const struct headroom_row *row) {
    if (row->use->room < 1) return (struct short_text){"now"};
    if (row->seconds_to_limit > SHOWN_SECONDS_MAX) return (struct short_text){"-"};
    return rough_duration_text((int64_t)(row->seconds_to_limit * MS_PER_SECOND));
}

struct layout {
    int host_width;
    int used_width;
    int limit_width; /* And of the room, which is never more. */
    bool has_trend;
};

static void print_row(const struct fleet *fleet, const struct headroom_row *row,
                      struct layout layout) {
    static const char marks[] = "!?^ ";
    static const char *const colours[] = {"\x1b[31m", "\x1b[33m", "\x1b[33m", NULL};
    const struct resource_use *use = row->use;
    struct text line = {0};
    text_add_format(&line, "%c %-*s %-7s ", marks[row->state], layout.host_width,
                    fleet->hosts[row->host].name, resource_names[row->resource]);
    if (row->state == HEADROOM_UNKNOWN) {
        text_add_format(&line, "unknown: %s", use->problem);
    } else {
        text_add_format(&line, "%*s %*s %*s %3.0f%% %s ", layout.used_width,
                        figure_text(use->used).text, layout.limit_width,
                        figure_text(use->limit).text, layout.limit_width,
                        isinf(use->room) ? "-" : figure_text(use->room).text,
                        floor(resource_free_percent(use)), bar_text(use).text);
        if (layout.has_trend)
            text_add_format(&line, "%7s %7s ", trend_text(row).text, full_in_text(row).text);
        text_add(&line, use->limit_name);
    }
    const char *colour = output_has_colour() ? colours[row->state] : NULL;
    if (colour) output_bytes(colour, strlen(colour));
    output_line("%s", line.bytes);
    if (colour) output_bytes("\x1b[0m", strlen("\x1b[0m"));
    text_free(&line);
}

static void print_spread(const struct headroom_view *view, enum resource resource) {
    double *free_percent = memory_new(view->row_count, sizeof *free_percent);
    size_t count = 0;
    for (size_t i = 0; i < view->row_count; i++)
        if (view->rows[i].resource == resource && view->rows[i].state != HEADROOM_UNKNOWN)
            free_percent[count++] = floor(resource_free_percent(view->rows[i].use));
    figures_sort(free_percent, count);
    if (count > 0)
        output_line("%s free over %zu host%s: least %.0f%%, tenth percentile %.0f%%, median %.0f%%",
                    resource_names[resource], count, plural(count), free_percent[0],
                    free_percent[count / 10], free_percent[count / 2]);
    free(free_percent);
}

static void print_verdict(const struct headroom_view *view) {
    const struct inspection *inspection = view->inspection;
    const struct headroom_plan *plan = inspection->session.plan->headroom;
    struct short_text min_free = min_free_text(plan->min_free);
    struct text line = {0};
    text_add_format(&line, "%u host%s: ", inspection->host_count, plural(inspection->host_count));
    if (view->hosts[HEADROOM_LOW] > 0)
        text_add_format(&line, "%u under min_free of %s (!), ", view->hosts[HEADROOM_LOW],
                        min_free.text);
    if (view->hosts[HEADROOM_UNKNOWN] > 0)
        text_add_format(&line, "%u unknown (?), ", view->hosts[HEADROOM_UNKNOWN]);
    if (view->hosts[HEADROOM_CLIMBING] > 0)
        text_add_format(&line, "%u climbing to a limit within %s (^), ",
                        view->hosts[HEADROOM_CLIMBING], duration_text(plan->horizon_ms).text);
    text_add_format(&line, "%u fine", view->hosts[HEADROOM_OK]);
    if (inspection->retired_count > 0)
        text_add_format(&line, "; %u more retired", inspection->retired_count);
    output_line("%s.", line.bytes);
    text_free(&line);
    for (size_t resource = 0; resource < RESOURCE_COUNT; resource++)
        if (!plan->watches[resource])
            output_line("The plan gives no limit on %s, so they are not watched.",
                        resource_names[resource]);
}

static void widen(int *width, const char *text) {
    if ((int)strlen(text) > *width) *width = (int)strlen(text);
}

static struct layout layout_of(const struct headroom_view *view, size_t shown) {
    struct layout layout = {sizeof "HOST" - 1, sizeof "USED" - 1, sizeof "LIMIT" - 1, false};
    for (const struct headroom_row *row = view->rows; row < view->rows + shown; row++) {
        widen(&layout.host_width, view->inspection->session.fleet.hosts[row->host].name);
        widen(&layout.used_width, figure_text(row->use->used).text);
        widen(&layout.limit_width, figure_text(row->use->limit).text);
        layout.has_trend |= !isnan(row->per_second);
    }
    return layout;
}

void headroom_print_table(const struct headroom_view *view, size_t max_rows) {
    const struct fleet *fleet = &view->inspection->session.fleet;
    size_t shown = view->row_count < max_rows ? view->row_count : max_rows;
    struct layout layout = layout_of(view, shown);
    output_line("  %-*s %-7s %*s %*s %*s %4s %-*s %sLIMITED BY", layout.host_width, "HOST", "OF",
                layout.used_width, "USED", layout.limit_width, "LIMIT", layout.limit_width, "FREE",
                "", BAR_CELLS, "", layout.has_trend ? "  TREND FULL IN " : "");
    for (size_t i = 0; i < shown; i++) print_row(fleet, &view->rows[i], layout);
    if (shown < view->row_count) {
        output_line("  ... and %zu more, none worse; --json lists all", view->row_count - shown);
        for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
            print_spread(view, resource);
    }
    print_verdict(view);
}
