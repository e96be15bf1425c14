/* roster.h: what an authority lists and has lately listed, and whether a host's map agrees.
 * A change may take settle_ms to reach a host, so until then the old and the new are both right.
 * Pure: now_ms comes from the caller and never decreases. */
#pragma once

#include "model/observation.h"
#include "observe/reading.h"

struct roster;

struct map_match {
    enum verdict verdict;
    uint32_t held;
    uint32_t missing;
    uint32_t extra;
    int64_t progress;
    struct problem problem;
};

struct roster *roster_new(int64_t settle_ms);
void roster_free(struct roster *roster);

/* A listing is built by roster_begin and roster_add (a span_fn of the roster), and takes effect
 * only with roster_commit. That returns false, changing nothing, when the listing is empty. A
 * revision or a value is a listing of one; add those with roster_add_value. */
void roster_begin(struct roster *roster);
void roster_add(void *context, struct span name);
void roster_add_value(struct roster *roster, struct span value);
bool roster_commit(struct roster *roster, int64_t now_ms);
/* How many the authority listed last. */
uint32_t roster_size(const struct roster *roster);

/* Each takes the host's map from its reply. Only after a commit. */
typedef void roster_match_fn(struct roster *roster, const struct reading *reading,
                             struct reply_page *document, int64_t now_ms, struct map_match *match);
roster_match_fn roster_match_members;
/* A whole-number revision is right when it is no older than the authority's was settle_ms ago. */
roster_match_fn roster_match_revision;
/* JSON values are equal whatever their spacing and order of keys. */
roster_match_fn roster_match_value;
