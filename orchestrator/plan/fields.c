#include "plan/fields.h"

#include "base/text.h"

static void spread(const struct section *section, size_t base, struct placed_keys *fields) {
    for (size_t i = 0; i < section->key_count; i++) {
        const struct key *key = &section->keys[i];
        struct placed_key field = {key, base + key->offset};
        if (!(key->flags & KEY_INLINE)) {
            REQUIRE(fields->count < FIELDS_MAX);
            fields->items[fields->count++] = field;
        } else if (key->type == KEY_ADAPTER) {
            fields->adapter = field;
        } else {
            spread(key->section, field.offset, fields);
        }
    }
}

void fields_of(const struct section *section, struct placed_keys *fields) {
    fields->count = 0;
    fields->adapter = (struct placed_key){0};
    if (section) spread(section, 0, fields);
}

bool key_has_name(const struct key *key, const char *name) {
    for (const char *const *alias = key->aliases; alias && *alias; alias++)
        if (text_equal(*alias, name)) return true;
    return text_equal(key->name, name);
}

const struct placed_key *fields_find(const struct placed_keys *fields, const char *name) {
    for (size_t i = 0; i < fields->count; i++)
        if (key_has_name(fields->items[i].key, name)) return &fields->items[i];
    return NULL;
}

const struct adapter *adapter_find(struct adapter_table adapters, enum adapter_kind kind,
                                   const char *name) {
    for (size_t i = 0; i < adapters.count; i++)
        if (adapters.items[i]->kind == kind && text_equal(adapters.items[i]->name, name))
            return adapters.items[i];
    return NULL;
}

bool key_is_bare(const struct key *key) { return key->type == KEY_BOOL && key->word; }
