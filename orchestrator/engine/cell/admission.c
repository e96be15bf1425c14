#include "engine/cell/admission.h"

#include <math.h>

#include "engine/host/soak.h"
#include "engine/host/tally.h"
#include "engine/timers.h"
#include "engine/valves/cohort.h"
#include "engine/valves/pace.h"

enum { BACKLOGS_A_SOAK = 4, DECK_SPARES = 2 };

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
    if (has_balancer(engine)) pacer_take_turn(&cell->pacer, PACED_ADMISSIONS, engine->now_ms);
    cell->cohort.admitted++;
    cell->cohort.followers++;
    soak_begin(engine, cell_front(cell, &cell->ready));
}

static void admit_cohort(struct engine *engine, struct cell_run *cell) {
    const uint32_t size = cohort_size(engine, cell);
    const bool more_may_come =
        cell->count[TALLY_IN_SLOT] > 0 || cell->start_wait == WAIT_WINDOW ||
        cell->start_wait == WAIT_CANARY || cell->start_wait == WAIT_RATE ||
        cell->start_wait == WAIT_STRAIN ||
        cell->ready.count + cell->count[TALLY_BLOCKED] < cell->count[TALLY_WARM];
    if (cell->ready.count < size && more_may_come) {
        cell->admit_wait = WAIT_COHORT;
        return;
    }
    if (!pace_await_turn(engine, cell, PACED_ADMISSIONS)) return;
    cell->cohort.is_cold = true;
    cell->cohort.was_crushed = false;
    cell->cohort.round++;
    cell->cohort.admitted = 0;
    const bool goes_alone = cell->cohort.round > 1 && !cell->cohort.is_crushable;
    cell->cohort.regroup_until_ms = goes_alone ? engine->now_ms + soak_ms(engine) : 0;
    for (uint32_t count = 0; count < size && cell->ready.count > 0; count++)
        admit_front(engine, cell);
    cell->cohort.followers = 0;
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
    cohort_review(engine, cell);
    fill_deck(engine, cell,
              has_balancer(engine) ? (none_serves ? cohort_size(engine, cell) : 0) : cell->size);
    if (!has_balancer(engine)) {
        while (cell->ready.count > 0) admit_front(engine, cell);
    } else if (cell->ready.count > 0 && is_surveyed(engine) && !engine->ending.has_given_up) {
        if (!balancer_is_fresh(engine) || ramp_is_shedding(cell)) return;
        if (closed_guard(engine, FLOW_ADMISSIONS) >= 0) {
            cell->admit_wait = WAIT_GUARD;
        } else if (!cell_await(engine, cell, cell->herd.rest_until_ms)) {
            cell->admit_wait = WAIT_STRAIN;
        } else if (none_serves) {
            admit_cohort(engine, cell);
        } else if (!cell_await(engine, cell, cell->cohort.regroup_until_ms)) {
            cell->admit_wait = WAIT_COHORT;
        } else {
            while (cell->ready.count > 0 && !has_backlog(engine, cell) &&
                   pace_await_turn(engine, cell, PACED_ADMISSIONS))
                admit_front(engine, cell);
        }
    }
    if (cell->count[TALLY_SOAKING] == 0 && !pacer_is_held(&cell->pacer, PACED_ADMISSIONS)) return;
    pace_review(engine, cell, cell->admit_wait == WAIT_RATE);
    wake_cell_at(engine, cell, pacer_review_ms(&cell->pacer));
}
