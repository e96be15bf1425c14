/* calls.h: carries the engine's actions to the simulated fleet, over a network that may lose them.
 */
#pragma once

#include "sim/balancer_reader.h"
#include "sim/schedule.h"

/* A controller's connection to the fleet. */
struct switchboard {
    struct world *world;
    struct schedule schedule;
    struct balancer_reader reader;
    uint32_t controller; /* Counts those that have gone before. */
    uint32_t orders;
    char identity[IDENTITY_BYTES];
};

/* For any action but ACTION_RECORD. */
void calls_send(struct switchboard *board, const struct action *action);
/* For a call at STAGE_ARRIVES or STAGE_LANDS. */
void calls_arrive(struct switchboard *board, struct pending_call *pending_call);
/* The event for a call at STAGE_REPLIES. It points into both. */
struct event calls_reply(struct switchboard *board, struct pending_call *pending_call);
