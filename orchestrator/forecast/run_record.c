#include "forecast/run_record.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

static const double STRAINED = 2;
static const double OUTGROWN = 1.25;
/* A hint of 0 means none, and a cost that was measured as nothing is worth remembering. */
static const double LEAST_PEER_COST = 0.01;

struct host_clock {
    int64_t stage_ms;          /* When its present stage began, or 0. */
    int64_t order_ms, hook_ms; /* When the last of each began, or 0. */
    int64_t warmup_ms;
    bool was_broken;
};

struct cell_pace {
    struct durations admissions_ms;
    int64_t strained_ms; /* When it first pushed back, or 0. */
    int64_t hook_ms;
    double ceiling_rate;
    struct paced_stretch paced;
    int64_t paced_from_ms; /* The record's paced_ms when that stretch began. */
    uint32_t cohort, running;
    bool had_re_ejection;
};

static void durations_add(struct durations *durations, int64_t ms) {
    durations->ms = memory_grow(durations->ms, &durations->capacity, durations->count + 1,
                                sizeof *durations->ms);
    durations->ms[durations->count++] = ms;
}

static int compare_ms(const void *left, const void *right) {
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void durations_sort(struct durations *durations) {
    if (durations->count > 0)
        qsort(durations->ms, durations->count, sizeof *durations->ms, compare_ms);
}

int64_t durations_quantile_ms(const struct durations *sorted, double fraction) {
    return sorted->count > 0 ? sorted->ms[lround(fraction * (double)(sorted->count - 1))] : 0;
}

void run_record_begin(struct run_record *run_record, const char *run_id,
                      const struct run_setup *setup, int64_t soak_ms) {
    *run_record = (struct run_record){.mode = setup->mode,
                                      .soak_ms = ms_max(1, soak_ms),
                                      .host_count = setup->fleet->host_count,
                                      .cell_count = setup->fleet->cell_count};
    text_format(run_record->run_id, sizeof run_record->run_id, "%s", run_id);
    run_record->clocks = memory_new(run_record->host_count, sizeof *run_record->clocks);
    run_record->cells = memory_new(run_record->cell_count, sizeof *run_record->cells);
    /* What the run was told still holds, unless it learnt otherwise. */
    run_record->hints = setup->hints;
}

void run_record_note_gap(struct run_record *run_record) {
    run_record->paced_since_ms = 0;
    for (host_id host = 0; host < run_record->host_count; host++)
        run_record->clocks[host].stage_ms = 0;
}

static void end_stage(struct run_record *run_record, struct host_clock *clock, enum stage stage,
                      int64_t now_ms) {
    if (clock->stage_ms > 0)
        durations_add(&run_record->stages[stage], ms_max(0, now_ms - clock->stage_ms));
    clock->stage_ms = clock->stage_ms > 0 ? now_ms : 0;
}

static void take_transition(struct run_record *run_record, struct host_clock *clock,
                            const struct fact *fact) {
    const enum host_state from = fact->transition.from, to = fact->transition.to;
    if (from == HOST_WARMING && run_record->warming > 0) run_record->warming--;
    if (to == HOST_WARMING) run_record->crowd = count_max(run_record->crowd, ++run_record->warming);
    if (to == HOST_WARM && fact->transition.is_cold) run_record->was_cold = true;
    if (to == HOST_DRAINING) {
        clock->stage_ms = fact->time_ms;
    } else if (to == HOST_RESTARTING) {
        if (!clock->was_broken) end_stage(run_record, clock, STAGE_DRAIN, fact->time_ms);
        clock->stage_ms = fact->time_ms;
    } else if (to == HOST_WARM && from == HOST_WARMING && clock->stage_ms > 0) {
        clock->warmup_ms = ms_max(1, fact->time_ms - clock->stage_ms);
        end_stage(run_record, clock, STAGE_WARMUP, fact->time_ms);
    } else if (to == HOST_SOAKING) {
        end_stage(run_record, clock, STAGE_WAIT, fact->time_ms);
        durations_add(&run_record->cells[fact->cell].admissions_ms, fact->time_ms);
    } else if (to != HOST_WARMING || from != HOST_RESTARTING) {
        clock->stage_ms = 0;
    }
}

/* Times a change from its intent to its outcome. */
static void time_change(struct durations *stage, int64_t *began_ms, const struct fact *fact) {
    if (fact->kind == FACT_OUTCOME && fact->change.outcome == OUTCOME_OK && *began_ms > 0)
        durations_add(stage, ms_max(0, fact->time_ms - *began_ms));
    *began_ms = fact->kind == FACT_INTENT ? fact->time_ms : 0;
}

static void take_hook(struct run_record *run_record, const struct fact *fact) {
    int64_t *began_ms = &run_record->hook_ms;
    if (fact->cell != NO_CELL) began_ms = &run_record->cells[fact->cell].hook_ms;
    if (fact->host != NO_HOST) {
        struct host_clock *clock = &run_record->clocks[fact->host];
        began_ms = &clock->hook_ms;
        if (clock->stage_ms > 0) clock->stage_ms = fact->time_ms;
    }
    time_change(&run_record->stages[STAGE_HOOKS + fact->change.hook], began_ms, fact);
}

static void take_change(struct run_record *run_record, const struct fact *fact) {
    const enum change_kind kind = fact->change.kind;
    if (kind == CHANGE_HOOK) take_hook(run_record, fact);
    if (fact->host == NO_HOST) return;
    struct host_clock *clock = &run_record->clocks[fact->host];
    if (kind <= CHANGE_SERVE) time_change(&run_record->stages[STAGE_ORDER], &clock->order_ms, fact);
    if (kind == CHANGE_RESTART && fact->kind == FACT_OUTCOME)
        end_stage(run_record, clock, STAGE_RESTART, fact->time_ms);
}

static void take_pace(struct run_record *run_record, struct cell_pace *cell,
                      const struct fact *fact) {
    const bool is_valve = fact->kind == FACT_VALVE;
    const bool is_held = is_valve && fact->valve.valve == VALVE_RATE && fact->valve.to == 0;
    /* Strain from before its first admission is the outage's, and shows no limit. */
    if (cell->strained_ms == 0 && cell->admissions_ms.count > 0 &&
        (is_held || (fact->kind == FACT_SAMPLE && fact->sample.strain > STRAINED)))
        cell->strained_ms = fact->time_ms;
    if (fact->kind == FACT_RE_EJECTION) cell->had_re_ejection = true;
    if (is_valve && fact->valve.valve == VALVE_CEILING) {
        cell->ceiling_rate = fact->valve.to;
        if (fact->valve.to == 0) run_record->hints.ceiling_rate = 0;
    }
    if (is_valve && fact->valve.valve == VALVE_COHORT)
        cell->cohort = (uint32_t)fmax(0, fmin(fact->valve.to, run_record->host_count));
    for (enum resource resource = 0; resource < RESOURCE_COUNT && fact->kind == FACT_SAMPLE;
         resource++) {
        if (fact->sample.per_peer[resource] >= 0)
            run_record->hints.per_peer[resource] =
                fmax(fact->sample.per_peer[resource], LEAST_PEER_COST);
    }
}

static void time_paced_wait(struct run_record *run_record, const struct fact *fact) {
    bool is_paced = run_record->paced_since_ms > 0;
    if (is_paced) run_record->paced_ms += ms_max(0, fact->time_ms - run_record->paced_since_ms);
    if (fact->kind == FACT_WAITING)
        is_paced = fact->waiting == WAIT_RATE || fact->waiting == WAIT_STRAIN;
    run_record->paced_since_ms = is_paced ? fact->time_ms : 0;
}

/* The next run is spared the search for a cohort, the climb to the limit and a hold that this one
 * began in, so the stretch begins where they end. */
static void take_stretch(const struct run_record *run_record, struct cell_pace *cell,
                         const struct fact *fact) {
    const bool ends_climb = cell->strained_ms == fact->time_ms && cell->cohort <= 1 &&
                            !run_record->hints.is_near_limit && run_record->hints.ceiling_rate == 0;
    const bool ends_search = fact->kind == FACT_VALVE && fact->valve.valve == VALVE_COHORT;
    const bool ends_first_hold = fact->kind == FACT_VALVE && fact->valve.valve == VALVE_RATE &&
                                 fact->valve.from == 0 && cell->admissions_ms.count == 0;
    if (ends_climb || ends_search || ends_first_hold || fact->kind == FACT_CELL_STARTED) {
        cell->paced = (struct paced_stretch){.follows_crush = ends_search};
        cell->paced_from_ms = run_record->paced_ms;
    }
    if (fact->kind == FACT_RE_EJECTION && cell->paced.admissions > 0) cell->paced.admissions--;
    if (fact->kind != FACT_TRANSITION || fact->transition.to != HOST_SOAKING) return;
    cell->paced.admissions++;
    cell->paced.ms = run_record->paced_ms - cell->paced_from_ms;
}

static void take_use(struct run_record *run_record, struct cell_pace *cell,
                     const struct sample *sample) {
    run_record->running += sample->running - cell->running;
    cell->running = sample->running;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const struct use_seen seen = {run_record->running,
                                      100 - sample->least_free_percent[resource]};
        struct use_seen *fewest = &run_record->with_fewest[resource];
        if (!(seen.percent > 0) || seen.running == 0) continue;
        if (fewest->running == 0 || seen.running < fewest->running) *fewest = seen;
        if (seen.running >= run_record->with_most[resource].running)
            run_record->with_most[resource] = seen;
    }
}

