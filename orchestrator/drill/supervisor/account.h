/* account.h: what happened, as the hosts, the balancers and the client saw it. */
#pragma once

#include <jansson.h>

#include "drill/supervisor/practice.h"

/* Reads the balancers and records what changed. False if one did not answer. */
bool account_observe(struct practice *fleet);
/* Counts only at the moment that the fleet's options name. */
void account_note_join(struct practice *fleet, uint32_t index, enum join_moment moment);
void account_reset(struct practice *fleet);
/* A new object. */
json_t *account_describe(const struct practice *fleet);
