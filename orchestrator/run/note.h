/* note.h: a note for a run that has stopped, and waits to be resumed or aborted. */
#pragma once

#include "run/last_run.h"

/* Takes the file lock, finds the run and adds the note to its journal. Free last either way. */
int note_add(struct fleet_lock *fleet_lock, const char *note, struct last_run *last,
             struct error *err);
/* All of that but the adding. */
int note_admit(struct fleet_lock *fleet_lock, const char *note, struct last_run *last,
               struct error *err);
