#include "report/report.h"

#include <math.h>

#include "base/heap.h"
#include "model/names.h"
#include "report/chart.h"
#include "report/closing.h"
#include "report/glance.h"
#include "report/groups.h"
#include "report/standing.h"

enum {
    MOMENTS_OF_A_KIND_MAX = 100,
    HOSTS_LISTED_MAX = 100,
    SLOWEST_HOSTS = 15,
    CHARTS_MAX = 7 + HISTORY_CELL_SERIES_MAX,
};

static void add_verdict(struct report_page *page, const struct progress *progress,
                        struct report_form form) {
    struct text words = {0};
    if (progress->has_ended) {
        closing_add_headline(&words, progress);
    } else if (form.live_ms) {
        text_add_format(&words, "As of %s UTC it is %s, %s in, with %s in charge",
                        clock_text(form.live_ms).text, form.state,
                        rough_duration_text(progress_elapsed_ms(progress, form.live_ms)).text,
                        progress->operator_name);
    } else {
        text_add_format(&words, "Not finished (%s): ", form.state);
        standing_add_count(&words, progress);
    }
    bool is_good = progress->has_ended && progress->outcome == RUN_DONE;
    page_paragraph(page,
                   is_good        ? "good"
                   : form.live_ms ? "note"
                                  : "bad",
                   "%s", text_string(&words));
    text_clear(&words);
    if (page->markup == MARKUP_HTML) glance_add(page, progress, form.live_ms);
    closing_add_leftovers(&words, progress);
    page_block(page, text_string(&words));
    text_free(&words);
}

static void add_row(struct report_page *page, const char *label, struct text *value) {
    if (value->length == 0) return;
    table_row(page, "");
    table_cell(page, "%s", label);
    table_cell(page, "%s", text_string(value));
    text_clear(value);
}

static void add_overview(struct report_page *page, const struct history *history) {
    const struct progress *progress = &history->progress;
    const struct journal_controller *controller = &progress->header->controller;
    struct text value = {0};
    page_heading(page, "The run");
    table_begin(page, (const char *[]){"Run", progress->header->run_id, NULL});
    text_add_format(&value, "%s UTC, by %s on %s", date_text(controller->time_ms).text,
                    controller->operator_name, controller->machine);
    add_row(page, "Started", &value);
    if (controller->reason) text_add(&value, controller->reason);
    add_row(page, "Reason", &value);
    text_add_format(&value, "%s UTC", date_text(progress->last_ms).text);
    add_row(page, progress->has_ended ? "Ended" : "Last record", &value);
    text_add_format(&value, "%u selected of %u: ", progress->selected, progress->host_count);
    closing_add_results(&value, progress);
    add_row(page, "Hosts", &value);
    text_add_format(&value, "%u", progress->re_ejections);
    add_row(page, "Re-ejections", &value);
    closing_add_score(&value, progress);
    add_row(page, "Time", &value);
    text_add_format(&value, "%s (digest %s)", controller->plan_path, controller->plan_digest);
    for (size_t index = 0; index < controller->overrides.count; index++) {
        text_add_format(&value, " --set %s", controller->overrides.items[index]);
    }
    add_row(page, "Plan", &value);
    table_end(page);
    text_free(&value);
}

