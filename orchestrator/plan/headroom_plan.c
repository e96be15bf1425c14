#include "plan/headroom_plan.h"

#include "model/names.h"

static int finish_figure(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    const struct figure_plan *figure = value;
    if ((figure->value != NULL) != call_is_given(&figure->reading.call)) return 0;
    return error_at(err, figure->place,
                    "write a number, or a reading such as {http: URL, json: /n}",
                    "this needs either a number or a reading");
}

static const struct key figure_keys[] = {
    {"value", KEY_TEXT, offsetof(struct figure_plan, value), .flags = KEY_TEMPLATE,
     .help = "The number itself, in place of a reading."},
    {"reading", KEY_SECTION, offsetof(struct figure_plan, reading),
     .flags = KEY_EMBEDDED | KEY_INLINE, .section = &optional_reading_section,
     .help = "Reads the number from each host."},
};

static const struct section figure_section = {"figure", sizeof(struct figure_plan),
                                              SECTION_KEYS(figure_keys), .shorthand = "value",
                                              .finish = finish_figure};

static int finish_resource(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    const struct resource_plan *resource = value;
    if (!resource->per_peer.given || resource->per_peer.value >= 0) return 0;
    return error_at(err, resource->place, "give what one more peer costs a host, such as 1",
                    "per_peer cannot be negative");
}

static const struct key resource_keys[] = {
    {"used", KEY_SECTION, offsetof(struct resource_plan, used), .section = &reading_section,
     .help = "Reads how many the process has. Not needed with proc or an exporter."},
    {"limit", KEY_SECTION, offsetof(struct resource_plan, limit), .section = &figure_section,
     .help = "How many it may have: a number, or a reading."},
    {"per_peer", KEY_NUMBER, offsetof(struct resource_plan, per_peer),
     .help = "How many each further member of the fleet costs a host. Measured when absent."},
};

static const struct section resource_section = {"resource", sizeof(struct resource_plan),
                                                SECTION_KEYS(resource_keys),
                                                .finish = finish_resource};

static int finish_proc(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    const struct proc_plan *proc = value;
    if ((proc->unit != NULL) + (proc->pidfile != NULL) + (proc->pid != NULL) == 1) return 0;
    return error_at(err, proc->place, "write, for example, proc: {unit: frontend.service}",
                    "proc needs exactly one of unit, pidfile and pid");
}

static const struct key proc_keys[] = {
    {"unit", KEY_TEXT, offsetof(struct proc_plan, unit), .flags = KEY_TEMPLATE,
     .help = "The systemd unit whose main process is measured."},
    {"pidfile", KEY_TEXT, offsetof(struct proc_plan, pidfile), .flags = KEY_TEMPLATE,
     .help = "A file on the host that holds the process's id."},
    {"pid", KEY_SECTION, offsetof(struct proc_plan, pid), .section = &figure_section,
     .help = "The process's id: a number, a {{label}}, or a reading."},
    {"user", KEY_BOOL, offsetof(struct proc_plan, is_user_unit), .fallback = "false",
     .help = "The unit belongs to the user's own systemd."},
    {"local", KEY_BOOL, offsetof(struct proc_plan, is_local), .fallback = "false",
     .help = "Read this machine, without ssh."},
    {"sudo", KEY_BOOL, offsetof(struct proc_plan, uses_sudo), .fallback = "false",
     .help = "Read through `sudo -n`, for a process that belongs to another user."},
    {"root", KEY_TEXT, offsetof(struct proc_plan, root), .flags = KEY_TEMPLATE, .fallback = "/",
     .help = "The folder that holds proc and sys, such as /host inside a container."},
    {"timeout", KEY_DURATION, offsetof(struct proc_plan, timeout_ms), .flags = KEY_POSITIVE,
     .fallback = "10s", .help = "How long one reading may take."},
};

static const struct section proc_section = {"proc", sizeof(struct proc_plan),
                                            SECTION_KEYS(proc_keys), .finish = finish_proc};

static int finish_exporter(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    const struct exporter_plan *exporter = value;
    if (exporter->group && exporter->preset != EXPORTER_PROCESS)
        return error_at(err, exporter->place, "remove group, or set preset: process_exporter",
                        "only process_exporter has groups");
    return 0;
}

static const char *const preset_names[] = {"client", "jvm", "process_exporter", "node_exporter",
                                           NULL};

static const struct key exporter_keys[] = {
    {"preset", KEY_CHOICE, offsetof(struct exporter_plan, preset), .flags = KEY_REQUIRED,
     .choices = preset_names, .help = "What serves the page; client is a Prometheus library."},
    {"group", KEY_TEXT, offsetof(struct exporter_plan, group), .flags = KEY_TEMPLATE,
     .help = "process_exporter's groupname, where it has more than one."},
    {"call", KEY_SECTION, offsetof(struct exporter_plan, call), .flags = KEY_EMBEDDED | KEY_INLINE,
     .section = &call_section, .help = "Fetches the metrics page."},
};

