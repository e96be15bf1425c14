#include "live/reads/start_times.h"

#include <stdlib.h>
#include <uv.h>

#include "live/clock.h"
#include "live/reads/observer_parts.h"
#include "observe/reading.h"

enum { IN_FLIGHT_MAX = 32, SOURCES_MAX = 2 };

/* September 2001, when epoch seconds reached ten digits. Less is a counter or a process id. */
#define EARLIEST_START_MS INT64_C(1000000000000)
#define CLOCK_SKEW_MAX_MS (24 * MS_PER_HOUR)

/* One source, read from each host that is still unknown. */
struct round {
    const struct adapter_context *around;
    const struct reading *source;
    int64_t *started_ms;
    struct problem *problem;
    uint32_t in_flight;
};

struct question {
    struct round *round;
    host_id host;
    struct scope scope;
};

/* An RFC 3339 time, or an epoch time in seconds, or in their thousandths down to nanoseconds. */
static bool parse_start(struct span value, int64_t *started_ms, struct problem *problem) {
    static const double ms_per_unit[] = {1e3, 1, 1e-3, 1e-6};
    double latest_ms = (double)(clock_wall_ms() + CLOCK_SKEW_MAX_MS);
    double number = 0;
    struct excerpt text = excerpt_of(value);
    struct error unused;
    int64_t time_ms = 0;
    if (!span_number(value, &number) && time_parse(text.text, &time_ms, &unused) == 0)
        number = (double)time_ms;
    for (size_t i = 0; i < COUNT_OF(ms_per_unit); i++) {
        double ms = number * ms_per_unit[i];
        if (!(ms >= (double)EARLIEST_START_MS && ms <= latest_ms)) continue;
        *started_ms = (int64_t)ms;
        return true;
    }
    return problem_set(problem, "'%s' is not a time in the past", text.text);
}

static bool read_start(const struct question *question, const struct reply *reply,
                       struct problem *problem) {
    if (reply->kind != REPLY_OK) return problem_set(problem, "%s", reply->problem);
    const struct round *round = question->round;
    struct reply_page document = document_open(reply->body, reply->length);
    struct filled_reading filled = {0};
    struct span value;
    bool is_known =
        observer_fill_reading(round->source, NULL, &question->scope, &filled, problem) &&
        reading_text(&filled.reading, &document, &value, problem) &&
        parse_start(value, &round->started_ms[question->host], problem);
    arena_free(&filled.arena);
    document_close(&document);
    return is_known;
}

static void on_reply(void *context, const struct reply *reply) {
    struct question *question = context;
    struct problem problem;
    if (!read_start(question, reply, &problem))
        problem_set(question->round->problem, "%s: %s", question->scope.host->name, problem.text);
    question->round->in_flight--;
    free(question);
}

static void run_round(struct round *round, const bool *asked) {
    const struct adapter_context *around = round->around;
    for (host_id id = 0; id < around->fleet->host_count; id++) {
        if (!asked[id] || round->started_ms[id] != START_UNKNOWN) continue;
        while (round->in_flight == IN_FLIGHT_MAX) uv_run(around->loop, UV_RUN_ONCE);
        struct question *question = memory_new(1, sizeof *question);
        *question = (struct question){
            round, id, {around->vars, around->fleet, .host = &around->fleet->hosts[id]}};
        round->in_flight++;
        around->caller->start(around->caller, &round->source->call, &question->scope, on_reply,
                              question);
    }
    while (round->in_flight > 0) uv_run(around->loop, UV_RUN_ONCE);
}

/* The page that the process itself serves, or NULL. A separate exporter's would give that
 * exporter's start. */
static const struct call *own_metrics_page(const struct headroom_plan *headroom) {
    for (size_t i = 0; headroom && i < RESOURCE_COUNT; i++) {
        const struct reading *used = headroom->resources[i].used;
        if (used && used->metric && !text_starts_with(used->metric, "node_") &&
            !text_starts_with(used->metric, "namedprocess_"))
            return &used->call;
    }
    for (size_t i = 0; headroom && i < headroom->exporters.count; i++) {
        const struct exporter_plan *exporter = &headroom->exporters.items[i];
        if (exporter->preset != EXPORTER_NODE && exporter->preset != EXPORTER_PROCESS)
            return &exporter->call;
    }
    return NULL;
}

static size_t list_sources(const struct plan *plan, struct reading sources[SOURCES_MAX]) {
    size_t count = 0;
    if (plan->started) {
        sources[count++] = *plan->started;
        return count;
    }
    if (call_is_given(&plan->identity.reading.call)) sources[count++] = plan->identity.reading;
    const struct call *page = own_metrics_page(plan->headroom);
    if (page)
        sources[count++] = (struct reading){.call = *page, .metric = "process_start_time_seconds"};
    return count;
}

int start_times_read(const struct plan *plan, const struct adapter_context *around,
                     const bool *asked, int64_t *started_ms, struct problem *problem,
                     struct error *err) {
    struct reading sources[SOURCES_MAX];
    size_t count = list_sources(plan, sources);
    if (count == 0)
        return error_at(err, plan->place,
                        "add a reading such as started: {http: URL, metric: "
                        "process_start_time_seconds}",
                        "the plan has no way to tell when a host started");
    for (size_t i = 0; i < count; i++) {
        struct round round = {.around = around, .source = &sources[i], .problem = problem};
        round.started_ms = started_ms;
        run_round(&round, asked);
    }
    return 0;
}
