/* first_plan.h: the text of a first plan. */
#pragma once

#include "base/text.h"

/* Begins each comment on a value that is only a guess. */
#define FILL_IN "FILL IN: "

/* What the operator has; NULL for what they have not. */
struct first_plan {
    const char *name;
    const char *host_set;
    const char *inventory;
    const char *group;
    const char *haproxy_socket;
    const char *backend;
    const char *selector;
    const char *namespace;
};

void first_plan_add(struct text *out, const struct first_plan *plan);
