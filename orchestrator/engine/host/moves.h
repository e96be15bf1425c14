/* moves.h: a host's states and steps, and the moves between them. */
#pragma once

#include "engine/state.h"

/* What becomes of a failed host's place in the balancer. */
enum afterwards {
    AFTERWARDS_STAY_OUT, /* If it still serves, it leaves as soon as the floor allows. */
    AFTERWARDS_PUT_BACK,
    AFTERWARDS_LEAVE,
};

/* How a host fell over after it was warm. */
enum fall { FALL_FAILING, FALL_DEAD, FALL_CRUSHED };

void host_move(struct engine *engine, struct host_run *host, enum host_state to,
               const char *reason);
void host_step(struct engine *engine, struct host_run *host, enum step step);
/* Sets up what is transient for the state that the journal has the host in. */
void host_enter_state(struct engine *engine, struct host_run *host);
/* Holds the host out of the traffic, unless that may not be done. Says which. */
bool host_take_out(struct engine *engine, struct host_run *host);
void host_fail(struct engine *engine, struct host_run *host, enum afterwards afterwards,
               const char *reason);
void host_fail_for(struct engine *engine, struct host_run *host, enum move_cause cause,
                   enum afterwards afterwards, const char *reason);
/* Puts a host that was taken out, and never restarted, back as it was. */
void host_undo(struct engine *engine, struct host_run *host);
/* Sends a host back to the front of the queue, or fails it after too many falls. */
void host_go_again(struct engine *engine, struct host_run *host, enum fall fall,
                   const char *reason);
/* Fails a host whose process has died so many times in a row, if that is too many. Says which. */
bool host_fail_if_crashing(struct engine *engine, struct host_run *host, uint32_t crashes);
