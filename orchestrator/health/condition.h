/* condition.h: whether a host is well, and who says that it is not. Runs, `diagnose` and dry runs
 * all ask here. Pure. */
#pragma once

#include "model/fact.h"

/* "Keeps" giving a bad answer. */
enum { LOOKS_IN_A_ROW = 3 };

enum health_state {
    HEALTH_UNSEEN,
    HEALTH_GOOD,    /* It passes its probes, whatever its map says. */
    HEALTH_SUSPECT, /* It has failed them, but not yet three times in a row. */
    HEALTH_DOUBT,   /* It gives no clear answer, and the fault may be ours. */
    HEALTH_BROKEN,
    HEALTH_STOPPED,
};

static inline bool state_is_failing(enum health_state state) {
    return state == HEALTH_BROKEN || state == HEALTH_STOPPED;
}

enum balancer_word {
    BALANCER_SAYS_NOTHING, /* There is none, or it makes no checks. */
    BALANCER_SAYS_UP,
    BALANCER_SAYS_DOWN, /* Or it has the host out, and not because we have just drained it. */
};

/* What is known of a host that has been looked at. */
struct testimony {
    enum verdict probes;
    enum contact contact;
    bool keeps_failing;
    enum balancer_word balancer;
    bool peers_answer; /* So that its silence is not ours. */
};

/* view may be NULL. */
enum balancer_word balancer_word_of(const struct server_view *view, bool is_drained_by_us);
enum health_state condition_judge(const struct testimony *testimony);
