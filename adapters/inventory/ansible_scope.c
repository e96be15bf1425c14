#include "adapters/inventory/ansible_scope.h"

#include <stdlib.h>
#include <string.h>

#include "model/template.h"

enum { REFERENCE_DEPTH_MAX = 4, VALUE_BYTES_MAX = 4096 };

struct group_standing {
    uint32_t depth; /* The longest way down from all, counted from 1; 0 until it is known. */
    double priority;
    const struct ansible_host *last_member; /* The host that last entered it. */
};

static const struct node *group_value(const struct ansible *ansible, uint32_t group,
                                      enum origin origin, const char *name) {
    uint32_t index = 0;
    bool is_set = name_table_get(&ansible->groups[group].variables[origin], name, &index);
    return is_set ? ansible->values[index] : NULL;
}

static int measure_depth(const struct ansible_scope *scope, uint32_t id, uint32_t steps,
                         struct error *err) {
    const struct ansible_group *group = &scope->ansible->groups[id];
    if (scope->standings[id].depth > 0) return 0;
    uint32_t depth = id == GROUP_ALL ? 1 : 2;
    for (const struct membership *parent = group->parents; parent && steps <= GROUP_DEPTH_MAX;
         parent = parent->next) {
        if (measure_depth(scope, parent->group, steps + 1, err) != 0) return -1;
        depth = count_max(depth, scope->standings[parent->group].depth + 1);
    }
    if (steps > GROUP_DEPTH_MAX || depth > GROUP_DEPTH_MAX)
        return error_at(err, group->place, "take it out of its own children",
                        "the group '%s' is among its own children, or over %d groups deep",
                        group->name, GROUP_DEPTH_MAX);
    scope->standings[id].depth = depth;
    return 0;
}

int ansible_scope_open(struct ansible_scope *scope, const struct ansible *ansible,
                       struct error *err) {
    *scope = (struct ansible_scope){
        .ansible = ansible,
        .groups = memory_new(ansible->group_count, sizeof *scope->groups),
        .standings = memory_new(ansible->group_count, sizeof *scope->standings),
    };
    for (uint32_t id = 0; id < ansible->group_count; id++) {
        const struct ansible_group *group = &ansible->groups[id];
        if (!group->is_declared)
            return error_at(err, group->place, "correct the name, or give the group a section",
                            "no section defines the group '%s'", group->name);
        if (measure_depth(scope, id, 0, err) != 0) return -1;
        const struct node *priority =
            group_value(ansible, id, FROM_INVENTORY, "ansible_group_priority");
        scope->standings[id].priority = 1;
        if (priority && priority->text &&
            number_parse(priority->text, &scope->standings[id].priority, err) != 0)
            return error_locate(err, priority->place);
    }
    return 0;
}

bool ansible_scope_has_group(const struct ansible_scope *scope, uint32_t group) {
    return scope->standings[group].last_member == scope->host;
}

static void enter_group(struct ansible_scope *scope, uint32_t group) {
    if (ansible_scope_has_group(scope, group)) return;
    scope->standings[group].last_member = scope->host;
    scope->groups[scope->group_count++] = group;
}

static int compare_groups(const void *left, const void *right, void *context) {
    const struct ansible_scope *scope = context;
    uint32_t first = *(const uint32_t *)left;
    uint32_t second = *(const uint32_t *)right;
    const struct group_standing *a = &scope->standings[first];
    const struct group_standing *b = &scope->standings[second];
    if (a->depth != b->depth) return a->depth < b->depth ? -1 : 1;
    if (a->priority < b->priority) return -1;
    if (a->priority > b->priority) return 1;
    return strcmp(scope->ansible->groups[first].name, scope->ansible->groups[second].name);
}

void ansible_scope_enter(struct ansible_scope *scope, const struct ansible_host *host) {
    scope->host = host;
    scope->group_count = 0;
    enter_group(scope, GROUP_ALL);
    if (!host->groups) enter_group(scope, GROUP_UNGROUPED);
    for (const struct membership *own = host->groups; own; own = own->next)
        enter_group(scope, own->group);
    for (size_t i = 0; i < scope->group_count; i++)
        for (const struct membership *parent = scope->ansible->groups[scope->groups[i]].parents;
             parent; parent = parent->next)
            enter_group(scope, parent->group);
    qsort_r(scope->groups, scope->group_count, sizeof *scope->groups, compare_groups, scope);
}

static const struct node *find_value(const struct ansible_scope *scope, const char *name) {
    for (const struct variable *own = scope->host->variables; own; own = own->next)
        if (strcmp(own->name, name) == 0) return own->value;
    for (unsigned origin = ORIGIN_COUNT; origin-- > 0;) {
        for (size_t i = scope->group_count; i-- > 0;) {
            const struct node *value = group_value(scope->ansible, scope->groups[i], origin, name);
            if (value) return value;
        }
    }
    return NULL;
}

/* Returns false for a value that only Ansible can work out. */
static bool add_value(const struct ansible_scope *scope, const char *name, unsigned depth,
                      struct text *out) {
    const char *host = scope->host->name;
    if (text_equal(name, "inventory_hostname") || text_equal(name, "inventory_hostname_short")) {
        text_add_bytes(out, host, strcspn(host, text_equal(name, "inventory_hostname") ? "" : "."));
        return true;
    }
    const struct node *value = find_value(scope, name);
    const struct node *verbatim = node_get(value, "__ansible_unsafe");
    if (verbatim) value = verbatim;
    if (!value || !value->text || value->is_tagged || depth > REFERENCE_DEPTH_MAX) return false;
    if (node_is_null(value)) return true;
    const char *rest = value->text;
    for (struct template_slot slot; !verbatim && template_next(rest, &slot); rest = slot.end) {
        text_add_bytes(out, rest, (size_t)(slot.start - rest));
        if (out->length > VALUE_BYTES_MAX || !add_value(scope, slot.name, depth + 1, out))
            return false;
    }
    text_add(out, rest);
    return verbatim || (!strstr(text_string(out), "{{") && !strstr(text_string(out), "{%"));
}

int ansible_scope_get(const struct ansible_scope *scope, const char *name, struct arena *arena,
                      const char **value, struct error *err) {
    const struct node *node = find_value(scope, name);
    *value = NULL;
    if (!node) return 0;
    struct text text = {0};
    const bool is_known = add_value(scope, name, 0, &text);
    if (is_known && text.length > 0) *value = arena_text(arena, text.bytes);
    text_free(&text);
    if (is_known) return 0;
    return error_at(err, node->place, "write its plain value in the inventory",
                    "the variable %s of %s is a list, a map, encrypted, or an expression that "
                    "only Ansible can work out",
                    name, scope->host->name);
}

void ansible_scope_close(struct ansible_scope *scope) {
    free(scope->groups);
    free(scope->standings);
}
