#include "engine/cell/admission.h"

#include <math.h>

#include "engine/cell/ramp.h"
#include "engine/host/soak.h"
#include "engine/host/tally.h"
#include "engine/outbox.h"
#include "engine/reads/polls.h"

/* A ceiling that the first hosts set is lifted, once, when this many times as many serve. */
enum { DOUBTED_CUT_GROWTH = 2 };
enum { BACKLOGS_A_SOAK = 4, DECK_SPARES = 2 };

static void record_move(struct engine *engine, const struct cell_run *cell,
                        struct pacer_move move) {
    if (move.reason) outbox_record_valve(engine, cell, VALVE_RATE, move.from, move.to, move.reason);
}

static void review_pace(struct engine *engine, struct cell_run *cell, bool is_binding) {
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

void admission_cut_pace(struct engine *engine, struct cell_run *cell) {
    cut_pace(engine, cell);
    if (engine->settings->has_store_per_cell || !engine->settings->has_membership) return;
    for (cell_id id = 0; id < engine->cell_count; id++) {
        if (engine->cells[id].phase == CELL_ACTIVE) cut_pace(engine, &engine->cells[id]);
    }
}

static bool finds_its_cohort(const struct engine *engine) {
    return engine->settings->pace.cohort.value == COHORT_AUTO;
}

static uint32_t cohort_size(const struct engine *engine, const struct cell_run *cell) {
    if (finds_its_cohort(engine)) return cell->cohort;
    return count_max(1, amount_round_up(engine->settings->pace.cohort, cell->size));
}

static void double_cohort(struct engine *engine, struct cell_run *cell, uint32_t crushed) {
    const uint32_t cohort = count_min(cell->size, 2 * count_max(cell->cohort, crushed));
    cell->was_crushed = true;
    if (cohort == cell->cohort) return;
    outbox_record_valve(engine, cell, VALVE_COHORT, cell->cohort, cohort,
                        "the first hosts were crushed by the waiting traffic");
    cell->cohort = cohort;
}

static void lift_ceiling(struct engine *engine, struct cell_run *cell, const char *reason) {
    const double ceiling = pacer_ceiling(&cell->pacer);
    cell->doubted_at_hosts = 0;
    pacer_forget_harm(&cell->pacer);
    if (ceiling > 0) outbox_record_valve(engine, cell, VALVE_CEILING, ceiling, 0, reason);
}

/* A cell's first hosts fall either because they are too few or because others followed them too
 * fast, and the cures are opposite. If any had followed, the pace is cut, and should the cell
 * empty, the next cohort is tried alone. */
bool admission_note_re_ejection(struct engine *engine, struct host_run *host) {
    struct cell_run *cell = host->cell;
    const bool is_first = cell->is_cold && host->cohort_round == cell->cohort_round;
    const bool may_grow = finds_its_cohort(engine) && has_balancer(engine) &&
                          (cell->was_crushed || cell->cohort_admitted < cell->size);
    if (is_first && may_grow && (cell->followers == 0 || cell->is_crushable)) {
        if (!cell->was_crushed) double_cohort(engine, cell, cell->cohort_admitted);
        if (cell->doubted_at_hosts > 0)
            lift_ceiling(engine, cell, "the first hosts were too few; the pace was not at fault");
        cell->is_crushable = true;
        /* One more host now would only be crushed in its turn. */
        cell->regroup_until_ms = engine->now_ms + soak_ms(engine);
        return true;
    }
    admission_cut_pace(engine, cell);
    cell->doubted_at_hosts = is_first && !cell->has_doubted ? cell->cohort_admitted : 0;
    return false;
}

bool admission_has_turn(struct engine *engine, struct cell_run *cell) {
    review_pace(engine, cell, true);
    const int64_t due_ms = pacer_due_ms(&cell->pacer);
    if (cell_time_has_come(engine, cell, due_ms)) return true;
    if (due_ms < TIME_NEVER) note_progress(engine, due_ms);
    (void)cell_time_has_come(engine, cell, pacer_review_ms(&cell->pacer));
    cell->admit_wait = cell->pacer.is_held ? WAIT_STRAIN : WAIT_RATE;
    return false;
}

/* Only the hosts that will be admitted soon are read every poll; the rest wait in the sweep. */
static void fill_deck(struct engine *engine, struct cell_run *cell, uint32_t at_least) {
    const double soon =
        pacer_rate(&cell->pacer) * 2 * (double)poll_ms(engine) / (double)MS_PER_SECOND;
    const uint32_t size = at_least + DECK_SPARES + (uint32_t)fmin(ceil(soon), cell->size);
    for (uint32_t count = cell->count[TALLY_ON_DECK]; count < size && cell->warm.count > 0;
         count++) {
        struct host_run *host = cell_front(cell, &cell->warm);
        heap_remove(&cell->warm, host->index);
        host->is_on_deck = true;
        tally_recount(engine, host);
        wake_host(engine, host);
    }
}

static void admit_front(struct engine *engine, struct cell_run *cell) {
    if (has_balancer(engine)) pacer_admit(&cell->pacer, engine->now_ms);
    cell->cohort_admitted++;
    cell->followers++;
    soak_begin(engine, cell_front(cell, &cell->ready));
}

static void admit_cohort(struct engine *engine, struct cell_run *cell) {
    const uint32_t size = cohort_size(engine, cell);
    const bool more_may_come =
        cell->count[TALLY_IN_SLOT] > 0 || cell->start_wait == WAIT_WINDOW ||
        cell->start_wait == WAIT_CANARY ||
        cell->ready.count + cell->count[TALLY_BLOCKED] < cell->count[TALLY_WARM];
    if (cell->ready.count < size && more_may_come) {
        cell->admit_wait = WAIT_COHORT;
        return;
    }
    if (!admission_has_turn(engine, cell)) return;
    cell->is_cold = true;
    cell->was_crushed = false;
    cell->cohort_round++;
    cell->cohort_admitted = 0;
    const bool goes_alone = cell->cohort_round > 1 && !cell->is_crushable;
    cell->regroup_until_ms = goes_alone ? engine->now_ms + soak_ms(engine) : 0;
    for (uint32_t count = 0; count < size && cell->ready.count > 0; count++)
        admit_front(engine, cell);
    cell->followers = 0;
}

/* Admissions that pile up behind a slow disk or balancer would reach the fleet all at once. */
static bool has_backlog(const struct engine *engine, const struct cell_run *cell) {
    const int64_t allowed_ms = ms_max(poll_ms(engine), soak_ms(engine) / BACKLOGS_A_SOAK);
    return cell->count[TALLY_ENTERING] >
           1 + pacer_rate(&cell->pacer) * (double)allowed_ms / (double)MS_PER_SECOND;
}

void admission_advance(struct engine *engine, struct cell_run *cell) {
    const bool none_serves = cell->count[TALLY_USEFUL] + cell->count[TALLY_SOAKING] == 0;
    if (has_balancer(engine)) cell->admit_wait = WAIT_NOTHING;
    if (cell->doubted_at_hosts > 0 &&
        cell->count[TALLY_SOAKED] >= DOUBTED_CUT_GROWTH * cell->doubted_at_hosts) {
        cell->has_doubted = true;
        if (cell->cohort_round == 1)
            lift_ceiling(engine, cell, "it was set when the cell was far smaller");
    }
    fill_deck(engine, cell,
              has_balancer(engine) ? (none_serves ? cohort_size(engine, cell) : 0) : cell->size);
    if (!has_balancer(engine)) {
        while (cell->ready.count > 0) admit_front(engine, cell);
    } else if (cell->ready.count > 0 && engine->is_surveyed && !engine->ending.has_given_up &&
               closed_guard(engine) < 0) {
        if (!balancer_is_fresh(engine) || ramp_is_shedding(cell)) return;
        if (none_serves) {
            admit_cohort(engine, cell);
        } else if (!cell_time_has_come(engine, cell, cell->regroup_until_ms)) {
            cell->admit_wait = WAIT_COHORT;
        } else {
            while (cell->ready.count > 0 && !has_backlog(engine, cell) &&
                   admission_has_turn(engine, cell))
                admit_front(engine, cell);
        }
    }
    if (cell->count[TALLY_SOAKING] == 0 && !cell->pacer.is_held) return;
    review_pace(engine, cell, cell->admit_wait == WAIT_RATE);
    (void)cell_time_has_come(engine, cell, pacer_review_ms(&cell->pacer));
}
