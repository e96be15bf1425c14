#include "report/view.h"

#include <string.h>

#include "base/escape.h"
#include "base/utf8.h"
#include "model/names.h"
#include "report/standing.h"
#include "report/wrap.h"

enum { CELLS_SHOWN = 5, COLUMNS_MAX = 160, BAR_COLUMNS_MIN = 8, BAR_COLUMNS_MAX = 40 };

#define PLAIN ""
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"

struct frame {
    struct view *view;
    struct text *out;
    const struct progress *progress;
    struct screen screen;
    uint32_t rows_left;
    int64_t now_ms;
    struct text line;
};

void view_add_event(struct view *view, int64_t time_ms, enum weight weight, const char *text) {
    if (view->event_count == VIEW_EVENTS) {
        uint32_t dropped = 0;
        for (uint32_t index = 1; index < VIEW_EVENTS / 2; index++) {
            if (view->events[index].weight < view->events[dropped].weight) dropped = index;
        }
        memmove(&view->events[dropped], &view->events[dropped + 1],
                (--view->event_count - dropped) * sizeof *view->events);
    }
    struct view_event *event = &view->events[view->event_count++];
    event->weight = weight;
    text_format(event->text, sizeof event->text, "%s  %s", clock_text(time_ms).text, text);
}

/* How many bytes fit in the columns. Characters that may be wide count as two. */
static size_t fitting_length(const char *text, uint32_t columns, uint32_t *width) {
    size_t length = strlen(text);
    size_t fitted = 0;
    for (*width = 0; fitted < length;) {
        uint32_t point = 0;
        size_t size = utf8_decode(text + fitted, length - fitted, &point);
        uint32_t needed = wrap_point_width(point);
        if (size == 0 || *width + needed > columns) break;
        *width += needed;
        fitted += size;
    }
    return fitted;
}

static uint32_t usable_columns(const struct frame *frame) {
    return count_min(count_max(frame->screen.columns, 2) - 1, COLUMNS_MAX);
}

static void put_row(struct frame *frame, const char *style, const char *safe_text) {
    static const char ellipsis[] = "...";
    if (frame->rows_left == 0) return;
    frame->rows_left--;
    uint32_t columns = usable_columns(frame);
    uint32_t width = 0;
    size_t length = fitting_length(safe_text, columns, &width);
    bool is_cut = safe_text[length] != '\0' && columns > sizeof ellipsis;
    if (is_cut) length = fitting_length(safe_text, columns - (uint32_t)strlen(ellipsis), &width);
    bool is_styled = frame->screen.has_colour && *style;
    text_add_format(frame->out, "\033[K%s%.*s%s%s\n", is_styled ? style : "", (int)length,
                    safe_text, is_cut ? ellipsis : "", is_styled ? "\033[0m" : "");
    frame->view->drawn_widths[frame->view->drawn_rows++] =
        width + (is_cut ? (uint32_t)strlen(ellipsis) : 0);
}

/* Shows frame->line after the label, over as many as most_rows rows, and clears it. */
static void put_line(struct frame *frame, const char *style, const char *label, int most_rows) {
    struct text safe = {0};
    text_add(&safe, label);
    escape_add(&safe, ESCAPE_TERMINAL, text_string(&frame->line));
    text_clear(&frame->line);
    size_t indent = strlen(label);
    char *row = safe.bytes;
    for (; most_rows > 1; most_rows--) {
        uint32_t width = 0;
        size_t length = fitting_length(row, usable_columns(frame), &width);
        char *space = row[length] ? memrchr(row, ' ', length + 1) : NULL;
        if (!space || (size_t)(space - row) <= indent) break;
        *space = '\0';
        put_row(frame, style, row);
        row = memset(space + 1 - indent, ' ', indent);
    }
    put_row(frame, style, row ? row : "");
    text_free(&safe);
}

static void put_title(struct frame *frame) {
    const struct progress *progress = frame->progress;
    const struct journal_header *header = progress->header;
    text_add_format(
        &frame->line, "%srelight %s %s, %s in, run %s", progress->paused_at_ms ? "PAUSED: " : "",
        run_mode_names[header->setup.mode], header->plan_name,
        rough_duration_text(progress_elapsed_ms(progress, frame->now_ms)).text, header->run_id);
    put_line(frame, BOLD, "", 1);
}

static void put_bar(struct frame *frame) {
    const struct progress *progress = frame->progress;
    uint64_t total = count_max(progress_total(progress), 1);
    uint64_t finished = progress_finished(progress);
    struct text figures = {0};
    text_add_format(&figures, "%u/%u %u%%, ", (unsigned)finished, progress_total(progress),
                    (unsigned)(100 * finished / total));
    standing_add_time_left(&figures, progress, frame->now_ms);
    uint32_t columns = count_min(usable_columns(frame) * 2 / 5, BAR_COLUMNS_MAX);
    if (columns >= BAR_COLUMNS_MIN) {
        uint64_t filled = columns * finished / total;
        uint64_t begun = (columns * (finished + progress_in_flight(progress)) + total - 1) / total;
        if (progress_in_flight(progress) == 0) begun = filled;
        text_add_char(&frame->line, '[');
        for (uint32_t column = 0; column < columns; column++) {
            text_add(&frame->line, column < filled ? "#" : column < begun ? "+" : ".");
        }
        text_add(&frame->line, "] ");
    }
    text_add(&frame->line, text_string(&figures));
    text_free(&figures);
    put_line(frame, progress->in_state[HOST_FAILED] > 0 ? YELLOW : GREEN, "", 1);
}

