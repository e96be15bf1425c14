#include "report/history.h"

#include <stdlib.h>

#include "report/standing.h"

const char *const measure_names[] = {"serving",          "floor",    "admissions_per_minute",
                                     "share_percent",    "strain",   "threads_free_percent",
                                     "fds_free_percent", "finished", "forecast_finished",
                                     "error_percent",    NULL};
const char *const moment_kind_names[] = {"run",  "operator", "pace", "slowdown",
                                         "host", "trouble",  "step", NULL};

_Static_assert(COUNT_OF(measure_names) == MEASURE_COUNT + 1, "a name for each measure");
_Static_assert(COUNT_OF(moment_kind_names) == MOMENT_KIND_COUNT + 1, "a name for each kind");

struct history *history_new(void) {
    return memory_new(1, sizeof(struct history));
}

/* Frees words. */
static void add_moment(struct history *history, int64_t time_ms, enum moment_kind kind,
                       struct text *words) {
    history->moments = memory_grow(history->moments, &history->moment_capacity,
                                   history->moment_count + 1, sizeof *history->moments);
    history->moments[history->moment_count++] =
        (struct moment){time_ms, kind, arena_text(&history->arena, text_string(words))};
    history->of_kind[kind]++;
    text_free(words);
}

static void measure(struct history *history, enum measure which, double value) {
    series_add(&history->measures[which], progress_elapsed_ms(&history->progress, 0), value);
}

/* Waits until time moves on, so that the samples of one moment are summed together. */
static void measure_fleet(struct history *history) {
    if (!history->has_unmeasured_sample) return;
    history->has_unmeasured_sample = false;
    struct standing standing = standing_of(&history->progress);
    measure(history, MEASURE_SERVING, standing.serving);
    measure(history, MEASURE_FLOOR, standing.floor);
    measure(history, MEASURE_RATE, standing.rate * 60);
    measure(history, MEASURE_SHARE, standing.least_share_percent);
    measure(history, MEASURE_STRAIN, standing.worst_strain);
    measure(history, MEASURE_ERRORS, standing.worst_error_percent);
    measure(history, MEASURE_THREADS_FREE, standing.least_free_percent[RESOURCE_THREADS]);
    measure(history, MEASURE_FDS_FREE, standing.least_free_percent[RESOURCE_FDS]);
}

static void add_controller(struct history *history, const struct journal_controller *controller,
                           bool is_first) {
    struct text words = {0};
    phrase_controller(&words, history->progress.header, controller, is_first);
    add_moment(history, controller->time_ms, MOMENT_OPERATOR, &words);
}

static void on_started(void *context, const struct journal_header *header) {
    struct history *history = context;
    const struct fleet *fleet = header->setup.fleet;
    progress_visitor(&history->progress).started(&history->progress, header);
    history->hosts = memory_new(fleet->host_count, sizeof *history->hosts);
    if (fleet->cell_count > 1 && fleet->cell_count <= HISTORY_CELL_SERIES_MAX) {
        history->cell_serving = memory_new(fleet->cell_count, sizeof *history->cell_serving);
    }
    add_controller(history, &header->controller, true);
    measure(history, MEASURE_FINISHED, 0);
}

static void on_resumed(void *context, const struct journal_controller *controller) {
    struct history *history = context;
    measure_fleet(history);
    if (!history->progress.has_ended) {
        struct text words = {0};
        text_add(&words, "the controller's last record before it stopped without ending the run");
        add_moment(history, history->progress.last_ms, MOMENT_RUN, &words);
    }
    progress_visitor(&history->progress).resumed(&history->progress, controller);
    add_controller(history, controller, false);
}

static void on_forecast(void *context, const struct journal_forecast *forecast) {
    struct history *history = context;
    struct text words = {0};
    progress_visitor(&history->progress).forecast(&history->progress, forecast);
    phrase_forecast(&words, forecast);
    add_moment(history, forecast->time_ms, MOMENT_RUN, &words);
}