static size_t list_charts(const struct history *history, struct chart *charts,
                          struct arena *arena) {
    const struct progress *progress = &history->progress;
    const struct fleet *fleet = progress->header->setup.fleet;
    const struct series *of = history->measures;
    int64_t start_ms = progress->header->controller.time_ms;
    int64_t end_ms = progress_elapsed_ms(progress, 0);
#define LINE(label, series) \
    { (label), (series), end_ms, false, false }
#define PEAKS(label, series) \
    { (label), (series), end_ms, false, true }
    const struct chart always[] = {
        {"Hosts in service",
         start_ms,
         true,
         {LINE("serving", &of[MEASURE_SERVING]),
          LINE("floor", standing_of(progress).floor > 0 ? &of[MEASURE_FLOOR] : NULL)}},
        {"Clients' errors",
         start_ms,
         false,
         {PEAKS("percent, worst active cell", &of[MEASURE_ERRORS])}},
        {"Hosts finished",
         start_ms,
         true,
         {LINE("actual", &of[MEASURE_FINISHED]),
          {"forecast", &of[MEASURE_FORECAST], progress->forecast_p50_ms, true, false}}},
        {"Admission rate", start_ms, false, {LINE("hosts a minute allowed", &of[MEASURE_RATE])}},
        {"Traffic share", start_ms, false, {LINE("percent, lowest cell", &of[MEASURE_SHARE])}},
        {"Strain", start_ms, false, {PEAKS("worst cell; 1 is calm", &of[MEASURE_STRAIN])}},
        {"Least headroom",
         start_ms,
         false,
         {LINE("threads, % free", &of[MEASURE_THREADS_FREE]),
          LINE("descriptors, % free", &of[MEASURE_FDS_FREE])}},
    };
    size_t count = 0;
    for (; count < COUNT_OF(always); count++) charts[count] = always[count];
    for (cell_id cell = 0; history->cell_serving && cell < fleet->cell_count; cell++) {
        struct series *floor = arena_new(arena, 1, sizeof *floor);
        if (progress->cells[cell].sample.floor > 0)
            series_add(floor, 0, progress->cells[cell].sample.floor);
        charts[count++] =
            (struct chart){arena_format(arena, "Cell %s", fleet->cells[cell].name),
                           start_ms,
                           true,
                           {LINE("serving", &history->cell_serving[cell]), LINE("floor", floor)}};
    }
#undef LINE
#undef PEAKS
    return count;
}

static void add_sparklines(struct report_page *page, const struct chart *chart) {
    for (size_t index = 0; index < COUNT_OF(chart->lines); index++) {
        const struct chart_line *line = &chart->lines[index];
        if (!chart_has_change(&(struct chart){.lines = {*line}})) continue;
        struct slice whole = series_whole(line->series);
        struct text sparkline = {0};
        chart_add_sparkline(&sparkline, line);
        table_row(page, "");
        table_cell(page, "%s (%s)", chart->title, line->label);
        table_cell(page, "%s", text_string(&sparkline));
        table_cell(page, "%g", round(whole.low * 100) / 100);
        table_cell(page, "%g", round(whole.high * 100) / 100);
        text_free(&sparkline);
    }
}

/* A line that never moves says more as a figure, unless it is drawn beside one that does. */
static void add_steady_values(struct report_page *page, const struct chart *charts, size_t count) {
    bool is_open = false;
    for (const struct chart *chart = charts; chart < charts + count; chart++) {
        if (page->markup == MARKUP_HTML && chart_has_change(chart)) continue;
        for (size_t index = 0; index < COUNT_OF(chart->lines); index++) {
            const struct chart_line *line = &chart->lines[index];
            if (!chart_line_is_known(line) || chart_has_change(&(struct chart){.lines = {*line}}))
                continue;
            if (!is_open) table_begin(page, (const char *[]){"Never changed", "Value", NULL});
            is_open = true;
            table_row(page, "");
            table_cell(page, "%s (%s)", chart->title, line->label);
            table_cell(page, "%g", round(series_whole(line->series).high * 100) / 100);
        }
    }
    if (is_open) table_end(page);
}

static void add_charts(struct report_page *page, const struct history *history) {
    struct chart charts[CHARTS_MAX];
    struct arena arena = {0};
    size_t count = list_charts(history, charts, &arena);
    if (page->markup != MARKUP_HTML) page_heading(page, "Charts");
    if (page->markup == MARKUP_HTML) {
        text_add(page->out, "<div class=\"charts\">\n");
        for (size_t index = 0; index < count; index++) {
            if (chart_has_change(&charts[index])) chart_add_svg(page->out, &charts[index]);
        }
        text_add(page->out, "</div>\n");
        page_paragraph(page, "note", "Times are UTC. What was never measured has no chart.");
    } else {
        table_begin(page, (const char *[]){"Measure", "Start to end", "Lowest", "Highest", NULL});
        for (size_t index = 0; index < count; index++) add_sparklines(page, &charts[index]);
        table_end(page);
    }
    add_steady_values(page, charts, count);
    arena_free(&arena);
}

