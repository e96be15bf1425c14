#include "engine/pacing/pacer.h"

#include <math.h>

static const double FIRST_LEVEL = 4, HEALTHY_FIRST_LEVEL = 6, LEAST_LEVEL = 0.5;
static const struct strain NO_STRAIN = {1, 1};
static const double LEAD_OF_STARTS = 1.25;
/* Utilisations. A pressure at its limit counts as FULL. */
#define FULL 0.9
static const double WARNING = 0.55, TARGET = FULL * PRESSURE_TARGET, HOLD = 0.8;
/* Growth is in doublings a soak. */
static const double GAIN = 3, MOST_GROWTH = 0.9, GROWTH_AT_CEILING = 0.025;
static const double MARGIN = 0.9;
static const double LATE_TIMER = 0.02; /* Of a turn. */
/* In soaks. */
static const double QUIET_AFTER_FAILURE = 0.15, LONGEST_LAG = 0.5, LONGEST_SPIKE = 0.4;

static double to_level(const struct pacer *pacer, double rate) {
    return rate * (double)pacer->soak_ms / (double)MS_PER_SECOND;
}

static double to_rate(const struct pacer *pacer, double level) {
    return level * (double)MS_PER_SECOND / (double)pacer->soak_ms;
}

static double soaks_since(const struct pacer *pacer, int64_t time_ms) {
    return (double)(pacer->now_ms - time_ms) / (double)pacer->soak_ms;
}

static bool is_fixed(const struct pacer *pacer) { return pacer->limits.fixed > 0; }

static uint32_t load(const struct throttle *throttle) { return turns_in_soak(&throttle->turns, 0); }

static void set_level(struct pacer *pacer, enum paced paced, double level) {
    const struct rate_settings *limits = &pacer->limits;
    const double start = to_level(pacer, limits->start);
    level = fmax(level, start > 0 ? fmin(start, LEAST_LEVEL) : LEAST_LEVEL);
    if (paced == PACED_ADMISSIONS && limits->max > 0)
        level = fmin(level, to_level(pacer, limits->max));
    if (paced == PACED_ADMISSIONS && is_fixed(pacer)) level = to_level(pacer, limits->fixed);
    pacer->throttles[paced].level = level;
}

void pacer_restore_rate(struct pacer *pacer, double rate) {
    set_level(pacer, PACED_ADMISSIONS, to_level(pacer, rate));
    const double level = 2 * pacer->throttles[PACED_ADMISSIONS].level;
    const double ceiling = pacer->throttles[PACED_STARTS].ceiling;
    set_level(pacer, PACED_STARTS, ceiling > 0 ? fmin(level, ceiling) : level);
}

void pacer_restore_ceiling(struct pacer *pacer, double rate) {
    pacer->throttles[PACED_ADMISSIONS].ceiling = to_level(pacer, rate);
    pacer->throttles[PACED_STARTS].ceiling = to_level(pacer, rate) * LEAD_OF_STARTS;
}

void pacer_forget_harm(struct pacer *pacer) {
    pacer_restore_ceiling(pacer, 0);
    pacer->unwarned_falls = 0;
}

void pacer_init(struct pacer *pacer, const struct pace_settings *pace,
                const struct run_hints *hints, uint32_t slots) {
    *pacer = (struct pacer){.limits = pace->rate,
                            .soak_ms = ms_max(pace->soak_ms, 1),
                            .throttles = {{.credit = 1}, {.credit = 1}},
                            .strain = NO_STRAIN};
    double ceiling = hints->is_near_limit ? hints->safe_rate : 0;
    if (hints->ceiling_rate > 0) ceiling = hints->ceiling_rate;
    const double first = to_rate(pacer, fmax(FIRST_LEVEL, fmin(slots, HEALTHY_FIRST_LEVEL)));
    const double rate = ceiling > 0 ? ceiling : fmax(first, hints->safe_rate);
    pacer_restore_ceiling(pacer, ceiling);
    pacer_restore_rate(pacer, pace->rate.start > 0 ? pace->rate.start : rate);
}

void pacer_tune(struct pacer *pacer, const struct pace_settings *pace) {
    const double rate = pacer_unheld_rate(pacer, PACED_ADMISSIONS), ceiling = pacer_ceiling(pacer);
    const bool has_new_start = pace->rate.start > 0 && pace->rate.start != pacer->limits.start;
    pacer->limits = pace->rate;
    pacer->soak_ms = ms_max(pace->soak_ms, 1);
    for (enum paced paced = 0; paced < PACED_COUNT && is_fixed(pacer); paced++)
        pacer->throttles[paced].is_held = FULL * pacer->throttles[paced].pressure.fraction > HOLD;
    pacer_restore_ceiling(pacer, ceiling);
    pacer_restore_rate(pacer, has_new_start ? pace->rate.start : rate);
}

