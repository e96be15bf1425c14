#include "report/glance.h"

#include <math.h>

#include "base/escape.h"
#include "model/names.h"
#include "report/phrase.h"
#include "report/standing.h"

enum { SQUARES_MAX = 1000, CELLS_DRAWN_MAX = 48 };

/* From the least to the most worth seeing. */
enum mark {
    MARK_UNSELECTED,
    MARK_DONE,
    MARK_UNTOUCHED,
    MARK_SKIPPED,
    MARK_SOAKING,
    MARK_AWAY,
    MARK_OUT,
    MARK_FAILED,
    MARK_COUNT,
};

static const struct {
    const char *style;
    const char *meaning;
} marks[MARK_COUNT] = {
    [MARK_UNSELECTED] = {"unselected", "not selected"},
    [MARK_DONE] = {"done", "done"},
    [MARK_UNTOUCHED] = {"untouched", "untouched"},
    [MARK_SKIPPED] = {"skipped", "skipped"},
    [MARK_SOAKING] = {"soaking", "soaking"},
    [MARK_AWAY] = {"away", "under way"},
    [MARK_OUT] = {"out", "out of service"},
    [MARK_FAILED] = {"failed", "failed"},
};

static enum mark mark_of(const struct progress *progress, host_id id) {
    const struct host_progress *host = &progress->hosts[id];
    if (progress_host_is(progress, id, GROUP_FAILED)) return MARK_FAILED;
    if (host->state == HOST_SOAKING) return MARK_SOAKING;
    if (host_state_is_in_flight(host->state)) return MARK_AWAY;
    if (host->absence != ABSENCE_NONE) return MARK_OUT;
    if (!progress->header->setup.hosts[id].is_selected) return MARK_UNSELECTED;
    if (host->state == HOST_PENDING) return MARK_UNTOUCHED;
    return host->state == HOST_DONE ? MARK_DONE : MARK_SKIPPED;
}

/* Both texts are our own words and figures. */
static void add_figure(struct text *out, bool is_trouble, const char *value, const char *meaning) {
    text_add_format(out, "<p><b%s>%s</b><span>%s</span></p>\n",
                    is_trouble ? " class=\"trouble\"" : "", value, meaning);
}

static void add_time(struct text *out, struct arena *arena, const struct progress *progress,
                     int64_t live_ms) {
    const int64_t left_ms = live_ms ? progress_left_ms(progress, live_ms) : -1;
    if (left_ms < 0) {
        add_figure(out, false, rough_duration_text(progress_elapsed_ms(progress, live_ms)).text,
                   live_ms ? "so far; time left unknown" : "from start to stop");
        return;
    }
    add_figure(out, false, rough_duration_text(ms_max(left_ms, MS_PER_SECOND)).text,
               progress->paused_at_ms ? "left, once it is resumed"
                                      : arena_format(arena, "left, until about %s UTC",
                                                     clock_text(live_ms + left_ms).text));
}

static void add_figures(struct text *out, struct arena *arena, const struct progress *progress,
                        int64_t live_ms) {
    const struct standing standing = standing_of(progress);
    const uint32_t failed = progress_fold_group(progress, GROUP_FAILED, NULL);
    const double errors = standing.worst_error_percent;
    text_add(out, "<div class=\"figures\">\n");
    add_figure(
        out, failed > 0,
        arena_format(arena, "%u of %u", progress->in_state[HOST_DONE], progress_total(progress)),
        failed > 0 ? arena_format(arena, "hosts done; %u failed", failed) : "hosts done");
    add_time(out, arena, progress, live_ms);
    if (standing.has_sample) {
        add_figure(out, standing.cells_under_floor > 0,
                   arena_format(arena, "%u of %u", standing.serving, progress->host_count),
                   standing.floor > 0
                       ? arena_format(arena, "serving; the floor is %u", standing.floor)
                       : "serving");
    }
    if (standing.least_share_percent < 100) {
        add_figure(out, true, arena_format(arena, "%u%%", standing.least_share_percent),
                   "of traffic is let in, in the lowest cell");
    }
    if (live_ms) {
        add_figure(
            out, errors >= 1, isnan(errors) ? "unknown" : arena_format(arena, "%.1f%%", errors),
            progress->header->setup.fleet->cell_count > 1 ? "clients' errors, worst active cell"
                                                          : "clients' errors");
    }
    text_add(out, "</div>\n");
}

static void add_bar(struct text *out, const struct progress *progress) {
    const uint32_t soaking = progress->in_state[HOST_SOAKING];
    const struct {
        enum mark mark;
        uint32_t hosts;
    } parts[] = {
        {MARK_DONE, progress->in_state[HOST_DONE]},
        {MARK_FAILED, progress->in_state[HOST_FAILED]},
        {MARK_SKIPPED, progress->in_state[HOST_SKIPPED]},
        {MARK_SOAKING, soaking},
        {MARK_AWAY, progress_in_flight(progress) - soaking},
        {MARK_UNTOUCHED, progress->to_do},
    };
    text_add(out, "<div class=\"bar\">");
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        if (parts[index].hosts == 0) continue;
        text_add_format(out, "<i class=\"%s\" style=\"flex-grow:%u\"></i>",
                        marks[parts[index].mark].style, parts[index].hosts);
    }
    text_add(out, "</div>\n");
}

