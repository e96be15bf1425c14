/* haproxy.c: the HAProxy balancer's keys, and the names that it gives to hosts. */
#include "adapters/balancer/haproxy/haproxy.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/service/program.h"

static const struct key keys[] = {
    {"sockets", KEY_SECTION, offsetof(struct haproxy_plan, sockets),
     KEY_REQUIRED | KEY_LIST | KEY_NO_HOST,
     .help = "Each HAProxy's admin socket: a path, host:port, or {ssh: HOST, path: PATH}.",
     .section = &haproxy_socket_section},
    {"backends", KEY_TEXT, offsetof(struct haproxy_plan, backends), KEY_LIST | KEY_TEMPLATE,
     .help = "The backends to change. By default, every backend that holds the server."},
    {"server", KEY_TEXT, offsetof(struct haproxy_plan, server), KEY_TEMPLATE, "{{name}}",
     .help = "HAProxy's name for a host. Servers at the same address and port go with it."},
    {"share_map", KEY_PATH, offsetof(struct haproxy_plan, share_map), KEY_TEMPLATE | KEY_NO_HOST,
     .help = "A map from a backend's name to the percentage of requests let in."},
    {"timeout", KEY_DURATION, offsetof(struct haproxy_plan, timeout_ms), KEY_POSITIVE, "5s",
     .help = "How long a socket may take to answer."},
    {"reload_linger", KEY_DURATION, offsetof(struct haproxy_plan, reload_linger_ms), 0, "10s",
     .help = "How long after a reload the old process may still be finishing a host's requests."},
    {"facts", KEY_SECTION, offsetof(struct haproxy_plan, facts), KEY_EMBEDDED | KEY_INLINE,
     .section = &balancer_facts_section},
};

static const struct section section = {
    .name = "haproxy balancer", .size = sizeof(struct haproxy_plan), SECTION_KEYS(keys)};

static const char *fill_name(struct haproxy *haproxy, const char *kind, const char *source,
                             const struct host *host, struct error *err) {
    struct place place = haproxy->plan->place;
    const char *name = program_fill(source, haproxy->around, host, place, &haproxy->arena, err);
    if (!name || haproxy_is_name(span_of(name))) return name;
    error_at(err, place, "use only letters, digits and . - _ :",
             "\"%s\" is not a name that an HAProxy %s can have",
             program_shown(source, name, haproxy->around), kind);
    return NULL;
}

static int claim_name(struct haproxy *haproxy, const char *name, host_id host, struct error *err) {
    const struct host *hosts = haproxy->around->fleet->hosts;
    host_id other;
    if (name_table_get(&haproxy->names.hosts, name, &other) && other != host) {
        return error_at(err, haproxy->plan->place,
                        "make `server` differ from host to host, as {{name}} does",
                        "%s and %s would both be HAProxy's server %s", hosts[other].name,
                        hosts[host].name, name);
    }
    name_table_put(&haproxy->names.hosts, name, host);
    return 0;
}

static int name_listing(struct haproxy *haproxy, host_id id, const struct host *listing,
                        const char *server, struct error *err) {
    const struct haproxy_plan *plan = haproxy->plan;
    if (plan->backends.count == 0) return claim_name(haproxy, server, id, err);
    for (size_t i = 0; i < plan->backends.count; i++) {
        const char *backend = fill_name(haproxy, "backend", plan->backends.items[i], listing, err);
        if (!backend) return -1;
        const char *name = arena_format(&haproxy->arena, "%s/%s", backend, server);
        if (claim_name(haproxy, name, id, err) != 0) return -1;
        if (listing == &haproxy->around->fleet->hosts[id]) {
            (void)backend_book_find(&haproxy->listed_backends, backend);
        }
    }
    return 0;
}

/* An alias for which the plan gives no name, such as an exporter's target, has no server. */
static int name_host(struct haproxy *haproxy, host_id id, struct error *err) {
    const struct host *host = &haproxy->around->fleet->hosts[id];
    for (uint32_t i = 0; i <= host->alias_count; i++) {
        const struct host *listing = host_listing(host, i);
        haproxy_names_add_address(&haproxy->names, id, listing);
        const char *server = fill_name(haproxy, "server", haproxy->plan->server, listing, err);
        if (i == 0) haproxy->names.servers[id] = server;
        if ((!server || name_listing(haproxy, id, listing, server, err) != 0) && i == 0) return -1;
    }
    return 0;
}

