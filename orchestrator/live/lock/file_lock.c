#include "live/lock/file_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "live/clock.h"
#include "live/lock/machine_dir.h"
#include "live/lock/state_dir.h"

/* Asking who holds a lock takes it for an instant, so a taker is always this patient. */
enum { GRACE_MS = 250, RETRY_MS = 20, RECORD_BYTES_MAX = 4096 };

static const char fleet_suffix[] = ".lock";
static const char controller_suffix[] = ".controller";

struct lock_file {
    char *path; /* NULL: there is no such lock. */
    int (*open)(const char *path, int flags, struct error *err);
    int descriptor;
    bool is_ours; /* Locked by this process, and not merely by its lender. */
};

struct file_lock {
    struct holder self;
    char *plan_name;
    struct lock_file fleet;
    struct lock_file machine;
    struct lock_file controller;
};

static bool read_record(int descriptor, struct holder *holder) {
    char record[RECORD_BYTES_MAX] = {0};
    return pread(descriptor, record, sizeof record - 1, 0) > 0 && holder_decode(record, holder);
}

/* The name is a courtesy, so a full disk does not stand in the way of the lock itself. */
static void write_record(int descriptor, const struct holder *holder) {
    struct text record = {0};
    if (holder) holder_encode(holder, &record);
    if (ftruncate(descriptor, 0) == 0) {
        ssize_t written = pwrite(descriptor, text_string(&record), record.length, 0);
        (void)written;
    }
    text_free(&record);
}

/* The process that the kernel lists as holding the file's lock, or 0. */
static int64_t kernel_holder(int descriptor) {
    struct stat file;
    FILE *locks = fstat(descriptor, &file) == 0 ? fopen("/proc/locks", "re") : NULL;
    if (!locks) return 0;
    char wanted[64];
    text_format(wanted, sizeof wanted, " %02x:%02x:%ju ", major(file.st_dev), minor(file.st_dev),
                (uintmax_t)file.st_ino);
    int64_t pid = 0;
    for (char line[256]; pid == 0 && fgets(line, sizeof line, locks);) {
        char *found = strstr(line, wanted);
        if (!found || !strstr(line, "FLOCK") || strstr(line, "->")) continue;
        *found = '\0';
        const char *number = strrchr(line, ' ');
        if (number) pid = strtoll(number, NULL, 10);
    }
    (void)fclose(locks);
    return pid;
}

/* Only the program's name is shown: its arguments may hold secrets. */
static struct holder describe_process(int64_t pid) {
    struct holder holder = {.pid = pid};
    char path[64];
    text_format(path, sizeof path, "/proc/%" PRId64 "/comm", pid);
    struct text text = {0};
    struct error ignored;
    struct stat process;
    if (stat(path, &process) == 0 && file_read(path, RECORD_BYTES_MAX, &text, &ignored) == 0) {
        const char *name = text_string(&text);
        text_format(holder.command, sizeof holder.command, "%.*s", (int)strcspn(name, "\n"), name);
        text_clear(&text);
        account_name(process.st_uid, &text);
        text_format(holder.operator_name, sizeof holder.operator_name, "%s", text_string(&text));
    }
    text_free(&text);
    return holder;
}

/* A killed holder leaves its record behind, and flock(1) writes none: the kernel has the last word.
 */
static struct holder find_holder(int descriptor) {
    struct holder holder;
    int64_t pid = kernel_holder(descriptor);
    if (read_record(descriptor, &holder) && (pid <= 0 || pid == holder.pid)) return holder;
    return pid > 0 ? describe_process(pid) : (struct holder){0};
}

static int refuse_as_busy(const struct file_lock *lock, const struct holder *holder,
                          struct error *err) {
    struct text who = {0};
    holder_describe(holder, &who);
    error_set(err, ERROR_BUSY,
              "wait for it to end; `relight status PLAN` shows a run, and `pause` or `abort` "
              "steers it",
              "the fleet %s is locked by %s", lock->plan_name, text_string(&who));
    text_free(&who);
    return -1;
}

