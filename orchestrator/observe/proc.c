#include "observe/proc.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/name_table.h"
#include "capacity/peer_cost.h"
#include "observe/proc_family.h"

enum {
    STAT_STATE = 3, /* Fields of /proc/PID/stat, counted from 1 as proc(5) does. */
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    TICKS_PER_SECOND = 100,
    MAPS_PER_THREAD = 2, /* A stack and its guard. */
    GUARD_BYTES = 4096,
    UNLIMITED_STACK_BYTES = 2 << 20, /* What glibc gives a thread when RLIMIT_STACK is unlimited. */
    ASSUMED_OTHER_MAPS = 2000,
};

#define FIRST_PID_NAMESPACE "pid:[4026531836]"

struct service {
    struct span report;
    struct family family;
    double threads;   /* Of all its processes. */
    uint64_t machine; /* Tells this boot from every other. */
    struct amount min_free;
};

bool proc_parse_stat(struct span text, struct proc_stat *stat) {
    const char *name_end = text.length > 0 ? memrchr(text.bytes, ')', text.length) : NULL;
    if (!name_end) return false;
    struct span rest = span_between(name_end + 1, text.bytes + text.length);
    struct span word;
    bool has_threads = false;
    *stat = (struct proc_stat){0};
    for (int field = STAT_STATE; span_next_word(&rest, &word); field++) {
        double ticks = 0;
        if (field == STAT_STATE) stat->state = word.bytes[0];
        if ((field == STAT_USER_TIME || field == STAT_SYSTEM_TIME) && span_number(word, &ticks))
            stat->cpu_seconds += ticks / TICKS_PER_SECOND;
        if (field == STAT_THREADS) has_threads = span_number(word, &stat->threads);
        if (field == STAT_START_TIME && span_number(word, &ticks))
            stat->start_seconds = ticks / TICKS_PER_SECOND;
    }
    return has_threads;
}

static bool next_figure(struct span *rest, double *value) {
    struct span word;
    return span_next_word(rest, &word) && limit_parse(word, value);
}

bool proc_parse_field(struct span text, const char *label, double *value) {
    struct span line;
    while (span_next_line(&text, &line))
        if (span_skip(&line, label)) return next_figure(&line, value);
    return false;
}

/* Whether the report has the heading. The body runs up to the next one. */
static bool find_section(struct span report, const char *path, struct span *body) {
    enum { HEADING_BYTES_LEAST = 17 };
    char heading[96];
    text_format(heading, sizeof heading, "==> ./%s <==\n", path);
    const char *end = report.bytes + report.length;
    const char *start = memmem(report.bytes, report.length, heading, strlen(heading));
    *body = span_between(start ? start + strlen(heading) : end, end);
    struct span rest = *body;
    struct span line;
    while (span_next_line(&rest, &line)) {
        const char *line_start = line.bytes;
        if (line.length >= HEADING_BYTES_LEAST && span_skip(&line, "==> ./") &&
            memcmp(line.bytes + line.length - strlen(" <=="), " <==", strlen(" <==")) == 0) {
            *body = span_between(body->bytes, line_start);
            break;
        }
    }
    return start != NULL;
}

static struct span section(struct span report, const char *path) {
    struct span body;
    find_section(report, path, &body);
    return body;
}

static bool expect(bool is_read, struct gauge *gauge, const char *what) {
    struct problem problem;
    if (is_read) return true;
    problem_set(&problem, "cannot read %s", what);
    gauge_fail(gauge, problem.text);
    return false;
}

static bool read_setting(const struct service *service, const char *path, struct gauge *gauge,
                         double *value) {
    struct span body = section(service->report, path + 1);
    return expect(next_figure(&body, value), gauge, path);
}

static bool expect_rlimit(double soft, struct gauge *gauge) {
    return expect(!isnan(soft), gauge, "the process's limits");
}

static uint64_t pool_of(const struct service *service, const char *name, struct span scope) {
    return (service->machine ^ hash_bytes(name, strlen(name)) ^
            hash_bytes(scope.bytes, scope.length)) |
           1U;
}

static bool read_all_tasks(const struct service *service, struct gauge *gauge, double *tasks) {
    struct span load = section(service->report, "proc/loadavg");
    (void)span_cut(&load, '/');
    return expect(next_figure(&load, tasks) && isfinite(*tasks), gauge, "/proc/loadavg");
}

/* A limit of 0 is how a helper is shut in a sandbox. It is meant to get nothing. */
static bool is_sandbox(const struct service *service, const struct process *process, double limit) {
    return limit == 0 && process != service->family.processes;
}

