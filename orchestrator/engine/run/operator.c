#include "engine/run/operator.h"

#include "base/text.h"
#include "engine/apply.h"
#include "engine/halt.h"
#include "engine/host/drain.h"
#include "engine/host/moves.h"
#include "engine/host/rotation.h"
#include "engine/host/tally.h"
#include "engine/outbox.h"
#include "engine/timers.h"

/* An abort is prompt, but leaves time to put back hosts that are all but ready. */
enum { ABORT_GRACE_POLLS = 10, ABORT_GRACE_MAX_MS = 10000 };

static void skip_host(struct engine *engine, struct host_run *host, const char *reason) {
    if (!host->setup->is_selected || is_in(host, HOSTS_FINISHED)) return;
    const bool is_untouched = host->kept->state == HOST_DRAINING && drain_can_be_undone(host);
    if (host->kept->state == HOST_SOAKING || (is_untouched && host->kept->absence == ABSENCE_HELD))
        rotation_put_back(engine, host);
    host_move(engine, host, HOST_SKIPPED, reason);
}

/* The word is about the process that runs now, so it says nothing of one that is being replaced. */
static void call_broken(struct engine *engine, struct host_run *host, struct fact fact) {
    const bool is_being_replaced = is_in_flight(host) && host->kept->state != HOST_DRAINING;
    outbox_record(engine, NULL, is_being_replaced ? NULL : host, fact);
    if (host->kept->state == HOST_DONE && !engine->policy.stops_hosts)
        host_move(engine, host, HOST_PENDING, "the operator says that it is broken");
    tally_recount(engine, host);
    wake_host(engine, host);
}

static void tune(struct engine *engine, const struct engine_settings *settings) {
    engine->settings = settings;
    for (cell_id id = 0; id < engine->cell_count; id++) {
        struct cell_run *cell = &engine->cells[id];
        const double before = pacer_rate(&cell->pacer);
        pacer_tune(&cell->pacer, &settings->pace);
        if (cell->phase == CELL_ACTIVE && pacer_rate(&cell->pacer) != before)
            outbox_record_valve(engine, cell, VALVE_RATE, before, pacer_rate(&cell->pacer),
                                "tuned");
        wake_hosts(engine, cell);
    }
}

void operator_wind_down(struct engine *engine) {
    const int64_t grace_for_abort_ms = ms_max(ABORT_GRACE_POLLS * poll_ms(engine),
                                              ms_min(2 * soak_ms(engine), ABORT_GRACE_MAX_MS));
    halt_give_up_at(engine, engine->now_ms + grace_for_abort_ms);
    wake_all_at_work(engine);
}

static void interrupt(struct engine *engine, const struct event *event) {
    if (is_ending(engine)) return;
    memory_replace(&engine->ending.interruption,
                   act_sentence(&engine->scratch, "interrupted", &event->act.act, event->problem));
    wake_all_at_work(engine);
}

void operator_receive(struct engine *engine, const struct event *event) {
    const struct act *act = &event->act.act;
    const struct fact fact = {FACT_ACT, .reason = event->problem, .act = *act};
    if (act->kind != ACT_BROKEN) outbox_record(engine, NULL, NULL, fact);
    if (act->kind != ACT_NOTE) note_progress(engine, engine->now_ms);
    switch (act->kind) {
    case ACT_ABORT: operator_wind_down(engine); break;
    case ACT_INTERRUPT: interrupt(engine, event); break;
    case ACT_TUNE: tune(engine, event->act.settings); break;
    case ACT_WAIVE:
        if (text_equal(act->subject, "headroom")) engine->capacity.is_full = false;
        break;
    case ACT_SKIP:
        for (size_t index = 0; index < event->act.host_count; index++)
            skip_host(engine, &engine->hosts[event->act.hosts[index]],
                      act_sentence(&engine->scratch, "passed over", act, event->problem));
        break;
    case ACT_BROKEN:
        for (size_t index = 0; index < event->act.host_count; index++)
            call_broken(engine, &engine->hosts[event->act.hosts[index]], fact);
        break;
    case ACT_PAUSE:
    case ACT_RESUME:
    case ACT_NOTE: break;
    }
    wake_cells(engine);
}
