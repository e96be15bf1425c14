/* practice.h: the state of a running practice fleet, as its supervisor holds it. */
#pragma once

#include <uv.h>

#include "drill/board.h"
#include "drill/supervisor/scratch.h"

/* What happened to one host since the last reset. */
struct host_account {
    uint32_t starts;
    uint32_t crashes;
    uint32_t ejections;
    uint32_t re_ejections;
    uint32_t admissions;
    uint32_t stopped_in_rotation;
    double admitted_seconds; /* Of the last admission. */
    uint64_t started_ms;     /* Of the last start. */
};

struct share_move {
    uint32_t cell;
    uint32_t percent;
    double seconds;
};

enum { SHARE_MOVES_MAX = 256 };

struct account {
    struct host_account hosts[FLEET_HOSTS_MAX];
    uint64_t since_ms;
    uint32_t lowest_serving;
    uint32_t lowest_in_cell[FLEET_CELLS_MAX];
    uint32_t ok;
    uint32_t failed;
    uint32_t shed;
    uint32_t retries;
    struct share_move share_moves[SHARE_MOVES_MAX]; /* The first this many. */
    uint32_t share_move_count;
};

struct host_process {
    pid_t pid; /* 0 when there is none. */
    uint64_t kill_at_ms;
    uint64_t start_at_ms;
    uint64_t joined_ms;
    bool stopping;
};

struct practice {
    uv_loop_t *loop;
    struct board *board;
    int board_descriptor;
    struct scratch scratch;
    struct path haproxy_program;
    struct path etcd_program;
    pid_t etcd;
    pid_t balancers[FLEET_BALANCERS_MAX];
    uint16_t balancer_ports[FLEET_BALANCERS_MAX];
    uint16_t control_port;
    uint16_t etcd_peer_port;
    struct host_process processes[FLEET_HOSTS_MAX];
    struct account account;
    uint32_t shed_percent[FLEET_CELLS_MAX]; /* At the first balancer. */
    const char *plan;                       /* The text of the plan to hand out. */
    const char *plan_name;
    double requests_owed;
    uint32_t requests_sent;
};

static inline uint32_t practice_option(const struct practice *fleet, enum option option) {
    return option_count(&fleet->board->options, option);
}

static inline struct path practice_path(const struct practice *fleet, const char *name) {
    return path_join(fleet->scratch.folder.text, name);
}
