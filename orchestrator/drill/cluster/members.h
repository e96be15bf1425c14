/* members.h: the processes of a practice cluster, which are real etcd. */
#pragma once

#include <uv.h>

#include "drill/spawn.h"

enum { MEMBERS_LEAST = 3, MEMBERS_MAX = 7 };

struct etcd_member {
    char name[16], address[16];
    pid_t pid;      /* 0 while it has no process. */
    bool is_wanted; /* To run. */
    bool is_stopping;
    uint64_t start_ms; /* Not before, on the loop's clock. */
};

struct members {
    uv_loop_t *loop;
    struct path program, folder;
    uint16_t port, peer_port;
    struct etcd_member items[MEMBERS_MAX];
    uint32_t count;
    uint32_t starts, fewest_running; /* Their owner may reset these. */
};

/* Starts them all, given the first four fields. */
int members_begin(struct members *members, uint32_t count, struct error *err);
/* Reaps those that have ended, and starts those that are due. */
void members_tick(struct members *members);
void members_end(struct members *members);
uint32_t members_running(const struct members *members);
bool members_are_healthy(const struct members *members);
/* NULL when none has that name. */
struct etcd_member *members_find(struct members *members, const char *name);

void member_stop(struct etcd_member *member);
void member_start(struct etcd_member *member);
static inline bool member_runs(const struct etcd_member *member) {
    return member->pid > 0 && !member->is_stopping;
}
static inline bool member_is_changing(const struct etcd_member *member) {
    return member->is_stopping || member->is_wanted != (member->pid > 0);
}
/* Blocks. Posts to etcd's gateway, and returns the reply as a new object, or NULL. */
struct json_t *member_ask(const struct members *members, const struct etcd_member *member,
                          const char *target, const char *body);
int member_hand_over(const struct members *members, const struct etcd_member *leader,
                     const struct etcd_member *successor, struct error *err);
