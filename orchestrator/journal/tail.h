/* tail.h: finds where a journal's whole records end, for the reader and the writer alike. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

/* Whether a last line that does not parse was cut short by a crash or a full disk. If not, it is
 * damaged, and what it recorded may have been acted on. line has no white space at its end. */
bool journal_line_is_torn(const char *line, size_t length, bool has_line_end);

struct journal_tail {
    off_t start;  /* Of the last line that is kept. */
    off_t end;    /* Just past the last line that is kept, before its line end. */
    json_t *last; /* That line's record, which the caller releases; NULL when it is damaged. */
};

/* Returns -1 with errno set. */
int journal_find_tail(int descriptor, struct journal_tail *tail);
/* Moves a tail whose start is not 0 to the line before. Returns -1 with errno set. */
int journal_step_back(int descriptor, struct journal_tail *tail);