/* A cell's part of the map. A square shows, of the hosts that it stands for, the one most worth
 * seeing. */
struct patch {
    bool is_drawn;
    struct text squares;
    uint32_t gathered;
    host_id shown;
    enum mark mark;
};

static void close_square(struct patch *patch, const struct progress *progress) {
    if (patch->gathered == 0) return;
    const struct host_progress *host = &progress->hosts[patch->shown];
    struct text title = {0};
    text_add_format(&title, "%s: %s", progress->header->setup.fleet->hosts[patch->shown].name,
                    patch->mark == MARK_AWAY ? host_state_names[host->state]
                                             : marks[patch->mark].meaning);
    if (host->problem) text_add_format(&title, ": %s", host->problem);
    text_add_format(&patch->squares, "<i class=\"%s\" title=\"", marks[patch->mark].style);
    escape_add(&patch->squares, ESCAPE_HTML, title.bytes);
    text_add(&patch->squares, "\"></i>");
    text_free(&title);
    patch->gathered = 0;
}

static bool is_short(const struct cell_progress *cell) {
    return cell->share_percent < 100 ||
           (cell->has_sample && cell->sample.serving < cell->sample.floor);
}

/* Of too many cells, those that are short or at work come first. Returns how many are left out. */
static uint32_t choose_cells(struct patch *patches, const struct progress *progress) {
    const uint32_t count = progress->header->setup.fleet->cell_count;
    uint32_t drawn = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (cell_id id = 0; id < count && drawn < CELLS_DRAWN_MAX; id++) {
            const struct cell_progress *cell = &progress->cells[id];
            if ((cell->is_active || is_short(cell)) != (pass == 0)) continue;
            patches[id].is_drawn = true;
            drawn++;
        }
    }
    return count - drawn;
}

static void add_patch(struct report_page *page, const struct progress *progress, cell_id id,
                      struct patch *patch) {
    const struct cell_progress *cell = &progress->cells[id];
    struct text caption = {0};
    close_square(patch, progress);
    text_add_format(page->out, "<section><div>%s</div>", text_string(&patch->squares));
    standing_add_cell(&caption, progress, id);
    if (cell->sample.broken > 0) text_add_format(&caption, ", %u broken", cell->sample.broken);
    if (cell->is_active && cell->sample.error_percent > 0)
        text_add_format(&caption, ", %.1f%% errors", cell->sample.error_percent);
    page_paragraph(page, is_short(cell) ? "trouble" : "", "%s", caption.bytes);
    text_add(page->out, "</section>\n");
    text_free(&caption);
    text_free(&patch->squares);
}

static void add_key(struct text *out, const uint32_t *counts) {
    text_add(out, "<p class=\"key note\">");
    for (enum mark mark = 0; mark < MARK_COUNT; mark++) {
        if (counts[mark] == 0) continue;
        text_add_format(out, "<span><i class=\"%s\"></i> %u %s</span> ", marks[mark].style,
                        counts[mark], marks[mark].meaning);
    }
    text_add(out, "</p>\n");
}

static void add_map(struct report_page *page, struct arena *arena,
                    const struct progress *progress) {
    const struct fleet *fleet = progress->header->setup.fleet;
    const uint32_t hosts_a_square = (fleet->host_count + SQUARES_MAX - 1) / SQUARES_MAX;
    struct patch *patches = arena_new(arena, fleet->cell_count, sizeof *patches);
    const uint32_t left_out = choose_cells(patches, progress);
    uint32_t counts[MARK_COUNT] = {0};
    for (host_id id = 0; id < fleet->host_count; id++) {
        struct patch *patch = &patches[fleet->hosts[id].cell];
        const enum mark mark = mark_of(progress, id);
        counts[mark]++;
        if (!patch->is_drawn) continue;
        if (patch->gathered++ == 0 || mark > patch->mark) {
            patch->shown = id;
            patch->mark = mark;
        }
        if (patch->gathered == hosts_a_square) close_square(patch, progress);
    }
    text_add(page->out, "<div class=\"map\">\n");
    for (cell_id id = 0; id < fleet->cell_count; id++)
        if (patches[id].is_drawn) add_patch(page, progress, id, &patches[id]);
    text_add(page->out, "</div>\n");
    add_key(page->out, counts);
    if (hosts_a_square > 1)
        page_paragraph(page, "note", "Each mark is the worst of %u hosts.", hosts_a_square);
    if (left_out > 0)
        page_paragraph(page, "note", "The map leaves out %u cell%s.", left_out, plural(left_out));
}

void glance_add(struct report_page *page, const struct progress *progress, int64_t live_ms) {
    struct arena arena = {0};
    add_figures(page->out, &arena, progress, live_ms);
    add_bar(page->out, progress);
    add_map(page, &arena, progress);
    /* Its length changes all the time, so it comes where it does not move the map. */
    if (live_ms) page_paragraph(page, "lead", "Waiting: %s", standing_wait(progress));
    arena_free(&arena);
}
