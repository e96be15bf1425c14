/* ramp.h: a cell's share of the traffic: shed when it cannot carry it, and given back step by step.
 */
#pragma once

#include "engine/state.h"

void ramp_note_traffic(struct engine *engine, struct cell_run *cell,
                       const struct cell_traffic *traffic, bool has_reloaded);
void ramp_note_errors(struct engine *engine, struct cell_run *cell, const struct event *event);
void ramp_note_outcome(struct engine *engine, struct cell_run *cell, const struct event *event);
void ramp_advance(struct engine *engine, struct cell_run *cell);

/* The next step up, in percent, if the cell has too few hosts for it; else 0. */
uint32_t ramp_blocked_step(const struct engine *engine, const struct cell_run *cell);
/* For a cell with no host left to work on: whether its share may still climb. */
bool ramp_goes_on(struct engine *engine, struct cell_run *cell);
