#include "report/site_report.h"

#include <stdlib.h>

#include "journal/fields.h"
#include "model/names.h"
#include "report/lanes.h"
#include "report/run_json.h"

/* With more of one kind, a page has only an even spread of those about hosts and the pace. */
enum { MOMENTS_OF_A_KIND_MAX = 200 };

struct site_moment {
    struct moment moment;
    const char *fleet; /* NULL for the site's own. */
    size_t serial;
};

struct timeline {
    struct site_moment *items;
    size_t count, capacity;
    size_t of_kind[MOMENT_KIND_COUNT];
    struct arena arena;
};

static void add_moment(struct timeline *line, const char *fleet, struct moment moment) {
    line->items = memory_grow(line->items, &line->capacity, line->count + 1, sizeof *line->items);
    line->items[line->count] = (struct site_moment){moment, fleet, line->count};
    line->count++;
    line->of_kind[moment.kind]++;
}

static void add_own_moments(struct timeline *line, const struct site_picture *picture) {
    const struct site_log *log = picture->log;
    struct text words = {0};
    for (const struct site_entry *entry = log->entries; entry < log->entries + log->entry_count;
         entry++) {
        const struct logged_fleet *fleet = site_log_fleet(log, entry->fleet);
        if (fleet && !site_shows(picture, (size_t)(fleet - log->fleets))) continue;
        text_clear(&words);
        site_standing_add_entry(&words, log, entry);
        if (entry->event == SITE_ENDED)
            text_add_format(&words, "run %s: %s", run_outcome_names[entry->outcome],
                            entry->reason ? entry->reason : "");
        enum moment_kind kind = fleet || entry->event == SITE_ENDED ? MOMENT_RUN : MOMENT_OPERATOR;
        if (entry->event == SITE_FLEET_ENDED && entry->outcome != RUN_DONE) kind = MOMENT_TROUBLE;
        if (words.length > 0)
            add_moment(
                line, entry->fleet,
                (struct moment){entry->time_ms, kind, arena_text(&line->arena, words.bytes)});
    }
    text_free(&words);
}

