#include "cli/site/site_status.h"

#include <stdlib.h>
#include <uv.h>

#include "base/file.h"
#include "cli/attend.h"
#include "cli/output.h"
#include "journal/fields.h"
#include "live/clock.h"
#include "model/names.h"
#include "report/phrase.h"
#include "report/site_report.h"
#include "run/site/site_archive.h"

enum { PAGE_EVERY_MS = 1000, RELOAD_SECONDS = 2, BRIEF_EVERY_MS = 10000 };

/* One run, folded in one of three ways. It must not move. */
struct site_reading {
    struct archive *archive;
    const char *run_id;
    struct site_archive journals;
    struct site_picture picture;
    struct progress *progress[FLEETS_MAX];
    struct history *histories[FLEETS_MAX];
    struct presenter *presenters[FLEETS_MAX]; /* The site presenter owns them. */
    struct site_presenter *presenter;
    bool is_following;
};

static struct journal_visitor fold_progress(void *context, size_t fleet) {
    struct site_reading *it = context;
    it->picture.fleets[fleet] = it->progress[fleet] = memory_new(1, sizeof(struct progress));
    return progress_visitor(it->progress[fleet]);
}

static struct journal_visitor fold_history(void *context, size_t fleet) {
    struct site_reading *it = context;
    it->histories[fleet] = history_new();
    it->picture.fleets[fleet] = &it->histories[fleet]->progress;
    return history_visitor(it->histories[fleet]);
}

static struct journal_visitor present(void *context, size_t fleet) {
    struct site_reading *it = context;
    struct presenter *presenter = site_presenter_add_fleet(
        it->presenter, it->journals.log.fleets[fleet].name, !it->is_following);
    it->presenters[fleet] = presenter;
    it->picture.fleets[fleet] = presenter_progress(presenter);
    return presenter_visitor(presenter);
}

static int check_shown(const struct site_picture *picture, struct error *err) {
    for (size_t i = 0; i < picture->shown.count; i++) {
        if (site_log_fleet(picture->log, picture->shown.items[i])) continue;
        return error_set(err, ERROR_INPUT, "leave --fleet out to see them all",
                         "run %s has no fleet named '%s'", picture->log->header.run_id,
                         picture->shown.items[i]);
    }
    return 0;
}

/* The lock comes first, so that a run which ends in between is not taken for a crashed one. */
static int refresh(struct site_reading *it, struct error *err) {
    struct archive *archive = it->archive;
    const char *folder = archive->state_dir.bytes, *name = archive->session.plan->name;
    struct text path = {0};
    archive->lock = file_lock_holder(folder, name, &archive->holder);
    store_journal_path(&path, folder, name, it->run_id);
    const int rc = site_archive_read(&it->journals, path.bytes, err);
    text_free(&path);
    it->picture.is_live = archive->lock == LOCK_IS_CONTROLLED && !it->journals.log.has_ended &&
                          text_equal(it->run_id, archive->runs.ids[0]);
    return rc == 0 ? check_shown(&it->picture, err) : -1;
}

static void reading_open(struct site_reading *it, struct archive *archive, const char *run_id,
                         fleet_visitor_fn *fold) {
    *it = (struct site_reading){archive, run_id, .journals = {.visitor_for = fold, .context = it}};
    it->picture.log = &it->journals.log;
    if (!archive) return;
    it->picture.shown = archive->options->request.fleets;
    it->picture.address = &archive->options->address;
}

static void reading_close(struct site_reading *it) {
    for (size_t i = 0; i < FLEETS_MAX; i++) {
        if (it->progress[i]) progress_free(it->progress[i]);
        free(it->progress[i]);
        history_free(it->histories[i]);
    }
    site_presenter_free(it->presenter);
    site_archive_free(&it->journals);
}

