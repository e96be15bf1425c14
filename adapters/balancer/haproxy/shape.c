/* shape.c: finds what, in how an HAProxy is set up, would keep a drain from being safe. Each kind
 * is reported once, for the first server that has it. */
#include "adapters/balancer/haproxy/haproxy.h"

struct survey {
    const struct haproxy_instance *instance;
    const struct haproxy_table *table;
    const struct balancer_needs *needs;
    struct place place;
    struct findings *findings;
};

/* Returns whether it added a finding. */
typedef bool server_review_fn(const struct survey *survey, const struct haproxy_server *server);

static const struct host *host_of(const struct survey *survey, host_id host) {
    return &survey->instance->owner->around->fleet->hosts[host];
}

static const struct haproxy_proxy *proxy_of(const struct survey *survey,
                                            const struct haproxy_server *server) {
    return haproxy_config_find(&survey->instance->config,
                               survey->table->backends[server->backend].name);
}

static bool review_twin(const struct survey *survey, const struct haproxy_server *server) {
    if (!server->has_twin || !balancer_needs_host(survey->needs, server->host)) return false;
    findings_add(survey->findings, FINDING_FAULT, "balancer", survey->place,
                 "two servers are called %s, and HAProxy's commands reach only the first",
                 server->name);
    findings_advise(survey->findings, "give each a name of its own");
    return true;
}

static bool review_address(const struct survey *survey, const struct haproxy_server *server) {
    host_id named = server->named_host;
    if (server->reached != NO_HOST || !server->endpoint ||
        !balancer_needs_host(survey->needs, named) ||
        haproxy_has_server_in(survey->table, named, server->backend)) {
        return false;
    }
    const struct host *host = host_of(survey, named);
    const char *port = pairs_get(host->labels, "port");
    findings_add(survey->findings, FINDING_FAULT, "balancer", survey->place,
                 "server %s points at %s, but host %s is at %s%s%s, so draining the one may not "
                 "drain the other",
                 server->name, server->endpoint, host->name, host->address, port ? ":" : "",
                 port ? port : "");
    findings_advise(survey->findings, "correct whichever address is stale, or --exclude the host");
    return true;
}

static bool is_at_its_hosts_address(const struct survey *survey,
                                    const struct haproxy_server *server) {
    const struct name_table *addresses = &survey->instance->owner->names.addresses;
    return haproxy_host_at(addresses, server->address) != NO_HOST ||
           haproxy_host_at(addresses, server->dns_name) != NO_HOST;
}

/* Every backend may have an srv1. This one is the host's on another network, or another service's.
 */
static bool review_namesake(const struct survey *survey, const struct haproxy_server *server) {
    if (survey->instance->owner->names.lists_backends || !server->endpoint ||
        !balancer_needs_host(survey->needs, server->host) ||
        is_at_its_hosts_address(survey, server)) {
        return false;
    }
    FOR_EACH_SERVER(own, survey->table, server->host) {
        if (!is_at_its_hosts_address(survey, own)) continue;
        findings_add(survey->findings, FINDING_FAULT, "balancer", survey->place,
                     "host %s is %s, at %s, but %s is at %s and may be another service's",
                     host_of(survey, server->host)->name, own->name,
                     host_of(survey, server->host)->address, server->name, server->address);
        findings_advise(survey->findings, "list the backends of these hosts under `backends`");
        return true;
    }
    return false;
}

static const struct haproxy_server *leader_of(const struct survey *survey,
                                              const struct haproxy_server *server) {
    const struct haproxy_server *tracked = haproxy_tracked(survey->table, server);
    for (size_t steps = 0; tracked && tracked->host == NO_HOST; steps++) {
        tracked =
            steps < survey->table->server_count ? haproxy_tracked(survey->table, tracked) : NULL;
    }
    return tracked;
}

/* Another service on the host's own machine is meant to go out with it. */
static bool review_tracking(const struct survey *survey, const struct haproxy_server *server) {
    const struct haproxy_server *leader = leader_of(survey, server);
    if (!leader || !balancer_needs_host(survey->needs, leader->host) ||
        server->reached == leader->host ||
        (server->reached == NO_HOST && text_equal(server->address, leader->address))) {
        return false;
    }
    findings_add(survey->findings, FINDING_FAULT, "balancer", survey->place,
                 "server %s tracks %s, so draining host %s would take both out", server->name,
                 leader->name, host_of(survey, leader->host)->name);
    findings_advise(survey->findings, "give %s a `check` of its own, or --exclude %s", server->name,
                    host_of(survey, leader->host)->name);
    return true;
}

/* A host that is out everywhere may be one that the run brings back first. */
static bool can_stand_in(const struct survey *survey, const struct haproxy_server *other) {
    if (other->host == NO_HOST)
        return other->view.open_servers > 0 && other->view.check != CHECK_DOWN;
    return other->view.open_servers > 0 ||
           survey->instance->owner->views[other->host].open_servers == 0;
}

static bool has_peer(const struct survey *survey, const struct haproxy_server *server) {
    const struct haproxy_backend *backend = &survey->table->backends[server->backend];
    for (uint32_t i = 0; i < backend->server_count; i++) {
        const struct haproxy_server *other = &survey->table->servers[backend->first_server + i];
        if (other->host != server->host && can_stand_in(survey, other)) return true;
    }
    return false;
}

/* A backend that only runs checks, or leads to one host for its keepers, has no clients to lose. */
static bool review_sole_server(const struct survey *survey, const struct haproxy_server *server) {
    const struct haproxy_backend *backend = &survey->table->backends[server->backend];
    if (server->host == NO_HOST || !survey->needs->needs_peer[server->host] ||
        server->view.open_servers == 0 || !backend->has_had_clients || has_peer(survey, server)) {
        return false;
    }
    findings_add_sole_server(survey->findings, survey->place, server->name, "backend",
                             backend->name);
    return true;
}

