#include "live/lock/machine_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool machine_dir_is_writable(void) { return access(MACHINE_DIR, W_OK | X_OK) == 0; }

char *machine_dir_path(const char *plan_name, const char *suffix) {
    struct text path = {0};
    text_add_format(&path, MACHINE_DIR "/relight.%s%s", plan_name, suffix);
    return text_take(&path);
}

int machine_dir_open(const char *path, int flags, mode_t mode, struct error *err) {
    flags |= O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int descriptor = -1;
    if ((flags & O_ACCMODE) != O_RDONLY) descriptor = open(path, flags | O_CREAT | O_EXCL, mode);
    if (descriptor >= 0) (void)fchmod(descriptor, mode);
    if (descriptor < 0) descriptor = open(path, flags);
    struct stat file;
    bool is_open = descriptor >= 0 && fstat(descriptor, &file) == 0;
    if (is_open && S_ISREG(file.st_mode) && file.st_nlink <= 1) return descriptor;
    error_set(err, ERROR_SYSTEM, "remove it, or name a state folder that all operators share",
              "cannot open %s: %s", path, is_open ? "it is not a plain file" : strerror(errno));
    if (descriptor >= 0) close(descriptor);
    return -1;
}