static void add_waits(struct report_page *page, const struct history *history) {
    int64_t total_ms = 0;
    struct heap order;
    heap_init(&order, WAIT_KIND_COUNT);
    for (uint32_t kind = WAIT_NOTHING + 1; kind < WAIT_KIND_COUNT; kind++) {
        if (history->waited_ms[kind] > 0) heap_set(&order, kind, -history->waited_ms[kind]);
        total_ms += history->waited_ms[kind];
    }
    if (order.count > 0) {
        page_heading(page, "What held the run back");
        table_begin(page, (const char *[]){"Waiting on", "Time", "Share", NULL});
        for (; order.count > 0; heap_remove(&order, order.entries[0].id)) {
            int64_t waited_ms = -order.entries[0].key;
            table_row(page, "");
            table_cell(page, "%s", wait_kind_names[order.entries[0].id]);
            table_cell(page, "%s", duration_text(waited_ms).text);
            table_cell(page, "%.0f%%", 100 * (double)waited_ms / (double)total_ms);
        }
        table_end(page);
    }
    heap_free(&order);
}

static void add_cells(struct report_page *page, const struct progress *progress) {
    const struct fleet *fleet = progress->header->setup.fleet;
    page_heading(page, "Cells");
    table_begin(page, (const char *[]){"Cell", "Hosts", "Floor", "Fewest serving",
                                       "Serving at the end", "Traffic at the end", NULL});
    for (cell_id id = 0; id < fleet->cell_count; id++) {
        const struct cell_progress *cell = &progress->cells[id];
        if (!cell->has_sample) continue;
        /* A recovery is expected to begin under the floor. */
        uint32_t judged = progress->header->setup.mode == MODE_RECOVER ? cell->sample.serving
                                                                       : cell->lowest_serving;
        table_row(page, judged < cell->sample.floor ? "trouble" : "");
        table_cell(page, "%s", fleet->cells[id].name);
        table_cell(page, "%u", fleet->cells[id].size);
        if (cell->sample.floor > 0) {
            table_cell(page, "%u", cell->sample.floor);
        } else {
            table_cell(page, "none");
        }
        table_cell(page, "%u", cell->lowest_serving);
        table_cell(page, "%u", cell->sample.serving);
        table_cell(page, "%u%%", cell->share_percent);
    }
    table_end(page);
}

static void add_groups(struct report_page *page, const struct progress *progress) {
    if (!progress->members) return;
    struct text lines = {0};
    groups_add_lines(&lines, progress);
    page_heading(page, "Groups, as last seen");
    page_block(page, text_string(&lines));
    text_free(&lines);
}

/* Of a kind with too many, an even spread is kept, with the first and the last. */
static bool is_kept(enum moment_kind kind, size_t index, size_t count) {
    if (kind == MOMENT_RUN || kind == MOMENT_OPERATOR || kind == MOMENT_STEP) return true;
    size_t stride = (count + MOMENTS_OF_A_KIND_MAX - 1) / MOMENTS_OF_A_KIND_MAX;
    return index % stride == 0 || index + 1 == count;
}

static void add_timeline(struct report_page *page, const struct history *history) {
    size_t seen[MOMENT_KIND_COUNT] = {0};
    size_t left_out = 0;
    page_heading(page, "Timeline");
    table_begin(page, (const char *[]){"UTC", "Elapsed", "Kind", "What happened, and why", NULL});
    for (size_t index = 0; index < history->moment_count; index++) {
        const struct moment *moment = &history->moments[index];
        if (!is_kept(moment->kind, seen[moment->kind]++, history->of_kind[moment->kind])) {
            left_out++;
            continue;
        }
        table_row(page, moment_kind_names[moment->kind]);
        table_cell(page, "%s", date_text(moment->time_ms).text);
        table_cell(
            page, "%s",
            duration_text(moment->time_ms - history->progress.header->controller.time_ms).text);
        table_cell(page, "%s", moment_kind_names[moment->kind]);
        table_cell(page, "%s", moment->text);
    }
    table_end(page);
    if (left_out > 0) {
        page_paragraph(page, "note",
                       "%zu more entries about the pace and single hosts are in --format json.",
                       left_out);
    }
    if (history->of_kind[MOMENT_STEP] > HISTORY_STEPS_MAX) {
        page_paragraph(page, "note", "Each host's ordinary steps are in the journal.");
    }
}

static struct short_text span_text(int64_t from_ms, int64_t to_ms) {
    return from_ms > 0 && to_ms >= from_ms ? duration_text(to_ms - from_ms)
                                           : (struct short_text){""};
}

static bool had_trouble(const struct history *history, host_id id) {
    return progress_host_is(&history->progress, id, GROUP_FAILED) ||
           history->hosts[id].re_ejections > 0;
}

