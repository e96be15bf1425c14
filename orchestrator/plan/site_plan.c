#include "plan/site_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "document/document.h"
#include "plan/bind.h"
#include "plan/canonical.h"
#include "plan/sections.h"

static const struct key fleet_keys[] = {
    {"plan", KEY_TEXT, offsetof(struct fleet_entry, written_path), KEY_REQUIRED,
     .help =
         "The path of the fleet's plan, from the site's folder. The fleet has that plan's name."},
    {"needs", KEY_TEXT, offsetof(struct fleet_entry, written_needs), KEY_LIST | KEY_ASSIGNMENTS,
     .help = "The fleets that must serve first; or a map from each to an amount of its hosts, or "
             "`all`."},
};

static const struct section fleet_section = {"fleet", sizeof(struct fleet_entry),
                                             SECTION_KEYS(fleet_keys), .shorthand = "plan"};

#define SITE(field) offsetof(struct site_plan, field)

static const struct key site_keys[] = {
    {"version", KEY_COUNT, SITE(version), KEY_REQUIRED, .help = "Always 1."},
    {"name", KEY_TEXT, SITE(name), KEY_REQUIRED, .help = "Names the site's lock and its journals."},
    {"state_dir", KEY_PATH, SITE(state_dir),
     .help = "The folder for those. Each fleet keeps to the folder of its own plan."},
    {"fleets", KEY_SECTION, SITE(fleets), KEY_REQUIRED | KEY_LIST,
     .help = "In place of hosts: makes the plan a site.", .section = &fleet_section},
    {"objective", KEY_SECTION, SITE(objective), .help = "How soon the whole site must be back.",
     .section = &objective_section},
};

const struct section site_section = {"site", sizeof(struct site_plan), SECTION_KEYS(site_keys)};

static bool has_fleets_line(const char *text) {
    for (const char *line = text; line; line = strchr(line + 1, '\n')) {
        const char *start = line + (*line == '\n');
        if (text_starts_with(start, "fleets:") ||
            text_starts_with(start + strspn(start, " "), "\"fleets\":"))
            return true;
    }
    return false;
}

bool site_plan_is_at(const char *path) {
    struct text text = {0};
    struct arena arena = {0};
    struct error ignored;
    struct node *root = NULL;
    /* A pipe can be read only once. */
    bool is_site = file_is_regular(path) &&
                   file_read_text(path, PLAN_BYTES_MAX, &text, &ignored) == 0 &&
                   strstr(text_string(&text), "fleets");
    if (is_site) {
        const struct document_source source = {.name = path, .text = text.bytes};
        is_site = document_parse(&source, &arena, &root, &ignored) == 0
                      ? node_get(root, "fleets") != NULL
                      : has_fleets_line(text.bytes);
    }
    arena_free(&arena);
    text_free(&text);
    return is_site;
}

static bool is_own_key(const char *override) {
    const size_t length = strcspn(override, ".=");
    for (size_t i = 0; i < COUNT_OF(site_keys); i++) {
        if (strlen(site_keys[i].name) == length && text_starts_with(override, site_keys[i].name))
            return true;
    }
    return false;
}

struct text_list site_plan_overrides(struct arena *arena, struct text_list all, bool are_own) {
    const char **kept = (const char **)arena_new(arena, all.count, sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        if (is_own_key(all.items[i]) == are_own || text_starts_with(all.items[i], "state_dir="))
            kept[count++] = all.items[i];
    }
    return (struct text_list){kept, count};
}

static int find_among(const struct fleet_entry *fleets, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (text_equal(fleets[i].name, name)) return (int)i;
    return -1;
}

int site_plan_find(const struct site_plan *site, const char *name, struct error *err) {
    const int index = find_among(site->fleets.items, site->fleets.count, name);
    if (index >= 0) return index;
    struct text names = {0};
    for (size_t i = 0; i < site->fleets.count; i++)
        text_add_format(&names, "%s%s", i > 0 ? ", " : "", site->fleets.items[i].name);
    error_set(err, ERROR_INPUT, "", "the site %s has no fleet named '%s'", site->name, name);
    error_remedy(err, "a fleet goes by the name in its plan: %s", text_string(&names));
    text_free(&names);
    return -1;
}

