#include "live/control/control_server.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "live/clock.h"
#include "live/lock/holder.h"
#include "live/loop.h"

enum { PEERS_MAX = 32, BACKLOG = 16, REQUEST_TIMEOUT_MS = 10000 };

/* A free slot has no pipe. */
struct peer {
    struct control_server *server;
    uv_pipe_t *pipe;
    int64_t since_ms;
    struct text request;
    struct text reply; /* Once it is set, it waits until the run has saved so much. */
    uint64_t recorded;
};

struct control_server {
    struct control_target target;
    uv_pipe_t *listener;
    struct peer peers[PEERS_MAX];
    char block[16384];
};

static uv_pipe_t *pipe_new(uv_loop_t *loop, void *owner) {
    uv_pipe_t *pipe = memory_new(1, sizeof *pipe);
    uv_pipe_init(loop, pipe, 0);
    pipe->data = owner;
    return pipe;
}

static void drop(struct peer *peer) {
    loop_handle_free(peer->pipe);
    text_free(&peer->request);
    text_free(&peer->reply);
    *peer = (struct peer){0};
}

/* A reply is far smaller than a socket's buffer, so one write takes it whole. */
static void reply_if_saved(struct peer *peer) {
    const struct control_target *target = &peer->server->target;
    if (peer->reply.length == 0 || !target->has_saved(target->context, peer->recorded)) return;
    uv_buf_t buffer = uv_buf_init(peer->reply.bytes, (unsigned)peer->reply.length);
    (void)uv_try_write((uv_stream_t *)peer->pipe, &buffer, 1);
    drop(peer);
}

/* The kernel vouches for the account. A name that the sender gives stands beside it. */
static void name_sender(const struct peer *peer, const char *given, struct text *who) {
    struct ucred credentials = {.uid = (uid_t)-1};
    socklen_t size = sizeof credentials;
    uv_os_fd_t descriptor = -1;
    (void)uv_fileno((const uv_handle_t *)peer->pipe, &descriptor);
    (void)getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
    account_name_beside(credentials.uid, given, who);
}

static void serve(struct peer *peer) {
    const struct control_target *target = &peer->server->target;
    struct arena arena = {0};
    struct control_request request;
    struct text who = {0};
    struct text message = {0};
    struct error err;
    int status = control_request_parse(text_string(&peer->request), peer->request.length, &arena,
                                       &request, &err);
    if (status == 0) {
        name_sender(peer, request.operator_name, &who);
        status = target->obey(target->context, &request, text_string(&who), &message, &err);
    }
    if (status == 0) peer->recorded = target->recorded(target->context);
    control_reply_encode(target->run_id, text_string(&message), status ? &err : NULL, &peer->reply);
    text_free(&message);
    text_free(&who);
    arena_free(&arena);
    reply_if_saved(peer);
}

static void on_room_wanted(uv_handle_t *pipe, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    struct control_server *server = ((struct peer *)pipe->data)->server;
    *buffer = uv_buf_init(server->block, sizeof server->block);
}

static void on_bytes(uv_stream_t *pipe, ssize_t count, const uv_buf_t *buffer) {
    struct peer *peer = pipe->data;
    if (count < 0) {
        drop(peer);
        return;
    }
    text_add_bytes(&peer->request, buffer->base, (size_t)count);
    if (memchr(buffer->base, '\n', (size_t)count) ||
        peer->request.length > CONTROL_MESSAGE_BYTES_MAX) {
        uv_read_stop(pipe);
        serve(peer);
    }
}

/* With every slot taken, the oldest peer gives way: the newest may be the one that says abort. */
static struct peer *make_room(struct control_server *server) {
    struct peer *oldest = &server->peers[0];
    for (struct peer *peer = server->peers; peer < server->peers + PEERS_MAX; peer++) {
        if (!peer->pipe) return peer;
        if (peer->since_ms < oldest->since_ms) oldest = peer;
    }
    drop(oldest);
    return oldest;
}

static void on_connection(uv_stream_t *listener, int status) {
    struct control_server *server = listener->data;
    if (status != 0) return;
    struct peer *peer = make_room(server);
    *peer = (struct peer){
        .server = server, .pipe = pipe_new(listener->loop, peer), .since_ms = clock_boot_ms()};
    uv_stream_t *stream = (uv_stream_t *)peer->pipe;
    if (uv_accept(listener, stream) != 0 || uv_read_start(stream, on_room_wanted, on_bytes) != 0) {
        drop(peer);
    }
}

struct control_server *control_server_start(uv_loop_t *loop, int descriptor,
                                            struct control_target target) {
    struct control_server *server = memory_new(1, sizeof *server);
    server->target = target;
    server->listener = pipe_new(loop, server);
    REQUIRE(uv_pipe_open(server->listener, descriptor) == 0);
    REQUIRE(uv_listen((uv_stream_t *)server->listener, BACKLOG, on_connection) == 0);
    return server;
}

void control_server_tick(struct control_server *server) {
    int64_t too_old_ms = clock_boot_ms() - REQUEST_TIMEOUT_MS;
    for (struct peer *peer = server->peers; peer < server->peers + PEERS_MAX; peer++) {
        if (peer->pipe && peer->reply.length == 0 && peer->since_ms < too_old_ms) drop(peer);
        if (peer->pipe) reply_if_saved(peer);
    }
}

void control_server_close(struct control_server *server) {
    if (!server) return;
    control_server_tick(server);
    for (struct peer *peer = server->peers; peer < server->peers + PEERS_MAX; peer++) drop(peer);
    loop_handle_free(server->listener);
    free(server);
}
