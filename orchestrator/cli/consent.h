/* consent.h: what an operator is asked before a run. The loop runs meanwhile, to keep a lease. */
#pragma once

#include "cli/session.h"
#include "journal/journal.h"

/* Refuses to go on when there is neither --yes nor a terminal to ask at. */
int consent_check_possible(const struct options *options, struct error *err);
/* Refuses a plan other than the one that --expect-plan names. */
int consent_check_digest(const struct options *options, const char *digest, struct error *err);
/* Unless --yes was given, says what the run will do and has the number of hosts typed. */
int consent_to_run(struct session *session, const struct run_setup *setup, struct error *err);
/* Shows how the plan differs from the one that the last controller ran. */
void consent_show_change(const struct journal_controller *before, const struct plan *plan);
/* Has that change agreed to, at the terminal or by --expect-plan. */
int consent_to_change(struct session *session, const struct plan *plan, struct error *err);
