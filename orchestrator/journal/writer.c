#include "journal/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "journal/records.h"
#include "journal/tail.h"

enum { COPY_BLOCK_BYTES = 1 << 16 };

struct journal_writer {
    char *path;
    int descriptor;    /* Appends, so that any cut by another leaves the file too short. */
    int spare;         /* A copy that has no name, so that nobody can edit it; or -1. */
    off_t length;      /* Of what is known to be on disk. */
    bool has_leftover; /* Part of a failed write may lie past length. */
};

static int refuse(const char *verb, const char *path, struct error *err) {
    const char *remedy = errno == ENOSPC || errno == EDQUOT || errno == EFBIG
                             ? "make room on that disk"
                             : "check that you may write to the state folder and its journals";
    return error_set(err, ERROR_SYSTEM, remedy, "cannot %s %s: %s", verb, path, strerror(errno));
}

static struct journal_writer *writer_new(const char *path, int descriptor) {
    struct journal_writer *writer = memory_new(1, sizeof *writer);
    writer->path = memory_text(path);
    writer->descriptor = descriptor;
    writer->spare = -1;
    return writer;
}

static char *folder_of(const char *path) {
    char *copy = memory_text(path);
    char *folder = memory_text(dirname(copy));
    free(copy);
    return folder;
}

static int sync_folder(const char *folder) {
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return -1;
    int rc = fsync(descriptor) == 0 || errno == EINVAL ? 0 : -1;
    close(descriptor);
    return rc;
}

static int ensure_folder(const char *folder) {
    bool is_new = mkdir(folder, S_IRWXU) == 0;
    if (!is_new && errno != EEXIST) return -1;
    file_share(folder);
    if (!is_new) return 0;
    char *parent = folder_of(folder);
    int rc = sync_folder(parent);
    free(parent);
    return rc;
}

/* Opens a new file in folder, under a name that is no run's. Returns its descriptor, or -1. */
static int open_draft(const char *folder, int flags, struct text *name) {
    text_add_format(name, "%s/.draft-XXXXXX", folder);
    return ensure_folder(folder) == 0 ? mkostemp(name->bytes, flags | O_CLOEXEC) : -1;
}

int journal_create(const char *path, const char *bytes, size_t length,
                   struct journal_writer **result, struct error *err) {
    char *folder = folder_of(path);
    struct text draft = {0};
    struct journal_writer *writer = writer_new(path, open_draft(folder, O_APPEND, &draft));
    int rc = -1;
    if (writer->descriptor < 0) {
        refuse("create a journal in", folder, err);
        goto out;
    }
    file_share(draft.bytes);
    if (journal_append(writer, bytes, length, err) != 0) goto out;
    /* The fleet's lock keeps others from creating it between the look and the rename. */
    bool exists = access(path, F_OK) == 0;
    if (exists) errno = EEXIST;
    if (exists || rename(draft.bytes, path) != 0 || sync_folder(folder) != 0) {
        refuse("create", path, err);
        goto out;
    }
    *result = writer;
    writer = NULL;
    rc = 0;
out:
    if (writer && writer->descriptor >= 0) unlink(draft.bytes);
    journal_writer_close(writer);
    text_free(&draft);
    free(folder);
    return rc;
}

int journal_reopen(const char *path, struct journal_writer **result, struct error *err) {
    struct journal_writer *writer = writer_new(path, open(path, O_RDWR | O_APPEND | O_CLOEXEC));
    struct journal_tail tail = {0};
    int rc = 0;
    if (writer->descriptor < 0 || journal_find_tail(writer->descriptor, &tail) != 0) {
        rc = refuse("open", path, err);
    } else {
        json_decref(tail.last);
        file_share(path);
        writer->length = tail.end;
        writer->has_leftover = true;
        rc = journal_append(writer, "\n", 1, err);
    }
    if (rc == 0) {
        *result = writer;
    } else {
        journal_writer_close(writer);
    }
    return rc;
}

static int write_at(int descriptor, const char *bytes, size_t length, off_t offset) {
    while (length > 0) {
        ssize_t written = pwrite(descriptor, bytes, length, offset);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return -1;
        bytes += written;
        length -= (size_t)written;
        offset += written;
    }
    return 0;
}

