#include "engine/pacing/pacer.h"

#include <math.h>

static const double START_LEVEL = 3;
static const double HEALTHY_START_LEVEL_MAX = 6;
static const double LEAST_LEVEL = 0.5;
static const double STEADY_STRAIN = 3.5;
static const double HOLD_STRAIN = 4;
static const double CALM_RATIO = 1.2;
static const double GENTLE_STEEPNESS = 2;
static const double SHARP_STEEPNESS = 4;
static const double LEAST_LOAD_RATIO = 1.05; /* Keeps the steepness finite. */
static const double LEAD = 0.25;             /* See admissions_each_ms. */
static const double HOLD_FACTOR = 0.9;
static const double CUT_FACTOR = 0.75;
/* One host may have fallen by itself, so its ceiling is brief, and longer each time. Several that
 * fall together show a limit. */
static const double PATIENCE_AFTER_ONE = 4, PATIENCE_AS_REMEMBERED = 24, PATIENCE_WHEN_SURE = 100;
static const double PATIENCE_FACTOR = 3, PATIENCE_IN_DOUBT = 2;
static const double HINT_START = 0.95, HINT_REACHED = 0.85;
static const double HINT_STRAIN_ALLOWANCE = 0.5, HINT_PASSING_STRAIN = 2.75;
static const double HINT_ZONE_TO = 1.25, HINT_ZONE_GROWTH = 0.08;
static const double STRAINED_ZONE_TO = 1.25;
static const double SHAKY_ZONE_FROM = 0.8, SHAKY_ZONE_TO = 1.15, SHAKY_ZONE_GROWTH = 0.08;
enum { LEAST_TELLING_LOAD = 3 };
enum { REVIEWS_A_SOAK = 16 };

static double to_level(const struct pacer *pacer, double rate) {
    return rate * (double)pacer->soak_ms / (double)MS_PER_SECOND;
}

static double to_rate(const struct pacer *pacer, double level) {
    return level * (double)MS_PER_SECOND / (double)pacer->soak_ms;
}

static bool is_fixed(const struct pacer *pacer) { return pacer->limits.fixed > 0; }

static double within_max(const struct pacer *pacer, double level) {
    if (is_fixed(pacer)) return to_level(pacer, pacer->limits.fixed);
    return pacer->limits.max > 0 ? fmin(level, to_level(pacer, pacer->limits.max)) : level;
}

static void set_level(struct pacer *pacer, double level) {
    const double start = to_level(pacer, pacer->limits.start);
    pacer->level =
        within_max(pacer, fmax(level, start > 0 ? fmin(start, LEAST_LEVEL) : LEAST_LEVEL));
}

void pacer_init(struct pacer *pacer, const struct pace_settings *pace,
                const struct run_hints *hints, uint32_t slots) {
    *pacer = (struct pacer){.limits = pace->rate,
                            .soak_ms = ms_max(pace->soak_ms, 1),
                            .credit = 1,
                            .strain = 1,
                            .is_calm = true};
    const double safe_level = to_level(pacer, hints->safe_rate);
    pacer->hint = hints->is_near_limit ? safe_level : 0;
    pacer_restore_ceiling(pacer, hints->ceiling_rate);
    double level = fmax(START_LEVEL, fmin(slots, HEALTHY_START_LEVEL_MAX));
    level = fmax(level, safe_level * HINT_START);
    if (pacer->hint > 0) level = safe_level * HINT_START;
    if (pacer->ceiling > 0) level = fmin(level, pacer->ceiling);
    set_level(pacer, pace->rate.start > 0 ? to_level(pacer, pace->rate.start) : level);
}

