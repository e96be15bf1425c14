#include "cli/views/host_script.h"

#include <string.h>

#include "cli/output.h"
#include "model/names.h"
#include "model/secrets.h"
#include "plan/cluster_plan.h"
#include "plan/control_plan.h"
#include "plan/suspend_plan.h"

struct script {
    const struct controller *controller;
    struct scope scope;
    host_id host;
    const char *memo;
    struct text words;
    json_t *lines;
};

static void add_words(struct script *script, const char *step) {
    secrets_blank_credentials(&script->words);
    char *rest = script->words.bytes;
    for (const char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
        if (*line)
            json_array_append_new(script->lines, json_pack("{so so}", "step", output_string(step),
                                                           "command", output_string(line)));
    }
    text_clear(&script->words);
}

static void add_call(struct script *script, const char *step, const struct call *call) {
    struct caller *caller = script->controller->around.caller;
    caller->describe(caller, call, &script->scope, &script->words);
    add_words(script, step);
}

static void add_hook(struct script *script, enum hook_point point) {
    const struct hook_plan *hook = plan_hook(script->controller->plan, point);
    if (hook) add_call(script, hook_point_names[point], &hook->call);
}

static void add_suspensions(struct script *script, bool restores) {
    const struct plan *plan = script->controller->plan;
    for (size_t i = 0; i < plan->suspend.count; i++) {
        const size_t index = restores ? plan->suspend.count - 1 - i : i;
        const struct suspend_plan *suspend = &plan->suspend.items[index];
        if (plan->suspension_rules[index].modes & BIT(script->controller->header.setup.mode))
            add_call(script, restores ? "restore" : "suspend",
                     restores ? &suspend->restore : &suspend->set);
    }
}

static void add_order(struct script *script, enum server_want want) {
    const struct balancer_traits traits = balancers_traits(script->controller->balancers);
    if (!traits.is_present || (!traits.has_hold && want != WANT_DRAIN && want != WANT_SERVE))
        return;
    balancers_describe(script->controller->balancers,
                       &(struct server_order){script->host, want, 100, script->memo, false},
                       &script->words);
    add_words(script, change_kind_names[want]);
}

static void add_command(struct script *script, const char *step,
                        const struct command_plan *command) {
    if (!command->adapter) {
        add_call(script, step, &command->call);
        return;
    }
    const struct restarter_ops *ops = command->adapter->adapter->ops;
    ops->describe(command->adapter->config, &script->controller->around, script->scope.host,
                  &script->words);
    add_words(script, step);
}

static void add_gates(struct script *script) {
    const struct plan *plan = script->controller->plan;
    if (!plan->identity.is_none && !plan->identity.adapter)
        add_call(script, "identity", &plan->identity.reading.call);
    for (size_t probe = 0; probe < plan->probes.count; probe++)
        add_call(script, "probe", &plan->probes.items[probe].reading.call);
    if (plan->membership) add_call(script, "membership", &plan->membership->host.call);
}

/* Whoever comes first, each leader's turn has these calls in it. */
static void add_succession(struct script *script) {
    static const struct pair successor[] = {{"successor", "SUCCESSOR"},
                                            {"successor_address", "SUCCESSOR_ADDRESS"}};
    const struct cluster_plan *cluster = script->controller->plan->cluster;
    const struct forecasting *forecasting = &script->controller->forecasting;
    if (!cluster) return;
    script->scope.extra = (struct pairs){successor, COUNT_OF(successor)};
    if (cluster->handover && forecasting->assumed.hosts[script->host].ailment != AILMENT_STOPPED)
        add_call(script, "if it leads", &cluster->handover->call);
    if (cluster->promote && script->controller->header.setup.mode != MODE_RETIRE)
        add_call(script, "if none leads", &cluster->promote->call);
    script->scope.extra = (struct pairs){0};
}

/* The call that the model's first host would get. */
static void add_restart(struct script *script) {
    const struct plan *plan = script->controller->plan;
    const struct forecasting *forecasting = &script->controller->forecasting;
    const bool is_stopped = forecasting->assumed.hosts[script->host].ailment == AILMENT_STOPPED;
    const struct command_plan *command = plan_restart(plan, is_stopped);
    if (forecast_model_would_found(&forecasting->assumed, script->host) &&
        plan->cluster->bootstrap) {
        add_command(script, "bootstrap", plan->cluster->bootstrap);
        return;
    }
    add_command(script, command == plan->start ? "start" : "restart", command);
}

json_t *host_script(const struct controller *controller, host_id host, const char *memo) {
    const struct run_setup *setup = &controller->header.setup;
    struct script script = {
        .controller = controller, .host = host, .memo = memo, .lines = json_array()};
    script.scope = (struct scope){.vars = controller->plan->vars,
                                  .fleet = setup->fleet,
                                  .host = &setup->fleet->hosts[host],
                                  .hosts = &script.host,
                                  .host_count = 1};
    add_suspensions(&script, false);
    if (setup->mode == MODE_UNRETIRE) add_hook(&script, HOOK_UNRETIRE);
    add_hook(&script, HOOK_BEFORE_HOST);
    add_succession(&script);
    add_order(&script, WANT_DRAIN);
    add_order(&script, WANT_HOLD);
    if (setup->mode == MODE_RETIRE) {
        add_command(&script, "stop", controller->plan->stop);
        add_hook(&script, HOOK_RETIRE);
    } else {
        add_restart(&script);
        add_gates(&script);
        add_order(&script, WANT_STANDBY);
        add_order(&script, WANT_SERVE);
    }
    add_hook(&script, HOOK_HOST_FAILED);
    add_hook(&script, HOOK_AFTER_HOST);
    add_suspensions(&script, true);
    text_free(&script.words);
    return script.lines;
}
