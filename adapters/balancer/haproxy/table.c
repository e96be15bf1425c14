#include "adapters/balancer/haproxy/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void haproxy_seat_name(char name[SEAT_NAME_BYTES], struct span backend, struct span server) {
    REQUIRE(backend.length + server.length + 2 <= SEAT_NAME_BYTES);
    memcpy(name, backend.bytes, backend.length);
    name[backend.length] = '/';
    memcpy(name + backend.length + 1, server.bytes, server.length);
    name[backend.length + 1 + server.length] = '\0';
}

static bool find_host(const struct haproxy_names *names, struct span backend, struct span server,
                      host_id *host) {
    if (!names->lists_backends) {
        return name_table_get_bytes(&names->hosts, server.bytes, server.length, host);
    }
    char name[SEAT_NAME_BYTES];
    haproxy_seat_name(name, backend, server);
    return name_table_get(&names->hosts, name, host);
}

static uint32_t backend_id(struct haproxy_table *table, struct span name) {
    uint32_t id = (uint32_t)table->backend_count;
    if (name_table_get_bytes(&table->backend_ids, name.bytes, name.length, &id)) return id;
    id = (uint32_t)table->backend_count++;
    table->backends = memory_grow(table->backends, &table->backend_capacity, table->backend_count,
                                  sizeof *table->backends);
    table->backends[id] = (struct haproxy_backend){
        .name = arena_bytes(&table->arena, name.bytes, name.length),
        .algorithm = "",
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

static void add_seat(struct haproxy_table *table, host_id host, uint32_t backend,
                     const struct haproxy_stat *stat) {
    table->seats = memory_grow(table->seats, &table->seat_capacity, table->seat_count + 1,
                               sizeof *table->seats);
    table->seats[table->seat_count] = (struct haproxy_seat){
        .host = host,
        .backend = backend,
        .next = NO_SEAT,
        .check_fall = (uint32_t)stat->check_fall,
        .view = {.servers = 1,
                 .check = stat->health,
                 .sessions = stat->sessions < INT32_MAX ? (int32_t)stat->sessions : INT32_MAX,
                 .check_ms = (uint32_t)stat->check_ms,
                 .check_failures = (uint32_t)stat->check_failures},
    };
    uint32_t *link = &table->first_seats[host];
    while (*link != NO_SEAT) link = &table->seats[*link].next;
    *link = (uint32_t)table->seat_count++;
}

static void add_stranger(struct haproxy_table *table, struct span server) {
    table->strangers = memory_grow(table->strangers, &table->stranger_capacity,
                                   table->stranger_count + 1, sizeof *table->strangers);
    table->strangers[table->stranger_count++] =
        arena_bytes(&table->arena, server.bytes, server.length);
}

static bool read_stats(struct haproxy_table *table, const struct haproxy_names *names,
                       struct span answer) {
    struct haproxy_rows rows;
    if (!haproxy_stat_begin(&rows, answer)) return false;
    for (struct haproxy_stat stat; haproxy_stat_next(&rows, &stat);) {
        uint32_t id = backend_id(table, stat.backend);
        struct haproxy_backend *backend = &table->backends[id];
        count_traffic(&backend->traffic, &stat);
        host_id host;
        if (stat.is_backend) {
            if (stat.algorithm.length == 0) continue;
            backend->algorithm =
                arena_bytes(&table->arena, stat.algorithm.bytes, stat.algorithm.length);
        } else if (find_host(names, stat.backend, stat.server, &host)) {
            add_seat(table, host, id, &stat);
        } else {
            add_stranger(table, stat.server);
        }
    }
    return !rows.is_garbled;
}

static void set_state(struct haproxy_seat *seat, const struct haproxy_state *state) {
    seat->has_state = true;
    seat->own = state->own;
    seat->effective = state->effective;
    seat->weight = state->weight;
    seat->configured_weight = state->configured_weight;
    bool is_open = state->effective == SEAT_READY && state->weight > 0;
    seat->view.open_servers = is_open;
    seat->view.admin = is_open ? ADMIN_OPEN : ADMIN_DRAINED;
    if (state->effective == SEAT_MAINT) seat->view.admin = ADMIN_HELD;
}

/* show stat calls a drained server that fails its checks DOWN, so only this tells it is drained. */
static bool read_states(struct haproxy_table *table, const struct haproxy_names *names,
                        struct span answer) {
    struct haproxy_rows rows;
    if (!haproxy_state_begin(&rows, answer)) return false;
    size_t stated = 0;
    for (struct haproxy_state state; haproxy_state_next(&rows, &state);) {
        host_id host;
        if (!find_host(names, state.backend, state.server, &host)) continue;
        for (uint32_t id = table->first_seats[host]; id != NO_SEAT; id = table->seats[id].next) {
            struct haproxy_seat *seat = &table->seats[id];
            if (seat->has_state || !span_is(state.backend, table->backends[seat->backend].name)) {
                continue;
            }
            set_state(seat, &state);
            table->backends[seat->backend].is_in_use |= seat->view.open_servers > 0;
            stated++;
            break;
        }
    }
    return !rows.is_garbled && stated == table->seat_count;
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
    table->first_seats = memory_new((size_t)names->host_count + 1, sizeof *table->first_seats);
    for (host_id host = 0; host < names->host_count; host++) table->first_seats[host] = NO_SEAT;
    if (!read_stats(table, names, stat)) return unreadable(err, "show stat", stat);
    if (!read_states(table, names, state)) return unreadable(err, "show servers state", state);
    if (!read_shares(table, map)) return unreadable(err, "show map", map);
    return 0;
}

const struct haproxy_seat *haproxy_first_seat(const struct haproxy_table *table, host_id host) {
    if (!table->first_seats || table->first_seats[host] == NO_SEAT) return NULL;
    return &table->seats[table->first_seats[host]];
}

const struct haproxy_seat *haproxy_next_seat(const struct haproxy_table *table,
                                             const struct haproxy_seat *seat) {
    return seat->next == NO_SEAT ? NULL : &table->seats[seat->next];
}

void haproxy_table_free(struct haproxy_table *table) {
    free(table->backends);
    name_table_free(&table->backend_ids);
    free(table->seats);
    free(table->first_seats);
    free((void *)table->strangers);
    arena_free(&table->arena);
    *table = (struct haproxy_table){0};
}
