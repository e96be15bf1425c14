#include "plan/expansion.h"

#include <stdlib.h>
#include <string.h>

enum { VARS_MAX = 1000, NAMES_MAX = 1000, MB_MAX = 4 };

/* Doubles, since a few vars can multiply past any integer. */
struct size {
    double names;
    double bytes;
    bool is_known;
};

struct measure {
    struct pairs vars;
    struct name_table by_name;
    struct size (*sizes)[TEMPLATE_VAR_DEPTH_MAX + 1]; /* By var, and by how deep it is met. */
};

static void add_name(struct measure *measure, const char *name, unsigned depth, struct size *sum) {
    uint32_t index = 0;
    sum->names++;
    if (depth > TEMPLATE_VAR_DEPTH_MAX || !name_table_get(&measure->by_name, name, &index)) return;
    struct size *size = &measure->sizes[index][depth];
    if (!size->is_known) {
        const char *value = measure->vars.items[index].value;
        *size = (struct size){.bytes = (double)strlen(value), .is_known = true};
        for (struct template_slot slot; size->names <= NAMES_MAX && template_next(value, &slot);
             value = slot.end)
            add_name(measure, slot.name, depth + 1, size);
    }
    sum->names += size->names;
    sum->bytes += size->bytes;
}

static int check_texts(struct measure *measure, const struct mention_notes *notes,
                       struct error *err) {
    const char *remedy = "use fewer names in it, and in the vars that it uses";
    struct size sum = {0};
    for (size_t i = 0; i < notes->count; i++) {
        const struct mention *mention = &notes->items[i];
        if (mention->is_first) sum = (struct size){0};
        add_name(measure, mention->name, 0, &sum);
        if (sum.names > NAMES_MAX)
            return error_at(err, mention->place, remedy,
                            "%s comes to more than %d {{names}}, with those in its vars",
                            mention->path, NAMES_MAX);
        if (sum.bytes > MB_MAX << 20)
            return error_at(err, mention->place, remedy, "the vars in %s come to more than %d MB",
                            mention->path, MB_MAX);
    }
    return 0;
}

int expansion_check(const struct mention_notes *notes, const struct plan *plan, struct error *err) {
    if (plan->vars.count > VARS_MAX)
        return error_at(err, plan_place(plan, "vars"), "give hosts their own values as labels",
                        "the plan has more than %d vars", VARS_MAX);
    struct measure measure = {.vars = plan->vars};
    measure.sizes = memory_new(plan->vars.count, sizeof *measure.sizes);
    for (uint32_t i = 0; i < plan->vars.count; i++)
        name_table_put(&measure.by_name, plan->vars.items[i].name, i);
    int rc = check_texts(&measure, notes, err);
    name_table_free(&measure.by_name);
    free((void *)measure.sizes);
    return rc;
}
