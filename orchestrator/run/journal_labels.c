#include "run/journal_labels.h"

#include <stdlib.h>
#include <string.h>

#include "model/secrets.h"

static bool is_among(const char *name, struct text_list names) {
    for (size_t i = 0; i < names.count; i++)
        if (text_equal(name, names.items[i])) return true;
    return false;
}

static bool is_used(const struct plan *plan, const char *label) {
    static const char *const read_by_adapters[] = {"port", "node", "workload"};
    return is_among(label, plan->names_used) ||
           is_among(label, (struct text_list){read_by_adapters, COUNT_OF(read_by_adapters)});
}

struct sorting {
    const struct plan *plan;
    struct name_table seen;
    const char **left_out;
    size_t count, capacity;
};

static void sort_labels(struct sorting *sorting, struct pairs labels) {
    for (size_t i = 0; i < labels.count; i++) {
        const char *name = labels.items[i].name;
        if (name_table_get(&sorting->seen, name, NULL)) continue;
        name_table_put(&sorting->seen, name, 0);
        if (is_used(sorting->plan, name) && !secrets_name_suggests(name)) continue;
        sorting->left_out = (const char **)memory_grow(
            (void *)sorting->left_out, &sorting->capacity, sorting->count + 1, sizeof name);
        sorting->left_out[sorting->count++] = name;
    }
}

struct text_list journal_labels_left_out(const struct plan *plan, const struct fleet *fleet,
                                         struct arena *arena) {
    struct sorting sorting = {.plan = plan};
    for (host_id id = 0; id < fleet->host_count; id++) {
        for (uint32_t i = 0; i <= fleet->hosts[id].alias_count; i++)
            sort_labels(&sorting, host_listing(&fleet->hosts[id], i)->labels);
    }
    const char **names = (const char **)arena_new(arena, sorting.count, sizeof *names);
    for (size_t i = 0; i < sorting.count; i++) names[i] = sorting.left_out[i];
    free((void *)sorting.left_out);
    name_table_free(&sorting.seen);
    return (struct text_list){names, sorting.count};
}

bool journal_labels_are_missed(const struct plan *plan, struct text_list left_out) {
    for (size_t i = 0; i < left_out.count; i++)
        if (is_used(plan, left_out.items[i])) return true;
    return false;
}
