/* roster.h: what an authority lists and has lately listed, and whether a host's map agrees.
 * A change may take settle_ms to reach a host, so until then the old and the new are both right.
 * Pure: now_ms comes from the caller and never decreases. */
#pragma once

#include "base/units.h"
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

/* Why a right map need not hold a member that is listed. */
enum excuse {
    EXCUSE_NONE,
    EXCUSE_LIKELY, /* It counts only while under half of the members need it. */
    EXCUSE_CERTAIN,
};

/* One comparison of a host's map, which is taken from its reply. */
struct map_question {
    const struct reading *reading;
    struct reply_page *document;
    int64_t now_ms;
    /* The rest is for members, and may be zeroed. */
    struct amount may_lack; /* Beside the excused. */
    enum excuse (*excuse)(const void *context, struct span member);
    const void *context;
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

/* Only after a commit. */
typedef void roster_match_fn(struct roster *roster, const struct map_question *question,
                             struct map_match *match);
roster_match_fn roster_match_members;
/* A whole-number revision is right when it is no older than the authority's was settle_ms ago. */
roster_match_fn roster_match_revision;
/* JSON values are equal whatever their spacing and order of keys. */
roster_match_fn roster_match_value;