static bool is_still_in_place(const struct lock_file *file) {
    struct stat held;
    struct stat named;
    return fstat(file->descriptor, &held) == 0 && stat(file->path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

/* Each account signs it in turn. A false name misleads nobody, since the kernel's is checked. */
static int open_for_machine(const char *path, int flags, struct error *err) {
    return machine_dir_open(path, flags, DEFFILEMODE, err);
}

static int open_anew(struct lock_file *file, struct error *err) {
    if (file->descriptor >= 0) close(file->descriptor);
    file->is_ours = false;
    file->descriptor = file->open(file->path, O_RDWR, err);
    /* flock(1) under another account makes a file that we can lock but not sign. */
    if (file->descriptor < 0)
        file->descriptor = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return file->descriptor < 0 ? -1 : 0;
}

static int try_once(struct file_lock *lock, struct lock_file *file, struct error *err) {
    if ((file->descriptor < 0 || !is_still_in_place(file)) && open_anew(file, err) != 0) return -1;
    if (file->is_ours) return 0;
    if (flock(file->descriptor, LOCK_EX | LOCK_NB) == 0) {
        file->is_ours = true;
        write_record(file->descriptor, &lock->self);
        return 0;
    }
    if (errno == EBADF) {
        return error_set(err, ERROR_SYSTEM, "let this account write to it",
                         "cannot lock %s: on NFS that needs write access", file->path);
    }
    if (errno != EWOULDBLOCK) {
        return error_set(err, ERROR_SYSTEM, "put the state folder on a file system with flock(2)",
                         "cannot lock %s: %s", file->path, strerror(errno));
    }
    struct holder holder = find_holder(file->descriptor);
    if (file != &lock->controller && holder_encloses_us(&holder)) return 0;
    return refuse_as_busy(lock, &holder, err);
}

static int acquire(struct file_lock *lock, struct lock_file *file, int64_t deadline_ms,
                   struct error *err) {
    while (file->path && try_once(lock, file, err) != 0) {
        if (err->kind != ERROR_BUSY || clock_boot_ms() >= deadline_ms) return -1;
        (void)poll(NULL, 0, RETRY_MS);
    }
    return 0;
}

static void let_go(struct lock_file *file) {
    if (file->is_ours) {
        write_record(file->descriptor, NULL);
        /* Closing is not enough: a daemon that a lent command started may share the descriptor. */
        (void)flock(file->descriptor, LOCK_UN);
    }
    if (file->descriptor >= 0) close(file->descriptor);
    file->descriptor = -1;
    file->is_ours = false;
}

/* The site stays empty unless the lock proves that no other process from here can be acting. */
static void name_site(struct file_lock *lock) {
    struct text boot = {0};
    struct error ignored;
    struct stat file;
    if (lock->fleet.is_ours && fstat(lock->fleet.descriptor, &file) == 0 &&
        file_read("/proc/sys/kernel/random/boot_id", RECORD_BYTES_MAX, &boot, &ignored) == 0) {
        const char *id = text_string(&boot);
        text_format(lock->self.site, sizeof lock->self.site, "%.*s:%jx:%jx", (int)strcspn(id, "\n"),
                    id, (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    }
    text_free(&boot);
}

int file_lock_take(const char *state_dir, const char *plan_name, enum lock_reach reach,
                   const struct holder *self, enum lock_purpose purpose, int64_t wait_ms,
                   struct file_lock **result, struct error *err) {
    struct file_lock *lock = memory_new(1, sizeof *lock);
    *lock = (struct file_lock){
        .self = *self,
        .plan_name = memory_text(plan_name),
        .fleet = {state_dir_path(state_dir, plan_name, fleet_suffix), state_dir_open, -1, false},
        .machine = {reach == LOCK_FOR_MACHINE ? machine_dir_path(plan_name, fleet_suffix) : NULL,
                    open_for_machine, -1, false},
        .controller = {state_dir_path(state_dir, plan_name, controller_suffix), state_dir_open, -1,
                       false},
    };
    int64_t deadline_ms = clock_boot_ms() + ms_max(wait_ms, GRACE_MS);
    int status = acquire(lock, &lock->fleet, deadline_ms, err);
    if (status == 0) status = acquire(lock, &lock->machine, deadline_ms, err);
    /* A run that was detached inside an earlier `relight lock` may have outlived it. */
    if (status == 0 && (purpose == LOCK_TO_CONTROL || lock->fleet.is_ours)) {
        status = acquire(lock, &lock->controller, deadline_ms, err);
    }
    if (status != 0) {
        file_lock_release(lock);
        return -1;
    }
    if (purpose == LOCK_TO_LEND) let_go(&lock->controller);
    name_site(lock);
    *result = lock;
    return 0;
}

const struct holder *file_lock_self(const struct file_lock *lock) { return &lock->self; }

int file_lock_confirm(struct file_lock *lock, struct error *err) {
    int64_t deadline_ms = clock_boot_ms() + GRACE_MS;
    if (acquire(lock, &lock->fleet, deadline_ms, err) != 0) return -1;
    if (acquire(lock, &lock->machine, deadline_ms, err) != 0) return -1;
    return acquire(lock, &lock->controller, deadline_ms, err);
}

void file_lock_lend(const struct file_lock *lock) {
    if (lock->fleet.is_ours) (void)fcntl(lock->fleet.descriptor, F_SETFD, 0);
    if (lock->machine.is_ours) (void)fcntl(lock->machine.descriptor, F_SETFD, 0);
}

void file_lock_release(struct file_lock *lock) {
    if (!lock) return;
    let_go(&lock->controller);
    let_go(&lock->machine);
    let_go(&lock->fleet);
    free(lock->machine.path);
    free(lock->controller.path);
    free(lock->fleet.path);
    free(lock->plan_name);
    free(lock);
}

static bool is_held(const char *state_dir, const char *plan_name, const char *suffix,
                    struct holder *holder) {
    char *path = state_dir_path(state_dir, plan_name, suffix);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (descriptor < 0) return false;
    bool held = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (held) *holder = find_holder(descriptor);
    close(descriptor);
    return held;
}

enum lock_state file_lock_holder(const char *state_dir, const char *plan_name,
                                 struct holder *holder) {
    if (is_held(state_dir, plan_name, controller_suffix, holder)) return LOCK_IS_CONTROLLED;
    return is_held(state_dir, plan_name, fleet_suffix, holder) ? LOCK_IS_LENT : LOCK_IS_FREE;
}
