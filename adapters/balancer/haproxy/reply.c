#include "adapters/balancer/haproxy/reply.h"

#include <ctype.h>
#include <string.h>

#include "base/host_set.h"

const char *const server_state_names[] = {"ready", "drain", "maint"};

bool haproxy_next_answer(struct span *rest, struct span *answer) {
    *answer = (struct span){rest->bytes, 0};
    if (span_skip(rest, "\n")) return true;
    /* Line by line, since memmem is slow to find two bytes in megabytes. */
    for (struct span after = *rest; after.length > 0;) {
        (void)span_cut(&after, '\n');
        if (!span_skip(&after, "\n")) continue;
        answer->length = rest->length - after.length - 1;
        *rest = after;
        return true;
    }
    return false;
}

struct span haproxy_message(struct span answer) {
    struct span line = span_first_line(answer);
    struct span rest = line;
    if (!span_skip(&rest, "[")) return line;
    (void)span_cut(&rest, ']');
    return span_skip(&rest, ":") ? span_trimmed(rest) : line;
}

bool haproxy_is_name(struct span name) {
    for (size_t i = 0; i < name.length; i++) {
        char byte = name.bytes[i];
        bool is_mark = byte == '.' || byte == '-' || byte == '_' || byte == ':';
        if (!isalnum((unsigned char)byte) && !is_mark) return false;
    }
    return name.length > 0 && name.length <= HOST_NAME_BYTES_MAX;
}

bool haproxy_parse_info(struct span answer, struct haproxy_info *info) {
    *info = (struct haproxy_info){0};
    while (answer.length > 0) {
        struct span line = span_cut(&answer, '\n');
        if (span_skip(&line, "Pid: ")) {
            span_whole_number(line, &info->pid);
        } else if (span_skip(&line, "Start_time_sec: ")) {
            span_whole_number(line, &info->start_time);
        } else if (span_skip(&line, "Uptime_sec: ")) {
            span_whole_number(line, &info->uptime_seconds);
        } else if (span_skip(&line, "Nbproc: ")) {
            span_whole_number(line, &info->process_count);
        } else if (span_is(line, "Stopping: 1")) {
            info->is_stopping = true;
        }
    }
    return info->pid != 0;
}

/* names[0] is unused, and names[1] to names[required] must be there. */
static bool find_columns(struct haproxy_rows *rows, char separator, const char *const *names,
                         size_t name_count, size_t required) {
    struct span header = span_cut(&rows->rest, '\n');
    if (!span_skip(&header, "# ")) return false;
    uint32_t found = 0;
    for (size_t column = 0; header.length > 0 && column < HAPROXY_COLUMNS_MAX; column++) {
        struct span name = span_cut(&header, separator);
        for (size_t field = 1; field < name_count; field++) {
            if (!span_is(name, names[field])) continue;
            rows->field_of[column] = (uint8_t)field;
            rows->column_count = column + 1;
            found |= BIT(field);
        }
    }
    uint32_t needed = BIT(required + 1) - 2;
    return (found & needed) == needed;
}

/* A check's description may be quoted and hold commas. */
static bool split_row(struct haproxy_rows *rows, char separator, struct span *fields) {
    struct span line = span_cut(&rows->rest, '\n');
    size_t at = 0;
    for (size_t column = 0; column < rows->column_count; column++, at++) {
        if (at > line.length) return false;
        size_t start = at;
        for (bool is_quoted = false; at < line.length; at++) {
            if (line.bytes[at] == separator && !is_quoted) break;
            if (line.bytes[at] == '"') is_quoted = !is_quoted;
        }
        fields[rows->field_of[column]] = (struct span){line.bytes + start, at - start};
    }
    return true;
}

static bool garbled(struct haproxy_rows *rows) {
    rows->is_garbled = true;
    return false;
}

static uint64_t counter(struct span field) {
    uint64_t number;
    span_whole_number(field, &number);
    return number;
}

enum stat_field {
    STAT_BACKEND = 1,
    STAT_SERVER,
    STAT_TYPE,
    STAT_STATUS,
    STAT_SESSIONS,
    STAT_REQUIRED = STAT_SESSIONS,
    STAT_TOTAL,
    STAT_DENIED,
    STAT_CONNECT_ERRORS,
    STAT_RESPONSE_ERRORS,
    STAT_CHECK_FAILURES,
    STAT_CHECK_STATUS,
    STAT_CHECK_MS,
    STAT_CHECK_FALL,
    STAT_TRACKED,
    STAT_MODE,
    STAT_ALGORITHM,
    STAT_QUEUED,
    STAT_RETRIES,
    STAT_REDISPATCHES,
    STAT_WEIGHT,
    STAT_BACKUP,
    STAT_THROTTLE,
    STAT_1XX, /* As for a WebSocket. */
    STAT_2XX,
    STAT_3XX,
    STAT_4XX,
    STAT_5XX,
    STAT_FIELD_COUNT,
};