bool pacer_is_held(const struct pacer *pacer, enum paced paced) {
    return pacer->throttles[paced].is_held;
}

double pacer_unheld_rate(const struct pacer *pacer, enum paced paced) {
    return to_rate(pacer, pacer->throttles[paced].level);
}

double pacer_rate(const struct pacer *pacer) {
    return pacer_is_held(pacer, PACED_ADMISSIONS) ? 0 : pacer_unheld_rate(pacer, PACED_ADMISSIONS);
}

double pacer_ceiling(const struct pacer *pacer) {
    return to_rate(pacer, pacer->throttles[PACED_ADMISSIONS].ceiling);
}

/* That of a queue whose answers take `strain` times as long as when it is empty. */
static double utilisation_at(const struct pacer *pacer, const struct throttle *throttle,
                             double strain) {
    return fmax(is_fixed(pacer) ? 0 : 1 - 1 / strain, FULL * throttle->pressure.fraction);
}

static double utilisation(const struct pacer *pacer, const struct throttle *throttle) {
    return utilisation_at(pacer, throttle, pacer->strain.sure);
}

void pacer_note_latency(struct pacer *pacer, double latency_ms, bool is_serving, int64_t now_ms) {
    const uint32_t count = pacer->gauge.early.count;
    const bool needs_more = is_serving
                                ? count < LATENCY_SAMPLES / 2 && pacer->admissions <= 1
                                : count < LATENCY_SAMPLES && pacer->admissions < LATENCY_SAMPLES;
    strain_note_latency(&pacer->gauge, latency_ms, is_serving,
                        pacer->admissions + pacer->starts == 0 || needs_more, now_ms);
}

void pacer_note_check_time(struct pacer *pacer, double check_ms, uint32_t hosts) {
    strain_note_check_time(&pacer->gauge, check_ms, hosts);
}

void pacer_note_pressure(struct pacer *pacer, enum paced paced, struct pressure pressure) {
    pacer->throttles[paced].pressure = pressure;
}

void pacer_note_trouble(struct pacer *pacer, int64_t now_ms) { pacer->burst.sign_ms = now_ms; }

/* Hosts warm up in waves, so a cell that has shown no limit may save up some turns. Otherwise
 * there is only enough to make up for a late timer. */
static double most_credit(const struct pacer *pacer, const struct throttle *throttle) {
    const bool is_stated = is_fixed(pacer) || pacer->limits.max > 0 || pacer->limits.start > 0;
    const bool may_save = !is_stated && throttle->ceiling == 0 && pacer->admissions > 0 &&
                          throttle->pressure.state == PRESSURE_NONE &&
                          utilisation(pacer, throttle) < WARNING / 2;
    const double slack =
        fmax(pacer->admissions > 0 ? LATE_TIMER : 0, throttle->level / (double)pacer->soak_ms);
    return fmax(1 + slack, may_save ? (throttle->level - load(throttle)) / 3 : 0);
}

static void pass_time(struct pacer *pacer, int64_t now_ms) {
    const double soaks = (double)(now_ms - pacer->now_ms) / (double)pacer->soak_ms;
    const int64_t slices =
        now_ms * SLICES_A_SOAK / pacer->soak_ms - pacer->now_ms * SLICES_A_SOAK / pacer->soak_ms;
    for (enum paced paced = 0; paced < PACED_COUNT && soaks > 0; paced++) {
        struct throttle *throttle = &pacer->throttles[paced];
        turns_age(&throttle->turns, slices);
        if (!throttle->is_held) throttle->credit += throttle->level * soaks;
        if (throttle->credit > 1)
            throttle->credit = fmin(throttle->credit, most_credit(pacer, throttle));
    }
    pacer->now_ms = now_ms;
}

void pacer_share(struct pacer *pacer, uint32_t sharers, uint32_t rank, int64_t now_ms) {
    pass_time(pacer, now_ms);
    pacer_restore_rate(pacer, pacer_unheld_rate(pacer, PACED_ADMISSIONS) / sharers);
    for (enum paced paced = 0; paced < PACED_COUNT; paced++)
        pacer->throttles[paced].credit = 1 - (double)rank / sharers;
}

