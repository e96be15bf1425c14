/* past_run.h: what a new controller must know from a run's journal before it replays the facts. */
#pragma once

#include "journal/reader.h"
#include "journal/store.h"
#include "live/lock/custody.h"

/* A zeroed one is ready to be read into, and must not move afterwards. */
struct past_run {
    struct journal_reader *reader;
    const struct journal_header *header;
    struct journal_controller controller; /* The last. */
    const char **tunes;                   /* Those still in force, oldest first. */
    size_t tune_count;
    size_t tune_capacity;
    int64_t last_ms;
    struct run_ending ending;
    struct custody_book *custody; /* Optional, and borrowed: it follows the run. */
    struct arena arena;
};

/* Reads the file at path; or bytes, unless that is NULL, with path as their name. */
int past_run_read(struct past_run *past, const char *path, const struct text *bytes,
                  enum journal_rigour rigour, struct error *err);
/* The run's overrides, and then those of own that change anything, which end the tunes of the same
 * key. The list is the past's, and borrows from own. */
struct text_list past_run_override(struct past_run *past, struct text_list own);
void past_run_free(struct past_run *past);
