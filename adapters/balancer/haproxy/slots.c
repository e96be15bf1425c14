#include "adapters/balancer/haproxy/slots.h"

#include <stdlib.h>

static bool is_one_host(host_id host) { return host < SEVERAL_HOSTS; }

static host_id host_at_either(const struct name_table *table, const char *first,
                              const char *second) {
    host_id host = haproxy_host_at(table, first);
    return host != NO_HOST ? host : haproxy_host_at(table, second);
}

static host_id host_at_endpoint(const struct name_table *table,
                                const struct haproxy_server *server) {
    return host_at_either(table, server->dns_endpoint, server->endpoint);
}

static bool points_somewhere(const struct haproxy_server *server) {
    return server->endpoint || server->dns_endpoint;
}

/* A plan may reach its hosts on another network or port than HAProxy does, so its addresses count
 * against a name only in a backend where most servers have them. */
static enum agreement weigh_agreement(struct haproxy_slots *slots,
                                      const struct haproxy_table *table,
                                      const struct haproxy_backend *backend,
                                      const struct haproxy_names *names) {
    uint32_t known = AGREES_IN_NAMES;
    (void)name_table_get(&slots->agreements, backend->name, &known);
    if (known == AGREES_IN_ENDPOINTS) return AGREES_IN_ENDPOINTS;
    uint32_t named = 0;
    uint32_t at_addresses = 0;
    uint32_t at_endpoints = 0;
    for (uint32_t i = 0; i < backend->server_count; i++) {
        const struct haproxy_server *server = &table->servers[backend->first_server + i];
        if (server->named_host == NO_HOST || !points_somewhere(server)) continue;
        named++;
        at_addresses +=
            host_at_either(&names->addresses, server->dns_name, server->address) != NO_HOST;
        at_endpoints += host_at_endpoint(&names->endpoints, server) != NO_HOST;
    }
    enum agreement shown = 2 * at_addresses > named ? AGREES_IN_ADDRESSES : AGREES_IN_NAMES;
    if (2 * at_endpoints > named) shown = AGREES_IN_ENDPOINTS;
    if (shown <= known) return (enum agreement)known;
    name_table_put(&slots->agreements, arena_text(&slots->arena, backend->name), shown);
    return shown;
}

static host_id host_by_plan(const struct haproxy_names *names, const struct haproxy_server *server,
                            enum agreement agreement) {
    host_id host = host_at_endpoint(&names->endpoints, server);
    host_id named = server->named_host;
    if (is_one_host(host)) return host;
    if (named == NO_HOST || host == SEVERAL_HOSTS || agreement == AGREES_IN_NAMES ||
        !names->has_number[named]) {
        return named;
    }
    if (agreement == AGREES_IN_ENDPOINTS) return NO_HOST;
    host = host_at_either(&names->addresses, server->dns_name, server->address);
    return host == SEVERAL_HOSTS ? named : host;
}

/* A slot that we know and that turns up at a known endpoint has moved; it does not share it. */
static void learn_endpoints(struct haproxy_slots *slots, const struct haproxy_server *server) {
    const char *const endpoints[] = {server->dns_endpoint, server->endpoint};
    bool has_moved_in = slots->items[server->slot].was_seen &&
                        host_at_endpoint(&slots->endpoints, server) != NO_HOST;
    for (size_t i = 0; i < COUNT_OF(endpoints) && !has_moved_in; i++) {
        if (!endpoints[i]) continue;
        haproxy_claim(&slots->endpoints, endpoints[i], server->reached, &slots->arena);
    }
}

static uint32_t slot_id(struct haproxy_slots *slots, const char *name) {
    uint32_t id;
    if (name_table_get(&slots->ids, name, &id)) return id;
    id = (uint32_t)slots->count++;
    slots->items = memory_grow(slots->items, &slots->capacity, slots->count, sizeof *slots->items);
    slots->items[id] = (struct haproxy_slot){.host = NO_HOST};
    name_table_put(&slots->ids, arena_text(&slots->arena, name), id);
    return id;
}

static void ask_the_plan(struct haproxy_slots *slots, struct haproxy_table *table,
                         const struct haproxy_backend *backend, const struct haproxy_names *names) {
    enum agreement agreement = weigh_agreement(slots, table, backend, names);
    for (uint32_t i = 0; i < backend->server_count; i++) {
        struct haproxy_server *server = &table->servers[backend->first_server + i];
        server->slot = slot_id(slots, server->name);
        if (!points_somewhere(server)) continue;
        server->reached = host_by_plan(names, server, agreement);
        if (server->reached != NO_HOST) learn_endpoints(slots, server);
    }
}

static void assign_by_endpoint(const struct haproxy_slots *slots, struct haproxy_table *table,
                               struct haproxy_server *server, const struct haproxy_names *names) {
    host_id seen_there = host_at_endpoint(&slots->endpoints, server);
    if (is_one_host(seen_there) && !is_one_host(host_at_endpoint(&names->endpoints, server))) {
        server->reached = seen_there;
    }
    if (server->reached == NO_HOST) return;
    if (server->named_host == server->reached ||
        haproxy_may_change(names, table->backends[server->backend].name, server->reached)) {
        haproxy_table_assign(table, server, server->reached);
    }
}

