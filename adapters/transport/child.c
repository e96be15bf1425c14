#include "adapters/transport/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "adapters/transport/spawn.h"
#include "model/secrets.h"

enum {
    ERRORS_KEPT_BYTES = 8192,
    PIPE_BYTES = 1 << 16,
    LAST_READS_MAX = 32, /* More than a pipe holds; a grandchild might write for ever. */
    CHORE_CHECK_MS = 5,
    CHORE_PATIENCE_MS = 2000,
};

enum stream_kind { STREAM_OUT, STREAM_ERRORS, STREAM_COUNT };

struct stream {
    struct child *child;
    int pipe; /* -1 once it has ended. */
    uv_poll_t *poll;
};

struct child {
    struct chain_link link; /* In none once it has been reaped. */
    pid_t pid;
    struct job *job; /* NULL: nobody listens any more. */
    child_exit_fn *exited;
    struct stream streams[STREAM_COUNT];
    struct text errors;
    bool is_oversized;
};

struct nursery {
    struct transport *transport;
    struct rlimit descriptor_limit;
    uv_signal_t *signal;
    struct chain children;
    struct chain chores;
};

static void close_stream(struct stream *stream) {
    transport_discard(stream->poll);
    if (stream->pipe >= 0) close(stream->pipe);
    *stream = (struct stream){.pipe = -1};
}

static void keep_end(struct text *errors, const char *bytes, size_t length) {
    text_add_bytes(errors, bytes, length);
    if (errors->length <= ERRORS_KEPT_BYTES) return;
    struct text end = {0};
    text_add_bytes(&end, errors->bytes + errors->length - ERRORS_KEPT_BYTES, ERRORS_KEPT_BYTES);
    text_free(errors);
    *errors = end;
}

/* Returns whether there may be more to read at once. */
static bool read_stream(struct stream *stream) {
    struct child *child = stream->child;
    char bytes[PIPE_BYTES];
    if (stream->pipe < 0) return false;
    ssize_t length = read(stream->pipe, bytes, sizeof bytes);
    if (length < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    if (length <= 0) {
        close_stream(stream);
    } else if (stream == &child->streams[STREAM_ERRORS]) {
        keep_end(&child->errors, bytes, (size_t)length);
    } else if (!job_receive(child->job, bytes, (size_t)length)) {
        child->is_oversized = true;
    }
    return length > 0;
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    struct stream *stream = poll->data;
    struct child *child = stream->child;
    (void)status;
    (void)events;
    read_stream(stream);
    if (child->is_oversized) job_fail_oversized(child->job);
}

static void report_exit(struct child *child, int wait_status) {
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        size_t reads = 0;
        while (reads < LAST_READS_MAX && read_stream(&child->streams[i])) reads++;
    }
    if (child->is_oversized) {
        job_fail_oversized(child->job);
    } else {
        child->exited(child->job, wait_status, &child->errors);
    }
}

static void reap(struct chain *children) {
    struct chain_link *link = children->first;
    while (link) {
        struct child *child = link->item;
        int wait_status = 0;
        link = link->next;
        if (waitpid(child->pid, &wait_status, WNOHANG) <= 0) continue;
        chain_remove(&child->link);
        if (child->job) {
            report_exit(child, wait_status);
        } else {
            free(child);
        }
    }
}

static void on_sigchld(uv_signal_t *signal, int number) {
    struct nursery *nursery = signal->data;
    (void)number;
    reap(&nursery->children);
    reap(&nursery->chores);
}

static void run_unheard(struct nursery *nursery, struct chain *chain, char *const *arguments,
                        int input) {
    struct spawn_order order = {arguments, "/", {input, -1, -1}, 3, nursery->descriptor_limit};
    pid_t pid = 0;
    if (spawn_program(&order, &pid) != 0) return;
    struct child *child = memory_new(1, sizeof *child);
    child->pid = pid;
    chain_append(chain, &child->link, child);
}

void nursery_run_chore(struct nursery *nursery, char *const *arguments) {
    run_unheard(nursery, &nursery->chores, arguments, -1);
}

void nursery_await_chores(struct nursery *nursery) {
    for (int ms = 0; nursery->chores.count > 0 && ms < CHORE_PATIENCE_MS; ms += CHORE_CHECK_MS) {
        uv_sleep(CHORE_CHECK_MS);
        reap(&nursery->chores);
    }
}

/* A daemon that a restart script left running would die of SIGPIPE at its next word if the pipe
 * closed. cat reads on for as long as anything writes, also after relight has ended. */
static void hand_over(struct nursery *nursery, const struct stream *stream) {
    static char program[] = "cat";
    if (stream->pipe < 0) return;
    fcntl(stream->pipe, F_SETFL, 0);
    run_unheard(nursery, &nursery->children, (char *const[]){program, NULL}, stream->pipe);
}

void child_release(struct child *child) {
    if (!child) return;
    const struct job *job = child->job;
    bool is_running = child->link.chain != NULL;
    bool is_spared = job->transport->is_cancelling && job->request.effect == EFFECT_CHANGES;
    if (is_running && !is_spared) kill(-child->pid, SIGKILL);
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        if (!is_running || is_spared) hand_over(job->transport->nursery, &child->streams[i]);
        close_stream(&child->streams[i]);
    }
    text_free(&child->errors);
    child->job = NULL;
    if (!is_running) free(child);
}

