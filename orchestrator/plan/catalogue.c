#include "plan/catalogue.h"

#include <ctype.h>

#include "plan/sections.h"
#include "plan/site_plan.h"

const char *catalogue_name(const struct catalogue *catalogue, const struct section *section) {
    for (size_t i = 0; i < catalogue->count; i++)
        if (catalogue->entries[i].section == section) return catalogue->entries[i].name;
    return NULL;
}

static bool is_taken(const struct catalogue *catalogue, const char *name) {
    for (size_t i = 0; i < catalogue->count; i++)
        if (text_equal(catalogue->entries[i].name, name)) return true;
    return false;
}

static void add_entry(struct catalogue *catalogue, const struct section *section) {
    struct catalogue_entry entry = {.section = section};
    for (unsigned serial = 1; serial == 1 || is_taken(catalogue, entry.name); serial++) {
        if (serial == 1)
            text_format(entry.name, sizeof entry.name, "%s", section->name);
        else
            text_format(entry.name, sizeof entry.name, "%s %u", section->name, serial);
        for (char *at = entry.name; *at; at++)
            *at = (char)(isalnum((unsigned char)*at) ? tolower((unsigned char)*at) : '-');
    }
    REQUIRE(catalogue->count < CATALOGUE_MAX);
    catalogue->entries[catalogue->count++] = entry;
}

static void visit_section(struct catalogue *catalogue, const struct section *section);

static void visit_key(struct catalogue *catalogue, const struct key *key) {
    if (key->type == KEY_SECTION) visit_section(catalogue, key->section);
    for (size_t i = 0; key->type == KEY_ADAPTER && i < catalogue->adapters.count; i++)
        if (catalogue->adapters.items[i]->kind == key->adapter_kind)
            visit_section(catalogue, catalogue->adapters.items[i]->section);
}

static void visit_section(struct catalogue *catalogue, const struct section *section) {
    if (!section || catalogue_name(catalogue, section)) return;
    add_entry(catalogue, section);
    struct placed_keys fields;
    fields_of(section, &fields);
    if (fields.adapter.key) visit_key(catalogue, fields.adapter.key);
    for (size_t i = 0; i < fields.count; i++) visit_key(catalogue, fields.items[i].key);
}

void catalogue_build(struct catalogue *catalogue, struct adapter_table adapters) {
    catalogue->adapters = adapters;
    catalogue->count = 0;
    visit_section(catalogue, &plan_section);
    visit_section(catalogue, &site_section);
}
