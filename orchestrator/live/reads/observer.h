/* observer.h: takes a plan's readings from the real fleet, for a run or a survey. It changes
 * nothing. Each callback runs exactly once, from the loop, and what it is given is valid only while
 * it runs. */
#pragma once

#include "model/fact.h"
#include "plan/plan.h"

struct observer;

typedef void look_fn(void *context, host_id host, const struct host_look *look);
typedef void verdict_fn(void *context, enum verdict verdict, const char *problem);
typedef void errors_fn(void *context, double error_percent, const char *problem);

/* Reading the authority this often keeps its listing fresh, whatever the plan says. */
enum { AUTHORITY_REFRESH_MS = 5000 };

/* Refuses a pointer, metric, regex or limit that no reply could satisfy. */
int observer_check_plan(const struct plan *plan, struct error *err);
/* Borrows both. The fleet must be complete. */
struct observer *observer_new(const struct plan *plan, const struct adapter_context *around);
/* Which members a map may lack, and which probes apply, depend on these. Give one of the first two
 * before any look, and then each fact of a run, those of a resumed run's past included. */
void observer_note_custody(struct observer *observer, const struct run_host *hosts);
void observer_note_run(struct observer *observer, const struct run_setup *setup);
void observer_note_fact(struct observer *observer, const struct fact *fact);
/* Whether a map has lacked the host, and its probes have not been tried lately. */
bool observer_is_sought(const struct observer *observer, host_id host);
/* Grows when a look finds a host down, after which a map that lacked it may be right. */
uint64_t observer_departures(const struct observer *observer);
/* parts are enum look_part; any that the plan lacks stay unread. Equal calls share one request.
 * known_identity, which may be NULL, is the last that the host had: a reading that cannot be told
 * from it gives it back. */
void observer_look(struct observer *observer, host_id host, unsigned parts, uint32_t waived_probes,
                   const char *known_identity, look_fn *done, void *context);
/* Reads every authority. Maps are compared with what it last listed, and are unknown once a reading
 * has failed or grown stale. One that answers, but lists nothing, gives VERDICT_FAIL. */
void observer_read_authority(struct observer *observer, verdict_fn *done, void *context);
/* How many members the host's authority lists; 0 when unknown, or not compared by members. */
uint32_t observer_member_count(const struct observer *observer, host_id host);
bool observer_has_authority_per_cell(const struct observer *observer);
/* guard counts through the plan's all_guards. Only a pressure that passes has a value. */
typedef void guard_fn(void *context, enum verdict verdict, double value, const char *problem);
void observer_read_guard(struct observer *observer, uint32_t guard, guard_fn *done, void *context);
/* The value that a suspension is to be restored to; or NULL, with a problem. */
typedef void setting_fn(void *context, const char *value, const char *problem);
void observer_read_setting(struct observer *observer, uint32_t suspension, setting_fn *done,
                           void *context);
void observer_read_errors(struct observer *observer, cell_id cell, errors_fn *done, void *context);
/* Of all that hosts have given so far, so that a caller can bound what it has in flight. */
size_t observer_largest_reply_bytes(const struct observer *observer);
/* Only when no callback is outstanding. */
void observer_free(struct observer *observer);
