/* switch.h: a balancer in which a host is simply in or out, switched by the plan's own calls.
 * The calls and health_page adapters are its two faces.
 * Inside it, a host is a listing: one of the fleet's hosts, or after them one of their aliases. */
#pragma once

#include "adapters/balancer/backend_book.h"
#include "adapters/balancer/queue.h"

enum unlisted { UNLISTED_MISSING, UNLISTED_OUT };

struct switch_plan {
    struct place place;
    const struct call *drain;
    const struct call *enable;
    int64_t confirm_ms;
    struct balancer_facts facts;

    /* Of calls; each may be absent. */
    const struct call *set_share;
    const struct reading *states;
    const char *server;
    struct pairs synonyms;
    enum unlisted unlisted;
    bool forgets_checks;

    /* Of health_page. */
    const struct call *page;
    uint32_t drained_status;
    uint32_t check_passes;
};

struct switch_host {
    bool is_known;    /* Its view was read or set, not assumed. */
    bool is_ours;     /* We took it out, and have not put it back. */
    bool is_changing; /* A change awaits confirmation, so every read must cover it. */
    bool is_listed;   /* By the read in progress. */
    bool page_passes;
    bool is_backup;             /* It has been called so. */
    struct backend_place place; /* Unnamed unless `states` gives several lists. */
    int64_t out_since_ms;       /* Since when its page has been seen to fail; 0 while it passes. */
};

struct switchboard {
    struct balancer_queue *queue;
    const struct switch_plan *plan;
    const struct adapter_context *around; /* Its fleet is the listings. */
    struct adapter_context context;
    struct fleet listings;
    uint32_t host_count;    /* Without the aliases. */
    host_id *first_aliases; /* By host_id, and one more: where each one's aliases begin. */
    struct backend_book backend_book;
    struct arena sums;
    const char **servers; /* By host_id. */
    struct name_table ids;
    struct switch_host *hosts;
    struct server_view *views;
    struct cell_traffic *traffic;
    /* By host_id: the first host for which that call reads the same, so that the two can share it.
     * NULL where each host takes a call of its own. */
    const host_id *drain_leaders, *enable_leaders, *states_leaders;
    struct arena arena;

    host_id sweep; /* Where the next read goes on among the hosts at rest. */
    size_t reads_pending;
    char problem[512];
    char stranger[128]; /* A name in the last reading that is no host's. */
};

/* For the balancer_ops of both faces. */
void *switch_open(const void *config, const struct adapter_context *around, struct error *err);
struct balancer_traits switch_traits(const void *self);
const struct balancer_facts *switch_facts(const void *self);
void switch_describe(const void *self, const struct server_order *order, struct text *out);
void switch_set_server(void *self, const struct server_order *order, outcome_fn *done,
                       void *context);
void switch_close(void *self);

/* Fills in around and the listings. */
void switch_list_aliases(struct switchboard *board, const struct adapter_context *around);
/* The views of the fleet's own hosts, valid until the next call. */
const struct server_view *switch_sum_up(struct switchboard *board);
/* The listings that an order is for, of which there is at least one. There must be room for all of
 * the host's. */
size_t switch_find_listings(const struct switchboard *board, const struct server_order *order,
                            host_id *listings);

void switch_read(void *self);
void switch_apply(void *self, struct change_batch *batch);
/* host may be NO_HOST. */
struct scope switch_scope(const struct switchboard *board, host_id host);
/* For one call about hosts that have the same leader, of which there must be one. Borrows hosts. */
struct scope switch_scope_of_many(const struct switchboard *board, const host_id *hosts,
                                  size_t count);
struct server_view switch_view(bool is_open, enum server_check health);
/* How long after its page changes the balancer has surely followed, with a check to spare. */
int64_t switch_page_lag_ms(const struct switch_plan *plan, bool is_leaving);