bool haproxy_stat_begin(struct haproxy_rows *rows, struct span answer) {
    static const char *const names[STAT_FIELD_COUNT] = {
        "",         "pxname",       "svname",         "type",       "status",
        "scur",     "stot",         "dreq",           "econ",       "eresp",
        "chkfail",  "check_status", "check_duration", "check_fall", "tracked",
        "mode",     "algo",         "qcur",           "wretr",      "wredis",
        "weight",   "bck",          "throttle",       "hrsp_1xx",   "hrsp_2xx",
        "hrsp_3xx", "hrsp_4xx",     "hrsp_5xx"};
    *rows = (struct haproxy_rows){.rest = answer};
    return find_columns(rows, ',', names, STAT_FIELD_COUNT, STAT_REQUIRED);
}

/* "UP 2/3" and "DRAIN 1/3" count the failures that are left; "DOWN 1/2", the passes so far. */
static bool parse_health(const struct span *fields, enum server_check *health) {
    struct span status = fields[STAT_STATUS];
    if (span_skip(&status, "DOWN") || span_skip(&status, "NOLB")) {
        *health = CHECK_DOWN;
    } else if (span_skip(&status, "MAINT") || span_skip(&status, "no check")) {
        *health = CHECK_NONE;
    } else if (!span_skip(&status, "UP") && !span_skip(&status, "DRAIN")) {
        return false;
    } else if (memchr(status.bytes, '/', status.length)) {
        *health = CHECK_SHAKY;
    } else {
        bool is_checked = fields[STAT_CHECK_STATUS].length > 0 || fields[STAT_TRACKED].length > 0;
        *health = is_checked ? CHECK_UP : CHECK_NONE;
    }
    return true;
}

static bool parse_stat(const struct span *fields, struct haproxy_stat *stat) {
    *stat = (struct haproxy_stat){
        .backend = fields[STAT_BACKEND],
        .server = fields[STAT_SERVER],
        .algorithm = fields[STAT_ALGORITHM],
        .tracked = fields[STAT_TRACKED],
        .is_backup = span_is(fields[STAT_BACKUP], "1"),
        .agent_says_down = span_is(fields[STAT_STATUS], "DOWN (agent)"),
        .asks_for_none = span_mentions(fields[STAT_STATUS], "nolb"),
        .retried = counter(fields[STAT_RETRIES]) + counter(fields[STAT_REDISPATCHES]),
        .weight = counter(fields[STAT_WEIGHT]),
        .is_backend = span_is(fields[STAT_TYPE], "1"),
        .is_http = span_is(fields[STAT_MODE], "http"),
        .total_sessions = counter(fields[STAT_TOTAL]),
        .denied = counter(fields[STAT_DENIED]),
        .failed = counter(fields[STAT_CONNECT_ERRORS]) + counter(fields[STAT_RESPONSE_ERRORS]),
        .responses_5xx = counter(fields[STAT_5XX]),
        .check_ms = counter(fields[STAT_CHECK_MS]),
        .check_failures = counter(fields[STAT_CHECK_FAILURES]),
        .check_fall = counter(fields[STAT_CHECK_FALL]),
    };
    for (int field = STAT_1XX; field <= STAT_5XX; field++)
        stat->responses += counter(fields[field]);
    if (!span_whole_number(fields[STAT_THROTTLE], &stat->ramp_percent) ||
        stat->ramp_percent > 100) {
        stat->ramp_percent = 100;
    }
    if (!span_whole_number(fields[STAT_SESSIONS], &stat->sessions)) return false;
    stat->sessions += counter(fields[STAT_QUEUED]);
    return haproxy_is_name(stat->backend) && haproxy_is_name(stat->server) &&
           (stat->is_backend || parse_health(fields, &stat->health));
}

bool haproxy_stat_next(struct haproxy_rows *rows, struct haproxy_stat *stat) {
    while (rows->rest.length > 0) {
        struct span fields[STAT_FIELD_COUNT] = {0};
        if (!split_row(rows, ',', fields)) return garbled(rows);
        if (span_is(fields[STAT_TYPE], "1") || span_is(fields[STAT_TYPE], "2")) {
            return parse_stat(fields, stat) || garbled(rows);
        }
    }
    return false;
}

