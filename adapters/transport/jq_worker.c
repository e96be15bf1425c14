#include "adapters/transport/jq_worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "observe/jq.h"
#include "observe/reading.h"

enum { CPU_SECONDS_MAX = 2, MEMORY_MB_MAX = 512, STATM_BYTES = 256 };

/* A question is the program, the names and the reply, each ended by a NUL; so is an answer. */
struct jq_worker {
    struct transport *transport;
    struct chain jobs; /* While there is a process, it works on the first. */
    pid_t pid;
    uv_pipe_t *pipe; /* NULL while there is no process. */
    unsigned deaths_in_a_row;
    struct text answer;
    char buffer[1 << 16];
};

struct question {
    uv_write_t write;
    struct text text;
};

static void limit_memory(void) {
    struct text statm = {0};
    struct error ignored;
    file_read("/proc/self/statm", STATM_BYTES, &statm, &ignored);
    rlim_t mapped = strtoull(text_string(&statm), NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
    rlim_t most = mapped + ((rlim_t)MEMORY_MB_MAX << 20);
    setrlimit(RLIMIT_AS, &(struct rlimit){most, most});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    text_free(&statm);
}

/* It keeps none of our locks, handlers or environment, and ends when our end of the socket does. */
static void leave_relight(int socket) {
    sigset_t none;
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    setsid();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(socket, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) open("/dev/null", O_WRONLY);
    environ[0] = NULL;
    limit_memory();
}

static _Noreturn void serve(int socket) {
    enum { PROGRAM, NAMES, REPLY, PART_COUNT };
    char *parts[PART_COUNT] = {0};
    size_t sizes[PART_COUNT] = {0};
    struct jq_programs programs = {0};
    struct text answer = {0};
    leave_relight(socket);
    FILE *questions = fdopen(STDIN_FILENO, "r");
    for (;;) {
        for (size_t i = 0; i < PART_COUNT; i++)
            if (!questions || getdelim(&parts[i], &sizes[i], '\0', questions) < 0) _exit(0);
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = CPU_SECONDS_MAX}, NULL);
        jq_answer(&programs, parts[PROGRAM], parts[NAMES], span_of(parts[REPLY]), &answer);
        if (send(STDIN_FILENO, answer.bytes, answer.length + 1, 0) != (ssize_t)answer.length + 1)
            _exit(0);
    }
}

/* Returns how it ended, as waitpid does. */
static int stop(struct jq_worker *worker) {
    int status = 0;
    if (!worker->pipe) return status;
    transport_discard(worker->pipe);
    worker->pipe = NULL;
    kill(worker->pid, SIGKILL);
    while (waitpid(worker->pid, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

/* A program that fails on reply after reply would hold up all others for as long as the fleet is
 * large. So those that wait for it get the same answer. */
static void deliver(struct jq_worker *worker) {
    struct job *first = chain_first(&worker->jobs);
    for (struct chain_link *link = first->link.next; link && worker->deaths_in_a_row > 1;) {
        struct job *job = link->item;
        link = link->next;
        if (text_equal(job->request.jq, first->request.jq)) job_deliver(job, &worker->answer);
    }
    job_deliver(first, &worker->answer);
    text_free(&worker->answer);
}

static void ask_next(struct jq_worker *worker);

static void on_answer(uv_stream_t *pipe, ssize_t length, const uv_buf_t *buffer) {
    struct jq_worker *worker = pipe->data;
    if (length >= 0) {
        bool is_whole = length > 0 && buffer->base[length - 1] == '\0';
        text_add_bytes(&worker->answer, buffer->base, (size_t)length - is_whole);
        if (!is_whole) return;
        worker->deaths_in_a_row = 0;
    } else {
        int status = stop(worker);
        struct problem problem;
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF)
            problem_set(&problem, "jq was stopped after %d s of CPU", CPU_SECONDS_MAX);
        else
            problem_set(&problem, "jq crashed, or needed more than %d MB", MEMORY_MB_MAX);
        if (worker->jobs.count == 0) return;
        worker->deaths_in_a_row++;
        jq_answer_problem(problem.text, &worker->answer);
    }
    deliver(worker);
    ask_next(worker);
}

static void lend_buffer(uv_handle_t *pipe, size_t suggested, uv_buf_t *buffer) {
    struct jq_worker *worker = pipe->data;
    (void)suggested;
    *buffer = uv_buf_init(worker->buffer, sizeof worker->buffer);
}

/* Returns 0 or an errno. */
static int start(struct jq_worker *worker) {
    int ends[2];
    sigset_t all;
    sigset_t before;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return errno;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    worker->pid = fork();
    if (worker->pid == 0) serve(ends[1]);
    int failure = worker->pid < 0 ? errno : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (failure != 0) {
        close(ends[0]);
        return failure;
    }
    worker->pipe = transport_handle(worker->transport);
    uv_pipe_init(worker->transport->loop, worker->pipe, 0);
    worker->pipe->data = worker;
    REQUIRE(uv_pipe_open(worker->pipe, ends[0]) == 0);
    uv_read_start((uv_stream_t *)worker->pipe, lend_buffer, on_answer);
    return 0;
}

/* A write fails only if the process is gone, and on_answer hears of that. */
static void on_asked(uv_write_t *write, int status) {
    struct question *question = write->data;
    (void)status;
    text_free(&question->text);
    free(question);
}

static void ask(struct jq_worker *worker, const struct job *job) {
    struct question *question = memory_new(1, sizeof *question);
    struct reply_page page = document_open(text_string(&job->body), job->body.length);
    struct text *text = &question->text;
    text_add_format(text, "%s%c%s%c", job->request.jq, '\0', job->request.jq_names, '\0');
    /* A NUL would end the reply early. Like the byte in its place, it is no part of any JSON. */
    for (size_t i = 0; i < page.text.length; i++)
        text_add_char(text, (char)(page.text.bytes[i] ? page.text.bytes[i] : '\1'));
    document_close(&page);
    uv_buf_t buffer = {text->bytes, text->length + 1};
    question->write.data = question;
    uv_ref((uv_handle_t *)worker->pipe);
    int failure = uv_write(&question->write, (uv_stream_t *)worker->pipe, &buffer, 1, on_asked);
    if (failure != 0) on_asked(&question->write, failure);
}

static void ask_next(struct jq_worker *worker) {
    for (struct job *job = chain_first(&worker->jobs); job; job = chain_first(&worker->jobs)) {
        int failure = worker->pipe ? 0 : start(worker);
        if (failure == 0) {
            ask(worker, job);
            return;
        }
        job_fail(job, REPLY_NOT_MADE, -1, "cannot start a process for jq: %s", strerror(failure));
    }
    if (worker->pipe) uv_unref((uv_handle_t *)worker->pipe);
}

struct jq_worker *jq_worker_open(struct transport *transport) {
    struct jq_worker *worker = memory_new(1, sizeof *worker);
    worker->transport = transport;
    return worker;
}

void jq_worker_take(struct jq_worker *worker, struct job *job) {
    chain_append(&worker->jobs, &job->link, job);
    if (worker->jobs.count == 1) ask_next(worker);
}

void jq_worker_cancel(struct jq_worker *worker) {
    stop(worker);
    text_free(&worker->answer);
    for (struct job *job = chain_first(&worker->jobs); job; job = chain_first(&worker->jobs))
        job_fail(job, REPLY_LOST, -1, "relight stopped waiting for it");
}

void jq_worker_close(struct jq_worker *worker) { free(worker); }
