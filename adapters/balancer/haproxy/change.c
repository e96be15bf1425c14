/* change.c: sends a batch of changes to every HAProxy, and reads each one back. */
#include <stdlib.h>
#include <string.h>

#include "adapters/balancer/haproxy/haproxy.h"

/* One server or one map entry that a change sets. */
struct setting {
    size_t change;
    const char *name; /* BACKEND/SERVER, or the entry's key. */
    struct server_target target;
    const char *endpoint; /* Where the server pointed when the order was made up, or NULL. */
    bool is_release;      /* Of a slot that the change's host has left. */
    size_t first_command;
    size_t end_command;
    bool was_seen;
};

/* What is said to one HAProxy. */
struct exchange {
    struct round *round;
    struct haproxy_instance *instance;
    struct haproxy_talk talk;
    struct setting *settings;
    size_t setting_count, setting_capacity;
    struct name_table setting_ids;
    bool *is_touched; /* By backend. */
    bool sets_share;
    size_t first_read_back;
};

struct round {
    const struct haproxy *haproxy;
    struct change_batch *batch;
    struct exchange *exchanges;
    size_t pending;
    bool *has_setting; /* By change. */
    bool *has_open_server;
    struct arena arena;
};

/* A server that opens gets its weight first, and one that closes gets it last. Its agent is
 * stopped before both, and heard again only after it has opened. */
static void add_server_commands(struct haproxy_talk *talk, const char *name,
                                struct server_target target, bool has_agent) {
    bool opens = target.state == SERVER_READY;
    if (has_agent && !target.has_agent) haproxy_talk_add(talk, "disable agent %s", name);
    if (target.has_agent && !opens) haproxy_talk_add(talk, "enable agent %s", name);
    if (!opens)
        haproxy_talk_add(talk, "set server %s state %s", name, server_state_names[target.state]);
    if (target.weight != WEIGHT_KEEP) {
        haproxy_talk_add(talk, "set server %s weight %d", name, target.weight);
    }
    if (opens) haproxy_talk_add(talk, "set server %s state ready", name);
    if (target.has_agent && opens) haproxy_talk_add(talk, "enable agent %s", name);
}

static bool has_agent(const struct haproxy_instance *instance,
                      const struct haproxy_server *server) {
    const struct haproxy_slot *slot = &instance->slots.items[server->slot];
    return server->has_agent || (slot->hold != HOLD_NOT_OURS && slot->rest.has_agent);
}

static struct server_target target_of(const struct haproxy_instance *instance,
                                      const struct haproxy_server *server,
                                      const struct server_order *order) {
    struct server_target target =
        haproxy_server_target(order, haproxy_key(instance, server), server->configured_weight,
                              has_agent(instance, server));
    /* An agent that has called the server down is one of the checks that it has to pass. */
    target.has_agent |= order->want == WANT_STANDBY && has_agent(instance, server) &&
                        instance->slots.items[server->slot].agent_said_down;
    return target;
}

/* Its commands are those added since first_command. */
static void add_setting(struct exchange *exchange, struct setting setting) {
    setting.end_command = exchange->talk.command_count;
    exchange->settings = memory_grow(exchange->settings, &exchange->setting_capacity,
                                     exchange->setting_count + 1, sizeof setting);
    name_table_put(&exchange->setting_ids, setting.name, (uint32_t)exchange->setting_count);
    exchange->settings[exchange->setting_count++] = setting;
    exchange->round->has_setting[setting.change] |= !setting.is_release;
}

static void set_server(struct exchange *exchange, const struct haproxy_server *server,
                       struct setting setting) {
    setting.name = server->name;
    setting.endpoint = server->dns_name ? NULL : server->endpoint;
    setting.first_command = exchange->talk.command_count;
    add_server_commands(&exchange->talk, server->name, setting.target,
                        has_agent(exchange->instance, server));
    add_setting(exchange, setting);
    exchange->is_touched[server->backend] = true;
}