/* Whom the reader takes for whom. Without the file the kernel has no user namespaces. */
struct uid_map {
    bool shows_real_root;
    bool is_first_namespace;
};

static struct uid_map read_uid_map(const struct service *service) {
    struct span line = section(service->report, "proc/self/uid_map");
    double inside = 0, outside = 0, count = 0;
    if (!next_figure(&line, &inside) || !next_figure(&line, &outside) ||
        !next_figure(&line, &count))
        return (struct uid_map){true, true};
    return (struct uid_map){inside == 0 && outside == 0, count == UINT32_MAX};
}

/* The machine's own /proc, mounted into a container, shows the kernel's threads. */
static bool sees_only_a_container(const struct service *service) {
    struct span namespace = span_trimmed(section(service->report, "relight/reader"));
    return namespace.length > 0 && !span_is(namespace, FIRST_PID_NAMESPACE) &&
           !span_is(span_trimmed(section(service->report, "proc/2/comm")), "kthreadd");
}

struct thread_count {
    double of_user;
    double of_everyone;
};

static struct thread_count count_threads(struct span statuses, double uid) {
    struct thread_count count = {0};
    double owner = NAN;
    for (struct span line; span_next_line(&statuses, &line);) {
        double threads = 0;
        (void)span_cut(&line, ':');
        if (span_skip(&line, "Uid:") && !next_figure(&line, &owner)) owner = NAN;
        if (!span_skip(&line, "Threads:") || !next_figure(&line, &threads) || isinf(threads))
            continue;
        count.of_everyone += threads;
        if (owner == uid) count.of_user += threads;
    }
    return count;
}

static bool is_short(const struct service *service, double limit, double taken) {
    const struct resource_use use = {VERDICT_PASS, .room = limit - taken, .limit = limit};
    return resource_is_short(&use, service->min_free);
}

/* The limit counts the user's threads in other containers too. At worst all unseen ones are. */
static void limit_by_user(const struct service *service, const struct process *process,
                          struct gauge *gauge) {
    const double limit = process->max_user_threads;
    const struct uid_map map = read_uid_map(service);
    if (process->uid == 0 && map.shows_real_root) return; /* The kernel exempts root. */
    struct thread_count count =
        count_threads(section(service->report, "relight/users"), process->uid);
    if (!expect(count.of_everyone > 0, gauge, "the threads of the process's user")) return;
    const double seen = fmax(count.of_user, process->threads);
    double unseen = 0;
    if (isfinite(limit) && !is_short(service, limit, seen) && map.is_first_namespace &&
        sees_only_a_container(service) && read_all_tasks(service, gauge, &unseen))
        unseen = fmax(unseen - count.of_everyone, 0);
    char name[64];
    text_format(name, sizeof name, "RLIMIT_NPROC of uid %.0f", process->uid);
    const uint64_t pool = pool_of(service, name, section(service->report, "relight/namespaces"));
    if (unseen > 0) {
        text_format(name, sizeof name, "RLIMIT_NPROC of uid %.0f (estimated)", process->uid);
        expect(!is_short(service, limit, seen + unseen), gauge,
               "the use of RLIMIT_NPROC inside a container, since the user may have threads "
               "outside it; read from its machine");
    }
    gauge_limit(gauge, name, limit, seen + unseen, pool);
}

/* Workers share a user and a limit, and come one after another. */
static void limit_by_users(const struct service *service, struct gauge *gauge) {
    const struct process *last = NULL;
    for (size_t i = 0; i < service->family.count; i++) {
        const struct process *process = &service->family.processes[i];
        if (!expect_rlimit(process->max_user_threads, gauge) ||
            !expect(!isnan(process->uid), gauge, "the process's status"))
            return;
        if (is_sandbox(service, process, process->max_user_threads)) continue;
        if (last && last->uid == process->uid &&
            last->max_user_threads <= process->max_user_threads)
            continue;
        limit_by_user(service, process, gauge);
        last = process;
    }
}

static void limit_by_cgroups(const struct service *service, struct gauge *gauge) {
    struct span levels = section(service->report, "relight/pids");
    struct span line;
    while (span_next_line(&levels, &line)) {
        struct span max_word;
        struct span current_word;
        if (!span_next_word(&line, &max_word) || !span_next_word(&line, &current_word)) continue;
        struct span path = span_trimmed(line);
        char name[sizeof gauge->tightest.name];
        text_format(name, sizeof name, "pids.max of %.*s", (int)path.length, path.bytes);
        double max = 0;
        double current = 0;
        if (expect(limit_parse(max_word, &max) && limit_parse(current_word, &current) &&
                       isfinite(current),
                   gauge, name))
            gauge_limit(gauge, name, max, current,
                        pool_of(service, name, section(service->report, "relight/namespaces")));
    }
}

