#include "adapters/balancer/calls/host_states.h"

#include <string.h>

#include "observe/json_scan.h"

static void take_fields(struct span value, struct stated_host *host) {
    struct span *in_order[] = {&host->name, &host->state, &host->sessions};
    size_t position = host->name.length > 0;
    struct json_cursor cursor = json_scan_open(value);
    for (struct span key, field; json_scan_next(&cursor, &key, &field); position++) {
        if (!cursor.is_object) {
            if (position < COUNT_OF(in_order)) *in_order[position] = field;
            continue;
        }
        key = (struct span){key.bytes + 1, key.length - 2};
        if (span_is_among(key, "name host id") && host->name.length == 0) host->name = field;
        if (span_is_among(key, "state status")) host->state = field;
        if (span_is_among(key, "sessions connections")) host->sessions = field;
    }
}

static struct span decoded(struct span value, struct text *scratch) {
    return value.length > 0 ? json_scan_text(value, scratch) : span_of("");
}

static void visit_value(struct span name, struct span value, stated_host_fn *visit, void *context) {
    struct stated_host host = {.name = name};
    if (json_scan_is_container(value)) {
        take_fields(value, &host);
    } else {
        host.state = value;
    }
    struct text scratch[3] = {0};
    host = (struct stated_host){decoded(host.name, &scratch[0]), decoded(host.state, &scratch[1]),
                                decoded(host.sessions, &scratch[2])};
    visit(context, &host);
    for (size_t i = 0; i < COUNT_OF(scratch); i++) text_free(&scratch[i]);
}

static struct span next_field(struct span *line) {
    size_t start = 0;
    while (start < line->length && strchr(" \t\r,;=", line->bytes[start])) start++;
    size_t end = start;
    while (end < line->length && !strchr(" \t\r,;=", line->bytes[end])) end++;
    struct span field = {line->bytes + start, end - start};
    *line = (struct span){line->bytes + end, line->length - end};
    if (field.length > 0 && field.bytes[field.length - 1] == ':') field.length--;
    return field;
}

static void visit_line(struct span name, struct span line, stated_host_fn *visit, void *context) {
    struct stated_host host = {.name = name, .state = next_field(&line)};
    host.sessions = next_field(&line);
    visit(context, &host);
}

bool host_states_each(struct span text, stated_host_fn *visit, void *context) {
    if (!json_scan_is_container(text)) {
        for (struct span line; span_next_line(&text, &line);) {
            struct span name = next_field(&line);
            if (name.length > 0) visit_line(name, line, visit, context);
        }
        return true;
    }
    size_t fault;
    if (!json_scan_check(text, &fault)) return false;
    struct json_cursor cursor = json_scan_open(text);
    for (struct span key = {0}, value; json_scan_next(&cursor, &key, &value);) {
        visit_value(cursor.is_object ? key : span_of(""), value, visit, context);
    }
    return true;
}

bool host_states_one(struct span text, stated_host_fn *visit, void *context) {
    size_t fault;
    if (!json_scan_is_container(text)) {
        visit_line(span_of(""), span_first_line(text), visit, context);
    } else if (json_scan_check(text, &fault)) {
        visit_value(span_of("\"\""), text, visit, context);
    } else {
        return false;
    }
    return true;
}

/* "down" is a host that the balancer would use if it passed its checks; "out" is one that it would
 * not. A draining host has at least one session until it is called something else. AWS's
 * unhealthy.draining is a target that is still registered, and that returns by itself. */
static const struct {
    const char *words;
    struct server_view view;
} meanings[] = {
    {"up healthy passing", {.check = CHECK_UP}},
    {"in on ok true ready active enable enabled serving inservice in_service in-service "
     "unavailable",
     {.check = CHECK_NONE}},
    {"warning", {.check = CHECK_SHAKY}},
    {"initial starting", {.check = CHECK_SHAKY, .withheld_percent = 100}},
    {"backup", {.check = CHECK_NONE, .withheld_percent = 100, .is_idle_backup = true}},
    {"down unhealthy unhealthy.draining failed critical", {.check = CHECK_DOWN, .down_servers = 1}},
    {"draining deregistering", {.admin = ADMIN_DRAINED, .sessions = 1}},
    {"out off false drain drained disable disabled unused maint maintenance standby deregistered "
     "outofservice out_of_service out-of-service",
     {.admin = ADMIN_DRAINED}},
};

bool host_state_view(const struct stated_host *host, struct pairs synonyms,
                     struct server_view *view) {
    struct span word = host->state;
    for (size_t i = 0; i < synonyms.count; i++) {
        if (span_is(host->state, synonyms.items[i].name)) word = span_of(synonyms.items[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        if (!span_is_among(word, meanings[i].words)) continue;
        *view = meanings[i].view;
        view->servers = 1;
        view->open_servers = view->admin == ADMIN_OPEN;
        if (view->sessions == 0) view->sessions = SESSIONS_UNKNOWN;
        uint64_t sessions;
        if (span_whole_number(host->sessions, &sessions)) {
            view->sessions = sessions < INT32_MAX ? (int32_t)sessions : INT32_MAX;
        }
        return true;
    }
    return false;
}