static void add_host(struct report_page *page, const struct history *history, host_id id) {
    const struct fleet *fleet = history->progress.header->setup.fleet;
    const struct host_progress *now = &history->progress.hosts[id];
    const struct host_history *host = &history->hosts[id];
    const char *remark = now->problem ? now->problem : host->evidence;
    table_row(page, now->state == HOST_FAILED ? "trouble" : "");
    table_cell(page, "%s", fleet->hosts[id].name);
    table_cell(page, "%s", fleet->cells[fleet->hosts[id].cell].name);
    table_cell(page, "%s", host_state_names[now->state]);
    table_cell(page, "%s", host->began_ms ? clock_text(host->began_ms).text : "");
    table_cell(page, "%s", span_text(host->restarted_ms, host->warm_ms).text);
    table_cell(page, "%s", span_text(host->began_ms, host->ended_ms).text);
    table_cell(page, "%u", host->re_ejections);
    table_cell(page, "%s", remark ? remark : "");
}

/* Fills order with the hosts that the run touched: by their start, or if there are many, those in
 * trouble and then the slowest. Returns how many of them to list. */
static uint32_t order_hosts(const struct history *history, struct heap *order) {
    const struct progress *progress = &history->progress;
    uint32_t touched = progress->selected - progress->in_state[HOST_PENDING];
    uint32_t troubled = 0;
    for (host_id id = 0; id < progress->host_count; id++) {
        const struct host_history *host = &history->hosts[id];
        if (progress->hosts[id].state == HOST_PENDING && host->began_ms == 0) continue;
        bool is_troubled = had_trouble(history, id);
        troubled += is_troubled;
        heap_set(order, id,
                 touched <= HOSTS_LISTED_MAX                ? host->began_ms
                 : progress->hosts[id].state == HOST_FAILED ? INT64_MIN
                 : is_troubled                              ? INT64_MIN + 1
                               : ms_min(host->restarted_ms - host->warm_ms, 0));
    }
    if (touched <= HOSTS_LISTED_MAX) return order->count;
    return count_min(count_min(troubled + SLOWEST_HOSTS, HOSTS_LISTED_MAX), order->count);
}

static void add_hosts(struct report_page *page, const struct history *history) {
    struct heap order;
    heap_init(&order, history->progress.host_count);
    uint32_t listed = order_hosts(history, &order);
    if (listed > 0) {
        page_heading(page, "Hosts");
        if (listed < order.count) {
            page_paragraph(page, "note",
                           "%u of %u: those in trouble, then the slowest to warm up. All are "
                           "in --format json.",
                           listed, order.count);
        }
        table_begin(page, (const char *[]){"Host", "Cell", "State", "Began", "Restart to warm",
                                           "In all", "Re-ejections", "Remark", NULL});
        for (; listed > 0; listed--, heap_remove(&order, order.entries[0].id)) {
            add_host(page, history, order.entries[0].id);
        }
        table_end(page);
    }
    heap_free(&order);
}

static void add_hook_outputs(struct report_page *page, const struct history *history) {
    const struct fleet *fleet = history->progress.header->setup.fleet;
    uint32_t count = 0;
    for (host_id id = 0; id < fleet->host_count; id++) {
        const char *output = history->hosts[id].hook_output;
        if (!output || ++count > HOSTS_LISTED_MAX) continue;
        if (count == 1) page_heading(page, "What the host_failed hook said");
        page_paragraph(page, "operator", "%s", fleet->hosts[id].name);
        page_block(page, output);
    }
    if (count > HOSTS_LISTED_MAX)
        page_paragraph(page, "note", "%u more are in --format json.", count - HOSTS_LISTED_MAX);
}

void report_add_document(struct text *out, const struct history *history, struct report_form form) {
    const struct journal_header *header = history->progress.header;
    struct report_page page = {
        .out = out, .markup = form.markup, .reload_seconds = form.reload_seconds};
    struct text title = {0};
    text_add_format(&title, "relight %s of %s, %s UTC", run_mode_names[header->setup.mode],
                    header->plan_name, date_text(header->controller.time_ms).text);
    page_begin(&page, text_string(&title));
    text_free(&title);
    add_verdict(&page, &history->progress, form);
    add_charts(&page, history);
    add_overview(&page, history);
    add_waits(&page, history);
    add_cells(&page, &history->progress);
    add_groups(&page, &history->progress);
    add_timeline(&page, history);
    add_hosts(&page, history);
    add_hook_outputs(&page, history);
    page_end(&page);
}
