/* tuning.h: a run's settings, as operators change them while it goes on. */
#pragma once

#include "plan/plan.h"

/* All borrowed. */
struct tuning_basis {
    const struct plan *plan;
    struct text_list overrides; /* That the plan was loaded with. */
    struct adapter_table adapters;
    enum run_mode mode;
    struct balancer_traits balancer;
};

struct tuning;

struct tuning *tuning_new(const struct tuning_basis *basis);
/* Those in force. They stay valid until tuning_free, also after a later change. */
const struct engine_settings *tuning_settings(const struct tuning *tuning);
/* Takes KEY=VALUE for a key of pace, drain, warmup or traffic; a key of pace needs no prefix.
 * Refuses the floor and the order of the run. Edits to the plan's file play no part. */
int tuning_apply(struct tuning *tuning, const char *assignment, struct error *err);
/* Whether two assignments, to tune or to --set, are of one key. */
bool tuning_keys_match(const char *left, const char *right);
/* Accepts NULL. */
void tuning_free(struct tuning *tuning);
