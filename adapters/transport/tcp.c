/* tcp.c: connects to a TCP or unix socket and, given input, sends it and reads the reply. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "adapters/transport/job.h"
#include "adapters/transport/resolver.h"
#include "model/secrets.h"

enum { BACKLOG_REST_MS = 50 };

struct exchange {
    int socket;
    uv_poll_t *poll;
    uint16_t port;
    char *addresses;
    char *untried; /* Within addresses; NULL when none is left. */
    bool is_connected;
    bool was_refused;
    size_t sent;
};

static void try_next_address(struct job *job, int last_error);

static void hang_up(struct exchange *exchange) {
    transport_discard(exchange->poll);
    if (exchange->socket >= 0) close(exchange->socket);
    exchange->poll = NULL;
    exchange->socket = -1;
}

static void fail_lost(struct job *job) {
    job_fail(job, REPLY_LOST, -1, "%s: %s", job->request.target, strerror(errno));
}

/* Looks only at what the last `fresh` bytes may have completed. */
static bool cut_at_end(struct job *job, size_t fresh) {
    const char *until = job->request.until;
    if (!until) return false;
    size_t reach = fresh + strlen(until);
    size_t from = job->body.length > reach ? job->body.length - reach : 0;
    const char *end = memmem(job->body.bytes + from, job->body.length - from, until, strlen(until));
    if (end) job_cut_body(job, (size_t)(end - job->body.bytes));
    return end != NULL;
}

static void fail_unfinished(struct job *job) {
    struct text excerpt = {0};
    secrets_excerpt(&excerpt, text_string(&job->body), job->body.length, EXCERPT_BYTES);
    job_fail(job, REPLY_BAD, -1, "%s closed the connection before `until` came%s%s",
             job->request.target, excerpt.length > 0 ? ": " : "", text_string(&excerpt));
    text_free(&excerpt);
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    struct job *job = poll->data;
    const struct exchange *exchange = job->attempt;
    char bytes[1 << 16];
    (void)events;
    ssize_t length = read(exchange->socket, bytes, sizeof bytes);
    bool fits = length <= 0 || job_receive(job, bytes, (size_t)length);
    if (length == 0 && job->request.until) {
        fail_unfinished(job);
    } else if (length == 0 || (length > 0 && cut_at_end(job, (size_t)length))) {
        job_succeed(job, -1);
    } else if (length < 0 && errno != EAGAIN && errno != EINTR) {
        fail_lost(job);
    } else if (!fits) {
        job_fail_oversized(job);
    } else if (status < 0) {
        uv_poll_start(poll, UV_READABLE, on_readable); /* libuv stops a poll that sees an error. */
    }
}

static void on_writable(uv_poll_t *poll, int status, int events) {
    struct job *job = poll->data;
    struct exchange *exchange = job->attempt;
    const char *input = job->request.input;
    (void)status;
    if (!exchange->is_connected) {
        int error_number = 0;
        socklen_t size = sizeof error_number;
        getsockopt(exchange->socket, SOL_SOCKET, SO_ERROR, &error_number, &size);
        if (error_number != 0) {
            try_next_address(job, error_number);
            return;
        }
        exchange->is_connected = true;
    }
    if (!input) {
        job_succeed(job, -1);
        return;
    }
    const char *rest = input + exchange->sent;
    ssize_t length = send(exchange->socket, rest, strlen(rest), MSG_NOSIGNAL);
    if (length < 0 && errno != EAGAIN && errno != EINTR) {
        fail_lost(job);
        return;
    }
    if (length > 0) exchange->sent += (size_t)length;
    /* Reading meanwhile keeps a peer that answers as it goes from blocking on us. */
    if (input[exchange->sent] == '\0') {
        uv_poll_start(poll, UV_READABLE, on_readable);
    } else {
        uv_poll_start(poll, UV_READABLE | UV_WRITABLE, on_writable);
        if (events & UV_READABLE) on_readable(poll, 0, events);
    }
}

/* Returns 0 once the connection is under way, or else errno. */
static int dial(struct job *job, const struct sockaddr *address, socklen_t size) {
    struct exchange *exchange = job->attempt;
    exchange->socket = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (exchange->socket < 0) return errno;
    if (connect(exchange->socket, address, size) != 0 && errno != EINPROGRESS) return errno;
    exchange->poll = transport_handle(job->transport);
    REQUIRE(uv_poll_init(job->transport->loop, exchange->poll, exchange->socket) == 0);
    exchange->poll->data = job;
    uv_poll_start(exchange->poll, UV_WRITABLE, on_writable);
    return 0;
}

