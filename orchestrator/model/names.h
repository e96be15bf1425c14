/* names.h: the words for the model's enums. They are part of the journal and of --json: add, never
 * rename. */
#pragma once

#include "model/fact.h"
#include "model/run.h"

/* Each is indexed by its enum and ends with NULL. */
extern const char *const host_state_names[];
extern const char *const run_outcome_names[];
extern const char *const run_mode_names[];
extern const char *const wait_kind_names[];
extern const char *const change_kind_names[];
extern const char *const outcome_names[];
extern const char *const valve_names[];
extern const char *const act_kind_names[];
extern const char *const absence_names[];
extern const char *const custody_names[];
extern const char *const hook_point_names[];
extern const char *const fact_kind_names[];
extern const char *const member_role_names[];
extern const char *const suspension_state_names[];
extern const char *const resource_names[];
extern const char *const worth_names[];
extern const char *const move_cause_names[];

/* The index of name, or -1. */
int name_index(const char *const *names, const char *name);
