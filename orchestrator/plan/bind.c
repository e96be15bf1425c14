#include "plan/bind.h"

#include <string.h>

#include "base/text.h"
#include "model/settings.h"
#include "model/template.h"
#include "plan/scalar.h"
#include "plan/unknown_key.h"

/* The shape of every LIST_OF. */
struct any_list {
    const void *items;
    size_t count;
};

/* What is being bound: a node, the line of the key that holds it, and the way there. */
struct site {
    struct node *node;
    struct place place;
    const struct trail *trail;
};

static int bind_section(const struct binder *binder, const struct section *section,
                        struct site site, void *value, struct error *err);

static struct trail trail_to(const struct binder *binder, const struct trail *parent,
                             const struct key *key, const char *name) {
    const char *dot = parent->path[0] && name[0] ? "." : "";
    return (struct trail){parent, key,
                          arena_format(binder->arena, "%s%s%s", parent->path, dot, name)};
}

bool trail_is_under(const struct trail *trail, enum key_flag flag) {
    for (; trail; trail = trail->parent)
        if (trail->key && (trail->key->flags & flag)) return true;
    return false;
}

static int refuse_shape(struct site site, const char *wanted, struct error *err) {
    const char *path = site.trail->path[0] ? site.trail->path : "a plan";
    error_at(err, site.place, "", "%s must be %s, and this is %s", path, wanted,
             node_describe(site.node));
    if (site.node->kind == NODE_MAP)
        return error_remedy(err, "put quotes around a value that holds \": \" or begins with {");
    return error_remedy(err, "write %s there; `relight schema --format md` lists every key",
                        wanted);
}

static int take_text(const struct binder *binder, const struct key *key, struct site site,
                     struct error *err) {
    if (site.node->kind != NODE_SCALAR) return refuse_shape(site, "a single value", err);
    if (node_is_blank(site.node))
        return error_at(err, site.place, "give it one, or take the key out", "%s has no value",
                        site.trail->path);
    if (site.node->is_tagged)
        return error_at(err, site.place, "put quotes around a value that begins with !",
                        "%s has a YAML tag", site.trail->path);
    if (key->flags & KEY_TEMPLATE)
        binder->on_template(binder->context, site.node->text, site.node->place, site.trail);
    return 0;
}

/* Refuses what would otherwise come to light only when the value is used. */
static int check_use(const struct key *key, struct site site, struct error *err) {
    struct template_slot slot;
    if (!(key->flags & KEY_TEMPLATE) && template_next(site.node->text, &slot))
        return error_at(err, site.place, "write the value out, or give it with --set",
                        "%s takes no names, such as {{%s}}", site.trail->path, slot.name);
    if ((key->flags & KEY_NEEDS_HOST) && trail_is_under(site.trail, KEY_NO_HOST))
        return error_at(err, site.place, "name the machine, as in command: [ssh, HOST, COMMAND]",
                        "%s has nowhere to go, since this call is about no one host",
                        site.trail->path);
    return 0;
}

static int bind_scalar(const struct binder *binder, const struct key *key, struct site site,
                       void *field, struct error *err) {
    struct error why;
    if ((key->flags & KEY_JSON_TEXT) && site.node->kind != NODE_SCALAR)
        site.node = node_as_json(binder->arena, site.node);
    if (take_text(binder, key, site, err) != 0 || check_use(key, site, err) != 0) return -1;
    if (scalar_parse(binder, key, site.node->text, field, &why) == 0) return 0;
    return error_at(err, site.place, why.remedy, "%s: %s", site.trail->path, why.cause);
}

/* JSON has no other way than null to leave a key out. */
static bool is_left_out(const struct key *key, const struct node *node) {
    return node_is_null(node) && !node_is_blank(node) &&
           !(key->flags & (KEY_TAKES_NULL | KEY_JSON_TEXT));
}

static int bind_pairs(const struct binder *binder, const struct key *key, struct site site,
                      struct pairs *pairs, struct error *err) {
    if (site.node->kind != NODE_MAP && !node_is_blank(site.node))
        return refuse_shape(site, "a map of names to values", err);
    struct pair *items = arena_new(binder->arena, site.node->count, sizeof *items);
    *pairs = (struct pairs){items, 0};
    for (size_t i = 0; i < site.node->count; i++) {
        const struct member *member = &site.node->members[i];
        if (is_left_out(key, member->value)) continue;
        struct trail trail = trail_to(binder, site.trail, NULL, member->key);
        if (take_text(binder, key, (struct site){member->value, member->place, &trail}, err) != 0)
            return -1;
        items[pairs->count++] = (struct pair){member->key, member->value->text};
    }
    return 0;
}

