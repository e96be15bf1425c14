/* disrupt.h: the one safety question. Every path that drains, stops or evicts a host asks it. */
#pragma once

#include "engine/state.h"

enum disruption {
    DISRUPT_TAKE_OUT, /* Of the traffic, and no more. A run that is ending may still do that. */
    DISRUPT_BEGIN,    /* A new turn, from its drain on. */
    DISRUPT_GO_ON,    /* With a turn that has begun. */
};

/* kind is WAIT_NOTHING when nothing refuses, and WAIT_FLOOR when a group does. */
struct refusal {
    enum wait_kind kind;
    struct group *group;
    enum hold hold; /* Where that is a quorum. */
};

struct refusal may_disrupt(const struct engine *engine, const struct host_run *host,
                           enum disruption disruption);
/* Why a turn that has begun is called off, or NULL for a refusal of kind WAIT_NOTHING. */
const char *refusal_text(struct refusal refusal);