uint32_t pacer_recent_admissions(struct pacer *pacer, int64_t now_ms) {
    pass_time(pacer, now_ms);
    return load(&pacer->throttles[PACED_ADMISSIONS]);
}

int64_t pacer_due_ms(const struct pacer *pacer, enum paced paced) {
    const struct throttle *throttle = &pacer->throttles[paced];
    if (throttle->is_held) return TIME_NEVER;
    const double soaks = fmax(0, 1 - throttle->credit) / throttle->level;
    return pacer->now_ms + (int64_t)ceil(soaks * (double)pacer->soak_ms - 1e-6);
}

void pacer_take_turn(struct pacer *pacer, enum paced paced, int64_t now_ms) {
    struct throttle *throttle = &pacer->throttles[paced];
    pass_time(pacer, now_ms);
    /* A cohort runs up a debt: a stated rate repays it in full, and a found one within a soak. */
    throttle->credit -= 1;
    if (!is_fixed(pacer) && pacer->limits.max == 0)
        throttle->credit = fmax(throttle->credit, 1 - fmax(throttle->level, 1));
    turns_add(&throttle->turns);
    ++*(paced == PACED_STARTS ? &pacer->starts : &pacer->admissions);
}

static void set_ceiling(struct pacer *pacer, enum paced paced, double level) {
    struct throttle *throttle = &pacer->throttles[paced];
    throttle->ceiling = fmax(LEAST_LEVEL, level);
    set_level(pacer, paced, fmin(throttle->level, throttle->ceiling));
}

/* Harm may lag, and a hold empties the last soak, so the blame goes to the peak. */
struct pacer_move pacer_note_re_ejection(struct pacer *pacer, int64_t now_ms) {
    struct pacer_move move = {.from = pacer_rate(pacer)};
    struct burst *burst = &pacer->burst;
    pass_time(pacer, now_ms);
    burst->sign_ms = now_ms;
    const struct throttle *admissions = &pacer->throttles[PACED_ADMISSIONS];
    if (turns_peak(&admissions->turns) > FIRST_LEVEL && utilisation(pacer, admissions) < WARNING)
        pacer->unwarned_falls++;
    if (is_fixed(pacer) || burst->kind == BURST_OF_EJECTIONS) return move;
    for (enum paced paced = 0; paced < PACED_COUNT; paced++) {
        const uint32_t peak = turns_peak(&pacer->throttles[paced].turns);
        if (peak == 0) continue;
        /* A fleet that falls under its first few turns was most likely falling already. */
        const double least = pacer->throttles[paced].ceiling == 0 ? FIRST_LEVEL : 0;
        set_ceiling(pacer, paced, fmax(peak, least) * MARGIN * MARGIN);
        pacer->throttles[paced].is_held = true;
        move.reason = "a host was ejected again";
    }
    if (!move.reason) return move;
    *burst = (struct burst){BURST_OF_EJECTIONS, now_ms, now_ms};
    move.to = pacer_rate(pacer);
    return move;
}

/* Checks also fail for reasons of their own, and those must not wear the pace down. So they say
 * nothing of a pace that is hardly used, and lower a ceiling only if latency bears them out. */
static void begin_burst(struct pacer *pacer) {
    pacer->burst.kind = BURST_OF_FAILURES;
    for (enum paced paced = 0; paced < PACED_COUNT; paced++) {
        const struct throttle *throttle = &pacer->throttles[paced];
        const double peak = turns_peak(&throttle->turns);
        const double least = utilisation(pacer, throttle) > WARNING ? 0 : throttle->ceiling;
        if (peak >= fmax(FIRST_LEVEL, throttle->level / 2))
            set_ceiling(pacer, paced, fmax(least, fmin(throttle->level, peak * MARGIN)));
    }
}

/* Hosts that went on falling after the hold show that the harm lags, and that the limit was passed
 * so much earlier. */
static void end_burst(struct pacer *pacer) {
    const struct burst *burst = &pacer->burst;
    const double lag = soaks_since(pacer, burst->cut_ms) - soaks_since(pacer, burst->sign_ms);
    for (enum paced paced = 0; paced < PACED_COUNT && burst->kind == BURST_OF_EJECTIONS; paced++) {
        const double ceiling = pacer->throttles[paced].ceiling;
        if (ceiling > FIRST_LEVEL)
            set_ceiling(pacer, paced, ceiling * exp2(-MOST_GROWTH * fmin(lag, LONGEST_LAG)));
    }
    pacer->burst.kind = BURST_OVER;
}

