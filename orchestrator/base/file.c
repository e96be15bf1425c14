#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

enum { TEMPORARY_NAME_TRIES = 100, MEGABYTE = 1 << 20 };

static const char *remedy_for(int cause) {
    switch (cause) {
    case ENOENT:
    case ENOTDIR: return "check the path";
    case EISDIR: return "name a file, not a folder";
    case ENOSPC:
    case EDQUOT: return "free some space on that disk";
    default: return "check the path and its permissions";
    }
}

static int refused(struct error *err, enum error_kind kind, const char *action, const char *path) {
    int cause = errno;
    return error_set(err, kind, remedy_for(cause), "cannot %s %s: %s", action, path,
                     strerror(cause));
}

static int too_large(const char *path, size_t max_bytes, struct error *err) {
    bool in_megabytes = max_bytes % MEGABYTE == 0;
    return error_set(err, ERROR_INPUT, "check that this is the right file",
                     "%s is larger than the limit of %zu %s", path,
                     in_megabytes ? max_bytes / MEGABYTE : max_bytes,
                     in_megabytes ? "MB" : "bytes");
}

static int read_rest(int descriptor, const char *path, size_t max_bytes, struct text *out,
                     struct error *err) {
    char chunk[16384];
    for (size_t total = 0;;) {
        ssize_t count = read(descriptor, chunk, sizeof chunk);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return refused(err, ERROR_INPUT, "read", path);
        total += (size_t)count;
        if (total > max_bytes) return too_large(path, max_bytes, err);
        text_add_bytes(out, chunk, (size_t)count);
        if (count == 0) return 0;
    }
}

int file_read(const char *path, size_t max_bytes, struct text *out, struct error *err) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return refused(err, ERROR_INPUT, "read", path);
    struct stat status;
    bool is_too_large = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                        (uintmax_t)status.st_size > max_bytes;
    int rc = is_too_large ? too_large(path, max_bytes, err)
                          : read_rest(descriptor, path, max_bytes, out, err);
    close(descriptor);
    return rc;
}

int file_read_text(const char *path, size_t max_bytes, struct text *out, struct error *err) {
    struct text content = {0};
    int rc = file_read(path, max_bytes, &content, err);
    if (rc == 0) rc = file_decode(path, &content, err);
    if (rc == 0) text_add_bytes(out, content.bytes, content.length);
    text_free(&content);
    return rc;
}

bool file_write_all(int descriptor, const char *bytes, size_t length) {
    while (length > 0) {
        ssize_t count = write(descriptor, bytes, length);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return false;
        bytes += count;
        length -= (size_t)count;
    }
    return true;
}

/* Not mkstemp, whose files ignore the umask. */
static int create_beside(const char *path, mode_t mode, struct text *name) {
    for (int attempt = 0; attempt < TEMPORARY_NAME_TRIES; attempt++) {
        text_clear(name);
        text_add_format(name, "%s.%d-%d~", path, (int)getpid(), attempt);
        int descriptor = open(name->bytes, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor >= 0 || errno != EEXIST) return descriptor;
    }
    return -1;
}

static bool copy_access(int descriptor, const struct stat *old) {
    /* Only root may give a file away; others keep at least the group, if they belong to it. */
    if (fchown(descriptor, old->st_uid, old->st_gid) != 0 &&
        fchown(descriptor, (uid_t)-1, old->st_gid) != 0 && errno == EIO)
        return false;
    return fchmod(descriptor, old->st_mode & 07777) == 0;
}

static bool sync_folder_of(const char *path) {
    char *copy = memory_text(path);
    int descriptor = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    if (descriptor < 0) return errno == EACCES;
    bool is_synced = fsync(descriptor) == 0 || errno == EINVAL;
    close(descriptor);
    return is_synced;
}

static int replace(const char *path, const char *bytes, size_t length, struct error *err) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return error_set(err, ERROR_INPUT, "name an ordinary file",
                         "cannot write %s: it is not a file", path);
    struct text temporary = {0};
    int descriptor = create_beside(path, exists ? 0600 : 0666, &temporary);
    bool is_written = descriptor >= 0 && (!exists || copy_access(descriptor, &old)) &&
                      file_write_all(descriptor, bytes, length) && fsync(descriptor) == 0 &&
                      rename(text_string(&temporary), path) == 0 && sync_folder_of(path);
    int rc = is_written ? 0 : refused(err, ERROR_SYSTEM, "write", path);
    if (descriptor >= 0) close(descriptor);
    if (descriptor >= 0 && !is_written) unlink(text_string(&temporary));
    text_free(&temporary);
    return rc;
}

int file_write_atomic(const char *path, const char *bytes, size_t length, struct error *err) {
    /* A symbolic link stays a link: what it points to is replaced. */
    char *target = realpath(path, NULL);
    int rc = replace(target ? target : path, bytes, length, err);
    free(target);
    return rc;
}

static bool ensure_folder(const char *path) {
    if (mkdir(path, 0777) == 0) return sync_folder_of(path);
    int cause = errno;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) return true;
    errno = cause == EEXIST ? ENOTDIR : cause;
    return false;
}

int folder_create(const char *path, struct error *err) {
    char *partial = memory_text(path);
    size_t length = 0;
    int rc = 0;
    do {
        length += strspn(path + length, "/");
        length += strcspn(path + length, "/");
        partial[length] = '\0';
        if (!ensure_folder(partial)) rc = refused(err, ERROR_SYSTEM, "create the folder", path);
        partial[length] = path[length];
    } while (rc == 0 && path[length]);
    free(partial);
    return rc;
}

static mode_t shared_mode(mode_t folder, mode_t entry) {
    if (S_ISDIR(entry)) return (folder & (S_ISGID | S_IRWXG)) | S_IRWXU;
    return (folder & (S_IRGRP | S_IWGRP)) | S_IRUSR | S_IWUSR;
}

void file_share(const char *path) {
    char *copy = memory_text(path);
    struct stat folder;
    struct stat entry;
    if (stat(dirname(copy), &folder) == 0 && lstat(path, &entry) == 0 && !S_ISLNK(entry.st_mode) &&
        entry.st_uid == geteuid()) {
        mode_t mode = shared_mode(folder.st_mode, entry.st_mode);
        /* What root leaves in an account's own folder must stay usable by that account. */
        uid_t owner = geteuid() == 0 ? folder.st_uid : (uid_t)-1;
        /* Where the folder's group is not ours to give, our own gets nothing. */
        if (lchown(path, owner, folder.st_gid) != 0) mode &= ~(mode_t)S_IRWXG;
        /* A file system without modes has its own say on access. */
        int status = fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW);
        (void)status;
    }
    free(copy);
}

bool file_is_regular(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool file_is_same(const char *left, const char *right) {
    struct stat one;
    struct stat other;
    return stat(left, &one) == 0 && stat(right, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}