void pacer_tune(struct pacer *pacer, const struct pace_settings *pace) {
    const double rate = to_rate(pacer, pacer->level);
    const double ceiling = pacer_ceiling(pacer);
    const bool has_new_start = pace->rate.start > 0 && pace->rate.start != pacer->limits.start;
    pacer->limits = pace->rate;
    pacer->soak_ms = ms_max(pace->soak_ms, 1);
    pacer->newest_slice = pacer->credit_ms * PACER_SLICES / pacer->soak_ms;
    pacer->is_held = pacer->is_held && !is_fixed(pacer);
    pacer_restore_rate(pacer, has_new_start ? pace->rate.start : rate);
    pacer_restore_ceiling(pacer, ceiling);
}

void pacer_restore_rate(struct pacer *pacer, double rate) {
    set_level(pacer, to_level(pacer, rate));
}
void pacer_restore_ceiling(struct pacer *pacer, double rate) {
    pacer->patience = PATIENCE_AS_REMEMBERED;
    pacer->ceiling = to_level(pacer, rate);
}
double pacer_rate(const struct pacer *pacer) {
    return pacer->is_held ? 0 : to_rate(pacer, pacer->level);
}
double pacer_ceiling(const struct pacer *pacer) { return to_rate(pacer, pacer->ceiling); }

void pacer_forget_harm(struct pacer *pacer) { pacer->ceiling = pacer->shaky_load = 0; }

void pacer_note_latency(struct pacer *pacer, double latency_ms, bool is_serving, int64_t now_ms) {
    const bool needs_more = pacer->load <= 1 && pacer->gauge.at_rest.count < LATENCY_SAMPLES / 2;
    strain_note_latency(&pacer->gauge, latency_ms, is_serving,
                        pacer->admitted_ms == 0 || needs_more, now_ms);
}

void pacer_note_check_time(struct pacer *pacer, double check_ms) {
    strain_note_check_time(&pacer->gauge, check_ms, pacer->load == 0);
}

void pacer_note_trouble(struct pacer *pacer, int64_t now_ms) { pacer->trouble_ms = now_ms; }

uint32_t pacer_recent_admissions(struct pacer *pacer, int64_t now_ms) {
    const int64_t slice = now_ms * PACER_SLICES / pacer->soak_ms;
    for (int64_t old = ms_max(pacer->newest_slice, slice - PACER_SLICES) + 1; old <= slice; old++) {
        pacer->load -= pacer->slices[old % PACER_SLICES];
        pacer->slices[old % PACER_SLICES] = 0;
    }
    pacer->newest_slice = slice;
    return pacer->load;
}

/* While the level grows, admissions run a little ahead of it, or a soak's worth would never reach
 * it. */
static double admissions_each_ms(const struct pacer *pacer) {
    return within_max(pacer, pacer->level * (1 + LEAD * fmax(0, pacer->growth))) /
           (double)pacer->soak_ms;
}

/* Hosts warm up in waves, so a calm cell may save up a few turns. Under a stated rate there is only
 * enough to make up for a late timer. */
static double most_credit(const struct pacer *pacer) {
    const bool is_stated = is_fixed(pacer) || pacer->limits.max > 0 || pacer->limits.start > 0;
    const bool may_save =
        !is_stated && pacer->is_calm && pacer->ceiling == 0 && pacer->admitted_ms > 0;
    const double slack =
        pacer->was_binding ? fmax(0.02, admissions_each_ms(pacer)) : admissions_each_ms(pacer);
    return fmax(1 + slack, may_save ? pacer->level / 3 : 0);
}

static void earn_credit(struct pacer *pacer, int64_t now_ms) {
    const double earned =
        pacer->is_held ? 0 : admissions_each_ms(pacer) * (double)(now_ms - pacer->credit_ms);
    pacer->credit = fmin(most_credit(pacer), pacer->credit + earned);
    pacer->credit_ms = now_ms;
    (void)pacer_recent_admissions(pacer, now_ms);
}

