/* site.h: the words that the fleets of a site have for each other. Fleets go by their index, in an
 * order in which each comes after its needs. */
#pragma once

#include "model/keys.h"

enum { FLEETS_MAX = 256 };

struct fleet_need {
    uint32_t fleet;
    bool is_whole;        /* All the hosts that the run can bring back, and at least the floors. */
    struct amount amount; /* Otherwise: this many must serve. */
};

struct need_list LIST_OF(struct fleet_need);

/* How a fleet serves, by an engine's readings. */
struct service {
    bool is_known; /* If not, the next three mean nothing. */
    uint32_t serving, hosts;
    bool meets_floors; /* And every quorum. */
    bool is_disturbed; /* A run has hosts of it in flight. */
};

/* What a site tells the run of one of its fleets. */
struct site_word {
    const char *hold; /* Why nothing new may start, or NULL. */
    bool is_final;    /* The hold will not end, so the run is to halt. */
    /* The fleets that move under one pressure with it, itself among them; and its place there. */
    uint32_t sharers, rank;
    /* By guard, or NULL: the lowest limit that any fleet gives that pressure. It outlives the run.
     */
    const double *limits;
};
