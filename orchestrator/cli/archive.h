/* archive.h: a plan's runs as `status`, `runs` and `report` see them. Nothing is locked or changed.
 */
#pragma once

#include "cli/command.h"
#include "journal/reader.h"
#include "journal/store.h"
#include "live/lock/file_lock.h"
#include "report/closing.h"
#include "run/distant_run.h"
#include "run/session.h"

struct archive {
    const struct options *options;
    struct session session;
    struct text state_dir;
    struct run_list runs;
    enum lock_state lock;
    struct holder holder;
    struct distant_run distant; /* Among the runs, if there is one. */
};

/* The archive must not move afterwards. Close it whether or not this succeeds. */
int archive_open(struct archive *archive, const struct options *options, struct error *err);
/* The run that --run names, by its id or the start of it; else the latest. */
int archive_choose(const struct archive *archive, const char **run_id, struct error *err);
/* The caller reads and frees it. */
struct journal_reader *archive_reader(const struct archive *archive, const char *run_id,
                                      struct journal_visitor visitor);
/* The first read, which warns of damaged lines that it passed over. */
int archive_read(const struct archive *archive, const char *run_id, struct journal_reader *reader,
                 struct error *err);
/* A later read, of what a live run has added. */
int archive_follow(struct archive *archive, struct journal_reader *reader, struct error *err);
/* Whether the run is read from the lease's store, and not from the state folder. */
bool archive_is_distant(const struct archive *archive, const char *run_id);
/* The moment that progress tells of: now, unless nobody is at work on it or there is no news. */
int64_t archive_moment_ms(const struct archive *archive, const struct progress *progress);
/* Whether a controller is at work on this run. */
bool archive_is_live(const struct archive *archive, const struct progress *progress);
/* "running", "paused", "crashed" or the run's outcome. */
const char *archive_state(const struct archive *archive, const struct progress *progress);
void archive_close(struct archive *archive);