static void add_brief(struct text *out, const struct site_picture *picture, int64_t now_ms) {
    struct text words = {0};
    site_standing_add_headline(&words, picture, now_ms);
    for (size_t i = 0; i < picture->log->fleet_count; i++) {
        const struct progress *progress = site_fleet_progress(picture, i);
        if (!site_shows(picture, i) || !picture->log->fleets[i].order.is_chosen) continue;
        text_add_format(&words, ". %s: %s, ", picture->log->fleets[i].name,
                        site_fleet_state(picture, i));
        site_standing_add_news(&words, picture, i);
        for (size_t at = 0; progress && at < progress->suspended_count; at++)
            text_add_format(&words, "; %s is off", progress->suspended[at].name);
    }
    safe_line_add(out, "%s.", text_string(&words));
    text_free(&words);
}

static void show(const struct site_reading *it) {
    const struct archive *archive = it->archive;
    const int64_t now_ms = clock_wall_ms();
    struct text out = {0}, holder = {0};
    if (archive->lock != LOCK_IS_FREE) holder_describe(&archive->holder, &holder);
    if (option_given(archive->options, FLAG_JSON)) {
        record_begin(&out, now_ms, "status");
        site_standing_add_json(&out, &it->picture, now_ms);
        record_add_text(&out, "lock_holder", holder.bytes);
        record_end(&out);
        output_bytes(out.bytes, out.length);
    } else if (option_given(archive->options, FLAG_BRIEF)) {
        add_brief(&out, &it->picture, now_ms);
        output_bytes(out.bytes, out.length);
    } else {
        site_standing_add_all(&out, &it->picture, now_ms);
        if (holder.length > 0) safe_line_add(&out, "Lock: %s", holder.bytes);
        output_wrapped(stdout, out.bytes);
    }
    text_free(&holder);
    text_free(&out);
}

static int watch(struct site_reading *it, bool is_brief, struct error *err) {
    int64_t brief_due_ms = clock_boot_ms() + BRIEF_EVERY_MS;
    it->is_following = !is_brief;
    for (size_t i = 0; i < FLEETS_MAX && !is_brief; i++)
        if (it->presenters[i]) presenter_catch_up(it->presenters[i]);
    site_presenter_skip_past(it->presenter);
    while (it->picture.is_live && !output_reader_is_gone()) {
        if (!is_brief) site_presenter_tick(it->presenter, clock_wall_ms());
        if (is_brief && clock_boot_ms() >= brief_due_ms) {
            show(it);
            brief_due_ms = clock_boot_ms() + BRIEF_EVERY_MS;
        }
        uv_sleep(PRESENTER_TICK_MS);
        if (refresh(it, err) != 0) return -1;
        if (!is_brief) site_presenter_catch_up(it->presenter);
    }
    if (is_brief) {
        show(it);
    } else {
        site_presenter_finish(it->presenter, &it->picture, clock_wall_ms());
    }
    return 0;
}

static void write_out(void *context, const char *bytes, size_t length) {
    (void)context;
    output_bytes(bytes, length);
}

int site_status_show(struct archive *archive, const char *run_id, struct error *err) {
    const struct options *options = archive->options;
    const bool is_brief = option_given(options, FLAG_BRIEF);
    const enum presenter_form form = attend_form(options);
    struct site_reading it;
    reading_open(&it, archive, run_id, present);
    it.presenter = site_presenter_new(&(struct presenter_options){.form = form,
                                                                  .has_colour = output_has_colour(),
                                                                  .address = options->address,
                                                                  .write = write_out},
                                      &it.journals.log, 0);
    int rc = refresh(&it, err);
    const bool watches = rc == 0 && option_given(options, FLAG_WATCH) && it.picture.is_live;
    if (rc == 0 && (!watches || is_brief || form != PRESENT_VIEW)) show(&it);
    if (watches) rc = watch(&it, is_brief, err);
    reading_close(&it);
    return rc;
}

