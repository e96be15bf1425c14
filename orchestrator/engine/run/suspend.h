/* suspend.h: turns other automation off, and on again, around the run or around each host. */
#pragma once

#include "engine/state.h"

#define MEND_RESTORE "Mend its restore call. A resume or an abort tries it again."

/* Takes on what earlier controllers left off. */
void suspend_take_up(struct engine *engine);
/* Whether one must be turned off, or on again, before the run's work can go on. */
bool suspend_holds_run(const struct engine *engine);
const char *suspend_explain(struct engine *engine);
/* Whether one is yet to be turned off, even though the run is ending. */
bool suspend_is_owed(const struct engine *engine);
/* Takes the next step towards turning it off. */
void suspend_advance(struct engine *engine);
void suspend_note_value(struct engine *engine, const struct event *event);
void suspend_note_outcome(struct engine *engine, const struct event *event);
/* Restores each that is due, the last first. Returns true once none is left to try. */
bool suspend_restore(struct engine *engine);
/* The names of those that are not restored, or NULL. */
const char *suspend_left_off(struct engine *engine);
