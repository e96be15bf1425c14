#include "cli/controller.h"

#include <string.h>

#include "adapters/transport/transport.h"
#include "plan/canonical.h"

void controller_open(struct controller *controller, struct fleet_lock *fleet_lock,
                     const struct plan *plan, struct text_list overrides,
                     const struct fleet *fleet) {
    controller->fleet_lock = fleet_lock;
    controller->plan = plan;
    controller->overrides = overrides;
    controller->around = fleet_lock->session.around;
    controller->around.caller = transport_open(controller->around.loop, &plan->ssh, plan->folder);
    controller->around.fleet = fleet;
    controller->around.vars = plan->vars;
    controller->around.inventory = plan->hosts.source;
}

int controller_preflight(struct controller *controller, struct error *err) {
    if (balancers_open(controller->plan, &controller->around, &controller->balancers, err) != 0)
        return -1;
    const struct run_setup *setup = &controller->header.setup;
    bool *needs_seat = arena_new(&controller->arena, setup->fleet->host_count, sizeof *needs_seat);
    /* On resume, a host that has lost its seat is the engine's to report. */
    for (host_id host = 0; host < setup->fleet->host_count && !controller->past; host++) {
        needs_seat[host] =
            setup->hosts[host].is_selected &&
            (setup->hosts[host].custody != CUSTODY_RETIRED || setup->mode == MODE_UNRETIRE);
    }
    balancers_select(controller->balancers, needs_seat);
    if (controller->past || setup->mode != MODE_RESTART)
        balancers_skip_floor(controller->balancers);
    return balancers_preflight(controller->balancers, err);
}

size_t controller_opening_acts(const struct controller *controller, struct arena *arena,
                               struct control_request **acts) {
    const struct options *options = controller->fleet_lock->session.options;
    const char *reason = option_value(options, FLAG_REASON);
    struct text_list waivers =
        controller->aborts ? (struct text_list){0} : options->flags[FLAG_WAIVE];
    struct text_list skips =
        controller->skips_excluded ? options->flags[FLAG_EXCLUDE] : (struct text_list){0};
    struct control_request *act = arena_new(arena, waivers.count + skips.count + 1, sizeof *act);
    *acts = act;
    for (size_t i = 0; i < waivers.count; i++) {
        *act++ = (struct control_request){ACT_WAIVE, waivers.items[i], reason, NULL, TIME_NEVER};
    }
    for (size_t i = 0; i < skips.count; i++) {
        *act++ = (struct control_request){ACT_SKIP, skips.items[i], reason, NULL, 0};
    }
    if (controller->aborts) *act++ = (struct control_request){.kind = ACT_ABORT, .reason = reason};
    return (size_t)(act - *acts);
}

int controller_check_flags(const struct controller *controller, struct error *err) {
    const struct steering steering = {.plan = controller->plan, .header = &controller->header};
    struct arena arena = {0};
    struct control_request *acts = NULL;
    size_t count = controller_opening_acts(controller, &arena, &acts);
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        status = steering_check(&steering, &acts[i], err);
    }
    arena_free(&arena);
    return status;
}

/* The plan's canonical form has already judged which values are secrets. */
static bool holds_secret(const struct plan *plan, const char *override) {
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
        if (!holds_secret(controller->plan, override)) shown[count++] = override;
    }
    return (struct journal_controller){
        .time_ms = time_ms,
        .operator_name = self->operator_name,
        .reason = option_value(controller->fleet_lock->session.options, FLAG_REASON),
        .machine = self->machine,
        .plan_path = controller->plan->path,
        .plan_digest = controller->plan->digest,
        .plan_lines = controller->plan->canonical,
        .overrides = {shown, count},
        .finish_by_ms = controller->header.setup.finish_by_ms,
        .adopts = controller->header.setup.adopts,
    };
}

void controller_close(struct controller *controller) {
    balancers_close(controller->balancers);
    transport_close(controller->around.caller);
    custody_free(controller->custody);
    arena_free(&controller->arena);
    *controller = (struct controller){0};
}
