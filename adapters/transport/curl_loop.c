#include "adapters/transport/curl_loop.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

/* Each event may complete a large reply, which is parsed at once, so a turn is bounded in time. */
enum { EVENTS_AT_ONCE = 6, TURN_NS = 5000000 };

/* The sockets sit in an epoll set of their own, which the loop watches as one descriptor. That
 * takes two system calls a transfer, where a uv_poll_t for each socket takes six. */
struct curl_loop {
    CURLM *multi;
    int sockets;
    uv_poll_t *poll;
    uv_timer_t *timer;
    transfer_done_fn *done;
};

static void report_finished(struct curl_loop *driver) {
    int left = 0;
    for (CURLMsg *message = curl_multi_info_read(driver->multi, &left); message;
         message = curl_multi_info_read(driver->multi, &left)) {
        if (message->msg == CURLMSG_DONE) driver->done(message->easy_handle, message->data.result);
    }
}

static void act(struct curl_loop *driver, curl_socket_t socket, int events) {
    int running = 0;
    curl_multi_socket_action(driver->multi, socket, events, &running);
    report_finished(driver);
}

/* Returns whether more may be ready. */
static bool serve_sockets(struct curl_loop *driver) {
    struct epoll_event ready[EVENTS_AT_ONCE];
    const int count = epoll_wait(driver->sockets, ready, EVENTS_AT_ONCE, 0);
    for (int i = 0; i < count; i++) {
        /* An error shows as readiness, so that libcurl reads it and names it. */
        act(driver, ready[i].data.fd,
            (ready[i].events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                (ready[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
    }
    return count == EVENTS_AT_ONCE;
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    const uint64_t until_ns = uv_hrtime() + TURN_NS;
    while (serve_sockets(poll->data) && uv_hrtime() < until_ns) continue;
}

static void on_timer(uv_timer_t *timer) { act(timer->data, CURL_SOCKET_TIMEOUT, 0); }

static int set_timer(CURLM *multi, long delay_ms, void *context) {
    struct curl_loop *driver = context;
    (void)multi;
    if (delay_ms < 0) return uv_timer_stop(driver->timer);
    return uv_timer_start(driver->timer, on_timer, (uint64_t)delay_ms, 0);
}

static int watch(CURL *easy, curl_socket_t socket, int what, void *context, void *mark) {
    const struct curl_loop *driver = context;
    struct epoll_event event = {.events = (what & CURL_POLL_IN ? EPOLLIN : 0U) |
                                          (what & CURL_POLL_OUT ? EPOLLOUT : 0U),
                                .data.fd = socket};
    (void)easy;
    (void)mark;
    if (what == CURL_POLL_REMOVE) {
        epoll_ctl(driver->sockets, EPOLL_CTL_DEL, socket, NULL);
    } else if (epoll_ctl(driver->sockets, EPOLL_CTL_ADD, socket, &event) != 0 && errno == EEXIST) {
        epoll_ctl(driver->sockets, EPOLL_CTL_MOD, socket, &event);
    }
    return 0;
}

struct curl_loop *curl_loop_open(struct transport *transport, transfer_done_fn *done) {
    int sockets = epoll_create1(EPOLL_CLOEXEC);
    if (sockets < 0) return NULL;
    REQUIRE(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    struct curl_loop *driver = memory_new(1, sizeof *driver);
    *driver = (struct curl_loop){curl_multi_init(), sockets, transport_handle(transport),
                                 transport_handle(transport), done};
    REQUIRE(driver->multi && uv_poll_init(transport->loop, driver->poll, sockets) == 0);
    uv_timer_init(transport->loop, driver->timer);
    driver->poll->data = driver;
    driver->timer->data = driver;
    uv_poll_start(driver->poll, UV_READABLE, on_ready);
    uv_unref((uv_handle_t *)driver->poll);
    uv_unref((uv_handle_t *)driver->timer);
    curl_multi_setopt(driver->multi, CURLMOPT_SOCKETFUNCTION, watch);
    curl_multi_setopt(driver->multi, CURLMOPT_SOCKETDATA, driver);
    curl_multi_setopt(driver->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(driver->multi, CURLMOPT_TIMERDATA, driver);
    curl_multi_setopt(driver->multi, CURLMOPT_MAXCONNECTS, 1L);
    return driver;
}

void curl_loop_add(struct curl_loop *driver, CURL *easy) {
    REQUIRE(curl_multi_add_handle(driver->multi, easy) == CURLM_OK);
}

void curl_loop_remove(struct curl_loop *driver, CURL *easy) {
    curl_multi_remove_handle(driver->multi, easy);
}

void curl_loop_close(struct curl_loop *driver) {
    if (!driver) return;
    curl_multi_cleanup(driver->multi);
    transport_discard(driver->poll);
    transport_discard(driver->timer);
    close(driver->sockets);
    curl_global_cleanup();
    free(driver);
}