enum state_field {
    STATE_BACKEND = 1,
    STATE_SERVER,
    STATE_ADDRESS,
    STATE_ADMIN,
    STATE_WEIGHT,
    STATE_CONFIGURED_WEIGHT,
    STATE_REQUIRED = STATE_CONFIGURED_WEIGHT,
    STATE_PORT,
    STATE_DNS_NAME,
    STATE_AGENT,
    STATE_FIELD_COUNT,
};

/* The bits of srv_admin_state. */
enum {
    FORCED_MAINT = 0x01,
    ANY_MAINT = FORCED_MAINT | 0x02,
    DISABLED_IN_FILE = 0x04, /* Outlasts `ready`. */
    FORCED_DRAIN = 0x08,
    ANY_DRAIN = FORCED_DRAIN | 0x10,
    UNRESOLVED = 0x20,
};

enum { AGENT_ENABLED = 0x04 }; /* Of srv_agent_state. */

static struct span unless_dash(struct span field) {
    return span_is(field, "-") ? (struct span){field.bytes, 0} : field;
}

static enum server_state state_of(uint64_t admin, uint64_t maint_bits, uint64_t drain_bits) {
    if (admin & maint_bits) return SERVER_MAINT;
    return admin & drain_bits ? SERVER_DRAIN : SERVER_READY;
}

bool haproxy_state_begin(struct haproxy_rows *rows, struct span answer) {
    static const char *const names[STATE_FIELD_COUNT] = {"",
                                                         "be_name",
                                                         "srv_name",
                                                         "srv_addr",
                                                         "srv_admin_state",
                                                         "srv_uweight",
                                                         "srv_iweight",
                                                         "srv_port",
                                                         "srv_fqdn",
                                                         "srv_agent_state"};
    *rows = (struct haproxy_rows){.rest = answer};
    return span_skip(&rows->rest, "1\n") &&
           find_columns(rows, ' ', names, STATE_FIELD_COUNT, STATE_REQUIRED);
}

bool haproxy_state_next(struct haproxy_rows *rows, struct haproxy_state *state) {
    if (rows->rest.length == 0) return false;
    struct span fields[STATE_FIELD_COUNT] = {0};
    uint64_t admin = 0;
    uint64_t weight = 0;
    if (!split_row(rows, ' ', fields) || !span_whole_number(fields[STATE_ADMIN], &admin) ||
        !span_whole_number(fields[STATE_WEIGHT], &weight) ||
        !haproxy_is_name(fields[STATE_BACKEND]) || !haproxy_is_name(fields[STATE_SERVER])) {
        return garbled(rows);
    }
    *state = (struct haproxy_state){
        .backend = fields[STATE_BACKEND],
        .server = fields[STATE_SERVER],
        .address = unless_dash(fields[STATE_ADDRESS]),
        .dns_name = unless_dash(fields[STATE_DNS_NAME]),
        .is_unresolved = admin & UNRESOLVED,
        .is_disabled_in_file = admin & DISABLED_IN_FILE,
        .has_agent = counter(fields[STATE_AGENT]) & AGENT_ENABLED,
        .port = counter(fields[STATE_PORT]),
        .own = state_of(admin, FORCED_MAINT, FORCED_DRAIN),
        .effective = state_of(admin, ANY_MAINT, ANY_DRAIN),
        .weight = (uint32_t)weight,
        .configured_weight = (uint32_t)counter(fields[STATE_CONFIGURED_WEIGHT]),
    };
    return true;
}

bool haproxy_next_map(struct span *rest, struct span *name) {
    while (rest->length > 0) {
        struct span line = span_cut(rest, '\n');
        if (span_skip(&line, "#")) continue;
        span_cut(&line, '(');
        const char *end = memmem(line.bytes, line.length, ") ", 2);
        if (!end) continue;
        *name = (struct span){line.bytes, (size_t)(end - line.bytes)};
        return true;
    }
    return false;
}

bool haproxy_next_entry(struct span *rest, struct span *key, struct span *value) {
    struct span line = span_cut(rest, '\n');
    if (!span_skip(&line, "0x")) return false;
    span_cut(&line, ' ');
    *key = span_cut(&line, ' ');
    *value = line;
    return true;
}

int32_t haproxy_parse_share(struct span value) {
    uint64_t percent;
    return span_whole_number(value, &percent) && percent <= 100 ? (int32_t)percent : SHARE_UNKNOWN;
}
