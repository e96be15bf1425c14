/* schema.c: the plan's JSON Schema, from the key tables. It checks shapes; the loader checks more.
 */
#include <jansson.h>
#include <stdlib.h>

#include "plan/catalogue.h"
#include "plan/site_plan.h"

#define NUMBER "[0-9]*\\.?[0-9]+"

static json_t *either(json_t *first, json_t *second) {
    return json_pack("{s:[o,o]}", "anyOf", first, second);
}

static json_t *of_type(const char *type) { return json_pack("{s:s}", "type", type); }

static json_t *any_scalar(void) {
    return json_pack("{s:[s,s,s]}", "type", "string", "number", "boolean");
}

static json_t *matching(const char *pattern) {
    return json_pack("{s:s, s:s}", "type", "string", "pattern", pattern);
}

static json_t *or_zero(json_t *schema) { return either(schema, json_pack("{s:i}", "const", 0)); }

static json_t *whole_number(const struct key *key) {
    return json_pack("{s:s, s:i}", "type", "integer", "minimum", key->flags & KEY_POSITIVE ? 1 : 0);
}

static json_t *choices(const struct key *key) {
    json_t *words = json_array();
    for (const char *const *word = key->choices; *word; word++)
        json_array_append_new(words, json_string(*word));
    return json_pack("{s:o}", "enum", words);
}

static json_t *reference(const struct catalogue *catalogue, const struct section *section) {
    if (!section) return json_object();
    return json_pack("{s:s+}", "$ref", "#/definitions/", catalogue_name(catalogue, section));
}

static json_t *described(json_t *schema, const char *help) {
    /* In draft 7 nothing beside a $ref counts. */
    if (json_object_get(schema, "$ref")) schema = json_pack("{s:[o]}", "allOf", schema);
    if (help) json_object_set_new(schema, "description", json_string(help));
    return schema;
}

static json_t *closed_map(json_t *properties) {
    return json_pack("{s:s, s:b, s:o}", "type", "object", "additionalProperties", false,
                     "properties", properties);
}

/* Each adapter of the kind, and then those of their keys that may stand beside one. */
static void add_adapters(const struct catalogue *catalogue, enum adapter_kind kind,
                         json_t *properties) {
    for (size_t i = 0; i < catalogue->adapters.count; i++) {
        const struct adapter *adapter = catalogue->adapters.items[i];
        if (adapter->kind == kind && !json_object_get(properties, adapter->name))
            json_object_set_new(properties, adapter->name,
                                described(reference(catalogue, adapter->section), adapter->help));
    }
    for (size_t i = 0; i < catalogue->adapters.count; i++) {
        const struct adapter *adapter = catalogue->adapters.items[i];
        struct placed_keys fields;
        fields_of(adapter->kind == kind ? adapter->section : NULL, &fields);
        for (size_t j = 0; j < fields.count; j++)
            if (!json_object_get(properties, fields.items[j].key->name))
                json_object_set_new(properties, fields.items[j].key->name, json_object());
    }
}

static json_t *adapter_schema(const struct catalogue *catalogue, enum adapter_kind kind) {
    json_t *properties = json_object();
    add_adapters(catalogue, kind, properties);
    return either(closed_map(properties), of_type("string"));
}

static json_t *item_schema(const struct catalogue *catalogue, const struct key *key) {
    switch (key->type) {
    case KEY_TEXT: return any_scalar();
    case KEY_PATH: return of_type("string");
    case KEY_BOOL: return of_type("boolean");
    case KEY_COUNT: return whole_number(key);
    case KEY_NUMBER: return of_type("number");
    case KEY_DURATION: return or_zero(matching("^(0|(" NUMBER " ?(ms|s|m|h|d) ?)+)$"));
    case KEY_AMOUNT: return either(whole_number(key), matching("^" NUMBER " ?%?$"));
    case KEY_PERCENT: return or_zero(matching("^" NUMBER " ?%$"));
    case KEY_RATE: return matching("^" NUMBER " ?/ ?[smh]$");
    case KEY_CHOICE: return choices(key);
    case KEY_PAIRS:
        return json_pack("{s:[s,s], s:o}", "type", "object", "null", "additionalProperties",
                         any_scalar());
    case KEY_COUNTS:
        return json_pack("{s:[s,s], s:o}", "type", "object", "null", "additionalProperties",
                         whole_number(key));
    case KEY_SECTION: return reference(catalogue, key->section);
    case KEY_ADAPTER: return adapter_schema(catalogue, key->adapter_kind);
    }
    return NULL;
}

