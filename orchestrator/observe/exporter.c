#include "observe/exporter.h"

#include <math.h>
#include <string.h>

#include "base/escape.h"
#include "observe/metric.h"

struct source {
    struct span page;
    const char *labels; /* Follows each metric's name. */
};

struct figure {
    const char *name;
    double value;
};

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Takes the first of the names that the page has. Failing that, the gauge becomes unknown. */
static bool take(struct source source, const char *const *names, struct gauge *gauge,
                 struct figure *figure) {
    struct problem problem;
    struct span value;
    enum metric_result result = METRIC_ABSENT;
    for (size_t i = 0; names[i] && result == METRIC_ABSENT; i++) {
        struct text selector = {0};
        text_add_format(&selector, "%s%s", names[i], source.labels);
        figure->name = names[i];
        result = metric_find(source.page, text_string(&selector), &value, &problem);
        text_free(&selector);
    }
    if (result == METRIC_FOUND && limit_parse(value, &figure->value)) return true;
    if (result == METRIC_FOUND)
        problem_set(&problem, "%s is `%s`", figure->name, excerpt_of(value).text);
    if (result == METRIC_ABSENT && names[1])
        problem_set(&problem, "the reply has no metric %s, nor %s", names[0], names[1]);
    gauge_fail(gauge, problem.text);
    return false;
}

/* Go ends a program that goes over this, so one that has more has raised it. */
void exporter_note_runtime(const char *metric, double threads, struct gauge *gauge) {
    enum { GO_THREADS_MAX = 10000 };
    struct span selector = span_of(metric);
    if (!span_is(span_cut(&selector, '{'), "go_threads") || threads > GO_THREADS_MAX) return;
    gauge->default_name = "Go's limit on threads";
    gauge->default_size = GO_THREADS_MAX;
}

static void read_library(struct source source, const char *const *thread_names,
                         struct gauge gauges[RESOURCE_COUNT]) {
    struct gauge *threads = &gauges[RESOURCE_THREADS];
    struct gauge *fds = &gauges[RESOURCE_FDS];
    struct figure figure;
    /* Many libraries count no threads, which matters only if no other source does. */
    struct gauge optional = {0};
    if (take(source, thread_names, &optional, &figure))
        gauge_use(threads, USE_FROM_EXPORTER, figure.value);
    if (take(source, NAMES("go_threads"), &optional, &figure))
        exporter_note_runtime(figure.name, figure.value, threads);
    if (take(source, NAMES("process_open_fds", "process_files_open_files"), fds, &figure))
        gauge_use(fds, USE_FROM_EXPORTER, figure.value);
    if (take(source, NAMES("process_max_fds", "process_files_max_files"), fds, &figure))
        gauge_cap(fds, figure.name, figure.value);
}

static void read_group(struct source source, struct gauge gauges[RESOURCE_COUNT]) {
    struct gauge *threads = &gauges[RESOURCE_THREADS];
    struct gauge *fds = &gauges[RESOURCE_FDS];
    struct figure figure;
    for (size_t resource = 0; resource < RESOURCE_COUNT; resource++)
        if (take(source, NAMES("namedprocess_namegroup_num_procs"), &gauges[resource], &figure) &&
            figure.value == 0)
            gauge_fail(&gauges[resource], "process-exporter's group has no live process");
    if (take(source, NAMES("namedprocess_namegroup_num_threads"), threads, &figure))
        gauge_use(threads, USE_FROM_EXPORTER, figure.value);
    struct figure ratio;
    if (!take(source, NAMES("namedprocess_namegroup_open_filedesc"), fds, &figure) ||
        !take(source, NAMES("namedprocess_namegroup_worst_fd_ratio"), fds, &ratio))
        return;
    gauge_use(fds, USE_FROM_EXPORTER, figure.value);
    /* Exact for one process. For several it keeps the fullest one's share of its limit. */
    gauge_cap(fds, "RLIMIT_NOFILE", ratio.value > 0 ? round(figure.value / ratio.value) : 0);
}

static void read_machine_limit(struct source source, const char *use_metric,
                               const char *limit_metric, const char *name, struct gauge *gauge) {
    struct figure use;
    struct figure limit;
    if (!take(source, NAMES(use_metric), gauge, &use) ||
        !take(source, NAMES(limit_metric), gauge, &limit))
        return;
    gauge_use(gauge, USE_OF_MACHINE, use.value);
    const char *machine = gauge->machine;
    uint64_t pool =
        machine ? (hash_bytes(machine, strlen(machine)) ^ hash_bytes(name, strlen(name))) | 1U : 0;
    gauge_limit(gauge, name, limit.value, use.value, pool);
}

static void read_machine(struct source source, struct gauge gauges[RESOURCE_COUNT]) {
    struct gauge *threads = &gauges[RESOURCE_THREADS];
    struct span value;
    struct problem problem;
    if (metric_find(source.page, "node_processes_threads", &value, &problem) == METRIC_ABSENT)
        gauge_fail(threads, "the reply has no metric node_processes_threads; start node_exporter "
                            "with --collector.processes");
    read_machine_limit(source, "node_processes_threads", "node_processes_max_threads",
                       "kernel.threads-max", threads);
    read_machine_limit(source, "node_processes_threads", "node_processes_max_processes",
                       "kernel.pid_max", threads);
    read_machine_limit(source, "node_filefd_allocated", "node_filefd_maximum", "fs.file-max",
                       &gauges[RESOURCE_FDS]);
}

void exporter_read(enum exporter_preset preset, const char *group, struct span page,
                   struct gauge gauges[RESOURCE_COUNT]) {
    struct text labels = {0};
    if (group) {
        text_add(&labels, "{groupname=\"");
        escape_add(&labels, ESCAPE_PROMETHEUS, group);
        text_add(&labels, "\"}");
    }
    struct source source = {page, text_string(&labels)};
    switch (preset) {
    case EXPORTER_CLIENT:
        read_library(source, NAMES("process_threads", "go_threads", "process_num_threads"), gauges);
        break;
    case EXPORTER_JVM:
        read_library(source, NAMES("jvm_threads_current", "jvm_threads_live_threads"), gauges);
        break;
    case EXPORTER_PROCESS: read_group(source, gauges); break;
    case EXPORTER_NODE: read_machine(source, gauges); break;
    }
    text_free(&labels);
}
