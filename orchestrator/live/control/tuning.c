#include "live/control/tuning.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* The engine may hold on to any of them. */
struct generation {
    struct generation *previous;
    struct plan *plan; /* NULL for the first, which borrows the run's own. */
    struct engine_settings settings;
};

struct tuning {
    struct tuning_basis basis;
    struct generation *current;
    const char **overrides;
    size_t count;
    size_t capacity;
    struct arena arena;
};

static const char set_flag[] = "--set ";
static const char *const sections[] = {"pace.", "recover.", "drain.", "warmup.", "traffic."};
static const char *const fixed_keys[] = {"min_serving", "order",  "last",
                                         "pause_after", "errors", "per_label"};

static void add_generation(struct tuning *tuning, struct plan *plan) {
    struct generation *next = arena_new(&tuning->arena, 1, sizeof *next);
    next->previous = tuning->current;
    next->plan = plan;
    next->settings = plan_engine_settings(plan ? plan : tuning->basis.plan, tuning->basis.mode);
    next->settings.balancer = tuning->basis.balancer;
    tuning->current = next;
}

static void add_override(struct tuning *tuning, const char *section, const char *rest) {
    tuning->overrides = (const char **)memory_grow((void *)tuning->overrides, &tuning->capacity,
                                                   tuning->count + 1, sizeof *tuning->overrides);
    tuning->overrides[tuning->count++] = arena_format(&tuning->arena, "%s%s", section, rest);
}

struct tuning *tuning_new(const struct tuning_basis *basis) {
    struct tuning *tuning = memory_new(1, sizeof *tuning);
    tuning->basis = *basis;
    for (size_t i = 0; i < basis->overrides.count; i++) {
        add_override(tuning, "", basis->overrides.items[i]);
    }
    add_generation(tuning, NULL);
    return tuning;
}

const struct engine_settings *tuning_settings(const struct tuning *tuning) {
    return &tuning->current->settings;
}

/* Returns the section, and moves *assignment past it. */
static const char *take_section(const char **assignment) {
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (!text_starts_with(*assignment, sections[i])) continue;
        *assignment += strlen(sections[i]);
        return sections[i];
    }
    return sections[0];
}

bool tuning_keys_match(const char *left, const char *right) {
    return take_section(&left) == take_section(&right) &&
           strncmp(left, right, strcspn(left, "=") + 1) == 0;
}

static bool obeys_recover_keys(const struct tuning *tuning) {
    return plan_pace(tuning->basis.plan, tuning->basis.mode) == &tuning->basis.plan->recover;
}

static int check_key(const struct tuning *tuning, const char *section, const char *rest,
                     struct error *err) {
    size_t length = strcspn(rest, ".=");
    for (size_t i = 0; i < COUNT_OF(fixed_keys); i++) {
        if (strlen(fixed_keys[i]) != length || strncmp(rest, fixed_keys[i], length) != 0) continue;
        return error_set(err, ERROR_INPUT, "to change it, abort this run and start another",
                         "%s%s was fixed when the run started", section, fixed_keys[i]);
    }
    if (text_equal(section, "traffic.") && !tuning->basis.plan->traffic) {
        return error_set(err, ERROR_INPUT, "add traffic to the plan for the next run",
                         "this run has no traffic ramp to tune");
    }
    if (text_equal(section, "recover.") && !obeys_recover_keys(tuning)) {
        return error_set(err, ERROR_INPUT, "tune the same key under pace",
                         "keys under recover have no effect on this run");
    }
    return 0;
}

int tuning_apply(struct tuning *tuning, const char *assignment, struct error *err) {
    const char *section = take_section(&assignment);
    if (check_key(tuning, section, assignment, err) != 0) return -1;
    size_t count_before = tuning->count;
    add_override(tuning, section, assignment);
    /* The operator means the pace of this run, whatever the plan's recover keys say. */
    if (section == sections[0] && obeys_recover_keys(tuning)) {
        add_override(tuning, "recover.", assignment);
    }
    struct plan *plan = NULL;
    struct text_list overrides = {tuning->overrides, tuning->count};
    const struct plan *original = tuning->basis.plan;
    if (plan_parse(original->path, original->text, overrides, tuning->basis.adapters, &plan, err) !=
        0) {
        tuning->count = count_before;
        struct error found = *err;
        if (text_starts_with(found.cause, set_flag))
            error_set(err, found.kind, "", "%s", found.cause + strlen(set_flag));
        return error_remedy(err, "%s; tune takes keys of pace, drain, warmup and traffic",
                            found.remedy);
    }
    add_generation(tuning, plan);
    return 0;
}

void tuning_free(struct tuning *tuning) {
    if (!tuning) return;
    for (struct generation *each = tuning->current; each; each = each->previous) {
        plan_free(each->plan);
    }
    free((void *)tuning->overrides);
    arena_free(&tuning->arena);
    free(tuning);
}