/* The lists are const only to the site's readers. */
static struct fleet_entry *entries(struct site_plan *site) {
    return (struct fleet_entry *)site->fleets.items;
}

static int name_fleet(struct site_plan *site, size_t index, struct adapter_table adapters,
                      struct error *err) {
    struct fleet_entry *fleet = &entries(site)[index];
    const char *own_path = site->place.file, *slash = strrchr(own_path, '/');
    const int folder_length =
        slash && *fleet->written_path != '/' ? (int)(slash + 1 - own_path) : 0;
    fleet->path =
        arena_format(&site->arena, "%.*s%s", folder_length, own_path, fleet->written_path);
    if (site_plan_is_at(fleet->path))
        return error_at(err, fleet->place, "list its fleets here instead",
                        "%s is a site, and a site holds only fleets", fleet->path);
    struct plan *plan = NULL;
    if (plan_load(fleet->path, (struct text_list){0}, adapters, &plan, err) != 0)
        return error_locate(err, fleet->place);
    fleet->name = arena_text(&site->arena, plan->name);
    plan_free(plan);
    const int twin = find_among(site->fleets.items, index, fleet->name);
    if (twin >= 0)
        return error_at(err, fleet->place, "give each plan a name of its own, and list it once",
                        "%s and %s (line %u) are both named '%s'", fleet->path,
                        site->fleets.items[twin].path, site->fleets.items[twin].place.line,
                        fleet->name);
    if (!text_equal(fleet->name, site->name)) return 0;
    return error_at(err, fleet->place, "rename the site, since a name has one lock",
                    "%s and the site are both named '%s'", fleet->path, fleet->name);
}

static struct place place_of_need(const struct fleet_entry *fleet, size_t index) {
    const struct node *needs = node_get(fleet->node, "needs");
    return index < needs->count ? needs->members[index].place : needs->place;
}

static int read_need(struct site_plan *site, const char *written, struct fleet_need *need,
                     struct error *err) {
    const size_t length = strcspn(written, "=");
    const int index = site_plan_find(site, arena_bytes(&site->arena, written, length), err);
    if (index < 0) return -1;
    const char *amount = written[length] ? written + length + 1 : "all";
    *need = (struct fleet_need){.fleet = (uint32_t)index, .is_whole = text_equal(amount, "all")};
    if (need->is_whole) return 0;
    if (amount_parse(amount, &need->amount, err) != 0) return -1;
    if (need->amount.value > 0) return 0;
    return error_set(err, ERROR_INPUT, "give at least 1, or take the need out",
                     "a need of %s hosts would wait for nothing", amount);
}

static int read_needs(struct site_plan *site, struct fleet_entry *fleet, struct error *err) {
    const struct text_list written = fleet->written_needs;
    struct fleet_need *needs = arena_new(&site->arena, written.count, sizeof *needs);
    fleet->needs = (struct need_list){needs, written.count};
    for (size_t i = 0; i < written.count; i++) {
        if (read_need(site, written.items[i], &needs[i], err) != 0)
            return error_locate(err, place_of_need(fleet, i));
    }
    return 0;
}

/* A walk through the needs, which numbers each fleet once all of its own are. */
struct ordering {
    const struct fleet_entry *fleets;
    uint32_t places[FLEETS_MAX]; /* In the new order, plus 1; 0 until then. */
    uint32_t placed;
    uint32_t trail[FLEETS_MAX];
    uint32_t depth;
};

static int refuse_cycle(const struct ordering *order, uint32_t from, struct place place,
                        struct error *err) {
    struct text cycle = {0};
    for (uint32_t at = from; at < order->depth; at++)
        text_add_format(&cycle, "%s -> ", order->fleets[order->trail[at]].name);
    error_at(err, place, "take out the need that one of them can start without",
             "these fleets need each other, so none could be first: %s%s", text_string(&cycle),
             order->fleets[order->trail[from]].name);
    text_free(&cycle);
    return -1;
}

