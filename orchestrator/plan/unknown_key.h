/* unknown_key.h: says what an unknown or missing key should have been. */
#pragma once

#include "document/node.h"
#include "plan/fields.h"

/* A map of a plan, with all that may stand in it. */
struct key_scope {
    const char *path; /* "" at the top. */
    const struct placed_keys *fields;
    const struct adapter *chosen; /* The adapter that it names, or NULL. */
    struct adapter_table adapters;
};

/* Each returns -1. */
int unknown_key_refuse(const struct key_scope *scope, const struct member *member,
                       struct error *err);
int missing_adapter_refuse(const struct key_scope *scope, struct place place, struct error *err);
/* Replaces the remedy with the keys that the scope takes, and returns -1. */
int known_keys_advise(const struct key_scope *scope, struct error *err);
