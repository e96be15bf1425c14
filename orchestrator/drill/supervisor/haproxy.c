#include "drill/supervisor/haproxy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"

struct path practice_haproxy_file(const struct practice *fleet, uint32_t balancer,
                                  const char *extension) {
    char name[32];
    text_format(name, sizeof name, "haproxy-%u.%s", balancer + 1, extension);
    return practice_path(fleet, name);
}

static void add_server(struct text *out, const struct practice *fleet,
                       const struct board_host *host) {
    text_add_format(out, "%s %s:%u weight 100 check inter %ums fall %u rise %u\n", host->name,
                    host->address, fleet->board->host_port, practice_option(fleet, OPTION_CHECK_MS),
                    practice_option(fleet, OPTION_FALL), practice_option(fleet, OPTION_RISE));
}

static void add_backend(struct text *out, const struct practice *fleet, uint32_t cell) {
    text_add_format(out, "backend %s\n  balance roundrobin\n  option httpchk GET /health\n",
                    board_backend(fleet->board, cell).text);
    for (uint32_t index = 0; index < fleet->board->host_count; index++) {
        if (fleet->board->hosts[index].cell != cell) continue;
        text_add(out, "  server ");
        add_server(out, fleet, &fleet->board->hosts[index]);
    }
}

/* With no retries, a request sent to a dead host reaches the client as a failure. */
static void add_configuration(struct text *out, const struct practice *fleet, uint32_t balancer) {
    text_add_format(out,
                    "global\n  nbthread 1\n  maxconn 1500\n  stats maxconn 64\n"
                    "  stats socket %s level admin expose-fd listeners\n"
                    "defaults\n  mode http\n  retries 0\n  option http-server-close\n"
                    "  timeout connect 5s\n  timeout client 60s\n  timeout server %ums\n"
                    "  timeout check %ums\n",
                    practice_haproxy_file(fleet, balancer, "sock").text,
                    practice_option(fleet, OPTION_CLIENT_TIMEOUT_MS),
                    practice_option(fleet, OPTION_CHECK_TIMEOUT_MS));
    struct short_text first = board_backend(fleet->board, 0);
    text_add_format(out,
                    "frontend clients\n  bind 127.0.0.1:%u\n"
                    "  http-request set-query backend=%s unless { url_param(backend) -m found }\n"
                    "  http-request set-var(txn.share) url_param(backend),map_str_int(%s,100)\n"
                    "  use_backend shed if { rand(100),sub(txn.share) ge 0 }\n"
                    "  use_backend %%[url_param(backend)]\n"
                    "backend shed\n"
                    "  http-request return status %d content-type text/plain string shed\n",
                    fleet->balancer_ports[balancer], first.text,
                    practice_path(fleet, "share.map").text,
                    practice_option(fleet, OPTION_SHED) == SHED_SPILL ? 200 : 503);
    for (uint32_t cell = 0; cell < practice_option(fleet, OPTION_CELLS); cell++)
        add_backend(out, fleet, cell);
}

int practice_haproxy_configure(const struct practice *fleet, struct error *err) {
    struct text text = {0};
    for (uint32_t cell = 0; cell < practice_option(fleet, OPTION_CELLS); cell++)
        text_add_format(&text, "%s 100\n", board_backend(fleet->board, cell).text);
    int rc =
        file_write_atomic(practice_path(fleet, "share.map").text, text.bytes, text.length, err);
    for (uint32_t index = 0; rc == 0 && index < practice_option(fleet, OPTION_BALANCERS); index++) {
        text_clear(&text);
        add_configuration(&text, fleet, index);
        rc = file_write_atomic(practice_haproxy_file(fleet, index, "cfg").text, text.bytes,
                               text.length, err);
    }
    text_free(&text);
    return rc;
}

int practice_haproxy_start(struct practice *fleet, struct error *err) {
    if (practice_haproxy_configure(fleet, err) != 0) return -1;
    for (uint32_t index = 0; index < practice_option(fleet, OPTION_BALANCERS); index++) {
        struct path configuration = practice_haproxy_file(fleet, index, "cfg");
        struct path log = practice_haproxy_file(fleet, index, "log");
        const char *arguments[] = {fleet->haproxy_program.text, "-W", "-db", "-f",
                                   configuration.text,          NULL};
        fleet->balancers[index] =
            spawn_child(&(struct spawn){.arguments = arguments, .log = log.text}, err);
        if (fleet->balancers[index] < 0) return -1;
    }
    return 0;
}

