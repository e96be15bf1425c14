/* site_plan.h: a plan that lists fleets, and what each needs, in place of hosts. */
#pragma once

#include "model/site.h"
#include "plan/objective_plan.h"
#include "plan/plan.h"

struct fleet_entry {
    struct place place;
    const char *written_path;
    struct text_list written_needs; /* NAME, or NAME=AMOUNT */

    const char *path; /* From where the operator stands. */
    const char *name;
    struct need_list needs;
    const struct node *node;
};

struct site_plan {
    struct place place;
    uint32_t version;
    const char *name;
    const char *state_dir;
    struct fleet_entries LIST_OF(struct fleet_entry) fleets; /* Each comes after its needs. */
    const struct objective_plan *objective;                  /* May be NULL. */

    struct text_list canonical; /* Of the site's own file. */
    struct arena arena;
};

extern const struct section site_section;

/* Whether the file is a site's. One that does not parse, as while someone edits it, goes by its
 * lines. */
bool site_plan_is_at(const char *path);
/* The --set that are for the site's own file, or those for its fleets'. state_dir is for both. */
struct text_list site_plan_overrides(struct arena *arena, struct text_list all, bool are_own);
/* Loads each fleet's plan too, to learn its name. The caller frees *result. */
int site_plan_load(const char *path, struct text_list overrides, struct adapter_table adapters,
                   struct site_plan **result, struct error *err);
/* The fleet's index; or -1, with *err set. */
int site_plan_find(const struct site_plan *site, const char *name, struct error *err);
/* Accepts NULL. */
void site_plan_free(struct site_plan *site);
