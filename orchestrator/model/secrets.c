#include "model/secrets.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/base64.h"
#include "base/memory.h"
#include "base/name_table.h"
#include "base/unescape.h"

/* A shorter value is blanked only as a whole word, or "1" would riddle every message. */
enum { BLANKED_ANYWHERE_BYTES = 4 };
/* Less base64 than this would turn up by chance. */
enum { BASE64_LEAST_BYTES = 6 };
/* Such as a URL inside JSON; and how many bytes that can make of one. */
enum { LAYERS_MAX = 2, ESCAPED_BYTES_MAX = 12 };

struct secret {
    const char *label;
    const char *value;
    size_t length;
};

/* Sorted when it is searched, since there may be one for each host. */
struct secret_set {
    struct secret *items;
    size_t count;
    size_t capacity;
    size_t longest;
    bool is_sorted;
    struct name_table values;
};

static struct secret_set everything, credentials;
static struct arena storage;

static void add_form(struct secret_set *set, const char *label, const char *bytes, size_t length) {
    if (length == 0 || name_table_get_bytes(&set->values, bytes, length, NULL)) return;
    const char *value = arena_bytes(&storage, bytes, length);
    name_table_put(&set->values, value, 0);
    set->items = memory_grow(set->items, &set->capacity, set->count + 1, sizeof *set->items);
    set->items[set->count++] = (struct secret){label, value, length};
    set->is_sorted = false;
    if (length > set->longest) set->longest = length;
}

/* After a user's name, as in a Basic header, it starts at any of three places in a group. These are
 * the characters that depend on the value alone. */
static void add_base64_forms(struct secret_set *set, const char *label, const char *value) {
    for (size_t lead = 0; lead < 3; lead++) {
        struct text plain = {0};
        struct text encoded = {0};
        text_add_bytes(&plain, "..", lead);
        text_add(&plain, value);
        base64_encode(&encoded, plain.bytes, plain.length);
        size_t start = (lead * 8 + 5) / 6;
        size_t end = plain.length * 8 / 6;
        if (end >= start + BASE64_LEAST_BYTES)
            add_form(set, label, encoded.bytes + start, end - start);
        text_free(&plain);
        text_free(&encoded);
    }
}

static void add_secret(struct secret_set *set, const char *label, const char *value) {
    if (!*value || name_table_get(&set->values, value, NULL)) return;
    label = arena_text(&storage, label);
    add_form(set, label, value, strlen(value));
    add_base64_forms(set, label, value);
    struct text quoted = {0}; /* Between a shell's single quotes. */
    for (; *value; value++) text_add(&quoted, *value == '\'' ? "'\\''" : (char[]){*value, '\0'});
    add_form(set, label, quoted.bytes, quoted.length);
    text_free(&quoted);
}

void secrets_remember(const char *label, const char *value) {
    add_secret(&everything, label, value);
}

void secrets_remember_credential(const char *label, const char *value) {
    add_secret(&everything, label, value);
    add_secret(&credentials, label, value);
}

static int compare_secrets(const void *left, const void *right) {
    return strcmp(((const struct secret *)left)->value, ((const struct secret *)right)->value);
}

static bool stands_alone(const struct text *text, size_t at, size_t length) {
    return (at == 0 || !isalnum((unsigned char)text->bytes[at - 1])) &&
           !isalnum((unsigned char)text->bytes[at + length]);
}