/* Replaces *reply. False unless a whole, non-empty one came. */
static bool ask(const struct practice *fleet, uint32_t balancer, const char *line,
                struct text *reply) {
    struct sockaddr_un where = {.sun_family = AF_UNIX};
    struct timeval patience = {.tv_sec = 2};
    char bytes[16384];
    ssize_t length = -1;
    text_clear(reply);
    text_format(where.sun_path, sizeof where.sun_path, "%s",
                practice_haproxy_file(fleet, balancer, "sock").text);
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0) return false;
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(connection, (struct sockaddr *)&where, sizeof where) == 0 &&
        file_write_all(connection, line, strlen(line)))
        while ((length = TEMP_FAILURE_RETRY(read(connection, bytes, sizeof bytes))) > 0)
            text_add_bytes(reply, bytes, (size_t)length);
    close(connection);
    return length == 0 && reply->length > 0;
}

int practice_haproxy_add(const struct practice *fleet, const struct board_host *host,
                         struct error *err) {
    struct text line = {0};
    struct text reply = {0};
    char server[64];
    struct short_text backend = board_backend(fleet->board, host->cell);
    text_format(server, sizeof server, "%s/%s", backend.text, host->name);
    text_add_format(&line, "experimental-mode on;add server %s/", backend.text);
    add_server(&line, fleet, host);
    line.bytes[line.length - 1] = ';';
    text_add_format(&line,
                    "enable health %s;set server %s state drain;set server %s health down;set "
                    "server %s state ready\n",
                    server, server, server, server);
    int rc = 0;
    for (uint32_t index = 0; rc == 0 && index < practice_option(fleet, OPTION_BALANCERS); index++)
        if (!ask(fleet, index, line.bytes, &reply) || !strstr(reply.bytes, "registered"))
            rc = error_set(err, ERROR_SYSTEM, "adding hosts needs HAProxy 2.6 or later",
                           "HAProxy did not add %s: %s", server, text_string(&reply));
    text_free(&line);
    text_free(&reply);
    return rc;
}

/* One row of `show servers state`. */
static void read_row(const struct board *board, char *row, enum server_state *standings) {
    enum { NAME = 3, OPERATION = 5, ADMINISTRATION, WEIGHT, FIELD_COUNT };
    enum { DOWN = 0, STOPPING = 3, DRAIN_BITS = 0x18, CONFIGURED_OFF_BIT = 0x04 };
    const char *fields[FIELD_COUNT];
    for (size_t index = 0; index < FIELD_COUNT; index++)
        if (!(fields[index] = strsep(&row, " "))) return;
    int host = board_find(board, fields[NAME]);
    if (host < 0) return;
    long operation = strtol(fields[OPERATION], NULL, 10);
    long held = strtol(fields[ADMINISTRATION], NULL, 10) & ~(long)CONFIGURED_OFF_BIT;
    enum server_state server_state = SERVER_IN_ROTATION;
    if (held != 0 || operation == STOPPING || text_equal(fields[WEIGHT], "0"))
        server_state = SERVER_HELD_OUT;
    if (operation == DOWN && (held & ~(long)DRAIN_BITS) == 0) server_state = SERVER_DOWN;
    if (server_state > standings[host]) standings[host] = server_state;
}

/* One row of `show map`: an address, a backend and its share. */
static void read_share(const struct practice *fleet, char *row, uint32_t *shed_percent) {
    strsep(&row, " ");
    const char *backend = strsep(&row, " ");
    for (uint32_t cell = 0; row && cell < practice_option(fleet, OPTION_CELLS); cell++)
        if (text_equal(backend, board_backend(fleet->board, cell).text))
            shed_percent[cell] = 100 - count_min(100, (uint32_t)strtoul(row, NULL, 10));
}

bool practice_haproxy_read(const struct practice *fleet, struct balancer_sight *sight) {
    struct text question = {0};
    struct text reply = {0};
    bool answered = true;
    *sight = (struct balancer_sight){0};
    text_add_format(&question, "show servers state;show map %s\n",
                    practice_path(fleet, "share.map").text);
    for (uint32_t index = 0; answered && index < practice_option(fleet, OPTION_BALANCERS);
         index++) {
        answered = ask(fleet, index, question.bytes, &reply);
        for (char *rest = reply.bytes; answered && rest;) {
            char *row = strsep(&rest, "\n");
            if (!text_starts_with(row, "0x"))
                read_row(fleet->board, row, sight->standings);
            else if (index == 0)
                read_share(fleet, row, sight->shed_percent);
        }
    }
    text_free(&question);
    text_free(&reply);
    return answered;
}
