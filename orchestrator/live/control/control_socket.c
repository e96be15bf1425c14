#include "live/control/control_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "live/lock/state_dir.h"

enum { BACKLOG = 16, PATIENCE_SECONDS = 30, PLAIN_NAME_BYTES_MAX = 64 };

struct socket_name {
    char text[PLAIN_NAME_BYTES_MAX + sizeof ".sock"];
};

static struct socket_name socket_name(const char *plan_name) {
    struct socket_name name;
    size_t length = strlen(plan_name);
    if (length <= PLAIN_NAME_BYTES_MAX) {
        text_format(name.text, sizeof name.text, "%s.sock", plan_name);
    } else {
        text_format(name.text, sizeof name.text, "%.40s-%" PRIx64 ".sock", plan_name,
                    hash_bytes(plan_name, length));
    }
    return name;
}

static char *socket_path(const char *state_dir, const char *plan_name) {
    return state_dir_path(state_dir, socket_name(plan_name).text, "");
}

/* An address holds 107 bytes, so a longer path is reached through a descriptor of its folder. */
static int attach(int descriptor, const char *state_dir, const char *plan_name, bool listens) {
    struct socket_name name = socket_name(plan_name);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int folder = -1;
    if (strlen(state_dir) + 1 + strlen(name.text) < sizeof address.sun_path) {
        text_format(address.sun_path, sizeof address.sun_path, "%s/%s", state_dir, name.text);
    } else {
        folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0) return -1;
        text_format(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder,
                    name.text);
    }
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    int status = listens ? bind(descriptor, generic, sizeof address)
                         : connect(descriptor, generic, sizeof address);
    int reason = errno;
    if (folder >= 0) close(folder);
    errno = reason;
    return status;
}

int control_socket_listen(const char *state_dir, const char *plan_name, struct error *err) {
    char *path = socket_path(state_dir, plan_name);
    (void)unlink(path);
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_bound = descriptor >= 0 && attach(descriptor, state_dir, plan_name, true) == 0;
    /* Nobody can connect before listen, so the umask's choice is never in force. */
    if (is_bound) file_share(path);
    if (!is_bound || listen(descriptor, BACKLOG) != 0) {
        error_set(err, ERROR_SYSTEM, "put the state folder on a file system with sockets",
                  "cannot listen at %s: %s", path, strerror(errno));
        if (descriptor >= 0) close(descriptor);
        descriptor = -1;
    }
    free(path);
    return descriptor;
}

void control_socket_remove(const char *state_dir, const char *plan_name) {
    char *path = socket_path(state_dir, plan_name);
    (void)unlink(path);
    free(path);
}

int control_socket_connect(const char *state_dir, const char *plan_name, bool *is_absent,
                           struct error *err) {
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor >= 0 &&
        setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
        setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
        attach(descriptor, state_dir, plan_name, false) == 0) {
        return descriptor;
    }
    *is_absent = errno == ENOENT || errno == ECONNREFUSED;
    error_set(err, ERROR_SYSTEM, "only an account that may write to the state folder can steer",
              "cannot reach the run at %s/%s: %s", state_dir, socket_name(plan_name).text,
              strerror(errno));
    if (descriptor >= 0) close(descriptor);
    return -1;
}

static void send_all(int descriptor, const struct text *bytes) {
    for (size_t sent = 0; sent < bytes->length;) {
        ssize_t count = send(descriptor, bytes->bytes + sent, bytes->length - sent, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) return;
        if (count > 0) sent += (size_t)count;
    }
}

/* False when patience ran out. */
static bool receive_all(int descriptor, struct text *bytes) {
    char block[4096];
    while (bytes->length < CONTROL_MESSAGE_BYTES_MAX) {
        ssize_t count = read(descriptor, block, sizeof block);
        if (count > 0) text_add_bytes(bytes, block, (size_t)count);
        if (count == 0 || (count < 0 && errno != EINTR)) return count == 0 || errno != EAGAIN;
    }
    return true;
}

int control_socket_ask(int descriptor, const struct control_request *request, struct text *run_id,
                       struct text *message, struct error *err) {
    struct text bytes = {0};
    control_request_encode(request, &bytes);
    send_all(descriptor, &bytes);
    text_clear(&bytes);
    int status = receive_all(descriptor, &bytes)
                     ? control_reply_parse(text_string(&bytes), bytes.length, run_id, message, err)
                     : error_set(err, ERROR_BUSY,
                                 "its process may be stopped or its disk stuck; see `relight "
                                 "status PLAN`, and expect it to obey if it wakes",
                                 "the run gave no answer in %ds", PATIENCE_SECONDS);
    text_free(&bytes);
    close(descriptor);
    return status;
}
