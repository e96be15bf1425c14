/* haproxy.h: what the files of the HAProxy balancer share. */
#pragma once

#include "adapters/balancer/backend_book.h"
#include "adapters/balancer/haproxy/config.h"
#include "adapters/balancer/haproxy/slots.h"
#include "adapters/balancer/haproxy/socket.h"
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
    struct haproxy_slots slots;
    const struct backend_place *places; /* By the table's backends. */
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
    struct backend_book listed_backends; /* Each that the plan names, filled in. */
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
    struct backend_book backend_book;
    struct arena memos; /* And whatever else the views point to. */
};

extern const struct adapter haproxy_balancer;

void haproxy_read(void *self);
/* Fills views and traffic from the instances' tables. */
void haproxy_sum_up(struct haproxy *haproxy);
struct server_key haproxy_key(const struct haproxy_instance *instance,
                              const struct haproxy_server *server);
void haproxy_apply(void *self, struct change_batch *batch);
void haproxy_describe(const void *self, const struct server_order *order, struct text *out);
void haproxy_review(const void *self, const struct balancer_needs *needs,
                    struct findings *findings);
void haproxy_review_shape(const struct haproxy_instance *instance,
                          const struct balancer_needs *needs, struct findings *findings);
void haproxy_explain_absence(const void *self, host_id host, struct findings *findings);
