/* looks.h: when each host is looked at, within the budget for reads. */
#pragma once

#include "engine/state.h"

enum { GLANCES_IN_A_ROW = 3 };

/* Asks for a look at time_ms or, if one is asked for sooner, then. */
void looks_ask(struct engine *engine, const struct host_run *host, int64_t time_ms);
/* Asks for one ahead of all the routine ones. */
void looks_ask_now(struct engine *engine, const struct host_run *host);
/* Asks for a look at the next few of the host's peers that have been seen well. */
void looks_ask_peers(struct engine *engine, const struct host_run *host, uint32_t count);
/* From here on only new looks count as fresh. */
void looks_expire(const struct engine *engine, struct host_run *host);
/* Says whether the host has a fresh look, and asks for one: at once if it has none, and else
 * interval_ms after it. */
bool looks_keep_fresh(struct engine *engine, const struct host_run *host, int64_t interval_ms);
/* How often to look at a host that has been starting since since_ms. */
int64_t looks_starting_interval_ms(const struct engine *engine, int64_t since_ms);
/* When the sweep will have come round since from_ms. It hurries until then. */
int64_t looks_await_sweep(struct engine *engine, int64_t from_ms);

void looks_send(struct engine *engine);
/* Until a survey that begins now should be over. */
void looks_defer_sweep(struct engine *engine);
