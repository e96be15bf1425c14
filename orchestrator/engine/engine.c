#include "engine/engine.h"

#include "engine/apply.h"
#include "engine/capacity.h"
#include "engine/cell/cells.h"
#include "engine/cell/ramp.h"
#include "engine/host/advance.h"
#include "engine/host/drain.h"
#include "engine/host/hooks.h"
#include "engine/host/member.h"
#include "engine/host/orders.h"
#include "engine/host/promotion.h"
#include "engine/host/restart.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/reads/polls.h"
#include "engine/run/ending.h"
#include "engine/run/in_site.h"
#include "engine/run/operator.h"
#include "engine/run/readings.h"
#include "engine/run/run.h"
#include "engine/run/status.h"
#include "engine/run/suspend.h"
#include "engine/run/take_up.h"
#include "engine/timers.h"

static const uint64_t TURNS_SPARE = 100;

static void receive_outcome(struct engine *engine, const struct event *event) {
    const struct ticket *ticket = &event->ticket;
    REQUIRE(engine->changes_under_way > 0);
    engine->changes_under_way--;
    switch (ticket->kind) {
    case ACTION_SET_SERVER: orders_note_outcome(engine, &engine->hosts[ticket->host], event); break;
    case ACTION_SET_SHARE: ramp_note_outcome(engine, &engine->cells[ticket->cell], event); break;
    case ACTION_HANDOVER: member_note_handover(engine, &engine->hosts[ticket->host], event); break;
    case ACTION_PROMOTE: promotion_note_outcome(engine, &engine->hosts[ticket->host], event); break;
    case ACTION_HOOK: hooks_note_outcome(engine, event); break;
    case ACTION_SUSPEND:
    case ACTION_RESTORE: suspend_note_outcome(engine, event); break;
    default: restart_note_outcome(engine, &engine->hosts[ticket->host], event); break;
    }
}

static void receive(struct engine *engine, const struct event *event) {
    switch (event->kind) {
    case EVENT_TICK: break;
    case EVENT_LOOKED: readings_receive_look(engine, event); break;
    case EVENT_BALANCER_READ:
    case EVENT_AUTHORITY_READ:
    case EVENT_GUARD_READ: readings_receive_poll(engine, event); break;
    case EVENT_ERRORS_READ:
        ramp_note_errors(engine, &engine->cells[event->ticket.cell], event);
        break;
    case EVENT_SETTING_READ: suspend_note_value(engine, event); break;
    case EVENT_CHANGED: receive_outcome(engine, event); break;
    case EVENT_ACT: operator_receive(engine, event); break;
    case EVENT_SITE: in_site_receive(engine, &event->site); break;
    case EVENT_TIME_GAP:
        outbox_notice(engine, NULL, NULL,
                      "the controller was asleep or frozen; looking at the fleet again");
        run_begin_survey(engine);
        break;
    }
}

static bool is_due(const struct engine *engine, const struct heap *timers) {
    return timers->count > 0 && timers->entries[0].key <= engine->now_ms;
}

static uint32_t take_due(struct heap *timers) {
    const uint32_t id = timers->entries[0].id;
    heap_remove(timers, id);
    return id;
}

static bool has_host_due(const struct engine *engine) {
    return engine->woken_hosts.count > 0 || is_due(engine, &engine->host_timers);
}

static struct host_run *take_due_host(struct engine *engine) {
    while (is_due(engine, &engine->host_timers)) {
        const int64_t due_ms = engine->host_timers.entries[0].key;
        heap_hasten(&engine->woken_hosts, take_due(&engine->host_timers), due_ms);
    }
    /* Its timer stays: it mostly sets the same one again, and a needless waking is harmless. */
    return &engine->hosts[take_due(&engine->woken_hosts)];
}

static bool has_work_due(const struct engine *engine) {
    return has_host_due(engine) || is_due(engine, &engine->cell_timers);
}