static int dial_inet(struct job *job, char *host) {
    const struct exchange *exchange = job->attempt;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
    if (*host != '[') {
        if (uv_ip4_addr(host, exchange->port, &ipv4) != 0) return EINVAL;
        return dial(job, (struct sockaddr *)&ipv4, sizeof ipv4);
    }
    host[strlen(host) - 1] = '\0';
    if (uv_ip6_addr(host + 1, exchange->port, &ipv6) != 0) return EINVAL;
    return dial(job, (struct sockaddr *)&ipv6, sizeof ipv6);
}

static void try_next_address(struct job *job, int last_error) {
    struct exchange *exchange = job->attempt;
    for (;;) {
        hang_up(exchange);
        if (last_error == ECONNREFUSED) exchange->was_refused = true;
        if (!exchange->untried || is_shortage(last_error)) break;
        last_error = dial_inet(job, strsep(&exchange->untried, ","));
        if (last_error == 0) return;
    }
    if (is_shortage(last_error)) {
        job_run_short(job, last_error);
    } else {
        job_fail(job, exchange->was_refused ? REPLY_REFUSED : REPLY_UNREACHABLE, -1, "%s: %s",
                 job->request.target, strerror(exchange->was_refused ? ECONNREFUSED : last_error));
    }
}

static void on_resolved(struct job *job, const char *addresses) {
    struct exchange *exchange = job->attempt;
    exchange->addresses = memory_text(addresses);
    exchange->untried = exchange->addresses;
    try_next_address(job, 0);
}

static void begin_unix(struct job *job) {
    struct exchange *exchange = job->attempt;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = job->request.target;
    const char *folder = *path == '/' ? NULL : job->transport->folder;
    int length = snprintf(address.sun_path, sizeof address.sun_path, "%s%s%s", folder ? folder : "",
                          folder ? "/" : "", path);
    if ((size_t)length >= sizeof address.sun_path) {
        job_fail(job, REPLY_NOT_MADE, -1, "%s: a socket's path may have %zu bytes at most", path,
                 sizeof address.sun_path - 1);
        return;
    }
    int error_number = dial(job, (struct sockaddr *)&address, sizeof address);
    if (error_number == EAGAIN && job->spent_ms < job->request.timeout_ms) {
        job->spent_ms += BACKLOG_REST_MS;
        job_rest(job, BACKLOG_REST_MS);
    } else if (error_number == EAGAIN) {
        job_fail(job, REPLY_UNREACHABLE, -1, "%s: it accepts no more connections", path);
    } else if (error_number == ENOENT) {
        job_fail(job, REPLY_REFUSED, -1, "%s: %s", path, strerror(ENOENT));
    } else if (error_number != 0) {
        exchange->untried = NULL;
        try_next_address(job, error_number);
    }
}

static void begin(struct job *job) {
    const char *target = job->request.target;
    struct exchange *exchange = memory_new(1, sizeof *exchange);
    exchange->socket = -1;
    job->attempt = exchange;
    if (strchr(target, '/')) {
        begin_unix(job);
        return;
    }
    const char *colon = strrchr(target, ':');
    uint32_t port = 0;
    struct error err;
    if (!colon || colon == target || count_parse(colon + 1, &port, &err) != 0 || port == 0 ||
        port > UINT16_MAX) {
        job_fail(job, REPLY_NOT_MADE, -1, "'%s' is not HOST:PORT", target);
        return;
    }
    struct text host = {0};
    text_add_bytes(&host, target, (size_t)(colon - target));
    exchange->port = (uint16_t)port;
    job->on_resolved = on_resolved;
    if (*target == '[') {
        on_resolved(job, host.bytes);
    } else {
        resolver_find(job, host.bytes);
    }
    text_free(&host);
}

static void expire(struct job *job) {
    const struct exchange *exchange = job->attempt;
    if (resolver_expire(job)) return;
    job_fail(job, exchange->is_connected ? REPLY_LOST : REPLY_UNREACHABLE, -1,
             "%s: timed out after %s with no %s", job->request.target,
             duration_text(job->request.timeout_ms).text,
             exchange->is_connected ? "complete reply" : "connection");
}

static void release(struct job *job) {
    struct exchange *exchange = job->attempt;
    hang_up(exchange);
    free(exchange->addresses);
    free(exchange);
}

const struct way tcp_way = {POOL_SOCKETS, begin, expire, release};
