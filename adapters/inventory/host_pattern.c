#include "adapters/inventory/host_pattern.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/units.h"

int port_parse(const char *text, uint16_t *port, struct error *err) {
    uint32_t number = 0;
    if (count_parse(text, &number, err) != 0 || number == 0 || number > UINT16_MAX)
        return error_set(err, ERROR_INPUT, "give a number from 1 to 65535", "'%s' is not a port",
                         text);
    *port = (uint16_t)number;
    return 0;
}

/* The only colon outside brackets, or NULL when there is none or, as in IPv6, several. */
static const char *port_colon(const char *pattern) {
    const char *colon = NULL;
    bool is_in_brackets = false;
    for (const char *at = pattern; *at; at++) {
        if (*at == '[' || *at == ']') is_in_brackets = *at == '[';
        if (*at != ':' || is_in_brackets) continue;
        if (colon) return NULL;
        colon = at;
    }
    return colon;
}

static bool is_bracketed_ipv6(const char *bytes, size_t length) {
    char inside[INET6_ADDRSTRLEN] = "";
    struct in6_addr address;
    if (length < 2 || length > sizeof inside || bytes[0] != '[' || bytes[length - 1] != ']')
        return false;
    memcpy(inside, bytes + 1, length - 2);
    return inet_pton(AF_INET6, inside, &address) == 1;
}

int host_pattern_split(const char *pattern, struct text *out, uint16_t *port, struct error *err) {
    const char *colon = port_colon(pattern);
    *port = 0;
    if (colon && port_parse(colon + 1, port, err) != 0)
        return error_set(err, ERROR_INPUT, "write HOST, or HOST:PORT with a port from 1 to 65535",
                         "'%s' has a colon but no port after it", pattern);
    size_t length = colon ? (size_t)(colon - pattern) : strlen(pattern);
    size_t bracket = is_bracketed_ipv6(pattern, length) ? 1 : 0;
    text_clear(out);
    text_add_bytes(out, pattern + bracket, length - 2 * bracket);
    return 0;
}

struct addition {
    struct fleet *fleet;
    struct host_entry entry;
    bool is_located; /* The error already names its place. */
};

static int add_one(void *context, const char *name, struct error *err) {
    struct addition *addition = context;
    addition->entry.name = name;
    addition->is_located = fleet_add(addition->fleet, &addition->entry, err) != 0;
    return addition->is_located ? -1 : 0;
}

int host_pattern_add(struct fleet *fleet, const struct host_entry *entry, struct error *err) {
    struct addition addition = {.fleet = fleet, .entry = *entry};
    struct text set = {0};
    uint16_t port = 0;
    int rc = host_pattern_split(entry->name, &set, &port, err);
    if (!addition.entry.ssh_port) addition.entry.ssh_port = port;
    if (rc == 0) rc = host_set_expand(text_string(&set), add_one, &addition, err);
    if (rc != 0 && !addition.is_located) error_locate(err, entry->place);
    text_free(&set);
    return rc;
}

bool host_pattern_is_several(const char *pattern) {
    bool is_in_brackets = false;
    for (const char *at = pattern; *at; at++) {
        if (*at == '[' || *at == ']') is_in_brackets = *at == '[';
        if (!is_in_brackets && strchr(", \t\n", *at)) return true;
    }
    return false;
}

int host_pattern_check_marks(const char *pattern, struct error *err) {
    if (strchr(pattern, '\033'))
        return error_set(err, ERROR_INPUT, "turn colour off in the program that wrote it",
                         "'%.200s' holds a terminal's colour codes", pattern);
    if (!strchr(pattern, '*') && !text_starts_with(pattern, "`")) return 0;
    return error_set(err, ERROR_INPUT, "take out Markdown and wildcards",
                     "'%.200s' is not a host's name", pattern);
}
