/* balancer_reader.h: what a controller sees when it reads the simulated balancer. */
#pragma once

#include "sim/world.h"

enum { MEMO_BYTES = 12, ADMIN_COUNT = ADMIN_HELD + 1 };

/* One controller's readings of the balancer, each a difference from the one before. */
struct balancer_reader {
    struct server_view *views;    /* By host_id; servers is 0 before the first reading. */
    struct backend_place *places; /* BACKENDS_MAX for each host, if the balancer shows them. */
    const char **backend_names;   /* BACKENDS_MAX for each cell. */
    struct arena names;
    struct server_change *changes;
    size_t change_count;
    struct cell_traffic *traffic;
    uint32_t reloads;
    bool has_reloaded;
    host_id check_cursor;
    char memos[ADMIN_COUNT][WEIGHT_MAX + 1][MEMO_BYTES];
};

void balancer_reader_init(struct balancer_reader *reader, const struct world *world);
/* The next reading will hold every view. */
void balancer_reader_reset(struct balancer_reader *reader, struct world *world);
void balancer_reader_read(struct balancer_reader *reader, struct world *world);
void balancer_reader_free(struct balancer_reader *reader);
/* percent of the weight in a memo, or of the host's own when it is NULL. */
uint16_t balancer_reader_weight(const struct world_host *host, const char *memo, uint32_t percent);
