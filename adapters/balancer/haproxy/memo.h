/* memo.h: how a host's servers stood, and what an order makes of each. Pure.
 * A memo is a word a server, BACKEND@SOCKET=STATE,WEIGHT,NAME and then ",agent" if HAProxy obeyed
 * one: "web@5c1e=ready,100,s1 api@5c1e=maint,40,s1,agent". SOCKET is a hash of the socket's
 * address. The state "via" is a ready server that a tracked one keeps closed. Journals hold memos,
 * so the form can only grow: a word may end after WEIGHT. */
#pragma once

#include "adapters/balancer/haproxy/reply.h"
#include "model/balancer.h"

enum { WEIGHT_KEEP = -1 };

struct server_target {
    enum server_state state;
    int32_t weight;
    bool has_agent;
};

/* What a memo knows a server by. */
struct server_key {
    const char *backend;
    const char *socket_tag;
    const char *name;
};

void haproxy_memo_add(struct text *memo, struct server_key key, struct server_target own,
                      bool is_closed_by_another);
/* configured_weight is the server's weight in HAProxy's file. has_agent says that HAProxy obeys one
 * now, or did until we stopped it. */
struct server_target haproxy_server_target(const struct server_order *order, struct server_key key,
                                           uint32_t configured_weight, bool has_agent);