static const struct section exporter_section = {"exporter", sizeof(struct exporter_plan),
                                                SECTION_KEYS(exporter_keys),
                                                .finish = finish_exporter};

/* Every preset gives the use of both resources and a limit on descriptors. */
static bool sources_give_limit(const struct headroom_plan *headroom, enum resource resource) {
    if (headroom->proc) return true;
    for (size_t i = 0; i < headroom->exporters.count; i++)
        if (resource == RESOURCE_FDS || headroom->exporters.items[i].preset == EXPORTER_NODE)
            return true;
    return false;
}

static int derive_watch(struct headroom_plan *headroom, enum resource resource, struct error *err) {
    const struct resource_plan *own = &headroom->resources[resource];
    bool has_use = own->used || headroom->proc || headroom->exporters.count > 0;
    bool has_limit = own->limit || sources_give_limit(headroom, resource);
    bool is_written = own->used || own->limit || own->per_peer.given;
    headroom->watches[resource] = has_use && has_limit;
    if (headroom->watches[resource] || !is_written) return 0;
    const char *lacking = has_use ? "limit" : "used";
    error_at(err, own->place, "", "headroom.%s lacks `%s`", resource_names[resource], lacking);
    return error_remedy(err, "add `%s`, or let headroom.proc read it from the kernel", lacking);
}

static int finish_headroom(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    struct headroom_plan *headroom = value;
    if (headroom->exporters.count > EXPORTERS_MAX)
        return error_at(err, headroom->place, "keep one exporter of each kind",
                        "headroom takes at most %d exporters", EXPORTERS_MAX);
    if (derive_watch(headroom, RESOURCE_THREADS, err) != 0) return -1;
    if (derive_watch(headroom, RESOURCE_FDS, err) != 0) return -1;
    if (headroom->watches[RESOURCE_THREADS] || headroom->watches[RESOURCE_FDS]) return 0;
    return error_at(err, headroom->place, "add threads, fds, proc or exporter, or remove headroom",
                    "headroom has nothing to measure");
}

static const struct key headroom_keys[] = {
    {"min_free", KEY_AMOUNT, offsetof(struct headroom_plan, min_free), .fallback = "10%",
     .help = "The least room that a host must have under each limit."},
    {"horizon", KEY_DURATION, offsetof(struct headroom_plan, horizon_ms), .fallback = "1h",
     .help = "A steady climb must not reach the limit sooner than this."},
    {"threads", KEY_SECTION, offsetof(struct headroom_plan, resources[RESOURCE_THREADS]),
     .flags = KEY_EMBEDDED, .section = &resource_section, .help = "Threads and their limit."},
    {"fds", KEY_SECTION, offsetof(struct headroom_plan, resources[RESOURCE_FDS]),
     .flags = KEY_EMBEDDED, .section = &resource_section,
     .help = "File descriptors and their limit."},
    {"proc", KEY_SECTION, offsetof(struct headroom_plan, proc), .section = &proc_section,
     .help = "Reads the kernel's own figures for the process, and every limit that binds it."},
    {"exporter", KEY_SECTION, offsetof(struct headroom_plan, exporters), .flags = KEY_LIST,
     .section = &exporter_section, .help = "Reads the figures from well-known metrics pages."},
    {"throttled", KEY_SECTION, offsetof(struct headroom_plan, throttled),
     .section = &reading_section,
     .help = "A counter that grows while the CPU is throttled, for `diagnose` without proc."},
};

const struct section headroom_section = {"headroom", sizeof(struct headroom_plan),
                                         SECTION_KEYS(headroom_keys), .finish = finish_headroom};

bool headroom_knows_only_machine(const struct headroom_plan *headroom, enum resource resource) {
    if (!headroom || !headroom->watches[resource] || headroom->proc ||
        headroom->resources[resource].limit)
        return false;
    for (size_t i = 0; resource == RESOURCE_FDS && i < headroom->exporters.count; i++)
        if (headroom->exporters.items[i].preset != EXPORTER_NODE) return false;
    return true;
}

void headroom_plan_settings(const struct headroom_plan *headroom,
                            struct engine_settings *settings) {
    if (!headroom) return;
    settings->min_free = headroom->min_free;
    settings->horizon_ms = headroom->horizon_ms;
    for (size_t resource = 0; resource < RESOURCE_COUNT; resource++) {
        settings->watches[resource] = headroom->watches[resource];
        settings->per_peer[resource] = headroom->resources[resource].per_peer;
    }
}
