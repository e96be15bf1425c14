#include "adapters/balancer/haproxy/names.h"

#include <arpa/inet.h>
#include <string.h>

void haproxy_server_name(char name[SERVER_NAME_BYTES], struct span backend, struct span server) {
    REQUIRE(backend.length + server.length + 2 <= SERVER_NAME_BYTES);
    memcpy(name, backend.bytes, backend.length);
    name[backend.length] = '/';
    memcpy(name + backend.length + 1, server.bytes, server.length);
    name[backend.length + 1 + server.length] = '\0';
}

host_id haproxy_host_at(const struct name_table *table, const char *key) {
    host_id host;
    return key && name_table_get(table, key, &host) ? host : NO_HOST;
}

void haproxy_claim(struct name_table *table, const char *key, host_id host, struct arena *arena) {
    host_id other = haproxy_host_at(table, key);
    if (other == host || other == SEVERAL_HOSTS) return;
    name_table_put(table, arena_text(arena, key), other == NO_HOST ? host : SEVERAL_HOSTS);
}

void haproxy_names_begin(struct haproxy_names *names, uint32_t host_count, bool lists_backends) {
    names->host_count = host_count;
    names->lists_backends = lists_backends;
    names->servers = arena_new(&names->arena, host_count, sizeof(const char *));
    names->has_number = arena_new(&names->arena, host_count, sizeof(bool));
}

void haproxy_names_add_address(struct haproxy_names *names, host_id host,
                               const struct host *listing) {
    const char *address = listing->address;
    int family = strchr(address, ':') ? AF_INET6 : AF_INET;
    struct in6_addr number;
    char as_haproxy_writes_it[INET6_ADDRSTRLEN];
    if (inet_pton(family, address, &number) == 1) {
        names->has_number[host] = true;
        address = inet_ntop(family, &number, as_haproxy_writes_it, INET6_ADDRSTRLEN);
    }
    haproxy_claim(&names->addresses, address, host, &names->arena);
    const char *port = pairs_get(listing->labels, "port");
    if (!port) return;
    haproxy_claim(&names->endpoints, arena_format(&names->arena, "%s:%s", address, port), host,
                  &names->arena);
}

host_id haproxy_named_host(const struct haproxy_names *names, const char *name) {
    return haproxy_host_at(&names->hosts, names->lists_backends ? name : strchr(name, '/') + 1);
}

bool haproxy_may_change(const struct haproxy_names *names, const char *backend, host_id host) {
    if (!names->lists_backends) return true;
    char name[SERVER_NAME_BYTES];
    haproxy_server_name(name, span_of(backend), span_of(names->servers[host]));
    return haproxy_named_host(names, name) == host;
}

void haproxy_names_free(struct haproxy_names *names) {
    name_table_free(&names->hosts);
    name_table_free(&names->addresses);
    name_table_free(&names->endpoints);
    arena_free(&names->arena);
    *names = (struct haproxy_names){0};
}
