/* condition.h: whether a host is well, and who says that it is not. Runs, `diagnose` and dry runs
 * all ask here. Pure. */
#pragma once

#include "model/fact.h"

/* "Keeps" giving a bad answer. */
enum { LOOKS_IN_A_ROW = 3 };

#define BUSY_CORES 0.8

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

/* Who says that a host is bad. */
enum witness {
    WITNESS_PROBES,
    WITNESS_BALANCER,
    WITNESS_REQUESTS, /* Most of its real requests fail. */
    WITNESS_PROCESS,  /* The one that served is gone. */
    WITNESS_OPERATOR,
    WITNESS_CURE, /* A restart has mended the same failure on another host. */
};

/* What is known of a host that has been looked at. */
struct testimony {
    enum verdict probes;
    enum contact contact;
    bool keeps_failing;
    enum balancer_word balancer;
    bool balancer_had_time; /* To notice what we have. */
    bool peers_answer;      /* So that its silence is not ours. */
    unsigned witnesses;     /* Beyond those that the rest shows: a bit for each enum witness. */
};

struct condition {
    enum health_state state;
    unsigned witnesses;
};

static inline bool are_most(uint32_t part, uint32_t whole) { return 2 * (uint64_t)part > whole; }

/* Whether so many hosts answer that the silence of the rest is their own. */
static inline bool peers_answer(uint32_t answering, uint32_t silent) {
    return answering > 0 && answering >= silent;
}

/* view may be NULL. */
enum balancer_word balancer_word_of(const struct server_view *view, bool is_drained_by_us);
struct condition condition_judge(const struct testimony *testimony);
/* Of a host that gets traffic. Only a failing one can be worth less than a good one. */
enum worth condition_worth(struct condition condition);
/* Whether a failing host seems only to have more work than it can do, which no restart mends. */
bool symptoms_show_overload(const struct symptoms *symptoms);
/* Equal for hosts whose probes fail alike; never 0. */
uint32_t failure_code(const struct host_look *look);
