#include "cli/attend.h"

static int run(const struct options *options, struct error *err) {
    bool undoes = option_given(options, FLAG_UNDO);
    if (!option_given(options, FLAG_HOSTS)) {
        return error_set(err, ERROR_INPUT, "name them with --hosts SET",
                         "retire does not guess which hosts to %s", undoes ? "bring back" : "stop");
    }
    return attend_new_run(options, undoes ? MODE_UNRETIRE : MODE_RETIRE, err);
}

const struct command retire_command = {
    .name = "retire",
    .summary = "Drain and stop hosts, and keep them out of later runs.",
    .details = "Needs the plan's stop call, and keeps to the floor. The retire hook can remove "
               "each host from the authority. With --undo the hosts are started again, pass "
               "their gates, and return to the balancer as they were.",
    .example = "relight retire edge.yaml --hosts 'fe[37-40]' --reason \"thread limit\"",
    .needs_plan = true,
    .flags = SELECTION_FLAGS | RUN_FLAGS | FLAG_BIT(FLAG_UNDO),
    .run = run,
};
