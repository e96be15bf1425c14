/* recipes.h: the plans in plans/recipes, which the program carries inside it. */
#pragma once

#include "base/memory.h"

/* A recipe's file begins with two comments: its summary, and "# Tested against ...". */
struct recipe {
    const char *name;
    const char *summary;
    const char *tested_against;
    const char *text;
};

struct recipe_list {
    const struct recipe *items; /* In the order of their names. */
    size_t count;
};

struct recipe_list recipes_list(struct arena *arena);
/* NULL, with *err set, when there is none of that name. */
const struct recipe *recipes_find(struct arena *arena, const char *name, struct error *err);
