#include "live/driver/changes.h"

#include <stdlib.h>

#include "model/secrets.h"
#include "plan/cluster_plan.h"
#include "plan/control_plan.h"
#include "plan/suspend_plan.h"

/* Keeps one argument under the kernel's limit of 128 KB, even with the longest names. */
enum { HOSTS_PER_CALL_MAX = 500 };
enum { OUTPUT_KEPT_BYTES = 2048 };

/* One call, and the actions that it answers. */
struct shared_call {
    const struct change_maker *maker;
    const struct call *call;
    struct ticket *tickets;
    size_t count;
    size_t capacity;
};

/* The shared calls that are being gathered, by what they would say but for {{hosts}}. */
struct gathering {
    struct shared_call **shared_calls;
    size_t count;
    size_t capacity;
    struct name_table by_wording;
    struct arena arena;
};

static void shared_call_add(struct shared_call *shared_call, struct ticket ticket) {
    shared_call->tickets = memory_grow(shared_call->tickets, &shared_call->capacity,
                                       shared_call->count + 1, sizeof ticket);
    shared_call->tickets[shared_call->count++] = ticket;
}

static struct shared_call *shared_call_new(const struct change_maker *maker,
                                           const struct call *call, struct ticket ticket) {
    struct shared_call *shared_call = memory_new(1, sizeof *shared_call);
    *shared_call = (struct shared_call){.maker = maker, .call = call};
    shared_call_add(shared_call, ticket);
    return shared_call;
}

/* An old process that lives on for the sake of its open connections would answer for the new. */
static void hang_up(const struct change_maker *maker, struct ticket ticket,
                    enum connections which) {
    struct caller *caller = maker->around->caller;
    if (ticket.kind == ACTION_RESTART || ticket.kind == ACTION_STOP)
        caller->hang_up(caller, ticket.host, which);
}

static void answer_all(struct shared_call *shared_call, enum outcome outcome, const char *text) {
    const struct change_maker *maker = shared_call->maker;
    for (size_t i = 0; i < shared_call->count; i++) {
        hang_up(maker, shared_call->tickets[i], CONNECTIONS_ALL);
        maker->done(maker->context, shared_call->tickets[i], outcome, text);
    }
    free(shared_call->tickets);
    free(shared_call);
}

static void on_outcome(void *context, enum outcome outcome, const char *problem) {
    answer_all(context, outcome, outcome == OUTCOME_OK ? NULL : problem);
}

static const char *ask_objection(void *context) {
    const struct shared_call *shared_call = context;
    const struct change_maker *maker = shared_call->maker;
    return maker->objection(maker->context, shared_call->tickets[0]);
}

static void on_held_up(void *context, const char *obstacle) {
    const struct shared_call *shared_call = context;
    const struct change_maker *maker = shared_call->maker;
    struct text notice = {0};
    text_add_format(&notice, "the restart of %s is held up, and is being tried again: %s",
                    maker->around->fleet->hosts[shared_call->tickets[0].host].name, obstacle);
    maker->notice(maker->context, text_string(&notice));
    text_free(&notice);
}

/* The end of the output, since the last lines say how it went. */
static void add_output(struct text *out, const struct reply *reply) {
    struct text blanked = {0};
    text_add_bytes(&blanked, reply->body, reply->length);
    if (reply->remarks) text_add(&blanked, reply->remarks);
    secrets_blank(&blanked);
    const char *bytes = text_string(&blanked);
    size_t length = blanked.length;
    text_trim(&bytes, &length);
    size_t from = length > OUTPUT_KEPT_BYTES ? length - OUTPUT_KEPT_BYTES : 0;
    while (from > 0 && from < length && ((unsigned char)bytes[from] & 0xC0) == 0x80) from++;
    if (length > 0 && out->length > 0) text_add_char(out, '\n');
    if (from > 0) text_add(out, "...");
    for (; from < length; from++)
        if (bytes[from] != '\0') text_add_char(out, bytes[from]);
    text_free(&blanked);
}

static void on_reply(void *context, const struct reply *reply) {
    struct shared_call *shared_call = context;
    struct ticket ticket = shared_call->tickets[0];
    struct text text = {0};
    text_add(&text, reply->problem);
    if (ticket.kind == ACTION_HOOK && ticket.index == HOOK_HOST_FAILED) add_output(&text, reply);
    answer_all(shared_call, reply_outcome(reply), text.length > 0 ? text.bytes : NULL);
    text_free(&text);
}

