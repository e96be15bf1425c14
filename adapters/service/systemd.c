/* systemd.c: a unit's invocation ID as a host's identity. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "adapters/service/query.h"
#include "observe/proc.h"

struct systemd_plan {
    struct service_plan service;
    bool is_user_unit;
};

static const struct key keys[] = {
    {"unit", KEY_TEXT, offsetof(struct systemd_plan, service.name), KEY_REQUIRED | KEY_TEMPLATE,
     .help = "The unit that runs the service."},
    {"user", KEY_BOOL, offsetof(struct systemd_plan, is_user_unit),
     .help = "It belongs to the user's own manager (systemctl --user)."},
    {"access", KEY_SECTION, offsetof(struct systemd_plan, service), KEY_EMBEDDED | KEY_INLINE,
     .section = &service_access_section},
};

static const struct section section = {.name = "systemd identity",
                                       .size = sizeof(struct systemd_plan),
                                       SECTION_KEYS(keys),
                                       .shorthand = "unit"};

/* name ends in "=". Empty when it is absent. */
static struct span property(struct span output, const char *name) {
    for (struct span line; span_next_line(&output, &line);) {
        if (span_skip(&line, name)) return span_trimmed(line);
    }
    return span_of("");
}

/* 0 when it is absent. */
static uint64_t number_property(struct span output, const char *name) {
    uint64_t number = 0;
    (void)span_whole_number(property(output, name), &number);
    return number;
}

static bool lists(struct span units, struct span wanted) {
    for (struct span unit; span_next_word(&units, &unit);) {
        if (span_equal(unit, wanted)) return true;
    }
    return false;
}

/* One that is PartOf the service, or BindsTo it, stops with it. */
static bool find_lasting_socket(struct span output, struct span *socket) {
    for (struct span rest = property(output, "TriggeredBy="); span_next_word(&rest, socket);) {
        if (span_mentions(*socket, ".socket") && !lists(property(output, "ConsistsOf="), *socket) &&
            !lists(property(output, "BoundBy="), *socket))
            return true;
    }
    return false;
}

static void explain_inactivity(const char *unit, struct span output, struct text *out) {
    struct span active = property(output, "ActiveState=");
    struct span socket;
    if (span_is(property(output, "Result="), "start-limit-hit")) {
        text_add_format(out, "%s was started too often; `systemctl reset-failed` clears that",
                        unit);
        return;
    }
    text_add_format(out, "%s is %.*s", unit, SPAN_SHOWN(active));
    /* A crash loop that meets the start limit keeps the result of its last crash. */
    if (span_is(active, "failed") && number_property(output, "NRestarts=") > 0) {
        text_add(out, " after crashing again and again; if systemd refuses to start it, "
                      "`systemctl reset-failed` clears that");
    } else if (find_lasting_socket(output, &socket)) {
        text_add_format(out, "; while %.*s listens, any connection starts it, a probe's too",
                        SPAN_SHOWN(socket));
    }
}

/* systemctl exits 0 for a unit that does not exist, and a failed unit keeps its ID. */
static bool judge_identity(const char *unit, struct span output, struct text *out) {
    struct span load = property(output, "LoadState=");
    struct span active = property(output, "ActiveState=");
    struct span id = property(output, "InvocationID=");
    if (load.length == 0) return false;
    if (!span_is(load, "loaded")) {
        text_add_format(out, "systemd has no unit %s (%.*s)", unit, SPAN_SHOWN(load));
    } else if (!span_is(active, "active") && !span_is(active, "reloading")) {
        explain_inactivity(unit, output, out);
    } else {
        text_add_bytes(out, id.bytes, id.length);
        return id.length > 0;
    }
    return false;
}

/* A new ID says only that the unit's commands ran. It proves a new process if systemd watches the
 * server itself, or ends all of the unit's processes at a stop. Lists the main process's program,
 * and then the stat file of each process. */
static void list_processes(struct span output, const char *known, struct text *line) {
    const uint64_t main_pid = number_property(output, "MainPID=");
    const bool spares_others = span_is_among(property(output, "KillMode="), "process none");
    const bool is_known = known && span_is(property(output, "InvocationID="), known);
    if (main_pid != 0 && (!spares_others || is_known)) return;
    struct span group = property(output, "ControlGroup=");
    struct text path = {0};
    text_add_bytes(&path, group.bytes, group.length);
    text_add(line, "exec 2>/dev/null; group=");
    escape_add(line, ESCAPE_SHELL, text_string(&path));
    text_add_format(line,
                    "; echo \"$(tr '\\000' '\\n' < /proc/%" PRIu64 "/cmdline | head -n 1)\"; "
                    "[ \"$group\" ] || exit 0; for top in '' /unified /systemd; do "
                    "group_at=/sys/fs/cgroup$top$group; [ -d \"$group_at\" ] && break; done; "
                    "for pid in $(cat \"$group_at\"/cgroup.procs \"$group_at\"/*/cgroup.procs); do "
                    "set -- \"$@\" /proc/$pid/stat; done; cat /dev/null \"$@\"; exit 0",
                    main_pid);
    text_free(&path);
}

