/* shell_lines.h: finds, before a run, the values that its shell lines could not take as text. */
#pragma once

#include "plan/plan.h"

int plan_check_shell_lines(const struct plan *plan, const struct fleet *fleet, struct error *err);
