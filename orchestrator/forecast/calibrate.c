/* calibrate.c: gives a forecast's model its times and its pace. */
#include <math.h>

#include "base/random.h"
#include "forecast/forecast_model.h"

static const double DOUBT_ON_RECORD = 0.15, DOUBT_AS_STATED = 0.25, DOUBT_BY_DEFAULT = 0.6;
static const double WARMUP_SPREAD_BY_DEFAULT = 1.5, WARMUP_SPREAD_OF_ONE_HOST = 1.08;
/* Of the rate that a run settled at, a cell keeps up this much, what with its holds. */
static const double KEPT_UP = 0.85, RATE_DOUBT = 0.15;
static const double UNITS_A_PERCENT = 10000;
/* A drain is two orders and three readings long, besides the sessions and the quiet. */
enum { ROUND_TRIPS_A_DRAIN = 4, CHECKS_A_SOAK = 4 };
enum { CRUSHED_HOSTS_MAX = 1000 }; /* A crush of more takes too long to simulate. */

static const char *source_of(int64_t stated_ms) {
    return stated_ms > 0 ? "the plan's model" : "a default";
}

static void take_stated_times(struct forecast_model *assumed, const struct model_plan *stated) {
    struct fleet_model *model = &assumed->model;
    /* A default that the plan's own limits rule out would forecast a halt for no reason. */
    model->restart.median_ms =
        stated->restart_ms > 0
            ? stated->restart_ms
            : ms_min(model->restart.median_ms, assumed->settings->restart_timeout_ms / 10);
    model->drain.median_ms = stated->drain_ms > 0 ? stated->drain_ms
                                                  : ms_min(model->drain.median_ms,
                                                           assumed->settings->drain.quiet_ms / 2);
    const int64_t room_ms =
        ms_min(assumed->settings->warmup.timeout_ms,
               ms_min(assumed->settings->warmup.max_ms, assumed->settings->pace.stall_ms));
    model->warmup.median_ms =
        stated->warmup_ms > 0 ? stated->warmup_ms : ms_min(model->warmup.median_ms, room_ms / 8);
    model->warmup.p95_ms =
        stated->warmup_p95_ms > 0
            ? stated->warmup_p95_ms
            : llround((double)model->warmup.median_ms * WARMUP_SPREAD_BY_DEFAULT);
    assumed->basis = stated->warmup_ms > 0 ? "the plan's model" : "defaults";
    assumed->is_guess = true;
    assumed->unknowns.time_doubt = stated->warmup_ms > 0 ? DOUBT_AS_STATED : DOUBT_BY_DEFAULT;
}

static void state_times(struct forecast_model *assumed, const struct model_plan *stated) {
    const struct fleet_model *model = &assumed->model;
    forecast_model_assume(
        assumed,
        "the times are guesses until a run is on record; the plan's `model` can state them");
    forecast_model_assume(assumed, "the call takes %s (%s)",
                          duration_text(model->restart.median_ms).text,
                          source_of(stated->restart_ms));
    if (assumed->setup->mode == MODE_RETIRE) return;
    forecast_model_assume(assumed, "a host warms up in %s, and one in twenty in %s (%s)",
                          duration_text(model->warmup.median_ms).text,
                          duration_text(model->warmup.p95_ms).text, source_of(stated->warmup_ms));
}

/* A host is seen warm at the first look after it is, and the simulated engine will be as late
 * again. */
static int64_t true_warmup_ms(const struct forecast_model *assumed, int64_t seen_ms) {
    const int64_t poll_ms = assumed->settings->pace.poll_ms;
    const int64_t interval_ms = ms_min(poll_ms, ms_max(poll_ms / 4, seen_ms / 16));
    return ms_max(1, seen_ms - interval_ms / 2 - 2 * assumed->model.call.median_ms);
}

static void take_spread(struct spread *spread, const struct durations *recorded) {
    if (recorded->count == 0) return;
    *spread = (struct spread){.median_ms = durations_quantile_ms(recorded, 0.5),
                              .p95_ms = durations_quantile_ms(recorded, 0.95)};
}

static bool is_total_outage(const struct forecast_model *assumed) {
    for (host_id host = 0; host < assumed->setup->fleet->host_count; host++) {
        if (assumed->hosts[host].ailment == AILMENT_NONE) return false;
    }
    return assumed->setup->mode == MODE_RECOVER;
}

