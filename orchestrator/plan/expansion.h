/* expansion.h: bounds what a plan's texts come to once their vars are filled in. */
#pragma once

#include "plan/mentions.h"

/* Call it before anything follows a name through the vars. */
int expansion_check(const struct mention_notes *notes, const struct plan *plan, struct error *err);
