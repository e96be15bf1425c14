/* fleet_lock.h: a command's hold on a fleet: the state folder and its locks. */
#pragma once

#include "live/lock/file_lock.h"
#include "live/lock/lease_keeper.h"
#include "run/session.h"

/* A zeroed one is ready to be opened, and must not move afterwards. */
struct fleet_lock {
    struct session session;
    struct text state_dir;
    struct holder self;
    struct file_lock *lock;
    enum lock_reach reach;
    struct lease_keeper *lease; /* NULL when the plan has none, or with --without-lease. */
    struct text stored_journal; /* As the lease's store had it when it was taken. */
};

/* Loads the plan and finds its state folder. Close it whether or not this succeeds. */
int fleet_lock_open(struct fleet_lock *fleet_lock, const struct run_request *request,
                    const char *command, struct error *err);
/* The same, but a plan that does not load is refused only by fleet_lock_take. */
int fleet_lock_open_to_steer(struct fleet_lock *fleet_lock, const struct run_request *request,
                             const char *command, struct error *err);
/* Takes the file lock, waiting up to wait_ms, and then the lease. With --take-over it also waits
 * for a silent holder's lease to run out. */
int fleet_lock_take(struct fleet_lock *fleet_lock, enum lock_purpose purpose, int64_t wait_ms,
                    struct error *err);
/* Only the file lock, for one who writes to the state folder and leaves the fleet alone. */
int fleet_lock_take_folder(struct fleet_lock *fleet_lock, enum lock_purpose purpose,
                           int64_t wait_ms, struct error *err);
/* Lets go of both. Harmless when repeated. */
void fleet_lock_release(struct fleet_lock *fleet_lock);
void fleet_lock_close(struct fleet_lock *fleet_lock);

const char *fleet_lock_dir(const struct fleet_lock *fleet_lock);
const char *fleet_lock_name(const struct fleet_lock *fleet_lock);