static void add_order(struct exchange *exchange, size_t change, const struct server_order *order) {
    struct haproxy_instance *instance = exchange->instance;
    if (!instance->slots.is_held) return;
    const struct server_order last = {order->host, WANT_SERVE, 100, order->memo,
                                      order->was_open_elsewhere};
    instance->slots.is_held[order->host] = order->want != WANT_SERVE || order->weight_percent < 100;
    FOR_EACH_SERVER(server, &instance->table, order->host) {
        struct server_target target = target_of(instance, server, order);
        struct server_target rest = target_of(instance, server, &last);
        set_server(exchange, server, (struct setting){.change = change, .target = target});
        haproxy_slots_note_order(&instance->slots, server, target, rest);
    }
}

/* A hold that a host has left behind in a slot ends with the next order for that host. */
static void add_releases(struct exchange *exchange) {
    struct haproxy_instance *instance = exchange->instance;
    const struct change_batch *batch = exchange->round->batch;
    for (size_t i = 0; i < instance->table.server_count; i++) {
        const struct haproxy_server *server = &instance->table.servers[i];
        const struct haproxy_slot *slot = &instance->slots.items[server->slot];
        for (size_t change = 0; slot->hold == HOLD_OLD && change < batch->count; change++) {
            if (batch->items[change].is_share ||
                batch->items[change].order.host != slot->held_for) {
                continue;
            }
            set_server(
                exchange, server,
                (struct setting){.change = change, .target = slot->rest, .is_release = true});
            break;
        }
    }
}

static void add_share(struct exchange *exchange, size_t change, cell_id cell, uint32_t percent) {
    const struct haproxy_instance *instance = exchange->instance;
    for (size_t i = 0; i < instance->cell_backend_count && instance->map; i++) {
        struct cell_backend pair = instance->cell_backends[i];
        const struct haproxy_backend *backend = &instance->table.backends[pair.backend];
        if (pair.cell != cell || !backend->has_entry) continue;
        size_t command = haproxy_talk_add(&exchange->talk, "set map %s %s %u", instance->map,
                                          backend->name, percent);
        add_setting(
            exchange,
            (struct setting){.change = change, .name = backend->name, .first_command = command});
        exchange->sets_share = true;
    }
}

static void compose(struct exchange *exchange) {
    const struct haproxy_table *table = &exchange->instance->table;
    const struct change_batch *batch = exchange->round->batch;
    exchange->is_touched = arena_new(&exchange->round->arena, table->backend_count, sizeof(bool));
    for (size_t i = 0; i < batch->count; i++) {
        const struct balancer_change *change = &batch->items[i];
        if (change->is_share) {
            add_share(exchange, i, change->cell, change->share_percent);
        } else {
            add_order(exchange, i, &change->order);
        }
    }
    add_releases(exchange);
    exchange->first_read_back = exchange->talk.command_count;
    if (exchange->sets_share) {
        haproxy_talk_add(&exchange->talk, "show map %s", exchange->instance->map);
    }
    for (size_t i = 0; i < table->backend_count; i++) {
        if (!exchange->is_touched[i]) continue;
        haproxy_talk_add(&exchange->talk, "show servers state %s", table->backends[i].name);
    }
}

static struct balancer_change *change_of(const struct exchange *exchange,
                                         const struct setting *setting) {
    return &exchange->round->batch->items[setting->change];
}

/* HAProxy answers a change that it took with nothing at all. */
static void judge_answers(struct exchange *exchange) {
    for (size_t i = 0; i < exchange->setting_count; i++) {
        const struct setting *setting = &exchange->settings[i];
        for (size_t command = setting->first_command; command < setting->end_command; command++) {
            struct span answer = haproxy_message(exchange->talk.answers[command]);
            if (answer.length == 0) continue;
            change_fail(change_of(exchange, setting), OUTCOME_FAILED,
                        "HAProxy at %s refused to change %s: %.*s",
                        exchange->instance->socket.label, setting->name, SPAN_SHOWN(answer));
        }
    }
}

