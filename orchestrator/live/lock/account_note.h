/* account_note.h: what an account with a state folder of its own tells the others on the machine:
 * that its run is unfinished, and which hosts it holds out or has retired. Anyone can write one,
 * so a note may only make a run do less. */
#pragma once

#include "base/text.h"
#include "model/keys.h"

struct account_note {
    const char *account; /* The file's owner. Only read. */
    const char *state_dir;
    const char *unfinished_run; /* Or NULL. */
    struct text_list held, retired;
};

struct account_notes {
    struct account_note *items;
    size_t count;
};

/* For the holder of the fleet. A note that has nothing to say is removed. */
int account_note_post(const char *plan_name, const struct account_note *note, struct error *err);
bool account_note_exists(const char *plan_name, const char *state_dir);
/* Those of every other state folder, passing over any that is damaged or whose folder has gone. */
struct account_notes account_notes_read(const char *plan_name, const char *own_state_dir,
                                        struct arena *arena);
