/* haproxy.c: the servers of an HAProxy as the hosts. */
#include <uv.h>

#include "adapters/balancer/haproxy/reply.h"
#include "adapters/balancer/haproxy/socket.h"
#include "adapters/service/program.h"

enum cell_source { CELL_FROM_NOTHING, CELL_FROM_BACKEND };

struct inventory_plan {
    struct place place;
    struct haproxy_socket_list sockets;
    struct text_list backends;
    enum cell_source cell_from;
    int64_t timeout_ms;
};

static const char *const cell_sources[] = {"none", "backend", NULL};

static const struct key keys[] = {
    {"sockets", KEY_SECTION, offsetof(struct inventory_plan, sockets),
     KEY_REQUIRED | KEY_LIST | KEY_NO_HOST,
     .help = "Each HAProxy's socket: a path, host:port, or {ssh: HOST, path: PATH}.",
     .section = &haproxy_socket_section},
    {"backends", KEY_TEXT, offsetof(struct inventory_plan, backends),
     KEY_LIST | KEY_TEMPLATE | KEY_NO_HOST,
     .help = "The backends whose servers are the hosts. Needed when several have servers."},
    {"cell_from", KEY_CHOICE, offsetof(struct inventory_plan, cell_from), .fallback = "none",
     .help = "With backend, each backend is a cell.", .choices = cell_sources},
    {"timeout", KEY_DURATION, offsetof(struct inventory_plan, timeout_ms), KEY_POSITIVE, "5s",
     .help = "How long a socket may take to answer."},
};

static const struct section section = {.name = "haproxy inventory",
                                       .size = sizeof(struct inventory_plan),
                                       SECTION_KEYS(keys),
                                       .shorthand = "sockets"};

struct loading {
    const struct inventory_plan *plan;
    struct fleet *fleet;
    const char **backends; /* The plan's, filled in. */
    bool *was_found;
    const char *first_backend;
    struct arena arena;
};

/* An HAProxy often fronts several services, which must not be restarted as one by default. */
static int wants_backend(struct loading *loading, const char *backend, bool *is_wanted,
                         struct error *err) {
    const struct inventory_plan *plan = loading->plan;
    *is_wanted = plan->backends.count == 0;
    for (size_t i = 0; i < plan->backends.count; i++) {
        if (text_equal(loading->backends[i], backend)) *is_wanted = loading->was_found[i] = true;
    }
    if (!loading->first_backend) loading->first_backend = backend;
    if (plan->backends.count > 0 || plan->cell_from == CELL_FROM_BACKEND ||
        text_equal(loading->first_backend, backend)) {
        return 0;
    }
    return error_at(err, plan->place, "say which under `backends`",
                    "HAProxy has servers in both %s and %s", loading->first_backend, backend);
}

/* A server with a DNS name of its own is a host also while that does not resolve.
 * The slots of a server-template share one name, or have none until filled. */
static struct span address_of(const struct haproxy_state *state, struct span answer) {
    if (state->address.length > 0 || state->dns_name.length == 0) return state->address;
    struct haproxy_rows rows;
    uint32_t sharers = 0;
    (void)haproxy_state_begin(&rows, answer);
    for (struct haproxy_state other; sharers < 2 && haproxy_state_next(&rows, &other);) {
        sharers += span_equal(other.backend, state->backend) && other.port == state->port &&
                   span_equal(other.dns_name, state->dns_name);
    }
    return sharers == 1 ? state->dns_name : state->address;
}

