#include "plan/canonical.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"

struct flattening {
    struct arena *arena;
    const char **lines;
    size_t count;
    size_t capacity;
};

/* Catches what no key table can flag: a var named for a credential, or one inside a URL.
 * Stored digests depend on these signs, so they stay apart from those of secrets_name_says. */
static bool looks_secret(const char *path, const char *value) {
    static const char *const signs[] = {"password", "passwd", "secret",        "token",
                                        "api_key",  "apikey", "authorization", "credential"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strcasestr(path, signs[i]) || strcasestr(value, signs[i])) return true;
    const char *authority = strstr(value, "://");
    return authority && authority[3 + strcspn(authority + 3, "@/ ")] == '@';
}

static void add_line(struct flattening *flat, const char *path, const char *value, bool is_secret) {
    struct text line = {0};
    escape_add(&line, ESCAPE_JSON, path);
    text_add(&line, " = ");
    if (is_secret || looks_secret(path, value)) {
        uint64_t hash = hash_bytes(value, strlen(value));
        text_add_format(&line, "(secret %05" PRIx64 ")", (hash ^ hash >> 32) & 0xfffff);
    } else {
        escape_add(&line, ESCAPE_JSON, value);
    }
    flat->lines = (const char **)memory_grow((void *)flat->lines, &flat->capacity, flat->count + 1,
                                             sizeof *flat->lines);
    flat->lines[flat->count++] = arena_text(flat->arena, text_string(&line));
    text_free(&line);
}

static void flatten(struct flattening *flat, const struct node *node, const char *path,
                    bool is_secret) {
    is_secret = is_secret || node->is_secret;
    if (node->count == 0) {
        const char *empty = node->kind == NODE_LIST ? "[]" : "{}";
        add_line(flat, path, node->text && !node_is_blank(node) ? node->text : empty, is_secret);
    }
    struct text inner = {0};
    for (size_t i = 0; i < node->count; i++) {
        const char *key = node->members[i].key;
        text_clear(&inner);
        if (key)
            text_add_format(&inner, "%s%s%s", path, path[0] && key[0] ? "." : "", key);
        else
            text_add_format(&inner, "%s.%zu", path, i);
        flatten(flat, node->members[i].value, text_string(&inner), is_secret);
    }
    text_free(&inner);
}

static int compare_lines(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

struct text_list canonical_lines(struct arena *arena, const struct node *root) {
    struct flattening flat = {.arena = arena};
    flatten(&flat, root, "", false);
    const char **lines = (const char **)arena_new(arena, flat.count, sizeof *lines);
    for (size_t i = 0; i < flat.count; i++) lines[i] = flat.lines[i];
    free((void *)flat.lines);
    qsort((void *)lines, flat.count, sizeof *lines, compare_lines);
    return (struct text_list){lines, flat.count};
}

const char *canonical_digest(struct arena *arena, struct text_list lines) {
    struct text all = {0};
    for (size_t i = 0; i < lines.count; i++) text_add_format(&all, "%s\n", lines.items[i]);
    uint64_t hash = hash_bytes(text_string(&all), all.length);
    text_free(&all);
    return arena_format(arena, "%016" PRIx64, hash);
}

bool canonical_is_secret(const char *line) { return strstr(line, " = (secret ") != NULL; }
