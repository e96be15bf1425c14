/* plan_secrets.h: finds every secret that a host or a command could echo, before any call is made.
 */
#pragma once

#include "plan/plan.h"

/* Those in the plan, in the variables that it names, and in the rest of the environment, which
 * commands inherit. */
void plan_remember_secrets(const struct plan *plan);
/* Those in the labels that the plan uses. */
void plan_remember_label_secrets(const struct plan *plan, const struct fleet *fleet);
