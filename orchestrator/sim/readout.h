/* readout.h: what a controller sees when it reads the simulated fleet. */
#pragma once

#include "sim/world.h"

struct host_readout {
    struct host_look look; /* Its identity is set by readout_look. */
    uint32_t boot;
};

/* Returns how long the answer takes. A lost look gets none. */
int64_t readout_host(struct world *world, const struct action *action, bool is_lost,
                     struct host_readout *readout);

enum { IDENTITY_BYTES = 12, MEMO_BYTES = 12, ADMIN_COUNT = ADMIN_HELD + 1 };

/* The look, whose identity points into the buffer. */
const struct host_look *readout_look(struct host_readout *readout,
                                     char identity[static IDENTITY_BYTES]);

/* One controller's readings of the balancer, each a difference from the one before. */
struct balancer_reader {
    struct server_view *views; /* By host_id; servers is 0 before the first reading. */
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
uint16_t readout_weight(const struct world_host *host, const char *memo, uint32_t percent);
