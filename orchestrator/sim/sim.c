#include "sim/sim.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "sim/calls.h"
#include "sim/faults.h"

enum { SKIMMED_PARTS = 128 };
static const int64_t DEFAULT_START_MS = INT64_C(1700000000000);
static const int64_t DEFAULT_LIMIT_MS = 30 * MS_PER_DAY;
static const struct fault END_OF_PAUSE = {.kind = FAULT_ACT, .act = {.kind = ACT_RESUME}};

struct sim {
    struct sim_config config;
    struct world world;
    struct switchboard board;
    struct pending_call pending_call; /* That the last event points into. */
    int64_t asleep_until_ms;
    int64_t decided_ms, ticked_ms;
    bool owes_time_gap;
    struct sim_result result;
};

static void add_fault(struct sim *sim, int64_t time_ms, enum pending_call_stage stage,
                      const struct fault *fault) {
    schedule_add(&sim->board.schedule, time_ms,
                 &(struct pending_call){.stage = stage, .fault = fault});
}

static void begin_fault(struct sim *sim, const struct fault *fault) {
    const int64_t end_ms = sim->world.now_ms + fault->duration_ms;
    if (fault->kind == FAULT_TIME_GAP) {
        sim->asleep_until_ms = ms_max(sim->asleep_until_ms, end_ms);
        sim->owes_time_gap = true;
    } else if (fault_begin(&sim->world, fault)) {
        add_fault(sim, end_ms, STAGE_FAULT_ENDS, fault);
    }
}

struct sim *sim_new(const struct sim_config *config) {
    struct sim *sim = memory_new(1, sizeof *sim);
    sim->config = *config;
    if (config->start_ms == 0) sim->config.start_ms = DEFAULT_START_MS;
    if (config->limit_ms == 0) sim->config.limit_ms = DEFAULT_LIMIT_MS;
    const struct fleet_model *model = config->model;
    world_init(&sim->world, model, config->settings, config->setup, sim->config.start_ms);
    sim->board.world = &sim->world;
    sim->decided_ms = sim->config.start_ms;
    balancer_reader_init(&sim->board.reader, &sim->world);
    for (size_t index = 0; index < model->fault_count; index++) {
        const struct fault *fault = &model->faults[index];
        /* An outage from the start is there before the first look. */
        if (fault->kind == FAULT_DEPENDENCY && fault->at_ms == 0) {
            begin_fault(sim, fault);
        } else {
            add_fault(sim, sim->config.start_ms + fault->at_ms, STAGE_FAULT_BEGINS, fault);
        }
    }
    return sim;
}

void sim_free(struct sim *sim) {
    if (!sim) return;
    balancer_reader_free(&sim->board.reader);
    schedule_free(&sim->board.schedule);
    world_free(&sim->world);
    free(sim);
}

static struct event act_event(const struct fault *fault, int64_t now_ms) {
    struct event event = {.kind = EVENT_ACT, .now_ms = now_ms};
    event.act.act = fault->act;
    if (fault->act.kind == ACT_WAIVE) event.act.act.until_ms = now_ms + fault->duration_ms;
    event.act.hosts = &fault->host;
    event.act.host_count = fault->act.kind == ACT_SKIP || fault->act.kind == ACT_BROKEN;
    event.act.settings = fault->settings;
    return event;
}

/* Says whether the call has become an event for the engine. */
static bool run_pending_call(struct sim *sim, struct pending_call *pending_call,
                             struct event *event) {
    const bool is_act =
        pending_call->stage == STAGE_FAULT_BEGINS && pending_call->fault->kind == FAULT_ACT;
    if (pending_call->stage == STAGE_REPLIES && pending_call->controller != sim->board.controller)
        return false;
    if (is_act || pending_call->stage == STAGE_REPLIES) {
        if (sim->world.now_ms < sim->asleep_until_ms) {
            schedule_add(&sim->board.schedule, sim->asleep_until_ms + 1, pending_call);
            return false;
        }
        *event = is_act ? act_event(pending_call->fault, sim->world.now_ms)
                        : calls_reply(&sim->board, pending_call);
        return true;
    }
    if (pending_call->stage == STAGE_FAULT_BEGINS) {
        begin_fault(sim, pending_call->fault);
    } else if (pending_call->stage == STAGE_FAULT_ENDS) {
        fault_end(&sim->world, pending_call->fault);
    } else {
        calls_arrive(&sim->board, pending_call);
    }
    return false;
}

static int64_t skim(struct sim *sim, int64_t deadline_ms) {
    struct world *world = &sim->world;
    const int64_t stride_ms = (sim->ticked_ms - sim->decided_ms) / SKIMMED_PARTS;
    world->stride_ms = stride_ms > world->settings->pace.poll_ms ? stride_ms : 0;
    return ms_max(deadline_ms, sim->ticked_ms + world->stride_ms);
}