static void judge_shares(struct exchange *exchange, struct span answer) {
    struct span key;
    struct span value;
    while (haproxy_next_entry(&answer, &key, &value)) {
        uint32_t id;
        if (!name_table_get_bytes(&exchange->setting_ids, key.bytes, key.length, &id)) continue;
        struct setting *setting = &exchange->settings[id];
        struct balancer_change *change = change_of(exchange, setting);
        if (!setting->was_seen && haproxy_parse_share(value) != (int32_t)change->share_percent) {
            change_fail(change, OUTCOME_FAILED, "HAProxy at %s kept the share of %s at %.*s",
                        exchange->instance->socket.label, setting->name, SPAN_SHOWN(value));
        }
        setting->was_seen = true;
    }
}

static bool has_moved(const struct setting *setting, const struct haproxy_state *state) {
    if (!setting->endpoint || state->address.length == 0) return false;
    char endpoint[SERVER_NAME_BYTES];
    text_format(endpoint, sizeof endpoint, "%.*s:%u", SPAN_SHOWN(state->address),
                (unsigned)state->port);
    return !text_equal(endpoint, setting->endpoint);
}

/* An agent that is heard again may speak at once. */
static bool is_as_set(struct server_target target, const struct haproxy_state *state) {
    if (target.has_agent) return state->has_agent;
    return state->own == target.state &&
           (target.weight == WEIGHT_KEEP || target.weight == (int32_t)state->weight);
}

static void judge_servers(struct exchange *exchange, struct span answer) {
    struct haproxy_rows rows;
    if (!haproxy_state_begin(&rows, answer)) return;
    const char *label = exchange->instance->socket.label;
    for (struct haproxy_state state; haproxy_state_next(&rows, &state);) {
        char name[SERVER_NAME_BYTES];
        haproxy_server_name(name, state.backend, state.server);
        uint32_t id;
        if (!name_table_get(&exchange->setting_ids, name, &id)) continue;
        struct setting *setting = &exchange->settings[id];
        setting->was_seen = true;
        if (setting->is_release) continue;
        exchange->round->has_open_server[setting->change] |=
            state.effective == SERVER_READY && state.weight > 0;
        if (has_moved(setting, &state)) {
            change_fail(change_of(exchange, setting), OUTCOME_UNKNOWN,
                        "HAProxy at %s has just pointed %s at another address", label, name);
        } else if (!is_as_set(setting->target, &state)) {
            change_fail(change_of(exchange, setting), OUTCOME_FAILED,
                        "HAProxy at %s shows %s as %s at weight %u after it was set to %s", label,
                        name, server_state_names[state.own], state.weight,
                        server_state_names[setting->target.state]);
        }
    }
}

static void judge(struct exchange *exchange) {
    const struct haproxy_talk *talk = &exchange->talk;
    bool was_answered = talk->problem[0] == '\0';
    if (was_answered) {
        judge_answers(exchange);
        size_t command = exchange->first_read_back;
        if (exchange->sets_share) judge_shares(exchange, talk->answers[command++]);
        while (command < talk->command_count) judge_servers(exchange, talk->answers[command++]);
    }
    bool may_have_run = talk->may_have_run || exchange->round->haproxy->instance_count > 1;
    for (size_t i = 0; i < exchange->setting_count; i++) {
        const struct setting *setting = &exchange->settings[i];
        if (!was_answered) {
            change_fail(change_of(exchange, setting),
                        may_have_run ? OUTCOME_UNKNOWN : OUTCOME_NOT_RUN, "%s", talk->problem);
        } else if (!setting->was_seen) {
            change_fail(change_of(exchange, setting), OUTCOME_UNKNOWN,
                        "HAProxy at %s no longer shows %s", exchange->instance->socket.label,
                        setting->name);
        }
    }
}

static void judge_whole_change(const struct round *round, size_t index) {
    struct balancer_change *change = &round->batch->items[index];
    if (change->is_share) {
        if (round->has_setting[index]) return;
        change_fail(change, OUTCOME_NOT_RUN, "HAProxy's share map has no entry for cell %s",
                    round->haproxy->around->fleet->cells[change->cell].name);
        return;
    }
    const char *server = round->haproxy->names.servers[change->order.host];
    if (!round->has_setting[index]) {
        change_fail(change, OUTCOME_NOT_RUN, "HAProxy has no server for %s",
                    round->haproxy->around->fleet->hosts[change->order.host].name);
    } else if (change->order.want == WANT_SERVE && !change->order.was_open_elsewhere &&
               !round->has_open_server[index]) {
        change_fail(change, OUTCOME_FAILED,
                    "HAProxy still keeps %s out: its weight is 0, or it "
                    "tracks a server that is out",
                    server);
    }
}

