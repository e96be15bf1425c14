/* table.h: one reading of one HAProxy, as the seats of the fleet's hosts. Pure. */
#pragma once

#include "adapters/balancer/haproxy/reply.h"
#include "model/keys.h"

/* Which server stands for which host. */
struct haproxy_names {
    const char **servers; /* By host_id. */
    bool lists_backends;
    struct name_table hosts; /* By BACKEND/SERVER when the plan lists backends, else by SERVER. */
    uint32_t host_count;
};

struct haproxy_backend {
    const char *name;
    const char *algorithm;
    bool has_entry; /* In the share map. */
    bool is_in_use; /* One of the fleet's seats in it is open. */
    struct cell_traffic traffic;
};

struct haproxy_seat {
    host_id host;
    uint32_t backend;
    uint32_t next; /* The host's next seat, or NO_SEAT. */
    bool has_state;
    enum seat_state own;
    enum seat_state effective;
    uint32_t weight;
    uint32_t configured_weight;
    uint32_t check_fall;
    struct server_view view;
};

#define NO_SEAT UINT32_MAX

/* A zeroed table is empty and ready. */
struct haproxy_table {
    struct haproxy_backend *backends;
    size_t backend_count, backend_capacity;
    struct name_table backend_ids;
    struct haproxy_seat *seats;
    size_t seat_count, seat_capacity;
    uint32_t *first_seats;  /* By host_id. */
    const char **strangers; /* Servers that are no host of ours. */
    size_t stranger_count, stranger_capacity;
    struct arena arena;
};

#define FOR_EACH_SEAT(seat, table, host)                                            \
    for (const struct haproxy_seat *(seat) = haproxy_first_seat(table, host); seat; \
         (seat) = haproxy_next_seat(table, seat))

/* Fills an empty table from the answers to show stat, show servers state and show map NAME (which
 * may be empty). On a fault the cause is only what was wrong with them. */
int haproxy_table_build(struct haproxy_table *table, const struct haproxy_names *names,
                        struct span stat, struct span state, struct span map, struct error *err);
const struct haproxy_seat *haproxy_first_seat(const struct haproxy_table *table, host_id host);
const struct haproxy_seat *haproxy_next_seat(const struct haproxy_table *table,
                                             const struct haproxy_seat *seat);
void haproxy_table_free(struct haproxy_table *table);

enum { SEAT_NAME_BYTES = 512 };

/* Writes BACKEND/SERVER. Both must have passed haproxy_is_name. */
void haproxy_seat_name(char name[SEAT_NAME_BYTES], struct span backend, struct span server);
