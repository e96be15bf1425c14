/* review.c: compares what the plan needs with what each HAProxy has. */
#include <stdlib.h>
#include <string.h>

#include "adapters/balancer/haproxy/haproxy.h"

static void advise_backend(const struct haproxy_table *table, const char *wanted,
                           struct findings *findings) {
    const char **names = memory_new(table->backend_count + 1, sizeof *names);
    struct text all = {0};
    for (size_t i = 0; i < table->backend_count; i++) {
        names[i] = table->backends[i].name;
        if (i < 8) text_add_format(&all, "%s%s", i > 0 ? ", " : "", names[i]);
    }
    const char *nearest = text_nearest(wanted, names, table->backend_count);
    if (nearest) {
        findings_advise(findings, "did you mean %s?", nearest);
    } else {
        findings_advise(findings, "name a backend that it has: %s%s", text_string(&all),
                        table->backend_count > 8 ? " and more" : "");
    }
    text_free(&all);
    free((void *)names);
}

static bool review_backends(const struct haproxy *haproxy, struct findings *findings) {
    for (size_t i = 0; i < haproxy->listed_backends.ids.count; i++) {
        const char *backend = haproxy->listed_backends.names[i];
        bool is_known = false;
        for (size_t j = 0; j < haproxy->instance_count; j++) {
            is_known |= name_table_get(&haproxy->instances[j].table.backend_ids, backend, NULL);
        }
        if (is_known) continue;
        findings_add(findings, FINDING_FAULT, "balancer", haproxy->plan->place,
                     "HAProxy at %s has no backend %s", haproxy->instances[0].socket.label,
                     backend);
        advise_backend(&haproxy->instances[0].table, backend, findings);
        return false;
    }
    return true;
}

static void explain_absence(const struct haproxy_instance *instance, host_id host,
                            enum finding_level level, struct findings *findings) {
    const struct haproxy *haproxy = instance->owner;
    const struct haproxy_table *table = &instance->table;
    const char *server = haproxy->names.servers[host];
    findings_add(findings, level, "balancer", haproxy->plan->place,
                 "HAProxy at %s has no server %s%s, for host %s", instance->socket.label, server,
                 haproxy->names.lists_backends ? " in the plan's backends" : "",
                 haproxy->around->fleet->hosts[host].name);
    const char **strangers = (const char **)memory_new(table->server_count + 1, sizeof *strangers);
    size_t count = 0;
    for (size_t i = 0; i < table->server_count; i++) {
        const struct haproxy_server *other = &table->servers[i];
        if (other->host == NO_HOST) strangers[count++] = haproxy_short_name(other);
    }
    const char *nearest = text_nearest(server, strangers, count);
    if (text_equal(nearest, server)) {
        findings_advise(findings, "another backend has it: add that one to `backends`");
    } else if (count > 0) {
        findings_advise(findings, "it has %s: set `server` to give that name, or correct the hosts",
                        nearest ? nearest : strangers[0]);
    } else {
        findings_advise(findings, "add the server to HAProxy, or take the host out of the plan");
    }
    free((void *)strangers);
}

void haproxy_explain_absence(const void *self, host_id host, struct findings *findings) {
    explain_absence(&((const struct haproxy *)self)->instances[0], host, FINDING_FAULT, findings);
}

/* An HAProxy may serve only some cells, but one that lacks a single host likely misnames it. */
static void review_coverage(const struct haproxy_instance *instance,
                            const struct balancer_needs *needs, struct findings *findings) {
    const struct haproxy *haproxy = instance->owner;
    const struct fleet *fleet = haproxy->around->fleet;
    bool *serves = memory_new(fleet->cell_count, sizeof *serves);
    for (size_t i = 0; i < instance->cell_backend_count; i++) {
        serves[instance->cell_backends[i].cell] = true;
    }
    for (host_id host = 0; host < fleet->host_count; host++) {
        if (!balancer_needs_host(needs, host) || !serves[fleet->hosts[host].cell]) continue;
        if (haproxy->views[host].servers == 0 || haproxy_first_server(&instance->table, host))
            continue;
        explain_absence(instance, host, FINDING_WARNING, findings);
        break;
    }
    free(serves);
}

static void review_algorithm(const struct haproxy_instance *instance,
                             const struct haproxy_backend *backend, struct findings *findings) {
    const char *algorithm = backend->algorithm;
    if (text_equal(algorithm, "roundrobin") || text_equal(algorithm, "leastconn") ||
        text_equal(algorithm, "random")) {
        return;
    }
    const struct haproxy_proxy *proxy = haproxy_config_find(&instance->config, backend->name);
    bool is_hash = !text_equal(algorithm, "static-rr") && !text_equal(algorithm, "first");
    if (is_hash && proxy && proxy->hashes_consistently) return;
    struct place place = instance->owner->plan->place;
    if (is_hash && !proxy) {
        findings_add(findings, FINDING_WARNING, "slow start", place,
                     "backend %s balances by %s, which is static and cannot ramp a weight unless "
                     "it has `hash-type consistent`",
                     backend->name, algorithm);
    } else {
        findings_add(findings, FINDING_FAULT, "slow start", place,
                     "slow_start cannot work: backend %s balances by %s, a static algorithm under "
                     "which a weight cannot be ramped",
                     backend->name, algorithm);
    }
    findings_advise(findings, "use roundrobin, leastconn or a consistent hash, or drop slow_start");
}