static void round_release(struct round *round) {
    if (--round->pending > 0) return;
    struct change_batch *batch = round->batch;
    for (size_t i = 0; i < batch->count; i++) judge_whole_change(round, i);
    for (size_t i = 0; i < round->haproxy->instance_count; i++) {
        haproxy_talk_free(&round->exchanges[i].talk);
        free(round->exchanges[i].settings);
        name_table_free(&round->exchanges[i].setting_ids);
    }
    arena_free(&round->arena);
    free(round);
    batch_finish(batch);
}

static void on_answered(void *context) {
    struct exchange *exchange = context;
    judge(exchange);
    round_release(exchange->round);
}

void haproxy_apply(void *self, struct change_batch *batch) {
    const struct haproxy *haproxy = self;
    struct round *round = memory_new(1, sizeof *round);
    *round = (struct round){.haproxy = haproxy, .batch = batch, .pending = 1};
    round->exchanges = arena_new(&round->arena, haproxy->instance_count, sizeof *round->exchanges);
    round->has_setting = arena_new(&round->arena, batch->count, sizeof(bool));
    round->has_open_server = arena_new(&round->arena, batch->count, sizeof(bool));
    for (size_t i = 0; i < haproxy->instance_count; i++) {
        struct exchange *exchange = &round->exchanges[i];
        exchange->round = round;
        exchange->instance = &haproxy->instances[i];
        compose(exchange);
        if (exchange->setting_count == 0) continue;
        round->pending++;
        exchange->talk.effect = EFFECT_CHANGES;
        haproxy_talk_start(&exchange->talk, &exchange->instance->socket, on_answered, exchange);
    }
    round_release(round);
}

static void describe_instance(const struct haproxy_instance *instance,
                              const struct server_order *order, struct haproxy_talk *talk) {
    const struct haproxy *haproxy = instance->owner;
    const char *server = haproxy->names.servers[order->host];
    char name[SERVER_NAME_BYTES];
    FOR_EACH_SERVER(own, &instance->table, order->host) {
        add_server_commands(talk, own->name, target_of(instance, own, order),
                            has_agent(instance, own));
    }
    if (instance->info.pid != 0) return;
    /* Unread, so the servers are only what the plan says. */
    struct server_target target =
        haproxy_server_target(order, (struct server_key){"", "", ""}, 0, false);
    target.weight = WEIGHT_KEEP;
    if (!haproxy->names.lists_backends) {
        haproxy_server_name(name, span_of("BACKEND"), span_of(server));
        add_server_commands(talk, name, target, false);
    }
    for (size_t i = 0; i < haproxy->listed_backends.ids.count; i++) {
        haproxy_server_name(name, span_of(haproxy->listed_backends.names[i]), span_of(server));
        host_id host;
        if (name_table_get(&haproxy->names.hosts, name, &host) && host == order->host) {
            add_server_commands(talk, name, target, false);
        }
    }
}

void haproxy_describe(const void *self, const struct server_order *order, struct text *out) {
    const struct haproxy *haproxy = self;
    const char *separator = "";
    for (size_t i = 0; i < haproxy->instance_count; i++) {
        struct haproxy_talk talk = {0};
        describe_instance(&haproxy->instances[i], order, &talk);
        if (talk.command_count > 0) {
            text_add_format(out, "%shaproxy %s: ", separator, haproxy->instances[i].socket.label);
            separator = "\n";
        }
        for (struct span rest = span_of(text_string(&talk.commands)); rest.length > 0;) {
            struct span command = span_cut(&rest, '\n');
            text_add_bytes(out, command.bytes, command.length);
            if (rest.length > 0) text_add(out, "; ");
        }
        haproxy_talk_free(&talk);
    }
}
