#include "plan/scalar.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#include "model/template.h"

enum { OPENING_VARS_MAX = 64 };

size_t scalar_size(enum key_type type) {
    switch (type) {
    case KEY_TEXT:
    case KEY_PATH: return sizeof(const char *);
    case KEY_BOOL: return sizeof(bool);
    case KEY_COUNT: return sizeof(uint32_t);
    case KEY_NUMBER: return sizeof(struct number);
    case KEY_DURATION: return sizeof(int64_t);
    case KEY_AMOUNT: return sizeof(struct amount);
    case KEY_PERCENT:
    case KEY_RATE: return sizeof(double);
    case KEY_CHOICE: return sizeof(unsigned);
    default: return 0;
    }
}

/* The text that it begins with, after following up to *left vars. */
static const char *opening_of(const char *text, struct pairs vars, unsigned *left) {
    for (struct template_slot slot; template_next(text, &slot) && slot.start == text;
         text = slot.end) {
        const char *value = pairs_get(vars, slot.name);
        if (!value || *left == 0) break;
        --*left;
        const char *opening = opening_of(value, vars, left);
        if (*opening) return opening;
    }
    return text;
}

/* One that begins with a host's or the environment's value cannot be told yet, and is left be. */
static bool is_relative(const char *path, struct pairs vars) {
    const char *start = opening_of(path, vars, &(unsigned){OPENING_VARS_MAX});
    return start[0] != '/' && !text_starts_with(start, "{{");
}

static const char *absolute_path(const struct binder *binder, const char *text) {
    const char *home = getenv("HOME");
    if (!is_relative(text, *binder->vars)) return text;
    if (home && text_starts_with(text, "~/"))
        return arena_format(binder->arena, "%s%s", home, text + 1);
    return arena_format(binder->arena, "%s/%s", binder->folder, text);
}

static int parse_bool(const struct key *key, const char *text, bool *value, struct error *err) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    if (key->word)
        return error_set(err, ERROR_INPUT, "give a map, such as {http: URL}",
                         "'%s' is not '%s', the only word that can stand here", text, key->word);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) != 0) continue;
        *value = i % 2 == 1;
        return 0;
    }
    return error_set(err, ERROR_INPUT, "write true or false", "'%s' is neither true nor false",
                     text);
}

static int parse_percent(const char *text, double *percent, struct error *err) {
    struct amount amount = {0};
    if (amount_parse(text, &amount, err) != 0 || (!amount.is_percent && amount.value > 0) ||
        amount.value > 100)
        return error_set(err, ERROR_INPUT, "write it with its sign, from 0% to 100%",
                         "'%s' is not a percentage", text);
    *percent = amount.value;
    return 0;
}

static int parse_choice(const struct key *key, const char *text, unsigned *index,
                        struct error *err) {
    for (const struct pair *synonym = key->synonyms; synonym && synonym->name; synonym++)
        if (strcasecmp(synonym->name, text) == 0) text = synonym->value;
    for (*index = 0; key->choices[*index]; ++*index)
        if (strcasecmp(key->choices[*index], text) == 0) return 0;
    struct text remedy = {0};
    for (size_t i = 0; key->choices[i]; i++)
        text_add_format(&remedy, "%s%s", i ? ", " : "use one of: ", key->choices[i]);
    error_set(err, ERROR_INPUT, text_string(&remedy), "'%s' is not one of its choices", text);
    text_free(&remedy);
    return -1;
}

static int parse_typed(const struct key *key, const char *text, void *field, struct error *err) {
    switch (key->type) {
    case KEY_BOOL: return parse_bool(key, text, field, err);
    case KEY_COUNT: return count_parse(text, field, err);
    case KEY_DURATION: return duration_parse(text, field, err);
    case KEY_AMOUNT: return amount_parse(text, field, err);
    case KEY_PERCENT: return parse_percent(text, field, err);
    case KEY_RATE: return rate_parse(text, field, err);
    case KEY_CHOICE: return parse_choice(key, text, field, err);
    default: {
        REQUIRE(key->type == KEY_NUMBER);
        struct number *number = field;
        number->given = true;
        return number_parse(text, &number->value, err);
    }
    }
}

static bool is_positive(enum key_type type, const void *field) {
    switch (type) {
    case KEY_COUNT: return *(const uint32_t *)field > 0;
    case KEY_DURATION: return *(const int64_t *)field > 0;
    case KEY_AMOUNT: return ((const struct amount *)field)->value > 0;
    case KEY_NUMBER: return ((const struct number *)field)->value > 0;
    case KEY_PERCENT:
    case KEY_RATE: return *(const double *)field > 0;
    default: return true;
    }
}

static void set_to_word(const struct key *key, void *field) {
    memset(field, 0, scalar_size(key->type));
    if (key->type == KEY_COUNT) *(uint32_t *)field = UINT32_MAX;
    if (key->type == KEY_BOOL) *(bool *)field = true;
}

static int offer_word(const struct key *key, struct error *err) {
    if (!key->word || key->type == KEY_BOOL) return -1;
    struct error first = *err;
    return error_remedy(err, "%s; or write %s", first.remedy, key->word);
}

int scalar_parse(const struct binder *binder, const struct key *key, const char *text, void *field,
                 struct error *err) {
    if (text_equal(key->word, text)) {
        set_to_word(key, field);
        return 0;
    }
    if (key->type == KEY_TEXT || key->type == KEY_PATH) {
        if (key->type == KEY_PATH && text[0] == '\0')
            return error_set(err, ERROR_INPUT, "name a file or a folder", "the path is empty");
        *(const char **)field = key->type == KEY_PATH ? absolute_path(binder, text) : text;
        return 0;
    }
    if (parse_typed(key, text, field, err) != 0) return offer_word(key, err);
    if (!(key->flags & KEY_POSITIVE) || is_positive(key->type, field)) return 0;
    error_set(err, ERROR_INPUT, "give more than 0", "it cannot be %s", text);
    return offer_word(key, err);
}
