#include "live/lock/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

static const char access_remedy[] =
    "give this account write access (to share the folder: chgrp -R GROUP, chmod -R g+rwX), or "
    "choose the folder that your team uses with --state-dir";

int state_dir_prepare(const char *folder, struct error *err) {
    if (folder_create(folder, err) != 0) return error_remedy(err, "%s", access_remedy);
    if (access(folder, W_OK | X_OK) == 0) return 0;
    return error_set(err, ERROR_SYSTEM, access_remedy, "cannot write to the state folder %s: %s",
                     folder, strerror(errno));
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
