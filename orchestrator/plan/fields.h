/* fields.h: a section's keys as a plan writes them, with those of inline sections spread out. */
#pragma once

#include "model/adapter.h"

enum { FIELDS_MAX = 64 };

struct placed_key {
    const struct key *key;
    size_t offset; /* From the start of the outermost struct. */
};

struct placed_keys {
    struct placed_key items[FIELDS_MAX];
    size_t count;
    struct placed_key adapter; /* The inline adapter; its key is NULL when there is none. */
};

void fields_of(const struct section *section, struct placed_keys *fields);
/* By its own name or an alias. */
bool key_has_name(const struct key *key, const char *name);
/* Each returns NULL when there is none. */
const struct placed_key *fields_find(const struct placed_keys *fields, const char *name);
const struct adapter *adapter_find(struct adapter_table adapters, enum adapter_kind kind,
                                   const char *name);
/* A key that is only ever written as its word, in its section's stead, as in `identity: none`. */
bool key_is_bare(const struct key *key);
