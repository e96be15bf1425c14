#include "adapters/balancer/haproxy/socket.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "adapters/balancer/haproxy/reply.h"
#include "adapters/service/program.h"

enum {
    LINE_BYTES_MAX = 8000, /* HAProxy hangs, with no error, on a line past its buffer. */
    REPLY_BYTES_MAX = 256 << 20,
};

static const struct key socket_keys[] = {
    {"path", KEY_PATH, offsetof(struct haproxy_socket_plan, path), KEY_REQUIRED | KEY_TEMPLATE,
     .help = "The socket's path, or host:port."},
    {"ssh", KEY_TEXT, offsetof(struct haproxy_socket_plan, ssh), KEY_TEMPLATE,
     .help = "The machine that has the socket. It needs socat, python3 or nc."},
    {"sudo", KEY_BOOL, offsetof(struct haproxy_socket_plan, sudo),
     .help = "With ssh: open the socket through sudo."},
};

const struct section haproxy_socket_section = {.name = "haproxy socket",
                                               .size = sizeof(struct haproxy_socket_plan),
                                               SECTION_KEYS(socket_keys),
                                               .shorthand = "path"};

/* Copies stdin to the socket $1 and the answer to stdout, each program run through $2. */
static const char relay_script[] =
    "if command -v socat >/dev/null; then exec $2 socat -t 3600 - \"UNIX-CONNECT:$1\"; "
    "elif command -v python3 >/dev/null; then exec $2 python3 -c \"import socket, sys; "
    "sys.tracebacklimit = 0; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); "
    "s.sendall(sys.stdin.buffer.read()); "
    "sys.stdout.buffer.write(s.makefile('rb').read())\" \"$1\"; "
    "elif command -v nc >/dev/null; then exec $2 nc -U \"$1\"; "
    "else echo \"install socat, python3 or nc there\" >&2; exit 127; fi";

/* The plan made a path of whatever was written. HAProxy's own prefixes are understood. */
static const char *address_in(const char *path) {
    const char *prefixed = strstr(path, "unix@/");
    if (prefixed) return prefixed + strlen("unix@");
    const char *last = strrchr(path, '/');
    last = last ? last + 1 : path;
    const char *colon = strrchr(last, ':');
    uint64_t port;
    if (!colon || !span_whole_number(span_of(colon + 1), &port)) return path;
    return strchr(last, '@') ? strchr(last, '@') + 1 : last;
}

static int reach_over_ssh(struct haproxy_socket *socket, const struct haproxy_socket_plan *plan,
                          const struct adapter_context *around, struct arena *arena,
                          struct error *err) {
    const char *host = program_fill_ssh_host(plan->ssh, around, plan->place, arena, err);
    if (!host) return -1;
    const char *path = socket->call.tcp;
    if (path[0] != '/') {
        return error_at(err, plan->place, "give the path of a unix socket on that machine",
                        "%s cannot be reached over ssh", socket->label);
    }
    const char *const words[] = {
        "sh", "-c", relay_script, "haproxy-socket", path, plan->sudo ? "sudo -n" : "", NULL};
    struct program relay = {
        .words = words, .ssh_host = host, .timeout_ms = socket->call.timeout_ms};
    socket->call = program_call(&relay, arena);
    socket->label =
        arena_format(arena, "%s:%s", program_shown(plan->ssh, host, around), socket->label);
    return 0;
}

int haproxy_socket_init(struct haproxy_socket *socket, const struct haproxy_socket_plan *plan,
                        int64_t timeout_ms, const struct adapter_context *around,
                        struct arena *arena, struct error *err) {
    const char *path = program_fill(plan->path, around, NULL, plan->place, arena, err);
    if (!path) return -1;
    const char *address = address_in(path);
    *socket = (struct haproxy_socket){
        .place = plan->place,
        .label = program_shown(plan->path, address, around),
        .is_local = !plan->ssh && address[0] == '/',
        .caller = around->caller,
        .call = {.tcp = address, .timeout_ms = timeout_ms, .is_literal = true},
    };
    if (plan->ssh) return reach_over_ssh(socket, plan, around, arena, err);
    if (!plan->sudo) return 0;
    return error_at(err, plan->place, "add ssh: HOST, or join the socket's group instead",
                    "sudo is for a socket that is reached over ssh");
}

