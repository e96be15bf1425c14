#include "live/lock/takeover.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"

enum { MARK_BYTES_MAX = 4096 };

static char *mark_path(const char *journal_path) {
    struct text path = {0};
    text_add_format(&path, "%s.taken", journal_path);
    return text_take(&path);
}

void takeover_mark(const char *journal_path, const struct holder *successor) {
    char *path = mark_path(journal_path);
    struct text record = {0};
    struct error ignored;
    holder_encode(successor, &record);
    if (file_write_atomic(path, record.bytes, record.length, &ignored) == 0) file_share(path);
    text_free(&record);
    free(path);
}

void takeover_unmark(const char *journal_path) {
    char *path = mark_path(journal_path);
    (void)unlink(path);
    free(path);
}

bool takeover_find(const char *journal_path, struct holder *successor) {
    char *path = mark_path(journal_path);
    struct text record = {0};
    struct error ignored;
    bool is_marked = access(path, F_OK) == 0;
    *successor = (struct holder){0};
    if (is_marked && file_read(path, MARK_BYTES_MAX, &record, &ignored) == 0) {
        holder_decode(text_string(&record), successor);
    }
    text_free(&record);
    free(path);
    return is_marked;
}

int takeover_check(const char *journal_path, struct error *err) {
    struct holder successor;
    if (!takeover_find(journal_path, &successor)) return 0;
    struct text who = {0};
    holder_describe(&successor, &who);
    error_set(err, ERROR_BUSY,
              "steer it from there, or take it back with --take-over and that machine's journal",
              "the run was taken over by %s", text_string(&who));
    text_free(&who);
    return -1;
}