static int bind_counts(const struct binder *binder, const struct key *key, struct site site,
                       struct label_limits *limits, struct error *err) {
    if (site.node->kind != NODE_MAP && !node_is_blank(site.node))
        return refuse_shape(site, "a map of names to counts", err);
    const struct key count = {.type = KEY_COUNT, .flags = key->flags};
    struct label_limit *items = arena_new(binder->arena, site.node->count, sizeof *items);
    *limits = (struct label_limits){items, 0};
    for (size_t i = 0; i < site.node->count; i++) {
        const struct member *member = &site.node->members[i];
        if (is_left_out(key, member->value)) continue;
        struct trail trail = trail_to(binder, site.trail, NULL, member->key);
        struct label_limit *limit = &items[limits->count++];
        limit->label = member->key;
        if (bind_scalar(binder, &count, (struct site){member->value, member->place, &trail},
                        &limit->most_out, err) != 0)
            return -1;
    }
    return 0;
}

/* The site's node as a map, with a bare value under SHORTHAND_KEY. */
static struct node *as_map(const struct binder *binder, struct site site) {
    if (site.node->kind == NODE_MAP) return site.node;
    struct node *map = node_collection(binder->arena, site.place, NODE_MAP);
    if (node_is_null(site.node)) return map;
    return node_with(binder->arena, map, (struct member){SHORTHAND_KEY, site.place, site.node});
}

/* Finds the one member that names an adapter, if any does. */
static int choose_adapter(struct key_scope *scope, const struct node *map,
                          const struct member **naming, struct error *err) {
    const struct key *key = scope->fields->adapter.key;
    for (size_t i = 0; key && i < map->count; i++) {
        const struct member *member = &map->members[i];
        const struct adapter *adapter =
            adapter_find(scope->adapters, key->adapter_kind, member->key);
        if (!adapter || fields_find(scope->fields, member->key)) continue;
        if (scope->chosen)
            return error_at(err, member->place,
                            key->flags & KEY_LIST ? "make it a list, with a dash before each"
                                                  : "keep one of the two",
                            "%s names both %s and %s", scope->path, scope->chosen->name,
                            adapter->name);
        scope->chosen = adapter;
        *naming = member;
    }
    return 0;
}

/* Binds the adapter that the map names, with those of its keys that stand beside its name, and
 * refuses any key that is neither the adapter's nor among fields. */
static int bind_foreign_keys(const struct binder *binder, const struct placed_keys *fields,
                             struct site site, struct adapter_use *use, struct error *err) {
    struct key_scope scope = {site.trail->path, fields, NULL, binder->adapters};
    const struct member *naming = NULL;
    if (choose_adapter(&scope, site.node, &naming, err) != 0) return -1;
    struct placed_keys siblings;
    fields_of(naming ? scope.chosen->section : NULL, &siblings);
    struct node *config =
        naming ? as_map(binder, (struct site){naming->value, naming->place, NULL}) : NULL;
    for (size_t i = 0; i < site.node->count; i++) {
        const struct member *member = &site.node->members[i];
        if (member == naming || !member->key[0] || fields_find(fields, member->key)) continue;
        if (!config || !fields_find(&siblings, member->key))
            return unknown_key_refuse(&scope, member, err);
        config = node_with(binder->arena, config, *member);
    }
    if (!naming) {
        bool is_needed = fields->adapter.key && (fields->adapter.key->flags & KEY_REQUIRED);
        return is_needed ? missing_adapter_refuse(&scope, site.place, err) : 0;
    }
    *use = (struct adapter_use){.place = naming->place, .adapter = scope.chosen};
    if (!scope.chosen->section) return 0;
    struct trail trail = trail_to(binder, site.trail, fields->adapter.key, naming->key);
    void *value = arena_new(binder->arena, 1, scope.chosen->section->size);
    use->config = value;
    return bind_section(binder, scope.chosen->section, (struct site){config, naming->place, &trail},
                        value, err);
}