int64_t pacer_due_ms(const struct pacer *pacer) {
    if (pacer->is_held) return TIME_NEVER;
    const double wait_ms = fmax(0, 1 - pacer->credit) / admissions_each_ms(pacer);
    const int64_t earned_ms = pacer->credit_ms + (int64_t)ceil(wait_ms - 1e-6);
    /* Near a known limit, a level is rounded to the nearest whole host, and not up. */
    const bool knows_limit = pacer->ceiling > 0 || pacer->shaky_load > 0 || pacer->hint > 0;
    const double margin = pacer->load > 0 && knows_limit ? 0.5 : 0;
    if (is_fixed(pacer) || pacer->load + margin < pacer->level) return earned_ms;
    const int64_t next_slice_ms =
        ((pacer->newest_slice + 1) * pacer->soak_ms + PACER_SLICES - 1) / PACER_SLICES;
    return ms_max(earned_ms, next_slice_ms);
}

void pacer_admit(struct pacer *pacer, int64_t now_ms) {
    earn_credit(pacer, now_ms);
    /* A cohort runs up a debt, which a stated rate repays in full, and a found one within a soak.
     */
    pacer->credit -= 1;
    if (!is_fixed(pacer) && pacer->limits.max == 0)
        pacer->credit = fmax(pacer->credit, 1 - fmax(pacer->level, 1));
    pacer->slices[pacer->newest_slice % PACER_SLICES]++;
    pacer->load++;
    pacer->admissions++;
    pacer->admitted_ms = now_ms;
}

struct pacer_move pacer_note_re_ejection(struct pacer *pacer, int64_t now_ms) {
    struct pacer_move move = {.from = pacer_rate(pacer)};
    earn_credit(pacer, now_ms);
    /* Ejections that follow a cut, with no admission between, come from the same overshoot. */
    if (is_fixed(pacer) || pacer->load == 0) return move;
    const bool is_same_overshoot = pacer->cut_ms >= pacer->admitted_ms;
    if (is_same_overshoot) {
        if (!pacer->is_cut_in_doubt) pacer->patience = PATIENCE_WHEN_SURE;
        return move;
    }
    /* A fleet that falls at the first few admissions was most likely falling already. */
    pacer->is_cut_in_doubt = pacer->cuts == 0 && pacer->admissions <= START_LEVEL;
    pacer->patience =
        pacer->is_cut_in_doubt
            ? PATIENCE_IN_DOUBT
            : fmin(PATIENCE_WHEN_SURE, PATIENCE_AFTER_ONE * pow(PATIENCE_FACTOR, pacer->cuts));
    pacer->cuts++;
    pacer->ceiling = fmax(LEAST_LEVEL, CUT_FACTOR * fmax(pacer->load, pacer->held_load));
    set_level(pacer, fmin(pacer->level, pacer->ceiling));
    pacer->cut_ms = now_ms;
    pacer->is_held = true;
    move.reason = "a host was ejected again";
    return move;
}

/* Returns how steeply latency has risen with load: 0 when it has not, 1 when in proportion. */
static double measure_strain(struct pacer *pacer, int64_t now_ms) {
    const int64_t since_ms = now_ms - pacer->soak_ms / PACER_SLICES;
    /* What is left a soak after the last admission is the fleet's own load, and more hosts ease it.
     */
    if (pacer->load == 0) strain_rebase(&pacer->gauge, since_ms);
    const struct strain strain = strain_measure(&pacer->gauge, since_ms);
    const double load = fmax(1, pacer->load);
    pacer->strain = strain.level;
    pacer->is_calm = strain.ratio <= CALM_RATIO;
    if (pacer->is_calm) {
        pacer->calm_load = load;
        pacer->has_braked = false;
        return 0;
    }
    return log(strain.ratio) / log(fmax(load / fmax(1, pacer->calm_load), LEAST_LOAD_RATIO));
}

static bool is_troubled(const struct pacer *pacer, int64_t now_ms) {
    return now_ms - pacer->trouble_ms < pacer->soak_ms / 4;
}

