#include "adapters/balancer/haproxy/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static uint32_t backend_id(struct haproxy_table *table, struct span name) {
    uint32_t id = (uint32_t)table->backend_count;
    if (name_table_get_bytes(&table->backend_ids, name.bytes, name.length, &id)) return id;
    id = (uint32_t)table->backend_count++;
    table->backends = memory_grow(table->backends, &table->backend_capacity, table->backend_count,
                                  sizeof *table->backends);
    table->backends[id] = (struct haproxy_backend){
        .name = arena_bytes(&table->arena, name.bytes, name.length),
        .algorithm = "",
        .first_server = (uint32_t)table->server_count,
        .traffic.share_percent = SHARE_UNKNOWN,
    };
    name_table_put(&table->backend_ids, table->backends[id].name, id);
    return id;
}

/* Counts what servers answered and what never got an answer. The backend's own count of 5xx would
 * hold the requests that it shed. */
static void count_traffic(struct cell_traffic *traffic, const struct haproxy_stat *stat) {
    if (!stat->is_backend) {
        traffic->requests += stat->responses;
        traffic->errors += stat->responses_5xx;
        return;
    }
    traffic->errors += stat->failed;
    if (stat->is_http) {
        traffic->requests += stat->failed;
    } else if (stat->total_sessions > stat->denied) {
        traffic->requests = stat->total_sessions - stat->denied;
    }
}

/* A try that failed counts though another server then answered: when that one has been restarted
 * too, clients will see it. */
static struct request_counts requests_of(const struct haproxy_stat *stat) {
    uint64_t unanswered = stat->failed + stat->retried;
    if (stat->is_http) {
        return (struct request_counts){true, stat->responses + unanswered,
                                       stat->responses_5xx + unanswered};
    }
    uint64_t total = stat->total_sessions + stat->retried;
    return (struct request_counts){true, total, unanswered < total ? unanswered : total};
}

static const char *kept_unless_empty(struct haproxy_table *table, struct span span) {
    return span.length > 0 ? arena_bytes(&table->arena, span.bytes, span.length) : NULL;
}

static void add_server(struct haproxy_table *table, const struct haproxy_names *names,
                       uint32_t backend, const struct haproxy_stat *stat) {
    char name[SERVER_NAME_BYTES];
    haproxy_server_name(name, stat->backend, stat->server);
    table->servers = memory_grow(table->servers, &table->server_capacity, table->server_count + 1,
                                 sizeof *table->servers);
    struct haproxy_server *server = &table->servers[table->server_count];
    *server = (struct haproxy_server){
        .name = arena_text(&table->arena, name),
        .backend = backend,
        .named_host = haproxy_named_host(names, name),
        .tracked = kept_unless_empty(table, stat->tracked),
        .is_backup = stat->is_backup,
        .agent_says_down = stat->agent_says_down,
        .asks_for_none = stat->asks_for_none,
        .weight_in_use = (uint32_t)stat->weight,
        .ramp_percent = (uint32_t)stat->ramp_percent,
        .check_fall = (uint32_t)stat->check_fall,
        .view = {.servers = 1,
                 .check = stat->health,
                 .sessions = stat->sessions < INT32_MAX ? (int32_t)stat->sessions : INT32_MAX,
                 .check_ms = (uint32_t)stat->check_ms,
                 .check_failures = (uint32_t)stat->check_failures,
                 .requests = requests_of(stat)},
        .host = NO_HOST,
        .reached = NO_HOST,
        .next = NO_SERVER,
    };
    uint32_t twin;
    if (name_table_get(&table->server_ids, name, &twin)) {
        server->has_twin = table->servers[twin].has_twin = true;
    } else {
        name_table_put(&table->server_ids, server->name, (uint32_t)table->server_count);
    }
    table->server_count++;
    table->backends[backend].server_count++;
}

static bool read_stats(struct haproxy_table *table, const struct haproxy_names *names,
                       struct span answer) {
    struct haproxy_rows rows;
    if (!haproxy_stat_begin(&rows, answer)) return false;
    for (struct haproxy_stat stat; haproxy_stat_next(&rows, &stat);) {
        uint32_t id = backend_id(table, stat.backend);
        if (id + 1 != table->backend_count) return false;
        struct haproxy_backend *backend = &table->backends[id];
        count_traffic(&backend->traffic, &stat);
        if (!stat.is_backend) {
            add_server(table, names, id, &stat);
            continue;
        }
        backend->algorithm = arena_bytes(
            &table->arena, stat.algorithm.bytes ? stat.algorithm.bytes : "", stat.algorithm.length);
        backend->has_had_clients = stat.total_sessions > 0;
        backend->weight_in_use = (uint32_t)stat.weight;
    }
    return !rows.is_garbled;
}

