/* adapter.h: what every adapter is. An adapter is one file that declares its plan keys and fills in
 * the operations of its kind, and one line in adapters/table.c.
 * A callback runs exactly once, from the loop and never inside the call that asked for it. What it
 * is given is valid only while it runs. Close an adapter only when none is outstanding. */
#pragma once

#include "model/call.h"
#include "model/finding.h"
#include "model/observation.h"

struct adapter {
    enum adapter_kind kind;
    const char *name; /* Its key in a plan. */
    const char *help;
    const struct section *section;
    const void *ops; /* struct inventory_ops, balancer_ops and so on, by kind. */
};

struct adapter_table {
    const struct adapter *const *items;
    size_t count;
};

/* An adapter as one plan configures it. */
struct adapter_use {
    struct place place;
    const struct adapter *adapter;
    const void *config; /* The struct of adapter->section. */
};

struct adapter_list LIST_OF(struct adapter_use);

/* What an adapter works with. It outlives the adapter. */
struct adapter_context {
    struct uv_loop_s *loop;
    struct caller *caller;
    const struct fleet *fleet; /* Still being filled, for an inventory. */
    struct pairs vars;
    const char *plan_name;
    const struct adapter_use *inventory; /* So that one adapter's kinds can share a connection. */
    void (*warn)(const char *format, ...) PRINTF_LIKE(1, 2); /* For an inventory; may be NULL. */
};

typedef void outcome_fn(void *context, enum outcome outcome, const char *problem);

/* problem is NULL with VERDICT_PASS. */
typedef void readiness_fn(void *context, enum verdict verdict, const char *problem);

/* Why a host most often leaves an inventory. */
enum departure {
    DEPARTS_BY_HAND,
    DEPARTS_AT_DEATH,   /* It keeps its own entry alive. */
    DEPARTS_AT_RESTART, /* It comes back under another name. */
};

struct inventory_ops {
    enum departure departure;
    /* Adds the hosts, running the loop until it has them. wanted holds each name that the plan or
     * the selection uses, for inventories whose other variables may be secrets. */
    int (*load)(const void *config, const struct adapter_context *around, struct text_list wanted,
                struct fleet *fleet, struct error *err);
    /* May be NULL. Fails if the plan now leads elsewhere than around->fleet->origin. */
    int (*check_origin)(const struct adapter_context *around, struct error *err);
    /* May be NULL. Whether the platform that lists the host sends it traffic. In a plan that has no
     * balancer to say so, this is one more probe. */
    void (*ask_readiness)(const struct adapter_context *around, host_id host, readiness_fn *done,
                          void *context);
};

/* Whoever asked for a restart that may take several tries. */
struct restart_listener {
    /* Asked just before each try: why the restart must not be made after all, or NULL. With an
     * objection it ends as OUTCOME_WITHHELD. */
    const char *(*objection)(void *context);
    void (*held_up)(void *context, const char *obstacle); /* Each new reason to try again. */
    outcome_fn *done;
    void *context;
};

/* Where a plan's restart or stop is not a plain call. */
struct restarter_ops {
    void (*restart)(const void *config, const struct adapter_context *around,
                    const struct host *host, int64_t timeout_ms, struct restart_listener listener);
    void (*describe)(const void *config, const struct adapter_context *around,
                     const struct host *host, struct text *out);
    /* May be NULL. Adds whether a restart would be allowed, running the loop to find out. */
    void (*review)(const void *config, const struct adapter_context *around,
                   struct findings *findings);
};

typedef void grace_fn(void *context, int64_t grace_ms);

/* Where a plan's identity is not a plain reading. */
struct identifier_ops {
    /* On REPLY_OK the body is the identity of a live process. known is the last that the host had,
     * or NULL, and lasts until done. */
    void (*identify)(const void *config, const struct adapter_context *around,
                     const struct host *host, const char *known, reply_fn *done, void *context);
    /* May be NULL. On REPLY_OK the body names a socket unit that outlives the service's stop, and
     * starts it again at the next connection. */
    void (*read_trigger)(const void *config, const struct adapter_context *around,
                         const struct host *host, reply_fn *done, void *context);
    /* May be NULL. How long the service may take to stop before it is killed: TIME_NEVER for no
     * limit, 0 when that cannot be read. */
    void (*read_grace)(const void *config, const struct adapter_context *around,
                       const struct host *host, grace_fn *done, void *context);
    bool (*uses_ssh)(const void *config); /* May be NULL, for never. */
};

struct member_list {
    const char *problem; /* NULL when it was read. */
    struct text_list names;
    const char *revision; /* Of the last change under the prefix. */
    const char *value;    /* Of the one key, for compare: value; else NULL. */
};

typedef void member_list_fn(void *context, const struct member_list *list);

struct authority_ops {
    void *(*open)(const void *config, const struct adapter_context *around);
    bool (*is_per_cell)(const void *config, struct pairs vars);
    /* Only with wants_revision must the revision count deletions, which may take more requests. */
    void (*read)(void *self, const char *cell, bool wants_revision, member_list_fn *done,
                 void *context);
    void (*close)(void *self);
};
