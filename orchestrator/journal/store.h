/* store.h: where a plan's journals live: STATE_DIR/NAME.runs/RUN_ID.jsonl. */
#pragma once

#include "base/text.h"
#include "journal/journal.h"

/* Run ids, newest first. A zeroed list is empty. */
struct run_list {
    const char **ids;
    size_t count;
    size_t capacity;
    struct arena arena;
};

/* A missing folder gives an empty list. Free the list whether or not this succeeds. */
int store_list_runs(const char *state_dir, const char *plan_name, struct run_list *list,
                    struct error *err);
/* Puts a copy of the id in its place, unless it is there. */
void run_list_include(struct run_list *list, const char *id);
void run_list_free(struct run_list *list);

/* Such as 20201125-100700-000. It sorts after every id in earlier, even if the clock went back. */
struct short_text store_new_run_id(const struct run_list *earlier, int64_t time_ms);
void store_journal_path(struct text *out, const char *state_dir, const char *plan_name,
                        const char *run_id);

struct run_ending {
    bool has_ended; /* But for notes, its last record is run_ended. If not, it is live or it
                       crashed. */
    enum run_outcome outcome;
    bool is_unfinished; /* It has not ended, or was halted or interrupted. */
};

/* Reads only the end of the file. */
int store_read_ending(const char *path, struct run_ending *ending, struct error *err);
