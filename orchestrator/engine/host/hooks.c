#include "engine/host/hooks.h"

#include "engine/halt.h"
#include "engine/host/moves.h"
#include "engine/outbox.h"
#include "engine/timers.h"
#include "model/names.h"

static bool *running_flag(struct engine *engine, struct cell_run *cell, struct host_run *host) {
    if (host) return &host->is_hook_running;
    return cell ? &cell->is_hook_running : &engine->is_hook_running;
}

static const struct kept_hooks *kept_hooks(const struct engine *engine, const struct cell_run *cell,
                                           const struct host_run *host) {
    if (host) return &host->kept->hooks;
    return cell ? &cell->kept->hooks : &engine->kept->hooks;
}

bool hooks_pass(struct engine *engine, struct cell_run *cell, struct host_run *host,
                enum hook_point point) {
    bool *is_running = running_flag(engine, cell, host);
    if (engine->settings->hooks[point] == HOOK_ABSENT ||
        (kept_hooks(engine, cell, host)->ended & BIT(point)))
        return true;
    if (*is_running) return false;
    outbox_record(engine, cell, host,
                  (struct fact){FACT_INTENT, .change = {CHANGE_HOOK, .hook = point}});
    outbox_ask(engine, ACTION_HOOK, cell, host)->ticket.index = point;
    engine->hooks_running++;
    *is_running = true;
    return false;
}

static void apply_failure(struct engine *engine, struct cell_run *cell, struct host_run *host,
                          const struct event *event) {
    const enum hook_point point = (enum hook_point)event->ticket.index;
    const enum hook_effect effect = engine->settings->hooks[point];
    const char *reason = SAY(engine, "the %s hook failed: %s", hook_point_names[point],
                             event->problem ? event->problem : "no reason given");
    if (effect == HOOK_WARNS || (host && (!is_in_flight(host) || engine->phase == PHASE_CLOSING))) {
        outbox_notice(engine, cell, host,
                      SAY(engine, "the %s hook failed, which does not stop the run",
                          hook_point_names[point]));
    } else if (effect == HOOK_FAILS_HOST && host) {
        host_fail(engine, host, AFTERWARDS_LEAVE, reason);
    } else {
        const char *subject = host ? host_name(engine, host->id) : NULL;
        if (!host && cell) subject = SAY(engine, "cell %s", cell_name(engine, cell));
        halt_after_flight(engine, subject ? SAY(engine, "%s: %s", subject, reason) : reason,
                          "Mend the hook, then resume.");
    }
}

void hooks_note_outcome(struct engine *engine, const struct event *event) {
    const struct ticket *ticket = &event->ticket;
    struct host_run *host = ticket->host != NO_HOST ? &engine->hosts[ticket->host] : NULL;
    struct cell_run *cell = ticket->cell != NO_CELL ? &engine->cells[ticket->cell] : NULL;
    bool *is_running = running_flag(engine, cell, host);
    REQUIRE(*is_running && engine->hooks_running > 0);
    outbox_record(engine, cell, host,
                  (struct fact){FACT_OUTCOME, .reason = event->problem,
                                .change = {CHANGE_HOOK, .hook = (enum hook_point)ticket->index,
                                           .outcome = event->outcome}});
    *is_running = false;
    engine->hooks_running--;
    note_progress(engine, engine->now_ms);
    if (host) wake_host(engine, host);
    if (cell) wake_cell(engine, cell);
    if (event->outcome != OUTCOME_OK) apply_failure(engine, cell, host, event);
}
