/* runs.c: lists a plan's runs. */
#include "cli/archive.h"
#include "cli/output.h"
#include "cli/site/each_fleet.h"
#include "cli/site/site_status.h"
#include "journal/fields.h"
#include "live/clock.h"
#include "model/names.h"
#include "report/phrase.h"
#include "report/run_json.h"

extern const struct command runs_command;

#define COLUMNS "%-19s  %-8s  %-11s  %7s  %11s  %6s  %s%s%s"

static void add_run(struct text *out, const struct archive *archive,
                    const struct progress *progress, bool as_json) {
    const struct journal_header *header = progress->header;
    const char *state = archive_state(archive, progress);
    int64_t now_ms = archive_is_live(archive, progress) ? clock_wall_ms() : 0;
    if (as_json) {
        record_begin(out, clock_wall_ms(), "run");
        run_json_add_identity(out, progress, state);
        run_json_add_result(out, progress, &archive->options->address, now_ms);
        record_end(out);
        return;
    }
    struct short_text done;
    struct short_text failed;
    const char *reason = header->controller.reason;
    text_format(done.text, sizeof done.text, "%u/%u", progress->in_state[HOST_DONE],
                progress_total(progress));
    text_format(failed.text, sizeof failed.text, "%u",
                progress_fold_group(progress, GROUP_FAILED, NULL));
    safe_line_add(out, COLUMNS, header->run_id, run_mode_names[header->setup.mode], state,
                  duration_text(progress_elapsed_ms(progress, now_ms)).text, done.text, failed.text,
                  header->controller.operator_name, reason ? ": " : "", reason ? reason : "");
}

static void add_damaged(struct text *out, const char *run_id, const char *cause, bool as_json) {
    if (!as_json) {
        safe_line_add(out, COLUMNS, run_id, "", "damaged", "", "", "", cause, "", "");
        return;
    }
    record_begin(out, clock_wall_ms(), "run");
    record_add_text(out, "run", run_id);
    record_add_text(out, "state", "damaged");
    record_add_text(out, "reason", cause);
    record_end(out);
}

static void show_run(const struct archive *archive, const char *run_id, bool as_json) {
    struct progress progress = {0};
    struct journal_reader *reader = archive_reader(archive, run_id, progress_visitor(&progress));
    struct text out = {0};
    struct error damage;
    if (archive_read(archive, run_id, reader, &damage) == 0) {
        add_run(&out, archive, &progress, as_json);
    } else {
        add_damaged(&out, run_id, damage.cause, as_json);
    }
    output_bytes(out.bytes, out.length);
    text_free(&out);
    progress_free(&progress);
    journal_reader_free(reader);
}

static int run_runs(const struct options *options, struct error *err) {
    if (options->request.fleets.count > 0) return each_fleet_run(&runs_command, options, err);
    struct archive archive;
    bool as_json = option_given(options, FLAG_JSON);
    int rc = archive_open(&archive, options, err);
    if (rc == 0 && !as_json && archive.runs.count == 0) {
        output_line("%s has no runs on record in %s", archive.session.plan->name,
                    archive.state_dir.bytes);
    } else if (rc == 0 && !as_json && options->request.is_site) {
        output_line("%-19s  %-8s  %-11s  %7s  %s", "RUN (START, UTC)", "MODE", "STATE", "TOOK",
                    "FLEETS (BY)");
    } else if (rc == 0 && !as_json) {
        output_line(COLUMNS, "RUN (START, UTC)", "MODE", "STATE", "TOOK", "DONE", "FAILED", "BY",
                    "", "");
    }
    for (size_t index = 0; index < archive.runs.count && !output_reader_is_gone(); index++) {
        if (options->request.is_site)
            site_status_show_row(&archive, archive.runs.ids[index]);
        else
            show_run(&archive, archive.runs.ids[index], as_json);
    }
    archive_close(&archive);
    return rc;
}

const struct command runs_command = {
    .name = "runs",
    .summary = "List the plan's runs, newest first.",
    .example = "relight runs edge.yaml",
    .needs_plan = true,
    .run = run_runs,
};
