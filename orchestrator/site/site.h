/* site.h: says which fleets of a site may move. Pure: whoever drives it keeps each fleet's standing
 * up to date, calls site_review, and obeys the rulings. */
#pragma once

#include "base/text.h"
#include "model/fact.h"
#include "model/site.h"

enum fleet_phase {
    FLEET_IS_ONLY_READ, /* The run is not for it. */
    FLEET_WAITS,        /* It has no controller yet. */
    FLEET_MOVES,
    FLEET_HAS_ENDED,
};

enum site_verdict { SITE_GO, SITE_WAIT, SITE_GIVE_UP };

enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_PAUSE,
    OBSTACLE_TURN,      /* A need's run has yet to begin, or to end. */
    OBSTACLE_UNREAD,    /* Nothing shows how a need serves. */
    OBSTACLE_SHORT,     /* Too few of a need's hosts serve. */
    OBSTACLE_STOPPED,   /* A need's run has stopped short of its end, or will never begin. */
    OBSTACLE_DISTURBED, /* A fleet above or below it has hosts in flight. */
    OBSTACLE_RIVAL,     /* Another has the automation that both suspend. */
};

struct ruling {
    enum site_verdict verdict;
    enum obstacle obstacle;
    uint32_t fleet;  /* That is the obstacle. */
    uint32_t wanted; /* With OBSTACLE_SHORT: hosts, or 0 for the floors. */
};

struct index_list LIST_OF(uint32_t);

struct site_fleet {
    const char *name;
    struct need_list needs;
    struct index_list rivals;   /* They suspend something that it does. */
    struct index_list partners; /* They name a pressure that it does. */
    const double *limits;       /* As in its site_word. */
    int64_t patience_ms;        /* For an obstacle that no run of the site is at work on. */

    enum fleet_phase phase;
    enum run_outcome outcome; /* Once it has ended. One that is given up has halted. */
    bool has_begun;           /* Under this controller or an earlier one. */
    struct service service;
    /* site_review sets it with the first SITE_GO. Clear it when all is restored. */
    bool has_automation;

    struct ruling ruling;
    int64_t blocked_since_ms;
    bool is_settled;              /* No run is to come for it, nor for any fleet under it. */
    uint32_t disturbed_dependent; /* One of those, direct or not, plus 1; or 0. */
};

struct site {
    struct site_fleet *fleets;
    uint32_t count;
    bool takes_good_hosts; /* As a restart does, so that a fleet and its need take turns. */
    bool is_paused;
};

/* Rules on every fleet that waits or moves, in time that grows with the fleets and their needs. */
void site_review(struct site *site, int64_t now_ms);
/* Whether a fleet that waits or moves needs this one. */
bool site_is_needed(const struct site *site, uint32_t fleet);
/* Whether none waits or moves. */
bool site_is_over(const struct site *site);
/* The worst of its fleets'. */
enum run_outcome site_outcome(const struct site *site);
/* What to tell a fleet that moves. obstacle is what site_describe gives. */
struct site_word site_word_for(const struct site *site, uint32_t fleet, const char *obstacle);
/* Adds what the fleet waits for, or why it is given up. Nothing for one that may go. */
void site_describe(const struct site *site, uint32_t fleet, struct text *out);
