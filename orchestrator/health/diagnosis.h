/* diagnosis.h: says what is wrong with a host, on what evidence, and whether a restart can help.
 * Pure. */
#pragma once

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "health/requests.h"
#include "health/triage.h"

/* Gravest first. */
enum cause {
    CAUSE_THREAD_LIMIT,
    CAUSE_FD_LIMIT,
    CAUSE_TURNED_AWAY,
    CAUSE_RESTART_FAILED,
    CAUSE_FAILS_SINCE_RESTART,
    CAUSE_STOPPED,
    CAUSE_LACKS_PEERS,
    CAUSE_UNREACHABLE,
    CAUSE_SILENT,
    CAUSE_MAP_INCOMPLETE,
    CAUSE_MAP_STALE,
    CAUSE_WARMING,
    CAUSE_THROTTLED,
    CAUSE_OVERLOADED,
    CAUSE_BLOCKED,
    CAUSE_LATCHED,
    CAUSE_FAILING,
    CAUSE_FAILS_CLIENTS,
    CAUSE_BEHIND,
    CAUSE_EJECTED,
    CAUSE_LOW_HEADROOM,
    CAUSE_UNKNOWN,
    CAUSE_HELD,
    CAUSE_NONE,
    CAUSE_COUNT,
};

enum restart_help { RESTART_HELPS, RESTART_MAY_HELP, RESTART_DOES_NOT_HELP };

struct cause_card {
    const char *name; /* For --json: add, never rename. */
    const char *title;
    enum restart_help help;
    const char *advice;
};

extern const struct cause_card cause_cards[CAUSE_COUNT];

enum restart_result {
    RESTART_LEFT_NO_DOUBT, /* There was none, or the host passed its gates after it. */
    RESTART_WAS_CALLED,
    RESTART_GAVE_NO_PROCESS,
    RESTART_NEVER_PASSED,
    RESTART_FAILED_CLIENTS,
};

/* What a run saw come of its last restart of a host. */
struct last_restart {
    enum restart_result result;
    int64_t age_ms;
    const char *identity; /* Of the process that it gave, or NULL. */
    const char *problem;  /* In the run's words, or NULL. */
};

struct host_signs {
    const struct host_look *look;
    const struct server_view *view; /* NULL when no balancer was read. */
    bool balancer_had_time; /* To notice, if the host had died just before the first look. */
    bool is_held;           /* A run has left it out of service. */
    struct peer_signs peers;
    struct last_restart last_restart;
    struct requests requests; /* Real ones, while it was watched. */
    struct amount min_free;
    double usual_latency_ms; /* Of the fleet's passing probes; 0 when that is not known. */
};

/* Adds the evidence, unless the cause is CAUSE_NONE. */
enum cause diagnose(const struct host_signs *signs, struct text *evidence);
/* "Title: evidence", or NULL for a host with nothing wrong. */
const char *diagnosis_line(const struct host_signs *signs, struct arena *arena);
