#include "model/match.h"

#include <stdlib.h>
#include <string.h>

#include "base/host_set.h"

struct marking {
    const struct fleet *fleet;
    bool *marks;
};

/* The host that a short name stands for, or else the one spelt most like it; or NULL. */
static const char *likely_host(const struct fleet *fleet, const char *name) {
    const char **names = (const char **)memory_new(fleet->host_count, sizeof *names);
    const char *likely = NULL;
    for (host_id id = 0; id < fleet->host_count && !likely; id++) {
        const struct host *host = &fleet->hosts[id];
        names[id] = host->name;
        bool is_short =
            text_starts_with(host->name, name) && strchr(".:", host->name[strlen(name)]);
        if (is_short || text_equal(host->address, name)) likely = host->name;
    }
    if (!likely) likely = text_nearest(name, names, fleet->host_count);
    free((void *)names);
    return likely;
}

static int mark_host(void *context, const char *name, struct error *err) {
    const struct marking *marking = context;
    host_id id = fleet_find_host(marking->fleet, name);
    if (id != NO_HOST) {
        marking->marks[id] = true;
        return 0;
    }
    error_set(err, ERROR_INPUT, "`relight hosts PLAN` lists the hosts and their cells",
              "the fleet has no host named '%s'", name);
    const char *likely = likely_host(marking->fleet, name);
    return likely ? error_remedy(err, "did you mean '%s'?", likely) : -1;
}

int match_host_set(const struct fleet *fleet, const char *set, bool *marks, struct error *err) {
    struct marking marking = {.fleet = fleet};
    marking.marks = marks;
    /* A name such as [2001:db8::5]:9100 is no set. */
    if (fleet_find_host(fleet, set) != NO_HOST) return mark_host(&marking, set, err);
    return host_set_expand(set, mark_host, &marking, err);
}

static int refuse_cell(const struct fleet *fleet, const char *name, struct error *err) {
    struct text cells = {0};
    for (cell_id id = 0; id < fleet->cell_count; id++)
        text_add_format(&cells, "%s%s", id ? ", " : "its cells are ", fleet->cells[id].name);
    error_set(err, ERROR_INPUT, text_string(&cells), "the fleet has no cell named '%s'", name);
    text_free(&cells);
    return -1;
}

int match_cell(const struct fleet *fleet, const char *name, bool *marks, struct error *err) {
    bool is_found = false;
    for (host_id id = 0; id < fleet->host_count; id++)
        for (uint32_t i = 0; i <= fleet->hosts[id].alias_count; i++)
            if (text_equal(fleet_cell_name(fleet, host_listing(&fleet->hosts[id], i)), name))
                is_found = marks[id] = true;
    return is_found ? 0 : refuse_cell(fleet, name, err);
}

int match_label(const struct fleet *fleet, const char *assignment, bool *marks, struct error *err) {
    const char *equals = strchr(assignment, '=');
    if (!equals || equals == assignment)
        return error_set(err, ERROR_INPUT, "write KEY=VALUE", "'%s' is not a label", assignment);
    struct text key = {0};
    text_add_bytes(&key, assignment, (size_t)(equals - assignment));
    bool is_found = false;
    for (host_id id = 0; id < fleet->host_count; id++) {
        for (uint32_t i = 0; i <= fleet->hosts[id].alias_count; i++) {
            struct pairs labels = host_listing(&fleet->hosts[id], i)->labels;
            if (text_equal(pairs_get(labels, text_string(&key)), equals + 1))
                is_found = marks[id] = true;
        }
    }
    text_free(&key);
    if (is_found) return 0;
    return error_set(err, ERROR_INPUT, "`relight hosts PLAN` lists the hosts and their labels",
                     "no host has the label %s", assignment);
}
