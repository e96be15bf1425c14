/* first_plan.h: the text of a first plan. */
#pragma once

#include "base/text.h"

/* Begins each comment on a value that is only a guess. */
#define FILL_IN "FILL IN: "

/* What the operator has; NULL for what they have not. */
struct first_plan {
    const char *recipe; /* Its text. */
    const char *name;
    const char *host_set;
    const char *inventory;
    const char *group;
    const char *haproxy_socket;
    const char *backend;
    const char *selector;
    const char *namespace;
};

/* Whether the recipe leaves its hosts to the operator, or finds them itself. */
bool recipe_asks_for_hosts(const char *recipe);
bool recipe_asks_for_haproxy(const char *recipe);
void first_plan_add(struct text *out, const struct first_plan *plan);