static int bind_adapter(const struct binder *binder, const struct key *key, struct site site,
                        struct adapter_use *use, struct error *err) {
    struct key needed = *key;
    needed.flags |= KEY_REQUIRED;
    struct placed_keys fields = {.adapter.key = &needed};
    if (site.node->kind == NODE_LIST) return refuse_shape(site, "a map", err);
    if (site.node->kind == NODE_SCALAR) {
        struct member name = {site.node->text, site.place,
                              node_scalar(binder->arena, site.place, "")};
        site.node =
            node_with(binder->arena, node_collection(binder->arena, site.place, NODE_MAP), name);
    }
    return bind_foreign_keys(binder, &fields, site, use, err);
}

static size_t item_size(const struct key *key) {
    if (key->type == KEY_SECTION) return key->section->size;
    if (key->type == KEY_ADAPTER) return sizeof(struct adapter_use);
    if (key->type == KEY_COUNTS) return sizeof(struct label_limits);
    return key->type == KEY_PAIRS ? sizeof(struct pairs) : scalar_size(key->type);
}

static int bind_item(const struct binder *binder, const struct key *key, struct site site,
                     void *item, struct error *err) {
    if (key->type == KEY_SECTION) return bind_section(binder, key->section, site, item, err);
    if (key->type == KEY_ADAPTER) return bind_adapter(binder, key, site, item, err);
    if (key->type == KEY_PAIRS) return bind_pairs(binder, key, site, item, err);
    if (key->type == KEY_COUNTS) return bind_counts(binder, key, site, item, err);
    return bind_scalar(binder, key, site, item, err);
}

/* A value that is no single text stays as it is, to be refused. */
static struct node *as_assignments(struct arena *arena, const struct node *map) {
    struct node *list = node_collection(arena, map->place, NODE_LIST);
    list->members = arena_new(arena, map->count, sizeof *list->members);
    for (; list->count < map->count; list->count++) {
        struct member item = map->members[list->count];
        if (item.value->text)
            item.value = node_scalar(arena, item.place,
                                     arena_format(arena, "%s=%s", item.key, item.value->text));
        list->members[list->count] = (struct member){NULL, item.place, item.value};
    }
    return list;
}

static int bind_list(const struct binder *binder, const struct key *key, struct site site,
                     void *field, struct error *err) {
    if ((key->flags & KEY_ASSIGNMENTS) && site.node->kind == NODE_MAP)
        site.node = as_assignments(binder->arena, site.node);
    bool is_list = site.node->kind == NODE_LIST || node_is_blank(site.node);
    size_t count = is_list ? site.node->count : 1;
    if (count == 0 && (key->flags & KEY_REQUIRED))
        return error_at(err, site.place, "give it at least one item", "%s is empty",
                        site.trail->path);
    char *items = arena_new(binder->arena, count, item_size(key));
    memcpy(field, &(struct any_list){items, count}, sizeof(struct any_list));
    if (!is_list) return bind_item(binder, key, site, items, err);
    for (size_t i = 0; i < count; i++) {
        const struct member *member = &site.node->members[i];
        char index[24];
        text_format(index, sizeof index, "%zu", i);
        struct trail trail = trail_to(binder, site.trail, NULL, index);
        struct site item = {member->value, member->place, &trail};
        if (bind_item(binder, key, item, items + i * item_size(key), err) != 0) return -1;
    }
    return 0;
}

static int bind_value(const struct binder *binder, const struct key *key, struct site site,
                      void *field, struct error *err) {
    if (key->flags & KEY_SECRET) site.node->is_secret = true;
    if (key->flags & KEY_LIST) return bind_list(binder, key, site, field, err);
    bool is_pointer =
        key->type == KEY_ADAPTER || (key->type == KEY_SECTION && !(key->flags & KEY_EMBEDDED));
    if (!is_pointer) return bind_item(binder, key, site, field, err);
    void *item = arena_new(binder->arena, 1, item_size(key));
    memcpy(field, (const void *)&item, sizeof item);
    return bind_item(binder, key, site, item, err);
}

static struct node *fallback_node(struct arena *arena, const struct key *key, struct place place) {
    if (!(key->flags & KEY_LIST)) return node_scalar(arena, place, key->fallback);
    struct node *list = node_collection(arena, place, NODE_LIST);
    for (const char *at = key->fallback; at;) {
        const char *comma = strstr(at, ", ");
        const char *text = comma ? arena_bytes(arena, at, (size_t)(comma - at)) : at;
        struct member item = {NULL, place, node_scalar(arena, place, text)};
        list = node_with_member(arena, list, list->count, item);
        at = comma ? comma + 2 : NULL;
    }
    return list;
}

