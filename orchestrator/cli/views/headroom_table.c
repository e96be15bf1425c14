/* The headroom view for people. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "cli/output.h"
#include "cli/views/headroom_view.h"
#include "model/names.h"
#include "observe/gauge.h"
#include "report/phrase.h"
#include "report/wrap.h"

enum { BAR_CELLS = 8, PIPE_COLUMNS = 80 };
/* The mark, the resource, the percentage and the spaces; the trend and the time to the limit. */
enum { FIXED_COLUMNS = 19, TREND_COLUMNS = 16, HEADING_COLUMNS = sizeof "LIMITED BY" - 1 };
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

/* What does not fit gives way in this order: the bar goes, and then a host's name or a limit's
 * takes a line of its own. Nothing is cut. */
struct layout {
    int columns;
    int host_width;
    int used_width;
    int limit_width; /* And of the room, which is never more. */
    bool has_trend;
    bool has_bar;
};

static int figures_width(struct layout layout) {
    return FIXED_COLUMNS + layout.used_width + 2 * layout.limit_width +
           (layout.has_trend ? TREND_COLUMNS : 0) + (layout.has_bar ? BAR_CELLS + 1 : 0);
}

static void add_figures(struct text *line, const struct headroom_row *row, struct layout layout) {
    const struct resource_use *use = row->use;
    text_add_format(line, "%*s %*s %*s %3.0f%%", layout.used_width, figure_text(use->used).text,
                    layout.limit_width, figure_text(use->limit).text, layout.limit_width,
                    isinf(use->room) ? "-" : figure_text(use->room).text,
                    floor(resource_free_percent(use)));
    if (layout.has_bar) text_add_format(line, " %s", bar_text(use).text);
    if (layout.has_trend)
        text_add_format(line, " %7s %7s", trend_text(row).text, full_in_text(row).text);
}

static void print_row(const struct fleet *fleet, const struct headroom_row *row,
                      struct layout layout) {
    enum { HANG = 4 };
    static const char marks[] = "!?^ ";
    static const char *const colours[] = {"\x1b[31m", "\x1b[33m", "\x1b[33m", NULL};
    const char *colour = output_has_colour() ? colours[row->state] : NULL;
    const char *host = fleet->hosts[row->host].name;
    const bool is_unknown = row->state == HEADROOM_UNKNOWN;
    const bool is_host_apart = (int)strlen(host) > layout.host_width;
    struct text line = {0}, words = {0}, out = {0};
    if (colour) text_add(&out, colour);
    if (is_host_apart) text_add_format(&out, "%c %s\n", marks[row->state], host);
    text_add_format(&line, "%c %-*s %-7s ", is_host_apart ? ' ' : marks[row->state],
                    layout.host_width, is_host_apart ? "" : host, resource_names[row->resource]);
    escape_add(&words, ESCAPE_TERMINAL, is_unknown ? row->use->problem : row->use->limit_name);
    if (is_unknown) {
        text_add(&line, "unknown:");
    } else {
        add_figures(&line, row, layout);
    }
    if (is_unknown || (int)(line.length + 1 + words.length) <= layout.columns) {
        text_add_char(&line, ' ');
    } else {
        text_add_format(&out, "%s\n", line.bytes);
        text_clear(&line);
        text_add_format(&line, "%*slimited by ", HANG, "");
    }
    text_add(&line, text_string(&words));
    wrap_add_hanging(&out, line.bytes, (uint32_t)layout.columns, HANG);
    text_add(&out, colour ? "\x1b[0m\n" : "\n");
    output_bytes(out.bytes, out.length);
    text_free(&line);
    text_free(&words);
    text_free(&out);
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
    output_prose("%s.", line.bytes);
    text_free(&line);
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        if (!plan->watches[resource])
            output_prose("The plan gives no limit on %s, so they are not watched.",
                         resource_names[resource]);
        if (headroom_knows_only_machine(plan, resource))
            output_prose("Only the machine's limit on %s is known, not the service's own.",
                         resource_names[resource]);
    }
}

static void widen(int *width, const char *text) {
    if ((int)strlen(text) > *width) *width = (int)strlen(text);
}

static struct layout layout_of(const struct headroom_view *view, size_t shown) {
    struct layout layout = {(int)wrap_columns(STDOUT_FILENO), sizeof "HOST" - 1, sizeof "USED" - 1,
                            sizeof "LIMIT" - 1, .has_bar = true};
    int name_width = HEADING_COLUMNS;
    if (layout.columns == 0) layout.columns = PIPE_COLUMNS;
    for (const struct headroom_row *row = view->rows; row < view->rows + shown; row++) {
        widen(&layout.host_width, view->inspection->session.fleet.hosts[row->host].name);
        widen(&layout.used_width, figure_text(row->use->used).text);
        widen(&layout.limit_width, figure_text(row->use->limit).text);
        if (row->use->limit_name) widen(&name_width, row->use->limit_name);
        layout.has_trend |= !isnan(row->per_second);
    }
    layout.has_bar = figures_width(layout) + layout.host_width + name_width <= layout.columns;
    if (figures_width(layout) + layout.host_width + HEADING_COLUMNS > layout.columns)
        layout.host_width = sizeof "HOST" - 1;
    return layout;
}

void headroom_print_table(const struct headroom_view *view, size_t max_rows) {
    const struct fleet *fleet = &view->inspection->session.fleet;
    size_t shown = view->row_count < max_rows ? view->row_count : max_rows;
    struct layout layout = layout_of(view, shown);
    output_line("  %-*s %-7s %*s %*s %*s %*s %sLIMITED BY", layout.host_width, "HOST", "OF",
                layout.used_width, "USED", layout.limit_width, "LIMIT", layout.limit_width, "FREE",
                (int)strlen("100%") + (layout.has_bar ? BAR_CELLS + 1 : 0), "",
                layout.has_trend ? "  TREND FULL IN " : "");
    for (size_t i = 0; i < shown; i++) print_row(fleet, &view->rows[i], layout);
    if (shown < view->row_count) {
        output_line("  ... and %zu more, none worse; --json lists all", view->row_count - shown);
        for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
            print_spread(view, resource);
    }
    print_verdict(view);
}
