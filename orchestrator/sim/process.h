/* process.h: a simulated host's process: its start, warm-up, map, resources and death. */
#pragma once

#include "sim/world.h"

/* Ends the process, if there is one. A new one listens at start_ms, which may be TIME_NEVER. */
void process_end(struct world *world, struct world_host *host, int64_t start_ms);
void process_crash(struct world *world, struct world_host *host, int64_t start_ms);
/* Ends it for good, and the authority no longer lists it. */
void process_retire(struct world *world, struct world_host *host);
/* Ends it, and no other can start. */
void process_lose_machine(struct world *world, struct world_host *host);
void process_on_timer(struct world *world, struct world_host *host);
void process_on_store_timer(struct world *world, struct world_store *store);

void process_set_absent(struct world *world, struct world_host *host, bool is_absent);

/* Nothing that a probe or a check could find is wrong with it, but perhaps the dependency. */
bool process_is_sound(const struct world *world, const struct world_host *host);
/* Of the requests to a host that does not work, those that succeed all the same. */
float process_unspoilt_fraction(const struct world *world, const struct world_host *host);
bool process_works(const struct world *world, const struct world_host *host);
bool process_passes_probes(const struct world *world, const struct world_host *host);
bool process_has_right_map(const struct world *world, const struct world_host *host);
/* How much of its map it has built, from 0 to 1. */
double process_progress(const struct world *world, const struct world_host *host);
double process_use(const struct world *world, const struct world_host *host,
                   enum resource resource);
/* What the other processes of its machine take from a limit that they share. */
double process_use_by_neighbours(const struct world *world, const struct world_host *host,
                                 enum resource resource);
bool process_is_over_limit(const struct world *world);
