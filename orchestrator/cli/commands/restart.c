#include "cli/attend.h"

static int run(const struct options *options, struct error *err) {
    return attend_new_run(options, MODE_RESTART, err);
}

const struct command restart_command = {
    .name = "restart",
    .summary = "Restart the selected hosts, keeping each cell above its floor.",
    .details = "Each host is drained, restarted, and let back in only when its probes, its map of "
               "the fleet and its headroom all pass. A canary goes first. The run outlives its "
               "terminal; one Ctrl-C finishes the hosts in flight, and a second exits at once.",
    .example = "relight restart edge.yaml --cell b --reason \"roll out the new limits\"",
    .needs_plan = true,
    .flags = SELECTION_FLAGS | RUN_FLAGS,
    .run = run,
};