void site_status_show_row(struct archive *archive, const char *run_id) {
    const bool as_json = option_given(archive->options, FLAG_JSON);
    struct site_reading it;
    struct text out = {0};
    struct error damage;
    reading_open(&it, archive, run_id, fold_progress);
    const struct site_log *log = &it.journals.log;
    if (refresh(&it, &damage) != 0) {
        output_warning("%s", damage.cause);
    } else if (as_json) {
        record_begin(&out, clock_wall_ms(), "run");
        site_standing_add_json(&out, &it.picture, clock_wall_ms());
        record_end(&out);
        output_bytes(out.bytes, out.length);
    } else {
        site_standing_add_tally(&out, log);
        output_line("%-19s  %-8s  %-11s  %7s  %s (%s)", run_id, run_mode_names[log->header.mode],
                    site_state(&it.picture),
                    duration_text(site_last_ms(&it.picture) - log->first.time_ms).text, out.bytes,
                    log->first.operator_name);
    }
    text_free(&out);
    reading_close(&it);
}

static int write_report(struct site_reading *it, enum markup markup, struct error *err) {
    const struct options *options = it->archive->options;
    const struct site_log *log = &it->journals.log;
    const char *path = option_value(options, FLAG_WATCH);
    struct site_history history = {&it->picture, it->histories, clock_wall_ms()};
    struct text out = {0};
    for (size_t i = 0; i < log->fleet_count; i++)
        if (site_fleet_progress(&it->picture, i)) history_complete(it->histories[i]);
    const bool may_go_on = !log->has_ended || run_outcome_is_unfinished(log->outcome);
    if (text_equal(option_value(options, FLAG_FORMAT), "json") ||
        option_given(options, FLAG_JSON)) {
        site_report_add_json(&out, &history);
    } else {
        site_report_add_document(&out, &history, path ? MARKUP_HTML : markup,
                                 path && may_go_on ? RELOAD_SECONDS : 0);
    }
    const int rc = path ? file_write_atomic(path, out.bytes, out.length, err) : 0;
    if (!path) output_bytes(out.bytes, out.length);
    text_free(&out);
    return rc;
}

int site_status_report(struct archive *archive, const char *run_id, enum markup markup,
                       struct error *err) {
    const char *path = option_value(archive->options, FLAG_WATCH);
    struct site_reading it;
    reading_open(&it, archive, run_id, fold_history);
    int rc = refresh(&it, err) == 0 ? write_report(&it, markup, err) : -1;
    if (rc == 0 && path && it.picture.is_live)
        output_prose("Keeping %s current until run %s ends.", path, run_id);
    while (rc == 0 && path && it.picture.is_live) {
        uv_sleep(PAGE_EVERY_MS);
        rc = refresh(&it, err) == 0 ? write_report(&it, markup, err) : -1;
    }
    if (rc == 0 && path)
        output_prose("Wrote %s. The state of run %s is: %s.", path, run_id,
                     site_state(&it.picture));
    reading_close(&it);
    return rc;
}

void site_status_finish(struct site_presenter *presenter, const struct site_log *log,
                        const struct run_address *address) {
    struct site_reading it;
    reading_open(&it, NULL, NULL, fold_progress);
    site_archive_read_fleets(&it.journals, log);
    it.picture.log = log;
    it.picture.address = address;
    site_presenter_finish(presenter, &it.picture, clock_wall_ms());
    reading_close(&it);
}

static bool warn_of_automation(const struct site_picture *picture) {
    bool has_any = false;
    for (size_t i = 0; i < picture->log->fleet_count && !picture->is_live; i++) {
        const struct progress *progress = site_fleet_progress(picture, i);
        for (size_t at = 0; progress && at < progress->suspended_count; at++) {
            output_warning("%s: %s is still off", picture->log->fleets[i].name,
                           progress->suspended[at].name);
            has_any = true;
        }
    }
    return has_any;
}

bool site_status_has_automation_off(const struct options *options) {
    struct archive archive;
    struct error ignored;
    bool has_any = false;
    if (archive_open(&archive, options, &ignored) == 0 && archive.runs.count > 0) {
        struct site_reading it;
        reading_open(&it, &archive, archive.runs.ids[0], fold_progress);
        has_any = refresh(&it, &ignored) == 0 && warn_of_automation(&it.picture);
        reading_close(&it);
    }
    archive_close(&archive);
    return has_any;
}
