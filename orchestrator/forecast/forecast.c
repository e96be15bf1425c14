#include "forecast/forecast.h"

#include <math.h>
#include <stdlib.h>

enum {
    TRIALS_MAX = 7,
    BRIEF_TRIALS_MAX = 3,
    HOSTS_IN_ALL_TRIALS = 4000,
    HOSTS_IN_BRIEF_TRIALS = 400,
    HOSTS_IN_A_BAD_DAY_TRIAL = 20000,
    LOOKS_A_SOAK =
        16, /* Looking more often changes a forecast little, and takes long to simulate. */
    EVENTS_A_HOST = 2000,
    EVENTS_A_RUN = 3000000,
    EVENTS_IN_ALL_TRIALS = 1500000,
};

struct moment {
    int64_t time_ms;
    uint32_t done, serving;
};

struct watch {
    struct forecast_trial *trial;
    uint32_t *serving; /* By cell_id. */
    struct moment now, *moments;
    size_t moment_count, moment_capacity;
    bool *was_touched;
    enum wait_kind waiting;
    int64_t waiting_ms;
};

static void take_fact(void *context, const struct fact *fact) {
    struct watch *watch = context;
    struct forecast_trial *trial = watch->trial;
    if (fact->kind == FACT_WAITING || fact->kind == FACT_ENDED) {
        if (watch->waiting_ms > 0)
            trial->waited_ms[watch->waiting] += fact->time_ms - watch->waiting_ms;
        if (fact->kind == FACT_WAITING) watch->waiting = fact->waiting;
        watch->waiting_ms = fact->time_ms;
    } else if (fact->kind == FACT_CELL_STARTED && !fact->reason) {
        if (trial->cell_count < CELLS_IN_ORDER_MAX) trial->cells[trial->cell_count] = fact->cell;
        trial->cell_count++;
    } else if (fact->kind == FACT_TRANSITION) {
        watch->now.done +=
            (uint32_t)(fact->transition.to == HOST_DONE) - (fact->transition.from == HOST_DONE);
        if (fact->transition.to != HOST_DRAINING || watch->was_touched[fact->host]) return;
        watch->was_touched[fact->host] = true;
        trial->order[trial->touched_hosts++] = fact->host;
    } else if (fact->kind == FACT_SAMPLE) {
        watch->now.serving += fact->sample.serving - watch->serving[fact->cell];
        watch->serving[fact->cell] = fact->sample.serving;
        if (watch->moment_count > 0 && watch->now.time_ms == fact->time_ms) watch->moment_count--;
        watch->now.time_ms = fact->time_ms;
        watch->moments = memory_grow(watch->moments, &watch->moment_capacity,
                                     watch->moment_count + 1, sizeof *watch->moments);
        watch->moments[watch->moment_count++] = watch->now;
    }
}

static void draw_curves(const struct watch *watch, int64_t start_ms) {
    struct forecast_trial *trial = watch->trial;
    size_t at = 0;
    for (size_t step = 0; step < FORECAST_STEPS && watch->moment_count > 0; step++) {
        const int64_t time_ms =
            start_ms + trial->result.duration_ms * (int64_t)step / (FORECAST_STEPS - 1);
        while (at + 1 < watch->moment_count && watch->moments[at + 1].time_ms <= time_ms) at++;
        trial->serving[step] = watch->moments[at].serving;
        trial->done_fraction[step] =
            (float)watch->moments[at].done / (float)count_max(1, trial->touched_hosts);
    }
}

static void run_trial(struct sim_config config, struct arena *arena, struct forecast_trial *trial) {
    const struct fleet *fleet = config.setup->fleet;
    struct watch watch = {.trial = trial,
                          .serving = memory_new(fleet->cell_count, sizeof *watch.serving),
                          .was_touched = memory_new(fleet->host_count, sizeof *watch.was_touched)};
    *trial =
        (struct forecast_trial){.order = arena_new(arena, fleet->host_count, sizeof *trial->order)};
    config.on_fact = take_fact;
    config.context = &watch;
    config.event_limit = EVENTS_A_RUN + (uint64_t)EVENTS_A_HOST * fleet->host_count;
    trial->result = sim_run(&config);
    draw_curves(&watch, config.start_ms);
    free(watch.serving);
    free(watch.was_touched);
    free(watch.moments);
}

static struct spread stretch(struct spread spread, double factor) {
    spread.median_ms = llround((double)spread.median_ms * factor);
    spread.p95_ms = llround((double)spread.p95_ms * factor);
    return spread;
}

/* The same fleet on a bad day: slower to drain and warm up, and sooner strained. */
static struct fleet_model worsen(struct fleet_model model, double factor) {
    model.drain = stretch(model.drain, factor);
    model.restart = stretch(model.restart, factor);
    model.warmup = stretch(model.warmup, factor);
    for (enum hook_point point = 0; point < HOOK_POINT_COUNT; point++)
        model.hooks[point] = stretch(model.hooks[point], factor);
    model.strain.limit /= factor;
    return model;
}

