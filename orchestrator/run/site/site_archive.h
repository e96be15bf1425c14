/* site_archive.h: reads one run of a site: its own journal, and its fleets'. Nothing is locked. */
#pragma once

#include "journal/reader.h"
#include "journal/site_log.h"
#include "model/site.h"

/* Gives the visitor for the journal of one of the log's fleets. */
typedef struct journal_visitor fleet_visitor_fn(void *context, size_t fleet);

/* Set the first two, and zero the rest. */
struct site_archive {
    fleet_visitor_fn *visitor_for;
    void *context;
    struct site_log log;
    struct journal_reader *readers[FLEETS_MAX]; /* NULL for a fleet that has no journal. */
};

/* Call it again to follow a live run. A fleet's journal that cannot be read is passed over. */
int site_archive_read(struct site_archive *archive, const char *path, struct error *err);
/* Only the fleets' journals, for a caller that has the site's log already. */
void site_archive_read_fleets(struct site_archive *archive, const struct site_log *log);
/* Free first whatever the visitors have filled. */
void site_archive_free(struct site_archive *archive);
