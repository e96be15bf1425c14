/* transport.h: the caller that reaches the real world, by http, command, ssh and tcp. */
#pragma once

#include "model/call.h"

struct uv_loop_s;

/* Refuses a limit on open files under which calls could only wait. Ask before opening a loop. */
int transport_check_limits(struct error *err);
/* So many transports may be busy at once. Those opened from now on each take a part of the files
 * that the process may have open. */
void transport_share_descriptors(size_t count);
/* Commands run in folder. Borrows ssh and folder. An idle transport does not keep the loop alive.
 */
struct caller *transport_open(struct uv_loop_s *loop, const struct ssh_settings *ssh,
                              const char *folder);
/* Asks before each call that changes something leaves the queue. While veto returns a reason, such
 * calls end as REPLY_NOT_MADE. NULL asks nobody. */
void transport_set_veto(struct caller *caller, const char *(*veto)(void *context), void *context);
/* Ends each outstanding call as REPLY_LOST, and each that a callback starts as REPLY_NOT_MADE,
 * running the loop until all have been answered. */
void transport_cancel(struct caller *caller);
/* Cancels, then frees. Accepts NULL. */
void transport_close(struct caller *caller);
