/* sections.h: the key tables of the plan's core sections. */
#pragma once

#include "document/node.h"
#include "model/keys.h"

extern const struct section plan_section;
/* Only the keys that say where a plan's runs are kept. */
extern const struct section whereabouts_section;
/* pace_keys.c */
extern const struct section drain_section, warmup_section, pace_section, traffic_section;
/* gate_keys.c */
extern const struct section restart_section, identity_section, probe_section, guard_section,
    pressure_section, membership_section, errors_section, test_section;

/* The pace keys that have another default during recover; ends with a NULL name. */
extern const struct pair recover_defaults[];

/* What the loaders of a fleet's plan and of a site's share. The tree borrows path. */
int plan_find_folder(struct arena *arena, const char *path, const char **result, struct error *err);
int plan_read_tree(struct arena *arena, const char *path, const char *text,
                   struct text_list overrides, struct node **root, struct error *err);
int plan_check_name(const char *name, struct place place, struct error *err);
