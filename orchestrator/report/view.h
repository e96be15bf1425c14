/* view.h: the live view, as the bytes that redraw it in place. Pure. */
#pragma once

#include "report/phrase.h"
#include "report/progress.h"

enum { VIEW_ROWS_MAX = 23, VIEW_EVENTS = 8 };

struct screen {
    uint32_t columns, rows;
    bool has_colour;
};

struct view_event {
    char text[320];
    enum weight weight;
};

/* A zeroed view is ready. */
struct view {
    struct view_event events[VIEW_EVENTS]; /* Oldest first. */
    uint32_t event_count;
    uint32_t drawn_widths[VIEW_ROWS_MAX];
    uint32_t drawn_rows;
};

/* When the list is full, routine events give way before others. */
void view_add_event(struct view *view, int64_t time_ms, enum weight weight, const char *text);
/* Replaces the last frame. A frame never reaches the screen's last row or column. */
void view_draw(struct view *view, struct text *out, const struct progress *progress,
               struct screen screen, int64_t now_ms);
enum tone { TONE_SETTLED, TONE_WAITING, TONE_AT_WORK, TONE_TROUBLE, TONE_COUNT };

struct view_row {
    const char *text;
    enum tone tone;
};

/* In place of that: a title, these rows and the events. Where the screen is short, rows of the
 * first tones are left out. */
void view_draw_rows(struct view *view, struct text *out, const char *title,
                    const struct view_row *rows, size_t count, struct screen screen);
/* Removes the last frame, leaving the cursor where it began. */
void view_erase(struct view *view, struct text *out, struct screen screen);
