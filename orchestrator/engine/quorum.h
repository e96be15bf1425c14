/* quorum.h: the groups of a cluster, and what they say against stopping or starting a member. */
#pragma once

#include "base/name_table.h"
#include "engine/groups.h"

/* What a member counts as, in each of its groups. */
enum vote {
    VOTE_IN_SYNC, /* And not on its way out or back. */
    VOTE_OUT,     /* Not in sync, or in flight. */
    VOTE_IN_FLIGHT,
    VOTE_STARTING,
    VOTE_LEADS,   /* This group, since it is in no other. */
    VOTE_NO_ROLE, /* In sync, but it does not say whether it leads. */
    VOTE_ANSWERS,
    VOTE_DOWN,
    VOTE_RETIRED,
    VOTE_UNPLACED, /* Its groups are not known, so it may be in any. */
    VOTE_COUNT,
};

struct quorum {
    struct group group;
    struct host_run **members;
    size_t capacity;
    uint32_t count[VOTE_COUNT];
    uint32_t changed_serial; /* Only readings asked for after this show it as it is. */
    int64_t regained_ms;     /* When the run last brought it up to its need, or 0. */
    bool may_be_left; /* Only within quorums_place: the host was in it, and has not named it yet. */
};

/* The reading of the cluster's health with which a run ends. */
struct last_word {
    struct host_run *asked; /* NULL until the run has nothing else left to do. */
    uint32_t serial;        /* Only a look asked for after this counts. */
    struct kept_result health;
};

struct quorums {
    struct quorum
        all; /* Of every host. It has no need, and holds back for what no one group does. */
    struct quorum **items;
    size_t count, capacity;
    struct name_table by_name;
    int64_t reviewed_ms, stuck_since_ms;
    struct last_word last_word;
    bool has_answered; /* Some member has, under this controller. */
};

/* Why a member may not be disrupted, the gravest last. */
enum hold {
    HOLD_NONE,
    HOLD_UNASKED, /* The cluster's consent has yet to be read. */
    HOLD_LEADS,
    HOLD_NOT_FIRST, /* In a group that is stopped whole. */
    HOLD_AT_ONCE,
    HOLD_NEED,
    HOLD_NO_CONSENT,
    HOLD_NO_LEADER,
    HOLD_TWO_LEADERS,
    HOLD_NO_ROLE,
    HOLD_NO_POSITION,
    HOLD_UNPLACED,
    HOLD_NO_ANSWER,
    HOLD_TOO_SMALL,
    HOLD_REJOINING,
    HOLD_STARTING,
};

struct veto {
    enum hold hold;
    struct quorum *quorum;
};

void quorums_init(struct engine *engine);
void quorums_free(struct engine *engine);
/* Makes these the host's groups, and says whether they differ. With only_adds it leaves none. */
bool quorums_place(struct engine *engine, struct host_run *host, struct text_list names,
                   bool only_adds);
/* Says whether what the host counts as has changed. */
bool quorums_recount(struct engine *engine, struct host_run *host);
/* begins is for a host that would take a new turn. */
struct veto quorums_find_veto(const struct engine *engine, const struct host_run *host,
                              bool begins);

uint32_t quorum_need(const struct engine *engine, const struct quorum *quorum);
/* How long the members that only lacked a quorum get to find it again. */
int64_t rejoin_ms(const struct engine *engine);
/* The group that would be founded anew with the host, if all of it were stopped. */
struct quorum *quorum_to_found(const struct engine *engine, const struct host_run *host);
/* Of a group whose positions are all known: the member whose data goes furthest. */
const struct host_run *quorum_furthest(const struct quorum *quorum);

static inline bool votes_as(const struct host_run *host, enum vote vote) {
    return (host->member.votes & BIT(vote)) != 0;
}
bool member_is_in_sync(const struct host_run *host);
/* By position. Of equals, one that the run may start; and the same one for every controller. */
bool member_goes_further(const struct host_run *host, const struct host_run *other);
/* It has no process. */
bool member_is_down(const struct host_run *host);
/* No member of its group answers, so that starting it would found the group anew. */
bool member_would_found(const struct engine *engine, const struct host_run *host);
/* One of its groups is under its need, and has stopped members. */
bool member_lacks_peers(const struct engine *engine, const struct host_run *host);