void run_record_take(struct run_record *run_record, const struct fact *fact) {
    time_paced_wait(run_record, fact);
    if (fact->cell != NO_CELL) {
        struct cell_pace *cell = &run_record->cells[fact->cell];
        take_pace(run_record, cell, fact);
        take_stretch(run_record, cell, fact);
        if (fact->kind == FACT_SAMPLE) take_use(run_record, cell, &fact->sample);
    }
    if (fact->kind == FACT_INTENT || fact->kind == FACT_OUTCOME) take_change(run_record, fact);
    if (fact->host == NO_HOST) return;
    struct host_clock *clock = &run_record->clocks[fact->host];
    if (fact->kind == FACT_PRIOR) clock->was_broken = fact->prior.was_broken;
    if (fact->kind == FACT_TRANSITION) take_transition(run_record, clock, fact);
}

/* The admissions in a soak that the cell kept up: once it pushed back a usual count, and else their
 * peak. A cohort, admitted at one instant, counts as one. */
static double sustained_load(const struct cell_pace *cell, int64_t soak_ms) {
    const struct durations *times = &cell->admissions_ms;
    struct durations loads = {0};
    int64_t peak = 0;
    size_t first = 0;
    while (first + 1 < times->count && times->ms[first + 1] == times->ms[0]) first++;
    for (size_t last = first; last < times->count; last++) {
        while (times->ms[first] <= times->ms[last] - soak_ms) first++;
        const int64_t load = (int64_t)(last - first + 1);
        peak = ms_max(peak, load);
        if (cell->strained_ms > 0 && times->ms[last] >= cell->strained_ms)
            durations_add(&loads, load);
    }
    durations_sort(&loads);
    const int64_t load = loads.count > 0 ? durations_quantile_ms(&loads, 0.85) : peak;
    free(loads.ms);
    return (double)load;
}

