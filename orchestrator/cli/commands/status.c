/* status.c: where a run stands, once or until it ends. */
#include <inttypes.h>
#include <uv.h>

#include "base/host_set.h"
#include "cli/archive.h"
#include "cli/attend.h"
#include "cli/output.h"
#include "cli/site/site_status.h"
#include "journal/fields.h"
#include "live/clock.h"
#include "model/names.h"
#include "report/groups.h"
#include "report/phrase.h"
#include "report/presenter.h"
#include "report/run_json.h"
#include "report/standing.h"
#include "run/leftovers.h"

enum { CELLS_LISTED_MAX = 20, BRIEF_EVERY_MS = 10000, BRIEF_SET_BYTES_MAX = 200 };

static const char crash_reason[] = "its controller is gone, and did not end the run";

static void add_holder(struct text *out, const struct archive *archive) {
    if (archive->lock != LOCK_IS_FREE) holder_describe(&archive->holder, out);
}

/* Adds nothing when the balancer bears the journal out. */
static void add_correction(struct text *out, const struct leftovers *now) {
    const struct text_list back = now->back_in_service;
    if (now->problem) {
        text_add_format(
            out,
            "What is out of service is as the run left it, since the balancer cannot be read: %s",
            now->problem);
    } else if (back.count > 0) {
        text_add_format(out, "BACK IN THE BALANCER, though relight had taken %s out (%zu): ",
                        back.count == 1 ? "it" : "them", back.count);
        host_set_fold(out, back.items, back.count);
    }
}

/* now is NULL when the plan has never run. */
static void add_json(struct text *out, const struct archive *archive, const struct leftovers *now) {
    const struct progress *progress = now ? &now->progress : NULL;
    struct text holder = {0};
    record_begin(out, clock_wall_ms(), "status");
    if (progress) {
        run_json_add_identity(out, progress, archive_state(archive, progress));
        run_json_add_standing(out, progress, &archive->options->address,
                              archive_moment_ms(archive, progress));
        record_add_list(out, "back_in_service", now->back_in_service);
        record_add_text(out, "balancer_problem", now->problem);
    } else {
        record_add_text(out, "plan", archive->session.plan->name);
        record_add_text(out, "state", "none");
    }
    add_holder(&holder, archive);
    record_add_text(out, "lock_holder", holder.bytes);
    record_end(out);
    text_free(&holder);
}

static void add_outlook(struct text *out, const struct progress *progress) {
    int64_t now_ms = clock_wall_ms();
    int64_t left_ms = progress_left_ms(progress, now_ms);
    standing_add_time_left(out, progress, now_ms);
    if (progress->paused_at_ms != 0) {
        text_add(out, " once it is resumed");
    } else if (left_ms >= 0) {
        text_add_format(out, ", ending around %s UTC", date_text(now_ms + left_ms).text);
    }
}

static void add_opening(struct text *out, const struct archive *archive,
                        const struct progress *progress) {
    const struct journal_header *header = progress->header;
    text_add_format(out, "%s of %s (run %s): %s", run_mode_names[header->setup.mode],
                    header->plan_name, header->run_id, archive_state(archive, progress));
    if (archive_is_live(archive, progress)) {
        text_add_format(out, ", %s in, %s in charge",
                        rough_duration_text(progress_elapsed_ms(progress, clock_wall_ms())).text,
                        progress->operator_name);
        if (holder_is_stopped(&archive->holder))
            text_add_format(out, "; its process is STOPPED, and `kill -CONT %" PRId64 "` wakes it",
                            archive->holder.pid);
    } else {
        text_add_format(out, " at %s UTC", date_text(progress->last_ms).text);
        if (!progress->has_ended) text_add_format(out, "; %s", crash_reason);
    }
}

