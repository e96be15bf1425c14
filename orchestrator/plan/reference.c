/* reference.c: the plan's reference page, from the key tables. */
#include <string.h>

#include "plan/catalogue.h"

static const char introduction[] =
    "# Plan reference\n\n"
    "<!-- Written by `make generated` from the key tables in the source. Do not edit. -->\n\n"
    "A plan is a YAML or JSON file that describes one fleet, or a [site](#site) of several.\n"
    "[The plan language](plan-language.md) "
    "explains the types of value, `{{names}}`, `--set` and the limits. A **bold** key is "
    "required.\nWhere a key has several names any one will do; the JSON Schema knows the first.\n";

static const char *type_word(enum key_type type) {
    static const char *const words[] = {
        [KEY_TEXT] = "text",
        [KEY_PATH] = "path",
        [KEY_BOOL] = "true or false",
        [KEY_COUNT] = "count",
        [KEY_NUMBER] = "number",
        [KEY_DURATION] = "duration",
        [KEY_AMOUNT] = "amount",
        [KEY_PERCENT] = "percentage",
        [KEY_RATE] = "rate",
        [KEY_PAIRS] = "names and values",
        [KEY_COUNTS] = "names and counts",
    };
    return words[type];
}

static void add_link(struct text *out, const char *label, const char *anchor) {
    text_add_format(out, "[%s](#%s)", label, anchor);
}

static void add_section_link(struct text *out, const struct catalogue *catalogue,
                             const struct section *section) {
    const char *name = section ? catalogue_name(catalogue, section) : NULL;
    if (name) add_link(out, name, name);
}

static void add_adapter_links(struct text *out, const struct catalogue *catalogue,
                              enum adapter_kind kind) {
    const char *separator = "a map with one of ";
    for (size_t i = 0; i < catalogue->adapters.count; i++) {
        const struct adapter *adapter = catalogue->adapters.items[i];
        if (adapter->kind != kind) continue;
        text_add(out, separator);
        add_link(out, adapter->name, catalogue_name(catalogue, adapter->section));
        separator = ", ";
    }
}

static void add_type(struct text *out, const struct catalogue *catalogue, const struct key *key) {
    if (key->flags & KEY_LIST) text_add(out, "list: ");
    if (key->type == KEY_SECTION) {
        add_section_link(out, catalogue, key->section);
    } else if (key->type == KEY_ADAPTER) {
        add_adapter_links(out, catalogue, key->adapter_kind);
    } else if (key->type == KEY_CHOICE) {
        for (size_t i = 0; key->choices[i]; i++)
            text_add_format(out, "%s`%s`",
                            i == 0                ? ""
                            : key->choices[i + 1] ? ", "
                                                  : " or ",
                            key->choices[i]);
    } else {
        text_add(out, type_word(key->type));
    }
    if (key->word) text_add_format(out, ", or `%s`", key->word);
}

/* Help is Markdown already, but for what would end a table's cell or open a tag. */
static void end_row(struct text *out, const char *help) {
    text_add(out, " | ");
    for (const char *at = help ? help : ""; *at; at++) {
        if (strchr("|<", *at)) text_add_char(out, '\\');
        text_add_char(out, *at);
    }
    text_add(out, " |\n");
}

static void add_key_row(struct text *out, const struct catalogue *catalogue,
                        const struct key *key) {
    const char *emphasis = key->flags & KEY_REQUIRED ? "**" : "";
    text_add_format(out, "| %s`%s`%s", emphasis, key->name, emphasis);
    for (const char *const *alias = key->aliases; alias && *alias; alias++)
        text_add_format(out, ", `%s`", *alias);
    text_add(out, " | ");
    add_type(out, catalogue, key);
    text_add(out, " | ");
    if (key->fallback) text_add_format(out, "`%s`", key->fallback);
    end_row(out, key->help);
}

static void add_adapter_rows(struct text *out, const struct catalogue *catalogue,
                             enum adapter_kind kind) {
    for (size_t i = 0; i < catalogue->adapters.count; i++) {
        const struct adapter *adapter = catalogue->adapters.items[i];
        if (adapter->kind != kind) continue;
        text_add_format(out, "| `%s` | ", adapter->name);
        add_section_link(out, catalogue, adapter->section);
        text_add(out, " | ");
        end_row(out, adapter->help);
    }
}

/* A call, a reading or bounds that stands inline is named, not repeated in each table. */
static void add_rows(struct text *out, const struct catalogue *catalogue,
                     const struct section *section) {
    for (size_t i = 0; i < section->key_count; i++) {
        const struct key *key = &section->keys[i];
        if (key_is_bare(key)) continue;
        if (!(key->flags & KEY_INLINE))
            add_key_row(out, catalogue, key);
        else if (key->type == KEY_ADAPTER)
            add_adapter_rows(out, catalogue, key->adapter_kind);
        else if (key->section->keys == reading_section.keys)
            text_add(out, "| the keys of a [reading](#reading) | | | |\n");
        else if (key->section->keys == call_section.keys && section != &reading_section)
            text_add(out, "| the call keys of a [reading](#reading) | | | |\n");
        else
            add_rows(out, catalogue, key->section);
    }
}

static void add_section(struct text *out, const struct catalogue *catalogue,
                        const struct catalogue_entry *entry) {
    text_add_format(out, "\n## %s\n\n", entry->name);
    for (size_t i = 0; i < catalogue->adapters.count; i++)
        if (catalogue->adapters.items[i]->section == entry->section)
            text_add_format(out, "%s\n\n", catalogue->adapters.items[i]->help);
    struct placed_keys fields;
    fields_of(entry->section, &fields);
    const struct placed_key *bare = fields_find(&fields, entry->section->shorthand);
    if (bare && key_is_bare(bare->key))
        text_add_format(out, "May be just `%s`. %s\n\n", bare->key->word, bare->key->help);
    else if (bare)
        text_add_format(out, "May be just the value of `%s`.\n\n", bare->key->name);
    text_add(out, "| Key | Value | Default | Meaning |\n|---|---|---|---|\n");
    add_rows(out, catalogue, entry->section);
}

void plan_add_reference(struct text *out, const struct catalogue *catalogue) {
    text_add(out, introduction);
    for (size_t i = 0; i < catalogue->count; i++)
        add_section(out, catalogue, &catalogue->entries[i]);
}
