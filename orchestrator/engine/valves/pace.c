#include "engine/valves/pace.h"

#include "engine/outbox.h"
#include "engine/timers.h"
#include "engine/valves/cohort.h"
#include "engine/valves/pressure.h"

static void record_move(struct engine *engine, const struct cell_run *cell,
                        struct pacer_move move) {
    if (move.reason) outbox_record_valve(engine, cell, VALVE_RATE, move.from, move.to, move.reason);
}

static const enum flow FLOWS[PACED_COUNT] = {
    [PACED_ADMISSIONS] = FLOW_ADMISSIONS, [PACED_STARTS] = FLOW_STARTS};

void pace_review(struct engine *engine, struct cell_run *cell, bool has_queue) {
    const double before = pacer_ceiling(&cell->pacer);
    for (enum paced paced = 0; paced < PACED_COUNT; paced++)
        pacer_note_pressure(&cell->pacer, paced, pressure_on(engine, FLOWS[paced]));
    record_move(engine, cell, pacer_review(&cell->pacer, has_queue, engine->now_ms));
    const double after = pacer_ceiling(&cell->pacer);
    if (after != before)
        outbox_record_valve(engine, cell, VALVE_CEILING, before, after,
                            after > 0 ? "serving hosts have failed checks at this pace"
                                      : "twice that pace has done no harm");
}

bool pace_await_turn(struct engine *engine, struct cell_run *cell, enum paced paced) {
    pace_review(engine, cell, paced == PACED_ADMISSIONS);
    const int64_t due_ms = pacer_due_ms(&cell->pacer, paced);
    if (cell_await(engine, cell, due_ms)) return true;
    if (due_ms < TIME_NEVER) note_progress(engine, due_ms);
    wake_cell_at(engine, cell, pacer_review_ms(&cell->pacer));
    *(paced == PACED_STARTS ? &cell->start_wait : &cell->admit_wait) =
        due_ms < TIME_NEVER ? WAIT_RATE : WAIT_STRAIN;
    return false;
}

/* Peers may pay when a process starts, whatever the balancer does. Until the first hosts are about
 * to serve there is nobody to harm, and they may need each other. */
static bool paces_starts(const struct engine *engine, const struct cell_run *cell) {
    if (!has_balancer(engine) || engine->policy.stops_hosts) return false;
    if (pressure_on(engine, FLOW_STARTS).state != PRESSURE_NONE) return true;
    if (engine->settings->pace.rate.fixed > 0) return false;
    const uint32_t warm = cell->count[TALLY_WARM] + cell->count[TALLY_SOAKING];
    return cell->count[TALLY_USEFUL] > 0 ||
           (warm > 0 && warm + cell->count[TALLY_IN_SLOT] >= cohort_size(engine, cell));
}

bool pace_take_start(struct engine *engine, struct cell_run *cell) {
    if (!engine->policy.paces_turns && !paces_starts(engine, cell)) return true;
    const enum paced paced = engine->policy.paces_turns ? PACED_ADMISSIONS : PACED_STARTS;
    if (!pace_await_turn(engine, cell, paced)) return false;
    pacer_take_turn(&cell->pacer, paced, engine->now_ms);
    return true;
}

uint32_t pace_batch(const struct engine *engine, const struct cell_run *cell) {
    const uint32_t batch = batch_size(engine, cell->size);
    const uint32_t back =
        count_max(cell->count[TALLY_USEFUL], cell->count[TALLY_CARRYING]) + cell->count[TALLY_WARM];
    if (!engine->settings->pace.is_batch_routine || back >= cell->setup->floor ||
        !paces_starts(engine, cell))
        return batch;
    return count_max(batch, cell->setup->floor - back);
}

const char *pace_describe(struct engine *engine, const struct cell_run *cell) {
    const struct pacer *pacer = &cell->pacer;
    const enum paced paced = cell->admit_wait != WAIT_NOTHING ? PACED_ADMISSIONS : PACED_STARTS;
    const char *pressure = pressure_problem(engine, FLOWS[paced]);
    const uint32_t warm = cell->count[TALLY_WARM];
    if (pacer_is_held(pacer, paced)) {
        const char *what = paced == PACED_STARTS ? "starts are" : "admission is";
        if (pressure) return SAY(engine, "%s held, since %s", what, pressure);
        return SAY(engine, "%s held while the serving hosts settle (strain %.1f, %u warm)", what,
                   pacer->strain.sure, warm);
    }
    const char *rate = SAY(engine, "%s", rate_text(pacer_unheld_rate(pacer, paced)).text);
    const char *line = paced == PACED_STARTS ? SAY(engine, "the pace of starts, %s", rate)
                                             : SAY(engine, "the pace of %s (%u warm)", rate, warm);
    return pressure ? SAY(engine, "%s; %s", line, pressure) : line;
}

static void cut_pace(struct engine *engine, struct cell_run *cell) {
    const double ceiling = pacer_ceiling(&cell->pacer);
    const struct pacer_move move = pacer_note_re_ejection(&cell->pacer, engine->now_ms);
    if (!move.reason) return;
    record_move(engine, cell, move);
    outbox_record_valve(engine, cell, VALVE_CEILING, ceiling, pacer_ceiling(&cell->pacer),
                        move.reason);
    wake_cell(engine, cell);
}

void pace_cut(struct engine *engine, struct cell_run *cell) {
    if (engine->now_ms < cell->ramp.blamed_until_ms) {
        pacer_note_trouble(&cell->pacer, engine->now_ms);
        return;
    }
    cut_pace(engine, cell);
    if (engine->settings->has_store_per_cell || !engine->settings->has_membership) return;
    for (cell_id id = 0; id < engine->cell_count; id++) {
        if (engine->cells[id].phase == CELL_ACTIVE) cut_pace(engine, &engine->cells[id]);
    }
}