/* site is that of the parent. */
static int bind_default(const struct binder *binder, const struct key *key, struct site site,
                        void *field, struct error *err) {
    bool is_embedded = key->type == KEY_SECTION && (key->flags & KEY_EMBEDDED);
    if (!key->fallback && !is_embedded) return 0;
    struct trail trail = trail_to(binder, site.trail, key, key->name);
    site.trail = &trail;
    if (key->fallback) {
        site.node = fallback_node(binder->arena, key, site.place);
        return bind_value(binder, key, site, field, err);
    }
    struct placed_keys fields;
    fields_of(key->section, &fields);
    for (size_t i = 0; i < fields.count; i++)
        if (bind_default(binder, fields.items[i].key, site, (char *)field + fields.items[i].offset,
                         err) != 0)
            return -1;
    return 0;
}

/* Sets *index to the member that gives the key, or to the map's count. */
static int find_member(const struct section *section, const struct key *key, const struct node *map,
                       size_t *index, struct error *err) {
    *index = map->count;
    for (size_t i = 0; i < map->count; i++) {
        const struct member *member = &map->members[i];
        if (!key_has_name(key, member->key)) continue;
        if (*index < map->count)
            return error_at(err, member->place, "keep one of the two", "'%s' and '%s' are one key",
                            map->members[*index].key, member->key);
        *index = i;
    }
    if (*index == map->count && text_equal(section->shorthand, key->name))
        *index = node_find(map, SHORTHAND_KEY);
    return 0;
}

static int bind_field(const struct binder *binder, const struct section *section,
                      const struct placed_key *field, struct site site, void *value,
                      struct error *err) {
    const struct key *key = field->key;
    const struct node *map = site.node;
    size_t index;
    if (find_member(section, key, map, &index, err) != 0) return -1;
    void *target = (char *)value + field->offset;
    if (index < map->count && !is_left_out(key, map->members[index].value)) {
        const struct member *member = &map->members[index];
        struct trail trail = trail_to(binder, site.trail, key, member->key);
        return bind_value(binder, key, (struct site){member->value, member->place, &trail}, target,
                          err);
    }
    if (!(key->flags & KEY_REQUIRED)) return bind_default(binder, key, site, target, err);
    error_at(err, site.place, "", "%s lacks the key '%s'",
             site.trail->path[0] ? site.trail->path : "the plan", key->name);
    return error_remedy(err, "add '%s'. %s", key->name, key->help);
}

static void set_places(const struct section *section, void *value, struct place place) {
    *(struct place *)value = place;
    for (size_t i = 0; i < section->key_count; i++) {
        const struct key *key = &section->keys[i];
        if (key->type == KEY_SECTION && (key->flags & KEY_INLINE))
            set_places(key->section, (char *)value + key->offset, place);
    }
}

static int bind_section(const struct binder *binder, const struct section *section,
                        struct site site, void *value, struct error *err) {
    site.node = as_map(binder, site);
    struct node *bare = node_get(site.node, SHORTHAND_KEY);
    struct placed_keys fields;
    fields_of(section, &fields);
    if (bare && !section->shorthand) {
        refuse_shape((struct site){bare, site.place, site.trail}, "a map of keys", err);
        return known_keys_advise(&(struct key_scope){"", &fields, NULL, binder->adapters}, err);
    }
    set_places(section, value, site.place);
    struct adapter_use use = {0};
    if (bind_foreign_keys(binder, &fields, site, &use, err) != 0) return -1;
    if (use.adapter) {
        struct adapter_use *kept = arena_new(binder->arena, 1, sizeof *kept);
        *kept = use;
        *(const struct adapter_use **)(void *)((char *)value + fields.adapter.offset) = kept;
    }
    for (size_t i = 0; i < fields.count; i++)
        if (bind_field(binder, section, &fields.items[i], site, value, err) != 0) return -1;
    return section_finish(section, value, binder->arena, err);
}

int bind_document(const struct binder *binder, const struct section *section, struct node *root,
                  void *value, struct error *err) {
    struct trail top = {.path = ""};
    return bind_section(binder, section, (struct site){root, root->place, &top}, value, err);
}
