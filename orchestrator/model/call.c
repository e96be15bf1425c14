#include "model/call.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static const struct key tls_keys[] = {
    {"ca", KEY_PATH, offsetof(struct tls_settings, ca), KEY_TEMPLATE, .aliases = ALIASES("ca_file"),
     .help = "PEM file of the authorities to trust, in place of the system's."},
    {"cert", KEY_PATH, offsetof(struct tls_settings, cert), KEY_TEMPLATE,
     .aliases = ALIASES("cert_file"), .help = "PEM file of the client certificate."},
    {"key", KEY_PATH, offsetof(struct tls_settings, key), KEY_TEMPLATE,
     .aliases = ALIASES("key_file"),
     .help = "PEM file of the client's private key, unless cert holds it too."},
    {"insecure", KEY_BOOL, offsetof(struct tls_settings, insecure),
     .help = "Accept any server certificate."},
};

static int tls_finish(void *value, struct arena *arena, struct error *err) {
    const struct tls_settings *tls = value;
    (void)arena;
    if (!tls->key || tls->cert) return 0;
    return error_at(err, tls->place, "add cert", "tls has a key but no client certificate");
}

const struct section tls_section = {"tls", sizeof(struct tls_settings), SECTION_KEYS(tls_keys),
                                    .finish = tls_finish};

static const struct key http_keys[] = {
    {"url", KEY_TEXT, offsetof(struct http_call, url), KEY_REQUIRED | KEY_TEMPLATE,
     .help = "An http:// or https:// URL. Redirects are not followed."},
    {"method", KEY_TEXT, offsetof(struct http_call, method),
     .help = "GET by default, or POST when there is a body."},
    {"headers", KEY_PAIRS, offsetof(struct http_call, headers), KEY_TEMPLATE | KEY_SECRET,
     .help = "Request headers, by name."},
    {"body", KEY_TEXT, offsetof(struct http_call, body), KEY_TEMPLATE | KEY_JSON_TEXT,
     .help = "The request body. A map, a list, or text that opens with { or [, is sent as JSON."},
    {"status", KEY_COUNT, offsetof(struct http_call, status), KEY_LIST,
     .help = "The statuses that count as success; any 2xx by default."},
    {"tls", KEY_SECTION, offsetof(struct http_call, tls), .section = &tls_section,
     .help = "Certificates for https."},
    {"proxy", KEY_BOOL, offsetof(struct http_call, proxy),
     .help = "Obey http_proxy, https_proxy and no_proxy."},
    {"timeout", KEY_DURATION, offsetof(struct http_call, timeout_ms), KEY_POSITIVE,
     .help = "The call's timeout, which may stand here or beside `http`."},
};

int call_check_url(const char *url, struct place place, struct error *err) {
    if (strncasecmp(url, "http://", strlen("http://")) == 0) return 0;
    if (strncasecmp(url, "https://", strlen("https://")) == 0) return 0;
    if (text_starts_with(url, "{{")) return 0;
    return error_at(err, place, "begin it with http:// or https://", "'%s' is not an http URL",
                    url);
}

static bool is_http_token(const char *word) {
    if (*word == '\0') return false;
    while (isalnum((unsigned char)*word) || (*word && strchr("!#$%&'*+-.^_`|~", *word))) word++;
    return *word == '\0';
}

static int http_finish(void *value, struct arena *arena, struct error *err) {
    struct http_call *http = value;
    if (http->method) {
        if (!is_http_token(http->method)) {
            return error_at(err, http->place, "write one word, such as POST",
                            "'%s' is not an HTTP method", http->method);
        }
        char *method = arena_text(arena, http->method);
        for (char *at = method; *at; at++) *at = (char)toupper((unsigned char)*at);
        http->method = method;
    }
    for (size_t i = 0; i < http->headers.count; i++) {
        const struct pair *header = &http->headers.items[i];
        if (is_http_token(header->name) && !strpbrk(header->value, "\r\n")) continue;
        return error_at(err, http->place, "write each header as Name: value, on one line",
                        "the header '%s' is malformed", header->name);
    }
    for (size_t i = 0; i < http->status.count; i++) {
        if (http->status.items[i] >= 100 && http->status.items[i] <= 599) continue;
        return error_at(err, http->place, "give statuses from 100 to 599",
                        "%u is not an HTTP status", http->status.items[i]);
    }
    return call_check_url(http->url, http->place, err);
}