/* Strain well before the load that the fleet bore last time shows that the fleet has changed. */
static void test_hint(struct pacer *pacer) {
    if (pacer->hint == 0 || pacer->has_reached_hint) return;
    pacer->has_reached_hint = pacer->load + 0.5 >= pacer->hint * HINT_REACHED;
    if (pacer->has_reached_hint || pacer->load == 0 || pacer->strain <= STEADY_STRAIN) return;
    pacer->hint = 0;
    set_level(pacer, fmin(pacer->level, pacer->load));
}

/* The level that an earlier run kept up is not given up for a little noise. */
static double strain_allowance(const struct pacer *pacer) {
    const bool is_proven =
        pacer->level <= pacer->hint && pacer->ceiling == 0 && pacer->shaky_load == 0;
    return is_proven ? HINT_STRAIN_ALLOWANCE : 0;
}

/* That level may have been the very limit, so it is passed only with clear room. */
static bool may_pass_hint(const struct pacer *pacer) {
    return pacer->hint == 0 ||
           (pacer->strain <= HINT_PASSING_STRAIN && pacer->load + 1 >= pacer->hint);
}

/* Holding helps only while an admission can still be the cause. */
static const char *reason_to_hold(const struct pacer *pacer, int64_t now_ms) {
    if (pacer->load == 0) return NULL;
    if (pacer->cut_ms >= pacer->admitted_ms && pacer->load > pacer->ceiling / 2)
        return "a host was ejected again";
    if (is_troubled(pacer, now_ms)) return "a serving host has just failed a check";
    return pacer->strain > HOLD_STRAIN + strain_allowance(pacer)
               ? "the serving hosts are near ejection"
               : NULL;
}

/* A failed check may mark the fleet's limit. If one fails again under far less load, it did not. */
static void note_shaky_load(struct pacer *pacer) {
    const bool is_unrelated =
        pacer->load < fmax(LEAST_TELLING_LOAD, pacer->shaky_load * SHAKY_ZONE_FROM);
    const bool has_recurred =
        pacer->shaky_load > 0 && pacer->load < pacer->shaky_load * SHAKY_ZONE_TO + 1;
    pacer->shaky_load = is_unrelated || pacer->load < pacer->level / 2 ? 0 : pacer->load;
    if (pacer->shaky_load == 0) return;
    const double level = fmin(pacer->load * HOLD_FACTOR, pacer->load - 1);
    set_level(pacer, fmin(pacer->level, level));
    if (!has_recurred || (pacer->ceiling > 0 && pacer->ceiling <= level)) return;
    pacer->ceiling = level;
    pacer->patience = PATIENCE_AS_REMEMBERED;
}

/* The level runs ahead of the load. At a hold, or when latency turns sharply up, it is brought
 * back; unless so little of it is in use that it cannot be the cause. */
static void brake(struct pacer *pacer, bool begins_hold, double steepness, int64_t now_ms) {
    const bool is_used = pacer->load >= pacer->level / 2;
    if (begins_hold) pacer->held_load = pacer->load;
    if (!pacer->is_held) pacer->held_load = 0;
    if (begins_hold && is_troubled(pacer, now_ms)) {
        note_shaky_load(pacer);
    } else if (begins_hold && is_used) {
        pacer->strained_load = pacer->load;
        set_level(pacer, fmin(pacer->level, fmax(pacer->load, pacer->level * HOLD_FACTOR)));
    } else if (is_used && steepness > SHARP_STEEPNESS && !pacer->has_braked &&
               pacer->level > pacer->hint) {
        pacer->has_braked = true;
        set_level(pacer, fmin(pacer->level, fmax(pacer->load + 0.5, pacer->level * CUT_FACTOR)));
    }
}

/* Growth slows near a level that is known, or suspected, to be the fleet's limit. */
static double caution(const struct pacer *pacer) {
    const double level = pacer->level;
    if (level >=
            fmin(pacer->shaky_load * SHAKY_ZONE_FROM * SHAKY_ZONE_FROM, pacer->shaky_load - 1) &&
        level < pacer->shaky_load * SHAKY_ZONE_TO)
        return SHAKY_ZONE_GROWTH;
    return level > pacer->hint && level < pacer->hint * HINT_ZONE_TO ? HINT_ZONE_GROWTH : 1;
}

