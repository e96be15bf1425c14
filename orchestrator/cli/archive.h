/* archive.h: a plan's runs as `status`, `runs` and `report` see them. Nothing is locked or changed.
 */
#pragma once

#include "cli/command.h"
#include "journal/reader.h"
#include "journal/store.h"
#include "live/lock/file_lock.h"
#include "report/closing.h"
#include "run/session.h"

struct archive {
    const struct options *options;
    struct session session;
    struct text state_dir;
    struct run_list runs;
    enum lock_state lock;
    struct holder holder;
};

/* The archive must not move afterwards. Close it whether or not this succeeds. */
int archive_open(struct archive *archive, const struct options *options, struct error *err);
/* The run that --run names, by its id or the start of it; else the latest. */
int archive_choose(const struct archive *archive, const char **run_id, struct error *err);
/* Call before a read, so that a run which ends in between is not taken for a crashed one. */
void archive_look_at_lock(struct archive *archive);
/* The caller reads and frees it. */
struct journal_reader *archive_reader(const struct archive *archive, const char *run_id,
                                      struct journal_visitor visitor);
/* The first read, which warns of damaged lines that it passed over. */
int archive_read(struct journal_reader *reader, struct error *err);
/* Whether a controller is at work on this run. */
bool archive_is_live(const struct archive *archive, const struct progress *progress);
/* "running", "paused", "crashed" or the run's outcome. */
const char *archive_state(const struct archive *archive, const struct progress *progress);
void archive_close(struct archive *archive);
