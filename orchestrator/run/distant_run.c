#include "run/distant_run.h"

#include "base/file.h"
#include "live/clock.h"
#include "live/past_run.h"
#include "run/last_run.h"

enum { ASK_EVERY_MS = 1000 };

static bool is_known_here(const struct text *journal, const char *state_dir,
                          const struct journal_header *header) {
    struct text path = {0};
    struct text local = {0};
    struct error ignored;
    store_journal_path(&path, state_dir, header->plan_name, header->run_id);
    const bool is_known = file_read(path.bytes, JOURNAL_BYTES_MAX, &local, &ignored) == 0 &&
                          journal_continues(&local, journal);
    text_free(&local);
    text_free(&path);
    return is_known;
}

static int identify(struct distant_run *run, const struct session *session, const char *state_dir,
                    struct error *err) {
    const struct text *stored = &run->viewer.journal;
    if (stored->length == 0) return 0;
    struct past_run past = {0};
    int rc = past_run_read(&past, run->viewer.store_name, stored, JOURNAL_STRICT, err);
    if (rc == 0 && text_equal(past.header->plan_name, session->plan->name) &&
        !is_known_here(stored, state_dir, past.header)) {
        text_format(run->id.text, sizeof run->id.text, "%s", past.header->run_id);
        text_add_bytes(&run->journal, stored->bytes, stored->length);
    }
    past_run_free(&past);
    return rc;
}

static int ask(struct distant_run *run, struct error *err) {
    const int rc = lease_viewer_refresh(&run->viewer, err);
    run->next_ask_ms = clock_boot_ms() + ASK_EVERY_MS;
    run->is_silent = rc != 0;
    if (rc == 0) run->heard_ms = clock_wall_ms();
    return rc;
}

void distant_run_find(struct distant_run *run, const struct session *session,
                      const char *state_dir) {
    if (!session->plan->lock) return;
    struct error err;
    lease_viewer_open(&run->viewer, session->plan, &session->around);
    if (ask(run, &err) != 0 || identify(run, session, state_dir, &err) != 0)
        session->request->warn("runs on other machines are not shown: %s", err.cause);
}

int distant_run_follow(struct distant_run *run, const struct session *session, struct error *err) {
    const struct text *stored = &run->viewer.journal;
    const bool was_silent = run->is_silent;
    if (clock_boot_ms() < run->next_ask_ms) return 0;
    if (ask(run, err) != 0) {
        if (!was_silent) session->request->warn("no news of the run while %s", err->cause);
        return 0;
    }
    if (!journal_continues(stored, &run->journal)) {
        return error_set(err, ERROR_INPUT, "run the command again, for the latest run",
                         "%s no longer holds the journal of run %s", run->viewer.store_name,
                         run->id.text);
    }
    text_add_bytes(&run->journal, stored->bytes + run->journal.length,
                   stored->length - run->journal.length);
    return 0;
}

void distant_run_free(struct distant_run *run) {
    lease_viewer_close(&run->viewer);
    text_free(&run->journal);
}
