#include "forecast/forecast.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "forecast/day.h"

enum {
    TYPICAL_TRIALS_MAX = 3,
    VARIED_TRIALS = 19, /* One more run outlasts them all once in 20 times. */
    EVENTS_IN_ALL_TRIALS = 1000000,
    EVENTS_IN_BRIEF_TRIALS = 150000,
    EVENTS_THAT_EVEN_OUT = 150000, /* So long a run comes out much the same each time. */
    EVENTS_IN_A_BAD_DAY = 1500000,
    EVENTS_BEYOND_TWO_USUAL_DAYS = 300000,
    LOOKS_A_SOAK =
        16, /* Looking more often changes a forecast little, and takes long to simulate. */
    EVENTS_A_HOST = 2000,
    EVENTS_A_RUN = 3000000,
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

static struct sim_result run_day(struct sim_config config, const struct day *day) {
    struct run_setup setup = *config.setup;
    setup.hints = day->hints;
    config.setup = &setup;
    config.settings = &day->settings;
    config.model = &day->model;
    return sim_run(&config);
}

static void run_trial(struct sim_config config, const struct day *day, struct arena *arena,
                      struct forecast_trial *trial) {
    const struct fleet *fleet = config.setup->fleet;
    struct watch watch = {.trial = trial,
                          .serving = memory_new(fleet->cell_count, sizeof *watch.serving),
                          .was_touched = memory_new(fleet->host_count, sizeof *watch.was_touched)};
    *trial =
        (struct forecast_trial){.order = arena_new(arena, fleet->host_count, sizeof *trial->order)};
    config.on_fact = take_fact;
    config.context = &watch;
    trial->result = run_day(config, day);
    draw_curves(&watch, config.start_ms);
    free(watch.serving);
    free(watch.was_touched);
    free(watch.moments);
}

static int compare_trials(const void *left, const void *right) {
    const int64_t a = ((const struct forecast_trial *)left)->result.duration_ms,
                  b = ((const struct forecast_trial *)right)->result.duration_ms;
    return (a > b) - (a < b);
}

/* The middle one of a few runs on a usual day, or of fewer if they are dear. */
static void find_typical(struct forecast_model *assumed, struct sim_config config, uint64_t events,
                         struct forecast *forecast) {
    struct forecast_trial trials[TYPICAL_TRIALS_MAX];
    struct day day = day_make(assumed, config.settings, (struct luck){0});
    size_t count = TYPICAL_TRIALS_MAX;
    *forecast = (struct forecast){.lowest_serving = UINT32_MAX};
    for (size_t index = 0; index < count; index++) {
        day.model.seed = index;
        run_trial(config, &day, &assumed->arena, &trials[index]);
        forecast->lowest_serving =
            count_min(forecast->lowest_serving, trials[index].result.lowest_serving);
        const uint64_t each = trials[0].result.events;
        if (each * TYPICAL_TRIALS_MAX > events || each > EVENTS_THAT_EVEN_OUT) count = 1;
    }
    qsort(trials, count, sizeof *trials, compare_trials);
    forecast->typical = trials[count / 2];
    forecast->p50_ms = forecast->typical.result.duration_ms;
    forecast->p95_ms = trials[count - 1].result.duration_ms;
}

static bool is_done(const struct sim_result *result) {
    return result->has_ended && result->outcome == RUN_DONE;
}

/* Returns 0 for a day that ends in trouble where a usual one does not: it has no length. One that
 * is far dearer to simulate counts for as far as it got. */
static int64_t time_day_ms(const struct forecast_model *assumed, struct sim_config config,
                           const struct forecast_trial *typical, struct luck luck) {
    struct day day = day_make(assumed, config.settings, luck);
    if (is_done(&typical->result)) day_lift_timeouts(&day);
    config.event_limit = 2 * typical->result.events + EVENTS_BEYOND_TWO_USUAL_DAYS;
    const struct sim_result result = run_day(config, &day);
    const bool is_in_trouble = result.has_ended && !is_done(&result) && is_done(&typical->result);
    return is_in_trouble ? 0 : result.duration_ms;
}

/* Close to the quantile of the normal distribution. */
static double deviations_at(double fraction) {
    return 4.91 * (pow(fraction, 0.14) - pow(1 - fraction, 0.14));
}

/* Each unknown takes a value from each nineteenth of its range, in an order of its own. */
static int64_t longest_varied_ms(const struct forecast_model *assumed, struct sim_config config,
                                 const struct forecast_trial *typical) {
    struct luck lucks[VARIED_TRIALS] = {0};
    struct random random = {0};
    int64_t longest_ms = 0;
    for (enum unknown unknown = 0; unknown < UNKNOWN_COUNT; unknown++) {
        for (uint32_t index = 0; index < VARIED_TRIALS; index++) {
            double *swapped = &lucks[random_below(&random, index + 1)].deviations[unknown];
            lucks[index].deviations[unknown] = *swapped;
            *swapped = deviations_at((index + 0.5) / VARIED_TRIALS);
        }
    }
    for (size_t index = 0; index < VARIED_TRIALS; index++) {
        lucks[index].seed = TYPICAL_TRIALS_MAX + index;
        longest_ms = ms_max(longest_ms, time_day_ms(assumed, config, typical, lucks[index]));
    }
    return longest_ms;
}

/* The pace about doubles each soak, from what is on record or else from one host a soak. */
static double climb_ms(const struct forecast_model *assumed, double rate) {
    const struct pace_settings *pace = &assumed->settings->pace;
    const double soak_ms = (double)ms_max(1, pace->soak_ms);
    const double first = fmax(assumed->setup->hints.safe_rate, MS_PER_SECOND / soak_ms);
    return pace->rate.fixed > 0 ? 0 : soak_ms * fmax(0, log2(rate / first));
}

/* Where even a second trial would take too long: stretches the waits that a bad day lengthens. */
static int64_t reckon_bad_day_ms(const struct forecast_model *assumed,
                                 const struct forecast_trial *typical) {
    static const enum wait_kind steady[] = {WAIT_SURVEY, WAIT_SOAK, WAIT_TRAFFIC, WAIT_REST,
                                            WAIT_PAUSED};
    const double rate = day_rate(assumed, BAD_LUCK);
    const double paced_ms = (double)typical->waited_ms[WAIT_RATE];
    int64_t steady_ms = 0;
    for (size_t index = 0; index < COUNT_OF(steady); index++)
        steady_ms += typical->waited_ms[steady[index]];
    const double rest_ms = fmax(0, (double)(typical->result.duration_ms - steady_ms) - paced_ms);
    const double waves =
        ceil((double)typical->cell_count / count_max(1, assumed->settings->pace.cells_at_once));
    const double turns = (double)typical->touched_hosts / count_max(1, typical->cell_count);
    const double wave_ms = rate > 0 ? climb_ms(assumed, rate) + turns * MS_PER_SECOND / rate : 0;
    const double bad_paced_ms = fmax(paced_ms, waves * wave_ms);
    return steady_ms + llround(fmax(rest_ms * day_slowness(assumed, BAD_LUCK) + paced_ms,
                                    rest_ms + bad_paced_ms));
}

/* Hosts at rest change only when the model says so, and it does not; so the sweep can be slow,
 * unless a decision waits for it. */
static struct engine_settings lighten(const struct forecast_model *assumed) {
    struct engine_settings settings = *assumed->settings;
    struct pace_settings *pace = &settings.pace;
    const int64_t host_ms = assumed->model.warmup.median_ms + assumed->model.restart.median_ms;
    const int64_t timeout_ms =
        ms_min(pace->stall_ms, ms_min(settings.drain.timeout_ms, settings.warmup.timeout_ms));
    const int64_t stage_ms = ms_min(pace->soak_ms, ms_max(host_ms, pace->soak_ms / LOOKS_A_SOAK));
    pace->poll_ms =
        ms_max(pace->poll_ms, ms_min(stage_ms / (4 * LOOKS_A_SOAK), timeout_ms / LOOKS_A_SOAK));
    const struct fleet *fleet = assumed->setup->fleet;
    const double at_work =
        fleet->host_count * fmin(1, (double)pace->cells_at_once / fleet->cell_count);
    const double looks =
        fmin(LOOKS_A_SOAK * LOOKS_A_SOAK, fleet->cell_count > LOOKS_A_SOAK ? at_work : INFINITY);
    const double each_soak = looks * (double)MS_PER_SECOND / (double)ms_max(1, pace->soak_ms);
    pace->hurried_sweep_looks_per_second =
        fmax(pace->hurried_sweep_looks_per_second, pace->sweep_looks_per_second);
    pace->sweep_looks_per_second = fmin(pace->sweep_looks_per_second, each_soak);
    return settings;
}

bool forecast_is_within(const struct forecast *forecast, int64_t limit_ms) {
    return is_done(&forecast->typical.result) && forecast->p95_ms <= limit_ms;
}

static uint64_t own_part(const struct forecast_model *assumed, uint64_t events) {
    const uint32_t hosts = assumed->setup->fleet->host_count;
    return events * hosts / count_max(hosts, assumed->site_hosts);
}

void forecast_make(struct forecast_model *assumed, int64_t start_ms, bool is_brief,
                   struct forecast *forecast) {
    const uint64_t events =
        own_part(assumed, is_brief ? EVENTS_IN_BRIEF_TRIALS : EVENTS_IN_ALL_TRIALS);
    const struct engine_settings settings = lighten(assumed);
    struct run_setup setup = *assumed->setup;
    const struct sim_config config = {.settings = &settings,
                                      .setup = &setup,
                                      .start_ms = start_ms,
                                      .limit_ms = FORECAST_MODEL_SPAN_MS,
                                      .event_limit = EVENTS_A_RUN + (uint64_t)EVENTS_A_HOST *
                                                                        setup.fleet->host_count,
                                      .is_called_off = &assumed->is_called_off,
                                      .skims_waits = true};
    setup.seed = 0;
    find_typical(assumed, config, events, forecast);

    /* How late it could end is of use only if no deadline cuts it short. */
    setup.finish_by_ms = 0;
    const struct forecast_trial *typical = &forecast->typical;
    int64_t late_ms = 0;
    if (typical->result.events * VARIED_TRIALS <= events) {
        late_ms = longest_varied_ms(assumed, config, typical);
    } else if (typical->result.events <=
               (is_brief ? events : own_part(assumed, EVENTS_IN_A_BAD_DAY))) {
        late_ms = time_day_ms(assumed, config, typical, BAD_LUCK);
        if (late_ms > 0 && assumed->unknowns.may_be_crushed)
            late_ms = ms_max(late_ms, time_day_ms(assumed, config, typical, CRUSHING_LUCK));
    }
    if (late_ms == 0) late_ms = reckon_bad_day_ms(assumed, typical);
    forecast->p95_ms = ms_max(forecast->p95_ms, late_ms);
}