/* A slot that has lost its address stays with its host until that turns up in another. */
static void assign_without_endpoint(const struct haproxy_slots *slots, struct haproxy_table *table,
                                    struct haproxy_server *server) {
    const struct haproxy_slot *slot = &slots->items[server->slot];
    host_id host = slot->was_seen ? slot->host : server->named_host;
    if (host == NO_HOST) return;
    bool is_unix_socket = !server->is_unresolved && !server->address;
    if (!is_unix_socket && haproxy_has_server_in(table, host, server->backend)) return;
    server->reached = host;
    haproxy_table_assign(table, server, host);
}

static void count_requests(struct haproxy_slots *slots, const struct haproxy_server *server,
                           bool was_reloaded) {
    struct request_counts *last = &slots->items[server->slot].counted;
    struct request_counts now = server->view.requests;
    if (was_reloaded || now.total < last->total || now.failed < last->failed) {
        *last = (struct request_counts){0};
    }
    if (server->host != NO_HOST) {
        struct request_counts *sum = &slots->requests[server->host];
        sum->is_known |= now.is_known;
        sum->total += now.total - last->total;
        sum->failed += now.failed - last->failed;
    }
    *last = now;
}

/* Whether it is closed, or lighter, in a way that HAProxy's own file does not explain. */
static bool looks_held(const struct haproxy_slot *slot, const struct haproxy_server *server) {
    if (server->own > slot->rest.state) return !server->is_disabled_in_file;
    return (int32_t)server->weight < slot->rest.weight && !server->has_agent &&
           server->weight != server->configured_weight;
}

static void follow_hold(const struct haproxy_slots *slots, struct haproxy_slot *slot,
                        const struct haproxy_server *server, bool was_reloaded) {
    if (slot->hold == HOLD_OURS && server->host != slot->held_for) {
        bool is_still_wanted = server->host != NO_HOST && slots->is_held[server->host];
        if (is_still_wanted) slot->held_for = server->host;
        if (!is_still_wanted) slot->hold = HOLD_OLD;
    } else if (slot->hold == HOLD_LIFTED && looks_held(slot, server)) {
        slot->hold = was_reloaded ? HOLD_OLD : HOLD_NOT_OURS;
    }
    bool is_at_rest = server->own <= slot->rest.state && !looks_held(slot, server) &&
                      server->has_agent >= slot->rest.has_agent;
    if (slot->hold == HOLD_OLD && is_at_rest) slot->hold = HOLD_LIFTED;
}

bool haproxy_slots_follow(struct haproxy_slots *slots, struct haproxy_table *table,
                          const struct haproxy_names *names, bool was_reloaded) {
    bool is_first = !slots->requests;
    if (is_first) {
        slots->requests = arena_new(&slots->arena, names->host_count, sizeof *slots->requests);
        slots->is_held = arena_new(&slots->arena, names->host_count, sizeof *slots->is_held);
    }
    for (size_t i = 0; i < table->backend_count; i++) {
        ask_the_plan(slots, table, &table->backends[i], names);
    }
    for (size_t i = 0; i < table->server_count; i++) {
        struct haproxy_server *server = &table->servers[i];
        if (points_somewhere(server)) assign_by_endpoint(slots, table, server, names);
    }
    bool has_moved = false;
    for (size_t i = 0; i < table->server_count; i++) {
        struct haproxy_server *server = &table->servers[i];
        if (!points_somewhere(server)) assign_without_endpoint(slots, table, server);
        struct haproxy_slot *slot = &slots->items[server->slot];
        has_moved |= !is_first && !server->has_twin && slot->host != server->host;
        slot->host = server->host;
        slot->was_seen = true;
        if (server->has_agent && server->effective != SERVER_MAINT)
            slot->agent_said_down = server->agent_says_down;
        count_requests(slots, server, was_reloaded);
        follow_hold(slots, slot, server, was_reloaded);
    }
    return has_moved;
}

void haproxy_slots_note_order(struct haproxy_slots *slots, const struct haproxy_server *server,
                              struct server_target target, struct server_target rest) {
    struct haproxy_slot *slot = &slots->items[server->slot];
    bool holds = target.state != rest.state || target.has_agent != rest.has_agent ||
                 (target.weight != WEIGHT_KEEP && target.weight != rest.weight);
    if (holds || slot->hold != HOLD_NOT_OURS) slot->hold = holds ? HOLD_OURS : HOLD_LIFTED;
    slot->held_for = server->host;
    slot->rest = rest;
    if (rest.weight == WEIGHT_KEEP) slot->rest.weight = (int32_t)server->weight;
}

void haproxy_slots_free(struct haproxy_slots *slots) {
    free(slots->items);
    name_table_free(&slots->ids);
    name_table_free(&slots->endpoints);
    name_table_free(&slots->agreements);
    arena_free(&slots->arena);
    *slots = (struct haproxy_slots){0};
}
