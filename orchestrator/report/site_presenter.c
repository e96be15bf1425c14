#include "report/site_presenter.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "journal/fields.h"
#include "report/view.h"
#include "report/wrap.h"

struct site_presenter {
    struct presenter_options options;
    const struct site_log *log;
    size_t entries_shown;
    struct presenter *fleets[FLEETS_MAX];
    struct view view;
    struct text out;
    struct text last_frame;
    int64_t drawn_ms;
};

struct site_presenter *site_presenter_new(const struct presenter_options *options,
                                          const struct site_log *log, size_t first_entry) {
    struct site_presenter *presenter = memory_new(1, sizeof *presenter);
    presenter->options = *options;
    presenter->log = log;
    presenter->entries_shown = first_entry;
    return presenter;
}

static size_t index_of(const struct site_presenter *presenter, const char *name) {
    return (size_t)(site_log_fleet(presenter->log, name) - presenter->log->fleets);
}

struct presenter *site_presenter_add_fleet(struct site_presenter *presenter, const char *name,
                                           bool starts_in_past) {
    struct presenter_options options = presenter->options;
    options.fleet = name;
    options.shared_view = &presenter->view;
    options.starts_in_past = starts_in_past;
    return presenter->fleets[index_of(presenter, name)] = presenter_new(&options);
}

void site_presenter_drop_fleet(struct site_presenter *presenter, const char *name) {
    struct presenter **slot = &presenter->fleets[index_of(presenter, name)];
    presenter_free(*slot);
    *slot = NULL;
}

static void flush(struct site_presenter *presenter) {
    struct text *out = &presenter->out;
    if (out->length > 0)
        presenter->options.write(presenter->options.write_context, out->bytes, out->length);
    text_clear(out);
}

static void show_entry(struct site_presenter *presenter, const struct site_entry *entry) {
    if (presenter->options.form == PRESENT_JSON) {
        if (entry->event != SITE_FLEET) site_entry_encode(&presenter->out, entry);
        return;
    }
    struct text words = {0};
    site_standing_add_entry(&words, presenter->log, entry);
    if (words.length > 0 && entry->fleet) {
        char *own = text_take(&words);
        text_add_format(&words, "%s: %s", entry->fleet, own);
        free(own);
    }
    const bool is_trouble = entry->event == SITE_FLEET_ENDED && entry->outcome != RUN_DONE;
    if (words.length > 0 && presenter->options.form == PRESENT_LINES)
        safe_line_add(&presenter->out, "%s %s", time_text(entry->time_ms).text, words.bytes);
    else if (words.length > 0 && entry->event != SITE_FLEET_WAITING)
        view_add_event(&presenter->view, entry->time_ms, is_trouble ? WEIGHT_TROUBLE : WEIGHT_EVENT,
                       words.bytes);
    text_free(&words);
}

void site_presenter_skip_past(struct site_presenter *presenter) {
    presenter->entries_shown = presenter->log->entry_count;
}

void site_presenter_catch_up(struct site_presenter *presenter) {
    while (presenter->entries_shown < presenter->log->entry_count)
        show_entry(presenter, &presenter->log->entries[presenter->entries_shown++]);
    flush(presenter);
}

struct site_picture site_presenter_picture(const struct site_presenter *presenter) {
    struct site_picture picture = {
        .log = presenter->log, .is_live = true, .address = &presenter->options.address};
    for (size_t i = 0; i < presenter->log->fleet_count; i++)
        if (presenter->fleets[i]) picture.fleets[i] = presenter_progress(presenter->fleets[i]);
    return picture;
}

/* On a screen too short for all, those at work and in trouble are kept. */
static struct view_row row_of(const struct site_picture *picture, size_t fleet,
                              struct arena *arena) {
    const char *state = site_fleet_state(picture, fleet);
    struct text words = {0};
    site_standing_add_fleet(&words, picture, fleet);
    struct view_row row = {arena_text(arena, words.bytes), TONE_TROUBLE};
    text_free(&words);
    if (text_equal(state, "running") || text_equal(state, "paused")) row.tone = TONE_AT_WORK;
    if (text_equal(state, "waiting")) row.tone = TONE_WAITING;
    if (text_equal(state, "done") || text_equal(state, "only read")) row.tone = TONE_SETTLED;
    return row;
}

void site_presenter_tick(struct site_presenter *presenter, int64_t now_ms) {
    if (presenter->options.form != PRESENT_VIEW || now_ms < presenter->drawn_ms + PRESENTER_TICK_MS)
        return;
    presenter->drawn_ms = now_ms;
    const struct site_picture picture = site_presenter_picture(presenter);
    struct arena arena = {0};
    struct view_row rows[FLEETS_MAX];
    struct text title = {0};
    site_standing_add_headline(&title, &picture, now_ms);
    for (size_t i = 0; i < picture.log->fleet_count; i++) rows[i] = row_of(&picture, i, &arena);
    view_draw_rows(&presenter->view, &presenter->out, title.bytes, rows, picture.log->fleet_count,
                   presenter_screen(presenter->options.has_colour));
    if (text_equal(presenter->out.bytes, text_string(&presenter->last_frame))) {
        text_clear(&presenter->out);
    } else {
        text_clear(&presenter->last_frame);
        text_add(&presenter->last_frame, presenter->out.bytes);
    }
    flush(presenter);
    text_free(&title);
    arena_free(&arena);
}

bool site_presenter_say(struct site_presenter *presenter, int64_t now_ms, const char *message) {
    if (presenter->options.form != PRESENT_VIEW) return false;
    view_add_event(&presenter->view, now_ms, WEIGHT_TROUBLE, message);
    return true;
}

void site_presenter_finish(struct site_presenter *presenter, const struct site_picture *picture,
                           int64_t now_ms) {
    struct text *out = &presenter->out;
    struct text lines = {0};
    char *rest = NULL;
    site_standing_add_all(&lines, picture, now_ms);
    if (presenter->options.form == PRESENT_JSON) {
        record_begin(out, now_ms, "summary");
        site_standing_add_json(out, picture, now_ms);
        record_end(out);
    } else if (presenter->options.form == PRESENT_VIEW) {
        view_erase(&presenter->view, out, presenter_screen(false));
        wrap_add(out, lines.bytes, wrap_columns(STDOUT_FILENO));
    } else {
        for (const char *line = strtok_r(lines.bytes, "\n", &rest); line;
             line = strtok_r(NULL, "\n", &rest))
            text_add_format(out, "%s %s\n", time_text(now_ms).text, line);
    }
    flush(presenter);
    text_free(&lines);
}

void site_presenter_free(struct site_presenter *presenter) {
    if (!presenter) return;
    for (size_t i = 0; i < FLEETS_MAX; i++) presenter_free(presenter->fleets[i]);
    text_free(&presenter->out);
    text_free(&presenter->last_frame);
    free(presenter);
}