static void add_brief(struct text *out, const struct archive *archive,
                      const struct leftovers *now) {
    const struct progress *progress = &now->progress;
    struct text words = {0};
    struct text set = {0};
    add_opening(&words, archive, progress);
    text_add(&words, ". ");
    if (progress->has_ended) {
        closing_add_headline(&words, progress);
        text_add(&words, ". ");
    }
    standing_add_brief(&words, progress);
    if (archive_is_live(archive, progress)) {
        text_add(&words, "; ");
        add_outlook(&words, progress);
        text_add_format(&words, ". Waiting: %s", standing_wait(progress));
    }
    uint32_t out_count = progress_fold_group(progress, GROUP_OUT_OF_SERVICE, &set);
    if (out_count > 0) text_add_format(&words, ". %u out of service", out_count);
    if (out_count > 0 && set.length <= BRIEF_SET_BYTES_MAX)
        text_add_format(&words, ": %s", set.bytes);
    for (size_t i = 0; i < progress->suspended_count; i++)
        text_add_format(&words, "%s%s", i == 0 ? ". Still off: " : ", ",
                        progress->suspended[i].name);
    if (now->problem || now->back_in_service.count > 0) text_add(&words, ". ");
    add_correction(&words, now);
    safe_line_add(out, "%s.", text_string(&words));
    text_free(&words);
    text_free(&set);
}

/* Clears words. */
static void add_labelled(struct text *out, const char *label, struct text *words) {
    safe_line_add(out, "%s%s", label, text_string(words));
    text_clear(words);
}

static void add_unended(struct text *out, const struct archive *archive,
                        const struct progress *progress) {
    uint32_t cell_count = progress->header->setup.fleet->cell_count;
    bool is_live = archive_is_live(archive, progress);
    struct text words = {0};
    standing_add_count(&words, progress);
    if (is_live) {
        text_add(&words, "; ");
        add_outlook(&words, progress);
    }
    add_labelled(out, "Progress: ", &words);
    standing_add_states(&words, progress);
    add_labelled(out, "Hosts: ", &words);
    standing_add_service(&words, progress);
    add_labelled(out, is_live ? "Fleet: " : "Fleet, when last seen: ", &words);
    for (cell_id cell = 0; cell_count > 1 && cell < cell_count; cell++) {
        if (cell_count > CELLS_LISTED_MAX && !progress->cells[cell].is_active) continue;
        standing_add_cell(&words, progress, cell);
        add_labelled(out, "  ", &words);
    }
    groups_add_lines(out, progress);
    if (is_live) safe_line_add(out, "Waiting: %s", standing_wait(progress));
    closing_add_leftovers(out, progress);
    if (!is_live || progress->paused_at_ms != 0)
        closing_add_next_steps(out, progress, &archive->options->address);
    text_free(&words);
}

/* now is NULL when the plan has never run. */
static void add_full(struct text *out, const struct archive *archive, const struct leftovers *now) {
    const struct progress *progress = now ? &now->progress : NULL;
    struct text words = {0};
    if (!progress) {
        safe_line_add(out, "%s has no runs on record in %s", archive->session.plan->name,
                      archive->state_dir.bytes);
    } else {
        const struct journal_controller *start = &progress->header->controller;
        add_opening(&words, archive, progress);
        add_labelled(out, "", &words);
        safe_line_add(out, "Started: %s UTC by %s on %s%s%s", date_text(start->time_ms).text,
                      start->operator_name, start->machine, start->reason ? ": " : "",
                      start->reason ? start->reason : "");
        if (archive_is_distant(archive, progress->header->run_id))
            safe_line_add(out, "Read from %s; the run's own journal is on %s",
                          archive->distant.viewer.store_name, progress->machine);
        add_correction(&words, now);
        if (words.length > 0) add_labelled(out, "", &words);
        if (progress->has_ended) closing_add_message(out, progress, &archive->options->address);
        if (!progress->has_ended) add_unended(out, archive, progress);
    }
    add_holder(&words, archive);
    if (words.length > 0) add_labelled(out, "Lock: ", &words);
    text_free(&words);
}

/* A live run watches the balancer itself, and an earlier one has been followed by others. */
static bool asks_balancer(const struct archive *archive, const struct progress *progress) {
    return !archive_is_live(archive, progress) &&
           text_equal(progress->header->run_id, archive->runs.ids[0]) &&
           !option_given(archive->options, FLAG_OFFLINE);
}

