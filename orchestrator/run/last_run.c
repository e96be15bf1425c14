#include "run/last_run.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "journal/writer.h"
#include "live/lock/takeover.h"
#include "live/past_run.h"
#include "model/names.h"
#include "plan/control_plan.h"
#include "run/policy.h"

/* A journal that was found outside the state folder. */
struct stray {
    const char *origin;
    const struct text *bytes;
    struct past_run past;
    struct text home; /* Where it belongs in the state folder. */
    bool is_known;    /* The file there already holds all of it. */
};

bool journal_continues(const struct text *whole, const struct text *start) {
    return whole->length >= start->length &&
           memcmp(text_string(whole), text_string(start), start->length) == 0;
}

static int stray_read(const struct fleet_lock *fleet_lock, struct stray *stray, struct error *err) {
    if (past_run_read(&stray->past, stray->origin, stray->bytes, JOURNAL_SALVAGE, err) != 0) {
        return -1;
    }
    const struct journal_header *header = stray->past.header;
    if (!text_equal(header->plan_name, fleet_lock_name(fleet_lock)) ||
        strchr(header->run_id, '/')) {
        return error_set(err, ERROR_INPUT, "give a journal of this plan",
                         "%s is not the journal of a run on the fleet %s", stray->origin,
                         fleet_lock_name(fleet_lock));
    }
    store_journal_path(&stray->home, fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock),
                       header->run_id);
    struct text local = {0};
    stray->is_known = file_read(stray->home.bytes, JOURNAL_BYTES_MAX, &local, err) == 0 &&
                      journal_continues(&local, stray->bytes);
    text_free(&local);
    return 0;
}

/* A journal of the same run that is here already is kept beside it, for the record. */
static int stray_bring_home(const struct stray *stray, struct error *err) {
    if (stray->is_known) return 0;
    struct text aside = {0};
    text_add_format(&aside, "%s.superseded", stray->home.bytes);
    (void)rename(stray->home.bytes, aside.bytes);
    const char *last_end = memrchr(stray->bytes->bytes, '\n', stray->bytes->length);
    size_t length = last_end ? (size_t)(last_end + 1 - stray->bytes->bytes) : 0;
    struct journal_writer *writer = NULL;
    int status = journal_create(stray->home.bytes, stray->bytes->bytes, length, &writer, err);
    if (status != 0) (void)rename(aside.bytes, stray->home.bytes);
    journal_writer_close(writer);
    text_free(&aside);
    return status;
}

static void stray_free(struct stray *stray) {
    past_run_free(&stray->past);
    text_free(&stray->home);
}

static int inherit_custody(const struct fleet_lock *fleet_lock, const struct stray *stray,
                           struct error *err) {
    struct past_run past = {0};
    struct custody_book *book = NULL;
    int status = custody_load(fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock), &book, err);
    past.custody = book;
    if (status == 0)
        status = past_run_read(&past, stray->origin, stray->bytes, JOURNAL_SALVAGE, err);
    if (status == 0)
        status = custody_save(book, fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock), err);
    past_run_free(&past);
    custody_free(book);
    return status;
}

static int refuse_stray(const struct stray *stray, struct error *err) {
    error_set(err, ERROR_UNFINISHED, "", "run %s, last led by %s on %s, is unfinished",
              stray->past.header->run_id, stray->past.controller.operator_name,
              stray->past.controller.machine);
    return error_remedy(
        err, "resume or abort it there, or bring it here with `relight resume PLAN --take-over %s`",
        stray->origin);
}

static const char *store_name(const struct fleet_lock *fleet_lock) {
    const struct lock_plan *lock = fleet_lock->session.plan->lock;
    return lock ? lock->store->adapter->name : NULL;
}

static int heed_store(const struct fleet_lock *fleet_lock, struct error *err) {
    if (fleet_lock->stored_journal.length == 0) return 0;
    struct stray stray = {.origin = store_name(fleet_lock), .bytes = &fleet_lock->stored_journal};
    int status = 0;
    if (stray_read(fleet_lock, &stray, err) != 0) {
        fleet_lock->session.request->warn("passing over the journal in %s: %s", stray.origin,
                                          err->cause);
    } else if (!stray.is_known && stray.past.ending.is_unfinished) {
        status = refuse_stray(&stray, err);
    } else if (!stray.is_known) {
        status = inherit_custody(fleet_lock, &stray, err);
        if (status == 0) status = stray_bring_home(&stray, err);
    }
    stray_free(&stray);
    return status;
}

/* The mirror needs no mark: its next writer replaces it, which its last writer notices. */
static bool is_mirror(const struct fleet_lock *fleet_lock, const struct stray *stray) {
    const struct journal_plan *journal = fleet_lock->session.plan->journal;
    if (!journal || !journal->mirror) return false;
    struct text path = {0};
    store_journal_path(&path, journal->mirror, fleet_lock_name(fleet_lock),
                       stray->past.header->run_id);
    bool is_it = file_is_same(path.bytes, stray->origin);
    text_free(&path);
    return is_it;
}

