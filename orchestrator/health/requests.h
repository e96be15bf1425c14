/* requests.h: what a host's counts of real requests say of it, allowing for chance. Pure. */
#pragma once

#include "model/observation.h"

/* Fewer requests than this tell nothing. */
enum { TELLING_REQUESTS = 20 };

struct requests {
    double total, failed;
};

/* What has been counted between two readings of counters that may start again from 0. */
struct requests requests_between(struct request_counts before, struct request_counts after);
/* Adds to a host's latest few dozen requests, in which older ones count for less and less. */
void requests_add_recent(struct requests *recent, struct requests more);
/* Whether so many of those fail, or so few, that it is a witness for or against the host. */
bool requests_mostly_fail(struct requests recent);
bool requests_mostly_pass(struct requests recent);

enum rise {
    RISE_NONE,
    RISE_UNCLEAR,
    RISE_LIKELY, /* More than chance would give in twenty tries, */
    RISE_SURE,   /* or in a million. */
};

/* Whether a share of failures is above both of the others by more than margin (0 to 1). One of the
 * two with too few requests is left out, unless it is the peers' and they fail too. */
enum rise requests_rise(struct requests now, struct requests before, struct requests peers,
                        double margin);
double requests_failed_percent(struct requests requests);
