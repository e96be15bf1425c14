#include "adapters/balancer/haproxy/memo.h"

enum { WEIGHT_MAX = 256 };

void haproxy_memo_add(struct text *memo, const char *backend, const char *socket_tag,
                      enum seat_state own, enum seat_state effective, uint32_t weight) {
    const char *state =
        own == SEAT_READY && effective != SEAT_READY ? "via" : seat_state_names[own];
    text_add_format(memo, "%s%s@%s=%s,%u", memo->length > 0 ? " " : "", backend, socket_tag, state,
                    weight);
}

struct recollection {
    struct seat_target seat; /* Ready, at a weight to keep, when the memo lacks it. */
    bool any_was_open;
};

/* A socket whose address has changed since takes after the first seat in a backend of that name. */
static struct recollection recall(const char *memo, const char *backend, const char *socket_tag) {
    struct recollection found = {.seat = {SEAT_READY, WEIGHT_KEEP}};
    for (struct span rest = span_of(memo ? memo : ""); rest.length > 0;) {
        struct span word = span_cut(&rest, ' ');
        bool is_backend = span_is(span_cut(&word, '@'), backend);
        bool is_socket = span_is(span_cut(&word, '='), socket_tag);
        struct span state = span_cut(&word, ',');
        uint64_t weight;
        if (!span_whole_number(span_cut(&word, ','), &weight) || weight > WEIGHT_MAX) continue;
        found.any_was_open |= span_is(state, "ready") && weight > 0;
        if (!is_backend || (!is_socket && found.seat.weight != WEIGHT_KEEP)) continue;
        found.seat = (struct seat_target){SEAT_READY, (int32_t)weight};
        if (span_is(state, "drain")) found.seat.state = SEAT_DRAIN;
        if (span_is(state, "maint")) found.seat.state = SEAT_MAINT;
    }
    return found;
}

struct seat_target haproxy_seat_target(const struct server_order *order, const char *backend,
                                       const char *socket_tag, uint32_t configured_weight) {
    struct recollection before = recall(order->memo, backend, socket_tag);
    struct seat_target target = before.seat;
    bool is_returning = order->want == WANT_STANDBY || order->want == WANT_SERVE;
    if (is_returning && !before.any_was_open) {
        /* Only an adoption returns a host that had no open seat. */
        target.state = SEAT_READY;
        if (target.weight <= 0) target.weight = (int32_t)configured_weight;
    }
    if (target.state == SEAT_READY && order->want != WANT_SERVE) {
        target.state = order->want == WANT_HOLD ? SEAT_MAINT : SEAT_DRAIN;
    }
    if (target.state == SEAT_READY && target.weight > 0) {
        target.weight = (int32_t)weight_scale((uint32_t)target.weight, order->weight_percent);
    }
    return target;
}
