/* load.c: a plan file and its overrides to a struct plan. */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "document/document.h"
#include "plan/bind.h"
#include "plan/canonical.h"
#include "plan/cluster_plan.h"
#include "plan/expansion.h"
#include "plan/fields.h"
#include "plan/mentions.h"
#include "plan/override.h"
#include "plan/plan.h"
#include "plan/plan_secrets.h"
#include "plan/sections.h"

int plan_find_folder(struct arena *arena, const char *path, const char **result,
                     struct error *err) {
    char *folder = realpath(dirname(arena_text(arena, path)), NULL);
    if (!folder)
        return error_set(err, ERROR_INPUT, "check the path", "cannot find the folder of %s: %s",
                         path, strerror(errno));
    *result = arena_text(arena, folder);
    free(folder);
    return 0;
}

/* Before any other key, since a later version's keys would all seem misspelt. */
static int check_version(const struct node *root, struct error *err) {
    const struct node *version = node_get(root, "version");
    if (!version || !version->text || text_equal(version->text, "1")) return 0;
    return error_at(err, version->place, "write version: 1, or use a newer relight",
                    "this relight reads plans of version 1, not '%s'", version->text);
}

/* The root without the keys that only hold anchors or guide an editor. */
static struct node *without_asides(struct arena *arena, const struct node *root) {
    struct node *kept = node_collection(arena, root->place, NODE_MAP);
    kept->members = arena_new(arena, root->count, sizeof *kept->members);
    for (size_t i = 0; i < root->count; i++) {
        const char *key = root->members[i].key;
        if (!text_starts_with(key, "x-") && !text_equal(key, "$schema"))
            kept->members[kept->count++] = root->members[i];
    }
    return kept;
}

int plan_read_tree(struct arena *arena, const char *path, const char *text,
                   struct text_list overrides, struct node **root, struct error *err) {
    struct document_source source = {.name = path, .text = text, .has_lines = true};
    if (document_parse(&source, arena, root, err) != 0) return -1;
    if ((*root)->kind != NODE_MAP)
        return error_at(err, (*root)->place, "`relight init` writes a first one",
                        "this is not a plan: it holds %s, not keys such as version and hosts",
                        node_describe(*root));
    *root = without_asides(arena, *root);
    for (size_t i = 0; i < overrides.count; i++)
        if (override_apply(arena, root, overrides.items[i], err) != 0) return -1;
    return check_version(*root, err);
}

/* The root with recover written out in full: its own keys, then its defaults, then pace's. */
static struct node *with_whole_recover(struct arena *arena, struct node *root) {
    const struct node *pace = node_get(root, "pace");
    const struct node *own = node_get(root, "recover");
    if (own && own->kind != NODE_MAP && !node_is_null(own)) return root;
    struct place place = own ? own->place : root->place;
    struct node *whole = node_collection(arena, place, NODE_MAP);
    if (pace && pace->kind == NODE_MAP) *whole = *pace;
    for (const struct pair *pair = recover_defaults; pair->name; pair++)
        whole =
            node_with(arena, whole,
                      (struct member){pair->name, place, node_scalar(arena, place, pair->value)});
    for (size_t i = 0; own && i < own->count && i < FIELDS_MAX; i++)
        whole = node_with(arena, whole, own->members[i]);
    return node_with(arena, root, (struct member){"recover", place, whole});
}

static bool gives_floor(const struct plan *plan, const char *section) {
    const struct node *floor = node_get(node_get(plan->document, section), "min_serving");
    return floor && !node_is_null(floor);
}

/* One that is set for this run is meant for it. */
static bool is_batch_routine(const struct node *root, struct text_list overrides) {
    const struct node *own = node_get(node_get(root, "recover"), "batch");
    for (size_t i = 0; i < overrides.count; i++)
        if (text_starts_with(overrides.items[i], "pace.batch=")) return false;
    return !own || node_is_null(own);
}

static int bind_plan(struct plan *plan, struct node *root, struct adapter_table adapters,
                     struct error *err) {
    struct node *whole = with_whole_recover(&plan->arena, root);
    plan->document = whole;
    struct mention_notes notes = {.arena = &plan->arena};
    struct binder binder = {&plan->arena, adapters,      plan->folder,
                            &plan->vars,  mentions_note, &notes};
    int rc = bind_document(&binder, &plan_section, whole, plan, err);
    if (rc == 0) rc = expansion_check(&notes, plan, err);
    if (rc == 0) mentions_settle(&notes, plan);
    mention_notes_free(&notes);
    if (rc != 0) return -1;
    plan->pace.min_serving_given = gives_floor(plan, "pace");
    plan->recover.min_serving_given = gives_floor(plan, "recover");
    plan_pace_cluster(plan);
    plan->canonical = canonical_lines(&plan->arena, root);
    plan->digest = canonical_digest(&plan->arena, plan->canonical);
    return 0;
}

