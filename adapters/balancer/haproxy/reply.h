/* reply.h: reads what HAProxy's runtime API answers. Pure, and copies nothing: each span
 * points into the reply. Any bytes are safe to pass. */
#pragma once

#include "model/observation.h"
#include "observe/span.h"

/* Takes one command's answer, without the empty line that ends it, off the front of *rest.
 * False when that line never came. */
bool haproxy_next_answer(struct span *rest, struct span *answer);
/* An answer's first line, without the level that `severity-output` puts before a message. */
struct span haproxy_message(struct span answer);
/* Whether it can be a backend's or a server's name, and so is safe in a command. */
bool haproxy_is_name(struct span name);

struct haproxy_info {
    uint64_t pid;
    uint64_t start_time; /* 0 from releases that do not say. */
    uint64_t uptime_seconds;
    uint64_t process_count; /* nbproc */
    bool is_stopping;
};

/* show info */
bool haproxy_parse_info(struct span answer, struct haproxy_info *info);

enum { HAPROXY_COLUMNS_MAX = 255 };

/* A table whose columns are found by name. */
struct haproxy_rows {
    struct span rest;
    uint8_t field_of[HAPROXY_COLUMNS_MAX]; /* 0 for a column that is not wanted. */
    size_t column_count;                   /* Up to the last that is. */
    bool is_garbled;                       /* Why the rows ended, if not for lack of more. */
};

struct haproxy_stat {
    struct span backend;
    struct span server;
    struct span algorithm;
    struct span tracked; /* BACKEND/SERVER, or empty. */
    bool is_backup;
    bool agent_says_down;
    bool asks_for_none; /* NOLB: by `http-check disable-on-404`, it wants no new clients. */
    bool is_backend;    /* The backend's totals, and not one server's. */
    bool is_http;
    enum server_check health;
    uint64_t sessions; /* With the requests that queue for this very server. */
    uint64_t total_sessions;
    uint64_t denied;
    uint64_t failed;  /* Never connected, or answered with something that is not a response. */
    uint64_t retried; /* Tries that failed, and were made again here or elsewhere. */
    uint64_t responses;
    uint64_t responses_5xx;
    uint64_t weight;       /* As it is in effect. */
    uint64_t ramp_percent; /* Of slowstart; 100 once it is over. */
    uint64_t check_ms;
    uint64_t check_failures;
    uint64_t check_fall;
};

/* show stat. Rows of frontends and listeners are passed over. */
bool haproxy_stat_begin(struct haproxy_rows *rows, struct span answer);
bool haproxy_stat_next(struct haproxy_rows *rows, struct haproxy_stat *stat);

enum server_state { SERVER_READY, SERVER_DRAIN, SERVER_MAINT };
/* As `set server` takes them. */
extern const char *const server_state_names[SERVER_MAINT + 1];

struct haproxy_state {
    struct span backend;
    struct span server;
    struct span address;  /* Empty for a unix socket, and while its name does not resolve. */
    struct span dns_name; /* Empty when it has none. */
    uint64_t port;
    enum server_state own;       /* What was set on this very server. */
    enum server_state effective; /* With what a tracked server imposes. */
    bool is_unresolved; /* HAProxy itself keeps it in maintenance, for want of an address. */
    bool is_disabled_in_file;
    bool has_agent; /* One that HAProxy now obeys. */
    uint32_t weight;
    uint32_t configured_weight;
};

/* show servers state */
bool haproxy_state_begin(struct haproxy_rows *rows, struct span answer);
bool haproxy_state_next(struct haproxy_rows *rows, struct haproxy_state *state);

/* show map: takes the next map's name off the front of *rest. */
bool haproxy_next_map(struct span *rest, struct span *name);
/* show map NAME: takes the next entry. False at the end, and for an error's text. */
bool haproxy_next_entry(struct span *rest, struct span *key, struct span *value);
/* A whole number from 0 to 100, or SHARE_UNKNOWN. */
int32_t haproxy_parse_share(struct span value);