static void show_standing(const struct archive *archive, const struct leftovers *now) {
    const struct options *options = archive->options;
    struct text out = {0};
    bool is_prose = false; /* --brief is not wrapped, since it is for pasting. */
    if (option_given(options, FLAG_JSON)) {
        add_json(&out, archive, now);
    } else if (now && option_given(options, FLAG_BRIEF)) {
        add_brief(&out, archive, now);
    } else {
        add_full(&out, archive, now);
        is_prose = true;
    }
    if (is_prose)
        output_wrapped(stdout, text_string(&out));
    else
        output_bytes(out.bytes, out.length);
    text_free(&out);
}

static void show(const struct archive *archive, const struct progress *progress) {
    struct leftovers now = {.progress = *progress};
    if (asks_balancer(archive, progress)) leftovers_read(&now, &archive->session, progress);
    show_standing(archive, &now);
    leftovers_free(&now);
}

static int watch(struct archive *archive, struct journal_reader *reader,
                 struct presenter *presenter, bool is_brief, struct error *err) {
    const struct progress *progress = presenter_progress(presenter);
    int64_t brief_due_ms = clock_boot_ms() + BRIEF_EVERY_MS;
    if (!is_brief) presenter_catch_up(presenter);
    while (archive_is_live(archive, progress) && !output_reader_is_gone()) {
        presenter_tick(presenter, clock_wall_ms());
        if (is_brief && clock_boot_ms() >= brief_due_ms) {
            show(archive, progress);
            brief_due_ms = clock_boot_ms() + BRIEF_EVERY_MS;
        }
        uv_sleep(PRESENTER_TICK_MS);
        if (archive_follow(archive, reader, err) != 0) return -1;
    }
    if (is_brief) {
        show(archive, progress);
    } else {
        presenter_finish(presenter, clock_wall_ms(), RUN_INTERRUPTED, crash_reason);
    }
    return 0;
}

static void write_out(void *context, const char *bytes, size_t length) {
    (void)context;
    output_bytes(bytes, length);
}

static int show_run(struct archive *archive, const char *run_id, struct error *err) {
    const struct options *options = archive->options;
    if (options->request.is_site) return site_status_show(archive, run_id, err);
    bool is_brief = option_given(options, FLAG_BRIEF);
    enum presenter_form form = attend_form(options);
    struct presenter *presenter =
        presenter_new(&(struct presenter_options){.form = form,
                                                  .has_colour = output_has_colour(),
                                                  .starts_in_past = true,
                                                  .address = options->address,
                                                  .write = write_out});
    const struct progress *progress = presenter_progress(presenter);
    struct journal_reader *reader = archive_reader(archive, run_id, presenter_visitor(presenter));
    int rc = archive_read(archive, run_id, reader, err);
    if (rc == 0) {
        bool watches = option_given(options, FLAG_WATCH) && archive_is_live(archive, progress);
        if (!watches || is_brief || form != PRESENT_VIEW) show(archive, progress);
        if (watches) rc = watch(archive, reader, presenter, is_brief, err);
    }
    presenter_free(presenter);
    journal_reader_free(reader);
    return rc;
}

static int run_status(const struct options *options, struct error *err) {
    struct archive archive;
    const char *run_id = NULL;
    int rc = archive_open(&archive, options, err);
    if (rc == 0 && archive.runs.count == 0 && !option_given(options, FLAG_RUN)) {
        show_standing(&archive, NULL);
    } else if (rc == 0) {
        rc = archive_choose(&archive, &run_id, err) == 0 ? show_run(&archive, run_id, err) : -1;
    }
    archive_close(&archive);
    return rc;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show where the run stands, what holds it back and when it will end.",
    .details = "Reads the latest journal and looks at the lock, in etcd too if the plan has a "
               "lease; if a run that has stopped left "
               "hosts out, it asks the balancer whether they still are. The run "
               "is running, paused, crashed, or as it ended. --watch follows it to its end, and "
               "--brief gives one paragraph to paste.",
    .example = "relight status edge.yaml --watch",
    .needs_plan = true,
    .flags =
        FLAG_BIT(FLAG_WATCH) | FLAG_BIT(FLAG_BRIEF) | FLAG_BIT(FLAG_RUN) | FLAG_BIT(FLAG_OFFLINE),
    .run = run_status,
};
