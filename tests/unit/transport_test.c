#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

#include "adapters/transport/transport.h"
#include "base/file.h"

enum { SOFT_LIMIT = 128, HARD_LIMIT = 256, HUNG_CALLS = 260, PATIENT_MS = 60000 };
enum { SLOW_ANSWERS = 5, SLOW_ANSWER_MS = 30 };

/* Stands in for a resolver that never answers for one name. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai) {
    int (*real)(const char *, const char *, const struct addrinfo *, struct addrinfo **) = NULL;
    while (text_equal(name, "slow.test")) pause();
    *(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real(name, service, req, pai);
}

/* An HTTP server on the test's own loop. /die closes without a word. */
static struct {
    uv_loop_t loop;
    struct caller *caller;
    uv_tcp_t listener;
    int port;
    unsigned connections;
    unsigned deaths;
    size_t host_number; /* Of the host that calls are about. */
    bool drops_next;    /* As a host that restarted under a kept connection does. */
    char folder[32];
} bench;

struct answer {
    bool is_in;
    enum reply_kind kind;
    int status;
    char body[256];
    char problem[256];
};

static void free_handle(uv_handle_t *handle) { free(handle); }

static void lend_buffer(uv_handle_t *handle, size_t size, uv_buf_t *buffer) {
    static char bytes[4096];
    (void)handle, (void)size;
    *buffer = uv_buf_init(bytes, sizeof bytes - 1);
}

static void on_request(uv_stream_t *peer, ssize_t length, const uv_buf_t *buffer) {
    static char ok[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
    if (length == 0) return;
    buffer->base[length > 0 ? length : 0] = '\0';
    bool dies = strstr(buffer->base, "/die") != NULL;
    bench.deaths += dies;
    if (strstr(buffer->base, "/hang")) return;
    if (length < 0 || dies || bench.drops_next) {
        bench.drops_next = false;
        uv_close((uv_handle_t *)peer, free_handle);
    } else {
        uv_try_write(peer, &(uv_buf_t){.base = ok, .len = sizeof ok - 1}, 1);
    }
}

static void on_connection(uv_stream_t *listener, int status) {
    uv_tcp_t *peer = memory_new(1, sizeof *peer);
    assert_int_equal(status, 0);
    uv_tcp_init(&bench.loop, peer);
    assert_int_equal(uv_accept(listener, (uv_stream_t *)peer), 0);
    uv_read_start((uv_stream_t *)peer, lend_buffer, on_request);
    bench.connections++;
}

static int listen_on_loopback(int *port) {
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    uv_ip4_addr("127.0.0.1", 0, &address);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, HUNG_CALLS), 0);
    getsockname(listener, (struct sockaddr *)&address, &size);
    *port = ntohs(address.sin_port);
    return listener;
}

static int set_up(void **state) {
    (void)state;
    memset(&bench, 0, sizeof bench);
    text_format(bench.folder, sizeof bench.folder, "/tmp/relight-test-XXXXXX");
    assert_non_null(mkdtemp(bench.folder));
    uv_loop_init(&bench.loop);
    uv_tcp_init(&bench.loop, &bench.listener);
    uv_tcp_open(&bench.listener, listen_on_loopback(&bench.port));
    bench.caller = transport_open(&bench.loop, NULL, bench.folder);
    return uv_listen((uv_stream_t *)&bench.listener, HUNG_CALLS, on_connection);
}

static void close_peer(uv_handle_t *handle, void *unused) {
    (void)unused;
    assert_int_equal(handle->type, UV_TCP); /* The transport has left nothing behind. */
    if (uv_is_closing(handle)) return;
    uv_close(handle, handle == (uv_handle_t *)&bench.listener ? NULL : free_handle);
}

static const char *path_of(const char *name) {
    static char path[64];
    text_format(path, sizeof path, "%s/%s", bench.folder, name);
    return path;
}

static int tear_down(void **state) {
    (void)state;
    transport_close(bench.caller);
    uv_walk(&bench.loop, close_peer, NULL);
    uv_run(&bench.loop, UV_RUN_DEFAULT);
    unlink(path_of("go"));
    unlink(path_of("done"));
    return uv_loop_close(&bench.loop) + rmdir(bench.folder);
}

static void keep(void *context, const struct reply *reply) {
    struct answer *answer = context;
    assert_false(answer->is_in);
    *answer = (struct answer){.is_in = true, .kind = reply->kind, .status = reply->status};
    text_format(answer->body, sizeof answer->body, "%s", reply->body);
    text_format(answer->problem, sizeof answer->problem, "%s", reply->problem);
}

static void start(struct call call, struct answer *answer) {
    static const struct host hosts[] = {{.name = "fe1", .address = "127.0.0.1"},
                                        {.name = "fe2", .address = "127.0.0.1"}};
    const struct host *host = &hosts[bench.host_number % COUNT_OF(hosts)];
    if (call.timeout_ms == 0) call.timeout_ms = PATIENT_MS;
    *answer = (struct answer){0};
    bench.caller->start(bench.caller, &call, &(struct scope){.host = host}, keep, answer);
    assert_false(answer->is_in);
}

