#include "model/names.h"

#include <string.h>

const char *const host_state_names[] = {"pending", "draining", "restarting", "warming", "warm",
                                        "soaking", "done",     "failed",     "skipped", NULL};
const char *const run_outcome_names[] = {"done",    "failed",      "halted",
                                         "aborted", "interrupted", NULL};
const char *const run_mode_names[] = {"restart", "recover", "retire", "unretire", NULL};
const char *const wait_kind_names[] = {
    "nothing", "survey",       "canary",    "floor",   "batch",   "window",  "drain",
    "warmup",  "rate",         "strain",    "cohort",  "soak",    "traffic", "headroom",
    "guard",   "balancer",     "authority", "doubt",   "hook",    "rest",    "paused",
    "ending",  "common_cause", "peers",     "cluster", "suspend", "site",    NULL};
const char *const change_kind_names[] = {"drain", "hold",  "standby", "serve",    "restart",
                                         "stop",  "share", "hook",    "handover", NULL};
const char *const outcome_names[] = {"ok", "failed", "not_run", "unknown", "withheld", NULL};
const char *const valve_names[] = {"window", "rate", "ceiling", "cohort", "share", NULL};
const char *const act_kind_names[] = {"pause", "resume", "abort", "interrupt", "tune",
                                      "skip",  "waive",  "note",  "broken",    NULL};
const char *const absence_names[] = {"none", "held", "foreign", "retired", NULL};
const char *const custody_names[] = {"none", "held", "retired", NULL};
const char *const hook_point_names[] = {"before_run",  "after_run",  "before_cell", "after_cell",
                                        "before_host", "after_host", "retire",      "unretire",
                                        "host_failed", NULL};
const char *const fact_kind_names[] = {
    "surveyed", "prior",       "evidence", "intent",       "outcome",    "transition",
    "absence",  "re_ejection", "valve",    "cell_started", "cell_ended", "canary_passed",
    "act",      "sample",      "waiting",  "notice",       "run_ended",  "halting",
    "taken_up", "new_process", "cure",     "member",       "suspension", NULL};
const char *const move_cause_names[] = {"plain", "undone", "fails_clients", "unreached", NULL};
const char *const worth_names[] = {"untold", "none", "carrying", "good", NULL};
const char *const member_role_names[] = {"leader", "in_sync", "unknown", "behind", "stopped", NULL};
const char *const suspension_state_names[] = {"restored", "suspending", "suspended", "still_off",
                                              NULL};
const char *const resource_names[] = {"threads", "fds", NULL};

_Static_assert(COUNT_OF(host_state_names) == HOST_STATE_COUNT + 1, "a name for each state");
_Static_assert(COUNT_OF(wait_kind_names) == WAIT_KIND_COUNT + 1, "a name for each wait");
_Static_assert(COUNT_OF(hook_point_names) == HOOK_POINT_COUNT + 1, "a name for each hook");
_Static_assert(COUNT_OF(fact_kind_names) == FACT_KIND_COUNT + 1, "a name for each fact");

int name_index(const char *const *names, const char *name) {
    for (int index = 0; names[index]; index++) {
        if (strcmp(names[index], name) == 0) return index;
    }
    return -1;
}