const struct section http_section = {"http", sizeof(struct http_call), SECTION_KEYS(http_keys),
                                     .shorthand = "url", .finish = http_finish};

static const struct key tcp_keys[] = {
    {"address", KEY_TEXT, offsetof(struct tcp_call, address), KEY_REQUIRED | KEY_TEMPLATE,
     .help = "HOST:PORT, or the path of a unix socket."},
    {"send", KEY_TEXT, offsetof(struct tcp_call, send), KEY_TEMPLATE,
     .help = "Text to send. The reply is then read until the peer closes."},
    {"until", KEY_TEXT, offsetof(struct tcp_call, until),
     .help = "The reply is what comes before this text, and need not wait for the peer to close."},
};

static const struct section tcp_section = {"tcp", sizeof(struct tcp_call), SECTION_KEYS(tcp_keys),
                                           .shorthand = "address"};

static const struct key call_keys[] = {
    {"http", KEY_SECTION, offsetof(struct call, http), .section = &http_section,
     .help = "An HTTP request: a URL, or its parts."},
    {"command", KEY_TEXT, offsetof(struct call, command), KEY_LIST | KEY_TEMPLATE,
     .help = "A program and its arguments, run here in the plan's folder with no shell."},
    {"ssh", KEY_TEXT, offsetof(struct call, ssh), KEY_TEMPLATE | KEY_NEEDS_HOST,
     .help = "A command line for the host's shell."},
    {"tcp", KEY_SECTION, offsetof(struct call, tcp_keys), .section = &tcp_section,
     .help = "A socket that must accept a connection: its address, or that and what to send."},
    {"timeout", KEY_DURATION, offsetof(struct call, timeout_ms), KEY_POSITIVE,
     .help = "How long the call may take: 5s by default, 5m for restart and stop."},
    {"max_reply_bytes", KEY_COUNT, offsetof(struct call, max_reply_bytes), KEY_POSITIVE,
     .help = "A longer reply fails the call; 8388608 by default."},
};

static int count_ways(const struct call *call) {
    return (call->http != NULL) + (call->command.count > 0) + (call->ssh != NULL) +
           (call->tcp || call->tcp_keys);
}

bool call_is_given(const struct call *call) { return count_ways(call) > 0; }

static int check_command(const struct call *call, struct error *err) {
    const char *program = call->command.items[0];
    if (*program == '\0') {
        return error_at(err, call->place, "name a program first", "the command is empty");
    }
    if (call->command.count == 1 && program[strcspn(program, " /{")] == ' ') {
        return error_at(err, call->place,
                        "write a list, such as [systemctl, restart, web], or [sh, -c, \"...\"]",
                        "command runs no shell, so '%s' would be the name of one program", program);
    }
    return 0;
}

static int optional_call_finish(void *value, struct arena *arena, struct error *err) {
    struct call *call = value;
    (void)arena;
    if (call->http && call->timeout_ms == 0) call->timeout_ms = call->http->timeout_ms;
    if (call->tcp_keys) {
        const struct tcp_call *tcp = call->tcp_keys;
        call->tcp = tcp->address;
        call->input = tcp->send || !tcp->until ? tcp->send : "";
        call->until = tcp->until;
    }
    if (call->until && *call->until == '\0')
        return error_at(err, call->place, "give the text that ends a reply, or take it out",
                        "until is empty");
    if (count_ways(call) > 1) {
        return error_at(err, call->place, "keep one",
                        "a call has more than one of http, command, ssh and tcp");
    }
    if (call->ssh && call->ssh[strspn(call->ssh, " \t\n")] == '\0') {
        return error_at(err, call->place, "give the command line to run", "ssh is empty");
    }
    if (call->tcp && !strpbrk(call->tcp, ":/{")) {
        return error_at(err, call->place, "write it as \"{{address}}:8080\"",
                        "tcp needs HOST:PORT or the path of a socket, not '%s'", call->tcp);
    }
    return call->command.count > 0 ? check_command(call, err) : 0;
}

static int call_finish(void *value, struct arena *arena, struct error *err) {
    const struct call *call = value;
    if (call_is_given(call)) return optional_call_finish(value, arena, err);
    return error_at(err, call->place, "add one of http, command, ssh and tcp",
                    "this call does not say what to do");
}