/* Holding helps only while a turn can still be the cause. */
static void follow_burst(struct pacer *pacer, bool is_idle) {
    const double quiet =
        pacer->burst.kind == BURST_OF_EJECTIONS ? LONGEST_LAG : QUIET_AFTER_FAILURE;
    const bool is_on = !is_idle && soaks_since(pacer, pacer->burst.sign_ms) < quiet;
    if (is_on && pacer->burst.kind == BURST_OVER) begin_burst(pacer);
    if (!is_on && pacer->burst.kind != BURST_OVER) end_burst(pacer);
}

static bool has_latency(const struct pacer *pacer) {
    return soaks_since(pacer, strain_last_sample_ms(&pacer->gauge)) <= LONGEST_LAG;
}

/* Latency that outlasts our doings is the fleet's own load, which more hosts will ease. */
static void measure_strain(struct pacer *pacer, bool is_idle) {
    if (is_idle && turns_kept(&pacer->throttles[PACED_ADMISSIONS].turns) <= FIRST_LEVEL &&
        turns_kept(&pacer->throttles[PACED_STARTS].turns) <= 3 * FIRST_LEVEL)
        strain_rebase(&pacer->gauge, pacer->now_ms - pacer->soak_ms / SLICES_A_SOAK);
    const int64_t since_ms = pacer->now_ms - pacer->soak_ms / (2 * SLICES_A_SOAK);
    pacer->strain = has_latency(pacer) ? strain_measure(&pacer->gauge, since_ms) : NO_STRAIN;
}

/* Strain at a lighter load than the fleet has borne is not our doing. */
static void watch_for_spikes(struct pacer *pacer) {
    const struct throttle *admissions = &pacer->throttles[PACED_ADMISSIONS];
    const bool is_harmed = pacer->burst.kind != BURST_OVER;
    bool is_spike = !admissions->is_held && 1 - 1 / pacer->strain.sure > HOLD;
    for (enum paced paced = 0; paced < PACED_COUNT; paced++) {
        struct throttle *throttle = &pacer->throttles[paced];
        throttle->most_load = is_harmed ? 0 : count_max(throttle->most_load, load(throttle));
        is_spike &= turns_peak(&throttle->turns) <= MARGIN * MARGIN * throttle->most_load;
    }
    pacer->is_fitful = !is_harmed && (pacer->is_fitful || is_spike);
}

/* A spike holds the turns while it lasts. If it lowered the level too, a fleet that has many would
 * be brought to a crawl. */
static bool may_be_spike(const struct pacer *pacer, const struct throttle *throttle) {
    return pacer->is_fitful && throttle->pressure.fraction <= PRESSURE_TARGET &&
           utilisation(pacer, throttle) > TARGET &&
           soaks_since(pacer, throttle->calm_ms) < LONGEST_SPIKE;
}

static double find_growth(const struct pacer *pacer, const struct throttle *throttle) {
    const double now = fmax(utilisation(pacer, throttle), 0.01), level = throttle->level;
    if (throttle->pressure.state == PRESSURE_UNKNOWN || load(throttle) + 1 < level / 2) return 0;
    if (may_be_spike(pacer, throttle)) return 0;
    if (now > TARGET) return load(throttle) >= level / 2 ? GAIN * log2(TARGET / now) : 0;
    /* The calm after a hold comes of the hold, and says nothing for a higher level. */
    if (soaks_since(pacer, throttle->held_ms) < 1 + LONGEST_LAG) return 0;
    if (!has_latency(pacer) && throttle->pressure.state == PRESSURE_NONE) return 0;
    /* What shows now may be the work of older turns, which were fewer. */
    const uint32_t felt = turns_in_soak(&throttle->turns, (uint32_t)(LONGEST_LAG * SLICES_A_SOAK));
    /* Strain that may be only noise is no reason to slow down, but reason enough not to speed up.
     */
    const double seen = utilisation_at(pacer, throttle, pacer->strain.seen);
    const double coming = fmax(seen, now) * fmax(1, level / (felt + 1));
    /* Among spikes, a real warning is heeded late. */
    const double most = pacer->is_fitful ? MOST_GROWTH / 3 : MOST_GROWTH;
    const double growth = fmin(most, GAIN * log2(TARGET / coming));
    if (throttle->ceiling == 0) return fmax(0, growth);
    const double distance = fabs(log2(level / throttle->ceiling));
    /* Where nothing warns, the only way to learn that the limit stands is to lose hosts again. */
    const double caution = count_max(1, pacer->unwarned_falls);
    return fmax(0, fmin(growth, (GROWTH_AT_CEILING + distance / 2) / caution));
}