static void doubt_first_hosts(struct forecast_model *assumed, const struct run_record *run_record) {
    const struct engine_settings *settings = assumed->settings;
    const bool is_shown = run_record && (run_record->was_cold || run_record->hints.cohort > 1);
    if (is_shown || settings->traffic || !settings->balancer.is_present ||
        settings->pace.cohort.value != COHORT_AUTO || !is_total_outage(assumed))
        return;
    const bool is_tried = assumed->setup->fleet->host_count <= CRUSHED_HOSTS_MAX;
    assumed->unknowns.may_be_crushed = is_tried;
    forecast_model_assume(assumed, "the waiting traffic does not crush the first hosts; %s",
                          is_tried ? "with no cold start on record, p95 allows that it does"
                                   : "if it does, the run may outlast p95");
}

static void set_hooks(struct forecast_model *assumed, const struct run_record *run_record) {
    int64_t guessed_ms = 0;
    for (enum hook_point point = 0; point < HOOK_POINT_COUNT; point++) {
        const bool is_for_retirement = point == HOOK_RETIRE || point == HOOK_UNRETIRE;
        if (run_record && run_record->stages[STAGE_HOOKS + point].count > 0) {
            take_spread(&assumed->model.hooks[point], &run_record->stages[STAGE_HOOKS + point]);
        } else if (assumed->settings->hooks[point] != HOOK_ABSENT &&
                   (!is_for_retirement || assumed->setup->mode >= MODE_RETIRE)) {
            guessed_ms = assumed->model.hooks[point].median_ms;
        }
    }
    if (guessed_ms > 0)
        forecast_model_assume(assumed, "a hook that is not on record takes %s",
                              duration_text(guessed_ms).text);
}

static void take_recorded_times(struct forecast_model *assumed,
                                const struct run_record *run_record) {
    struct fleet_model *model = &assumed->model;
    const struct durations *stages = run_record->stages, *warmups = &stages[STAGE_WARMUP];
    if (stages[STAGE_ORDER].count > 0)
        model->call.median_ms = ms_max(1, durations_quantile_ms(&stages[STAGE_ORDER], 0.5));
    take_spread(&model->restart, &stages[STAGE_RESTART]);
    if (stages[STAGE_DRAIN].count > 0) {
        const int64_t fixed_ms = assumed->settings->drain.quiet_ms +
                                 ROUND_TRIPS_A_DRAIN * model->call.median_ms +
                                 assumed->settings->pace.poll_ms / 10;
        model->drain = (struct spread){
            .median_ms = ms_max(0, durations_quantile_ms(&stages[STAGE_DRAIN], 0.5) - fixed_ms),
            .p95_ms = durations_quantile_ms(&stages[STAGE_DRAIN], 0.95) - fixed_ms};
    }
    const int64_t usual_ms = true_warmup_ms(assumed, durations_quantile_ms(warmups, 0.5));
    model->warmup = (struct spread){
        .median_ms = usual_ms, .p95_ms = llround((double)usual_ms * WARMUP_SPREAD_OF_ONE_HOST)};
    struct random random = {0};
    for (host_id host = 0; host < assumed->setup->fleet->host_count; host++) {
        const int64_t seen_ms = run_record->warmup_ms[host] > 0
                                    ? run_record->warmup_ms[host]
                                    : warmups->ms[random_next(&random) % warmups->count];
        assumed->hosts[host].warmup_factor =
            (float)true_warmup_ms(assumed, seen_ms) / (float)usual_ms;
    }
    assumed->basis = arena_format(&assumed->arena, "run %s", run_record->run_id);
    assumed->is_guess = false;
    assumed->unknowns.time_doubt = DOUBT_ON_RECORD;
    assumed->unknowns.crowd = run_record->crowd;
    forecast_model_assume(
        assumed,
        "hosts take as long as in run %s: %s for the call, and %s to warm up (one in twenty %s)",
        run_record->run_id, duration_text(durations_quantile_ms(&stages[STAGE_RESTART], 0.5)).text,
        duration_text(durations_quantile_ms(warmups, 0.5)).text,
        duration_text(durations_quantile_ms(warmups, 0.95)).text);
}

/* A warm host waits for the balancer's next check, and perhaps for the pacer too; the quickest
 * quarter waited for the check alone. */
static void set_check_interval(struct forecast_model *assumed, const struct run_record *run_record,
                               const struct model_plan *stated) {
    struct balancer_model *balancer = &assumed->model.balancer;
    const int64_t notice_ms = assumed->settings->balancer.notice_ms;
    if (!assumed->settings->balancer.is_present) return;
    int64_t interval_ms =
        ms_min(balancer->check_interval_ms, assumed->settings->pace.soak_ms / CHECKS_A_SOAK);
    if (notice_ms > 0) interval_ms = notice_ms / balancer->fall;
    if (run_record)
        interval_ms =
            ms_min(interval_ms, 4 * durations_quantile_ms(&run_record->stages[STAGE_WAIT], 0.25));
    balancer->check_interval_ms =
        ms_max(1, stated->check_interval_ms > 0 ? stated->check_interval_ms : interval_ms);
    forecast_model_assume(assumed,
                          "sessions end %s after a drain, and the balancer checks a host every %s",
                          duration_text(assumed->model.drain.median_ms).text,
                          duration_text(balancer->check_interval_ms).text);
}

