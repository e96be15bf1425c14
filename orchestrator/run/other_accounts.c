#include "run/other_accounts.h"

#include "base/host_set.h"
#include "live/lock/account_note.h"
#include "live/lock/custody.h"
#include "run/last_run.h"

static struct account_notes notes_for(const struct session *session, const char *state_dir,
                                      struct arena *arena) {
    if (!session_has_own_state_dir(session)) return (struct account_notes){0};
    return account_notes_read(session->plan->name, state_dir, arena);
}

static void warn_of_hosts(const struct session *session, const struct account_note *note,
                          const char *deed, struct text_list names) {
    if (names.count == 0) return;
    struct text set = {0};
    host_set_fold(&set, names.items, names.count);
    session->request->warn("the account %s %s %s (state folder %s)", note->account, deed, set.bytes,
                           note->state_dir);
    text_free(&set);
}

void other_accounts_warn(const struct session *session, const char *state_dir) {
    struct arena arena = {0};
    struct account_notes notes = notes_for(session, state_dir, &arena);
    for (size_t i = 0; i < notes.count; i++) {
        const struct account_note *note = &notes.items[i];
        if (note->unfinished_run) {
            session->request->warn("the account %s has not finished run %s (state folder %s)",
                                   note->account, note->unfinished_run, note->state_dir);
        }
        warn_of_hosts(session, note, "keeps out of service", note->held);
        warn_of_hosts(session, note, "has retired, and runs leave alone,", note->retired);
    }
    arena_free(&arena);
}

int other_accounts_refuse_unfinished(const struct fleet_lock *fleet_lock, struct error *err) {
    struct arena arena = {0};
    const struct account_notes notes =
        notes_for(&fleet_lock->session, fleet_lock_dir(fleet_lock), &arena);
    int status = 0;
    for (size_t i = 0; status == 0 && i < notes.count; i++) {
        const struct account_note *note = &notes.items[i];
        if (!note->unfinished_run) continue;
        error_set(err, ERROR_UNFINISHED, "", "run %s, by the account %s, is unfinished",
                  note->unfinished_run, note->account);
        status = error_remedy(err,
                              "resume or abort it as that account, or as root with --state-dir %s; "
                              "if that is another fleet, give this one a --state-dir",
                              note->state_dir);
    }
    arena_free(&arena);
    return status;
}

static int leave_retired(struct session *session, const struct account_note *note,
                         struct error *err) {
    for (size_t i = 0; i < note->retired.count; i++) {
        host_id host = fleet_find_host(&session->fleet, note->retired.items[i]);
        if (host == NO_HOST || !session->selected[host]) continue;
        session->selected[host] = false;
        session->selected_count--;
    }
    if (session->selected_count > 0) return 0;
    return error_set(err, ERROR_INPUT, "that account brings them back with `relight retire --undo`",
                     "every selected host was retired by the account %s", note->account);
}

int other_accounts_heed(struct fleet_lock *fleet_lock, struct error *err) {
    if (fleet_lock->lock && other_accounts_refuse_unfinished(fleet_lock, err) != 0) return -1;
    struct arena arena = {0};
    struct account_notes notes =
        notes_for(&fleet_lock->session, fleet_lock_dir(fleet_lock), &arena);
    int status = 0;
    for (size_t i = 0; status == 0 && i < notes.count; i++)
        status = leave_retired(&fleet_lock->session, &notes.items[i], err);
    arena_free(&arena);
    return status;
}

static int post(const struct fleet_lock *fleet_lock, const struct last_run *last,
                const struct custody_book *book, struct error *err) {
    struct arena arena = {0};
    const struct account_note note = {
        .state_dir = fleet_lock_dir(fleet_lock),
        .unfinished_run = last->ending.is_unfinished && !last->has_left ? last->id.text : NULL,
        .held = custody_list(book, CUSTODY_HELD, &arena),
        .retired = custody_list(book, CUSTODY_RETIRED, &arena),
    };
    int status = account_note_post(fleet_lock_name(fleet_lock), &note, err);
    arena_free(&arena);
    return status;
}

void other_accounts_tell(const struct fleet_lock *fleet_lock) {
    if (!fleet_lock->lock || fleet_lock->reach != LOCK_FOR_MACHINE) return;
    struct last_run last = {0};
    struct custody_book *book = NULL;
    struct error err;
    if (last_run_find_here(fleet_lock, &last, &err) != 0 ||
        custody_load(fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock), &book, &err) != 0 ||
        post(fleet_lock, &last, book, &err) != 0) {
        fleet_lock->session.request->warn("other accounts are not told how the fleet stands: %s",
                                          err.cause);
    }
    custody_free(book);
    last_run_free(&last);
}
