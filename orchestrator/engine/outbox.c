#include "engine/outbox.h"

#include "base/host_set.h"
#include "engine/apply.h"

struct action *outbox_ask(struct engine *engine, enum action_kind kind, const struct cell_run *cell,
                          const struct host_run *host) {
    engine->actions = memory_grow(engine->actions, &engine->action_capacity,
                                  engine->action_count + 1, sizeof *engine->actions);
    struct action *action = &engine->actions[engine->action_count++];
    if (host) cell = host->cell;
    *action = (struct action){.ticket = {.kind = kind,
                                         .host = host ? host->id : NO_HOST,
                                         .cell = cell ? cell->id : NO_CELL,
                                         .serial = ++engine->serial}};
    if (kind >= ACTION_SET_SERVER) engine->changes_under_way++;
    return action;
}

const char *outbox_keep(struct engine *engine, const char *text) {
    return text ? arena_text(&engine->scratch, text) : NULL;
}

void outbox_record(struct engine *engine, const struct cell_run *cell, const struct host_run *host,
                   struct fact fact) {
    struct action *action = outbox_ask(engine, ACTION_RECORD, cell, host);
    struct fact *copy = arena_new(&engine->scratch, 1, sizeof *copy);
    *copy = fact;
    copy->time_ms = engine->now_ms;
    copy->host = action->ticket.host;
    copy->cell = action->ticket.cell;
    if (fact.reason && !*fact.reason) copy->reason = NULL;
    fact_copy_texts(copy, &engine->scratch);
    action->fact = copy;
    keeper_apply(engine->keeper, copy);
}

void outbox_notice(struct engine *engine, const struct cell_run *cell, const struct host_run *host,
                   const char *text) {
    outbox_record(engine, cell, host, (struct fact){FACT_NOTICE, .reason = text, .notice = {0}});
}

void outbox_record_valve(struct engine *engine, const struct cell_run *cell, enum valve valve,
                         double from, double to, const char *reason) {
    outbox_record(engine, cell, NULL,
                  (struct fact){FACT_VALVE, .reason = reason, .valve = {valve, from, to}});
}

void outbox_warn(struct engine *engine, const struct host_run *host, const char *text) {
    outbox_record(engine, NULL, host,
                  (struct fact){FACT_NOTICE, .reason = text, .notice = {.is_warning = true}});
}

const char *outbox_fold(struct engine *engine, const char *const *names, size_t count) {
    struct text set = {0};
    host_set_fold(&set, names, count);
    const char *folded = outbox_keep(engine, text_string(&set));
    text_free(&set);
    return folded;
}

const char *outbox_names(struct engine *engine, enum tally tally) {
    const char **names =
        (const char **)arena_new(&engine->scratch, engine->count[tally], sizeof *names);
    size_t found = 0;
    for (host_id id = 0; id < engine->host_count; id++) {
        if (counts_as(&engine->hosts[id], tally)) names[found++] = host_name(engine, id);
    }
    return outbox_fold(engine, names, found);
}
