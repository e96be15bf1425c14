#include "adapters/balancer/haproxy/memo.h"

enum { WEIGHT_MAX = 256 };

void haproxy_memo_add(struct text *memo, struct server_key key, struct server_target own,
                      bool is_closed_by_another) {
    const char *state =
        own.state == SERVER_READY && is_closed_by_another ? "via" : server_state_names[own.state];
    text_add_format(memo, "%s%s@%s=%s,%d,%s%s", memo->length > 0 ? " " : "", key.backend,
                    key.socket_tag, state, own.weight, key.name, own.has_agent ? ",agent" : "");
}

struct recollection {
    struct server_target server; /* Ready, at a weight to keep, when the memo lacks it. */
    bool any_was_open;
};

/* A host may have moved to another slot since, and a socket to another address, so the word that
 * agrees best stands for the server. An agent belongs to the slot. */
static struct recollection recall(const char *memo, struct server_key key) {
    struct recollection found = {.server = {SERVER_READY, WEIGHT_KEEP, false}};
    int best = -1;
    for (struct span rest = span_of(memo ? memo : ""); rest.length > 0;) {
        struct span word = span_cut(&rest, ' ');
        bool is_backend = span_is(span_cut(&word, '@'), key.backend);
        bool is_socket = span_is(span_cut(&word, '='), key.socket_tag);
        struct span state = span_cut(&word, ',');
        uint64_t weight;
        if (!span_whole_number(span_cut(&word, ','), &weight) || weight > WEIGHT_MAX) continue;
        bool is_name = span_is(span_cut(&word, ','), key.name);
        found.any_was_open |= span_is(state, "ready") && weight > 0;
        int agreement = 2 * is_socket + is_name;
        if (!is_backend || agreement <= best) continue;
        best = agreement;
        found.server = (struct server_target){SERVER_READY, (int32_t)weight,
                                              is_name && span_is(span_cut(&word, ','), "agent")};
        if (span_is(state, "drain")) found.server.state = SERVER_DRAIN;
        if (span_is(state, "maint")) found.server.state = SERVER_MAINT;
    }
    return found;
}

struct server_target haproxy_server_target(const struct server_order *order, struct server_key key,
                                           uint32_t configured_weight, bool has_agent) {
    struct recollection before = recall(order->memo, key);
    struct server_target target = before.server;
    bool is_returning = order->want == WANT_STANDBY || order->want == WANT_SERVE;
    if (is_returning && !before.any_was_open && !order->was_open_elsewhere) {
        /* Only an adoption returns a host that had no open server. */
        target.state = SERVER_READY;
        if (target.weight <= 0) target.weight = (int32_t)configured_weight;
    }
    /* Cookies still lead to a server that someone else has drained. */
    if (order->want == WANT_HOLD) target.state = SERVER_MAINT;
    if (target.state == SERVER_READY && order->want != WANT_SERVE) target.state = SERVER_DRAIN;
    if (target.state == SERVER_READY && target.weight > 0) {
        target.weight = (int32_t)weight_scale((uint32_t)target.weight, order->weight_percent);
    }
    /* An agent's "ready" would end our hold, and its weight our ramp. */
    target.has_agent = (target.has_agent || has_agent) && order->want == WANT_SERVE &&
                       order->weight_percent >= 100;
    return target;
}
