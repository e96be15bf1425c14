#include "live/driver/held_changes.h"

#include <stdlib.h>
#include <string.h>

void held_add(struct held_changes *held, const struct action *action, uint64_t mark) {
    size_t needed = held->count + 1;
    held->actions = memory_grow(held->actions, &held->action_capacity, needed, sizeof *action);
    held->marks = memory_grow(held->marks, &held->mark_capacity, needed, sizeof *held->marks);
    held->actions[held->count] = *action;
    if (action->ticket.kind == ACTION_SET_SERVER && action->server.memo) {
        held->actions[held->count].server.memo = memory_text(action->server.memo);
    }
    held->marks[held->count++] = mark;
}

void held_remove(struct held_changes *held, size_t first, size_t count) {
    if (count == 0) return;
    size_t end = first + count;
    for (size_t i = first; i < end; i++) {
        const struct action *action = &held->actions[i];
        if (action->ticket.kind == ACTION_SET_SERVER) free((char *)action->server.memo);
    }
    size_t rest = held->count - end;
    memmove(held->actions + first, held->actions + end, rest * sizeof *held->actions);
    memmove(held->marks + first, held->marks + end, rest * sizeof *held->marks);
    held->count -= count;
}

void held_free(struct held_changes *held) {
    held_remove(held, 0, held->count);
    free(held->actions);
    free(held->marks);
}
