/* journal_labels.h: which labels a journal keeps. Inventories hold secrets under any name, so it is
 * only those that the run uses, less any that may be a secret. */
#pragma once

#include "plan/plan.h"

/* The names of the others. */
struct text_list journal_labels_left_out(const struct plan *plan, const struct fleet *fleet,
                                         struct arena *arena);
/* Whether the plan, as it is now, uses one of them. */
bool journal_labels_are_missed(const struct plan *plan, struct text_list left_out);
