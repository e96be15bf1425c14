/* control_server.h: takes requests from the control socket while a run is alive.
 * An act is confirmed to its sender only once the journal holds it. */
#pragma once

#include "live/control/steering.h"

struct control_server;

/* Takes the listening descriptor. Borrows the rest. */
struct control_server *control_server_start(uv_loop_t *loop, int descriptor,
                                            struct steering *steering);
/* Call a few times a second: sends the confirmations that are due, and drops silent peers. */
void control_server_tick(struct control_server *server);
/* Accepts NULL. */
void control_server_close(struct control_server *server);
