/* held_changes.h: the changes that wait for the journal. */
#pragma once

#include "model/event.h"

/* Oldest first. A zeroed one is empty. */
struct held_changes {
    struct action *actions; /* Each owns its memo. */
    uint64_t *marks;        /* How much must be safe first. */
    size_t count;
    size_t action_capacity;
    size_t mark_capacity;
    size_t stale_count; /* The first so many were decided before a gap in time. */
};

void held_add(struct held_changes *held, const struct action *action, uint64_t mark);
void held_remove(struct held_changes *held, size_t first, size_t count);
void held_free(struct held_changes *held);