static struct estimate find_kept_up_rate(const struct run_record *run_record) {
    const struct paced_stretch *paced = &run_record->paced;
    const double settled = run_record->hints.safe_rate;
    /* A stretch of less than a soak says more of its first turns than of the fleet. */
    if (paced->ms < run_record->soak_ms || paced->admissions == 0)
        return (struct estimate){KEPT_UP * settled, DOUBT_AS_STATED};
    const double kept_up = paced->admissions * (double)MS_PER_SECOND / (double)paced->ms;
    /* A run whose first hosts were crushed went on warily. The next may be spared that, or not. */
    if (paced->follows_crush && kept_up < settled)
        return (struct estimate){settled, hypot(RATE_DOUBT, log(settled / kept_up) / NORMAL_P95)};
    return (struct estimate){kept_up, hypot(RATE_DOUBT, 1 / sqrt(2.0 * paced->admissions))};
}

static void set_pace(struct forecast_model *assumed, const struct run_record *run_record,
                     const struct model_plan *stated) {
    struct unknowns *unknowns = &assumed->unknowns;
    const struct run_hints hints = run_record ? run_record->hints : (struct run_hints){0};
    if (assumed->setup->mode == MODE_RETIRE) return;
    if (run_record && (hints.is_near_limit || hints.ceiling_rate > 0) && hints.safe_rate > 0) {
        unknowns->rate = find_kept_up_rate(run_record);
        forecast_model_assume(assumed, "a cell keeps up admissions at %s, as in run %s",
                              rate_text(unknowns->rate.value).text, run_record->run_id);
    } else if (stated->safe_rate > 0) {
        unknowns->rate = (struct estimate){stated->safe_rate, DOUBT_AS_STATED};
        forecast_model_assume(assumed, "a cell bears admissions at %s (the plan's model)",
                              rate_text(stated->safe_rate).text);
    } else {
        unknowns->may_have_limit = assumed->setup->mode == MODE_RECOVER;
        unknowns->harmless_rate = hints.safe_rate;
        forecast_model_assume(assumed, "admissions do not strain the fleet%s; %s",
                              run_record ? ", as they did not last time" : "",
                              unknowns->may_have_limit
                                  ? "p95 allows for a limit that no run has met"
                                  : "if they do, the run will slow down");
    }
}

/* With every host down no limit can be read, yet the run will read them, and wait for room. Only
 * the fraction in use is on record, which is all that counts while a peer's cost is unknown. */
static void recall_use(struct forecast_model *assumed, const struct run_record *run_record,
                       enum resource resource) {
    const struct use_seen fewest = run_record->with_fewest[resource],
                          most = run_record->with_most[resource];
    struct resource_model *model = &assumed->model.resources[resource];
    if (model->limit > 0 || fewest.running == 0 || 2 * fewest.running > most.running ||
        assumed->settings->per_peer[resource].given || assumed->setup->hints.per_peer[resource] > 0)
        return;
    const double each_percent =
        fmax(0, most.percent - fewest.percent) / (most.running - fewest.running);
    *model = (struct resource_model){
        .base = UNITS_A_PERCENT * fmax(0, fewest.percent - each_percent * fewest.running),
        .per_peer = UNITS_A_PERCENT * each_percent,
        .limit = UNITS_A_PERCENT * 100};
}

void forecast_model_calibrate(struct forecast_model *assumed, const struct run_record *times,
                              const struct run_record *pace, const struct model_plan *stated) {
    static const struct model_plan unstated;
    if (!stated) stated = &unstated;
    take_stated_times(assumed, stated);
    if (times) {
        take_recorded_times(assumed, times);
    } else {
        state_times(assumed, stated);
    }
    set_hooks(assumed, times);
    set_check_interval(assumed, times, stated);
    set_pace(assumed, pace, stated);
    doubt_first_hosts(assumed, pace);
    for (enum resource resource = 0; pace && resource < RESOURCE_COUNT; resource++)
        recall_use(assumed, pace, resource);
    if (assumed->settings->traffic) {
        const struct fleet *fleet = assumed->setup->fleet;
        assumed->model.traffic = (struct traffic_model){
            .demand = (double)assumed->setup->cells[0].floor / fleet->cells[0].size,
            .requests_per_second = 1000};
        forecast_model_assume(
            assumed,
            "min_serving hosts carry all of a cell's traffic, so no step of the ramp falls back");
    }
    if (assumed->setup->mode != MODE_RETIRE)
        forecast_model_assume(assumed, "every restart works, and cures a broken host");
}
