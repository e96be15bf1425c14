/* rehearsal.h: the pieces of a scripted exercise on a practice fleet. Each step is a public
 * command, printed before it runs. Lists of words end in NULL.
 *
 * Once a step has failed or a signal has come, later steps do nothing. So a script needs no checks
 * between its steps, and rehearsal_end reports the first failure. */
#pragma once

#include <jansson.h>

#include "drill/drills/child.h"
#include "drill/remote.h"

/* A rehearsal unsets it, to keep practice runs out of the operator's real journals. */
#define STATE_VARIABLE "RELIGHT_STATE_DIR"

enum { EXIT_INTERRUPTED = 130 };

struct rehearsal {
    struct path relight;
    struct path folder;
    struct path plan;
    pid_t fleet;
    struct child last; /* Of rehearsal_run. */
    json_t *stats;
    json_t *commands; /* Each line that was printed as a command. */
    bool has_failed;
    struct error error;
};

/* Starts a fleet with these options of `up`. relight is a path, or NULL to look for the program. */
void rehearsal_begin(struct rehearsal *rehearsal, const char *relight, const char *const *options);
/* Removes the fleet. 0; EXIT_INTERRUPTED after a signal; or -1 with *err set. */
int rehearsal_end(struct rehearsal *rehearsal, struct error *err);
bool rehearsal_goes_on(const struct rehearsal *rehearsal);
void rehearsal_fail(struct rehearsal *rehearsal, const char *remedy, const char *cause, ...)
    PRINTF_LIKE(3, 4);

/* Prints a paragraph, wrapped. */
void rehearsal_say(const struct rehearsal *rehearsal, const char *format, ...) PRINTF_LIKE(2, 3);
void rehearsal_echo(struct rehearsal *rehearsal, const char *const *words);
void rehearsal_order(struct rehearsal *rehearsal, const char *const *words);
/* As rehearsal_order, but a refusal is no failure: false, with *refusal set. */
bool rehearsal_try_order(struct rehearsal *rehearsal, const char *const *words,
                         struct error *refusal);
/* Starts a command without printing it. The words relight and relight-fleet name our own copies. */
void rehearsal_start(struct rehearsal *rehearsal, struct child *child, const char *const *words,
                     enum child_output output);
/* The command's exit status, or -1. */
int rehearsal_finish(struct rehearsal *rehearsal, struct child *child);
/* Prints a command, runs it as rehearsal->last, and finishes it. */
int rehearsal_run(struct rehearsal *rehearsal, const char *const *words, enum child_output output);
void rehearsal_pause(struct rehearsal *rehearsal, int64_t ms);

/* These three print nothing. The stats last until the next call, and are NULL after a failure. */
void rehearsal_reset(struct rehearsal *rehearsal);
json_t *rehearsal_stats(struct rehearsal *rehearsal);
/* Waits until the named count is from least to most. False if that takes over a minute. */
bool rehearsal_await(struct rehearsal *rehearsal, const char *name, long long least,
                     long long most);
