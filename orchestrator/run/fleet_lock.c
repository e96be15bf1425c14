#include "run/fleet_lock.h"

#include "live/lock/account_note.h"
#include "live/lock/machine_dir.h"
#include "live/lock/state_dir.h"
#include "plan/control_plan.h"
#include "run/other_accounts.h"
#include "run/policy.h"

/* A store lets a lease run a little over, and a new leader starts its life again. */
enum { EXPIRY_SLACK_MS = 3000 };

static int settle_in(struct fleet_lock *fleet_lock, const char *command, struct error *err) {
    const struct run_request *request = fleet_lock->session.request;
    char words[64];
    text_format(words, sizeof words, "relight %s", command);
    fleet_lock->self = holder_self(words, request->operator_name, request->reason);
    if (session_state_dir(&fleet_lock->session, &fleet_lock->state_dir, err) != 0) return -1;
    other_accounts_warn(&fleet_lock->session, fleet_lock_dir(fleet_lock));
    return 0;
}

int fleet_lock_open(struct fleet_lock *fleet_lock, const struct run_request *request,
                    const char *command, struct error *err) {
    if (session_open(&fleet_lock->session, request, err) != 0) return -1;
    return settle_in(fleet_lock, command, err);
}

int fleet_lock_open_to_steer(struct fleet_lock *fleet_lock, const struct run_request *request,
                             const char *command, struct error *err) {
    if (session_open_leniently(&fleet_lock->session, request, err) != 0) return -1;
    return settle_in(fleet_lock, command, err);
}

static int take_lease(struct fleet_lock *fleet_lock, int64_t wait_ms, struct error *err) {
    const struct session *session = &fleet_lock->session;
    const struct lock_plan *lock = session->plan->lock;
    if (!lock && state_dir_is_on_nfs(fleet_lock_dir(fleet_lock))) {
        session->request->warn("the state folder %s is on NFS, where a lock may not reach other "
                               "machines; give the plan a lease under lock",
                               fleet_lock_dir(fleet_lock));
    }
    if (!lock) return 0;
    if (policy_check_lease(session->request, err) != 0) return -1;
    if (session->request->goes_without_lease) {
        session->request->warn(
            "going on without the lease: nothing keeps out a relight on another machine");
        return 0;
    }
    if (session->request->take_over) {
        wait_ms = lock->ttl_ms + EXPIRY_SLACK_MS;
        session->request->say("waiting up to %s for the lease", duration_text(wait_ms).text);
    }
    return lease_keeper_take(session->plan, &session->around, &fleet_lock->self, wait_ms,
                             &fleet_lock->lease, err);
}

/* A folder with a note is some account's own, also when root names it with --state-dir. */
static enum lock_reach choose_reach(const struct fleet_lock *fleet_lock) {
    const struct session *session = &fleet_lock->session;
    if (!session_has_own_state_dir(session) &&
        !account_note_exists(fleet_lock_name(fleet_lock), fleet_lock_dir(fleet_lock)))
        return LOCK_FOR_FOLDER;
    if (machine_dir_is_writable()) return LOCK_FOR_MACHINE;
    session->request->warn(MACHINE_DIR " cannot be written to, so nothing keeps out other "
                                       "accounts; name a state folder that they share");
    return LOCK_FOR_FOLDER;
}

int fleet_lock_take_folder(struct fleet_lock *fleet_lock, enum lock_purpose purpose,
                           int64_t wait_ms, struct error *err) {
    if (state_dir_prepare(fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock), err) != 0)
        return -1;
    fleet_lock->reach = choose_reach(fleet_lock);
    if (file_lock_take(fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock), fleet_lock->reach,
                       &fleet_lock->self, purpose, wait_ms, &fleet_lock->lock, err) != 0) {
        return -1;
    }
    fleet_lock->self = *file_lock_self(fleet_lock->lock);
    return 0;
}

int fleet_lock_take(struct fleet_lock *fleet_lock, enum lock_purpose purpose, int64_t wait_ms,
                    struct error *err) {
    if (fleet_lock->session.is_salvaged) {
        *err = fleet_lock->session.plan_fault;
        return -1;
    }
    if (fleet_lock_take_folder(fleet_lock, purpose, wait_ms, err) != 0) return -1;
    return take_lease(fleet_lock, wait_ms, err);
}

void fleet_lock_release(struct fleet_lock *fleet_lock) {
    other_accounts_tell(fleet_lock);
    lease_keeper_release(fleet_lock->lease);
    file_lock_release(fleet_lock->lock);
    fleet_lock->lease = NULL;
    fleet_lock->lock = NULL;
}

void fleet_lock_close(struct fleet_lock *fleet_lock) {
    fleet_lock_release(fleet_lock);
    session_close(&fleet_lock->session);
    text_free(&fleet_lock->state_dir);
    text_free(&fleet_lock->stored_journal);
}

const char *fleet_lock_dir(const struct fleet_lock *fleet_lock) {
    return text_string(&fleet_lock->state_dir);
}

const char *fleet_lock_name(const struct fleet_lock *fleet_lock) {
    return fleet_lock->session.plan->name;
}