/* Hosts go first, and the run next, so that a cell never decides on counts that are out of date. */
static void advance(struct engine *engine) {
    /* Decisions that undo each other would otherwise hang the controller. */
    uint64_t turns_left = (engine->host_count + TURNS_SPARE) * (engine->cell_count + TURNS_SPARE);
    run_find_hindrance(engine);
    do {
        REQUIRE(turns_left-- > 0);
        while (has_host_due(engine)) host_advance(engine, take_due_host(engine));
        run_advance(engine);
        if (has_host_due(engine)) continue;
        if (is_due(engine, &engine->cell_timers)) {
            cells_advance(engine, &engine->cells[take_due(&engine->cell_timers)]);
            run_advance(engine);
        }
        if (!has_work_due(engine) && engine->phase == PHASE_WORKING && ending_advance(engine))
            engine->phase = PHASE_CLOSING;
    } while (engine->phase < PHASE_CLOSING && has_work_due(engine));
}

static void close_run(struct engine *engine) {
    if (!ending_run_hooks(engine)) return;
    REQUIRE(engine->changes_under_way == 0);
    status_advance(engine, true);
    ending_record(engine);
    engine->phase = PHASE_ENDED;
}

void engine_replay(struct engine *engine, const struct fact *fact) {
    REQUIRE(engine->phase == PHASE_NEW);
    engine->now_ms = ms_max(engine->now_ms, fact->time_ms);
    engine->is_resumed = true;
    keeper_apply(engine->keeper, fact);
}

void engine_take_up(struct engine *engine, struct take_up take_up) {
    REQUIRE(engine->phase == PHASE_NEW);
    engine->take_up = take_up;
}

struct actions engine_step(struct engine *engine, const struct event *event) {
    engine->action_count = 0;
    arena_reset(&engine->scratch);
    engine->deadline_ms = TIME_NEVER;
    if (engine->phase == PHASE_ENDED) return (struct actions){engine->actions, 0};
    /* Time in which the engine was not called is no stall of the fleet's. */
    if (event->now_ms - engine->now_ms > poll_ms(engine) + engine->settings->pace.stall_ms / 4)
        note_progress(engine, event->now_ms);
    engine->now_ms = ms_max(engine->now_ms, event->now_ms);
    capacity_settle(engine);
    if (engine->phase == PHASE_NEW) {
        engine->phase = PHASE_OPENING;
        take_up_run(engine);
        suspend_take_up(engine);
        run_begin_survey(engine);
    }
    const bool is_heard = engine->phase != PHASE_CLOSING || event->kind == EVENT_CHANGED ||
                          (event->kind == EVENT_ACT && event->act.act.kind == ACT_NOTE);
    if (is_heard) receive(engine, event);
    if (engine->phase != PHASE_CLOSING) advance(engine);
    if (engine->phase == PHASE_CLOSING) {
        engine->deadline_ms = TIME_NEVER;
        close_run(engine);
        return (struct actions){engine->actions, engine->action_count};
    }
    polls_send(engine);
    looks_send(engine);
    status_advance(engine, false);
    if (engine->woken_hosts.count > 0) engine->deadline_ms = engine->now_ms;
    if (engine->host_timers.count > 0)
        engine->deadline_ms = ms_min(engine->deadline_ms, engine->host_timers.entries[0].key);
    if (engine->cell_timers.count > 0)
        engine->deadline_ms = ms_min(engine->deadline_ms, engine->cell_timers.entries[0].key);
    return (struct actions){engine->actions, engine->action_count};
}

int64_t engine_deadline_ms(const struct engine *engine) { return engine->deadline_ms; }

const char *engine_objection(const struct engine *engine, struct ticket ticket) {
    if (ticket.kind == ACTION_RESTART || ticket.kind == ACTION_STOP)
        return drain_objection(engine, &engine->hosts[ticket.host]);
    if (ticket.kind != ACTION_SET_SERVER || ticket.index == WANT_SERVE) return NULL;
    return refusal_text(orders_refusal(engine, &engine->hosts[ticket.host]));
}

struct service engine_service(const struct engine *engine) {
    return in_site_service(engine);
}

const struct kept_run *engine_kept(const struct engine *engine) { return engine->kept; }
