#include "run/controller.h"

#include <string.h>

#include "adapters/transport/transport.h"
#include "plan/canonical.h"
#include "run/digest.h"
#include "run/policy.h"

void controller_open(struct controller *controller, struct fleet_lock *fleet_lock,
                     const struct plan *plan, struct text_list overrides,
                     const struct fleet *fleet) {
    controller->request = fleet_lock->session.request;
    controller->fleet_lock = fleet_lock;
    controller->plan = plan;
    controller->overrides = overrides;
    controller->around = fleet_lock->session.around;
    controller->around.caller = transport_open(controller->around.loop, &plan->ssh, plan->folder);
    controller->around.fleet = fleet;
    controller->around.vars = plan->vars;
    controller->around.inventory = plan->hosts.source;
}

int controller_open_balancers(struct controller *controller, struct error *err) {
    if (balancers_open(controller->plan, &controller->around, &controller->balancers, err) != 0)
        return -1;
    const struct run_setup *setup = &controller->header.setup;
    const bool is_resumed = controller->turn != TURN_NEW_RUN;
    bool *needs_server =
        arena_new(&controller->arena, setup->fleet->host_count, sizeof *needs_server);
    for (host_id host = 0; host < setup->fleet->host_count; host++)
        needs_server[host] = policy_needs_server(setup, host, is_resumed);
    balancers_select(controller->balancers, needs_server);
    if (!policy_needs_room_above_floor(setup->mode, is_resumed))
        balancers_skip_floor(controller->balancers);
    return 0;
}

bool controller_aborts(const struct controller *controller) {
    return controller->turn == TURN_ABORT || controller->turn == TURN_CLOSE;
}

size_t controller_opening_acts(struct controller *controller, struct control_request **acts) {
    const struct run_request *request = controller->request;
    const char *reason = request->reason;
    const struct text_list none = {0};
    struct text_list waivers = controller_aborts(controller) ? none : request->waivers;
    const struct text_list skips = controller->skipped;
    const struct text_list broken = controller->broken;
    struct control_request *act =
        arena_new(&controller->arena, waivers.count + skips.count + broken.count + 1, sizeof *act);
    *acts = act;
    for (size_t i = 0; i < waivers.count; i++) {
        *act++ =
            (struct control_request){ACT_WAIVE, waivers.items[i], reason, .for_ms = TIME_NEVER};
    }
    for (size_t i = 0; i < skips.count; i++) {
        *act++ = (struct control_request){ACT_SKIP, skips.items[i], .reason = reason};
    }
    for (size_t i = 0; i < broken.count; i++) {
        *act++ = (struct control_request){ACT_BROKEN, broken.items[i], .reason = reason};
    }
    if (controller_aborts(controller))
        *act++ = (struct control_request){.kind = ACT_ABORT, .reason = reason};
    return (size_t)(act - *acts);
}

int controller_check_acts(struct controller *controller, struct error *err) {
    const struct steering steering = {.plan = controller->plan, .header = &controller->header};
    struct control_request *acts = NULL;
    size_t count = controller_opening_acts(controller, &acts);
    for (size_t i = 0; i < count; i++) {
        if (steering_check(&steering, &acts[i], err) != 0) return -1;
    }
    return 0;
}

struct text_list controller_own_hosts(struct controller *controller, const struct fleet *fleet,
                                      const bool *marks) {
    const struct run_setup *setup = &controller->header.setup;
    const char **names =
        (const char **)arena_new(&controller->arena, fleet->host_count, sizeof *names);
    size_t count = 0;
    for (host_id host = 0; host < fleet->host_count; host++) {
        const host_id own =
            marks[host] ? fleet_find_host(setup->fleet, fleet->hosts[host].name) : NO_HOST;
        if (own != NO_HOST && setup->hosts[own].is_selected)
            names[count++] = setup->fleet->hosts[own].name;
    }
    return (struct text_list){names, count};
}

const char *controller_run_digest(struct controller *controller) {
    const struct approved_run run = {
        .plan_digest = controller->plan->digest,
        .labels_used = controller->plan->names_used,
        .setup = &controller->header.setup,
        .waivers = controller->request->waivers,
        .broken = controller->broken,
    };
    return run_digest(&controller->arena, &run);
}

/* The plan's canonical form has already judged which values are secrets. */
bool override_holds_secret(const struct plan *plan, const char *override) {
    size_t key_length = strcspn(override, "=");
    for (size_t i = 0; i < plan->canonical.count; i++) {
        const char *line = plan->canonical.items[i];
        if (strncmp(line, override, key_length) == 0 && strchr(". ", line[key_length]) &&
            canonical_is_secret(line)) {
            return true;
        }
    }
    return false;
}

struct journal_controller controller_record(struct controller *controller, int64_t time_ms) {
    const struct holder *self = &controller->fleet_lock->self;
    const char **shown =
        (const char **)arena_new(&controller->arena, controller->overrides.count, sizeof *shown);
    size_t count = 0;
    for (size_t i = 0; i < controller->overrides.count; i++) {
        const char *override = controller->overrides.items[i];
        if (!override_holds_secret(controller->plan, override)) shown[count++] = override;
    }
    return (struct journal_controller){
        .time_ms = time_ms,
        .operator_name = self->operator_name,
        .reason = controller->request->reason,
        .machine = self->machine,
        .plan_path = controller->plan->path,
        .plan_digest = controller->plan->digest,
        .plan_lines = controller->plan->canonical,
        .overrides = {shown, count},
        .finish_by_ms = controller->header.setup.finish_by_ms,
        .adopts = controller->header.setup.adopts,
        .aborts = controller_aborts(controller),
    };
}

void controller_close(struct controller *controller) {
    controller_free_work(controller);
    forecasting_free(&controller->forecasting);
    balancers_close(controller->balancers);
    transport_close(controller->around.caller);
    custody_free(controller->custody);
    plan_free(controller->past_plan);
    past_run_free(&controller->past);
    arena_free(&controller->arena);
    *controller = (struct controller){0};
}
