/* names.h: what the plan says of each host, by which its servers are found. Pure. */
#pragma once

#include "model/fleet.h"
#include "observe/span.h"

#define SEVERAL_HOSTS (NO_HOST - 1)

enum { SERVER_NAME_BYTES = 512 };

/* A zeroed value is empty and ready. A key that fits more than one host gives SEVERAL_HOSTS. */
struct haproxy_names {
    const char **servers; /* By host_id. */
    bool lists_backends;
    struct name_table hosts; /* By BACKEND/SERVER when the plan lists backends, else by SERVER. */
    struct name_table addresses;
    struct name_table endpoints; /* By ADDRESS:PORT, for hosts with the label `port`. */
    bool *has_number;            /* By host_id: its address is no DNS name. */
    uint32_t host_count;
    struct arena arena;
};

void haproxy_names_begin(struct haproxy_names *names, uint32_t host_count, bool lists_backends);
/* listing is the host's own entry or one of its aliases. */
void haproxy_names_add_address(struct haproxy_names *names, host_id host,
                               const struct host *listing);
/* name is BACKEND/SERVER. NO_HOST when the plan gives that name to none. */
host_id haproxy_named_host(const struct haproxy_names *names, const char *name);
/* Whether the plan lets relight change the host in that backend. */
bool haproxy_may_change(const struct haproxy_names *names, const char *backend, host_id host);
void haproxy_names_free(struct haproxy_names *names);

/* NO_HOST for a key that is NULL or not there. */
host_id haproxy_host_at(const struct name_table *table, const char *key);
/* Copies key into arena. */
void haproxy_claim(struct name_table *table, const char *key, host_id host, struct arena *arena);
/* Writes BACKEND/SERVER. Both must have passed haproxy_is_name. */
void haproxy_server_name(char name[SERVER_NAME_BYTES], struct span backend, struct span server);