static bool is_shell(struct span program) {
    struct span name = program;
    while (program.length > 0) name = span_cut(&program, '/');
    return span_is_among(name, "sh bash dash ash ksh zsh");
}

static void judge_processes(const char *unit, struct span output, struct span listing,
                            struct text *out) {
    const double tick_seconds = 0.01;
    /* systemd tests a unit's conditions, even if it has none, before it runs anything. */
    const double began_seconds =
        (double)number_property(output, "ConditionTimestampMonotonic=") / 1e6;
    const struct span main_program = span_cut(&listing, '\n');
    bool has_process = false;
    /* A server that spares its children on purpose, as containerd does, is the main process. */
    if (number_property(output, "MainPID=") != 0 && !is_shell(main_program)) return;
    for (struct span line; span_next_line(&listing, &line);) {
        struct proc_stat stat;
        if (!proc_parse_stat(line, &stat) || stat.state == 'Z') continue;
        has_process = true;
        if (stat.start_seconds + tick_seconds >= began_seconds) continue;
        struct span process = span_cut(&line, ')');
        text_add_format(out,
                        "process %.*s) outlived the last stop of %s; end it, and mend the unit's "
                        "ExecStop or KillMode",
                        SPAN_SHOWN(process), unit);
        return;
    }
    if (!has_process)
        text_add_format(out,
                        "%s has no process that can be seen, so its InvocationID proves nothing; "
                        "use an identity that the service itself gives",
                        unit);
}

static const struct survivor_check unit_processes = {list_processes, judge_processes};

static void show(const struct systemd_plan *plan, struct service_query query,
                 const struct adapter_context *around, const struct host *host, reply_fn *done,
                 void *context) {
    static const char properties[] =
        "--property=LoadState,ActiveState,Result,NRestarts,InvocationID,MainPID,KillMode,"
        "ControlGroup,ConditionTimestampMonotonic,TriggeredBy,ConsistsOf,BoundBy,TimeoutStopUSec";
    const char *const words[] = {"systemctl", plan->is_user_unit ? "--user" : "--system", "show",
                                 properties, NULL};
    query.plan = &plan->service;
    query.words = words;
    service_ask(&query, around, host, done, context);
}

static void identify(const void *config, const struct adapter_context *around,
                     const struct host *host, const char *known, reply_fn *done, void *context) {
    const struct service_query query = {
        .judge = judge_identity, .survivors = &unit_processes, .known = known};
    show(config, query, around, host, done, context);
}

static bool judge_trigger(const char *unit, struct span output, struct text *out) {
    struct span socket;
    (void)unit;
    if (find_lasting_socket(output, &socket)) text_add_bytes(out, socket.bytes, socket.length);
    return out->length > 0;
}

static void read_trigger(const void *config, const struct adapter_context *around,
                         const struct host *host, reply_fn *done, void *context) {
    show(config, (struct service_query){.judge = judge_trigger}, around, host, done, context);
}

/* systemd writes "1min 30s" where a plan writes "1m30s". */
static bool judge_grace(const char *unit, struct span output, struct text *out) {
    (void)unit;
    struct span rest = property(output, "TimeoutStopUSec=");
    for (struct span word; span_next_word(&rest, &word);) {
        bool is_minutes = word.length > 3 && memcmp(word.bytes + word.length - 3, "min", 3) == 0;
        text_add_bytes(out, word.bytes, is_minutes ? word.length - 2 : word.length);
    }
    return out->length > 0;
}

struct grace_request {
    grace_fn *done;
    void *context;
};

static void on_grace(void *context, const struct reply *reply) {
    struct grace_request request = *(struct grace_request *)context;
    free(context);
    int64_t grace_ms = 0;
    struct error err;
    if (reply->kind == REPLY_OK && strcmp(reply->body, "infinity") == 0) {
        grace_ms = TIME_NEVER;
    } else if (reply->kind != REPLY_OK || duration_parse(reply->body, &grace_ms, &err) != 0) {
        grace_ms = 0;
    }
    request.done(request.context, grace_ms);
}

static void read_grace(const void *config, const struct adapter_context *around,
                       const struct host *host, grace_fn *done, void *context) {
    struct grace_request *request = memory_new(1, sizeof *request);
    *request = (struct grace_request){done, context};
    show(config, (struct service_query){.judge = judge_grace}, around, host, on_grace, request);
}

static const struct identifier_ops ops = {.identify = identify,
                                          .read_trigger = read_trigger,
                                          .read_grace = read_grace,
                                          .uses_ssh = service_uses_ssh};

const struct adapter systemd_identifier = {
    .kind = ADAPTER_IDENTIFIER,
    .name = "systemd",
    .help = "The invocation ID of an active systemd unit.",
    .section = &section,
    .ops = &ops,
};