static bool is_noteworthy(const struct cell_progress *cell) {
    return cell->is_active || cell->share_percent < 100 ||
           (cell->has_sample && cell->sample.serving < cell->sample.floor);
}

static void put_cells(struct frame *frame) {
    const struct progress *progress = frame->progress;
    uint32_t cell_count = progress->header->setup.fleet->cell_count;
    uint32_t count = 0;
    for (cell_id id = 0; cell_count > 1 && id < cell_count; id++) {
        const struct cell_progress *cell = &progress->cells[id];
        if (!is_noteworthy(cell) || ++count > CELLS_SHOWN) continue;
        standing_add_cell(&frame->line, progress, id);
        put_line(frame, cell->sample.serving < cell->sample.floor ? RED : PLAIN, "Cell     ", 1);
    }
    if (count <= CELLS_SHOWN) return;
    text_add_format(&frame->line, "and %u more", count - CELLS_SHOWN);
    put_line(frame, DIM, "         ", 1);
}

static void put_events(struct frame *frame) {
    const struct view *view = frame->view;
    if (frame->rows_left < 2 || view->event_count == 0) return;
    put_row(frame, PLAIN, "");
    uint32_t shown = count_min(view->event_count, frame->rows_left);
    for (uint32_t index = view->event_count - shown; index < view->event_count; index++) {
        enum weight weight = view->events[index].weight;
        text_add(&frame->line, view->events[index].text);
        put_line(frame,
                 weight == WEIGHT_TROUBLE    ? RED
                 : weight >= WEIGHT_SLOWDOWN ? PLAIN
                                             : DIM,
                 "", 1);
    }
}

/* A terminal that has become narrower has wrapped the last frame's rows. */
static void go_to_top(struct view *view, struct text *out, struct screen screen) {
    uint32_t columns = count_max(screen.columns, 1);
    uint32_t rows = 0;
    for (uint32_t row = 0; row < view->drawn_rows; row++) {
        rows += count_max((view->drawn_widths[row] + columns - 1) / columns, 1);
    }
    text_add_char(out, '\r');
    if (rows > 0) text_add_format(out, "\033[%uA", rows);
    view->drawn_rows = 0;
}

void view_draw(struct view *view, struct text *out, const struct progress *progress,
               struct screen screen, int64_t now_ms) {
    enum { ESSENTIAL_ROWS = 4, ROOMY_ROWS = 8 };
    uint32_t rows = count_min(count_max(screen.rows, 2) - 1, VIEW_ROWS_MAX);
    struct frame frame = {view, out, progress, screen, rows, now_ms, {0}};
    int most_rows = rows >= ROOMY_ROWS ? 2 : 1;
    go_to_top(view, out, screen);
    if (rows > ESSENTIAL_ROWS) put_title(&frame);
    put_bar(&frame);
    if (rows >= ESSENTIAL_ROWS) {
        standing_add_states(&frame.line, progress);
        put_line(&frame, PLAIN, "Hosts    ", most_rows);
    }
    standing_add_service(&frame.line, progress);
    put_line(&frame, standing_of(progress).cells_under_floor > 0 ? RED : PLAIN, "Fleet    ",
             most_rows);
    text_add(&frame.line, standing_wait(progress));
    put_line(&frame, YELLOW, "Waiting  ", most_rows);
    put_cells(&frame);
    put_events(&frame);
    text_add(out, "\033[J");
    text_free(&frame.line);
}

/* How many rows of each tone there is room for. */
static void share_room(const struct view_row *rows, size_t count, size_t room,
                       size_t shares[static TONE_COUNT]) {
    for (enum tone tone = TONE_COUNT; tone-- > 0;) {
        for (size_t i = 0; i < count && room > 0; i++) {
            shares[tone] += rows[i].tone == tone;
            room -= rows[i].tone == tone;
        }
    }
}

void view_draw_rows(struct view *view, struct text *out, const char *title,
                    const struct view_row *rows, size_t count, struct screen screen) {
    static const char *const styles[] = {GREEN, YELLOW, PLAIN, RED};
    const uint32_t height = count_min(count_max(screen.rows, 4) - 1, VIEW_ROWS_MAX);
    struct frame frame = {view, out, NULL, screen, height, 0, {0}};
    const size_t shown = count < height ? count : height - 2;
    size_t shares[TONE_COUNT] = {0};
    share_room(rows, count, shown, shares);
    go_to_top(view, out, screen);
    text_add(&frame.line, title);
    put_line(&frame, BOLD, "", 1);
    for (size_t i = 0; i < count; i++) {
        if (shares[rows[i].tone] == 0) continue;
        shares[rows[i].tone]--;
        text_add(&frame.line, rows[i].text);
        put_line(&frame, styles[rows[i].tone], "  ", 3 * count < height ? 2 : 1);
    }
    if (shown < count) {
        text_add_format(&frame.line, "and %zu more, which `relight status` lists", count - shown);
        put_line(&frame, DIM, "  ", 1);
    }
    put_events(&frame);
    text_add(out, "\033[J");
    text_free(&frame.line);
}

void view_erase(struct view *view, struct text *out, struct screen screen) {
    if (view->drawn_rows == 0) return;
    go_to_top(view, out, screen);
    /* Row by row: some terminals save the screen to their history when it is cleared from the top.
     */
    text_add(out, "\033[K\n\033[J\033[A");
}