static struct scope scope_of(const struct change_maker *maker, struct ticket ticket) {
    const struct fleet *fleet = maker->around->fleet;
    return (struct scope){
        .vars = maker->around->vars,
        .fleet = fleet,
        .host = ticket.host == NO_HOST ? NULL : &fleet->hosts[ticket.host],
        .cell = ticket.cell == NO_CELL ? NULL : fleet->cells[ticket.cell].name,
        .extra = ticket.kind == ACTION_HOOK ? maker->hook_names : (struct pairs){0},
    };
}

static void shared_call_start(struct shared_call *shared_call) {
    struct scope scope = scope_of(shared_call->maker, shared_call->tickets[0]);
    host_id *hosts = memory_new(shared_call->count, sizeof *hosts);
    for (size_t i = 0; i < shared_call->count; i++) hosts[i] = shared_call->tickets[i].host;
    struct pair successor[] = {{"successor", NULL}, {"successor_address", NULL}};
    if (action_names_successor(shared_call->tickets[0].kind)) {
        successor[0].value = scope.fleet->hosts[shared_call->tickets[0].index].name;
        successor[1].value = scope.fleet->hosts[shared_call->tickets[0].index].address;
        scope.extra = (struct pairs){successor, COUNT_OF(successor)};
    }
    if (scope.host) {
        scope.hosts = hosts;
        scope.host_count = shared_call->count;
    }
    struct caller *caller = shared_call->maker->around->caller;
    struct call call = *shared_call->call;
    call.effect = EFFECT_CHANGES;
    caller->start(caller, &call, &scope, on_reply, shared_call);
    free(hosts);
}

/* A call's description leaves these out, since they may be secrets; yet they can differ by host. */
static void add_hidden_parts(struct text *wording, const struct http_call *http,
                             const struct scope *scope) {
    const struct tls_settings tls = http->tls ? *http->tls : (struct tls_settings){0};
    const char *parts[] = {http->url, tls.ca, tls.cert, tls.key};
    for (size_t i = 0; i < COUNT_OF(parts) + http->headers.count; i++) {
        const char *part =
            i < COUNT_OF(parts) ? parts[i] : http->headers.items[i - COUNT_OF(parts)].value;
        text_add_char(wording, '\n');
        if (part) template_show(wording, part, scope, TEMPLATE_PLAIN);
    }
}

static void gather(struct gathering *gathering, const struct change_maker *maker,
                   const struct call *call, struct ticket ticket) {
    static const host_id anyone = 0;
    struct scope scope = scope_of(maker, ticket);
    scope.hosts = &anyone;
    scope.host_count = 1;
    struct text wording = {0};
    text_add_format(&wording, "%p ", (const void *)call);
    maker->around->caller->describe(maker->around->caller, call, &scope, &wording);
    if (call->http) add_hidden_parts(&wording, call->http, &scope);
    uint32_t index = 0;
    if (gathering->count > 0 && name_table_get(&gathering->by_wording, wording.bytes, &index) &&
        gathering->shared_calls[index]->count < HOSTS_PER_CALL_MAX) {
        shared_call_add(gathering->shared_calls[index], ticket);
    } else {
        name_table_put(&gathering->by_wording, arena_text(&gathering->arena, wording.bytes),
                       (uint32_t)gathering->count);
        gathering->shared_calls = memory_grow(gathering->shared_calls, &gathering->capacity,
                                              gathering->count + 1, sizeof(struct shared_call *));
        gathering->shared_calls[gathering->count++] = shared_call_new(maker, call, ticket);
    }
    text_free(&wording);
}

bool changes_can_share(const struct plan *plan, struct ticket ticket) {
    if (ticket.host == NO_HOST || ticket.kind == ACTION_SET_SERVER ||
        action_names_successor(ticket.kind))
        return false;
    if (ticket.kind == ACTION_HOOK)
        return call_mentions(&plan_hook(plan, (enum hook_point)ticket.index)->call, plan->vars,
                             "hosts");
    const struct command_plan *command = ticket.kind == ACTION_STOP ? plan->stop : &plan->restart;
    const struct command_plan *start = ticket.kind == ACTION_RESTART ? plan->start : NULL;
    return call_mentions(&command->call, plan->vars, "hosts") ||
           (start && call_mentions(&start->call, plan->vars, "hosts"));
}