/* After a hold the fleet has room only because the load has dipped, which says nothing for more. */
static bool is_easing(const struct pacer *pacer) {
    return pacer->level + 1 >= pacer->strained_load &&
           pacer->level < pacer->strained_load * STRAINED_ZONE_TO &&
           pacer->load + 0.5 < pacer->level;
}

/* In doublings a soak. */
static double find_growth(const struct pacer *pacer, double steepness, bool is_binding,
                          int64_t now_ms) {
    const double steady = STEADY_STRAIN + strain_allowance(pacer);
    const double room = fmax(-1, (steady - pacer->strain) / (steady - 1));
    if (room <= 0) return pacer->load >= pacer->level / 2 ? room / 2 : 0;
    const bool is_used = pacer->load + 1 >= pacer->level * (is_binding ? 0.5 : 0.75);
    const bool is_informed = now_ms - strain_last_sample_ms(&pacer->gauge) <= pacer->soak_ms / 2;
    if (!is_used || !is_informed || pacer->is_held || is_easing(pacer)) return 0;
    const double boldness = pacer->strained_load > 0 ? room : sqrt(room);
    return boldness / fmax(1, steepness / GENTLE_STEEPNESS) * caution(pacer);
}

static void steer_level(struct pacer *pacer, double growth, double soaks) {
    double level = pacer->level * exp2(growth * soaks);
    if (growth > 0 && level > pacer->hint && pacer->level < pacer->hint * HINT_ZONE_TO &&
        !may_pass_hint(pacer)) {
        level = fmax(pacer->level, pacer->hint);
        growth = 0;
    }
    if (pacer->ceiling > 0 && level > pacer->ceiling) {
        level = fmin(level, pacer->ceiling);
        growth = 0;
        pacer->patience -= soaks;
    }
    if (pacer->ceiling > 0 && pacer->patience <= 0) {
        pacer->shaky_load = pacer->is_cut_in_doubt ? 0 : pacer->ceiling / SHAKY_ZONE_FROM;
        pacer->is_cut_in_doubt = false;
        pacer->ceiling = 0;
    }
    pacer->growth = growth;
    set_level(pacer, level);
}

int64_t pacer_review_ms(const struct pacer *pacer) {
    return pacer->reviewed_ms + ms_max(1, pacer->soak_ms / REVIEWS_A_SOAK);
}

struct pacer_move pacer_review(struct pacer *pacer, bool is_binding, int64_t now_ms) {
    struct pacer_move move = {.from = pacer_rate(pacer)};
    const bool is_due = now_ms >= pacer_review_ms(pacer);
    const bool was_held = pacer->is_held;
    earn_credit(pacer, now_ms);
    const double steepness =
        is_due || now_ms >= pacer_due_ms(pacer) ? measure_strain(pacer, now_ms) : 0;
    const double soaks =
        fmin((double)(now_ms - pacer->reviewed_ms) / (double)pacer->soak_ms, 2.0 / REVIEWS_A_SOAK);
    if (is_due) pacer->reviewed_ms = now_ms;
    pacer->was_binding = is_binding;
    if (is_fixed(pacer)) return move;

    test_hint(pacer);
    const char *hold = reason_to_hold(pacer, now_ms);
    pacer->is_held = hold != NULL;
    brake(pacer, hold && !was_held, steepness, now_ms);
    if (is_due) steer_level(pacer, find_growth(pacer, steepness, is_binding, now_ms), soaks);
    move.to = pacer_rate(pacer);
    if (move.to == move.from) return move;
    if (hold) {
        move.reason = hold;
    } else if (was_held) {
        move.reason = "the serving hosts have settled";
    } else {
        move.reason = move.to > move.from ? "the serving hosts have room"
                                          : "the serving hosts are slowing down";
    }
    return move;
}