int plan_parse(const char *path, const char *text, struct text_list overrides,
               struct adapter_table adapters, struct plan **result, struct error *err) {
    struct plan *plan = memory_new(1, sizeof *plan);
    struct node *root = NULL;
    plan->path = arena_text(&plan->arena, path);
    plan->text = arena_text(&plan->arena, text);
    if (plan_find_folder(&plan->arena, path, &plan->folder, err) != 0 ||
        plan_read_tree(&plan->arena, plan->path, text, overrides, &root, err) != 0 ||
        bind_plan(plan, root, adapters, err) != 0) {
        plan_free(plan);
        return -1;
    }
    plan->recover.is_batch_routine = is_batch_routine(root, overrides);
    *result = plan;
    return 0;
}

int plan_load(const char *path, struct text_list overrides, struct adapter_table adapters,
              struct plan **result, struct error *err) {
    struct text text = {0};
    int rc = file_read_text(path, PLAN_BYTES_MAX, &text, err);
    if (rc != 0) err->kind = ERROR_INPUT;
    if (rc == 0) rc = plan_parse(path, text_string(&text), overrides, adapters, result, err);
    if (rc == 0) plan_remember_secrets(*result);
    text_free(&text);
    return rc;
}

static void copy_whereabouts(struct arena *arena, const struct node *from, struct node **to) {
    for (size_t i = 0; i < whereabouts_section.key_count; i++) {
        size_t index = node_find(from, whereabouts_section.keys[i].name);
        if (index < from->count) *to = node_with(arena, *to, from->members[index]);
    }
}

static bool salvage_text(struct plan *plan, const char *text, struct node **root) {
    struct document_source source = {.name = plan->path, .text = text};
    struct node *found = NULL;
    struct error ignored;
    if (document_parse(&source, &plan->arena, &found, &ignored) != 0) return false;
    copy_whereabouts(&plan->arena, found, root);
    return true;
}

/* Reads each top-level line alone. In JSON those are indented, and end with a comma. */
static void salvage_lines(struct plan *plan, const char *text, struct node **root) {
    size_t top_indent = SIZE_MAX;
    for (const char *line = text; *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        size_t indent = strspn(line, " \t");
        const char *entry = line + indent;
        line += length;
        length -= indent;
        if (*entry == '#' || !memchr(entry, ':', length)) continue;
        if (top_indent == SIZE_MAX) top_indent = indent;
        if (indent != top_indent) continue;
        if (*entry == '"' && entry[length - 1] == ',') length--;
        (void)salvage_text(plan, arena_bytes(&plan->arena, entry, length), root);
    }
}

int plan_salvage(const char *path, struct text_list overrides, struct plan **result,
                 struct error *err) {
    struct plan *plan = memory_new(1, sizeof *plan);
    struct arena *arena = &plan->arena;
    plan->path = arena_text(arena, path);
    struct node *root = node_collection(arena, (struct place){plan->path, 0}, NODE_MAP);
    struct node *kept = root;
    struct text text = {0};
    if (file_read_text(path, PLAN_BYTES_MAX, &text, err) == 0 &&
        !salvage_text(plan, text_string(&text), &root))
        salvage_lines(plan, text_string(&text), &root);
    text_free(&text);
    int rc = plan_find_folder(&plan->arena, path, &plan->folder, err);
    for (size_t i = 0; i < overrides.count && rc == 0; i++)
        rc = override_apply(arena, &root, overrides.items[i], err);
    copy_whereabouts(arena, root, &kept);
    const struct binder binder = {.arena = arena, .folder = plan->folder, .vars = &plan->vars};
    if (rc != 0 || bind_document(&binder, &whereabouts_section, kept, plan, err) != 0) {
        plan_free(plan);
        return -1;
    }
    plan->recover.is_batch_routine = is_batch_routine(root, overrides);
    *result = plan;
    return 0;
}

struct place plan_place(const struct plan *plan, const char *dotted_key) {
    const struct node *node = plan->document;
    struct place place = {plan->path, 0};
    for (const char *at = dotted_key; node && *at;) {
        char key[64];
        size_t length = strcspn(at, ".");
        text_format(key, sizeof key, "%.*s", (int)length, at);
        size_t index = node_find(node, key);
        if (index == node->count) break;
        place = node->members[index].place;
        node = node->members[index].value;
        at += length + (at[length] == '.');
    }
    return place;
}

void plan_free(struct plan *plan) {
    if (!plan) return;
    arena_free(&plan->arena);
    free(plan);
}

bool plan_has_inventory_at_hand(const struct plan *plan) {
    const char *kind = plan->hosts.source->adapter->name;
    return strcmp(kind, "list") == 0 || strcmp(kind, "file") == 0;
}
