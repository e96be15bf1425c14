/* query.h: asks a service manager about one service on one host. */
#pragma once

#include "adapters/service/program.h"
#include "observe/span.h"

/* The keys that every service manager's section has. */
struct service_plan {
    struct place place;
    const char *name;
    bool is_local;
    bool uses_sudo;
    int64_t timeout_ms;
};

/* All but the name, whose key differs. For KEY_EMBEDDED | KEY_INLINE at offset 0. */
extern const struct section service_access_section;

/* config starts with a service_plan. */
bool service_uses_ssh(const void *config);

/* Judges what the manager printed, whatever its exit status. Adds the identity to out and returns
 * true, or adds why there is none. With nothing added, the call's own outcome stands. */
typedef bool service_judge_fn(const char *name, struct span output, struct text *out);

/* A manager can call a service restarted while its old processes live on. */
struct survivor_check {
    /* Adds a line of shell that lists the processes that would show it; or nothing, for no need. */
    void (*write)(struct span output, const char *known, struct text *line);
    /* Adds why the identity does not stand, if it does not. */
    void (*judge)(const char *name, struct span output, struct span listing, struct text *out);
};

struct service_query {
    const struct service_plan *plan;
    const char *const *words; /* Ends with NULL; the service's name follows. May hold {{names}}. */
    service_judge_fn *judge;
    const struct survivor_check *survivors; /* May be NULL. Follows when judge gives an identity. */
    const char *known;                      /* The host's last identity, or NULL. */
};

void service_ask(const struct service_query *query, const struct adapter_context *around,
                 const struct host *host, reply_fn *done, void *context);
