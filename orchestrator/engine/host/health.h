/* health.h: judges a look at a host against the gates. */
#pragma once

#include "engine/state.h"

void health_note(struct engine *engine, struct host_run *host, const struct host_look *look,
                 uint32_t serial);
/* Forgets all but the last identity. */
void health_void(struct host_run *host);
/* Forgets the faults of a process that has been replaced. */
void health_forgive(struct host_run *host);
/* Works out its state, witnesses and bearing afresh. */
void health_review(struct engine *engine, struct host_run *host);
/* Until then the host is not blamed for failing, since the cause may be one that it shares. */
int64_t health_excused_until_ms(const struct engine *engine, const struct host_run *host);
bool health_is_excused(const struct engine *engine, const struct host_run *host);
/* Whether two witnesses speak against a host that the run holds out. Its being out is not one. */
bool health_is_condemned(const struct engine *engine, const struct host_run *host);
/* Whether the process that a proven restart replaced has answered the last look. */
bool health_shows_old_process(const struct host_run *host);
/* It has looked bad, but not yet often enough. */
bool health_is_undecided(const struct host_run *host);
/* Whether the last look found a process other than the one that passed, or has to pass, the gates.
 */
bool health_has_other_process(const struct host_run *host);
/* Why the gates are closed. Never NULL. */
const char *health_problem(const struct host_run *host);
/* It was well, and since it fell no host of its cell has been seen to pass while it fails. */
bool health_may_share_fault(const struct host_run *host);