/* A weight of 1 under a larger one in the file may be a ramp that a crash cut short. */
static bool review_weight(const struct haproxy_instance *instance,
                          const struct haproxy_server *server, struct findings *findings) {
    if (server->weight > 1) return true;
    bool is_certain = server->weight == 0 || server->configured_weight <= 1;
    findings_add(findings, is_certain ? FINDING_FAULT : FINDING_WARNING, "slow start",
                 instance->owner->plan->place,
                 "slow_start cannot work: %s has weight %u, which leaves nothing to ramp",
                 server->name, server->weight);
    findings_advise(findings, "give each server `weight 100` in HAProxy, or drop slow_start");
    return !is_certain;
}

static void review_ramps(const struct haproxy_instance *instance,
                         const struct balancer_needs *needs, struct findings *findings) {
    const struct haproxy_table *table = &instance->table;
    uint32_t reviewed = UINT32_MAX;
    bool weights_can_ramp = true;
    for (size_t i = 0; i < table->server_count; i++) {
        const struct haproxy_server *server = &table->servers[i];
        if (!balancer_needs_host(needs, server->host)) continue;
        if (server->backend != reviewed) {
            review_algorithm(instance, &table->backends[server->backend], findings);
        }
        reviewed = server->backend;
        weights_can_ramp = weights_can_ramp && review_weight(instance, server, findings);
    }
}

static void review_shares(const struct haproxy_instance *instance, struct findings *findings) {
    const struct haproxy *haproxy = instance->owner;
    const struct cell *cells = haproxy->around->fleet->cells;
    for (size_t i = 0; i < instance->cell_backend_count; i++) {
        const struct cell_backend *pair = &instance->cell_backends[i];
        const struct haproxy_backend *backend = &instance->table.backends[pair->backend];
        if (!backend->has_entry || backend->traffic.share_percent == SHARE_UNKNOWN) {
            findings_add(findings, FINDING_FAULT, "traffic", haproxy->plan->place,
                         "the share map of HAProxy at %s has no entry %sfor backend %s",
                         instance->socket.label, backend->has_entry ? "from 0 to 100 " : "",
                         backend->name);
            findings_advise(findings, "put the line \"%s 100\" in %s and reload HAProxy",
                            backend->name, haproxy->plan->share_map);
            return;
        }
        if (i > 0 && pair[-1].backend == pair->backend) {
            findings_add(findings, FINDING_FAULT, "traffic", haproxy->plan->place,
                         "cells %s and %s are both in backend %s, so they have one traffic share",
                         cells[pair[-1].cell].name, cells[pair->cell].name, backend->name);
            findings_advise(findings, "give each cell a backend of its own, or drop `traffic`");
            return;
        }
    }
}

static void review_instance(const struct haproxy_instance *instance,
                            const struct balancer_needs *needs, struct findings *findings) {
    const struct haproxy *haproxy = instance->owner;
    const char *label = instance->socket.label;
    if (text_equal(instance->level, "user") || text_equal(instance->level, "operator")) {
        findings_add(findings, FINDING_FAULT, "balancer", instance->socket.place,
                     "HAProxy at %s grants level %s, which cannot change a server", label,
                     instance->level);
        findings_advise(findings, "add `level admin` to that `stats socket` line");
    } else if (instance->table.hosted_count == 0) {
        explain_absence(instance, 0, FINDING_FAULT, findings);
    } else if (haproxy->share_map && !instance->map) {
        findings_add(findings, FINDING_FAULT, "traffic", haproxy->plan->place,
                     "HAProxy at %s has no map %s", label, haproxy->plan->share_map);
        findings_advise(findings, "name the map as HAProxy's own file does; it has: %s",
                        instance->other_maps);
    } else {
        findings_add(findings, FINDING_OK, "balancer", NOWHERE,
                     "HAProxy at %s answers, with %zu servers for these hosts", label,
                     instance->table.hosted_count);
        haproxy_review_shape(instance, needs, findings);
        review_coverage(instance, needs, findings);
        if (needs->ramps_weights) review_ramps(instance, needs, findings);
        if (needs->ramps_share && instance->map) review_shares(instance, findings);
    }
}

void haproxy_review(const void *self, const struct balancer_needs *needs,
                    struct findings *findings) {
    const struct haproxy *haproxy = self;
    if (!needs->was_read || !review_backends(haproxy, findings)) return;
    for (size_t i = 0; i < haproxy->instance_count; i++) {
        review_instance(&haproxy->instances[i], needs, findings);
    }
}
