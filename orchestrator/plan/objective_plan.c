#include "plan/objective_plan.h"

static const struct key objective_keys[] = {
    {"recover_within", KEY_DURATION, offsetof(struct objective_plan, recover_within_ms),
     KEY_REQUIRED | KEY_POSITIVE,
     .help = "`recover --dry-run --assume-down` exits with 1 if its p95 is longer."},
};

const struct section objective_section = {"objective", sizeof(struct objective_plan),
                                          SECTION_KEYS(objective_keys)};

int64_t objective_limit_ms(const struct objective_plan *objective, enum run_mode mode) {
    return objective && mode == MODE_RECOVER ? objective->recover_within_ms : 0;
}
