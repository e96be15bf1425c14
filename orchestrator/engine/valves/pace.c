#include "engine/valves/pace.h"

#include "engine/outbox.h"
#include "engine/timers.h"

static void record_move(struct engine *engine, const struct cell_run *cell,
                        struct pacer_move move) {
    if (move.reason) outbox_record_valve(engine, cell, VALVE_RATE, move.from, move.to, move.reason);
}

void pace_review(struct engine *engine, struct cell_run *cell, bool is_binding) {
    const double before = pacer_ceiling(&cell->pacer);
    record_move(engine, cell, pacer_review(&cell->pacer, is_binding, engine->now_ms));
    const double after = pacer_ceiling(&cell->pacer);
    if (after != before)
        outbox_record_valve(engine, cell, VALVE_CEILING, before, after,
                            after > 0 ? "checks have failed twice at this pace"
                                      : "it has stayed calm, so more is tried");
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
    cut_pace(engine, cell);
    if (engine->settings->has_store_per_cell || !engine->settings->has_membership) return;
    for (cell_id id = 0; id < engine->cell_count; id++) {
        if (engine->cells[id].phase == CELL_ACTIVE) cut_pace(engine, &engine->cells[id]);
    }
}

