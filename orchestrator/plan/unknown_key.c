#include "plan/unknown_key.h"

#include <string.h>

#include "base/text.h"

struct candidates {
    const char *names[3 * FIELDS_MAX];
    size_t count;
};

static void add_fields(struct candidates *known, const struct placed_keys *fields) {
    for (size_t i = 0; i < fields->count; i++)
        if (!key_is_bare(fields->items[i].key))
            known->names[known->count++] = fields->items[i].key->name;
}

static void add_adapters(struct candidates *known, const struct key_scope *scope) {
    const struct key *key = scope->fields->adapter.key;
    for (size_t i = 0; key && i < scope->adapters.count; i++) {
        if (scope->adapters.items[i]->kind != key->adapter_kind) continue;
        REQUIRE(known->count < COUNT_OF(known->names));
        known->names[known->count++] = scope->adapters.items[i]->name;
    }
}

static int list_as_remedy(struct error *err, const char *lead, const struct candidates *known) {
    struct text list = {0};
    for (size_t i = 0; i < known->count; i++)
        text_add_format(&list, "%s%s", i ? ", " : "", known->names[i]);
    error_remedy(err, "%s %s", lead, text_string(&list));
    text_free(&list);
    return -1;
}

/* The key here that has a key of this name beneath it: the sign of a wrong indent. */
static const char *owner_of(const struct placed_keys *fields, const char *name) {
    for (size_t i = 0; i < fields->count; i++) {
        struct placed_keys inner;
        fields_of(fields->items[i].key->section, &inner);
        if (fields_find(&inner, name)) return fields->items[i].key->name;
    }
    return NULL;
}

int unknown_key_refuse(const struct key_scope *scope, const struct member *member,
                       struct error *err) {
    struct candidates known = {0};
    struct placed_keys siblings;
    fields_of(scope->chosen ? scope->chosen->section : NULL, &siblings);
    add_fields(&known, scope->fields);
    add_fields(&known, &siblings);
    add_adapters(&known, scope);
    error_at(err, member->place, "", "unknown key '%s'%s%s", member->key,
             scope->path[0] ? " in " : "", scope->path);
    if (strpbrk(member->key, ":="))
        return error_remedy(err, "write KEY: VALUE, with a colon and then a space");
    const char *nearest = text_nearest(member->key, known.names, known.count);
    const char *owner = owner_of(scope->fields, member->key);
    if (nearest && owner)
        return error_remedy(err, "did you mean '%s'? Or move it under '%s'", nearest, owner);
    if (nearest) return error_remedy(err, "did you mean '%s'?", nearest);
    if (owner) return error_remedy(err, "move it under '%s'", owner);
    return list_as_remedy(err, "the keys here are", &known);
}

int known_keys_advise(const struct key_scope *scope, struct error *err) {
    struct candidates known = {0};
    add_adapters(&known, scope);
    add_fields(&known, scope->fields);
    return list_as_remedy(err, "put it under a key; the keys here are", &known);
}

int missing_adapter_refuse(const struct key_scope *scope, struct place place, struct error *err) {
    struct candidates known = {0};
    add_adapters(&known, scope);
    error_at(err, place, "", "%s does not say which kind it is", scope->path);
    return list_as_remedy(err, "give it one of the keys", &known);
}
