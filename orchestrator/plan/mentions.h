/* mentions.h: gathers a plan's {{names}} as it is bound, so that each can be checked. */
#pragma once

#include "plan/bind.h"
#include "plan/plan.h"

/* One {{name}}, and what is known where it stands. */
struct mention {
    const char *name;
    const char *path;
    struct place place;
    bool is_first; /* In its text. */
    bool has_host;
    bool is_in_var;   /* It is checked wherever the var is used, not here. */
    bool is_argument; /* Of a local command. */
    bool is_in_secret;
    struct text_list extra_names;
};

/* Ready when zeroed but for its arena. */
struct mention_notes {
    struct arena *arena;
    struct mention *items;
    size_t count;
    size_t capacity;
};

/* A binder's on_template, with the notes as its context. */
void mentions_note(void *context, const char *text, struct place place, const struct trail *trail);
/* Sets the plan's mentions and names_used, and marks the vars that hold secrets as such. */
void mentions_settle(const struct mention_notes *notes, struct plan *plan);
void mention_notes_free(struct mention_notes *notes);
/* Whether it puts a value from the environment, perhaps through vars, among a command's arguments.
 */
bool mention_exposes_environment(const struct plan *plan, const struct mention *mention);