size_t haproxy_talk_add(struct haproxy_talk *talk, const char *format, ...) {
    char command[LINE_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    text_add(&talk->commands, command);
    text_add_char(&talk->commands, '\n');
    return talk->command_count++;
}

static void pair_answers(struct haproxy_talk *talk) {
    talk->answers = memory_new(talk->command_count, sizeof *talk->answers);
    struct span rest = {talk->replies.bytes, talk->replies.length};
    for (size_t i = 0; i < talk->command_count; i++) haproxy_next_answer(&rest, &talk->answers[i]);
}

static bool keep_answers(struct haproxy_talk *talk, const struct reply *reply) {
    struct span rest = {reply->body, reply->length};
    struct span answer;
    for (size_t i = 0; i < talk->commands_in_flight; i++) {
        if (!haproxy_next_answer(&rest, &answer)) return false;
    }
    text_add_bytes(&talk->replies, reply->body, reply->length - rest.length);
    return true;
}

static void send_line(struct haproxy_talk *talk);

static void on_reply(void *context, const struct reply *reply) {
    struct haproxy_talk *talk = context;
    const char *label = talk->socket->label;
    talk->may_have_run |=
        reply->kind == REPLY_OK || reply->kind == REPLY_BAD || reply->kind == REPLY_LOST;
    if (reply->kind != REPLY_OK) {
        /* The master socket answers, and then stays open. */
        bool may_be_master = reply->kind == REPLY_LOST && talk->effect != EFFECT_CHANGES;
        /* A failed connection's problem begins with the address too. */
        bool is_named =
            text_starts_with(reply->problem, label) && reply->problem[strlen(label)] == ':';
        text_format(talk->problem, sizeof talk->problem, "HAProxy at %s%s%s%s",
                    is_named ? "" : label, is_named ? "" : ": ", reply->problem,
                    may_be_master ? "; if that is its master socket (-S), name a `stats socket`"
                                  : "");
    } else if (!keep_answers(talk, reply)) {
        text_format(talk->problem, sizeof talk->problem,
                    "HAProxy at %s: the answer was cut short, or is not HAProxy's: \"%.*s\"", label,
                    SPAN_SHOWN(span_first_line(span_of(reply->body))));
    } else if (talk->bytes_sent < talk->commands.length) {
        send_line(talk);
        return;
    } else {
        pair_answers(talk);
    }
    talk->done(talk->context);
}

static void send_line(struct haproxy_talk *talk) {
    struct span rest = span_of(talk->commands.bytes + talk->bytes_sent);
    struct text line = {0};
    for (talk->commands_in_flight = 0; rest.length > 0; talk->commands_in_flight++) {
        struct span command = span_cut(&rest, '\n');
        if (line.length > 0 && line.length + command.length + 2 > LINE_BYTES_MAX) break;
        if (line.length > 0) text_add_char(&line, ';');
        text_add_bytes(&line, command.bytes, command.length);
        talk->bytes_sent += command.length + 1;
    }
    text_add_char(&line, '\n');
    struct call call = talk->socket->call;
    call.max_reply_bytes = REPLY_BYTES_MAX;
    call.effect = talk->effect;
    call.input = text_string(&line);
    struct caller *caller = talk->socket->caller;
    caller->start(caller, &call, &(struct scope){0}, on_reply, talk);
    text_free(&line);
}

void haproxy_talk_start(struct haproxy_talk *talk, const struct haproxy_socket *socket,
                        talk_fn *done, void *context) {
    REQUIRE(talk->command_count > 0);
    talk->socket = socket;
    talk->done = done;
    talk->context = context;
    send_line(talk);
}

void haproxy_talk_free(struct haproxy_talk *talk) {
    text_free(&talk->commands);
    text_free(&talk->replies);
    free(talk->answers);
    *talk = (struct haproxy_talk){0};
}

const char *haproxy_escape(struct arena *arena, struct span word) {
    char *escaped = arena_new(arena, word.length * 2 + 1, 1);
    size_t length = 0;
    for (size_t i = 0; i < word.length; i++) {
        if (strchr(" \t;\\<", word.bytes[i])) escaped[length++] = '\\';
        escaped[length++] = word.bytes[i];
    }
    return escaped;
}