static bool review_left_out(const struct survey *survey, const struct haproxy_server *server) {
    if (server->host != NO_HOST || !balancer_needs_host(survey->needs, server->reached) ||
        server->view.open_servers == 0 || leader_of(survey, server)) {
        return false;
    }
    findings_add(survey->findings, FINDING_WARNING, "balancer", survey->place,
                 "server %s also sends to host %s, and `backends` leaves it undrained",
                 server->name, host_of(survey, server->reached)->name);
    findings_advise(survey->findings, "add %s to `backends`, or drop that key",
                    survey->table->backends[server->backend].name);
    return true;
}

static bool review_persistence(const struct survey *survey, const struct haproxy_server *server) {
    if (!balancer_needs_host(survey->needs, server->host)) return false;
    const struct haproxy_proxy *proxy = proxy_of(survey, server);
    if (!proxy || !proxy->persists) return false;
    findings_add(survey->findings, FINDING_FAULT, "balancer", survey->place,
                 "backend %s has `option persist`, so clients with a cookie reach %s even in "
                 "maintenance",
                 survey->table->backends[server->backend].name, server->name);
    findings_advise(survey->findings, "put `no option persist` in that backend");
    return true;
}

static bool review_forgetting(const struct survey *survey, const struct haproxy_server *server) {
    if (!balancer_needs_host(survey->needs, server->host)) return false;
    const struct haproxy_proxy *proxy = proxy_of(survey, server);
    if (proxy && proxy->loads_state) return false;
    if (proxy) {
        findings_add(survey->findings, FINDING_WARNING, "reload", survey->place,
                     "backend %s loads no state file, so once a run has ended, a reload of HAProxy "
                     "puts back any failed host that it left out",
                     survey->table->backends[server->backend].name);
    } else {
        findings_add(survey->findings, FINDING_WITHOUT, "reload", NOWHERE,
                     "the settings of HAProxy at %s cannot be read from here; without a state "
                     "file, a reload puts back any failed host that a run left out",
                     survey->instance->socket.label);
    }
    findings_advise(survey->findings, "set server-state-file and load-server-state-from-file, and "
                                      "save `show servers state` before each reload");
    return true;
}

/* A file that is written anew before each reload does no harm, but that cannot be told from here.
 */
static void review_state_file(const struct survey *survey) {
    const struct haproxy_config *config = &survey->instance->config;
    struct haproxy_rows rows;
    if (!haproxy_state_begin(&rows, span_of(text_string(&config->saved_state)))) return;
    for (struct haproxy_state saved; haproxy_state_next(&rows, &saved);) {
        char name[SERVER_NAME_BYTES];
        haproxy_server_name(name, saved.backend, saved.server);
        uint32_t id;
        if (!name_table_get(&survey->table->server_ids, name, &id)) continue;
        const struct haproxy_server *server = &survey->table->servers[id];
        if (server->host == NO_HOST || saved.own <= server->own) continue;
        findings_add(survey->findings, FINDING_WARNING, "reload", survey->place,
                     "%s still has %s in %s, and a reload that reads it would take that host out",
                     config->state_file, name, server_state_names[saved.own]);
        findings_advise(survey->findings, "save `show servers state` there before each reload");
        return;
    }
}

/* Each process of nbproc has states of its own, and a shared socket reaches any one of them. */
static void review_processes(const struct survey *survey) {
    const struct haproxy_instance *instance = survey->instance;
    const struct haproxy *haproxy = instance->owner;
    uint64_t reached = 0;
    for (size_t i = 0; i < haproxy->instance_count; i++) {
        reached += haproxy->instances[i].info.process_count == instance->info.process_count;
    }
    if (reached >= instance->info.process_count) return;
    findings_add(survey->findings, FINDING_FAULT, "balancer", instance->socket.place,
                 "HAProxy at %s runs as %llu processes, and a socket drains a host in only one",
                 instance->socket.label, (unsigned long long)instance->info.process_count);
    findings_advise(survey->findings, "list a `stats socket ... process N` for each under "
                                      "`sockets`, or use nbthread in place of nbproc");
}

static void review_peers(const struct survey *survey) {
    const struct haproxy_instance *instance = survey->instance;
    size_t sockets = 0;
    for (size_t i = 0; i < survey->needs->balancers->count; i++) {
        const struct adapter_use *use = &survey->needs->balancers->items[i];
        if (use->adapter != &haproxy_balancer) continue;
        sockets += ((const struct haproxy_plan *)use->config)->sockets.count;
    }
    if (instance->config.peer_count <= sockets) return;
    findings_add(survey->findings, FINDING_WARNING, "balancer", instance->socket.place,
                 "HAProxy at %s is one of %zu peers, and the plan reaches %zu; peers do not share "
                 "drains, so the others would send to a host while it restarts",
                 instance->socket.label, instance->config.peer_count, sockets);
    findings_advise(survey->findings, "list the socket of each under `sockets`");
}

void haproxy_review_shape(const struct haproxy_instance *instance,
                          const struct balancer_needs *needs, struct findings *findings) {
    static server_review_fn *const reviews[] = {
        review_twin,        review_address,  review_namesake,    review_tracking,
        review_sole_server, review_left_out, review_persistence, review_forgetting,
    };
    const struct haproxy_table *table = &instance->table;
    const struct survey survey = {instance, table, needs, instance->owner->plan->place, findings};
    for (size_t i = 0; i < COUNT_OF(reviews); i++) {
        for (size_t j = 0; j < table->server_count; j++) {
            if (reviews[i](&survey, &table->servers[j])) break;
        }
    }
    review_state_file(&survey);
    review_processes(&survey);
    review_peers(&survey);
}