/* A hold gives relief only as older turns fade. With few of those it has to come early, so the
 * utilisation is judged as it will be when a soak holds all the turns of this level. */
static bool is_too_high(const struct pacer *pacer, const struct throttle *throttle) {
    const double now = utilisation(pacer, throttle), used = (load(throttle) + 1) / throttle->level;
    const bool is_new = throttle->ceiling > 0 &&
                        turns_in_soak(&throttle->turns, SLICES_A_SOAK) < throttle->level / 2;
    return now > HOLD || (is_new && now > WARNING && used > 0.5 && now / used > FULL);
}

static void steer(struct pacer *pacer, enum paced paced, double soaks) {
    struct throttle *throttle = &pacer->throttles[paced];
    const bool is_high = is_too_high(pacer, throttle);
    const bool is_spike = may_be_spike(pacer, throttle);
    const double peak = turns_peak(&throttle->turns);
    /* A level that grows runs ahead of the turns that were really taken. */
    if (is_high && !throttle->is_held && peak >= throttle->level / 2)
        set_level(pacer, paced, fmin(throttle->level, is_spike ? peak / (MARGIN * MARGIN) : peak));
    throttle->is_held = is_high || pacer->burst.kind != BURST_OVER;
    if (throttle->is_held && !is_spike) throttle->held_ms = pacer->now_ms;
    if (utilisation(pacer, throttle) <= TARGET) throttle->calm_ms = pacer->now_ms;
    if (soaks > 0)
        set_level(pacer, paced, throttle->level * exp2(find_growth(pacer, throttle) * soaks));
    if (throttle->level > 2 * throttle->ceiling) throttle->ceiling = 0;
}

/* Near the limit, starts that only lengthen the queue may be using up the room of admissions. */
static void rein_in_starts(struct pacer *pacer, double soaks) {
    struct throttle *starts = &pacer->throttles[PACED_STARTS];
    const double least = pacer->throttles[PACED_ADMISSIONS].level;
    if (pacer->has_queue && utilisation(pacer, starts) > WARNING && starts->level > least)
        starts->level = fmax(least, starts->level * exp2(-MOST_GROWTH * soaks));
    pacer->has_queue = false;
}

static const char *explain(const struct pacer *pacer, struct pacer_move move) {
    const struct throttle *throttle = &pacer->throttles[PACED_ADMISSIONS];
    const bool is_pressed = throttle->pressure.fraction >= PRESSURE_TARGET;
    if (move.to == move.from) return NULL;
    if (move.from == 0) return "the fleet has settled";
    if (move.to > move.from) return "the fleet has room";
    if (pacer->burst.kind != BURST_OVER) return "a serving host has just failed a check";
    if (is_pressed) return "pressure is near its limit";
    return move.to == 0 ? "the serving hosts are near ejection"
                        : "the serving hosts are slowing down";
}

int64_t pacer_review_ms(const struct pacer *pacer) {
    return pacer->reviewed_ms + ms_max(1, pacer->soak_ms / SLICES_A_SOAK);
}

struct pacer_move pacer_review(struct pacer *pacer, bool has_queue, int64_t now_ms) {
    struct pacer_move move = {.from = pacer_rate(pacer)};
    pass_time(pacer, now_ms);
    pacer->has_queue = pacer->has_queue || has_queue;
    const bool is_due = now_ms >= pacer_review_ms(pacer);
    if (!is_due && pacer_due_ms(pacer, PACED_ADMISSIONS) > now_ms &&
        pacer_due_ms(pacer, PACED_STARTS) > now_ms)
        return move;
    const double soaks =
        is_due ? fmin(soaks_since(pacer, pacer->reviewed_ms), 2.0 / SLICES_A_SOAK) : 0;
    const bool is_idle =
        load(&pacer->throttles[PACED_ADMISSIONS]) + load(&pacer->throttles[PACED_STARTS]) == 0;
    measure_strain(pacer, is_idle);
    follow_burst(pacer, is_idle || is_fixed(pacer));
    watch_for_spikes(pacer);
    for (enum paced paced = 0; paced < PACED_COUNT; paced++) steer(pacer, paced, soaks);
    if (is_due) {
        rein_in_starts(pacer, soaks);
        pacer->reviewed_ms = now_ms;
    }
    move.to = pacer_rate(pacer);
    move.reason = explain(pacer, move);
    return move;
}
