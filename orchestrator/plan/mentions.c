#include "plan/mentions.h"

#include <stdlib.h>
#include <string.h>

#include "model/secrets.h"
#include "plan/shell_lines.h"

/* A key that is about no one host starts afresh, and takes none from the keys above it. */
static struct text_list extra_names_at(const struct trail *trail) {
    struct text_list names = {0};
    for (; trail && !names.items; trail = trail->parent) {
        if (!trail->key) continue;
        names.items = trail->key->extra_names;
        if (trail->key->flags & KEY_NO_HOST) break;
    }
    while (names.items && names.items[names.count]) names.count++;
    return names;
}

static bool is_argument_at(const struct trail *trail) {
    for (; trail; trail = trail->parent)
        if (trail->key) return text_equal(trail->key->name, "command");
    return false;
}

void mentions_note(void *context, const char *text, struct place place, const struct trail *trail) {
    struct mention_notes *notes = context;
    const char *start = text;
    for (struct template_slot slot; template_next(text, &slot); text = slot.end) {
        notes->items =
            memory_grow(notes->items, &notes->capacity, notes->count + 1, sizeof *notes->items);
        notes->items[notes->count++] = (struct mention){
            .name = arena_text(notes->arena, slot.name),
            .path = trail->path,
            .place = place,
            .has_host = !trail_is_under(trail, KEY_NO_HOST) || trail_is_under(trail, KEY_EACH_HOST),
            .is_first = text == start,
            .is_in_secret = trail_is_under(trail, KEY_SECRET),
            .is_in_var = text_starts_with(trail->path, "vars."),
            .is_argument = is_argument_at(trail),
            .extra_names = extra_names_at(trail),
        };
    }
}

/* Adds the label of each LABEL=VALUE among the texts. */
static size_t add_label_names(struct arena *arena, struct text_list texts, const char **names,
                              size_t count) {
    for (size_t i = 0; i < texts.count; i++) {
        const char *equals = strchr(texts.items[i], '=');
        if (equals)
            names[count++] = arena_bytes(arena, texts.items[i], (size_t)(equals - texts.items[i]));
    }
    return count;
}

static void mark_secret(const struct node *vars, const char *name) {
    struct node *var = node_get(vars, name);
    if (!var || var->is_secret) return;
    var->is_secret = true;
    const char *value = var->text;
    for (struct template_slot slot; value && template_next(value, &slot); value = slot.end)
        mark_secret(vars, slot.name);
}

static void mark_secret_vars(const struct mention_notes *notes, const struct plan *plan) {
    const struct node *vars = node_get(plan->document, "vars");
    for (size_t i = 0; i < notes->count; i++)
        if (notes->items[i].is_in_secret) mark_secret(vars, notes->items[i].name);
    for (size_t i = 0; i < plan->vars.count; i++)
        if (secrets_name_suggests(plan->vars.items[i].name))
            mark_secret(vars, plan->vars.items[i].name);
}

void mentions_settle(const struct mention_notes *notes, struct plan *plan) {
    const struct text_list rankings[] = {plan->pace.order,       plan->pace.last,
                                         plan->pace.pause_after, plan->recover.order,
                                         plan->recover.last,     plan->recover.pause_after};
    const struct label_limits limits[] = {plan->pace.per_label, plan->recover.per_label};
    size_t room = notes->count + limits[0].count + limits[1].count;
    for (size_t i = 0; i < COUNT_OF(rankings); i++) room += rankings[i].count;
    struct mention *mentions = arena_new(&plan->arena, notes->count, sizeof *mentions);
    const char **names = (const char **)arena_new(&plan->arena, room, sizeof *names);
    struct name_table seen = {0};
    size_t count = 0;
    for (size_t i = 0; i < notes->count; i++) {
        mentions[i] = notes->items[i];
        if (!name_table_get(&seen, mentions[i].name, NULL)) names[count++] = mentions[i].name;
        name_table_put(&seen, mentions[i].name, 0);
    }
    name_table_free(&seen);
    for (size_t i = 0; i < COUNT_OF(rankings); i++)
        count = add_label_names(&plan->arena, rankings[i], names, count);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        for (size_t j = 0; j < limits[i].count; j++) names[count++] = limits[i].items[j].label;
    plan->mentions = (struct mention_list){mentions, notes->count};
    plan->names_used = (struct text_list){names, count};
    mark_secret_vars(notes, plan);
}

void mention_notes_free(struct mention_notes *notes) { free(notes->items); }

static bool is_among(const char *name, struct text_list names) {
    for (size_t i = 0; i < names.count; i++)
        if (text_equal(name, names.items[i])) return true;
    return false;
}

