/* report.c: writes a run's report to stdout. */
#include "report/report.h"

#include "cli/archive.h"
#include "cli/output.h"
#include "live/clock.h"

enum report_format { FORMAT_MARKDOWN, FORMAT_HTML, FORMAT_JSON };

static const char *const formats[] = {"md", "html", "json", NULL};

static int write_report(const struct archive *archive, const char *run_id,
                        enum report_format format, struct error *err) {
    struct history *history = history_new();
    struct journal_reader *reader = archive_reader(archive, run_id, history_visitor(history));
    struct text out = {0};
    int rc = archive_read(reader, err);
    if (rc == 0) {
        const char *state = archive_state(archive, &history->progress);
        history_complete(history);
        if (format == FORMAT_JSON) {
            report_add_json(&out, history, state, &archive->options->address, clock_wall_ms());
        } else {
            report_add_document(&out, format == FORMAT_HTML ? MARKUP_HTML : MARKUP_MARKDOWN,
                                history, state);
        }
        output_bytes(out.bytes, out.length);
    }
    text_free(&out);
    history_free(history);
    journal_reader_free(reader);
    return rc;
}

static int run_report(const struct options *options, struct error *err) {
    enum report_format format = options->choices[FLAG_FORMAT];
    struct archive archive;
    const char *run_id = NULL;
    int rc = archive_open(&archive, options, err);
    if (rc == 0) rc = archive_choose(&archive, &run_id, err);
    if (rc == 0) rc = write_report(&archive, run_id, format, err);
    archive_close(&archive);
    return rc;
}

const struct command report_command = {
    .name = "report",
    .summary = "Write the timeline and charts of a run, for a postmortem.",
    .details = "Reports on the latest run, or the one that --run names, as Markdown, as JSON or as "
               "one HTML page that needs no other file. The run may still be going.",
    .example = "relight report edge.yaml --format html > edge.html",
    .needs_plan = true,
    .formats = formats,
    .flags = FLAG_BIT(FLAG_RUN) | FLAG_BIT(FLAG_FORMAT),
    .run = run_report,
};
