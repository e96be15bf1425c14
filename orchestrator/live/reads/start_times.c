#include "live/reads/start_times.h"

#include <stdlib.h>

#include "live/clock.h"
#include "live/reads/poll_hosts.h"
#include "observe/reading.h"
#include "observe/start_time.h"

enum { SOURCES_MAX = 2 };

#define CLOCK_SKEW_MAX_MS (24 * MS_PER_HOUR)

struct round {
    const struct fleet *fleet;
    int64_t *started_ms;
    struct problem *problem;
};

static bool parse_start(struct span value, int64_t *started_ms, struct problem *problem) {
    double time_ms = 0;
    if (!start_time_parse(value, &time_ms) ||
        time_ms > (double)(clock_wall_ms() + CLOCK_SKEW_MAX_MS))
        return problem_set(problem, "'%s' is not a time in the past", excerpt_of(value).text);
    *started_ms = (int64_t)time_ms;
    return true;
}

static void take_start(void *context, host_id host, const struct answer *answer) {
    const struct round *round = context;
    struct problem problem;
    struct span value;
    if (answer->document &&
        reading_text(&answer->filled->reading, answer->document, &value, &problem) &&
        parse_start(value, &round->started_ms[host], &problem))
        return;
    problem_set(round->problem, "%s: %s", round->fleet->hosts[host].name,
                answer->document ? problem.text : answer->problem);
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
    struct round round = {around->fleet, .problem = problem};
    round.started_ms = started_ms;
    bool *unknown = memory_new(around->fleet->host_count, sizeof *unknown);
    for (size_t i = 0; i < count; i++) {
        for (host_id id = 0; id < around->fleet->host_count; id++)
            unknown[id] = asked[id] && started_ms[id] == START_UNKNOWN;
        poll_hosts(&(struct host_poll){&sources[i], NULL, unknown, take_start, &round}, around);
    }
    free(unknown);
    return 0;
}