static void limit_by_machine(const struct service *service, struct gauge *gauge) {
    static const char *const settings[][2] = {
        {"/proc/sys/kernel/threads-max", "kernel.threads-max"},
        {"/proc/sys/kernel/pid_max", "kernel.pid_max"}};
    double tasks = 0;
    if (!read_all_tasks(service, gauge, &tasks)) return;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        double limit = 0;
        if (read_setting(service, settings[i][0], gauge, &limit))
            gauge_limit(gauge, settings[i][1], limit, tasks,
                        pool_of(service, settings[i][1], span_of("")));
    }
}

/* A limit that each process has to itself, and one process's use of it. */
struct own_limit {
    const struct process *process; /* NULL: none yet. */
    const char *name;
    double size;
    double taken;
};

/* A master may have less room than a busy worker, and yet be the one with plenty. So min_free's
 * own measure tells which is the fuller. */
static void keep_fuller(const struct service *service, struct own_limit *fullest,
                        struct own_limit other) {
    const bool is_fuller = service->min_free.is_percent
                               ? other.taken / other.size > fullest->taken / fullest->size
                               : other.size - other.taken < fullest->size - fullest->taken;
    if (!fullest->process || is_fuller) *fullest = other;
}

static void limit_by_process(const struct service *service, struct own_limit limit,
                             struct gauge *gauge) {
    char name[sizeof gauge->tightest.name];
    if (!limit.process) return;
    if (limit.process == service->family.processes) {
        text_format(name, sizeof name, "%s", limit.name);
    } else {
        text_format(name, sizeof name, "%s of %.*s[%.*s]", limit.name,
                    SPAN_SHOWN(limit.process->name), SPAN_SHOWN(limit.process->pid));
    }
    gauge_limit(gauge, name, limit.size, limit.taken, 0);
}

/* For a limit on something else that threads consume, restated in threads. */
static struct own_limit in_threads(const struct process *process, const char *name, double spare,
                                   double cost_of_thread) {
    const double room = floor(fmax(spare, 0) / cost_of_thread);
    return (struct own_limit){process, name, process->threads + room, process->threads};
}

static void limit_by_maps(const struct service *service, struct gauge *gauge) {
    struct own_limit fullest = {0};
    double limit = 0;
    if (!read_setting(service, "/proc/sys/vm/max_map_count", gauge, &limit)) return;
    for (size_t i = 0; i < service->family.count; i++) {
        const struct process *process = &service->family.processes[i];
        const bool is_counted = process->maps > 0; /* Only its owner may count them. */
        const double maps =
            is_counted ? process->maps : MAPS_PER_THREAD * process->threads + ASSUMED_OTHER_MAPS;
        const char *name = is_counted ? "vm.max_map_count" : "vm.max_map_count (estimated)";
        keep_fuller(service, &fullest, in_threads(process, name, limit - maps, MAPS_PER_THREAD));
    }
    limit_by_process(service, fullest, gauge);
}

static void limit_by_address_space(const struct service *service, struct gauge *gauge) {
    struct own_limit fullest = {0};
    for (size_t i = 0; i < service->family.count; i++) {
        const struct process *process = &service->family.processes[i];
        const double stack = process->max_stack_bytes;
        if (!expect_rlimit(process->max_size_bytes, gauge) || isinf(process->max_size_bytes) ||
            !expect_rlimit(stack, gauge) ||
            !expect(!isnan(process->size_kb), gauge, "the process's size"))
            continue;
        keep_fuller(service, &fullest,
                    in_threads(process, "RLIMIT_AS",
                               process->max_size_bytes - 1024 * process->size_kb,
                               (isinf(stack) ? UNLIMITED_STACK_BYTES : stack) + GUARD_BYTES));
    }
    limit_by_process(service, fullest, gauge);
}

static void read_threads(const struct service *service, struct gauge *gauge) {
    gauge_use(gauge, USE_FROM_KERNEL, service->threads);
    limit_by_users(service, gauge);
    limit_by_cgroups(service, gauge);
    limit_by_machine(service, gauge);
    limit_by_maps(service, gauge);
    limit_by_address_space(service, gauge);
}

