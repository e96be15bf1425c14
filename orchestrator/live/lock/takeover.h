/* takeover.h: the mark that a take-over leaves beside the journal that it read, JOURNAL.taken.
 * A controller that shares no lease with its successor still stops when it sees the mark. */
#pragma once

#include "live/lock/holder.h"

/* Does nothing where the journal's folder cannot be written. */
void takeover_mark(const char *journal_path, const struct holder *successor);
void takeover_unmark(const char *journal_path);
/* Whether the journal is marked, and by whom: nobody, if the mark cannot be read. */
bool takeover_find(const char *journal_path, struct holder *successor);
/* Fails with ERROR_BUSY, naming the successor, when the journal is marked. */
int takeover_check(const char *journal_path, struct error *err);