const struct section call_section = {"call", sizeof(struct call), SECTION_KEYS(call_keys),
                                     .finish = call_finish};
const struct section optional_call_section = {"call", sizeof(struct call), SECTION_KEYS(call_keys),
                                              .finish = optional_call_finish};

static const struct key reading_keys[] = {
    {"call", KEY_SECTION, offsetof(struct reading, call), KEY_EMBEDDED | KEY_INLINE,
     .section = &optional_call_section, .help = "The call whose reply is read."},
    {"json", KEY_TEXT, offsetof(struct reading, json), KEY_TEMPLATE,
     .help = "A JSON Pointer into the reply, such as /map/members."},
    {"metric", KEY_TEXT, offsetof(struct reading, metric), KEY_TEMPLATE,
     .help = "One series of a Prometheus text reply: name{label=\"value\"}."},
    {"regex", KEY_TEXT, offsetof(struct reading, regex),
     .help = "A regular expression; the value is its first group, or else the whole match."},
    {"jq", KEY_TEXT, offsetof(struct reading, call.jq), KEY_TEMPLATE,
     .help = "A jq program for a JSON reply. A {{name}} in it is a string, quotes included."},
};

int reading_selector_count(const struct reading *reading) {
    return (reading->json != NULL) + (reading->metric != NULL) + (reading->regex != NULL) +
           (reading->call.jq != NULL);
}

static int optional_reading_finish(void *value, struct arena *arena, struct error *err) {
    const struct reading *reading = value;
    (void)arena;
    if (reading_selector_count(reading) > 1) {
        return error_at(err, reading->place, "keep one",
                        "a reading has more than one of json, metric, regex and jq");
    }
    if (reading->json && reading->json[0] != '\0' && reading->json[0] != '/') {
        return error_at(err, reading->place, "begin each step with a slash, as in /map/members",
                        "'%s' is not a JSON Pointer", reading->json);
    }
    return 0;
}

static int reading_finish(void *value, struct arena *arena, struct error *err) {
    const struct reading *reading = value;
    if (call_is_given(&reading->call)) return optional_reading_finish(value, arena, err);
    return error_at(err, reading->place, "add one of http, command, ssh and tcp",
                    "this reading does not say where to read");
}

const struct section reading_section = {"reading", sizeof(struct reading),
                                        SECTION_KEYS(reading_keys), .finish = reading_finish};
const struct section optional_reading_section = {"reading", sizeof(struct reading),
                                                 SECTION_KEYS(reading_keys),
                                                 .finish = optional_reading_finish};

static const struct key bounds_keys[] = {
    {"equals", KEY_TEXT, offsetof(struct bounds, equals), KEY_TEMPLATE | KEY_TAKES_NULL,
     .help = "The value that the reading must have."},
    {"min", KEY_NUMBER, offsetof(struct bounds, min), .help = "The least that it may be."},
    {"max", KEY_NUMBER, offsetof(struct bounds, max), .help = "The most that it may be."},
};

static int bounds_finish(void *value, struct arena *arena, struct error *err) {
    const struct bounds *bounds = value;
    (void)arena;
    if (!bounds->min.given || !bounds->max.given || bounds->min.value <= bounds->max.value) {
        return 0;
    }
    return error_at(err, bounds->place, "lower min or raise max",
                    "min (%g) is above max (%g), so no reading could pass", bounds->min.value,
                    bounds->max.value);
}

const struct section bounds_section = {"bounds", sizeof(struct bounds), SECTION_KEYS(bounds_keys),
                                       .finish = bounds_finish};

static const struct key ssh_keys[] = {
    {"user", KEY_TEXT, offsetof(struct ssh_settings, user), KEY_TEMPLATE,
     .help = "The login, unless the inventory gives the host its own."},
    {"port", KEY_COUNT, offsetof(struct ssh_settings, port), KEY_POSITIVE,
     .help = "The port, unless the inventory gives the host its own."},
    {"options", KEY_TEXT, offsetof(struct ssh_settings, options),
     KEY_LIST | KEY_TEMPLATE | KEY_ASSIGNMENTS,
     .help = "Arguments for ssh, such as [-J, bastion], or settings such as IdentityFile=key."},
    {"max_connections", KEY_COUNT, offsetof(struct ssh_settings, max_connections), KEY_POSITIVE,
     "128", .help = "The most ssh connections, busy or kept for reuse. Further calls queue."},
    {"verbatim", KEY_BOOL, offsetof(struct ssh_settings, is_verbatim),
     .help = "Send each line as it is, for a forced command or a host with no /bin/sh. A lost "
             "connection can then cut a restart short."},
};

