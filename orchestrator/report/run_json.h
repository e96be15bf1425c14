/* run_json.h: the members that a run's summary, `status`, `runs` and `report` share. Each function
 * adds them, after commas, to an open JSON object. */
#pragma once

#include "report/address.h"
#include "report/progress.h"

/* Which run it is, who started it and when, its state and its counts. */
void run_json_add_identity(struct text *out, const struct progress *progress, const char *state);
/* The summary's figures, with the outcome and advice of a run that has ended. */
void run_json_add_result(struct text *out, const struct progress *progress,
                         const struct run_address *address, int64_t now_ms);
/* The summary's lists of hosts, its low shares and what is suspended. */
void run_json_add_hosts(struct text *out, const struct progress *progress);
/* Those two, after its cells and what it waits for. */
void run_json_add_standing(struct text *out, const struct progress *progress,
                           const struct run_address *address, int64_t now_ms);

/* Begins one object of an array that is open, with its first member. Close it with '}'. */
void json_item_begin(struct text *out, const char *name, const char *value);
