/* apply.h: the one writer of the durable state. */
#pragma once

#include "base/memory.h"
#include "engine/kept.h"
#include "model/run.h"

struct keeper;

/* Borrows both. Of the settings it reads only what cannot be tuned. */
struct keeper *keeper_new(const struct engine_settings *settings, const struct run_setup *setup);
/* Stays at one address for the keeper's life. */
const struct kept_run *keeper_state(const struct keeper *keeper);
/* Takes any sequence of facts, since a journal may have been edited. */
void keeper_apply(struct keeper *keeper, const struct fact *fact);
void keeper_free(struct keeper *keeper);

/* "paused by ann: the graphs look odd" */
const char *act_sentence(struct arena *arena, const char *verb, const struct act *act,
                         const char *reason);
/* Where the settings have the suspension of that name, or -1. */
int suspension_find(const struct engine_settings *settings, const char *name);
