/* control_server.h: takes requests from the control socket while a run is alive.
 * An act is confirmed to its sender only once the journal holds it. */
#pragma once

#include <uv.h>

#include "live/control/control_message.h"

/* The run that takes the requests. All borrowed. */
struct control_target {
    const char *run_id;
    /* Adds to message what will now happen. On -1 the run is as it was. */
    int (*obey)(void *context, const struct control_request *request, const char *who,
                struct text *message, struct error *err);
    /* As recorder_added, and whether recorder_safe has reached that. */
    uint64_t (*recorded)(void *context);
    bool (*has_saved)(void *context, uint64_t recorded);
    void *context;
};

struct control_server;

/* Takes the listening descriptor. */
struct control_server *control_server_start(uv_loop_t *loop, int descriptor,
                                            struct control_target target);
/* Call a few times a second: sends the confirmations that are due, and drops silent peers. */
void control_server_tick(struct control_server *server);
/* Accepts NULL. */
void control_server_close(struct control_server *server);
