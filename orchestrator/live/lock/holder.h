/* holder.h: who has a fleet's lock, as written in the lock file and in a lease. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

/* The tokens of the locks that `relight lock` holds for this process, parted by spaces. */
#define HOLDER_TOKENS_VARIABLE "RELIGHT_LOCK"

/* Holds nothing to free. Text is empty, and numbers are 0, where not known. */
struct holder {
    char token[40]; /* Tells one taking of the lock from another. It is no secret. */
    char operator_name[128];
    char machine[128];
    char site[96]; /* Equal only for holders that meet at one lock file. */
    char command[128];
    char reason[256];
    int64_t pid;
    int64_t since_ms;
};

/* This process, now. Without operator_name it names the account, or the one behind sudo. */
struct holder holder_self(const char *command, const char *operator_name, const char *reason);
/* Adds one line of JSON. */
void holder_encode(const struct holder *holder, struct text *out);
/* False for anything but what holder_encode writes. */
bool holder_decode(const char *record, struct holder *holder);
/* Adds "ana on jump1 (relight restart, pid 4121, since 2020-11-25T10:07:00.000Z): the reason". */
void holder_describe(const struct holder *holder, struct text *out);
/* Whether this process runs inside that holder's `relight lock`. */
bool holder_encloses_us(const struct holder *holder);
/* Adds the account's name, or its number when it has none. */
void account_name(uint32_t uid, struct text *out);
/* Adds "ana (as deploy)" where the given name, which may be NULL, is not the account's. */
void account_name_beside(uint32_t uid, const char *given, struct text *who);
/* Whether the holder is a process of this machine that a signal has stopped, as Ctrl-Z does. */
bool holder_is_stopped(const struct holder *holder);
