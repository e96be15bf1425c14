#include "adapters/registry/listing.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#define CELL_SLOT "{{cell}}"

void listing_add(struct listing *listing, const char *name, const char *value, int64_t revision) {
    listing->items =
        memory_grow(listing->items, &listing->capacity, listing->count + 1, sizeof(struct pair));
    listing->items[listing->count++] =
        (struct pair){arena_text(&listing->arena, name), arena_text(&listing->arena, value)};
    if (revision > listing->revision) listing->revision = revision;
}

void listing_free(struct listing *listing) {
    free(listing->items);
    arena_free(&listing->arena);
    *listing = (struct listing){0};
}

struct member_request *member_request_new(member_list_fn *done, void *context) {
    struct member_request *request = memory_new(1, sizeof *request);
    *request = (struct member_request){done, context};
    return request;
}

/* The prefix itself, or a folder under it as Consul's UI makes them, is no member. */
static bool is_member(const char *name) { return *name && name[strlen(name) - 1] != '/'; }

void listing_to_members(void *context, const struct listing *listing, const char *problem) {
    struct member_request *request = context;
    const char **names = (const char **)memory_new(listing->count + 1, sizeof *names);
    struct short_text revision;
    struct member_list list = {problem, {names, 0}, revision.text, NULL};
    text_format(revision.text, sizeof revision.text, "%" PRId64, listing->revision);
    for (size_t i = 0; i < listing->count; i++) {
        if (is_member(listing->items[i].name)) names[list.names.count++] = listing->items[i].name;
    }
    if (listing->count == 1) list.value = listing->items[0].value;
    request->done(request->context, &list);
    free((void *)names);
    free(request);
}

/* With no cell, CELL_SLOT stands where one would. For the caller to free. */
static char *filled_prefix(const char *source, const struct adapter_context *around,
                           const char *cell) {
    const struct scope scope = {.vars = around->vars, .cell = cell ? cell : CELL_SLOT};
    struct text prefix = {0};
    struct error err;
    /* The plan's names were checked when it loaded; a half-filled prefix would match too much. */
    if (template_fill(&prefix, source, &scope, TEMPLATE_PLAIN, &err) != 0) {
        text_clear(&prefix);
        text_add(&prefix, source);
    }
    return text_take(&prefix);
}

char *listing_prefix(const char *source, const struct adapter_context *around, const char *cell) {
    char *prefix = filled_prefix(source, around, cell);
    char *slot = strstr(prefix, CELL_SLOT);
    if (slot) *slot = '\0';
    return prefix;
}

struct label_list {
    struct pair *items;
    size_t count;
};

static void add_labels(struct label_list *labels, json_t *object, struct arena *arena) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object, name, value) {
        const char *text = json_string_value(value);
        if (json_is_boolean(value)) text = json_is_true(value) ? "true" : "false";
        if (json_is_integer(value)) text = arena_format(arena, "%lld", json_integer_value(value));
        if (json_is_real(value)) text = arena_format(arena, "%.15g", json_real_value(value));
        if (!text || strcmp(name, "name") == 0 || strcmp(name, "address") == 0) continue;
        if (strcmp(name, "cell") != 0) labels->items[labels->count++] = (struct pair){name, text};
    }
}

static int add_host(const struct host_request *request, struct host_entry entry, const char *value,
                    struct arena *arena) {
    json_t *json = json_loads(value, 0, NULL);
    json_t *nested = json_object_get(json, "labels");
    size_t most = json_object_size(json) + json_object_size(nested) + 1;
    struct label_list labels = {arena_new(arena, most, sizeof(struct pair)), 0};
    add_labels(&labels, json, arena);
    add_labels(&labels, nested, arena);
    if (!json_is_object(json) && *value)
        labels.items[labels.count++] = (struct pair){"value", value};
    entry.labels = (struct pairs){labels.items, labels.count};
    entry.address = json_string_value(json_object_get(json, "address"));
    if (!entry.cell) entry.cell = json_string_value(json_object_get(json, "cell"));
    if (!entry.cell) entry.cell = json_string_value(json_object_get(nested, "cell"));
    const char *cell_from = request->cell_from;
    if (cell_from && strcmp(cell_from, "cell") != 0)
        entry.cell = pairs_get(entry.labels, cell_from);
    int rc = cell_from && !entry.cell
                 ? error_at(request->err, entry.place, "give it one, or correct cell_from",
                            "%s has no label '%s' to name its cell", entry.name, cell_from)
                 : fleet_add(request->fleet, &entry, request->err);
    json_decref(json);
    return rc;
}

/* after_cell is what the prefix has after {{cell}}. Returns false for a key of another shape. */
static bool split_key(struct host_entry *entry, const char *after_cell, struct arena *arena) {
    const char *key = entry->name;
    const char *cell_end = *after_cell ? strstr(key, after_cell) : NULL;
    if (!cell_end || memchr(key, '/', (size_t)(cell_end - key))) return false;
    entry->cell = arena_bytes(arena, key, (size_t)(cell_end - key));
    entry->name = cell_end + strlen(after_cell);
    return true;
}

void listing_to_hosts(void *context, const struct listing *listing, const char *problem) {
    struct host_request *request = context;
    struct arena arena = {0};
    char *prefix = filled_prefix(request->prefix, request->around, NULL);
    const char *slot = strstr(prefix, CELL_SLOT);
    request->is_done = true;
    if (problem) {
        request->rc = error_at(request->err, request->place,
                               "check the endpoints, or list the hosts in a file while it is down",
                               "cannot list the hosts: %s", problem);
    }
    for (size_t i = 0; i < listing->count && request->rc == 0; i++) {
        struct host_entry entry = {.name = listing->items[i].name, .place = request->place};
        arena_reset(&arena);
        if (slot && !split_key(&entry, slot + strlen(CELL_SLOT), &arena)) continue;
        if (!is_member(entry.name)) continue;
        request->rc = add_host(request, entry, listing->items[i].value, &arena);
    }
    arena_free(&arena);
    free(prefix);
}

int host_request_await(struct host_request *request) {
    while (!request->is_done) uv_run(request->around->loop, UV_RUN_ONCE);
    return request->rc;
}
