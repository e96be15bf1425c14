#include "engine/host/hooks.h"

#include "engine/host/lifecycle.h"
#include "engine/outbox.h"
#include "engine/run/ending.h"
#include "model/names.h"

static void start_hook(struct engine *engine, const struct cell_run *cell,
                       const struct host_run *host, enum hook_point point) {
    struct fact *intent = outbox_record(engine, FACT_INTENT, cell, host, NULL);
    intent->change.kind = CHANGE_HOOK;
    intent->change.hook = point;
    outbox_ask(engine, ACTION_HOOK, cell, host)->ticket.index = point;
    engine->hooks_running++;
}

bool hooks_pass_host(struct engine *engine, struct host_run *host, enum hook_point point) {
    if (engine->settings->hooks[point] == HOOK_ABSENT || (host->hooks_done & BIT(point)))
        return true;
    if (!host->is_hook_running) start_hook(engine, NULL, host, point);
    host->is_hook_running = true;
    return false;
}

static enum hook_status *status_of(struct engine *engine, struct cell_run *cell) {
    return cell ? &cell->hook : &engine->hook;
}

bool hooks_pass(struct engine *engine, struct cell_run *cell, enum hook_point point) {
    enum hook_status *status = status_of(engine, cell);
    if (engine->settings->hooks[point] == HOOK_ABSENT || *status == HOOK_FINISHED) {
        *status = HOOK_NOT_RUN;
        return true;
    }
    if (*status == HOOK_NOT_RUN) start_hook(engine, cell, NULL, point);
    *status = HOOK_RUNNING;
    return false;
}

static void apply_failure(struct engine *engine, struct cell_run *cell, struct host_run *host,
                          const struct event *event) {
    const enum hook_point point = (enum hook_point)event->ticket.index;
    const enum hook_effect effect = engine->settings->hooks[point];
    const char *reason = SAY(engine, "the %s hook failed: %s", hook_point_names[point],
                             event->problem ? event->problem : "no reason given");
    if (effect == HOOK_WARNS || (host && !is_in_flight(host))) {
        (void)outbox_record(engine, FACT_NOTICE, cell, host,
                            SAY(engine, "the %s hook failed, which does not stop the run",
                                hook_point_names[point]));
    } else if (effect == HOOK_FAILS_HOST && host) {
        lifecycle_fail(engine, host, AFTERWARDS_LEAVE, reason);
    } else {
        const char *subject = host ? host_name(engine, host->id) : NULL;
        if (!host && cell) subject = SAY(engine, "cell %s", cell_name(engine, cell));
        ending_decide(engine, RUN_HALTED, TIME_NEVER,
                      subject ? SAY(engine, "%s: %s", subject, reason) : reason,
                      "Mend the hook, then resume.");
    }
}

void hooks_note_outcome(struct engine *engine, const struct event *event) {
    const struct ticket *ticket = &event->ticket;
    struct host_run *host = ticket->host != NO_HOST ? &engine->hosts[ticket->host] : NULL;
    struct cell_run *cell = ticket->cell != NO_CELL ? &engine->cells[ticket->cell] : NULL;
    struct fact *fact = outbox_record(engine, FACT_OUTCOME, cell, host, event->problem);
    fact->change.kind = CHANGE_HOOK;
    fact->change.hook = (enum hook_point)ticket->index;
    fact->change.outcome = event->outcome;
    engine->hooks_running--;
    note_progress(engine, engine->now_ms);
    if (host) {
        host->is_hook_running = false;
        host->hooks_done |= (uint16_t)BIT(ticket->index);
        wake_host(engine, host);
    } else {
        *status_of(engine, cell) = HOOK_FINISHED;
    }
    if (cell) wake_cell(engine, cell);
    if (event->outcome != OUTCOME_OK) apply_failure(engine, cell, host, event);
}
