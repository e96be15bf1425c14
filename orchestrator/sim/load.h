/* load.h: what returning hosts and waiting clients do to the hosts that serve. */
#pragma once

#include "sim/world.h"

void load_note_admission(struct world *world, struct world_cell *cell);
void load_note_start(struct world *world, struct world_cell *cell);
/* How many returns the cell's weakest host bears now, and the part of that which is in use. */
double load_room(const struct world *world, const struct world_cell *cell);
double load_strain(const struct world *world, const struct world_cell *cell);
/* As a fraction of its limit. */
double load_pressure(const struct world *world);
/* How many times as long as usual the host takes to answer. */
double load_slowness(struct world *world, const struct world_host *host);
int64_t load_next_ms(const struct world *world);
/* Counts requests and errors, and overloads, relieves or crashes hosts. */
void load_advance(struct world *world);
