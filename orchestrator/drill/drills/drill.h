/* drill.h: what a drill is. Each is played twice, on a fresh fleet each time: once as a plain
 * script would handle its incident, and once with relight. */
#pragma once

#include "base/memory.h"
#include "drill/drills/rehearsal.h"

/* One of those two rounds. */
struct round {
    struct rehearsal stage;
    const char *plan;
    const char *relight;
    const struct drill *drill;
    uint32_t hosts;
    struct arena arena;
    json_t *during;     /* The fleet's stats while the incident was handled, */
    json_t *afterwards; /* and for a little while after that. */
    json_t *claims;     /* Each {text, held}. */
    json_t *notes;      /* What this machine could not enforce. */
};

typedef void drill_step_fn(struct round *round);

/* A line of the result: one of the fleet's counts, "during" the handling or "afterwards". */
struct score_row {
    const char *period;
    const char *count;
    const char *witness;
    const char *label;
};

struct drill {
    const char *name;
    const char *summary;
    uint32_t hosts, least_hosts, most_hosts;
    const struct score_row *rows; /* Ends in a zeroed one. NULL for those of frontends. */
    drill_step_fn *build;         /* Calls round_build. */
    drill_step_fn *foresee;       /* What relight can tell before the incident. May be NULL. */
    drill_step_fn *cause;
    /* Each of these two calls round_measure, and claims what it should have done. */
    drill_step_fn *handle_plainly;
    drill_step_fn *handle_with_relight;
    /* Commands to try by hand, a line each, with $PLAN for the plan. */
    const char *(*suggest)(struct round *round);
};

extern const struct drill thread_limit_drill, herd_drill, surge_drill, no_healthy_upstream_drill,
    latched_drill, zero_502_drill, lost_quorum_drill, site_drill;

/* Starts the fleet with the drill's size and plan, and these further options of `up`. */
void round_build(struct round *round, const char *const *options);
/* These two last as long as the round. round_names takes the numbers of hosts, from 1. */
const char *round_number(struct round *round, uint32_t number);
const char *round_names(struct round *round, uint32_t first, uint32_t last);
/* As rehearsal_await, for a condition without which the incident has not happened. */
void round_await(struct round *round, const char *name, long long least, long long most);
/* Ends the handling, and watches this many more of the client's requests. */
void round_measure(struct round *round, uint32_t requests);

/* The drill passes only if every claim of both rounds held. */
void round_claim(struct round *round, bool held, const char *format, ...) PRINTF_LIKE(3, 4);
/* Runs a relight command that changes the fleet, and claims that it exits with 0. */
void round_run(struct round *round, const char *const *words);
/* Runs a relight command that only looks, and returns its exit status. */
int round_ask(struct round *round, const char *const *words);
/* Whether one line of the last answer holds both. */
bool round_was_told(const struct round *round, const char *phrase, const char *other);
/* Claims that this many hosts serve afterwards, and that no request fails or is shed. */
void round_claim_health(struct round *round, uint32_t hosts);
/* Claims that this host was restarted once, and no other at all. */
void round_claim_sole_restart(struct round *round, const char *host);
/* One host's own stats, while the incident was handled. */
const json_t *round_host(const struct round *round, const char *host);
