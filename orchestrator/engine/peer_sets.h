/* peer_sets.h: the hosts of a cell that are linked by the backends that they share. Backends with
 * no host in common may depend on different things, so a host is compared only with its own set. */
#pragma once

#include "engine/host_run.h"

/* Whom a restarted host is compared with: the first kind that gets requests in its set. The later
 * ones may have faults of their own, or the same bad build, and so excuse too much. */
enum peer_kind {
    PEERS_UNTOUCHED_AND_WELL,
    PEERS_CLEARED,
    PEERS_UNTOUCHED,
    PEERS_DONE,
    PEER_KIND_COUNT,
};

/* The real requests of a set's hosts. */
struct peer_clients {
    struct requests round[PEER_KIND_COUNT];
    double passed_by[PEER_KIND_COUNT]; /* The requests of others since that kind last had one. */
    struct requests peers;             /* All along, of whichever were the peers to judge by. */
    double peers_failing;              /* Their share of failures in the last round. */
    struct requests before_run;        /* Of the hosts that it has taken on, as they were. */
    struct requests recent_peers;
};

struct peer_set {
    uint32_t size;
    uint32_t count[TALLY_COUNT];
    struct peer_clients clients;
    struct peer_set *next; /* In its cell. */
};

struct engine;

/* Each cell begins as one set. Parts them, once the balancer has shown each host's backends.
 * Returns whether this was that time. */
bool peer_sets_part(struct engine *engine);
