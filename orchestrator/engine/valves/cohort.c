#include "engine/valves/cohort.h"

#include <math.h>

#include "engine/halt.h"
#include "engine/outbox.h"
#include "engine/valves/pace.h"

/* A ceiling that the first hosts set is lifted, once, when this many times as many serve. */
enum { DOUBTED_CUT_GROWTH = 2 };
enum { LOST_COHORTS_MAX = 5 };

static bool finds_its_cohort(const struct engine *engine) {
    return engine->settings->pace.cohort.value == COHORT_AUTO;
}

uint32_t cohort_size(const struct engine *engine, const struct cell_run *cell) {
    if (finds_its_cohort(engine)) return cell->kept->cohort;
    return count_max(1, amount_round_up(engine->settings->pace.cohort, cell->size));
}

static void double_cohort(struct engine *engine, struct cell_run *cell, uint32_t crushed) {
    const uint32_t cohort = count_min(cell->size, 2 * count_max(cell->kept->cohort, crushed));
    cell->cohort.was_crushed = true;
    if (cohort == cell->kept->cohort) return;
    outbox_record_valve(engine, cell, VALVE_COHORT, cell->kept->cohort, cohort,
                        "the first hosts were crushed by the waiting traffic");
}

static void lift_ceiling(struct engine *engine, struct cell_run *cell, const char *reason) {
    const double ceiling = pacer_ceiling(&cell->pacer);
    cell->cohort.doubted_at_hosts = 0;
    pacer_forget_harm(&cell->pacer);
    if (ceiling > 0) outbox_record_valve(engine, cell, VALVE_CEILING, ceiling, 0, reason);
}

/* A cell's first hosts fall either because they are too few or because others followed them too
 * fast, and the cures are opposite. If any had followed, the pace is cut, and should the cell
 * empty, the next cohort is tried alone. */
static bool answer_fall(struct engine *engine, const struct host_run *host) {
    struct cell_run *cell = host->cell;
    const bool is_first = cell->cohort.is_cold && host->cohort_round == cell->cohort.round;
    const bool may_grow = finds_its_cohort(engine) && has_balancer(engine) &&
                          (cell->cohort.was_crushed || cell->cohort.admitted < cell->size);
    if (is_first && may_grow && (cell->cohort.followers == 0 || cell->cohort.is_crushable)) {
        if (!cell->cohort.was_crushed) double_cohort(engine, cell, cell->cohort.admitted);
        if (cell->cohort.doubted_at_hosts > 0)
            lift_ceiling(engine, cell, "the first hosts were too few; the pace was not at fault");
        cell->cohort.is_crushable = true;
        /* One more host now would only be crushed in its turn. */
        cell->cohort.regroup_until_ms = engine->now_ms + soak_ms(engine);
        return true;
    }
    pace_cut(engine, cell);
    cell->cohort.doubted_at_hosts =
        is_first && !cell->cohort.has_doubted ? cell->cohort.admitted : 0;
    return false;
}

static uint32_t doublings(const struct cell_run *cell) {
    return (uint32_t)ceil(log2(cell->size)) + 1;
}

static void note_lost_cohort(struct engine *engine, struct cell_run *cell) {
    if (!cell->cohort.is_cold || cell->cohort.last_lost_round == cell->cohort.round) return;
    cell->cohort.last_lost_round = cell->cohort.round;
    if (++cell->cohort.lost_in_a_row < doublings(cell) + LOST_COHORTS_MAX) return;
    halt_at_once(
        engine,
        SAY(engine,
            "the first hosts of cell %s have been crushed %u times in a row, and none has lasted a "
            "soak",
            cell_name(engine, cell), cell->cohort.lost_in_a_row),
        "Shed its traffic, or admit more hosts at once with pace.cohort, then resume.");
}

bool cohort_note_fall(struct engine *engine, const struct host_run *host) {
    /* A crush is not the host's fault, but the cohort can double only so often. */
    const bool was_crushed =
        answer_fall(engine, host) && host->kept->falls.crushes < doublings(host->cell);
    note_lost_cohort(engine, host->cell);
    return was_crushed;
}

void cohort_review(struct engine *engine, struct cell_run *cell) {
    struct cohort *cohort = &cell->cohort;
    if (cohort->doubted_at_hosts == 0 ||
        cell->count[TALLY_SOAKED] < DOUBTED_CUT_GROWTH * cohort->doubted_at_hosts)
        return;
    cohort->has_doubted = true;
    if (cohort->round == 1) lift_ceiling(engine, cell, "it was set when the cell was far smaller");
}
