#include "engine/run/operator.h"

#include "base/text.h"
#include "engine/host/drain.h"
#include "engine/host/lifecycle.h"
#include "engine/host/rotation.h"
#include "engine/outbox.h"
#include "engine/run/ending.h"

/* An abort is prompt, but leaves time to put back hosts that are all but ready. */
enum { ABORT_GRACE_POLLS = 10, ABORT_GRACE_MAX_MS = 10000 };

static void record_act(struct engine *engine, const struct act *act, const char *reason) {
    struct fact *fact = outbox_record(engine, FACT_ACT, NULL, NULL, reason);
    fact->act = (struct act){act->kind, outbox_keep(engine, act->who),
                             outbox_keep(engine, act->subject), act->until_ms};
}

void operator_waive(struct engine *engine, const struct act *act) {
    const struct engine_settings *settings = engine->settings;
    if (text_equal(act->subject, "membership")) engine->authority.waived_until_ms = act->until_ms;
    if (text_equal(act->subject, "headroom")) {
        engine->headroom_waived_until_ms = act->until_ms;
        engine->capacity.is_full = false;
    }
    for (uint32_t probe = 0; probe < settings->probe_count; probe++) {
        if (text_equal(act->subject, settings->probe_names[probe]))
            engine->probe_waived_until_ms[probe] = act->until_ms;
    }
    for (uint32_t guard = 0; guard < settings->guard_count; guard++) {
        if (text_equal(act->subject, settings->guards[guard].name))
            engine->guards[guard].waived_until_ms = act->until_ms;
    }
}

static void pause_run(struct engine *engine, const char *reason) {
    engine->is_paused = true;
    memory_replace(&engine->pause_reason, reason);
}

void operator_pause_by_plan(struct engine *engine, const char *reason) {
    if (engine->ending.is_decided) return;
    record_act(engine, &(struct act){.kind = ACT_PAUSE, .who = "the plan"}, reason);
    pause_run(engine, reason);
}

static void skip_host(struct engine *engine, struct host_run *host, const char *reason) {
    if (!host->setup->is_selected || host->state >= HOST_DONE) return;
    const bool is_untouched = host->state == HOST_DRAINING && drain_can_be_undone(host);
    if (host->state == HOST_SOAKING || (is_untouched && host->rotation.absence == ABSENCE_HELD))
        rotation_put_back(engine, host);
    lifecycle_move(engine, host, HOST_SKIPPED, reason);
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

static const char *by_whom(struct engine *engine, const char *verb, const struct event *event) {
    const char *text =
        event->act.act.who ? SAY(engine, "%s by %s", verb, event->act.act.who) : verb;
    return event->problem && *event->problem ? SAY(engine, "%s: %s", text, event->problem) : text;
}

void operator_receive(struct engine *engine, const struct event *event) {
    const struct act *act = &event->act.act;
    const int64_t grace_for_abort_ms = ms_max(ABORT_GRACE_POLLS * poll_ms(engine),
                                              ms_min(2 * soak_ms(engine), ABORT_GRACE_MAX_MS));
    record_act(engine, act, event->problem);
    if (act->kind != ACT_NOTE) note_progress(engine, engine->now_ms);
    switch (act->kind) {
    case ACT_PAUSE: pause_run(engine, by_whom(engine, "paused", event)); break;
    case ACT_RESUME: engine->is_paused = false; break;
    case ACT_ABORT:
        ending_decide(engine, RUN_ABORTED, engine->now_ms + grace_for_abort_ms,
                      by_whom(engine, "aborted", event), NULL);
        break;
    case ACT_INTERRUPT:
        ending_decide(engine, RUN_INTERRUPTED, TIME_NEVER, by_whom(engine, "interrupted", event),
                      NULL);
        break;
    case ACT_TUNE: tune(engine, event->act.settings); break;
    case ACT_WAIVE: operator_waive(engine, act); break;
    case ACT_SKIP:
        for (size_t index = 0; index < event->act.host_count; index++)
            skip_host(engine, &engine->hosts[event->act.hosts[index]],
                      by_whom(engine, "passed over", event));
        break;
    case ACT_BROKEN:
    case ACT_NOTE: break;
    }
    wake_cells(engine);
}
