/* change.c: sends a batch of changes to every HAProxy, and reads each one back. */
#include <stdlib.h>
#include <string.h>

#include "adapters/balancer/haproxy/haproxy.h"
#include "adapters/balancer/haproxy/memo.h"

/* One seat or one map entry that a change sets. */
struct setting {
    size_t change;
    const char *name; /* BACKEND/SERVER, or the entry's key. */
    struct seat_target target;
    size_t first_command;
    size_t end_command;
    bool was_seen;
};

/* What is said to one HAProxy. */
struct exchange {
    struct round *round;
    const struct haproxy_instance *instance;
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
    bool *has_open_seat;
    struct arena arena;
};

/* A seat that opens gets its weight first, and one that closes gets it last. */
static void add_seat_commands(struct haproxy_talk *talk, const char *name,
                              struct seat_target target) {
    bool opens = target.state == SEAT_READY;
    if (!opens)
        haproxy_talk_add(talk, "set server %s state %s", name, seat_state_names[target.state]);
    if (target.weight != WEIGHT_KEEP) {
        haproxy_talk_add(talk, "set server %s weight %d", name, target.weight);
    }
    if (opens) haproxy_talk_add(talk, "set server %s state ready", name);
}

/* Its commands are those added since first_command. */
static void add_setting(struct exchange *exchange, struct setting setting) {
    setting.end_command = exchange->talk.command_count;
    exchange->settings = memory_grow(exchange->settings, &exchange->setting_capacity,
                                     exchange->setting_count + 1, sizeof setting);
    name_table_put(&exchange->setting_ids, setting.name, (uint32_t)exchange->setting_count);
    exchange->settings[exchange->setting_count++] = setting;
    exchange->round->has_setting[setting.change] = true;
}

static void add_order(struct exchange *exchange, size_t change, const struct server_order *order) {
    const struct haproxy_instance *instance = exchange->instance;
    const char *server = instance->owner->names.servers[order->host];
    FOR_EACH_SEAT(seat, &instance->table, order->host) {
        const char *backend = instance->table.backends[seat->backend].name;
        struct setting setting = {
            .change = change,
            .name = arena_format(&exchange->round->arena, "%s/%s", backend, server),
            .target = haproxy_seat_target(order, backend, instance->tag, seat->configured_weight),
            .first_command = exchange->talk.command_count,
        };
        add_seat_commands(&exchange->talk, setting.name, setting.target);
        add_setting(exchange, setting);
        exchange->is_touched[seat->backend] = true;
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
            struct span answer = span_first_line(exchange->talk.answers[command]);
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

static void judge_seats(struct exchange *exchange, struct span answer) {
    struct haproxy_rows rows;
    if (!haproxy_state_begin(&rows, answer)) return;
    for (struct haproxy_state state; haproxy_state_next(&rows, &state);) {
        char name[SEAT_NAME_BYTES];
        haproxy_seat_name(name, state.backend, state.server);
        uint32_t id;
        if (!name_table_get(&exchange->setting_ids, name, &id)) continue;
        struct setting *setting = &exchange->settings[id];
        setting->was_seen = true;
        exchange->round->has_open_seat[setting->change] |=
            state.effective == SEAT_READY && state.weight > 0;
        struct seat_target target = setting->target;
        if (state.own == target.state &&
            (target.weight == WEIGHT_KEEP || target.weight == (int32_t)state.weight)) {
            continue;
        }
        change_fail(change_of(exchange, setting), OUTCOME_FAILED,
                    "HAProxy at %s shows %s as %s at weight %u after it was set to %s",
                    exchange->instance->socket.label, name, seat_state_names[state.own],
                    state.weight, seat_state_names[target.state]);
    }
}

static void judge(struct exchange *exchange) {
    const struct haproxy_talk *talk = &exchange->talk;
    bool was_answered = talk->problem[0] == '\0';
    if (was_answered) {
        judge_answers(exchange);
        size_t command = exchange->first_read_back;
        if (exchange->sets_share) judge_shares(exchange, talk->answers[command++]);
        while (command < talk->command_count) judge_seats(exchange, talk->answers[command++]);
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
        change_fail(change, OUTCOME_NOT_RUN, "HAProxy has no server %s", server);
    } else if (change->order.want == WANT_SERVE && !round->has_open_seat[index]) {
        change_fail(change, OUTCOME_FAILED,
                    "HAProxy still keeps %s out: its weight is 0, its name does not resolve, or it "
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
    round->has_open_seat = arena_new(&round->arena, batch->count, sizeof(bool));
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
    char name[SEAT_NAME_BYTES];
    FOR_EACH_SEAT(seat, &instance->table, order->host) {
        const char *backend = instance->table.backends[seat->backend].name;
        haproxy_seat_name(name, span_of(backend), span_of(server));
        add_seat_commands(
            talk, name,
            haproxy_seat_target(order, backend, instance->tag, seat->configured_weight));
    }
    if (instance->info.pid != 0) return;
    /* Unread, so the seats are only what the plan says. */
    struct seat_target target = {haproxy_seat_target(order, "", "", 0).state, WEIGHT_KEEP};
    if (!haproxy->names.lists_backends) {
        haproxy_seat_name(name, span_of("BACKEND"), span_of(server));
        add_seat_commands(talk, name, target);
    }
    for (size_t i = 0; i < haproxy->backends.count; i++) {
        haproxy_seat_name(name, span_of(haproxy->backends.items[i]), span_of(server));
        host_id host;
        if (name_table_get(&haproxy->names.hosts, name, &host) && host == order->host) {
            add_seat_commands(talk, name, target);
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
