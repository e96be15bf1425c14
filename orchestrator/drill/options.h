/* options.h: the size and physics of a practice fleet. Each option is one number. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

enum option {
    OPTION_HOSTS,
    OPTION_CELLS,
    OPTION_BALANCERS,
    OPTION_PORT,
    OPTION_CHECK_MS,
    OPTION_CHECK_TIMEOUT_MS,
    OPTION_FALL,
    OPTION_RISE,
    OPTION_SHED,
    OPTION_LOAD,
    OPTION_RETRIES,
    OPTION_CLIENT_TIMEOUT_MS,
    OPTION_WARMUP_MS,
    OPTION_SLOW_EVERY,
    OPTION_SLOW_FACTOR,
    OPTION_STORE_CAPACITY,
    OPTION_WORKERS,
    OPTION_SERVICE_MS,
    OPTION_STORE_DELAY_MS,
    OPTION_QUEUE_LIMIT,
    OPTION_QUEUE_TIMEOUT_MS,
    OPTION_OVERLOAD_LEAK,
    OPTION_JOIN_CAPACITY,
    OPTION_FULL_CAPACITY,
    OPTION_JOIN_MS,
    OPTION_JOIN_LAG_MS,
    OPTION_JOIN_AT,
    OPTION_WARNING,
    OPTION_QUIET,
    OPTION_SPREAD,
    OPTION_PEER_THREADS,
    OPTION_THREAD_LIMIT,
    OPTION_FD_LIMIT,
    OPTION_STOP,
    OPTION_COUNT,
};

enum warning { WARNING_EARLY, WARNING_LATE, WARNING_NONE };
enum join_moment { JOIN_AT_ADMISSION, JOIN_AT_START };
enum stop_style { STOP_GRACEFUL, STOP_ABRUPT };
enum shed_style { SHED_REFUSE, SHED_SPILL };
enum { FLEET_HOSTS_MAX = 500, FLEET_CELLS_MAX = 26, FLEET_BALANCERS_MAX = 2 };

/* Atomic, since the frontends read what the supervisor changes. */
struct options {
    _Atomic double values[OPTION_COUNT];
};

void options_init(struct options *options);
/* name has no dashes before it. With running set, options that shape the fleet are refused. */
int options_set(struct options *options, const char *name, const char *value, bool running,
                struct error *err);
void options_describe(FILE *out);

static inline uint32_t option_count(const struct options *options, enum option option) {
    return (uint32_t)options->values[option];
}