static int by_time(const void *left, const void *right) {
    const struct site_moment *a = left, *b = right;
    if (a->moment.time_ms != b->moment.time_ms)
        return a->moment.time_ms < b->moment.time_ms ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

static struct timeline timeline_of(const struct site_history *history) {
    const struct site_picture *picture = history->picture;
    struct timeline line = {0};
    add_own_moments(&line, picture);
    for (size_t i = 0; i < picture->log->fleet_count; i++) {
        if (!site_fleet_progress(picture, i) || !site_shows(picture, i)) continue;
        for (size_t at = 0; at < history->fleets[i]->moment_count; at++)
            add_moment(&line, picture->log->fleets[i].name, history->fleets[i]->moments[at]);
    }
    if (line.items) qsort(line.items, line.count, sizeof *line.items, by_time);
    return line;
}

static void timeline_free(struct timeline *line) {
    free(line->items);
    arena_free(&line->arena);
}

static void add_timeline(struct report_page *page, const struct site_history *history) {
    struct timeline line = timeline_of(history);
    size_t seen[MOMENT_KIND_COUNT] = {0}, left_out = 0;
    page_heading(page, "Timeline");
    table_begin(page, (const char *[]){"UTC", "Elapsed", "Fleet", "What happened, and why", NULL});
    for (const struct site_moment *it = line.items; it < line.items + line.count; it++) {
        const enum moment_kind kind = it->moment.kind;
        const size_t stride =
            (line.of_kind[kind] + MOMENTS_OF_A_KIND_MAX - 1) / MOMENTS_OF_A_KIND_MAX;
        const bool is_thinned = kind == MOMENT_STEP ? stride > 1 : seen[kind]++ % stride != 0;
        if (is_thinned && kind != MOMENT_RUN && kind != MOMENT_OPERATOR) {
            left_out++;
            continue;
        }
        table_row(page, moment_kind_names[kind]);
        table_cell(page, "%s", date_text(it->moment.time_ms).text);
        table_cell(
            page, "%s",
            duration_text(ms_max(0, it->moment.time_ms - history->picture->log->first.time_ms))
                .text);
        table_cell(page, "%s", it->fleet ? it->fleet : "");
        table_cell(page, "%s", it->moment.text);
    }
    table_end(page);
    if (left_out > 0)
        page_paragraph(page, "note",
                       "%zu more entries about the pace and single hosts are in --format json.",
                       left_out);
    timeline_free(&line);
}

static void add_fleets(struct report_page *page, const struct site_picture *picture) {
    struct text words = {0};
    page_heading(page, "Fleets");
    table_begin(page, (const char *[]){"Fleet", "Needs", "State", "Run", "How it stands", NULL});
    for (size_t i = 0; i < picture->log->fleet_count; i++) {
        const struct logged_fleet *fleet = &picture->log->fleets[i];
        if (!site_shows(picture, i)) continue;
        table_row(page,
                  fleet->stage == SITE_FLEET_ENDED && fleet->outcome != RUN_DONE ? "trouble" : "");
        table_cell(page, "%s", fleet->name);
        text_clear(&words);
        for (size_t at = 0; at < fleet->order.needs.count; at++)
            text_add_format(&words, "%s%s", at > 0 ? ", " : "", fleet->order.needs.items[at]);
        table_cell(page, "%s", text_string(&words));
        table_cell(page, "%s", site_fleet_state(picture, i));
        table_cell(page, "%s", fleet->run_id ? fleet->run_id : "");
        text_clear(&words);
        site_standing_add_news(&words, picture, i);
        table_cell(page, "%s", text_string(&words));
    }
    table_end(page);
    page_paragraph(page, "note", "A fleet's own plan gives the report of its run, with each host.");
    text_free(&words);
}

static void add_chart(struct report_page *page, const struct site_history *history) {
    const struct site_picture *picture = history->picture;
    const int64_t start_ms = picture->log->first.time_ms;
    const int64_t end_ms = picture->is_live ? history->now_ms : site_last_ms(picture);
    struct lane items[FLEETS_MAX];
    struct lanes lanes = {start_ms, ms_max(end_ms - start_ms, 1), items, 0};
    for (size_t i = 0; i < picture->log->fleet_count; i++) {
        const struct progress *progress = site_fleet_progress(picture, i);
        if (!site_shows(picture, i) || !picture->log->fleets[i].order.is_chosen) continue;
        struct lane *lane = &items[lanes.count++];
        *lane = (struct lane){.name = picture->log->fleets[i].name};
        if (!progress) continue;
        const bool goes_on = picture->is_live && !progress->has_ended;
        lane->serving = &history->fleets[i]->measures[MEASURE_SERVING];
        lane->hosts = progress->host_count;
        lane->from_ms = ms_max(progress->header->controller.time_ms - start_ms, 0);
        lane->to_ms = (goes_on ? end_ms : progress->last_ms) - start_ms;
        lane->is_troubled = progress->has_ended ? progress->outcome != RUN_DONE : !goes_on;
        lanes.span_ms = ms_max(lanes.span_ms, lane->to_ms);
    }
    page_heading(page, "The fleets over time");
    lanes_add(page, &lanes);
}

void site_report_add_document(struct text *out, const struct site_history *history,
                              enum markup markup, uint32_t reload_seconds) {
    const struct site_picture *picture = history->picture;
    const struct site_log *log = picture->log;
    struct report_page page = {.out = out, .markup = markup, .reload_seconds = reload_seconds};
    struct text words = {0};
    text_add_format(&words, "relight %s of the site %s, %s UTC", run_mode_names[log->header.mode],
                    log->header.plan_name, date_text(log->first.time_ms).text);
    page_begin(&page, words.bytes);
    text_clear(&words);
    site_standing_add_headline(&words, picture, history->now_ms);
    const bool is_good = log->has_ended && log->outcome == RUN_DONE;
    page_paragraph(&page,
                   is_good            ? "good"
                   : picture->is_live ? "operator"
                                      : "bad",
                   "%s", words.bytes);
    if (picture->is_live)
        page_paragraph(&page, "note", "As of %s UTC.", date_text(history->now_ms).text);
    text_clear(&words);
    site_standing_add_leftovers(&words, picture);
    page_block(&page, text_string(&words));
    text_free(&words);
    add_chart(&page, history);
    add_fleets(&page, picture);
    add_timeline(&page, history);
    page_end(&page);
}

void site_report_add_json(struct text *out, const struct site_history *history) {
    struct timeline line = timeline_of(history);
    record_begin(out, history->now_ms, "report");
    site_standing_add_json(out, history->picture, history->now_ms);
    text_add(out, ",\"timeline\":[");
    for (const struct site_moment *it = line.items; it < line.items + line.count; it++) {
        json_item_begin(out, "time", time_text(it->moment.time_ms).text);
        record_add_text(out, "fleet", it->fleet);
        record_add_text(out, "kind", moment_kind_names[it->moment.kind]);
        record_add_text(out, "text", it->moment.text);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    record_end(out);
    timeline_free(&line);
}
