/* member.h: a host as a member of a cluster: what its looks show, and what precedes its stop. */
#pragma once

#include "engine/state.h"

/* After the look has been judged. */
void member_note_look(struct engine *engine, struct host_run *host, const struct host_look *look);
/* Its readings are void, or are of a process that is being replaced. */
void member_forget(struct host_run *host);
/* Has the next looks at the host ask whether the cluster would let it stop. */
void member_ask_consent(struct engine *engine, struct host_run *host);
/* Whether it is a sound leader that can hand over, or has begun to in this turn. */
bool member_hands_over(const struct engine *engine, const struct host_run *host);
/* For a host that is about to be called. Reads its groups afresh, and has a leader hand over.
 * Returns true once nothing is left to wait for; may_disrupt then has the last word. */
bool member_prepare(struct engine *engine, struct host_run *host);
void member_note_handover(struct engine *engine, struct host_run *host, const struct event *event);
