/* memo.h: how a host's seats stood, and what an order makes of each. Pure.
 * A memo is a word a seat, BACKEND@SOCKET=STATE,WEIGHT: "web@5c1e=ready,100 api@5c1e=maint,40".
 * SOCKET is a hash of the socket's address. The state "via" is a ready seat that something else,
 * such as a tracked server, keeps closed. Journals hold memos, so the form can only grow. */
#pragma once

#include "adapters/balancer/haproxy/reply.h"
#include "model/balancer.h"

enum { WEIGHT_KEEP = -1 };

struct seat_target {
    enum seat_state state;
    int32_t weight;
};

void haproxy_memo_add(struct text *memo, const char *backend, const char *socket_tag,
                      enum seat_state own, enum seat_state effective, uint32_t weight);
/* configured_weight is the seat's weight in HAProxy's file. */
struct seat_target haproxy_seat_target(const struct server_order *order, const char *backend,
                                       const char *socket_tag, uint32_t configured_weight);
