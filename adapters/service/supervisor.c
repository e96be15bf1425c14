/* supervisor.c: the PID of a program under supervisord as a host's identity. */
#include "adapters/service/query.h"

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
static bool judge(const char *program, struct span output, struct text *out) {
    struct span rest = span_trimmed(output);
    struct span line = span_cut(&rest, '\n');
    struct span fields = line;
    struct span words[4] = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++) span_next_word(&fields, &words[i]);
    struct span pid = span_cut(&words[3], ',');
    uint64_t number;
    if (line.length == 0) return false;
    if (!span_is(words[1], "RUNNING") || !span_whole_number(pid, &number)) {
        text_add_format(out, "supervisor does not run %s: %.*s", program, SPAN_SHOWN(line));
        return false;
    }
    if (rest.length > 0) {
        text_add_format(out, "%s names several processes; name one, as GROUP:PROGRAM", program);
        return false;
    }
    text_add_bytes(out, pid.bytes, pid.length);
    return true;
}

static void identify(const void *config, const struct adapter_context *around,
                     const struct host *host, reply_fn *done, void *context) {
    const struct supervisor_plan *plan = config;
    const char *const plain[] = {"supervisorctl", "status", NULL};
    const char *const configured[] = {"supervisorctl", "-c", plan->config, "status", NULL};
    struct service_query query = {&plan->service, plan->config ? configured : plain, judge};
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
