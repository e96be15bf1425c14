#include "run/new_run.h"

#include <unistd.h>

#include "check/preflight.h"
#include "run/other_accounts.h"

static int arrange(struct controller *controller, enum run_mode mode, struct error *err) {
    struct session *session = &controller->fleet_lock->session;
    const struct fleet *fleet = &session->fleet;
    struct run_host *hosts = arena_new(&controller->arena, fleet->host_count, sizeof *hosts);
    struct run_cell *cells = arena_new(&controller->arena, fleet->cell_count, sizeof *cells);
    struct run_setup *setup = &controller->header.setup;
    if (custody_load(fleet_lock_dir(controller->fleet_lock), controller->plan->name,
                     &controller->custody, err) != 0) {
        return -1;
    }
    custody_apply(controller->custody, fleet, hosts, cells);
    for (host_id host = 0; host < fleet->host_count; host++) {
        hosts[host].is_selected = session->selected[host];
        if (hosts[host].memo) hosts[host].memo = arena_text(&controller->arena, hosts[host].memo);
    }
    if (plan_arrange_run(controller->plan, fleet, mode, hosts, cells, setup, err) != 0) {
        return -1;
    }
    setup->adopts = controller->request->adopts;
    setup->finish_by_ms = controller->request->finish_by_ms;
    setup->seed = (uint64_t)clock_wall_ms() ^ (uint64_t)getpid();
    return 0;
}

int new_run_name(struct controller *controller, struct error *err) {
    struct run_list earlier = {0};
    int status = store_list_runs(fleet_lock_dir(controller->fleet_lock), controller->plan->name,
                                 &earlier, err);
    struct journal_header *header = &controller->header;
    header->controller = controller_record(controller, clock_wall_ms());
    header->run_id =
        arena_text(&controller->arena, store_new_run_id(&earlier, header->controller.time_ms).text);
    header->plan_name = controller->plan->name;
    header->soak_ms = plan_pace(controller->plan, header->setup.mode)->soak_ms;
    controller->forecasting.for_journal.time_ms = header->controller.time_ms;
    run_list_free(&earlier);
    return status;
}

int new_run_prepare(struct controller *controller, struct fleet_lock *fleet_lock,
                    enum run_mode mode, struct error *err) {
    struct session *session = &fleet_lock->session;
    if (other_accounts_heed(fleet_lock, err) != 0) return -1;
    controller_open(controller, fleet_lock, session->plan, session->request->overrides,
                    &session->fleet);
    if (arrange(controller, mode, err) != 0 || controller_check_acts(controller, err) != 0)
        return -1;
    if (controller->request->is_offline)
        return balancers_open(controller->plan, &controller->around, &controller->balancers, err);
    const struct run_setup *setup = &controller->header.setup;
    if (controller_preflight(controller, err) != 0 ||
        balancers_set_floors(controller->balancers, mode, setup->hosts,
                             (struct run_cell *)setup->cells, err) != 0) {
        return -1;
    }
    return preflight_run(controller->plan, &controller->around, &controller->header.setup,
                         controller->request->waivers, err);
}
