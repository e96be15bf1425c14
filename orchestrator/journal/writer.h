/* writer.h: a journal's file, for the one controller that holds the fleet's lock.
 * Every call blocks. It may be made from any thread, one call at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct journal_writer;

/* Creates path, and its folder if need be, holding these first records: they appear whole or not at
 * all. Whoever may write to the state folder may write to both. An existing file is refused. */
int journal_create(const char *path, const char *bytes, size_t length,
                   struct journal_writer **result, struct error *err);
/* Opens an existing journal to add to it, first trimming a torn last record. */
int journal_reopen(const char *path, struct journal_writer **result, struct error *err);
/* On 0 the bytes, which are whole lines, are on disk. On -1 the file is as it was before, and the
 * call may be repeated. */
int journal_append(struct journal_writer *writer, const char *bytes, size_t length,
                   struct error *err);
/* Writes the file anew, and sets *was_mended, if it has been removed, replaced, cut or added to
 * since the first call, which starts a spare copy. Fails if another controller has resumed it. */
int journal_mend(struct journal_writer *writer, bool *was_mended, struct error *err);
/* Accepts NULL. */
void journal_writer_close(struct journal_writer *writer);