static struct text_list built_in_names(const struct mention *mention) {
    static const char *const names[] = {"cell", "name", "address", "hosts"};
    return (struct text_list){names, mention->has_host ? COUNT_OF(names) : 0};
}

static const char *nearest_name(const struct plan *plan, const struct fleet *fleet,
                                const struct mention *mention, const char *name) {
    const char *known[256];
    size_t count = 0;
    const struct text_list lists[] = {built_in_names(mention), mention->extra_names};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < lists[i].count; j++) known[count++] = lists[i].items[j];
    struct pairs labels = fleet->host_count > 0 ? fleet->hosts[0].labels : (struct pairs){0};
    const struct pairs pairs[] = {plan->vars, mention->has_host ? labels : (struct pairs){0}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        for (size_t j = 0; j < pairs[i].count && count < COUNT_OF(known); j++)
            known[count++] = pairs[i].items[j].name;
    return text_nearest(name, known, count);
}

static int check_labels(const struct plan *plan, const struct fleet *fleet,
                        const struct mention *mention, const char *name, struct error *err) {
    const struct host *lacking = NULL;
    uint32_t having = 0;
    for (host_id id = 0; id < fleet->host_count && mention->has_host; id++) {
        if (pairs_get(fleet->hosts[id].labels, name))
            having++;
        else if (!lacking)
            lacking = &fleet->hosts[id];
    }
    if (mention->has_host && !lacking) return 0;
    if (having > 0)
        return error_at(err, mention->place, "give each host that label, or a default under vars",
                        "%s uses {{%s}}, which %u of %u hosts lack, such as %s", mention->path,
                        name, fleet->host_count - having, fleet->host_count, lacking->name);
    error_at(err, mention->place, "define it under vars", "%s uses {{%s}}, which is unknown%s",
             mention->path, name, mention->has_host ? "" : " in a call that is about no one host");
    const char *nearest = nearest_name(plan, fleet, mention, name);
    if (nearest) return error_remedy(err, "did you mean {{%s}}?", nearest);
    return mention->has_host ? error_remedy(err, "define it under vars, or as a label") : -1;
}

static int check_name(const struct plan *plan, const struct fleet *fleet,
                      const struct mention *mention, const char *name, unsigned depth,
                      struct error *err) {
    if (is_among(name, built_in_names(mention)) || is_among(name, mention->extra_names)) return 0;
    const char *value = pairs_get(plan->vars, name);
    if (!value && text_starts_with(name, TEMPLATE_ENV_PREFIX)) {
        if (getenv(name + strlen(TEMPLATE_ENV_PREFIX))) return 0;
        return error_at(err, mention->place, "export it before you run relight",
                        "%s uses {{%s}}, and that environment variable is not set", mention->path,
                        name);
    }
    if (!value) return check_labels(plan, fleet, mention, name, err);
    for (struct template_slot slot; template_next(value, &slot); value = slot.end) {
        if (depth == TEMPLATE_VAR_DEPTH_MAX)
            return error_at(err, mention->place, "write its value out",
                            "the var {{%s}} leads back to itself, or through more than %d vars",
                            mention->name, TEMPLATE_VAR_DEPTH_MAX);
        if (check_name(plan, fleet, mention, slot.name, depth + 1, err) != 0) return -1;
    }
    return 0;
}

static int check_limited_labels(const struct plan *plan, const struct fleet *fleet,
                                struct label_limits limits, const char *key, struct error *err) {
    for (size_t i = 0; i < limits.count; i++) {
        const char *label = limits.items[i].label;
        host_id id = 0;
        while (id < fleet->host_count && !pairs_get(fleet->hosts[id].labels, label)) id++;
        if (id == fleet->host_count)
            return error_at(err, plan_place(plan, key),
                            "correct its name, or give the hosts that label in the inventory",
                            "%s limits the label '%s', which no host has", key, label);
    }
    return 0;
}

int plan_check_names(const struct plan *plan, const struct fleet *fleet, struct error *err) {
    if (check_limited_labels(plan, fleet, plan->pace.per_label, "pace.per_label", err) != 0 ||
        check_limited_labels(plan, fleet, plan->recover.per_label, "recover.per_label", err) != 0)
        return -1;
    for (size_t i = 0; i < plan->mentions.count; i++) {
        const struct mention *mention = &plan->mentions.items[i];
        if (!mention->is_in_var && check_name(plan, fleet, mention, mention->name, 0, err) != 0)
            return -1;
    }
    return plan_check_shell_lines(plan, fleet, err);
}

bool mention_exposes_environment(const struct plan *plan, const struct mention *mention) {
    const char *var = pairs_get(plan->vars, mention->name);
    return mention->is_argument && (var ? template_holds_secret(var, plan->vars)
                                        : text_starts_with(mention->name, TEMPLATE_ENV_PREFIX));
}
