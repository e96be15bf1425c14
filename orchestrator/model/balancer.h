/* balancer.h: the operations of a balancer adapter. The rules for callbacks are in adapter.h. */
#pragma once

#include "model/adapter.h"
#include "model/finding.h"
#include "model/settings.h"

struct balancer_snapshot {
    const char *problem; /* NULL when it was read; otherwise nothing else is set. */
    bool reloaded;
    const struct server_view *views;    /* By host_id. */
    const struct cell_traffic *traffic; /* By cell_id, or NULL. */
};

typedef void snapshot_fn(void *context, const struct balancer_snapshot *snapshot);

struct server_order {
    host_id host;
    enum server_want want;
    uint32_t weight_percent;
    const char *memo;
    bool was_open_elsewhere; /* So a memo with no open server is not that of an adoption. */
};

/* What a plan may state about any balancer; 0 where it does not. */
struct balancer_facts {
    struct place place;
    int64_t check_interval_ms;
    uint32_t check_failures;
    double panic_percent; /* With fewer hosts healthy, it sends traffic to all of them. */
};

/* For an adapter's section to hold, with KEY_EMBEDDED | KEY_INLINE. */
extern const struct section balancer_facts_section;

/* What a run will ask of a balancer. */
struct balancer_needs {
    const bool *selected; /* By host_id, or NULL for all. */
    const struct drain_settings *drain;
    const struct adapter_list *balancers; /* All of the plan's. */
    /* By host_id: the run will take it out though it serves, and its cell is to serve meanwhile. */
    const bool *needs_peer;
    bool ramps_weights;
    bool ramps_share;
    bool counts_errors; /* The ramp relies on the balancer's own counts. */
    bool was_read;      /* The last read was good. If not, only the plan can be judged. */
};

struct balancer_ops {
    /* Touches nothing outside. Returns NULL with *err set when the plan cannot work. */
    void *(*open)(const void *config, const struct adapter_context *around, struct error *err);
    /* Complete after the first good read. */
    struct balancer_traits (*traits)(const void *self);
    void (*read)(void *self, snapshot_fn *done, void *context);
    /* OUTCOME_OK means that it was read back from every server. Copies *order. Orders that come
     * together are sent together. */
    void (*set_server)(void *self, const struct server_order *order, outcome_fn *done,
                       void *context);
    void (*set_share)(void *self, cell_id cell, uint32_t percent, outcome_fn *done, void *context);
    /* Adds what set_server would send, for a dry run. */
    void (*describe)(const void *self, const struct server_order *order, struct text *out);
    void (*close)(void *self);

    /* The rest may be NULL. */
    const struct balancer_facts *(*facts)(const void *self);
    /* Adds what the operator should know before a run. A fault refuses the run. May run the loop.
     */
    void (*review)(const void *self, const struct balancer_needs *needs, struct findings *findings);
    /* Adds a fault that says why the last read found no server for this host. */
    void (*explain_absence)(const void *self, host_id host, struct findings *findings);
};

bool balancer_needs_host(const struct balancer_needs *needs, host_id host);
/* Refuses to take out a backend's only server. kind is the balancer's word for a backend. */
void findings_add_sole_server(struct findings *findings, struct place place, const char *server,
                              const char *kind, const char *backend);
/* How long the balancer needs to notice a dead host, or 0 when the plan does not say. */
int64_t balancer_facts_notice_ms(const struct balancer_facts *facts);
void request_counts_add(struct request_counts *sum, struct request_counts part);
/* Adds part's servers to sum, which starts zeroed. Leaves the memo and the places alone. */
void server_view_add(struct server_view *sum, const struct server_view *part);
/* Adds a server to a host's places, of which there are *count, with room for one more. Servers in
 * one backend share a place. */
void backend_places_add(struct backend_place *places, uint16_t *count, struct backend_place server);
/* Points the view at a copy of its places. */
void server_view_keep_places(struct server_view *view, struct arena *arena);
/* Whether they agree in all but the memo. */
bool server_view_equal(const struct server_view *left, const struct server_view *right);
/* Leaves out of a serving host's servers those in a backend or balancer where no host is open. The
 * floor relies only on a host whose servers are all open, and it has nothing to guard there. */
void server_view_discount(struct server_view *view, uint32_t spare_servers);
/* Adds part to sum, whose share starts as SHARE_UNKNOWN. Of two shares the lower is kept, so that
 * one left low is never hidden. */
void cell_traffic_add(struct cell_traffic *sum, const struct cell_traffic *part);
/* percent of weight, rounded, but never down to 0. */
uint32_t weight_scale(uint32_t weight, uint32_t percent);