static json_t *value_schema(const struct catalogue *catalogue, const struct key *key) {
    if (key_is_bare(key)) return json_pack("{s:s}", "const", key->word);
    json_t *schema = item_schema(catalogue, key);
    if (key->word) schema = either(schema, json_pack("{s:s}", "const", key->word));
    if (key->flags & KEY_JSON_TEXT)
        schema = either(schema, json_pack("{s:[s,s]}", "type", "object", "array"));
    if (!(key->flags & KEY_LIST)) return schema;
    if (key->flags & KEY_ASSIGNMENTS)
        return either(
            json_pack("{s:[s,s,s], s:O}", "type", "array", "object", "null", "items", schema),
            schema);
    return either(json_pack("{s:[s,s], s:O}", "type", "array", "null", "items", schema), schema);
}

static json_t *map_schema(const struct catalogue *catalogue, const struct placed_keys *fields) {
    json_t *properties = json_object();
    json_t *required = json_array();
    for (size_t i = 0; i < fields->count; i++) {
        const struct key *key = fields->items[i].key;
        if (key_is_bare(key)) continue;
        json_t *schema = described(value_schema(catalogue, key), key->help);
        if (key->fallback && !(key->flags & KEY_LIST))
            json_object_set_new(schema, "default",
                                json_loads(key->fallback, JSON_DECODE_ANY, NULL));
        if (key->fallback && !(key->flags & KEY_LIST) && !json_object_get(schema, "default"))
            json_object_set_new(schema, "default", json_string(key->fallback));
        json_object_set_new(properties, key->name, schema);
        if (key->flags & KEY_REQUIRED) json_array_append_new(required, json_string(key->name));
    }
    if (fields->adapter.key) add_adapters(catalogue, fields->adapter.key->adapter_kind, properties);
    json_t *map = closed_map(properties);
    if (json_array_size(required) > 0)
        json_object_set(map, "required", required);
    else
        json_object_set_new(map, "type", json_pack("[s,s]", "object", "null"));
    json_decref(required);
    return map;
}

static json_t *section_schema(const struct catalogue *catalogue, const struct section *section) {
    struct placed_keys fields;
    fields_of(section, &fields);
    json_t *map = map_schema(catalogue, &fields);
    if (!section->shorthand) return map;
    json_t *bare = value_schema(catalogue, fields_find(&fields, section->shorthand)->key);
    return either(map, json_pack("{s:[o,{s:o}]}", "allOf", bare, "not", of_type("object")));
}

static json_t *top_schema(const struct catalogue *catalogue, const struct section *section) {
    json_t *schema = json_pack("{s:{s:{}}}", "patternProperties", "^(x-|\\$schema$)");
    json_object_update_new(schema, section_schema(catalogue, section));
    return schema;
}

/* A plan with fleets needs none of a fleet's keys, and may have only a site's. */
static void allow_site(const struct catalogue *catalogue, json_t *schema) {
    json_t *site = top_schema(catalogue, &site_section);
    json_object_update_missing(json_object_get(schema, "properties"),
                               json_object_get(site, "properties"));
    json_object_update_new(schema, json_pack("{s:{s:[s]}, s:o, s:{s:O}}", "if", "required",
                                             "fleets", "then", site, "else", "required",
                                             json_object_get(schema, "required")));
    json_object_del(schema, "required");
}

void plan_add_schema(struct text *out, const struct catalogue *catalogue) {
    json_t *schema = json_pack("{s:s, s:s}", "$schema", "http://json-schema.org/draft-07/schema#",
                               "title", "A relight plan");
    json_object_update_new(schema, top_schema(catalogue, catalogue->entries[0].section));
    allow_site(catalogue, schema);
    json_t *definitions = json_object();
    for (size_t i = 1; i < catalogue->count; i++)
        if (catalogue->entries[i].section != &site_section)
            json_object_set_new(definitions, catalogue->entries[i].name,
                                section_schema(catalogue, catalogue->entries[i].section));
    json_object_set_new(schema, "definitions", definitions);
    char *text = json_dumps(schema, JSON_INDENT(1));
    text_add_format(out, "%s\n", text);
    free(text);
    json_decref(schema);
}
