/* config.h: the settings that HAProxy's runtime API does not tell, from its files. */
#pragma once

#include "base/memory.h"
#include "base/name_table.h"
#include "base/text.h"
#include "observe/span.h"

struct haproxy_proxy {
    int64_t check_interval_ms; /* The longest among its servers; 0 when it cannot be told. */
    bool hashes_consistently;
    bool loads_state; /* A reload can keep its servers' states. */
    bool persists;    /* A cookie leads even to a server that is down. */
};

/* A zeroed config is empty and ready. */
struct haproxy_config {
    struct haproxy_proxy *proxies;
    size_t count;
    size_t capacity;
    struct name_table ids;
    /* By backend, the fewest usable servers that leave every rule on `nbsrv` as it is with all. */
    struct name_table least_servers;
    size_t peer_count;       /* In its largest `peers` section, itself included. */
    const char *state_file;  /* The global one, or NULL. */
    struct text saved_state; /* What that holds, if it can be read. */
    uint64_t *replaced_pids; /* The processes that this one was told to let finish, by -sf. */
    size_t replaced_count;
    struct arena arena;
};

/* Pure. text is all of its files, one after another; any bytes are safe to pass. */
void haproxy_config_parse(struct haproxy_config *config, struct span text);
/* Parses the files that this process was started with. If one cannot be read, or the process is no
 * HAProxy, the config stays empty. */
void haproxy_config_load(struct haproxy_config *config, uint64_t pid);
/* NULL when nothing certain is known of that backend. */
const struct haproxy_proxy *haproxy_config_find(const struct haproxy_config *config,
                                                const char *backend);
void haproxy_config_free(struct haproxy_config *config);
