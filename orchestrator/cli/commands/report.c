/* report.c: writes a run's report to stdout, or keeps it current in a file. */
#include "report/report.h"

#include <sys/stat.h>
#include <uv.h>

#include "base/file.h"
#include "cli/archive.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/site/site_status.h"
#include "live/clock.h"

enum report_format { FORMAT_MARKDOWN, FORMAT_HTML, FORMAT_JSON };
enum { WRITE_EVERY_MS = 1000, RELOAD_SECONDS = 2, PAGE_BYTES_MAX = 64 << 20 };

static const char *const formats[] = {"md", "html", "json", NULL};

static struct report_form form_of(const struct archive *archive, const struct progress *progress,
                                  enum markup markup) {
    return (struct report_form){
        .markup = markup,
        .state = archive_state(archive, progress),
        .live_ms = archive_is_live(archive, progress) ? archive_moment_ms(archive, progress) : 0,
    };
}

static void print_report(const struct archive *archive, struct history *history) {
    const enum report_format format = archive->options->choices[FLAG_FORMAT];
    const struct report_form form =
        form_of(archive, &history->progress, format == FORMAT_HTML ? MARKUP_HTML : MARKUP_MARKDOWN);
    struct text out = {0};
    history_complete(history);
    if (format == FORMAT_JSON)
        report_add_json(&out, history, form.state, &archive->options->address, clock_wall_ms());
    else
        report_add_document(&out, history, form);
    output_bytes(out.bytes, out.length);
    text_free(&out);
}

/* The page of a run that may be resumed goes on reloading, so that a screen needs nobody at it. */
static int write_page(const struct archive *archive, struct history *history, const char *path,
                      struct error *err) {
    const struct progress *progress = &history->progress;
    struct report_form form = form_of(archive, progress, MARKUP_HTML);
    struct text page = {0};
    if (!progress->has_ended || run_outcome_is_unfinished(progress->outcome))
        form.reload_seconds = RELOAD_SECONDS;
    history_complete(history);
    report_add_document(&page, history, form);
    const int rc = file_write_atomic(path, page.bytes, page.length, err);
    text_free(&page);
    return rc;
}

static int keep_current(struct archive *archive, struct journal_reader *reader,
                        struct history *history, const char *path, struct error *err) {
    const struct progress *progress = &history->progress;
    if (write_page(archive, history, path, err) != 0) return -1;
    if (archive_is_live(archive, progress))
        output_prose("Keeping %s current until run %s ends.", path, progress->header->run_id);
    while (archive_is_live(archive, progress)) {
        uv_sleep(WRITE_EVERY_MS);
        if (archive_follow(archive, reader, err) != 0 ||
            write_page(archive, history, path, err) != 0)
            return -1;
    }
    output_prose("Wrote %s. The state of run %s is: %s.", path, progress->header->run_id,
                 archive_state(archive, progress));
    return 0;
}

/* A slip of the hand must not put a page in place of the plan. */
static bool holds_something_else(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return false;
    struct text old = {0};
    struct error ignored;
    const bool is_page = file_read(path, PAGE_BYTES_MAX, &old, &ignored) == 0 &&
                         text_starts_with(text_string(&old), PAGE_HTML_OPENING);
    text_free(&old);
    return !is_page;
}

static int check_watch(const struct options *options, struct error *err) {
    const char *path = option_value(options, FLAG_WATCH);
    const bool has_format = option_given(options, FLAG_FORMAT) || option_given(options, FLAG_JSON);
    if (path && has_format && options->choices[FLAG_FORMAT] != FORMAT_HTML)
        return error_set(err, ERROR_INPUT, "leave out --format and --json",
                         "--watch writes only HTML");
    if (path && holds_something_else(path))
        return error_set(err, ERROR_INPUT, "name another file, or remove that one",
                         "%s is not a report, so --watch will not overwrite it", path);
    return 0;
}

static int report_on(struct archive *archive, const char *run_id, struct error *err) {
    const bool is_html = archive->options->choices[FLAG_FORMAT] == FORMAT_HTML;
    if (archive->options->request.is_site)
        return site_status_report(archive, run_id, is_html ? MARKUP_HTML : MARKUP_MARKDOWN, err);
    const char *path = option_value(archive->options, FLAG_WATCH);
    struct history *history = history_new();
    struct journal_reader *reader = archive_reader(archive, run_id, history_visitor(history));
    int rc = archive_read(archive, run_id, reader, err);
    if (rc == 0 && path) rc = keep_current(archive, reader, history, path, err);
    if (rc == 0 && !path) print_report(archive, history);
    history_free(history);
    journal_reader_free(reader);
    return rc;
}

static int run_report(const struct options *options, struct error *err) {
    if (check_watch(options, err) != 0) return -1;
    struct archive archive;
    const char *run_id = NULL;
    int rc = archive_open(&archive, options, err);
    if (rc == 0) rc = archive_choose(&archive, &run_id, err);
    if (rc == 0) rc = report_on(&archive, run_id, err);
    archive_close(&archive);
    return rc;
}

static const struct flag_spec own_specs[FLAG_COUNT] = {
    [FLAG_WATCH] = {"--watch", "FILE", "Keep this HTML page current until the run ends."},
};

const struct command report_command = {
    .name = "report",
    .summary = "Write the timeline and charts of a run, for a postmortem.",
    .details = "Reports on the latest run, or the one that --run names, as Markdown, as JSON or as "
               "one HTML page that needs no other file. The run may still be going: the page of "
               "--watch reloads itself, for any web server or shared screen.",
    .example = "relight report edge.yaml --format html > edge.html",
    .needs_plan = true,
    .formats = formats,
    .flags = FLAG_BIT(FLAG_RUN) | FLAG_BIT(FLAG_FORMAT) | FLAG_BIT(FLAG_WATCH),
    .own_specs = own_specs,
    .run = run_report,
};
