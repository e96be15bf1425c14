/* recorder.h: puts a run's records on disk, and in its mirrors, without ever stalling the loop.
 * Records that are added while one sync is under way share the next. */
#pragma once

#include <uv.h>

#include "journal/writer.h"
#include "live/lock/lease_keeper.h"

struct recorder_setup {
    uv_loop_t *loop;
    struct journal_writer *journal; /* The recorder closes both. */
    struct journal_writer *mirror;  /* May be NULL. */
    const char *mirror_path;
    struct lease_keeper *lease;       /* May be NULL. */
    size_t lease_length;              /* How much of the journal the lease's store has, */
    const struct text *lease_backlog; /* and the rest of what the file holds so far. */
    /* From the loop: more has become safe; or, with a problem, nothing more ever will. */
    void (*progressed)(void *context, const char *problem);
    void (*notice)(void *context, const char *text); /* From the loop too. */
    void *context;
};

struct recorder;

struct recorder *recorder_new(const struct recorder_setup *setup);
/* Takes whole lines. */
void recorder_add(struct recorder *recorder, const struct text *records);
/* Counts of bytes: what was added before a call of the first is safe once the second reaches it. */
uint64_t recorder_added(const struct recorder *recorder);
uint64_t recorder_safe(const struct recorder *recorder);
/* Writes what is left to the files, and runs the loop until no call is outstanding. Accepts NULL.
 */
void recorder_free(struct recorder *recorder);