static void read_fds(const struct service *service, struct gauge *gauge) {
    struct own_limit fullest = {0};
    for (size_t i = 0; i < service->family.count; i++) {
        const struct process *process = &service->family.processes[i];
        if (!expect(i == 0 ? process->fds > 0 : process->fds >= 0, gauge,
                    "the process's fd folder; read it as its owner, or set headroom.proc.sudo") ||
            !expect_rlimit(process->max_fds, gauge))
            return;
        if (is_sandbox(service, process, process->max_fds)) continue;
        keep_fuller(service, &fullest,
                    (struct own_limit){process, "RLIMIT_NOFILE", process->max_fds, process->fds});
    }
    gauge_use(gauge, USE_FROM_KERNEL, fullest.taken);
    limit_by_process(service, fullest, gauge);
    struct span files = section(service->report, "proc/sys/fs/file-nr");
    double allocated = 0;
    double unused = 0;
    double limit = 0;
    if (expect(next_figure(&files, &allocated) && next_figure(&files, &unused) &&
                   next_figure(&files, &limit) && isfinite(allocated),
               gauge, "/proc/sys/fs/file-nr"))
        gauge_limit(gauge, "fs.file-max", limit, allocated,
                    pool_of(service, "fs.file-max", span_of("")));
}

/* A quota at any level throttles the process, so the level throttled most speaks for it. */
static void read_throttling(struct span stats, struct cpu_counters *cpu) {
    double periods = 0;
    struct span line;
    while (span_next_line(&stats, &line)) {
        double throttled = 0;
        if (span_skip(&line, "nr_periods ")) next_figure(&line, &periods);
        if (!span_skip(&line, "nr_throttled ") || !next_figure(&line, &throttled)) continue;
        if (cpu->has_throttling && throttled <= cpu->throttled) continue;
        cpu->has_throttling = true;
        cpu->throttled = throttled;
        cpu->periods = periods;
    }
}

/* Workers come and go, also while they are being read. */
static void drop_ended_workers(struct family *family) {
    size_t kept = 1;
    for (size_t i = 1; i < family->count; i++) {
        const struct process *process = &family->processes[i];
        if (!isnan(process->size_kb) && isfinite(process->threads))
            family->processes[kept++] = *process;
    }
    family->count = kept;
}

static bool read_service(struct service *service, struct cpu_counters *cpu,
                         struct problem *problem) {
    struct span body;
    struct proc_stat stat;
    if (!find_section(service->report, "relight/end", &body))
        return problem_set(problem, "the report of the kernel's figures is garbled or cut short");
    struct span stat_line = span_trimmed(section(service->report, "relight/stat"));
    struct family *family = &service->family;
    *family = family_read(section(service->report, "relight/family"),
                          section(service->report, "relight/fds"),
                          section(service->report, "relight/maps"));
    if (!proc_parse_stat(stat_line, &stat) || family->count == 0 ||
        !span_equal(family->processes[0].pid, span_cut(&stat_line, ' ')))
        return problem_set(problem, "the process has ended, or its stat file cannot be read");
    if ((stat.state == 'Z' || stat.state == 'X') && stat.threads <= 1)
        return problem_set(problem, "the process has ended, and is a zombie");
    family->processes[0].threads = stat.threads;
    drop_ended_workers(family);
    const char *client = family_container_client(*family);
    if (client)
        return problem_set(problem,
                           "it only runs %s, which is not the container; give the container's own "
                           "process as headroom.proc.pid",
                           client);
    for (size_t i = 0; i < family->count; i++) service->threads += family->processes[i].threads;
    body = section(service->report, "proc/sys/kernel/random/boot_id");
    service->machine = hash_bytes(body.bytes, body.length);
    cpu->has_time = true;
    cpu->seconds = stat.cpu_seconds;
    return true;
}

void proc_read(struct span report, struct amount min_free, struct gauge gauges[RESOURCE_COUNT],
               struct cpu_counters *cpu) {
    struct service service = {.report = report, .min_free = min_free};
    struct problem problem;
    if (read_service(&service, cpu, &problem)) {
        read_threads(&service, &gauges[RESOURCE_THREADS]);
        read_fds(&service, &gauges[RESOURCE_FDS]);
        read_throttling(section(report, "relight/cpu"), cpu);
    } else {
        for (size_t i = 0; i < RESOURCE_COUNT; i++) gauge_fail(&gauges[i], problem.text);
    }
    free(service.family.processes);
}
