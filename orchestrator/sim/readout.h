/* readout.h: what a controller sees when it looks at a simulated host. */
#pragma once

#include "sim/world.h"

struct host_readout {
    struct host_look look; /* Its identity is set by readout_look. */
    uint32_t boot;
};

/* How long the host takes over a probe or a check, this time. */
double readout_answer_ms(struct world *world, const struct world_host *host);
/* Returns how long the answer takes. A lost look gets none. */
int64_t readout_host(struct world *world, const struct action *action, bool is_lost,
                     struct host_readout *readout);

enum { IDENTITY_BYTES = 12 };

/* The look, whose identity points into the buffer. */
const struct host_look *readout_look(struct host_readout *readout,
                                     char identity[static IDENTITY_BYTES]);
