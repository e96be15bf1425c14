/* file_lock.h: one controller a fleet, among all who share a state folder.
 * The lock is flock(2) on NAME.lock, whose content names the holder. A run also locks
 * NAME.controller, so that two runs inside one `relight lock` cannot both go ahead. */
#pragma once

#include "live/lock/holder.h"

enum lock_purpose { LOCK_TO_CONTROL, LOCK_TO_LEND };

enum lock_reach {
    LOCK_FOR_FOLDER,
    LOCK_FOR_MACHINE, /* Also among accounts that each have a state folder of their own. */
};

struct file_lock;

/* Waits up to wait_ms, then fails with ERROR_BUSY, naming the holder. Inside a `relight lock` for
 * this fleet it succeeds without taking the lock again. The caller releases *result. */
int file_lock_take(const char *state_dir, const char *plan_name, enum lock_reach reach,
                   const struct holder *self, enum lock_purpose purpose, int64_t wait_ms,
                   struct file_lock **result, struct error *err);
/* Fails when the lock has passed to another: its file was removed, or the lender has gone. In both
 * cases it first tries to take the lock anew. */
int file_lock_confirm(struct file_lock *lock, struct error *err);
/* The holder that was given to file_lock_take, with its site filled in. */
const struct holder *file_lock_self(const struct file_lock *lock);
/* In a child, before exec: keeps the fleet locked for as long as the child lives, even if this
 * process is killed. file_lock_release still ends it. */
void file_lock_lend(const struct file_lock *lock);
/* Accepts NULL. */
void file_lock_release(struct file_lock *lock);

enum lock_state {
    LOCK_IS_FREE,
    LOCK_IS_LENT,       /* To `relight lock`, flock(1) or the like, with no run inside. */
    LOCK_IS_CONTROLLED, /* A run is alive. */
};

/* Creates nothing and turns nobody away. Fills *holder unless the lock is free. */
enum lock_state file_lock_holder(const char *state_dir, const char *plan_name,
                                 struct holder *holder);
