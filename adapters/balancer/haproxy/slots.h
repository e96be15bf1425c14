/* slots.h: follows one HAProxy's servers from reading to reading. A server's name is only a slot,
 * which DNS or a controller may point at another host, and a reload forgets who closed it. Pure. */
#pragma once

#include "adapters/balancer/haproxy/memo.h"
#include "adapters/balancer/haproxy/table.h"

enum slot_hold {
    HOLD_NOT_OURS,
    HOLD_OURS,   /* We have it closed, or at a part of its weight. */
    HOLD_LIFTED, /* We had, and it has stayed as we left it. */
    HOLD_OLD,    /* Ours, though unwanted: a reload brought it back, or its host has moved out. */
};

struct haproxy_slot {
    bool was_seen;
    bool agent_said_down; /* When it was last heard. */
    host_id host;
    struct request_counts counted;
    enum slot_hold hold;
    host_id held_for;
    struct server_target rest; /* How it stands once our hold is lifted. */
};

/* How much of what the plan says of its hosts a backend's servers bear out. */
enum agreement { AGREES_IN_NAMES, AGREES_IN_ADDRESSES, AGREES_IN_ENDPOINTS };

/* A zeroed value is empty and ready. */
struct haproxy_slots {
    struct haproxy_slot *items;
    size_t count, capacity;
    struct name_table ids;
    struct name_table endpoints;     /* The host that was first seen at each. */
    struct name_table agreements;    /* By backend: the most that it has shown. */
    struct request_counts *requests; /* By host_id. They only grow. */
    bool *is_held;                   /* By host_id: our last order was not to serve in full. */
    struct arena arena;
};

/* Gives the servers of a new table their hosts. Returns whether any has another host than before.
 */
bool haproxy_slots_follow(struct haproxy_slots *slots, struct haproxy_table *table,
                          const struct haproxy_names *names, bool was_reloaded);
/* Notes that a server of the last table is being set to target, and is to end as rest. */
void haproxy_slots_note_order(struct haproxy_slots *slots, const struct haproxy_server *server,
                              struct server_target target, struct server_target rest);
void haproxy_slots_free(struct haproxy_slots *slots);