/* A file in memory rather than a pipe, so that there is no writing to wait for. */
static int open_input(const char *input) {
    int file = memfd_create("input", MFD_CLOEXEC);
    if (file < 0 || pwrite(file, input, strlen(input), 0) == (ssize_t)strlen(input)) return file;
    close(file);
    errno = ENOMEM;
    return -1;
}

/* Fills in the order's descriptors: the child's ends first, then ours. Returns 0 or an errno. */
static int open_streams(struct spawn_order *order, const char *input) {
    if (input) order->descriptors[0] = open_input(input);
    if (input && order->descriptors[0] < 0) return errno;
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0) return errno;
        order->descriptors[1 + i] = ends[1];
        order->descriptors[3 + i] = ends[0];
    }
    return 0;
}

static void listen_to(struct child *child, struct stream *stream, int pipe) {
    struct transport *transport = child->job->transport;
    *stream = (struct stream){child, pipe, transport_handle(transport)};
    REQUIRE(uv_poll_init(transport->loop, stream->poll, pipe) == 0);
    stream->poll->data = stream;
    uv_poll_start(stream->poll, UV_READABLE, on_readable);
}

struct child *child_start(struct job *job, char *const *arguments, child_exit_fn *exited) {
    struct nursery *nursery = job->transport->nursery;
    /* A change also holds the reading ends of its own pipes. If relight is killed, the restart in
     * flight then runs to its end instead of dying of SIGPIPE halfway. */
    struct spawn_order order = {arguments,
                                job->transport->folder,
                                {-1, -1, -1, -1, -1},
                                job->request.effect == EFFECT_CHANGES ? 5 : 3,
                                nursery->descriptor_limit};
    pid_t pid = 0;
    int failure = open_streams(&order, job->request.input);
    if (failure == 0) failure = spawn_program(&order, &pid);
    for (size_t i = 0; i < (failure == 0 ? 3 : SPAWN_DESCRIPTORS_MAX); i++) {
        if (order.descriptors[i] >= 0) close(order.descriptors[i]);
    }
    if (is_shortage(failure)) {
        job_run_short(job, failure);
        return NULL;
    }
    if (failure != 0) {
        job_fail(job, REPLY_NOT_MADE, -1, "cannot run %s: %s", arguments[0], strerror(failure));
        return NULL;
    }
    struct child *child = memory_new(1, sizeof *child);
    *child = (struct child){.pid = pid, .job = job, .exited = exited};
    chain_append(&nursery->children, &child->link, child);
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        listen_to(child, &child->streams[i], order.descriptors[3 + i]);
    }
    return child;
}

/* A program's last lines say why it failed. */
static void add_last_words(struct text *out, const struct text *output) {
    struct text blanked = {0};
    size_t from = output->length > ERRORS_KEPT_BYTES ? output->length - ERRORS_KEPT_BYTES : 0;
    text_add_bytes(&blanked, text_string(output) + from, output->length - from);
    secrets_blank(&blanked);
    const char *bytes = text_string(&blanked);
    size_t length = blanked.length;
    text_trim(&bytes, &length);
    while (length > EXCERPT_BYTES && memchr(bytes, '\n', length)) {
        const char *next = (const char *)memchr(bytes, '\n', length) + 1;
        length -= (size_t)(next - bytes);
        bytes = next;
    }
    if (length > 0) text_add(out, ": ");
    secrets_excerpt(out, bytes, length, EXCERPT_BYTES);
    text_free(&blanked);
}

void child_conclude(struct job *job, int wait_status, const struct text *errors) {
    if (errors->length > 0) text_add_bytes(&job->remarks, errors->bytes, errors->length);
    if (WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == 0) {
        job_succeed(job, 0);
        return;
    }
    struct text words = {0};
    add_last_words(&words, errors->length > 0 ? errors : &job->body);
    if (WIFEXITED(wait_status)) {
        job_fail(job, REPLY_BAD, WEXITSTATUS(wait_status), "exit %d%s", WEXITSTATUS(wait_status),
                 text_string(&words));
    } else {
        job_fail(job, REPLY_LOST, -1, "killed by signal %d%s", WTERMSIG(wait_status),
                 text_string(&words));
    }
    text_free(&words);
}

struct nursery *nursery_open(struct transport *transport, struct rlimit descriptor_limit) {
    struct nursery *nursery = memory_new(1, sizeof *nursery);
    *nursery = (struct nursery){transport, descriptor_limit, .signal = transport_handle(transport)};
    REQUIRE(uv_signal_init(transport->loop, nursery->signal) == 0);
    nursery->signal->data = nursery;
    REQUIRE(uv_signal_start(nursery->signal, on_sigchld, SIGCHLD) == 0);
    uv_unref((uv_handle_t *)nursery->signal);
    return nursery;
}

static void forget(struct chain *children) {
    reap(children);
    for (struct child *child = chain_first(children); child; child = chain_first(children)) {
        chain_remove(&child->link);
        free(child);
    }
}

void nursery_close(struct nursery *nursery) {
    forget(&nursery->children);
    forget(&nursery->chores);
    transport_discard(nursery->signal);
    free(nursery);
}
