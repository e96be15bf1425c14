#include "cli/archive.h"

#include "base/text.h"
#include "cli/output.h"
#include "live/clock.h"
#include "model/names.h"
#include "run/other_accounts.h"

bool archive_is_distant(const struct archive *archive, const char *run_id) {
    return *archive->distant.id.text && text_equal(run_id, archive->distant.id.text);
}

/* Comes before a read, so that a run which ends in between is not taken for a crashed one. */
static void look_at_lock(struct archive *archive) {
    archive->lock =
        file_lock_holder(archive->state_dir.bytes, archive->session.plan->name, &archive->holder);
}

static void heed_lease(struct archive *archive) {
    const struct lease_viewer *viewer = &archive->distant.viewer;
    archive->lock = viewer->is_held ? LOCK_IS_CONTROLLED : LOCK_IS_FREE;
    archive->holder = viewer->holder;
}

static void look_elsewhere(struct archive *archive) {
    struct distant_run *distant = &archive->distant;
    if (archive->lock == LOCK_IS_CONTROLLED || option_given(archive->options, FLAG_OFFLINE)) return;
    distant_run_find(distant, &archive->session, archive->state_dir.bytes);
    if (!*distant->id.text) return;
    run_list_include(&archive->runs, distant->id.text);
    if (distant->viewer.is_held && archive_is_distant(archive, archive->runs.ids[0]))
        heed_lease(archive);
}

int archive_open(struct archive *archive, const struct options *options, struct error *err) {
    *archive = (struct archive){.options = options};
    if (session_open_leniently(&archive->session, &options->request, err) != 0 ||
        session_state_dir(&archive->session, &archive->state_dir, err) != 0 ||
        store_list_runs(archive->state_dir.bytes, archive->session.plan->name, &archive->runs,
                        err) != 0) {
        return -1;
    }
    look_at_lock(archive);
    look_elsewhere(archive);
    other_accounts_warn(&archive->session, archive->state_dir.bytes);
    return 0;
}

int archive_choose(const struct archive *archive, const char **run_id, struct error *err) {
    const char *wanted = option_value(archive->options, FLAG_RUN);
    size_t matches = 0;
    if (archive->runs.count == 0) {
        return error_set(err, ERROR_INPUT, "if it has been run, give the --state-dir that was used",
                         "%s has no runs on record in %s", archive->session.plan->name,
                         archive->state_dir.bytes);
    }
    *run_id = archive->runs.ids[0];
    if (!wanted) return 0;
    for (size_t index = 0; index < archive->runs.count; index++) {
        if (!text_starts_with(archive->runs.ids[index], wanted)) continue;
        *run_id = archive->runs.ids[index];
        if (text_equal(*run_id, wanted)) return 0;
        matches++;
    }
    if (matches == 1) return 0;
    return error_set(err, ERROR_INPUT, "`relight runs` lists the ids", "%s run of %s matches '%s'",
                     matches == 0 ? "no" : "more than one", archive->session.plan->name, wanted);
}

struct journal_reader *archive_reader(const struct archive *archive, const char *run_id,
                                      struct journal_visitor visitor) {
    if (archive_is_distant(archive, run_id))
        return journal_reader_new(archive->distant.viewer.store_name, visitor, JOURNAL_STRICT);
    struct text path = {0};
    store_journal_path(&path, archive->state_dir.bytes, archive->session.plan->name, run_id);
    struct run_ending ending;
    struct error ignored;
    /* A closed run cannot be aborted to accept its damage, and it still needs its report. */
    bool is_closed = store_read_ending(path.bytes, &ending, &ignored) == 0 && !ending.is_unfinished;
    struct journal_reader *reader =
        journal_reader_new(path.bytes, visitor, is_closed ? JOURNAL_SALVAGE : JOURNAL_STRICT);
    text_free(&path);
    return reader;
}

static int read_more(const struct archive *archive, const char *run_id,
                     struct journal_reader *reader, struct error *err) {
    const struct text *copy = &archive->distant.journal;
    return archive_is_distant(archive, run_id)
               ? journal_read_bytes(reader, copy->bytes, copy->length, err)
               : journal_read(reader, err);
}

int archive_follow(struct archive *archive, struct journal_reader *reader, struct error *err) {
    const char *run_id = journal_reader_header(reader)->run_id;
    if (!archive_is_distant(archive, run_id)) {
        look_at_lock(archive);
    } else if (distant_run_follow(&archive->distant, &archive->session, err) == 0) {
        heed_lease(archive);
    } else {
        return -1;
    }
    return read_more(archive, run_id, reader, err);
}

int archive_read(const struct archive *archive, const char *run_id, struct journal_reader *reader,
                 struct error *err) {
    if (read_more(archive, run_id, reader, err) != 0) return -1;
    uint32_t damage = journal_reader_damage(reader);
    if (damage > 0)
        output_warning("the journal of run %s has %u damaged line%s, which this leaves out",
                       journal_reader_header(reader)->run_id, damage, plural(damage));
    return 0;
}

bool archive_is_live(const struct archive *archive, const struct progress *progress) {
    const char *run_id = progress->header->run_id;
    /* `relight lock` holds the lease too, so its holder must have written to the journal. */
    if (archive_is_distant(archive, run_id) && progress->last_ms < archive->holder.since_ms)
        return false;
    return !progress->has_ended && archive->lock == LOCK_IS_CONTROLLED &&
           text_equal(run_id, archive->runs.ids[0]);
}

int64_t archive_moment_ms(const struct archive *archive, const struct progress *progress) {
    if (!archive_is_live(archive, progress)) return progress->last_ms;
    const bool has_no_news =
        archive_is_distant(archive, progress->header->run_id) && archive->distant.is_silent;
    return has_no_news ? archive->distant.heard_ms : clock_wall_ms();
}

const char *archive_state(const struct archive *archive, const struct progress *progress) {
    if (progress->has_ended) return run_outcome_names[progress->outcome];
    if (!archive_is_live(archive, progress)) return "crashed";
    return progress->paused_at_ms != 0 ? "paused" : "running";
}

void archive_close(struct archive *archive) {
    distant_run_free(&archive->distant);
    run_list_free(&archive->runs);
    text_free(&archive->state_dir);
    session_close(&archive->session);
}