static int place_fleet(struct ordering *order, uint32_t index, struct error *err) {
    const struct fleet_entry *fleet = &order->fleets[index];
    if (order->places[index] > 0) return 0;
    order->trail[order->depth++] = index;
    for (size_t i = 0; i < fleet->needs.count; i++) {
        const uint32_t needed = fleet->needs.items[i].fleet;
        for (uint32_t at = 0; at < order->depth; at++)
            if (order->trail[at] == needed)
                return refuse_cycle(order, at, place_of_need(fleet, i), err);
        if (place_fleet(order, needed, err) != 0) return -1;
    }
    order->depth--;
    order->places[index] = ++order->placed;
    return 0;
}

static int put_needs_first(struct site_plan *site, struct error *err) {
    struct ordering order = {.fleets = site->fleets.items};
    const uint32_t count = (uint32_t)site->fleets.count;
    for (uint32_t index = 0; index < count; index++)
        if (place_fleet(&order, index, err) != 0) return -1;
    struct fleet_entry *sorted = arena_new(&site->arena, count, sizeof *sorted);
    for (uint32_t index = 0; index < count; index++) {
        const struct fleet_entry *fleet = &order.fleets[index];
        struct fleet_need *needs = (struct fleet_need *)fleet->needs.items;
        for (size_t i = 0; i < fleet->needs.count; i++)
            needs[i].fleet = order.places[needs[i].fleet] - 1;
        sorted[order.places[index] - 1] = *fleet;
    }
    site->fleets.items = sorted;
    return 0;
}

static int link_fleets(struct site_plan *site, const struct node *listed,
                       struct adapter_table adapters, struct error *err) {
    const size_t count = site->fleets.count;
    if (count > FLEETS_MAX)
        return error_at(err, listed->place, "split it", "a site holds at most %d fleets",
                        FLEETS_MAX);
    for (size_t i = 0; i < count; i++) {
        entries(site)[i].node = listed->kind == NODE_LIST ? listed->members[i].value : listed;
        if (name_fleet(site, i, adapters, err) != 0) return -1;
    }
    for (size_t i = 0; i < count; i++)
        if (read_needs(site, &entries(site)[i], err) != 0) return -1;
    return put_needs_first(site, err);
}

static int bind_site(struct site_plan *site, const char *path, const char *text,
                     struct text_list overrides, struct adapter_table adapters, struct error *err) {
    const struct pairs no_vars = {0};
    struct binder binder = {.arena = &site->arena, .adapters = adapters, .vars = &no_vars};
    struct node *root = NULL;
    if (plan_find_folder(&site->arena, path, &binder.folder, err) != 0 ||
        plan_read_tree(&site->arena, path, text, overrides, &root, err) != 0)
        return -1;
    const size_t hosts = node_find(root, "hosts");
    if (hosts < root->count)
        return error_at(err, root->members[hosts].place, "move the hosts to a plan of their own",
                        "a plan has hosts or fleets, and this one has both");
    if (bind_document(&binder, &site_section, root, site, err) != 0 ||
        plan_check_name(site->name, node_get(root, "name")->place, err) != 0)
        return -1;
    site->place.file = path;
    site->canonical = canonical_lines(&site->arena, root);
    return link_fleets(site, node_get(root, "fleets"), adapters, err);
}

int site_plan_load(const char *path, struct text_list overrides, struct adapter_table adapters,
                   struct site_plan **result, struct error *err) {
    struct site_plan *site = memory_new(1, sizeof *site);
    struct text text = {0};
    int rc = file_read_text(path, PLAN_BYTES_MAX, &text, err);
    if (rc == 0)
        rc = bind_site(site, arena_text(&site->arena, path), text_string(&text), overrides,
                       adapters, err);
    text_free(&text);
    if (rc == 0) {
        *result = site;
        return 0;
    }
    site_plan_free(site);
    err->kind = ERROR_INPUT;
    return -1;
}

void site_plan_free(struct site_plan *site) {
    if (!site) return;
    arena_free(&site->arena);
    free(site);
}
