/* lifecycle.h: a host's states, the moves between them, and what a failure costs the run. */
#pragma once

#include "engine/state.h"

/* What becomes of a failed host's place in the balancer. */
enum afterwards {
    AFTERWARDS_STAY_OUT, /* If it still serves, it leaves as soon as the floor allows. */
    AFTERWARDS_PUT_BACK,
    AFTERWARDS_LEAVE,
};

void lifecycle_move(struct engine *engine, struct host_run *host, enum host_state to,
                    const char *reason);
/* The bookkeeping of a move, without its record: for moves that the journal already holds. */
void lifecycle_apply(struct engine *engine, struct host_run *host, enum host_state to);
void lifecycle_fail(struct engine *engine, struct host_run *host, enum afterwards afterwards,
                    const char *reason);
/* Halts the run if the failures so far are too many. member is the latest. */
void lifecycle_charge_failure(struct engine *engine, const struct host_run *host, bool fails_canary,
                              const char *reason);
/* Sends a host that has fallen over back to the front of the queue, or fails it after too many
 * turns. */
void lifecycle_go_again(struct engine *engine, struct host_run *host, bool counts_as_turn,
                        const char *reason);
/* Notes that its process died with no restart of ours. Fails the host, and says so, if it keeps on.
 */
bool lifecycle_note_crash(struct engine *engine, struct host_run *host);
void lifecycle_step(struct engine *engine, struct host_run *host, enum step step);

void lifecycle_advance(struct engine *engine, struct host_run *host);
