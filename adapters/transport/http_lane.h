/* http_lane.h: a libcurl handle with at most one connection, to one origin, kept for reuse.
 * libcurl walks its whole connection and name caches on each transfer, so with thousands of hosts
 * one shared cache costs more than the calls. Each lane has caches of its own. */
#pragma once

#include <curl/curl.h>

#include "adapters/transport/chain.h"
#include "adapters/transport/request.h"

enum { LANE_BUCKETS = 4096 };

struct lane {
    CURL *easy;
    CURLSH *caches;
    char *key; /* The origin and the TLS settings. */
    char *host;
    uint16_t port;
    struct curl_slist *addresses; /* NULL until its host has been resolved. */
    struct curl_slist *headers;
    host_id last_host; /* That its latest call was about. */
    uint64_t opened_ns;
    uint64_t idle_since_ms;
    struct chain_link bucket_link;
    struct chain_link idle_link;

    bool is_added;
    bool is_reusable;
    bool is_oversized;
    bool gives_way;
    bool has_sent;
    int socket_error;
    char error[CURL_ERROR_SIZE];
};

/* The idle lanes. Zeroed, it is empty and ready. */
struct lanes {
    struct chain buckets[LANE_BUCKETS];
    struct chain idle; /* The longest idle first. */
};

/* An idle lane to the request's origin, opened after since_ns, if it may use one; else a new one.
 * NULL for a bad URL. Times in ns are uv_hrtime's. */
struct lane *lanes_take(struct lanes *lanes, const struct request *request, uint64_t since_ns);
/* Keeps the lane or closes it. */
void lanes_give_back(struct lanes *lanes, struct lane *lane, uint64_t now_ms);
void lanes_close_for(struct lanes *lanes, host_id host);
/* Closes lanes until at most count are idle, and all that have been idle since before since_ms. */
void lanes_trim(struct lanes *lanes, size_t count, uint64_t since_ms);

/* How much of the URL is its scheme, host and port; 0 unless it is http or https. */
size_t url_origin_length(const char *url);
