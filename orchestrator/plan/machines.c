/* machines.c: which machine each host runs on. */
#include "plan/plan.h"

int plan_name_machines(const struct plan *plan, struct fleet *fleet, struct arena *arena,
                       struct error *err) {
    for (host_id id = 0; plan->machine && id < fleet->host_count; id++) {
        struct host *host = &fleet->hosts[id];
        const struct scope scope = {.vars = plan->vars, .fleet = fleet, .host = host};
        const char *machine = template_filled(arena, plan->machine, &scope, TEMPLATE_PLAIN, err);
        if (!machine) return error_locate(err, plan_place(plan, "machine"));
        host->machine = machine[0] ? machine : NULL;
    }
    return 0;
}
