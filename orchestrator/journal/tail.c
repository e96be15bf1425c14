#include "journal/tail.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "journal/fields.h"

enum { FIRST_WINDOW_BYTES = 8192 };

bool journal_line_is_torn(const char *line, size_t length, bool has_line_end) {
    /* After a power cut, a block that never reached the disk reads as zeros. */
    return !has_line_end || line[length - 1] != '}' || memchr(line, '\0', length);
}

/* Finds the last line that is not blank among the first `end` bytes. *torn_at is where it begins if
 * it is torn, and else 0; so a file's first line is never torn. */
static int find_last_line(int descriptor, off_t end, off_t *torn_at, struct journal_tail *tail) {
    for (off_t window = FIRST_WINDOW_BYTES;; window *= 4) {
        off_t from = end > window ? end - window : 0;
        size_t length = (size_t)(end - from);
        char *bytes = memory_new(length + 1, 1);
        ssize_t got = pread(descriptor, bytes, length, from);
        if (got < 0) {
            free(bytes);
            return -1;
        }
        length = (size_t)got;
        while (length > 0 && bytes[length - 1] && strchr(" \t\r\n", bytes[length - 1])) length--;
        const char *line_end = memrchr(bytes, '\n', length);
        bool is_found = line_end || from == 0;
        if (is_found) {
            size_t skipped = line_end ? (size_t)(line_end - bytes) + 1 : 0;
            bool has_line_end = memchr(bytes + length, '\n', (size_t)got - length);
            tail->start = from + (off_t)skipped;
            tail->end = from + (off_t)length;
            tail->last = record_parse(bytes + skipped, length - skipped);
            bool is_torn = !tail->last && length > 0 &&
                           journal_line_is_torn(bytes + skipped, length - skipped, has_line_end);
            *torn_at = is_torn ? from + (off_t)skipped : 0;
        }
        free(bytes);
        if (is_found) return 0;
    }
}

int journal_find_tail(int descriptor, struct journal_tail *tail) {
    struct stat status;
    off_t torn_at = 0;
    if (fstat(descriptor, &status) != 0) return -1;
    if (find_last_line(descriptor, status.st_size, &torn_at, tail) != 0) return -1;
    return torn_at == 0 ? 0 : find_last_line(descriptor, torn_at, &torn_at, tail);
}

int journal_step_back(int descriptor, struct journal_tail *tail) {
    off_t torn_at = 0;
    json_decref(tail->last);
    tail->last = NULL;
    return find_last_line(descriptor, tail->start, &torn_at, tail);
}