int journal_append(struct journal_writer *writer, const char *bytes, size_t length,
                   struct error *err) {
    int descriptor = writer->descriptor;
    if ((!writer->has_leftover || ftruncate(descriptor, writer->length) == 0) &&
        (writer->spare < 0 || write_at(writer->spare, bytes, length, writer->length) == 0) &&
        file_write_all(descriptor, bytes, length) && fdatasync(descriptor) == 0) {
        writer->length += (off_t)length;
        writer->has_leftover = false;
        return 0;
    }
    refuse("write to", writer->path, err);
    writer->has_leftover = ftruncate(descriptor, writer->length) != 0;
    return -1;
}

static bool copy_start(int from, int to, off_t length) {
    char block[COPY_BLOCK_BYTES];
    for (off_t done = 0; done < length;) {
        size_t wanted = length - done < COPY_BLOCK_BYTES ? (size_t)(length - done) : sizeof block;
        ssize_t count = pread(from, block, wanted, done);
        if (count == 0) errno = ENODATA;
        if (count <= 0 || !file_write_all(to, block, (size_t)count)) return false;
        done += count;
    }
    return true;
}

static int make_spare(struct journal_writer *writer, struct error *err) {
    char *folder = folder_of(writer->path);
    struct text name = {0};
    int spare = open_draft(folder, 0, &name);
    int rc = 0;
    if (spare >= 0 && unlink(name.bytes) == 0 &&
        copy_start(writer->descriptor, spare, writer->length)) {
        writer->spare = spare;
    } else {
        rc = refuse("keep a copy of", writer->path, err);
        if (spare >= 0) close(spare);
    }
    text_free(&name);
    free(folder);
    return rc;
}

static bool is_intact(const struct journal_writer *writer) {
    struct stat held;
    struct stat named;
    return fstat(writer->descriptor, &held) == 0 && stat(writer->path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino &&
           held.st_size == writer->length;
}

/* Closes the descriptor, which may be -1. */
static size_t count_resumes(int descriptor) {
    FILE *stream = fdopen(descriptor, "r");
    if (!stream) return 0;
    char *line = NULL;
    size_t capacity = 0;
    size_t count = 0;
    for (fseeko(stream, 0, SEEK_SET); getline(&line, &capacity, stream) > 0;)
        count += strstr(line, "\"event\":\"" EVENT_RUN_RESUMED "\"") != NULL;
    free(line);
    fclose(stream);
    return count;
}

/* As when the lock was removed, or does not reach every machine that shares the folder. */
static bool has_successor(const struct journal_writer *writer) {
    return count_resumes(open(writer->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) >
           count_resumes(fcntl(writer->spare, F_DUPFD_CLOEXEC, 0));
}

static int write_anew(struct journal_writer *writer, struct error *err) {
    char *folder = folder_of(writer->path);
    struct text name = {0};
    int draft = open_draft(folder, O_APPEND, &name);
    int rc = 0;
    if (draft >= 0) file_share(name.bytes);
    if (draft >= 0 && copy_start(writer->spare, draft, writer->length) && fdatasync(draft) == 0 &&
        rename(name.bytes, writer->path) == 0 && sync_folder(folder) == 0) {
        close(writer->descriptor);
        writer->descriptor = draft;
    } else {
        rc = refuse("restore the changed or removed journal", writer->path, err);
        if (draft >= 0) unlink(name.bytes);
        if (draft >= 0) close(draft);
    }
    text_free(&name);
    free(folder);
    return rc;
}

int journal_mend(struct journal_writer *writer, bool *was_mended, struct error *err) {
    if (writer->spare < 0 && make_spare(writer, err) != 0) return -1;
    if (is_intact(writer)) return 0;
    if (has_successor(writer)) {
        return error_set(err, ERROR_BUSY, "steer the run from there",
                         "another controller has resumed the run in %s", writer->path);
    }
    *was_mended = true;
    return write_anew(writer, err);
}

void journal_writer_close(struct journal_writer *writer) {
    if (!writer) return;
    if (writer->descriptor >= 0) close(writer->descriptor);
    if (writer->spare >= 0) close(writer->spare);
    free(writer->path);
    free(writer);
}
