#include "forecast/day.h"

#include <math.h>

/* A limit that no run has met lets a cell back, at p95, in this many soaks. */
static const double SOAKS_AT_UNMET_LIMIT = 16, LEAST_A_SOAK = 2;
/* A fleet that the pacer settles on gives way at this many times that load. */
static const double ROOM_OVER_SETTLED = 1.5, TOLERANCE = 0.2;
/* At p95, four times the largest crowd on record takes twice as long to warm up. */
static const double CROWDING_EACH_DEVIATION = 0.5 / NORMAL_P95;
/* Where the first hosts may be crushed, at p95 it takes this part of a cell to stand. */
static const double STANDING_AT_P95 = 0.4, CRUSH_LOAD = 2;
enum { LIFTED = 100 };

/* The limit is the lowest that a small fleet's 19 days meet, so that p95 does not fall as the fleet
 * grows too large for them. */
#define WORST_OF_19 1.94
const struct luck BAD_LUCK = {.deviations = {[UNKNOWN_TIMES] = NORMAL_P95,
                                             [UNKNOWN_RATE] = WORST_OF_19,
                                             [UNKNOWN_CROWDING] = NORMAL_P95}};
const struct luck CRUSHING_LUCK = {.deviations = {[UNKNOWN_TIMES] = NORMAL_P95,
                                                  [UNKNOWN_CROWDING] = NORMAL_P95,
                                                  [UNKNOWN_CRUSH] = NORMAL_P95}};

/* A day has the worse of a crush and a low limit, not both: the cap that stands for the limit would
 * charge for every crushed cohort in full, as no real pacer does. */
static bool is_crushing(const struct forecast_model *assumed, struct luck luck) {
    return assumed->unknowns.may_be_crushed &&
           luck.deviations[UNKNOWN_CRUSH] > fmax(0, luck.deviations[UNKNOWN_RATE]);
}

double day_slowness(const struct forecast_model *assumed, struct luck luck) {
    return exp(assumed->unknowns.time_doubt * luck.deviations[UNKNOWN_TIMES]);
}

static double soak_seconds(const struct engine_settings *settings) {
    return (double)ms_max(1, settings->pace.soak_ms) / MS_PER_SECOND;
}

double day_rate(const struct forecast_model *assumed, struct luck luck) {
    const struct unknowns *unknowns = &assumed->unknowns;
    const struct fleet *fleet = assumed->setup->fleet;
    const double deviations = luck.deviations[UNKNOWN_RATE];
    if (!unknowns->may_have_limit || deviations <= 0 || is_crushing(assumed, luck))
        return unknowns->rate.value / exp(unknowns->rate.doubt * deviations);
    uint32_t largest = 0;
    for (cell_id cell = 0; cell < fleet->cell_count; cell++)
        largest = count_max(largest, fleet->cells[cell].size);
    const double a_soak = largest / pow(SOAKS_AT_UNMET_LIMIT, deviations / NORMAL_P95);
    return fmax(unknowns->harmless_rate,
                fmax(LEAST_A_SOAK, a_soak) / soak_seconds(assumed->settings));
}

static void stretch(struct spread *spread, double factor) {
    spread->median_ms = llround((double)spread->median_ms * factor);
    spread->p95_ms = llround((double)spread->p95_ms * factor);
}

/* The pacer will find the limit, by whatever signs this fleet gives, so the model needs none of
 * them. A fixed rate does not yield, and there the hosts do. */
static void set_limit(struct day *day, double rate, bool is_known) {
    struct rate_settings *limits = &day->settings.pace.rate;
    if (limits->fixed == 0) {
        limits->max = limits->max > 0 ? fmin(limits->max, rate) : rate;
    } else if (is_known) {
        day->model.strain = (struct strain_model){
            .limit = ROOM_OVER_SETTLED * (rate * soak_seconds(&day->settings) + 1),
            .memory_ms = day->settings.pace.soak_ms,
            .tolerance = TOLERANCE};
    }
}

struct day day_make(const struct forecast_model *assumed, const struct engine_settings *settings,
                    struct luck luck) {
    struct day day = {*settings, assumed->model, assumed->setup->hints};
    struct fleet_model *model = &day.model;
    const double slowness = day_slowness(assumed, luck), rate = day_rate(assumed, luck);
    model->seed = luck.seed;
    stretch(&model->drain, slowness);
    stretch(&model->restart, slowness);
    stretch(&model->warmup, slowness);
    for (enum hook_point point = 0; point < HOOK_POINT_COUNT; point++)
        stretch(&model->hooks[point], slowness);
    if (rate > 0) set_limit(&day, rate, !assumed->unknowns.may_have_limit);
    if (luck.deviations[UNKNOWN_CROWDING] > 0)
        model->store = (struct store_model){
            assumed->unknowns.crowd, CROWDING_EACH_DEVIATION * luck.deviations[UNKNOWN_CROWDING]};
    /* On a worse day than the last, the pacer does not even keep up what it remembers. */
    const double pace = fmin(1, exp(-assumed->unknowns.rate.doubt * luck.deviations[UNKNOWN_RATE]));
    day.hints.safe_rate *= pace;
    day.hints.ceiling_rate *= pace;
    if (is_crushing(assumed, luck)) {
        const double standing = STANDING_AT_P95 * luck.deviations[UNKNOWN_CRUSH] / NORMAL_P95;
        model->traffic = (struct traffic_model){.demand = standing * CRUSH_LOAD,
                                                .crush_load = CRUSH_LOAD,
                                                .recovery_ms = settings->pace.soak_ms / 2};
    }
    return day;
}

void day_lift_timeouts(struct day *day) {
    struct engine_settings *settings = &day->settings;
    int64_t *const timeouts[] = {&settings->restart_timeout_ms, &settings->warmup.timeout_ms,
                                 &settings->warmup.max_ms, &settings->pace.stall_ms};
    for (size_t index = 0; index < COUNT_OF(timeouts); index++) *timeouts[index] *= LIFTED;
}