static void await(const struct answer *answer) {
    while (!answer->is_in) uv_run(&bench.loop, UV_RUN_ONCE);
}

static struct answer make(struct call call) {
    struct answer answer;
    start(call, &answer);
    await(&answer);
    return answer;
}

/* Each of these two is valid until its next use. */
static const struct http_call *url(const char *host, int port, const char *path) {
    static char text[64];
    static const struct http_call http = {.url = text};
    text_format(text, sizeof text, "http://%s:%d%s", host, port, path);
    return &http;
}

static struct text_list shell(const char *script) {
    static const char *words[] = {"sh", "-c", NULL};
    words[2] = script;
    return (struct text_list){words, COUNT_OF(words)};
}

static struct call own_page(const char *path) {
    return (struct call){.http = url("127.0.0.1", bench.port, path)};
}

static void await_file(const char *name) {
    for (int ms = 0; access(path_of(name), F_OK) != 0; ms += 10) {
        assert_true(ms < PATIENT_MS);
        uv_run(&bench.loop, UV_RUN_NOWAIT);
        uv_sleep(10);
    }
}

static void touch(const char *name) {
    assert_int_equal(file_write_atomic(path_of(name), "", 0, &(struct error){0}), 0);
}

static void reads_share_a_connection_and_outlive_its_loss(void **state) {
    (void)state;
    for (int i = 0; i < 3; i++) assert_string_equal(make(own_page("/")).body, "ok");
    assert_in_range(bench.connections, 1, 2);
    bench.drops_next = true;
    assert_int_equal(make(own_page("/")).kind, REPLY_OK);
}

static void a_read_waits_only_a_moment_for_the_connection_of_another(void **state) {
    (void)state;
    struct answer hung;
    start(own_page("/hang"), &hung);
    assert_int_equal(make(own_page("/")).kind, REPLY_OK);
    assert_false(hung.is_in);

    struct answer leader, follower;
    start(own_page("/hang"), &leader);
    start(own_page("/"), &follower);
    transport_cancel(bench.caller);
    assert_int_equal(follower.kind, REPLY_LOST);
}

static void a_change_is_never_sent_twice(void **state) {
    (void)state;
    assert_int_equal(make(own_page("/")).kind, REPLY_OK);
    struct call restart = own_page("/die");
    restart.effect = EFFECT_CHANGES;
    assert_int_equal(make(restart).kind, REPLY_LOST);
    assert_int_equal(bench.deaths, 1);
}

static void a_closed_port_is_refused_and_an_open_one_passes(void **state) {
    (void)state;
    char target[32];
    int port = 0;
    close(listen_on_loopback(&port));
    assert_int_equal(make((struct call){.http = url("localhost", port, "/")}).kind, REPLY_REFUSED);
    text_format(target, sizeof target, "{{address}}:%d", port);
    assert_int_equal(make((struct call){.tcp = target}).kind, REPLY_REFUSED);
    text_format(target, sizeof target, "localhost:%d", bench.port);
    assert_int_equal(make((struct call){.tcp = target}).kind, REPLY_OK);
    assert_int_equal(make((struct call){.tcp = target, .input = "/die\n"}).kind, REPLY_OK);
    assert_int_equal(bench.deaths, 1);
    assert_int_equal(make((struct call){.tcp = path_of("none")}).kind, REPLY_REFUSED);
}

static void a_name_that_never_resolves_holds_up_nothing_else(void **state) {
    (void)state;
    struct answer waiting;
    start((struct call){.http = url("slow.test", 80, "/")}, &waiting);
    assert_int_equal(make((struct call){.tcp = "slow.test:80", .timeout_ms = 50}).kind,
                     REPLY_UNREACHABLE);
    assert_string_equal(make((struct call){.http = url("localhost", bench.port, "/")}).body, "ok");
    assert_false(waiting.is_in);
    transport_cancel(bench.caller);
    assert_int_equal(waiting.kind, REPLY_LOST);
}

static void more_hung_hosts_than_descriptors_do_not_starve_a_good_one(void **state) {
    (void)state;
    static struct answer hung[HUNG_CALLS];
    int port = 0;
    int never_accepts = listen_on_loopback(&port);
    for (size_t i = 0; i < COUNT_OF(hung); i++) {
        bench.host_number++;
        start((struct call){.http = url("127.0.0.1", port, "/")}, &hung[i]);
    }
    assert_int_equal(make(own_page("/")).kind, REPLY_OK);
    for (size_t i = 0; i < COUNT_OF(hung); i++) assert_false(hung[i].is_in);
    transport_cancel(bench.caller);
    close(never_accepts);
}