static int name_hosts(struct haproxy *haproxy, struct error *err) {
    uint32_t count = haproxy->around->fleet->host_count;
    haproxy_names_begin(&haproxy->names, count, haproxy->plan->backends.count > 0);
    for (host_id id = 0; id < count; id++) {
        if (name_host(haproxy, id, err) != 0) return -1;
    }
    return 0;
}

static int name_share_map(struct haproxy *haproxy, struct error *err) {
    const struct haproxy_plan *plan = haproxy->plan;
    if (!plan->share_map) return 0;
    haproxy->share_map =
        program_fill(plan->share_map, haproxy->around, NULL, plan->place, &haproxy->arena, err);
    return haproxy->share_map ? 0 : -1;
}

static int add_instances(struct haproxy *haproxy, struct error *err) {
    const struct haproxy_plan *plan = haproxy->plan;
    haproxy->instances =
        arena_new(&haproxy->arena, plan->sockets.count, sizeof *haproxy->instances);
    for (size_t i = 0; i < plan->sockets.count; i++) {
        struct haproxy_instance *instance = &haproxy->instances[haproxy->instance_count++];
        instance->owner = haproxy;
        if (haproxy_socket_init(&instance->socket, &plan->sockets.items[i], plan->timeout_ms,
                                haproxy->around, &haproxy->arena, err) != 0) {
            return -1;
        }
        const char *label = instance->socket.label;
        text_format(instance->tag, sizeof instance->tag, "%06x",
                    (unsigned)(hash_bytes(label, strlen(label)) & 0xffffff));
    }
    return 0;
}

static void haproxy_close(void *self) {
    struct haproxy *haproxy = self;
    for (size_t i = 0; i < haproxy->instance_count; i++) {
        haproxy_table_free(&haproxy->instances[i].table);
        haproxy_slots_free(&haproxy->instances[i].slots);
        haproxy_config_free(&haproxy->instances[i].config);
        free(haproxy->instances[i].cell_backends);
        free(haproxy->instances[i].lingers_until_ms);
    }
    queue_close(haproxy->queue);
    haproxy_names_free(&haproxy->names);
    backend_book_free(&haproxy->listed_backends);
    backend_book_free(&haproxy->backend_book);
    arena_free(&haproxy->memos);
    arena_free(&haproxy->arena);
    free(haproxy);
}

static void *haproxy_open(const void *config, const struct adapter_context *around,
                          struct error *err) {
    static const struct balancer_worker worker = {.read = haproxy_read, .apply = haproxy_apply};
    struct haproxy *haproxy = memory_new(1, sizeof *haproxy);
    haproxy->plan = config;
    haproxy->around = around;
    if (name_hosts(haproxy, err) != 0 || name_share_map(haproxy, err) != 0 ||
        add_instances(haproxy, err) != 0) {
        haproxy_close(haproxy);
        return NULL;
    }
    const struct fleet *fleet = around->fleet;
    haproxy->views = arena_new(&haproxy->arena, fleet->host_count, sizeof *haproxy->views);
    haproxy->traffic = arena_new(&haproxy->arena, fleet->cell_count, sizeof *haproxy->traffic);
    haproxy->queue = queue_open(around->loop, &worker, haproxy);
    return haproxy;
}

static struct balancer_traits haproxy_traits(const void *self) {
    const struct haproxy *haproxy = self;
    return (struct balancer_traits){
        .is_present = true,
        .has_hold = true,
        .has_weights = true,
        .has_share = haproxy->share_map != NULL,
        .notice_ms = haproxy->notice_ms > 0 ? haproxy->notice_ms
                                            : balancer_facts_notice_ms(&haproxy->plan->facts),
    };
}

static const struct balancer_facts *haproxy_facts(const void *self) {
    return &((const struct haproxy *)self)->plan->facts;
}

static const struct balancer_ops ops = {
    .open = haproxy_open,
    .traits = haproxy_traits,
    .read = queued_read,
    .set_server = queued_set_server,
    .set_share = queued_set_share,
    .describe = haproxy_describe,
    .close = haproxy_close,
    .facts = haproxy_facts,
    .review = haproxy_review,
    .explain_absence = haproxy_explain_absence,
};

const struct adapter haproxy_balancer = {
    .kind = ADAPTER_BALANCER,
    .name = "haproxy",
    .help = "One or more HAProxy processes, through their runtime API.",
    .section = &section,
    .ops = &ops,
};