static int ssh_finish(void *value, struct arena *arena, struct error *err) {
    const struct ssh_settings *ssh = value;
    (void)arena;
    if (ssh->port <= UINT16_MAX) return 0;
    return error_at(err, ssh->place, "give a port from 1 to 65535", "%u is not a port", ssh->port);
}

const struct section ssh_section = {"ssh", sizeof(struct ssh_settings), SECTION_KEYS(ssh_keys),
                                    .finish = ssh_finish};

int64_t call_timeout_ms(const struct call *call) {
    return call->timeout_ms > 0 ? call->timeout_ms : CALL_TIMEOUT_DEFAULT_MS;
}

/* A proxy's ways to say that it got no answer, though it may have passed the request on. Envoy
 * says it with 503, and Cloudflare and others have numbers of their own, from 520. */
static bool is_from_gateway(int status) {
    return (status >= 502 && status <= 504) || status >= 520;
}

enum outcome reply_outcome(const struct reply *reply) {
    if (reply->kind == REPLY_OK) return OUTCOME_OK;
    if (reply->kind == REPLY_BAD)
        return reply->status < 0 || is_from_gateway(reply->status) ? OUTCOME_UNKNOWN
                                                                   : OUTCOME_FAILED;
    return reply->kind == REPLY_LOST ? OUTCOME_UNKNOWN : OUTCOME_NOT_RUN;
}

static bool tls_equal(const struct tls_settings *left, const struct tls_settings *right) {
    if (!left || !right) return left == right;
    return text_equal(left->ca, right->ca) && text_equal(left->cert, right->cert) &&
           text_equal(left->key, right->key) && left->insecure == right->insecure;
}

static bool http_equal(const struct http_call *left, const struct http_call *right) {
    if (!left || !right) return left == right;
    if (left->headers.count != right->headers.count) return false;
    if (left->status.count != right->status.count) return false;
    for (size_t i = 0; i < left->headers.count; i++) {
        const struct pair *header = &left->headers.items[i];
        if (!text_equal(header->value, pairs_get(right->headers, header->name))) return false;
    }
    for (size_t i = 0; i < left->status.count; i++) {
        if (left->status.items[i] != right->status.items[i]) return false;
    }
    return text_equal(left->url, right->url) && text_equal(left->method, right->method) &&
           text_equal(left->body, right->body) && tls_equal(left->tls, right->tls) &&
           left->proxy == right->proxy;
}

bool call_equal(const struct call *left, const struct call *right) {
    if (left->command.count != right->command.count) return false;
    for (size_t i = 0; i < left->command.count; i++) {
        if (!text_equal(left->command.items[i], right->command.items[i])) return false;
    }
    return http_equal(left->http, right->http) && text_equal(left->ssh, right->ssh) &&
           text_equal(left->tcp, right->tcp) && text_equal(left->input, right->input) &&
           text_equal(left->until, right->until) && text_equal(left->jq, right->jq) &&
           text_equal(left->ssh_host, right->ssh_host) && left->is_literal == right->is_literal &&
           call_timeout_ms(left) == call_timeout_ms(right) &&
           left->max_reply_bytes == right->max_reply_bytes;
}

bool call_mentions(const struct call *call, struct pairs vars, const char *name) {
    if (call->is_literal) return false;
    for (size_t i = 0; i < call->command.count; i++) {
        if (template_mentions(call->command.items[i], vars, name)) return true;
    }
    if (template_mentions(call->jq, vars, name)) return true;
    if (call->tcp && template_mentions(call->input, vars, name)) return true;
    const struct http_call *http = call->http;
    if (!http) return template_mentions(call->ssh ? call->ssh : call->tcp, vars, name);
    for (size_t i = 0; i < http->headers.count; i++) {
        if (template_mentions(http->headers.items[i].value, vars, name)) return true;
    }
    return template_mentions(http->url, vars, name) || template_mentions(http->body, vars, name);
}