static int read_source(const struct fleet_lock *fleet_lock, const char *source, struct text *bytes,
                       struct error *err) {
    if (!text_equal(source, store_name(fleet_lock))) {
        return file_read(source, JOURNAL_BYTES_MAX, bytes, err);
    }
    text_add_bytes(bytes, text_string(&fleet_lock->stored_journal),
                   fleet_lock->stored_journal.length);
    if (bytes->length > 0) return 0;
    return error_set(err, ERROR_INPUT, "give --take-over the path of a copy of the journal",
                     "%s has given no journal of the fleet %s", source,
                     fleet_lock_name(fleet_lock));
}

/* The file is read again once it is marked, so that it holds every change that was begun. */
static int claim_file(const struct fleet_lock *fleet_lock, struct stray *stray, struct text *bytes,
                      struct error *err) {
    struct holder successor;
    bool is_marked = takeover_find(stray->origin, &successor);
    bool has_own_copy =
        access(stray->home.bytes, F_OK) == 0 && takeover_check(stray->home.bytes, err) == 0;
    switch (policy_claim(is_marked ? &successor : NULL, &fleet_lock->self, has_own_copy)) {
    case CLAIM_KEEP_OURS: stray->is_known = true; return 0;
    case CLAIM_REFUSE: return takeover_check(stray->origin, err);
    case CLAIM_TAKE: break;
    }
    if (!is_mirror(fleet_lock, stray)) takeover_mark(stray->origin, &fleet_lock->self);
    stray_free(stray);
    text_clear(bytes);
    if (file_read(stray->origin, JOURNAL_BYTES_MAX, bytes, err) != 0) return -1;
    return stray_read(fleet_lock, stray, err);
}

static int take_over(const struct fleet_lock *fleet_lock, const char *source, struct last_run *last,
                     struct error *err) {
    struct text bytes = {0};
    struct stray stray = {.origin = source, .bytes = &bytes};
    int status = read_source(fleet_lock, source, &bytes, err);
    if (status == 0) status = stray_read(fleet_lock, &stray, err);
    bool is_foreign = status == 0 && !file_is_same(source, stray.home.bytes);
    if (is_foreign && !text_equal(source, store_name(fleet_lock))) {
        status = claim_file(fleet_lock, &stray, &bytes, err);
    }
    if (status == 0) status = stray_bring_home(&stray, err);
    if (status == 0) {
        takeover_unmark(stray.home.bytes);
        last->was_taken_over = is_foreign;
        text_format(last->id.text, sizeof last->id.text, "%s", stray.past.header->run_id);
    }
    stray_free(&stray);
    text_free(&bytes);
    return status;
}

int last_run_find_here(const struct fleet_lock *fleet_lock, struct last_run *last,
                       struct error *err) {
    struct run_list runs = {0};
    int status =
        store_list_runs(fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock), &runs, err);
    if (status == 0 && runs.count > 0) {
        if (*last->id.text && !text_equal(last->id.text, runs.ids[0])) {
            status = error_set(err, ERROR_INPUT, "start a new run instead",
                               "run %s has been followed by run %s", last->id.text, runs.ids[0]);
        }
        text_format(last->id.text, sizeof last->id.text, "%s", runs.ids[0]);
        store_journal_path(&last->path, fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock),
                           runs.ids[0]);
        if (status == 0) status = store_read_ending(last->path.bytes, &last->ending, err);
        last->has_left = takeover_check(last->path.bytes, &last->departure) != 0;
    }
    run_list_free(&runs);
    return status;
}

int last_run_find(struct fleet_lock *fleet_lock, struct last_run *last, struct error *err) {
    const char *source = fleet_lock->session.request->take_over;
    text_clear(&fleet_lock->stored_journal);
    if (fleet_lock->lease &&
        lease_keeper_fetch(fleet_lock->lease, &fleet_lock->stored_journal, err) != 0) {
        return -1;
    }
    if (source && take_over(fleet_lock, source, last, err) != 0) return -1;
    if (heed_store(fleet_lock, err) != 0) return -1;
    return last_run_find_here(fleet_lock, last, err);
}

int last_run_refuse(const struct last_run *last, struct error *err) {
    return error_set(err, ERROR_UNFINISHED,
                     "`relight resume PLAN` continues it, and `relight abort PLAN` closes it; a "
                     "runbook can pass --if-unfinished",
                     "run %s is unfinished: %s%s", last->id.text,
                     last->ending.has_ended ? "it was " : "its controller died",
                     last->ending.has_ended ? run_outcome_names[last->ending.outcome] : "");
}

int last_run_require_unfinished(const struct fleet_lock *fleet_lock, const struct last_run *last,
                                struct error *err) {
    static const char remedy[] =
        "`relight runs PLAN` lists the runs, and restart or recover starts one";
    if (!*last->id.text) {
        return error_set(err, ERROR_INPUT, remedy, "%s has no run of %s",
                         fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock));
    }
    if (!last->ending.is_unfinished) {
        return error_set(err, ERROR_INPUT, remedy,
                         "no run is unfinished: the last, %s, ended as %s", last->id.text,
                         run_outcome_names[last->ending.outcome]);
    }
    if (last->has_left) *err = last->departure;
    return last->has_left ? -1 : 0;
}

void last_run_free(struct last_run *last) {
    text_free(&last->path);
    *last = (struct last_run){0};
}
