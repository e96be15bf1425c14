/* notifiers.h: tells the plan's notifiers and metrics file about a live run.
 * Nothing here can stop a run or change its outcome: a failure is a warning through the presenter.
 */
#pragma once

#include "plan/plan.h"
#include "report/presenter.h"

struct notifiers;

/* Call once the presenter has the run's past, if any, and has been told who is in charge now.
 * Borrows everything. */
struct notifiers *notifiers_open(const struct plan *plan, const struct adapter_context *around,
                                 struct presenter *presenter,
                                 const struct journal_controller *controller, bool is_to_abort);
/* Give it each new fact after the presenter has had it. */
void notifiers_take(struct notifiers *notifiers, const struct fact *fact);
void notifiers_tick(struct notifiers *notifiers, int64_t now_ms);
/* Between presenter_conclude and presenter_finish: sends the last news and lifts the silences,
 * running the loop for a few seconds at most, or for a moment if is_hurried. */
void notifiers_finish(struct notifiers *notifiers, int64_t now_ms, bool is_hurried);
/* Cancel the caller's outstanding calls first. Accepts NULL. */
void notifiers_free(struct notifiers *notifiers);