/* The first in [low, high) whose byte at that depth is no less than byte. */
static size_t first_from(const struct secret *items, size_t low, size_t high, size_t depth,
                         int byte) {
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((unsigned char)items[middle].value[depth] < byte) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static const struct secret *longest_at(const struct secret_set *set, const struct text *text,
                                       size_t at) {
    const struct secret *longest = NULL;
    size_t low = 0;
    size_t high = set->count;
    for (size_t depth = 0; low < high && text->bytes[at + depth]; depth++) {
        int byte = (unsigned char)text->bytes[at + depth];
        low = first_from(set->items, low, high, depth, byte);
        high = first_from(set->items, low, high, depth, byte + 1);
        size_t length = depth + 1;
        if (low < high && set->items[low].length == length &&
            (length >= BLANKED_ANYWHERE_BYTES || stands_alone(text, at, length)))
            longest = &set->items[low];
    }
    return longest;
}

/* For each offset in the original text: the secret that starts there, if any. */
struct sighting {
    const char *label;
    size_t end;
};

/* origins leads from view back to the original text, and is NULL when view is that text. */
static void search(const struct secret_set *set, const struct text *view, const size_t *origins,
                   unsigned layers, struct sighting *sightings) {
    for (size_t at = 0; at < view->length; at++) {
        const struct secret *secret = longest_at(set, view, at);
        if (!secret) continue;
        struct sighting *sighting = &sightings[origins ? origins[at] : at];
        size_t end = origins ? origins[at + secret->length] : at + secret->length;
        if (end > sighting->end) *sighting = (struct sighting){secret->label, end};
    }
    if (layers == LAYERS_MAX) return;
    size_t *inner_origins = memory_new(view->length + 1, sizeof *inner_origins);
    for (enum unescape kind = 0; kind < UNESCAPE_COUNT; kind++) {
        struct text inner = {0};
        if (unescape(&inner, inner_origins, kind, view)) {
            for (size_t i = 0; origins && i <= inner.length; i++)
                inner_origins[i] = origins[inner_origins[i]];
            search(set, &inner, inner_origins, layers + 1, sightings);
        }
        text_free(&inner);
    }
    free(inner_origins);
}

/* Copies text up to limit, or to the end of a secret that straddles it. Returns how far it got. */
static size_t add_blanked(struct text *out, struct secret_set *set, const struct text *text,
                          size_t limit) {
    struct sighting *sightings = memory_new(text->length + 1, sizeof *sightings);
    if (set->count > 0) {
        if (!set->is_sorted) qsort(set->items, set->count, sizeof *set->items, compare_secrets);
        set->is_sorted = true;
        search(set, text, NULL, 0, sightings);
    }
    size_t covered = 0;
    for (size_t at = 0; at < limit; at++) {
        if (sightings[at].end > covered) {
            text_add_format(out, "{{%s}}", sightings[at].label);
            covered = sightings[at].end;
        }
        if (at >= covered) text_add_char(out, text->bytes[at]);
    }
    free(sightings);
    return covered > limit ? covered : limit;
}

static void blank(struct secret_set *set, struct text *text) {
    if (set->count == 0) return;
    struct text blanked = {0};
    add_blanked(&blanked, set, text, text->length);
    text_free(text);
    *text = blanked;
}

void secrets_blank(struct text *text) { blank(&everything, text); }

void secrets_blank_credentials(struct text *text) { blank(&credentials, text); }

static void add_as_one_line(struct text *out, const struct text *text) {
    bool is_in_gap = false;
    for (size_t i = 0; i < text->length; i++) {
        bool is_gap = (unsigned char)text->bytes[i] <= ' ';
        if (is_in_gap && !is_gap) text_add_char(out, ' ');
        if (!is_gap) text_add_char(out, text->bytes[i]);
        is_in_gap = is_gap;
    }
}

void secrets_excerpt(struct text *out, const char *bytes, size_t length, size_t max_bytes) {
    struct text head = {0};
    struct text blanked = {0};
    size_t reach = max_bytes + everything.longest * ESCAPED_BYTES_MAX + 1;
    while (length > 0 && isspace((unsigned char)bytes[0])) bytes++, length--;
    text_add_bytes(&head, bytes, length < reach ? length : reach);
    size_t limit = head.length < max_bytes ? head.length : max_bytes;
    while (limit > 0 && ((unsigned char)head.bytes[limit] & 0xC0) == 0x80) limit--;
    size_t used = add_blanked(&blanked, &everything, &head, limit);
    add_as_one_line(out, &blanked);
    if (used < length) text_add(out, "...");
    text_free(&head);
    text_free(&blanked);
}

bool secrets_name_suggests(const char *name) {
    static const char *const words[] = {"pass", "pw",         "secret", "token",
                                        "key",  "credential", "auth"};
    for (size_t index = 0; index < COUNT_OF(words); index++) {
        if (strcasestr(name, words[index])) return true;
    }
    return false;
}

bool secrets_name_says(const char *name) {
    static const char *const parts[] = {"password",   "passwd",        "passphrase",
                                        "secret",     "token",         "apikey",
                                        "credential", "authorization", "cookie"};
    static const char *const last_words[] = {"pass", "pw", "pwd", "key", "auth"};
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        if (strcasestr(name, parts[index])) return true;
    }
    const char *word = name + strlen(name);
    while (word > name && isalpha((unsigned char)word[-1])) word--;
    for (size_t index = 0; index < COUNT_OF(last_words); index++) {
        if (strcasecmp(word, last_words[index]) == 0) return !text_equal(name, "PWD");
    }
    return false;
}
