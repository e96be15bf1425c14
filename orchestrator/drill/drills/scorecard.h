/* scorecard.h: a drill's result, as JSON and as a table with both rounds side by side. */
#pragma once

#include "drill/drills/drill.h"

/* A new object with the round's figures, claims and commands. Call it before the fleet is gone. */
json_t *scorecard_describe(const struct round *round);
/* These take such objects. */
bool scorecard_holds(const json_t *card);
void scorecard_print(const struct drill *drill, const json_t *plain, const json_t *relight);
