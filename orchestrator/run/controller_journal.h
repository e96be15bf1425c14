/* controller_journal.h: opens a run's journal, and its mirrors, for a controller. */
#pragma once

#include "run/controller.h"

struct controller_journal {
    struct text path;
    struct text mirror_path;
    struct text lease_backlog;
    struct recorder_setup recording; /* Its writers are for a recorder to take. */
};

/* Writes the header of a new run, or adds the controller's record to a resumed one. On -1 no new
 * run is left. */
int controller_journal_open(struct controller_journal *journal, const struct controller *controller,
                            struct error *err);
void controller_journal_free(struct controller_journal *journal);
