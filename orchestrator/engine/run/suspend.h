/* suspend.h: turns other automation off before the run's first change, and on again at its end. */
#pragma once

#include "engine/state.h"

/* Takes on what earlier controllers left off. */
void suspend_take_up(struct engine *engine);
/* The name of the first that must be off before the run's work can go on, or NULL. */
const char *suspend_awaited(const struct engine *engine);
/* Takes the next step towards that. */
void suspend_advance(struct engine *engine);
void suspend_note_value(struct engine *engine, const struct event *event);
void suspend_note_outcome(struct engine *engine, const struct event *event);
/* Restores each, the last first. Returns true once none is left to try. */
bool suspend_restore(struct engine *engine);
/* The names of those that are not restored, or NULL. */
const char *suspend_left_off(struct engine *engine);