static void learn_pace(struct run_record *run_record) {
    const struct cell_pace *busiest = &run_record->cells[0];
    struct run_hints *hints = &run_record->hints;
    for (cell_id cell = 0; cell < run_record->cell_count; cell++) {
        if (run_record->cells[cell].admissions_ms.count > busiest->admissions_ms.count)
            busiest = &run_record->cells[cell];
        hints->cohort = count_max(hints->cohort, run_record->cells[cell].cohort);
    }
    run_record->paced = busiest->paced;
    const double rate = sustained_load(busiest, run_record->soak_ms) * (double)MS_PER_SECOND /
                        (double)run_record->soak_ms;
    /* A run that never came near what it was told has not shown that to be wrong. */
    const bool was_strained =
        busiest->strained_ms > 0 && rate > 0 &&
        busiest->admissions_ms.ms[busiest->admissions_ms.count - 1] > busiest->strained_ms;
    hints->is_near_limit =
        was_strained || (hints->is_near_limit && rate < hints->safe_rate * OUTGROWN);
    hints->safe_rate = was_strained ? rate : fmax(rate, hints->safe_rate);
    if (busiest->ceiling_rate > 0) {
        hints->safe_rate = hints->ceiling_rate = busiest->ceiling_rate;
    } else if (busiest->had_re_ejection && !was_strained) {
        hints->safe_rate = 0;
    } else if (hints->ceiling_rate > 0) {
        hints->ceiling_rate = fmax(hints->ceiling_rate, rate);
    }
}

static void free_fold(struct run_record *run_record) {
    for (cell_id cell = 0; run_record->cells && cell < run_record->cell_count; cell++)
        free(run_record->cells[cell].admissions_ms.ms);
    free(run_record->cells);
    free(run_record->clocks);
    run_record->cells = NULL;
    run_record->clocks = NULL;
}

void run_record_finish(struct run_record *run_record, const struct fleet *then,
                       const struct fleet *now) {
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        durations_sort(&run_record->stages[stage]);
    run_record->warmup_ms = memory_new(now->host_count, sizeof *run_record->warmup_ms);
    for (host_id host = 0; host < then->host_count; host++) {
        const host_id same = fleet_find_host(now, then->hosts[host].name);
        if (same != NO_HOST) run_record->warmup_ms[same] = run_record->clocks[host].warmup_ms;
    }
    learn_pace(run_record);
    free_fold(run_record);
}

void run_record_free(struct run_record *run_record) {
    free_fold(run_record);
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) free(run_record->stages[stage].ms);
    free(run_record->warmup_ms);
    *run_record = (struct run_record){0};
}