bool sim_next_event(struct sim *sim, int64_t deadline_ms, struct event *event) {
    struct world *world = &sim->world;
    if (sim->config.skims_waits) deadline_ms = skim(sim, deadline_ms);
    for (;;) {
        const int64_t wake_ms = ms_max(sim->asleep_until_ms, sim->owes_time_gap ? 0 : deadline_ms);
        const int64_t pending_call_ms = schedule_next_ms(&sim->board.schedule);
        const int64_t next_ms = ms_min(wake_ms, pending_call_ms);
        if (next_ms > world->start_ms + sim->config.limit_ms) return false;
        world_advance(world, next_ms);
        if (wake_ms < pending_call_ms ||
            (wake_ms == pending_call_ms && sim->asleep_until_ms == wake_ms))
            break;
        schedule_take(&sim->board.schedule, &sim->pending_call);
        if (run_pending_call(sim, &sim->pending_call, event)) return true;
    }
    *event = (struct event){.kind = sim->owes_time_gap ? EVENT_TIME_GAP : EVENT_TICK,
                            .now_ms = world->now_ms};
    sim->owes_time_gap = false;
    sim->asleep_until_ms = 0;
    sim->ticked_ms = world->now_ms;
    return true;
}

void sim_leave_alone(struct sim *sim, int64_t until_ms) {
    struct schedule *schedule = &sim->board.schedule;
    while (schedule_next_ms(schedule) <= until_ms) {
        struct event unheard;
        world_advance(&sim->world, schedule_next_ms(schedule));
        schedule_take(schedule, &sim->pending_call);
        (void)run_pending_call(sim, &sim->pending_call, &unheard);
    }
    world_advance(&sim->world, until_ms);
}

static void record(struct sim *sim, const struct fact *fact) {
    if (fact->kind != FACT_SAMPLE && fact->kind != FACT_WAITING) sim->decided_ms = fact->time_ms;
    if (fact->kind == FACT_ACT && fact->act.kind == ACT_PAUSE) {
        sim->result.pauses++;
        add_fault(sim, fact->time_ms + sim->config.model->pause_ms, STAGE_FAULT_BEGINS,
                  &END_OF_PAUSE);
    } else if (fact->kind == FACT_TAKEN_UP && !fact->take_up.is_attended) {
        /* The last controller may have died before it could record the operator's word. */
        add_fault(sim, fact->time_ms + sim->config.model->pause_ms, STAGE_FAULT_BEGINS,
                  &END_OF_PAUSE);
    } else if (fact->kind == FACT_ENDED) {
        sim->result.has_ended = true;
        sim->result.outcome = fact->ended.outcome;
        text_format(sim->result.reason, sizeof sim->result.reason, "%s",
                    fact->reason ? fact->reason : "");
    }
    if (sim->config.on_fact) sim->config.on_fact(sim->config.context, fact);
}

void sim_perform(struct sim *sim, const struct action *action) {
    if (action->ticket.kind == ACTION_RECORD) {
        record(sim, action->fact);
    } else {
        calls_send(&sim->board, action);
    }
}

void sim_replace_controller(struct sim *sim, int64_t down_ms) {
    sim->board.controller++;
    sim->asleep_until_ms = sim->world.now_ms + down_ms;
    sim->owes_time_gap = false;
    sim->result.has_ended = false;
    balancer_reader_reset(&sim->board.reader, &sim->world);
}

const struct world *sim_world(const struct sim *sim) { return &sim->world; }

struct sim_result sim_result(const struct sim *sim) {
    const struct world *world = &sim->world;
    struct sim_result result = sim->result;
    result.duration_ms = world->now_ms - world->start_ms;
    result.lowest_serving = world->lowest_serving;
    result.serving = world->serving;
    result.restarts = world->restarts;
    result.re_ejections = world->re_ejections;
    result.crashes = world->crashes;
    result.peak_strain = world->peak_strain;
    result.requests = world->requests;
    result.errors = world->errors;
    return result;
}

struct sim_result sim_run(const struct sim_config *config) {
    struct sim *sim = sim_new(config);
    struct engine *engine = engine_new(config->settings, config->setup);
    struct event event;
    const uint64_t most = config->event_limit > 0 ? config->event_limit : UINT64_MAX;
    for (int64_t deadline_ms = 0; !sim->result.has_ended && sim->result.events++ < most &&
                                  !(config->is_called_off && *config->is_called_off) &&
                                  sim_next_event(sim, deadline_ms, &event);
         deadline_ms = engine_deadline_ms(engine)) {
        const struct actions actions = engine_step(engine, &event);
        for (size_t index = 0; index < actions.count; index++)
            sim_perform(sim, &actions.items[index]);
    }
    const struct sim_result result = sim_result(sim);
    engine_free(engine);
    sim_free(sim);
    return result;
}
