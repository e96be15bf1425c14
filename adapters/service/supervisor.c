/* supervisor.c: the PID of a program under supervisord as a host's identity. */
#include <inttypes.h>
#include <string.h>

#include "adapters/service/query.h"

#define DENIED "Permission denied"

struct supervisor_plan {
    struct service_plan service;
    const char *config;
};

static const struct key keys[] = {
    {"program", KEY_TEXT, offsetof(struct supervisor_plan, service.name),
     KEY_REQUIRED | KEY_TEMPLATE, .help = "The program, or GROUP:PROGRAM."},
    {"config", KEY_PATH, offsetof(struct supervisor_plan, config), KEY_TEMPLATE,
     .help = "supervisorctl's configuration file, when it is not in a usual place."},
    {"access", KEY_SECTION, offsetof(struct supervisor_plan, service), KEY_EMBEDDED | KEY_INLINE,
     .section = &service_access_section},
};

static const struct section section = {.name = "supervisor identity",
                                       .size = sizeof(struct supervisor_plan),
                                       SECTION_KEYS(keys),
                                       .shorthand = "program"};

/* "web   RUNNING   pid 4211, uptime 0:00:07". RUNNING means that it outlived startsecs. */
static bool read_pid(struct span line, uint64_t *pid) {
    struct span words[4] = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++) span_next_word(&line, &words[i]);
    return span_is(words[1], "RUNNING") && span_whole_number(span_cut(&words[3], ','), pid);
}

static bool judge(const char *program, struct span output, struct text *out) {
    struct span rest = span_trimmed(output);
    struct span line = span_cut(&rest, '\n');
    uint64_t pid = 0;
    if (line.length == 0) return false;
    if (memmem(line.bytes, line.length, DENIED, strlen(DENIED))) {
        text_add(out,
                 "supervisor's socket is closed to this account; add `sudo: true` to identity");
        return false;
    }
    if (!read_pid(line, &pid)) {
        text_add_format(out, "supervisor does not run %s: %.*s", program, SPAN_SHOWN(line));
        return false;
    }
    if (rest.length > 0) {
        text_add_format(out, "%s names several processes; name one, as GROUP:PROGRAM", program);
        return false;
    }
    text_add_format(out, "%" PRIu64, pid);
    return true;
}

/* supervisord gives each start a process group in its own session, numbered as its child is, but
 * signals only that child. What is left of such a group is this program's if it has the last known
 * number, or the program's name in its environment, which only its owner can read. After the name,
 * a stat file has the state, the parent, the group and the session. */
static void list_old_groups(struct span output, const char *known, struct text *line) {
    uint64_t pid = 0;
    uint64_t old_pid = 0;
    struct span full_name = span_of("");
    if (known) (void)span_whole_number(span_of(known), &old_pid);
    if (!read_pid(output, &pid) || pid == old_pid) return;
    span_next_word(&output, &full_name);
    struct span name = full_name;
    while (full_name.length > 0) name = span_cut(&full_name, ':');
    struct text mark = {0};
    text_add_format(&mark, "SUPERVISOR_PROCESS_NAME=%.*s", (int)name.length, name.bytes);
    text_add(line, "exec 2>/dev/null; mark=");
    escape_add(line, ESCAPE_SHELL, mark.bytes);
    text_add_format(line,
                    "; read -r stat < /proc/%" PRIu64 "/stat || exit 0; set -- ${stat##*) }; "
                    "for file in $(grep -lE \"[)] [^Z] [0-9]+ [0-9]+ $4 \" /proc/[0-9]*/stat); do "
                    "read -r stat < $file || continue; set -- ${stat##*) }; "
                    "[ $3 = 0 ] || [ -d /proc/$3 ] && continue; "
                    "[ $3 = %" PRIu64 " ] || tr '\\000' '\\n' < ${file%%stat}environ | "
                    "grep -qxF \"$mark\" && printf '%%s\\n' \"$stat\"; done; exit 0",
                    pid, old_pid);
    text_free(&mark);
}

static void judge_old_groups(const char *program, struct span output, struct span listing,
                             struct text *out) {
    (void)output;
    if (listing.length == 0) return;
    struct span process = span_cut(&listing, ')');
    text_add_format(out,
                    "process %.*s) of an earlier start of %s still runs; end it, and `exec` the "
                    "server or set stopasgroup=true",
                    SPAN_SHOWN(process), program);
}

static const struct survivor_check old_groups = {list_old_groups, judge_old_groups};

static void identify(const void *config, const struct adapter_context *around,
                     const struct host *host, const char *known, reply_fn *done, void *context) {
    const struct supervisor_plan *plan = config;
    const char *const plain[] = {"supervisorctl", "status", NULL};
    const char *const configured[] = {"supervisorctl", "-c", plan->config, "status", NULL};
    struct service_query query = {&plan->service, plan->config ? configured : plain, judge,
                                  &old_groups, known};
    service_ask(&query, around, host, done, context);
}

static const struct identifier_ops ops = {.identify = identify, .uses_ssh = service_uses_ssh};

const struct adapter supervisor_identifier = {
    .kind = ADAPTER_IDENTIFIER,
    .name = "supervisor",
    .help = "The PID of a program that supervisord runs.",
    .section = &section,
    .ops = &ops,
};
