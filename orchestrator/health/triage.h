/* triage.h: what one survey makes of a fleet, by the rules that a run judges it by. It takes each
 * host to stay as it was seen, which a run waits to find out. Pure. */
#pragma once

#include "health/condition.h"
#include "model/cluster.h"
#include "model/run.h"

/* What `recover` would do with a host. */
enum next_step {
    NEXT_NOTHING,
    NEXT_START,
    NEXT_RESTART,
    NEXT_WAIT,
    NEXT_PUT_BACK,
    NEXT_AWAIT_WITNESS,
    NEXT_SKIP,
    NEXT_REFUSE,
    NEXT_AWAIT_POSITION,
    NEXT_STEP_COUNT,
};

/* What the other hosts say about one's trouble. Zeroed: nothing. */
struct peer_signs {
    bool answer;                  /* So that its silence is not ours. */
    bool turn_us_away;            /* Most that carry traffic do, so a probe is at fault. */
    bool lack_quorum;             /* None of its cell is well, and no more than half of it runs. */
    uint32_t seen, well, stopped; /* Of its cell. */
};

struct triage_host {
    const struct host_look *look;   /* NULL if it was not looked at. */
    const struct server_view *view; /* NULL if no balancer was read. */
    unsigned witnesses;             /* Those that neither of the two can show. */
    /* The findings, for a host that was looked at and is not retired. */
    struct condition condition;
    struct peer_signs peers;
    enum next_step next_step;
};

/* hosts is by host_id. Of the setup it reads the fleet, the selection, custody and floors. */
void triage_fleet(const struct run_setup *setup, struct triage_host *hosts);
/* After that, for a cluster, whose groups tell better than cells who lacks a quorum. */
void triage_cluster(const struct cluster_view *view, const struct cluster_settings *cluster,
                    struct triage_host *hosts);