static int add_server(struct loading *loading, const struct haproxy_state *state,
                      struct span answer, struct error *err) {
    struct arena *arena = &loading->arena;
    const char *backend = arena_bytes(arena, state->backend.bytes, state->backend.length);
    bool is_wanted;
    if (wants_backend(loading, backend, &is_wanted, err) != 0) return -1;
    if (!is_wanted) return 0;
    struct span address = address_of(state, answer);
    if (address.length == 0 || span_is(address, "0.0.0.0")) return 0;
    struct host_entry entry = {
        .name = arena_bytes(arena, state->server.bytes, state->server.length),
        .address = arena_bytes(arena, address.bytes, address.length),
        .cell = loading->plan->cell_from == CELL_FROM_BACKEND ? backend : NULL,
        .place = loading->plan->place,
    };
    struct pair labels[] = {{"backend", backend},
                            {"port", arena_format(arena, "%u", (unsigned)state->port)}};
    /* A server in several backends is one host, labelled by the first. */
    if (fleet_find_host(loading->fleet, entry.name) == NO_HOST) {
        entry.labels = (struct pairs){labels, state->port > 0 ? 2 : 1};
    }
    return fleet_add(loading->fleet, &entry, err);
}

static int add_servers(struct loading *loading, const struct haproxy_talk *talk,
                       struct error *err) {
    if (talk->problem[0] != '\0') {
        return error_at(err, talk->socket->place, "check that it runs, and that you can reach it",
                        "%s", talk->problem);
    }
    struct haproxy_rows rows;
    bool has_begun = haproxy_state_begin(&rows, talk->answers[0]);
    for (struct haproxy_state state; has_begun && haproxy_state_next(&rows, &state);) {
        if (add_server(loading, &state, talk->answers[0], err) != 0) return -1;
    }
    if (has_begun && !rows.is_garbled) return 0;
    return error_at(err, talk->socket->place, "name HAProxy's stats socket",
                    "%s does not answer `show servers state` as HAProxy does: \"%.*s\"",
                    talk->socket->label, SPAN_SHOWN(span_first_line(talk->answers[0])));
}

static void on_answered(void *context) { *(bool *)context = true; }

static int read_socket(struct loading *loading, const struct haproxy_socket_plan *plan,
                       const struct adapter_context *around, struct error *err) {
    struct haproxy_socket socket;
    if (haproxy_socket_init(&socket, plan, loading->plan->timeout_ms, around, &loading->arena,
                            err) != 0) {
        return -1;
    }
    struct haproxy_talk talk = {0};
    bool is_done = false;
    haproxy_talk_add(&talk, "show servers state");
    haproxy_talk_start(&talk, &socket, on_answered, &is_done);
    while (!is_done) uv_run(around->loop, UV_RUN_ONCE);
    int rc = add_servers(loading, &talk, err);
    haproxy_talk_free(&talk);
    return rc;
}

static int load_all(struct loading *loading, const struct adapter_context *around,
                    struct error *err) {
    const struct inventory_plan *plan = loading->plan;
    loading->backends = arena_new(&loading->arena, plan->backends.count, sizeof(const char *));
    loading->was_found = arena_new(&loading->arena, plan->backends.count, sizeof(bool));
    for (size_t i = 0; i < plan->backends.count; i++) {
        loading->backends[i] =
            program_fill(plan->backends.items[i], around, NULL, plan->place, &loading->arena, err);
        if (!loading->backends[i]) return -1;
    }
    for (size_t i = 0; i < plan->sockets.count; i++) {
        if (read_socket(loading, &plan->sockets.items[i], around, err) != 0) return -1;
    }
    for (size_t i = 0; i < plan->backends.count; i++) {
        if (loading->was_found[i]) continue;
        error_at(err, plan->place, "", "HAProxy has no servers in a backend %s",
                 plan->backends.items[i]);
        return error_remedy(err, "name a backend that has some, such as %s",
                            loading->first_backend ? loading->first_backend : "none at present");
    }
    return 0;
}

static int load(const void *config, const struct adapter_context *around, struct text_list wanted,
                struct fleet *fleet, struct error *err) {
    (void)wanted;
    struct loading loading = {.plan = config, .fleet = fleet};
    int rc = load_all(&loading, around, err);
    arena_free(&loading.arena);
    return rc;
}

static const struct inventory_ops ops = {.load = load};

const struct adapter haproxy_inventory = {
    .kind = ADAPTER_INVENTORY,
    .name = "haproxy",
    .help = "The servers of an HAProxy, with the labels backend and port.",
    .section = &section,
    .ops = &ops,
};
