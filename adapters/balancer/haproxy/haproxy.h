/* haproxy.h: what the files of the HAProxy balancer share. */
#pragma once

#include "adapters/balancer/haproxy/config.h"
#include "adapters/balancer/haproxy/socket.h"
#include "adapters/balancer/haproxy/table.h"
#include "adapters/balancer/queue.h"

struct haproxy_plan {
    struct place place;
    struct haproxy_socket_list sockets;
    struct text_list backends;
    const char *server;
    const char *share_map;
    int64_t timeout_ms;
    int64_t reload_linger_ms;
    struct balancer_facts facts;
};

/* A backend whose traffic is a cell's. */
struct cell_backend {
    cell_id cell;
    uint32_t backend;
};

/* One running HAProxy. */
struct haproxy_instance {
    struct haproxy *owner;
    struct haproxy_socket socket;
    char tag[8]; /* Stands for it in memos. */
    struct haproxy_talk talk;

    bool was_greeted;
    char level[16];
    const char *map;        /* The share map as this HAProxy names it, escaped; or NULL. */
    const char *other_maps; /* All that it has, for a message. */

    struct haproxy_info info;     /* This and what follows are of the last good reading. */
    struct haproxy_config config; /* Empty unless its files can be read from here. */
    struct haproxy_table table;
    struct cell_backend *cell_backends;
    size_t cell_backend_count;
    bool is_visible; /* Its process is one that this machine shows. */

    /* After a reload the old process finishes its sessions unseen. */
    int64_t *lingers_until_ms; /* By host_id, or NULL. */
    int64_t lingering_ends_ms;
    uint64_t old_pid; /* 0 unless it is visible. */
};

struct haproxy {
    struct balancer_queue *queue;
    const struct haproxy_plan *plan;
    const struct adapter_context *around;
    struct haproxy_names names;
    struct text_list backends; /* Each that the plan names, filled in. */
    const char *share_map;
    struct haproxy_instance *instances;
    size_t instance_count;
    struct arena arena;

    int64_t notice_ms; /* By its own settings, or 0. */
    size_t reads_pending;
    char problem[768];
    bool reloaded;
    struct server_view *views;
    struct cell_traffic *traffic;
    struct arena memos;
};

void haproxy_read(void *self);
void haproxy_apply(void *self, struct change_batch *batch);
void haproxy_describe(const void *self, const struct server_order *order, struct text *out);
void haproxy_review(const void *self, const struct balancer_needs *needs,
                    struct findings *findings);
void haproxy_explain_absence(const void *self, host_id host, struct findings *findings);
