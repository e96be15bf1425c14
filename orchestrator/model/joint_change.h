/* joint_change.h: several changes with one outcome, which is that of the first to fail. */
#pragma once

#include "model/adapter.h"

struct joint_change;

/* Add every part, and at least one, before the loop runs again. It frees itself after done. */
struct joint_change *joint_change_new(outcome_fn *done, void *context);
/* Counts one more part, and returns the context for its joint_change_note. */
void *joint_change_add(struct joint_change *change);
void joint_change_note(void *context, enum outcome outcome, const char *problem);