static void make_call(struct gathering *gathering, const struct change_maker *maker,
                      const struct call *call, struct ticket ticket) {
    if (ticket.host != NO_HOST && call_mentions(call, maker->plan->vars, "hosts")) {
        gather(gathering, maker, call, ticket);
    } else {
        shared_call_start(shared_call_new(maker, call, ticket));
    }
}

static void make_command(struct gathering *gathering, const struct change_maker *maker,
                         const struct command_plan *command, struct ticket ticket) {
    if (!command->adapter) {
        make_call(gathering, maker, &command->call, ticket);
        return;
    }
    const struct restarter_ops *ops = command->adapter->adapter->ops;
    ops->restart(command->adapter->config, maker->around, &maker->around->fleet->hosts[ticket.host],
                 call_timeout_ms(&command->call),
                 (struct restart_listener){ask_objection, on_held_up, on_outcome,
                                           shared_call_new(maker, NULL, ticket)});
}

static const struct command_plan *find_restart(const struct plan *plan,
                                               const struct action *action) {
    return action->restart.founds && plan->cluster->bootstrap
               ? plan->cluster->bootstrap
               : plan_restart(plan, action->restart.is_start);
}

static void call_automation(const struct change_maker *maker, const struct action *action) {
    const struct suspend_plan *suspend = &maker->plan->suspend.items[action->ticket.index];
    struct call call = action->ticket.kind == ACTION_SUSPEND ? suspend->set : suspend->restore;
    struct pair names[HOOK_NAME_COUNT + 1] = {{"value", action->prior_value}};
    for (size_t i = 0; i < HOOK_NAME_COUNT; i++) names[i + 1] = maker->hook_names.items[i];
    struct scope scope = scope_of(maker, action->ticket);
    scope.extra = (struct pairs){names, COUNT_OF(names)};
    call.effect = EFFECT_CHANGES;
    struct caller *caller = maker->around->caller;
    caller->start(caller, &call, &scope, on_reply, shared_call_new(maker, NULL, action->ticket));
}

static void make_one(struct gathering *gathering, const struct change_maker *maker,
                     const struct action *action) {
    const struct plan *plan = maker->plan;
    struct ticket ticket = action->ticket;
    if (ticket.kind == ACTION_SET_SERVER) {
        struct server_order order = {ticket.host, action->server.want,
                                     action->server.weight_percent, action->server.memo, false};
        balancers_set_server(maker->balancers, &order, on_outcome,
                             shared_call_new(maker, NULL, ticket));
    } else if (ticket.kind == ACTION_SET_SHARE) {
        balancers_set_share(maker->balancers, ticket.cell, action->share_percent, on_outcome,
                            shared_call_new(maker, NULL, ticket));
    } else if (ticket.kind == ACTION_SUSPEND || ticket.kind == ACTION_RESTORE) {
        call_automation(maker, action);
    } else if (ticket.kind == ACTION_HOOK) {
        const struct hook_plan *hook = plan_hook(plan, (enum hook_point)ticket.index);
        REQUIRE(hook);
        make_call(gathering, maker, &hook->call, ticket);
    } else if (action_names_successor(ticket.kind)) {
        const struct command_plan *command =
            ticket.kind == ACTION_PROMOTE ? plan->cluster->promote : plan->cluster->handover;
        shared_call_start(shared_call_new(maker, &command->call, ticket));
    } else {
        const struct command_plan *command =
            ticket.kind == ACTION_RESTART ? find_restart(plan, action) : plan->stop;
        REQUIRE(command);
        hang_up(maker, ticket, CONNECTIONS_TO_SERVICE);
        make_command(gathering, maker, command, ticket);
    }
}

void changes_make(const struct change_maker *maker, const struct action *actions, size_t count) {
    struct gathering gathering = {0};
    for (size_t i = 0; i < count; i++) make_one(&gathering, maker, &actions[i]);
    for (size_t i = 0; i < gathering.count; i++) shared_call_start(gathering.shared_calls[i]);
    free(gathering.shared_calls);
    name_table_free(&gathering.by_wording);
    arena_free(&gathering.arena);
}
