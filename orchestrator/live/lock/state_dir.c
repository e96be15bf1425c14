#include "live/lock/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/magic.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static const char access_remedy[] =
    "give this account write access (to share the folder: chgrp -R GROUP, chmod -R g+rwX), or "
    "choose the folder that your team uses with --state-dir";

static bool is_in_group(uid_t uid, gid_t group) {
    const struct passwd *account = getpwuid(uid);
    if (!account) return false;
    int count = 0;
    (void)getgrouplist(account->pw_name, account->pw_gid, NULL, &count);
    gid_t *groups = memory_new((size_t)count, sizeof *groups);
    int filled = getgrouplist(account->pw_name, account->pw_gid, groups, &count);
    bool is_found = false;
    for (int i = 0; i < filled; i++) is_found = is_found || groups[i] == group;
    free(groups);
    return is_found;
}

/* Only a member can give a file the group, unless the folder hands it to every new one. */
static bool is_outsiders(const struct stat *entry, const struct stat *folder) {
    if (entry->st_uid == 0 || entry->st_uid == geteuid() || entry->st_uid == folder->st_uid)
        return false;
    if (entry->st_gid == folder->st_gid && !(folder->st_mode & S_ISGID)) return false;
    return !is_in_group(entry->st_uid, folder->st_gid);
}

static int check_owners(const char *folder, const char *plan_name, struct error *err) {
    static const char *const suffixes[] = {".runs", ".custody", ".log"};
    struct stat home;
    if (stat(folder, &home) != 0 || !(home.st_mode & S_IWOTH)) return 0;
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(suffixes); i++) {
        char *path = state_dir_path(folder, plan_name, suffixes[i]);
        struct stat entry;
        if (lstat(path, &entry) == 0 && is_outsiders(&entry, &home)) {
            status = error_set(err, ERROR_SYSTEM,
                               "if that is an operator, put all of them in the folder's group, and "
                               "chmod 2770 it; if not, remove the file",
                               "anyone may write to the state folder, and %s belongs to uid %u, "
                               "which is not in its group",
                               path, (unsigned)entry.st_uid);
        }
        free(path);
    }
    return status;
}

int state_dir_prepare(const char *folder, const char *plan_name, struct error *err) {
    if (folder_create(folder, err) != 0) return error_remedy(err, "%s", access_remedy);
    if (access(folder, W_OK | X_OK) == 0) return check_owners(folder, plan_name, err);
    return error_set(err, ERROR_SYSTEM, access_remedy, "cannot write to the state folder %s: %s",
                     folder, strerror(errno));
}

bool state_dir_is_on_nfs(const char *folder) {
    struct statfs system;
    return statfs(folder, &system) == 0 && system.f_type == NFS_SUPER_MAGIC;
}

char *state_dir_path(const char *folder, const char *plan_name, const char *suffix) {
    struct text path = {0};
    text_add_format(&path, "%s/%s%s", folder, plan_name, suffix);
    return text_take(&path);
}

int state_dir_open(const char *path, int flags, struct error *err) {
    flags |= O_CLOEXEC | O_NOFOLLOW;
    /* O_CREAT on another account's file is refused in a sticky folder, so try without it. */
    int descriptor = open(path, flags);
    if (descriptor < 0 && errno == ENOENT) descriptor = open(path, flags | O_CREAT, 0600);
    if (descriptor < 0) {
        return error_set(err, ERROR_SYSTEM, access_remedy, "cannot open %s: %s", path,
                         strerror(errno));
    }
    file_share(path);
    return descriptor;
}
