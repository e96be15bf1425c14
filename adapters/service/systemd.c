/* systemd.c: a unit's invocation ID as a host's identity. */
#include <stdlib.h>
#include <string.h>

#include "adapters/service/query.h"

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

/* systemctl exits 0 for a unit that does not exist, and a failed unit keeps its ID. */
static bool judge_identity(const char *unit, struct span output, struct text *out) {
    struct span load = property(output, "LoadState=");
    struct span active = property(output, "ActiveState=");
    struct span id = property(output, "InvocationID=");
    if (load.length == 0) return false;
    if (!span_is(load, "loaded")) {
        text_add_format(out, "systemd has no unit %s (%.*s)", unit, SPAN_SHOWN(load));
    } else if (span_is(property(output, "Result="), "start-limit-hit")) {
        text_add_format(out, "%s was started too often; `systemctl reset-failed` clears that",
                        unit);
    } else if (!span_is(active, "active") && !span_is(active, "reloading")) {
        text_add_format(out, "%s is %.*s", unit, SPAN_SHOWN(active));
    } else {
        text_add_bytes(out, id.bytes, id.length);
        return id.length > 0;
    }
    return false;
}

static void show(const struct systemd_plan *plan, service_judge_fn *judge,
                 const struct adapter_context *around, const struct host *host, reply_fn *done,
                 void *context) {
    const char *const words[] = {
        "systemctl", plan->is_user_unit ? "--user" : "--system", "show",
        "--property=LoadState,ActiveState,Result,InvocationID,TimeoutStopUSec", NULL};
    service_ask(&(struct service_query){&plan->service, words, judge}, around, host, done, context);
}

static void identify(const void *config, const struct adapter_context *around,
                     const struct host *host, reply_fn *done, void *context) {
    show(config, judge_identity, around, host, done, context);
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
    show(config, judge_grace, around, host, on_grace, request);
}

static const struct identifier_ops ops = {
    .identify = identify, .read_grace = read_grace, .uses_ssh = service_uses_ssh};

const struct adapter systemd_identifier = {
    .kind = ADAPTER_IDENTIFIER,
    .name = "systemd",
    .help = "The invocation ID of an active systemd unit.",
    .section = &section,
    .ops = &ops,
};
