/* keys.h: how plan keys are declared. The parser, the JSON Schema and the reference page all come
 * from these tables. A section is a C struct; each key names the field that receives its value.
 * A key that is absent and has no default leaves its field zeroed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/units.h"
#include "model/fleet.h"

enum key_type {
    KEY_TEXT,     /* const char * */
    KEY_PATH,     /* const char *, made absolute from the plan's folder; may be a template */
    KEY_BOOL,     /* bool */
    KEY_COUNT,    /* uint32_t */
    KEY_NUMBER,   /* struct number */
    KEY_DURATION, /* int64_t, in ms */
    KEY_AMOUNT,   /* struct amount */
    KEY_PERCENT,  /* double, 0 to 100; written N% */
    KEY_RATE,     /* double, a second */
    KEY_CHOICE,   /* an enum, indexing choices */
    KEY_PAIRS,    /* struct pairs */
    KEY_COUNTS,   /* struct label_limits: a map of names to counts */
    KEY_SECTION,  /* a pointer to the section's struct; NULL when absent */
    KEY_ADAPTER, /* const struct adapter_use *: a map whose one key names an adapter of this kind */
};

enum key_flag {
    KEY_REQUIRED = 1 << 0,
    /* The field is a LIST_OF the type (of the struct itself, for a section or adapter). One bare
     * value is a list of one. */
    KEY_LIST = 1 << 1,
    KEY_TEMPLATE = 1 << 2, /* {{names}} in it are checked; in any other value, refused. */
    KEY_SECRET = 1 << 3,   /* Its value is never journaled or shown. */
    KEY_POSITIVE = 1 << 4, /* 0 is refused. */
    /* A section that is the field itself, not a pointer, and takes its defaults when absent. */
    KEY_EMBEDDED = 1 << 5,
    /* An embedded section whose keys stand among its parent's; or an adapter that is chosen by one
     * of its parent's keys, and is NULL when none is. The key's own name is not written in a plan.
     */
    KEY_INLINE = 1 << 6,
    KEY_JSON_TEXT = 1 << 7,   /* A text that may be written as a map or a list, meaning its JSON. */
    KEY_NO_HOST = 1 << 8,     /* Templates at or under it are about no one host. */
    KEY_ASSIGNMENTS = 1 << 9, /* A list of KEY=VALUE texts, which may be written as a map. */
    KEY_NEEDS_HOST = 1 << 10, /* Refused under KEY_NO_HOST. */
    KEY_TAKES_NULL = 1 << 11, /* null is its text, and does not leave it out. */
    KEY_EACH_HOST = 1 << 12,  /* Under KEY_NO_HOST: it is filled in for each host all the same. */
};

#define LIST_OF(type)      \
    {                      \
        type const *items; \
        size_t count;      \
    }
struct text_list LIST_OF(const char *);

bool text_list_has(struct text_list list, const char *text);
/* The new list is the arena's, and borrows its texts. */
struct text_list text_list_join(struct arena *arena, struct text_list first,
                                struct text_list second);

struct number {
    bool given;
    double value;
};

enum adapter_kind {
    ADAPTER_INVENTORY,
    ADAPTER_BALANCER,
    ADAPTER_AUTHORITY,
    ADAPTER_RESTARTER,
    ADAPTER_IDENTIFIER,
    ADAPTER_NOTIFIER,
    ADAPTER_LOCK,
};

struct key {
    const char *name;
    enum key_type type;
    size_t offset;
    unsigned flags;
    const char *fallback; /* The default, as a plan would write it; a list's items part at ", ". */
    const char *help;
    const struct section *section;  /* KEY_SECTION */
    const char *const *choices;     /* KEY_CHOICE; ends with NULL */
    enum adapter_kind adapter_kind; /* KEY_ADAPTER */
    /* May be written in place of a value: UINT32_MAX for a count, and otherwise 0. A KEY_BOOL with
     * a word takes nothing else, and the word means true. */
    const char *word;
    /* Further {{names}} that templates at or under it may use; ends with NULL. */
    const char *const *extra_names;
    const char *const *aliases;  /* What other tools call this key, which is accepted as well. */
    const struct pair *synonyms; /* KEY_CHOICE: other words for choices; ends with a NULL name. */
};

#define ALIASES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define EXTRA_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

struct section {
    const char *name; /* As the reference page and the schema call it. */
    size_t size;      /* Of its struct, which begins with a struct place that the parser fills. */
    const struct key *keys;
    size_t key_count;
    const char
        *shorthand; /* A scalar or list written in the section's stead is this key's value. */
    /* Optional: checks the keys against each other, and may derive further fields. It is not
     * called for an embedded section that is absent, whose place stays zeroed. */
    int (*finish)(void *value, struct arena *arena, struct error *err);
    const char *needs_inventory; /* Of an adapter that works only on that inventory's hosts. */
};

#define SECTION_KEYS(table) .keys = (table), .key_count = COUNT_OF(table)

/* Finishes the section's inline sections, and then the section itself. */
int section_finish(const struct section *section, void *value, struct arena *arena,
                   struct error *err);
