/* Stands for a whole fleet of HTTP hosts: one process in which each address of 127.0.0.0/14 is a
 * host. It accepts nothing from beyond the loopback device.
 *
 * Usage: many_endpoints METRICS_FILE MEMBERS_FILE WARMUP_MS
 * Prints its port, and ends when its standard input does. /restart changes a host's /status at
 * once, and fails its /work for the warm-up. /counts tells what the whole fleet has been asked. */
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "base/file.h"
#include "base/memory.h"

enum { PAGE_BYTES_MAX = 64 << 20, BACKLOG = 4096, HOSTS_MAX = 1 << 18, REQUEST_BYTES_MAX = 1024 };

struct endpoint {
    uint32_t boot;
    uint64_t warm_ms;
};

struct client {
    uv_tcp_t tcp;
    struct endpoint *endpoint;
    size_t length;
    char request[REQUEST_BYTES_MAX];
};

struct answer {
    uv_write_t write;
    char head[96];
    char body[160];
};

static struct {
    struct endpoint endpoints[HOSTS_MAX];
    struct text metrics, members;
    uint64_t warmup_ms;
    size_t requests, probes, probes_at_rest, maps, restarts, restarted_hosts;
} fleet;

static void free_handle(uv_handle_t *handle) { free(handle); }

static void on_written(uv_write_t *write, int status) {
    (void)status;
    free(write);
}

static void restart(struct endpoint *endpoint, uint64_t now_ms) {
    fleet.restarts++;
    fleet.restarted_hosts += endpoint->boot++ == 0;
    endpoint->warm_ms = now_ms + fleet.warmup_ms;
}

static void answer_request(struct client *client, const char *path) {
    struct answer *answer = memory_new(1, sizeof *answer);
    const struct text *page = NULL;
    uint64_t now_ms = uv_now(client->tcp.loop);
    int status = 200;
    fleet.requests += !text_starts_with(path, "/health") && !text_starts_with(path, "/counts");
    if (text_starts_with(path, "/metrics")) {
        page = &fleet.metrics;
    } else if (text_starts_with(path, "/members")) {
        fleet.maps++;
        page = &fleet.members;
    } else if (text_starts_with(path, "/work")) {
        fleet.probes++;
        fleet.probes_at_rest += client->endpoint->boot == 0;
        if (now_ms < client->endpoint->warm_ms) status = 503;
    } else if (text_starts_with(path, "/status")) {
        text_format(answer->body, sizeof answer->body, "{\"boot\": %u}", client->endpoint->boot);
    } else if (text_starts_with(path, "/restart")) {
        restart(client->endpoint, now_ms);
    } else if (text_starts_with(path, "/counts")) {
        text_format(answer->body, sizeof answer->body, "[%zu, %zu, %zu, %zu, %zu, %zu]",
                    fleet.requests, fleet.probes, fleet.probes_at_rest, fleet.maps, fleet.restarts,
                    fleet.restarted_hosts);
    }
    uv_buf_t body = page ? uv_buf_init(page->bytes, (unsigned)page->length)
                         : uv_buf_init(answer->body, (unsigned)strlen(answer->body));
    text_format(answer->head, sizeof answer->head, "HTTP/1.1 %d -\r\nContent-Length: %zu\r\n\r\n",
                status, body.len);
    uv_buf_t parts[] = {uv_buf_init(answer->head, (unsigned)strlen(answer->head)), body};
    if (uv_write(&answer->write, (uv_stream_t *)client, parts, 2, on_written) != 0) free(answer);
}

static void lend_request(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    struct client *client = (struct client *)handle;
    (void)suggested;
    *buffer = uv_buf_init(client->request + client->length,
                          (unsigned)(sizeof client->request - 1 - client->length));
}

/* Its clients send no body, and wait for each answer. */
static void on_request_bytes(uv_stream_t *stream, ssize_t length, const uv_buf_t *buffer) {
    struct client *client = (struct client *)stream;
    (void)buffer;
    if (length < 0) {
        uv_close((uv_handle_t *)stream, free_handle);
        return;
    }
    client->length += (size_t)length;
    client->request[client->length] = '\0';
    if (!strstr(client->request, "\r\n\r\n")) return;
    client->length = 0;
    answer_request(client, client->request + strcspn(client->request, "/"));
}

static struct sockaddr_in own_address(const uv_tcp_t *tcp) {
    struct sockaddr_in address;
    int size = sizeof address;
    REQUIRE(uv_tcp_getsockname(tcp, (struct sockaddr *)&address, &size) == 0);
    return address;
}

static void on_connection(uv_stream_t *server, int status) {
    if (status != 0) return;
    struct client *client = memory_new(1, sizeof *client);
    uv_tcp_init(server->loop, &client->tcp);
    REQUIRE(uv_accept(server, (uv_stream_t *)client) == 0);
    uv_tcp_nodelay(&client->tcp, 1);
    client->endpoint =
        &fleet.endpoints[ntohl(own_address(&client->tcp).sin_addr.s_addr) % HOSTS_MAX];
    uv_read_start((uv_stream_t *)client, lend_request, on_request_bytes);
}

static void lend_scrap(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    static char bytes[64];
    (void)handle, (void)suggested;
    *buffer = uv_buf_init(bytes, sizeof bytes);
}

static void on_input(uv_stream_t *stream, ssize_t length, const uv_buf_t *buffer) {
    (void)buffer;
    if (length < 0) uv_stop(stream->loop);
}

static int listen_on_loopback(uv_tcp_t *server) {
    struct sockaddr_in address = {.sin_family = AF_INET};
    uv_os_fd_t descriptor = -1;
    REQUIRE(uv_tcp_init_ex(uv_default_loop(), server, AF_INET) == 0);
    REQUIRE(uv_fileno((uv_handle_t *)server, &descriptor) == 0);
    REQUIRE(setsockopt(descriptor, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") == 0);
    REQUIRE(uv_tcp_bind(server, (struct sockaddr *)&address, 0) == 0);
    REQUIRE(uv_listen((uv_stream_t *)server, BACKLOG, on_connection) == 0);
    return ntohs(own_address(server).sin_port);
}

int main(int argument_count, char **arguments) {
    struct error err = {.cause = "usage: many_endpoints METRICS_FILE MEMBERS_FILE WARMUP_MS"};
    if (argument_count != 4 || file_read(arguments[1], PAGE_BYTES_MAX, &fleet.metrics, &err) != 0 ||
        file_read(arguments[2], PAGE_BYTES_MAX, &fleet.members, &err) != 0) {
        fprintf(stderr, "%s\n", err.cause);
        return EXIT_FAILURE;
    }
    fleet.warmup_ms = strtoull(arguments[3], NULL, 10);
    signal(SIGPIPE, SIG_IGN);

    static uv_tcp_t server;
    static uv_pipe_t input;
    printf("%d\n", listen_on_loopback(&server));
    fflush(stdout);
    uv_pipe_init(uv_default_loop(), &input, 0);
    REQUIRE(uv_pipe_open(&input, 0) == 0);
    uv_read_start((uv_stream_t *)&input, lend_scrap, on_input);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return EXIT_SUCCESS;
}