static const char *endpoint_at(struct haproxy_table *table, const char *address, uint64_t port) {
    if (!address || text_equal(address, "0.0.0.0")) return NULL;
    return arena_format(&table->arena, "%s:%u", address, (unsigned)port);
}

static void set_state(struct haproxy_table *table, struct haproxy_server *server,
                      const struct haproxy_state *state) {
    server->has_state = true;
    server->address = kept_unless_empty(table, state->address);
    server->endpoint = endpoint_at(table, server->address, state->port);
    server->dns_name = kept_unless_empty(table, state->dns_name);
    server->dns_endpoint = endpoint_at(table, server->dns_name, state->port);
    server->own = state->own;
    server->effective = state->effective;
    server->is_unresolved = state->is_unresolved;
    server->is_disabled_in_file = state->is_disabled_in_file;
    server->has_agent = state->has_agent;
    server->weight = state->weight;
    server->configured_weight = state->configured_weight;
}

/* show stat calls a drained server that fails its checks DOWN, so only this tells it is drained. */
static bool read_states(struct haproxy_table *table, struct span answer) {
    struct haproxy_rows rows;
    if (!haproxy_state_begin(&rows, answer)) return false;
    for (struct haproxy_state state; haproxy_state_next(&rows, &state);) {
        char name[SERVER_NAME_BYTES];
        haproxy_server_name(name, state.backend, state.server);
        uint32_t id;
        if (!name_table_get(&table->server_ids, name, &id)) continue;
        while (id < table->server_count &&
               (table->servers[id].has_state || !text_equal(table->servers[id].name, name))) {
            id++;
        }
        if (id < table->server_count) set_state(table, &table->servers[id], &state);
    }
    for (size_t i = 0; i < table->server_count; i++) {
        if (!table->servers[i].has_state && table->servers[i].named_host != NO_HOST) return false;
    }
    return !rows.is_garbled;
}

/* The slots of a server-template share one DNS name, which is then no one host's. */
static void drop_shared_dns_names(struct haproxy_server *servers, uint32_t count) {
    struct name_table firsts = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t first;
        if (!servers[i].dns_endpoint) continue;
        if (name_table_get(&firsts, servers[i].dns_endpoint, &first)) {
            servers[i].dns_name = servers[i].dns_endpoint = NULL;
            servers[first].dns_name = servers[first].dns_endpoint = NULL;
        } else {
            name_table_put(&firsts, servers[i].dns_endpoint, i);
        }
    }
    name_table_free(&firsts);
}

/* HAProxy calls a server whose name does not resolve MAINT, and likewise those that track it. That
 * is nobody's hold but a failed check, which ends by itself. */
static void settle_state(const struct haproxy_table *table, struct haproxy_server *server) {
    enum server_state imposed = SERVER_READY;
    bool is_unresolved = false;
    const struct haproxy_server *link = server;
    for (size_t steps = 0; link && steps < table->server_count; steps++) {
        if (link->own > imposed) imposed = link->own;
        is_unresolved |= link->is_unresolved;
        link = haproxy_tracked(table, link);
    }
    if (is_unresolved) server->effective = imposed;
    struct server_view *view = &server->view;
    /* That is its keeper's way to drain it. Under a drain of ours it is a check that has not
     * passed. */
    if (server->asks_for_none && server->effective == SERVER_READY) {
        server->effective = SERVER_DRAIN;
        view->check = CHECK_UP;
    }
    view->open_servers = server->effective == SERVER_READY && server->weight > 0;
    view->admin = view->open_servers > 0 ? ADMIN_OPEN : ADMIN_DRAINED;
    if (server->effective == SERVER_MAINT) {
        view->admin = ADMIN_HELD;
    } else if (is_unresolved) {
        view->check = CHECK_DOWN;
    }
    view->down_servers = view->check == CHECK_DOWN;
}

static bool is_usable(const struct haproxy_server *server) {
    return server->view.open_servers > 0 && server->view.check != CHECK_DOWN;
}

/* Backups wait until no other server is usable. Then the first takes everything, but for
 * `option allbackups`, which shows in the backend's weight. */