static void follow_host(struct history *history, const struct fact *fact) {
    struct host_history *host = &history->hosts[fact->host];
    host->re_ejections += fact->kind == FACT_RE_EJECTION;
    if (fact->kind == FACT_EVIDENCE && fact->reason && !host->evidence) {
        host->evidence = arena_text(&history->arena, fact->reason);
    }
    if (fact->kind == FACT_OUTCOME && fact->change.kind == CHANGE_HOOK &&
        fact->change.hook == HOOK_HOST_FAILED && fact->reason && *fact->reason) {
        host->hook_output = arena_text(&history->arena, fact->reason);
    }
    if (fact->kind != FACT_TRANSITION) return;
    enum host_state to = fact->transition.to;
    if (host->began_ms == 0 && host_state_is_in_flight(to)) host->began_ms = fact->time_ms;
    if (to == HOST_RESTARTING) host->restarted_ms = fact->time_ms;
    if (to == HOST_WARM) host->warm_ms = fact->time_ms;
    host->ended_ms = to >= HOST_DONE ? fact->time_ms : 0;
    measure(history, MEASURE_FINISHED, progress_finished(&history->progress));
}

static void add_fact(struct history *history, const struct fact *fact) {
    const struct journal_header *header = history->progress.header;
    enum weight weight = fact_weight(fact);
    enum moment_kind kind = fact->kind == FACT_ACT      ? MOMENT_OPERATOR
                            : weight == WEIGHT_PACE     ? MOMENT_PACE
                            : weight == WEIGHT_SLOWDOWN ? MOMENT_SLOWDOWN
                            : weight == WEIGHT_TROUBLE  ? MOMENT_TROUBLE
                            : weight == WEIGHT_ROUTINE  ? MOMENT_STEP
                            : fact->host != NO_HOST     ? MOMENT_HOST
                                                        : MOMENT_RUN;
    if (weight == WEIGHT_NONE || fact_goes_without_saying(header, fact)) return;
    if (kind == MOMENT_STEP && history->of_kind[kind] > HISTORY_STEPS_MAX) return;
    struct text words = {0};
    phrase_fact(&words, header, fact);
    add_moment(history, fact->time_ms, kind, &words);
}

static void on_fact(void *context, const struct fact *fact) {
    struct history *history = context;
    struct progress *progress = &history->progress;
    if (fact->time_ms > progress->last_ms) {
        measure_fleet(history);
        history->waited_ms[progress->waiting] += fact->time_ms - progress->last_ms;
    }
    progress_visitor(progress).fact(progress, fact);
    if (fact->host != NO_HOST) follow_host(history, fact);
    if (fact->kind == FACT_SAMPLE) {
        history->has_unmeasured_sample = true;
        if (history->cell_serving) {
            series_add(&history->cell_serving[fact->cell], progress_elapsed_ms(progress, 0),
                       fact->sample.serving);
        }
    }
    add_fact(history, fact);
}

struct journal_visitor history_visitor(struct history *history) {
    return (struct journal_visitor){history, on_started, on_resumed, on_forecast, on_fact};
}

static void drop_steps(struct history *history) {
    size_t kept = 0;
    for (size_t index = 0; index < history->moment_count; index++) {
        if (history->moments[index].kind != MOMENT_STEP)
            history->moments[kept++] = history->moments[index];
    }
    history->moment_count = kept;
}

void history_complete(struct history *history) {
    const struct progress *progress = &history->progress;
    measure_fleet(history);
    if (history->of_kind[MOMENT_STEP] > HISTORY_STEPS_MAX) drop_steps(history);
    history->measures[MEASURE_FORECAST] = (struct series){0};
    for (size_t step = 0; progress->forecast_steps > 1 && step < progress->forecast_steps; step++) {
        double along = (double)step / (double)(progress->forecast_steps - 1);
        series_add(&history->measures[MEASURE_FORECAST],
                   (int64_t)(along * (double)progress->forecast_p50_ms),
                   (double)progress->forecast_curve[step] * progress_total(progress));
    }
}

void history_free(struct history *history) {
    if (!history) return;
    progress_free(&history->progress);
    free(history->hosts);
    free(history->moments);
    free(history->cell_serving);
    arena_free(&history->arena);
    free(history);
}