static void calls_wait_while_our_descriptors_run_short(void **state) {
    (void)state;
    int hoard[HARD_LIMIT];
    size_t count = 0;
    struct answer answers[3];
    assert_int_equal(make((struct call){.http = url("127.0.0.2", bench.port, "/")}).kind,
                     REPLY_REFUSED);
    while ((hoard[count] = dup(STDERR_FILENO)) >= 0) count++;
    start(own_page("/"), &answers[0]);
    start((struct call){.command = shell("true")}, &answers[1]);
    bench.caller->wait(bench.caller, 250, keep, memset(&answers[2], 0, sizeof answers[2]));
    await(&answers[2]);
    while (count > 0) close(hoard[--count]);
    for (size_t i = 0; i < 2; i++) {
        await(&answers[i]);
        assert_int_equal(answers[i].kind, REPLY_OK);
    }
}

static void a_command_inherits_neither_our_descriptors_nor_our_raised_limit(void **state) {
    (void)state;
    struct answer answer =
        make((struct call){.command = shell("ls /proc/$$/fd; ulimit -n; cat"), .input = "in"});
    assert_string_equal(answer.body, "0\n1\n2\n128\nin");
}

static void a_failed_command_says_why_without_its_secret(void **state) {
    (void)state;
    const char *const missing[] = {"no-such-program"};
    setenv("TRANSPORT_TEST", "hunter2", 1);
    struct answer answer =
        make((struct call){.command = shell("echo bad {{env.TRANSPORT_TEST}} >&2; exit 7")});
    assert_int_equal(answer.status, 7);
    assert_string_equal(answer.problem, "exit 7: bad {{env.TRANSPORT_TEST}}");
    assert_int_equal(make((struct call){.command = {missing, 1}}).kind, REPLY_NOT_MADE);
    answer = make((struct call){.command = shell("yes"), .max_reply_bytes = 1000});
    assert_non_null(strstr(answer.problem, "max_reply_bytes (1000)"));
}

static void a_deadline_kills_the_whole_group(void **state) {
    (void)state;
    char script[96];
    char byte = 0;
    int port = 0;
    int listener = listen_on_loopback(&port);
    text_format(script, sizeof script, "bash -c 'exec sleep 99 >/dev/tcp/127.0.0.1/%d' & wait",
                port);
    struct answer answer;
    start((struct call){.command = shell(script), .timeout_ms = 200}, &answer);
    uv_run(&bench.loop, UV_RUN_NOWAIT);
    int grandchild = accept(listener, NULL, NULL);
    await(&answer);
    assert_int_equal(answer.kind, REPLY_LOST);
    setsockopt(grandchild, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){30, 0},
               sizeof(struct timeval));
    /* A read with a timeout is not restarted after the SIGCHLD of the killed child. */
    assert_int_equal(TEMP_FAILURE_RETRY(read(grandchild, &byte, 1)), 0);
    close(grandchild);
    close(listener);
}

#define LATE_WRITER "until [ -e go ]; do sleep 0.02; done; seq 50000 && seq 9 >&2 && touch done"

static void a_daemon_left_by_a_command_neither_hangs_the_call_nor_dies(void **state) {
    (void)state;
    assert_string_equal(make((struct call){.command = shell("(" LATE_WRITER ") & echo up")}).body,
                        "up\n");
    touch("go");
    await_file("done");
}

static void a_change_in_flight_outlives_the_transport(void **state) {
    (void)state;
    struct answer answer;
    start((struct call){.command = shell(LATE_WRITER), .effect = EFFECT_CHANGES}, &answer);
    uv_run(&bench.loop, UV_RUN_NOWAIT);
    transport_close(bench.caller);
    bench.caller = NULL;
    assert_int_equal(answer.kind, REPLY_LOST);
    touch("go");
    await_file("done");
}

static void take_long(void *context, const struct reply *reply) {
    (void)reply;
    uv_sleep(SLOW_ANSWER_MS);
    ++*(unsigned *)context;
}

static void replies_that_come_together_leave_the_loop_its_turns(void **state) {
    (void)state;
    unsigned answered = 0;
    for (unsigned i = 0; i < SLOW_ANSWERS; i++)
        bench.caller->wait(bench.caller, 0, take_long, &answered);
    while (answered < SLOW_ANSWERS) {
        const unsigned before = answered;
        uv_run(&bench.loop, UV_RUN_ONCE);
        assert_in_range(answered - before, 0, 1);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(reads_share_a_connection_and_outlive_its_loss),
        TEST(a_read_waits_only_a_moment_for_the_connection_of_another),
        TEST(a_change_is_never_sent_twice),
        TEST(a_closed_port_is_refused_and_an_open_one_passes),
        TEST(a_name_that_never_resolves_holds_up_nothing_else),
        TEST(more_hung_hosts_than_descriptors_do_not_starve_a_good_one),
        TEST(replies_that_come_together_leave_the_loop_its_turns),
        TEST(calls_wait_while_our_descriptors_run_short),
        TEST(a_command_inherits_neither_our_descriptors_nor_our_raised_limit),
        TEST(a_failed_command_says_why_without_its_secret),
        TEST(a_deadline_kills_the_whole_group),
        TEST(a_daemon_left_by_a_command_neither_hangs_the_call_nor_dies),
        TEST(a_change_in_flight_outlives_the_transport),
    };
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){SOFT_LIMIT, HARD_LIMIT}) == 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
