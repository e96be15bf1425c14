/* board.h: memory shared by the supervisor and its frontends. It carries the physics one way and
 * each host's own counts the other, so that they survive the host's death. */
#pragma once

#include "base/units.h"
#include "drill/faults.h"
#include "drill/options.h"
#include "drill/spawn.h"

struct board_host {
    char name[8];
    char address[16];
    uint32_t cell;
    struct faults faults;
    _Atomic bool running; /* Stays set through a restart. */
    _Atomic bool listening;
    _Atomic bool rebuilding;
    _Atomic bool warm;
    _Atomic bool in_rotation;
    _Atomic bool has_quota;
    _Atomic uint32_t served;
    _Atomic uint32_t served_cold;
};

struct board {
    struct options options;
    uint16_t host_port; /* Every host has an address of its own and this port. */
    uint16_t etcd_port;
    struct path cgroup_prefix; /* Of the hosts' CPU quotas; empty where none can be set. */
    _Atomic uint32_t host_count;
    _Atomic uint32_t running_count;
    _Atomic uint32_t rebuilding_count;
    _Atomic double join_load; /* The part of the weakest host's time that joins take. */
    _Atomic bool ready;       /* Until then hosts warm at once and joins cost nothing. */
    struct board_host hosts[FLEET_HOSTS_MAX];
};

/* A zeroed board, or NULL with *err set. It lasts as long as the process. */
struct board *board_create(int *descriptor, struct error *err);
struct board *board_attach(int descriptor, struct error *err);
/* The host's index, or -1. */
int board_find(const struct board *board, const char *name);
struct short_text board_backend(const struct board *board, uint32_t cell);