static void find_idle_backups(const struct haproxy_backend *backend,
                              struct haproxy_server *servers) {
    bool is_served = false;
    for (uint32_t i = 0; i < backend->server_count; i++) {
        is_served |= is_usable(&servers[i]) && !servers[i].is_backup;
    }
    uint32_t weight_in_use = 0;
    for (uint32_t i = 0; i < backend->server_count; i++) {
        if (!servers[i].is_backup || !is_usable(&servers[i])) continue;
        servers[i].view.is_idle_backup = is_served;
        weight_in_use += servers[i].weight_in_use;
        is_served |= weight_in_use >= backend->weight_in_use;
    }
}

static void interpret(struct haproxy_table *table) {
    for (size_t i = 0; i < table->server_count; i++) settle_state(table, &table->servers[i]);
    for (size_t i = 0; i < table->backend_count; i++) {
        const struct haproxy_backend *backend = &table->backends[i];
        if (backend->server_count == 0) continue;
        drop_shared_dns_names(&table->servers[backend->first_server], backend->server_count);
        find_idle_backups(backend, &table->servers[backend->first_server]);
    }
}

/* Of two entries with one key, HAProxy obeys the first. */
static bool read_shares(struct haproxy_table *table, struct span answer) {
    while (answer.length > 0) {
        struct span key;
        struct span value;
        uint32_t id;
        if (!haproxy_next_entry(&answer, &key, &value)) return false;
        if (!name_table_get_bytes(&table->backend_ids, key.bytes, key.length, &id)) continue;
        if (table->backends[id].has_entry) continue;
        table->backends[id].has_entry = true;
        table->backends[id].traffic.share_percent = haproxy_parse_share(value);
    }
    return true;
}

static int unreadable(struct error *err, const char *command, struct span answer) {
    return error_set(err, ERROR_SYSTEM, "", "cannot read the answer to `%s`, which begins \"%.*s\"",
                     command, SPAN_SHOWN(span_first_line(answer)));
}

int haproxy_table_build(struct haproxy_table *table, const struct haproxy_names *names,
                        struct span stat, struct span state, struct span map, struct error *err) {
    table->first_servers = memory_new((size_t)names->host_count + 1, sizeof *table->first_servers);
    for (host_id host = 0; host < names->host_count; host++) table->first_servers[host] = NO_SERVER;
    if (!read_stats(table, names, stat)) return unreadable(err, "show stat", stat);
    if (!read_states(table, state)) return unreadable(err, "show servers state", state);
    if (!read_shares(table, map)) return unreadable(err, "show map", map);
    interpret(table);
    return 0;
}

void haproxy_table_assign(struct haproxy_table *table, struct haproxy_server *server,
                          host_id host) {
    uint32_t *link = &table->first_servers[host];
    while (*link != NO_SERVER) link = &table->servers[*link].next;
    *link = (uint32_t)(server - table->servers);
    server->host = host;
    table->hosted_count++;
    table->backends[server->backend].is_in_use |= server->view.open_servers > 0;
}

const struct haproxy_server *haproxy_tracked(const struct haproxy_table *table,
                                             const struct haproxy_server *server) {
    uint32_t id;
    bool is_known = server->tracked && name_table_get(&table->server_ids, server->tracked, &id);
    return is_known ? &table->servers[id] : NULL;
}

bool haproxy_has_server_in(const struct haproxy_table *table, host_id host, uint32_t backend) {
    FOR_EACH_SERVER(server, table, host) {
        if (server->backend == backend) return true;
    }
    return false;
}

const char *haproxy_short_name(const struct haproxy_server *server) {
    return strchr(server->name, '/') + 1;
}

const struct haproxy_server *haproxy_first_server(const struct haproxy_table *table, host_id host) {
    if (!table->first_servers || table->first_servers[host] == NO_SERVER) return NULL;
    return &table->servers[table->first_servers[host]];
}

const struct haproxy_server *haproxy_next_server(const struct haproxy_table *table,
                                                 const struct haproxy_server *server) {
    return server->next == NO_SERVER ? NULL : &table->servers[server->next];
}

void haproxy_table_free(struct haproxy_table *table) {
    free(table->backends);
    name_table_free(&table->backend_ids);
    free(table->servers);
    free(table->first_servers);
    name_table_free(&table->server_ids);
    arena_free(&table->arena);
    *table = (struct haproxy_table){0};
}