/* Where a second trial would take too long: only the waits that a bad day cannot lengthen stay. */
static int64_t reckon_bad_day_ms(const struct forecast_trial *typical, bool has_strain,
                                 double factor) {
    static const enum wait_kind steady[] = {WAIT_SURVEY, WAIT_SOAK, WAIT_TRAFFIC, WAIT_REST,
                                            WAIT_PAUSED};
    int64_t steady_ms = has_strain ? 0 : typical->waited_ms[WAIT_RATE];
    for (size_t index = 0; index < COUNT_OF(steady); index++)
        steady_ms += typical->waited_ms[steady[index]];
    return steady_ms + llround((double)ms_max(0, typical->result.duration_ms - steady_ms) * factor);
}

static int compare_trials(const void *left, const void *right) {
    const int64_t a = ((const struct forecast_trial *)left)->result.duration_ms,
                  b = ((const struct forecast_trial *)right)->result.duration_ms;
    return (a > b) - (a < b);
}

/* Runs at most count, and fewer if they are dear. Returns how many, an odd number, sorted by
 * duration. */
static size_t run_trials(struct sim_config config, struct fleet_model model, struct arena *arena,
                         struct forecast_trial *trials, size_t count) {
    config.model = &model;
    for (size_t index = 0; index < count; index++) {
        model.seed = index;
        run_trial(config, arena, &trials[index]);
        const uint64_t affordable = EVENTS_IN_ALL_TRIALS / (trials[0].result.events + 1);
        if (affordable < count) count = (size_t)affordable | 1U;
    }
    qsort(trials, count, sizeof *trials, compare_trials);
    return count;
}

/* Hosts at rest change only when the model says so, and it does not; so the sweep can be slow. */
static struct engine_settings lighten(const struct forecast_model *assumed) {
    struct engine_settings settings = *assumed->settings;
    struct pace_settings *pace = &settings.pace;
    const int64_t host_ms = assumed->model.warmup.median_ms + assumed->model.restart.median_ms;
    const int64_t timeout_ms =
        ms_min(pace->stall_ms, ms_min(settings.drain.timeout_ms, settings.warmup.timeout_ms));
    const int64_t stage_ms = ms_min(pace->soak_ms, ms_max(host_ms, pace->soak_ms / LOOKS_A_SOAK));
    pace->poll_ms =
        ms_max(pace->poll_ms, ms_min(stage_ms / (4 * LOOKS_A_SOAK), timeout_ms / LOOKS_A_SOAK));
    const double each_soak =
        LOOKS_A_SOAK * LOOKS_A_SOAK * (double)MS_PER_SECOND / (double)ms_max(1, pace->soak_ms);
    pace->sweep_looks_per_second = fmin(pace->sweep_looks_per_second, each_soak);
    return settings;
}

bool forecast_is_within(const struct forecast *forecast, int64_t limit_ms) {
    const struct sim_result *result = &forecast->typical.result;
    return result->has_ended && result->outcome == RUN_DONE && forecast->p95_ms <= limit_ms;
}

void forecast_make(struct forecast_model *assumed, int64_t start_ms, bool is_brief,
                   struct forecast *forecast) {
    const uint32_t hosts = assumed->setup->fleet->host_count;
    size_t count = count_min(is_brief ? BRIEF_TRIALS_MAX : TRIALS_MAX,
                             (is_brief ? HOSTS_IN_BRIEF_TRIALS : HOSTS_IN_ALL_TRIALS) / hosts) |
                   1U;
    const struct engine_settings settings = lighten(assumed);
    struct run_setup setup = *assumed->setup;
    const struct sim_config config = {.settings = &settings,
                                      .setup = &setup,
                                      .start_ms = start_ms,
                                      .limit_ms = FORECAST_MODEL_SPAN_MS,
                                      .is_called_off = &assumed->is_called_off,
                                      .skims_waits = true};
    struct forecast_trial trials[TRIALS_MAX];
    setup.seed = 0;

    count = run_trials(config, assumed->model, &assumed->arena, trials, count);
    *forecast = (struct forecast){.typical = trials[count / 2],
                                  .p50_ms = trials[count / 2].result.duration_ms,
                                  .p95_ms = trials[count - 1].result.duration_ms,
                                  .lowest_serving = UINT32_MAX};
    for (size_t index = 0; index < count; index++)
        forecast->lowest_serving =
            count_min(forecast->lowest_serving, trials[index].result.lowest_serving);

    /* How late it could end is of use only if no deadline cuts it short. */
    setup.finish_by_ms = 0;
    const double factor = exp(NORMAL_P95 * assumed->doubt);
    if (hosts > (is_brief ? HOSTS_IN_BRIEF_TRIALS : HOSTS_IN_A_BAD_DAY_TRIAL)) {
        forecast->p95_ms =
            ms_max(forecast->p95_ms,
                   reckon_bad_day_ms(&forecast->typical, assumed->model.strain.limit > 0, factor));
        return;
    }
    count = run_trials(config, worsen(assumed->model, factor), &assumed->arena, trials, count);
    forecast->p95_ms = ms_max(forecast->p95_ms, trials[count / 2].result.duration_ms);
}
