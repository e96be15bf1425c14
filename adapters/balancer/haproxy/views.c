/* views.c: sums up what the last readings say of each host and each cell. */
#include <uv.h>

#include "adapters/balancer/haproxy/haproxy.h"

static bool lingers(const struct haproxy_instance *instance, host_id host) {
    return instance->lingers_until_ms &&
           instance->lingers_until_ms[host] > (int64_t)uv_now(instance->owner->around->loop);
}

struct server_key haproxy_key(const struct haproxy_instance *instance,
                              const struct haproxy_server *server) {
    return (struct server_key){instance->table.backends[server->backend].name, instance->tag,
                               haproxy_short_name(server)};
}

/* Those of its host in its backend, itself included and backups apart. */
static uint32_t count_siblings(const struct haproxy_table *table,
                               const struct haproxy_server *server) {
    uint32_t count = 0;
    FOR_EACH_SERVER(other, table, server->host) {
        count += other->backend == server->backend && !other->is_backup;
    }
    return count;
}

/* What a rule on nbsrv needs of the fleet. One that all servers together set off guards nothing. */
static uint16_t count_least_hosts(const struct haproxy_instance *instance,
                                  const struct haproxy_backend *backend) {
    uint32_t least = 0, own = 0, others = 0, fewest_a_host = UINT16_MAX;
    if (!name_table_get(&instance->config.least_servers, backend->name, &least) || least < 2)
        return 0;
    for (uint32_t i = 0; i < backend->server_count; i++) {
        const struct haproxy_server *server = &instance->table.servers[backend->first_server + i];
        if (server->is_backup) continue;
        const bool is_usable = server->view.open_servers > 0 && server->view.check != CHECK_DOWN;
        own += server->host != NO_HOST;
        if (server->host != NO_HOST)
            fewest_a_host = count_min(fewest_a_host, count_siblings(&instance->table, server));
        others += server->host == NO_HOST && is_usable;
    }
    if (least > own + others || least <= others) return 0;
    return (uint16_t)(1 + (least - others - 1) / count_max(1, fewest_a_host));
}

/* The same backend in two HAProxies has two sets of clients, and so two floors. */
static struct backend_place *name_places(struct haproxy_instance *instance) {
    struct haproxy *haproxy = instance->owner;
    const struct haproxy_table *table = &instance->table;
    struct backend_place *places = arena_new(&haproxy->memos, table->backend_count, sizeof *places);
    for (size_t i = 0; i < table->backend_count; i++) {
        const char *name = table->backends[i].name;
        if (haproxy->instance_count > 1) {
            name = arena_format(&haproxy->memos, "%s at %s", name, instance->socket.label);
        }
        places[i] = backend_book_find(&haproxy->backend_book, name);
        places[i].least_hosts = count_least_hosts(instance, &table->backends[i]);
    }
    return places;
}

static uint32_t full_weight(const struct haproxy_slot *slot, const struct haproxy_server *server) {
    bool is_ours = slot->hold == HOLD_OURS || slot->hold == HOLD_OLD;
    if (is_ours && slot->rest.weight > 0)
        return count_max((uint32_t)slot->rest.weight, server->weight);
    return server->weight > 0 ? server->weight : server->configured_weight;
}

static void add_server(struct server_view *view, struct backend_place *places,
                       struct backend_place place, const struct haproxy_server *server,
                       const struct haproxy_slot *slot) {
    struct server_view part = server->view;
    bool could_carry = part.open_servers > 0 && part.check != CHECK_DOWN;
    place.weight = (uint16_t)full_weight(slot, server);
    place.is_backup = server->is_backup;
    place.is_closed = part.open_servers == 0;
    place.is_down = part.check == CHECK_DOWN;
    if (could_carry && !part.is_idle_backup) {
        place.carried_percent = (uint8_t)count_max(1, server->ramp_percent * server->weight /
                                                          count_max(1, place.weight));
    }
    part.withheld_percent = could_carry ? (uint8_t)(100 - place.carried_percent) : 0;
    part.has_old_hold = slot->hold == HOLD_OLD;
    part.requests = (struct request_counts){0};
    server_view_add(view, &part);
    backend_places_add(places, &view->place_count, place);
}

static void add_to_memo(struct text *memo, const struct haproxy_instance *instance,
                        const struct haproxy_server *server) {
    const struct haproxy_slot *slot = &instance->slots.items[server->slot];
    struct server_target own = {server->own, (int32_t)server->weight, server->has_agent};
    bool is_old = slot->hold == HOLD_OLD;
    haproxy_memo_add(memo, haproxy_key(instance, server), is_old ? slot->rest : own,
                     !is_old && server->effective != SERVER_READY);
}

static void sum_host(struct haproxy *haproxy, host_id host, struct text *memo) {
    struct server_view *view = &haproxy->views[host];
    size_t server_count = 0;
    for (size_t i = 0; i < haproxy->instance_count; i++) {
        FOR_EACH_SERVER(server, &haproxy->instances[i].table, host) server_count++;
    }
    struct backend_place *places = arena_new(&haproxy->memos, server_count, sizeof *places);
    *view = (struct server_view){.places = places};
    uint32_t spare = 0;
    text_clear(memo);
    for (size_t i = 0; i < haproxy->instance_count; i++) {
        const struct haproxy_instance *instance = &haproxy->instances[i];
        FOR_EACH_SERVER(server, &instance->table, host) {
            add_server(view, places, instance->places[server->backend], server,
                       &instance->slots.items[server->slot]);
            add_to_memo(memo, instance, server);
            spare += !instance->table.backends[server->backend].is_in_use;
        }
        request_counts_add(&view->requests, instance->slots.requests[host]);
        if (view->sessions == 0 && lingers(instance, host)) view->sessions = 1;
    }
    server_view_discount(view, spare);
    view->memo = arena_text(&haproxy->memos, text_string(memo));
}

static void sum_traffic(struct haproxy *haproxy) {
    for (cell_id cell = 0; cell < haproxy->around->fleet->cell_count; cell++) {
        haproxy->traffic[cell] = (struct cell_traffic){.share_percent = SHARE_UNKNOWN};
    }
    for (size_t i = 0; i < haproxy->instance_count; i++) {
        const struct haproxy_instance *instance = &haproxy->instances[i];
        for (size_t j = 0; j < instance->cell_backend_count; j++) {
            struct cell_backend pair = instance->cell_backends[j];
            cell_traffic_add(&haproxy->traffic[pair.cell],
                             &instance->table.backends[pair.backend].traffic);
        }
    }
}

void haproxy_sum_up(struct haproxy *haproxy) {
    arena_reset(&haproxy->memos);
    for (size_t i = 0; i < haproxy->instance_count; i++) {
        haproxy->instances[i].places = name_places(&haproxy->instances[i]);
    }
    struct text memo = {0};
    for (host_id host = 0; host < haproxy->names.host_count; host++) sum_host(haproxy, host, &memo);
    text_free(&memo);
    sum_traffic(haproxy);
}
