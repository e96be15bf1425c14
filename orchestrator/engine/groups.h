/* groups.h: sets of hosts of which enough must stay. A cell, a balancer's backend, the hosts with
 * one value of a label and those on one machine are all groups. So is a quorum (quorum.h). */
#pragma once

#include "engine/host_run.h"

enum group_kind { GROUP_CELL, GROUP_BACKEND, GROUP_LABEL, GROUP_MACHINE, GROUP_QUORUM };

/* What a host is to a backend. In other groups each host is a member. */
enum role {
    ROLE_NONE, /* It is retired, or has left the backend. */
    ROLE_MEMBER,
    /* Of these three, no check has yet shown whether it is a member. */
    ROLE_ON_TRUST, /* A balancer that has just started sends it traffic all the same. */
    ROLE_TAKEN,    /* The run has it out, perhaps since an earlier controller. */
    ROLE_UNSEEN,   /* It has been down or out ever since the run began. */
    ROLE_BARRED,   /* Down here by design, as a replica is among the writers. */
    ROLE_CLOSED,   /* Someone else keeps it out of this backend, which is not counting on it. */
    ROLE_BACKUP,
    ROLE_COUNT,
};

/* What a host adds to a group. Traffic is counted as a weight times the percentage of it carried.
 */
struct share {
    int64_t good, carrying;
    int64_t silent;  /* Of carrying, what may as well be gone: nobody has an answer from it. */
    int32_t present; /* In service, if only as an idle backup; on a machine, warm and waiting. */
    int32_t active;  /* Present in a backend, and no backup. */
    int32_t at_work; /* On a machine: between its drain and its gates. */
};

struct role_sum {
    int64_t hosts, weight;
    int64_t lightest, heaviest; /* That have ever had the role. */
    int64_t need;               /* In hundredths of a share: each weight, at its cell's floor. */
};

struct group {
    enum group_kind kind;
    const char *name;
    uint32_t size;
    int64_t need; /* Of good or carrying; a backend's comes from its roles. */
    struct share sum;
    struct role_sum roles[ROLE_COUNT];

    int32_t least_hosts;      /* Of active ones, as in struct backend_place. */
    struct host_run *waiting; /* The hosts that it has refused. */
};

/* One host in one group. */
struct stake {
    struct group *group;
    enum role role;
    struct backend_place place; /* Without its name. */
    struct role_sum counted;    /* What it adds to its role's sum. */
    struct share share;
};

struct engine;

/* Makes the groups that the plan gives. Backends come as the balancer shows them. */
void groups_init(struct engine *engine);
void groups_note_places(struct engine *engine, struct host_run *host,
                        const struct server_view *view);
/* After the host's tallies have been worked out. Says whether its shares have changed. */
bool groups_recount(struct host_run *host);
int64_t group_need(const struct group *group);
/* begins is for a host that would take a new turn. */
bool group_can_spare(const struct host_run *host, const struct stake *stake, bool begins);
/* The first group that cannot, or NULL. */
struct group *groups_find_refusal(const struct host_run *host, bool begins);
/* One of the host's backends, if in none of them another host could take its traffic; else NULL. */
struct group *groups_find_sole_charge(const struct host_run *host);
/* Whether the host is down in more of its backends than before, and not as others are by design. */
bool groups_find_host_down(const struct host_run *host);
/* What a host that the group has refused waits for. */
const char *group_describe(struct arena *arena, const struct group *group);
