/* table.h: one reading of one HAProxy: its backends, and what each server gets. Pure. */
#pragma once

#include "adapters/balancer/haproxy/names.h"
#include "adapters/balancer/haproxy/reply.h"
#include "model/keys.h"

#define NO_SERVER UINT32_MAX

struct haproxy_backend {
    const char *name;
    const char *algorithm;
    bool has_entry; /* In the share map. */
    bool is_in_use; /* One of the fleet's servers in it is open. */
    bool has_had_clients;
    uint32_t weight_in_use; /* Of all the servers that get its traffic. */
    uint32_t first_server, server_count;
    struct cell_traffic traffic;
};

struct haproxy_server {
    const char *name; /* BACKEND/SERVER */
    uint32_t backend;
    host_id named_host; /* The host that the plan calls so, or NO_HOST. */
    bool has_twin;      /* Another has the same name, so no command can reach both. */

    /* Each is NULL where it has none. */
    const char *address;
    const char *endpoint; /* ADDRESS:PORT */
    const char *dns_name; /* Only if it is this server's own, and not that of a set of slots. */
    const char *dns_endpoint;
    const char *tracked;

    bool has_state;
    enum server_state own;
    enum server_state effective;
    bool is_unresolved;
    bool is_disabled_in_file;
    bool has_agent; /* One that HAProxy now obeys. */
    bool is_backup;
    bool agent_says_down;
    bool asks_for_none;
    uint32_t weight;
    uint32_t configured_weight;
    uint32_t weight_in_use;
    uint32_t ramp_percent; /* Of slowstart; 100 once it is over. */
    uint32_t check_fall;
    struct server_view view; /* Its requests are HAProxy's own counters. */

    /* Set by haproxy_slots_follow. */
    host_id host;    /* NO_HOST for a stranger, and in a backend that the plan leaves out. */
    host_id reached; /* The host that its traffic goes to, in any backend. */
    uint32_t slot;
    uint32_t next; /* The host's next server, or NO_SERVER. */
};

/* A zeroed table is empty and ready. */
struct haproxy_table {
    struct haproxy_backend *backends;
    size_t backend_count, backend_capacity;
    struct name_table backend_ids;
    struct haproxy_server *servers; /* A backend's stand together. */
    size_t server_count, server_capacity;
    struct name_table server_ids;
    uint32_t *first_servers; /* By host_id. */
    size_t hosted_count;     /* Of the servers that have a host. */
    struct arena arena;
};

#define FOR_EACH_SERVER(server, table, host)                                                \
    for (const struct haproxy_server *(server) = haproxy_first_server(table, host); server; \
         (server) = haproxy_next_server(table, server))

/* Fills an empty table from the answers to show stat, show servers state and show map NAME (which
 * may be empty). On a fault the cause is only what was wrong with them. */
int haproxy_table_build(struct haproxy_table *table, const struct haproxy_names *names,
                        struct span stat, struct span state, struct span map, struct error *err);
/* Makes it the last of the host's servers. */
void haproxy_table_assign(struct haproxy_table *table, struct haproxy_server *server, host_id host);
/* The server whose checks this one follows, or NULL. */
const struct haproxy_server *haproxy_tracked(const struct haproxy_table *table,
                                             const struct haproxy_server *server);
bool haproxy_has_server_in(const struct haproxy_table *table, host_id host, uint32_t backend);
const struct haproxy_server *haproxy_first_server(const struct haproxy_table *table, host_id host);
const struct haproxy_server *haproxy_next_server(const struct haproxy_table *table,
                                                 const struct haproxy_server *server);
/* Without its backend's. */
const char *haproxy_short_name(const struct haproxy_server *server);
void haproxy_table_free(struct haproxy_table *table);
