/* control_socket.h: NAME.sock in the state folder, where a live run takes requests.
 * Only those who may write to the folder can connect. Its path may be of any length. */
#pragma once

#include "live/control/control_message.h"

/* For the holder of the fleet's lock. Returns a listening descriptor. */
int control_socket_listen(const char *state_dir, const char *plan_name, struct error *err);
void control_socket_remove(const char *state_dir, const char *plan_name);
/* Returns a descriptor; or -1, with *is_absent set if the only fault is that nothing listens. */
int control_socket_connect(const char *state_dir, const char *plan_name, bool *is_absent,
                           struct error *err);
/* Sends the request, waits for the reply, and closes the descriptor. As control_reply_parse. */
int control_socket_ask(int descriptor, const struct control_request *request, struct text *run_id,
                       struct text *message, struct error *err);
