/* program.h: a call that runs one program with fixed arguments, here or over ssh. */
#pragma once

#include "model/adapter.h"

struct program {
    const char *const *words; /* Ends with NULL. Nothing is filled in. */
    bool is_local;
    const char *ssh_host; /* Unless is_local; NULL for the scope's own host. */
    bool uses_sudo;
    int64_t timeout_ms;
};

/* The call's text goes in arena. */
struct call program_call(const struct program *program, struct arena *arena);

/* A plan's text with its {{names}} filled in, for host or (with NULL) for none. It goes in arena.
 * Returns NULL with *err set at place. */
const char *program_fill(const char *source, const struct adapter_context *around,
                         const struct host *host, struct place place, struct arena *arena,
                         struct error *err);
/* As program_fill, for [USER@]HOST. */
const char *program_fill_ssh_host(const char *source, const struct adapter_context *around,
                                  struct place place, struct arena *arena, struct error *err);
/* What a message may say of a filled text: the source itself, if it holds a secret. */
const char *program_shown(const char *source, const char *filled,
                          const struct adapter_context *around);
