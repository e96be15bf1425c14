/* loaded.h: what nginx loads, from the output of `nginx -T`. Pure; any bytes are safe to pass. */
#pragma once

#include "adapters/balancer/nginx/file.h"
#include "base/memory.h"

struct nginx_loaded_server {
    struct nginx_server line;
    const char *path;
    bool is_in_our_file;
};

/* Its spans point into the dump. A zeroed value is empty and ready. */
struct nginx_loaded {
    size_t file_count;
    bool has_our_file;
    struct nginx_loaded_server *servers; /* An upstream's stand together. */
    size_t server_count, server_capacity;
    struct span *passed_to; /* The address or upstream of each proxy_pass and its like. */
    size_t pass_count, pass_capacity;
    struct span shutdown_timeout; /* Empty when there is none. */
    bool spares_idle_clients; /* A reload does not close a connection that is about to be used. */
    struct arena arena;
};

/* Our file is known by its text, since a container has it under another path. */
void nginx_loaded_parse(struct nginx_loaded *loaded, struct span dump, struct span our_file);
void nginx_loaded_free(struct nginx_loaded *loaded);
