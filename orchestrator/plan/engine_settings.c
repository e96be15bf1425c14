/* engine_settings.c: the part of a plan that the engine obeys in one mode. */
#include "plan/cluster_plan.h"
#include "plan/control_plan.h"
#include "plan/headroom_plan.h"
#include "plan/plan.h"

/* A host at rest seldom has a connection open, and an ssh login costs both ends as much as a
 * thousand HTTP requests. */
static const double SWEEP_LOOKS_PER_SECOND = 50, SSH_SWEEP_LOOKS_PER_SECOND = 2;

const struct pace_settings *plan_pace(const struct plan *plan, enum run_mode mode) {
    return mode == MODE_RECOVER || mode == MODE_UNRETIRE ? &plan->recover : &plan->pace;
}

const struct command_plan *plan_restart(const struct plan *plan, bool is_start) {
    return is_start && plan->start ? plan->start : &plan->restart;
}

static void add_membership(const struct plan *plan, struct engine_settings *settings) {
    if (!plan->membership) return;
    const struct authority_plan *authority = &plan->membership->authority;
    settings->has_membership = true;
    settings->settle_ms = plan->membership->settle_ms;
    if (authority->adapter) {
        const struct authority_ops *ops = authority->adapter->adapter->ops;
        settings->has_store_per_cell = ops->is_per_cell(authority->adapter->config, plan->vars);
    } else {
        settings->has_store_per_cell = call_mentions(&authority->reading.call, plan->vars, "cell");
    }
}

static bool is_over_ssh(const struct reading *reading) { return reading && reading->call.ssh; }

static bool reads_headroom_over_ssh(const struct headroom_plan *headroom) {
    for (enum resource index = 0; index < RESOURCE_COUNT; index++) {
        const struct resource_plan *resource = &headroom->resources[index];
        if (is_over_ssh(resource->used)) return true;
        if (resource->limit && is_over_ssh(&resource->limit->reading)) return true;
    }
    for (size_t i = 0; i < headroom->exporters.count; i++)
        if (headroom->exporters.items[i].call.ssh) return true;
    return (headroom->proc && !headroom->proc->is_local) || is_over_ssh(headroom->throttled);
}

static bool sweeps_over_ssh(const struct plan *plan) {
    const struct adapter_use *identifier = plan->identity.adapter;
    const struct identifier_ops *ops = identifier ? identifier->adapter->ops : NULL;
    if (ops && ops->uses_ssh && ops->uses_ssh(identifier->config)) return true;
    for (size_t i = 0; i < plan->probes.count; i++)
        if (is_over_ssh(&plan->probes.items[i].reading)) return true;
    const struct cluster_plan *cluster = plan->cluster;
    if (cluster && (is_over_ssh(cluster->groups) ||
                    (cluster->in_sync && is_over_ssh(&cluster->in_sync->reading)) ||
                    (cluster->leader && is_over_ssh(&cluster->leader->reading))))
        return true;
    return is_over_ssh(&plan->identity.reading) ||
           (plan->headroom && reads_headroom_over_ssh(plan->headroom));
}

struct engine_settings plan_engine_settings(const struct plan *plan, enum run_mode mode) {
    const struct command_plan *command =
        mode == MODE_RETIRE && plan->stop ? plan->stop : &plan->restart;
    struct engine_settings settings = {
        .drain = plan->drain,
        .warmup = plan->warmup,
        .pace = *plan_pace(plan, mode),
        .traffic = plan->traffic ? &plan->traffic->settings : NULL,
        .has_error_reading = plan->traffic && plan->traffic->errors,
        .has_request_counts = plan->errors != NULL,
        .cluster = plan_cluster_settings(plan),
        .has_progress = plan->warmup.progress != NULL,
        .has_identity = !plan->identity.is_none,
        .restart_timeout_ms = command->call.timeout_ms,
        .probe_count = (uint32_t)plan->probes.count,
        .guards = plan->guard_rules,
        .guard_count = (uint32_t)plan->all_guards.count,
        .suspensions = plan->suspension_rules,
        .suspension_count = (uint32_t)plan->suspend.count,
    };
    if (plan->start && mode != MODE_RETIRE)
        settings.restart_timeout_ms =
            ms_max(command->call.timeout_ms, plan->start->call.timeout_ms);
    if (plan->cluster && plan->cluster->bootstrap && mode != MODE_RETIRE)
        settings.restart_timeout_ms =
            ms_max(settings.restart_timeout_ms, plan->cluster->bootstrap->call.timeout_ms);
    for (size_t i = 0; i < plan->probes.count; i++)
        settings.probe_names[i] = plan->probes.items[i].name;
    for (enum hook_point point = 0; point < HOOK_POINT_COUNT; point++)
        settings.hooks[point] = plan_hook_effect(plan, point);
    if (settings.pace.sweep_looks_per_second == 0) {
        const bool is_slow = sweeps_over_ssh(plan);
        settings.pace.sweep_looks_per_second =
            is_slow ? SSH_SWEEP_LOOKS_PER_SECOND : SWEEP_LOOKS_PER_SECOND;
        if (is_slow) settings.pace.hurried_sweep_looks_per_second = SWEEP_LOOKS_PER_SECOND;
    }
    add_membership(plan, &settings);
    headroom_plan_settings(plan->headroom, &settings);
    return settings;
}
