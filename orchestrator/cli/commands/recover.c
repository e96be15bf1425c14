#include "cli/attend.h"

static int run(const struct options *options, struct error *err) {
    return attend_new_run(options, MODE_RECOVER, err);
}

const struct command recover_command = {
    .name = "recover",
    .summary = "Bring back the hosts that are broken, and leave the rest alone.",
    .details = "A host is broken when it keeps failing its probes or holding a wrong map, whatever "
               "the balancer says of it. Hosts that an earlier run left out come back too. The "
               "plan's recover keys replace those of pace. With nothing broken it exits with 0.",
    .example = "relight recover edge.yaml --reason \"incident 4711\" --detach",
    .needs_plan = true,
    .flags = SELECTION_FLAGS | RUN_FLAGS | FLAG_BIT(FLAG_BROKEN) | FLAG_BIT(FLAG_ONLY) |
             FLAG_BIT(FLAG_ASSUME_DOWN),
    .run = run,
};
