/* replicas.h: a cluster's groups: who leads, who is in sync, and which writes each member holds.
 * A group acknowledges a write each millisecond, while it has a leader and enough are in sync. */
#pragma once

#include "sim/world.h"

struct replica {
    struct world_host *host;
    struct replica_group *group;
    bool is_in_sync;
    int64_t writes; /* That it held when it fell out of sync. */
};

struct replica_group {
    struct replica *replicas;
    uint32_t size, need;
    uint32_t up, in_sync;
    struct replica *leader; /* NULL during an election, or with no quorum. */
    bool awaits_founder;    /* All of it has stopped, and only a bootstrap brings it back. */
    bool is_founding;       /* Its founder leads, though too few are up to have chosen it. */
    int64_t writes, counted_ms;
};

/* After the hosts have their processes, and before they are first refreshed. */
void replicas_init(struct world *world);
void replicas_free(struct world *world);
/* Works out what follows if the host has just come up or ceased to work. */
void replicas_refresh(struct world *world, struct world_host *host);
/* Before the host's process ends. */
void replicas_note_end(struct world *world, struct world_host *host);
void replicas_on_election(struct world *world, struct replica_group *group);
void replicas_on_catch_up(struct world *world, struct world_host *host);

/* The host leads each of its groups that has no leader, and what it lacks is lost. */
void replicas_promote(struct world *world, struct world_host *host);
/* The host gives up each lead that it has: to the successor, in a group that has it in sync. */
void replicas_hand_over(struct world *world, struct world_host *host,
                        const struct world_host *successor);
/* The host takes the lead wherever it is in sync. */
void replicas_elect(struct world *world, struct world_host *host);
/* The host's next process will begin its groups anew, from the data that it has. */
void replicas_found(struct world *world, struct world_host *host);
/* The host falls out of sync until then, or until it is restarted. */
void replicas_lag(struct world *world, struct world_host *host, int64_t until_ms);

bool replicas_leads(const struct world_host *host);
int64_t replicas_writes(const struct world *world, const struct replica *replica);

/* True of any host that is in no group. */
static inline bool replicas_are_in_sync(const struct world_host *host) {
    return host->member.lagging == 0;
}
static inline bool member_has(const struct world_host *host, enum member_quirk quirk) {
    return (host->member.quirks & BIT(quirk)) != 0;
}
