/* changes.h: makes the changes that the engine asks for, on the real fleet. */
#pragma once

#include "live/reads/balancers.h"

/* problem is NULL on success, except that the host_failed hook gives its output there. */
typedef void changed_fn(void *context, struct ticket ticket, enum outcome outcome,
                        const char *problem);

enum { HOOK_NAME_COUNT = 3 };

/* All borrowed, until the last change has been answered. */
struct change_maker {
    const struct plan *plan;
    const struct adapter_context *around;
    struct balancers *balancers;
    struct pairs hook_names;                         /* {{run}}, {{mode}} and {{operator}} */
    changed_fn *done;                                /* Once for each action, from the loop. */
    void (*notice)(void *context, const char *text); /* Why a change is taking its time. */
    /* Why a restart or stop that is being tried again must no longer be made, or NULL. */
    const char *(*objection)(void *context, struct ticket ticket);
    void *context;
};

/* Whether the action's call names {{hosts}}. */
bool changes_can_share(const struct plan *plan, struct ticket ticket);
/* Copies what it needs. Hosts whose calls differ only in {{hosts}} share one call. */
void changes_make(const struct change_maker *maker, const struct action *actions, size_t count);
