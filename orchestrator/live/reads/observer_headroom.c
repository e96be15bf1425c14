/* Gathers a look's use of threads and descriptors from the plan's sources. */
#include "live/clock.h"
#include "live/reads/observer_look.h"
#include "observe/exporter.h"
#include "observe/proc.h"

static void fail_both(struct look *look, const char *problem) {
    for (size_t i = 0; i < RESOURCE_COUNT; i++) gauge_fail(&look->gauges[i], problem);
}

static void take_limit(struct gauge *gauge, const char *name, struct span text) {
    double size = 0;
    struct problem problem;
    if (limit_parse(text, &size)) {
        gauge_cap(gauge, name, size);
    } else {
        problem_set(&problem, "%s is `%s`, not a limit", name, excerpt_of(text).text);
        gauge_fail(gauge, problem.text);
    }
}

static void take_written_limit(struct look *look, enum resource resource, const char *written) {
    struct problem problem;
    const char *value = observer_fill(written, &look->scope, &look->arena, &problem);
    if (value)
        take_limit(&look->gauges[resource], "the plan's limit", span_of(value));
    else
        gauge_fail(&look->gauges[resource], problem.text);
}

static void on_proc_report(void *context, const struct reply *reply) {
    struct look *look = context;
    struct cpu_counters cpu = {0};
    if (reply->kind == REPLY_OK)
        proc_read((struct span){reply->body, reply->length},
                  look->observer->plan->headroom->min_free, look->gauges, &cpu);
    else
        fail_both(look, reply->problem);
    if (look->observer->plan->headroom->throttled) {
        look->signs.cpu.has_time = cpu.has_time;
        look->signs.cpu.seconds = cpu.seconds;
    } else {
        look->signs.cpu = cpu;
        look->signs.cpu_ms = clock_boot_ms();
    }
    look_call_ended(look);
}

static const char *way_to_pid(const struct proc_plan *proc) {
    if (proc->unit) return proc->is_user_unit ? "user-unit" : "unit";
    return proc->pidfile ? "pidfile" : "pid";
}

/* target is the unit, the pidfile or the pid, and may hold {{names}}. */
static void start_proc(struct look *look, const char *target) {
    enum { SUDO_WORDS = 2 };
    const struct proc_plan *proc = look->observer->plan->headroom->proc;
    struct problem problem;
    const char *root = observer_fill(proc->root, &look->scope, &look->arena, &problem);
    target = observer_fill(target, &look->scope, &look->arena, &problem);
    if (!root || !target) {
        fail_both(look, problem.text);
        return;
    }
    const char *words[] = {"sudo", "-n", "sh", "-s", "--", root, way_to_pid(proc), target};
    size_t first = proc->uses_sudo ? 0 : SUDO_WORDS;
    struct text script = {0};
    struct text line = {0};
    proc_script(&script);
    for (size_t i = first; i < COUNT_OF(words); i++) {
        if (i > first) text_add_char(&line, ' ');
        escape_add(&line, ESCAPE_SHELL, words[i]);
    }
    struct call call = {.timeout_ms = proc->timeout_ms, .is_literal = true, .input = script.bytes};
    if (proc->is_local)
        call.command = (struct text_list){words + first, COUNT_OF(words) - first};
    else
        call.ssh = line.bytes;
    struct caller *caller = look->observer->around->caller;
    look->outstanding++;
    caller->start(caller, &call, &look->scope, on_proc_report, look);
    text_free(&script);
    text_free(&line);
}

static void take_pid(struct look *look, const struct answer *answer) {
    struct problem problem;
    double pid = 0;
    if (!answer->document)
        fail_both(look, answer->problem);
    else if (reading_number(&answer->filled->reading, answer->document, &pid, &problem))
        start_proc(look, arena_format(&look->arena, "%.10g", pid));
    else
        fail_both(look, problem.text);
}

void look_start_headroom(struct look *look) {
    const struct headroom_plan *headroom = look->observer->plan->headroom;
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        const struct figure_plan *limit = headroom->resources[i].limit;
        if (limit && limit->value) take_written_limit(look, (enum resource)i, limit->value);
    }
    const struct proc_plan *proc = headroom->proc;
    if (!proc) return;
    const char *target = proc->unit ? proc->unit : proc->pidfile;
    if (proc->pid) target = proc->pid->value;
    if (target) start_proc(look, target);
}

static void take_figure(struct look *look, const struct step *step, const struct answer *answer) {
    const struct reading *reading = &answer->filled->reading;
    struct gauge *gauge = &look->gauges[step->index];
    struct problem problem;
    struct span text;
    double used = 0;
    const char *limit_name = reading->metric ? reading->metric : reading->json;
    if (!answer->document)
        gauge_fail(gauge, answer->problem);
    else if (step->kind == STEP_USED && reading_number(reading, answer->document, &used, &problem))
        gauge_use(gauge, USE_FROM_PLAN, used);
    else if (step->kind == STEP_LIMIT && reading_text(reading, answer->document, &text, &problem))
        take_limit(gauge, limit_name && *limit_name ? limit_name : "the limit read", text);
    else
        gauge_fail(gauge, problem.text);
    if (step->kind == STEP_USED && reading->metric)
        exporter_note_runtime(reading->metric, used, gauge);
}

static void take_exporter(struct look *look, const struct step *step, const struct answer *answer) {
    const struct exporter_plan *exporter =
        &look->observer->plan->headroom->exporters.items[step->index];
    struct problem problem;
    const char *group = exporter->group;
    if (group) group = observer_fill(group, &look->scope, &look->arena, &problem);
    if (!answer->document)
        fail_both(look, answer->problem);
    else if (exporter->group && !group)
        fail_both(look, problem.text);
    else
        exporter_read(exporter->preset, group, answer->document->text, look->gauges);
}

static void take_throttling(struct look *look, const struct answer *answer) {
    struct cpu_counters *cpu = &look->signs.cpu;
    struct problem unused;
    cpu->periods = 0;
    look->signs.cpu_ms = clock_boot_ms();
    cpu->has_throttling =
        answer->document &&
        reading_number(&answer->filled->reading, answer->document, &cpu->throttled, &unused);
}

void look_take_headroom(struct look *look, const struct step *step, const struct answer *answer) {
    switch (step->kind) {
    case STEP_EXPORTER: take_exporter(look, step, answer); break;
    case STEP_THROTTLED: take_throttling(look, answer); break;
    case STEP_PID: take_pid(look, answer); break;
    default: take_figure(look, step, answer); break;
    }
}

void look_sum_up_headroom(struct look *look) {
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        if (!look->observer->plan->headroom->watches[i]) continue;
        struct resource_use *use = &look->result.resources[i];
        if (!look->observer->plan->headroom->resources[i].limit)
            gauge_apply_default(&look->gauges[i]);
        *use = gauge_result(&look->gauges[i]);
        if (use->problem) use->problem = observer_keep(&look->arena, use->problem);
    }
}
