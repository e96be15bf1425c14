#include "drill/host/frontend.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "drill/host/member_map.h"
#include "drill/host/work_queue.h"
#include "drill/quota.h"

enum { TICK_MS = 100 };

struct frontend {
    struct board *board;
    struct board_host *self;
    struct web_server server;
    struct work_queue queue;
    struct member_map map;
    struct thread_pool leaked_threads;
    uv_timer_t tick;
    uv_signal_t terminate;
    double threads_owed;
    double descriptors_owed;
    uint64_t started_ms;
    uint64_t ticked_ms;
    char boot[40];
    char latched_error[96];
    bool stopping;
    bool is_burning;
};

static double fault(const struct frontend *host, enum host_fault kind) {
    return host->self->faults.now[kind];
}

static double option(const struct frontend *host, enum option name) {
    return host->board->options.values[name];
}

static _Noreturn void crash(const struct frontend *host, const char *why) {
    (void)fprintf(stderr, "%s: %s\n", host->self->name, why);
    _exit(EXIT_FAILURE);
}

static void leak_descriptors(const struct frontend *host, double count) {
    if (!resources_leak_descriptors((uint32_t)count)) crash(host, "too many open files");
}

static void finish_work(void *context, struct web_request *request) {
    struct frontend *host = context;
    if (fault(host, FAULT_LATCHED) > 0) {
        if (!host->latched_error[0])
            text_format(host->latched_error, sizeof host->latched_error,
                        "send failed: record expired, %lu ms since it was queued\n",
                        (unsigned long)(host->ticked_ms - host->started_ms));
        web_reply(request, 500, host->latched_error);
    } else if (host->map.starved) {
        web_reply(request, 500, "the map is unusable: cannot create a thread for a peer\n");
    } else if (!host->self->warm) {
        web_reply(request, 503, "the map is still being rebuilt\n");
    } else {
        web_reply(request, 200, "ok\n");
    }
}

static void finish_health(void *context, struct web_request *request) {
    bool failing = fault(context, FAULT_HEALTH_FAIL) > 0;
    web_reply(request, failing ? 503 : 200, failing ? "draining\n" : "ok\n");
}

static void enqueue(struct frontend *host, struct job job) {
    job.work_ms = option(host, OPTION_SERVICE_MS);
    if (host->queue.length < host->queue.workers + option(host, OPTION_QUEUE_LIMIT)) {
        work_queue_add(&host->queue, job);
        return;
    }
    leak_descriptors(host, option(host, OPTION_OVERLOAD_LEAK));
    web_reply(job.request, 503, "overloaded\n");
}

static void serve_work(struct frontend *host, struct web_request *request) {
    if (text_starts_with(web_request_query(request), "backend=")) { /* A client, not a probe. */
        host->self->served++;
        host->self->served_cold += !host->self->warm;
    }
    enqueue(host, (struct job){.request = request, .finish = finish_work, .uses_store = true});
}

static void serve_status(const struct frontend *host, struct web_request *request) {
    json_t *status = json_pack("{ss ss si sb s{so}}", "name", host->self->name, "boot", host->boot,
                               "pid", (int)getpid(), "warm", (int)host->self->warm, "map",
                               "members", member_map_names(&host->map));
    char *body = json_dumps(status, JSON_COMPACT);
    web_reply(request, 200, body);
    free(body);
    json_decref(status);
}

static void serve_metrics(const struct frontend *host, struct web_request *request) {
    struct text body = {0};
    uint32_t busy = count_min(host->queue.length, host->queue.workers);
    resources_describe(&body, fault(host, FAULT_NAN_METRIC) > 0);
    text_add_format(&body, "workers_busy %u\nworkers_max %u\nrequests_waiting %u\n", busy,
                    host->queue.workers, host->queue.length - busy);
    quota_describe(host->board, host->self, &body);
    web_reply(request, 200, body.bytes);
    text_free(&body);
}

static void set_health_page(struct frontend *host, struct web_request *request, bool failing) {
    struct faults *faults = &host->self->faults;
    faults->now[FAULT_HEALTH_FAIL] = faults->next[FAULT_HEALTH_FAIL] = failing;
    web_reply(request, 200, "ok\n");
}

static void on_request(void *context, struct web_request *request, char *path) {
    struct frontend *host = context;
    bool is_post = web_request_is_post(request);
    if (text_equal(path, "/work"))
        serve_work(host, request);
    else if (text_equal(path, "/health"))
        enqueue(host, (struct job){.request = request, .finish = finish_health});
    else if (text_equal(path, "/status"))
        serve_status(host, request);
    else if (text_equal(path, "/metrics"))
        serve_metrics(host, request);
    else if (is_post && text_equal(path, "/health/fail"))
        set_health_page(host, request, true);
    else if (is_post && text_equal(path, "/health/pass"))
        set_health_page(host, request, false);
    else
        web_reply(request, 404, "no such page\n");
}

/* The part of the workers' time that map work leaves to requests and checks. Each joining host
 * takes a slice from every serving one. Map work fills spare time first; the less of that a host
 * has, the earlier its latency warns. */
static double speed_left(const struct frontend *host) {
    static const double spare[] = {
        [WARNING_EARLY] = 0, [WARNING_LATE] = 0.7, [WARNING_NONE] = 0.999};
    static const double golden_ratio = 1.618033988749895; /* Its multiples scatter evenly. */
    static const double least_speed = 0.002;
    if (fault(host, FAULT_STUCK) > 0) return 0;
    if (!host->self->in_rotation) return 1;
    double strength = fmod((double)(host->self - host->board->hosts) * golden_ratio, 1);
    double demand = host->board->join_load / (1 + strength * option(host, OPTION_SPREAD) / 100);
    bool is_quiet = strength * 100 < option(host, OPTION_QUIET);
    double slack =
        spare[is_quiet ? WARNING_NONE : option_count(&host->board->options, OPTION_WARNING)];
    return fmax(least_speed, fmin(1, (1 - demand) / (1 - slack)));
}

static void suffer_faults(struct frontend *host, double elapsed_seconds) {
    double lifetime_ms = fault(host, FAULT_DIES) * 1000;
    if (lifetime_ms > 0 && (double)(host->ticked_ms - host->started_ms) > lifetime_ms)
        crash(host, "fatal error");
    host->descriptors_owed += fault(host, FAULT_FD_LEAK) * elapsed_seconds;
    leak_descriptors(host, host->descriptors_owed);
    host->descriptors_owed = fmod(host->descriptors_owed, 1);
    if (fault(host, FAULT_THROTTLED) > 0 && !host->is_burning)
        host->is_burning = quota_start_burning(host->self);
    host->threads_owed += fault(host, FAULT_THREAD_LEAK) * elapsed_seconds;
    thread_pool_resize(&host->leaked_threads, (uint32_t)fmin(host->threads_owed, FLEET_HOSTS_MAX));
}

static void on_tick(uv_timer_t *timer) {
    struct frontend *host = timer->data;
    if (host->stopping && host->server.connections == 0) _exit(EXIT_SUCCESS);
    double elapsed_ms = (double)(uv_now(timer->loop) - host->ticked_ms);
    host->ticked_ms = uv_now(timer->loop);
    member_map_advance(&host->map, elapsed_ms);
    work_queue_tune(&host->queue, speed_left(host), option(host, OPTION_STORE_DELAY_MS));
    suffer_faults(host, elapsed_ms / 1000);
}

static void on_terminate(uv_signal_t *handle, int number) {
    struct frontend *host = handle->data;
    (void)number;
    if (!host->stopping) uv_close((uv_handle_t *)&host->server.listener, NULL);
    host->stopping = true;
    on_tick(&host->tick);
}

static int serve(struct frontend *host, uv_loop_t *loop, struct error *err) {
    host->started_ms = host->ticked_ms = uv_now(loop);
    text_format(host->boot, sizeof host->boot, "%x-%llx", (unsigned)getpid(),
                (unsigned long long)uv_hrtime());
    host->map.loop = loop;
    host->map.board = host->board;
    host->map.self = host->self;
    work_queue_init(&host->queue, loop, option_count(&host->board->options, OPTION_WORKERS), host);
    host->queue.timeout_ms = option_count(&host->board->options, OPTION_QUEUE_TIMEOUT_MS);
    host->server.handler = on_request;
    host->server.context = host;
    if (web_server_listen(&host->server, loop, host->self->address, host->board->host_port, err) !=
        0)
        return -1;
    uv_timer_init(loop, &host->tick);
    uv_signal_init(loop, &host->terminate);
    host->tick.data = host->terminate.data = host;
    uv_timer_start(&host->tick, on_tick, 0, TICK_MS);
    uv_signal_start(&host->terminate, on_terminate, SIGTERM);
    host->self->listening = true;
    return uv_run(loop, UV_RUN_DEFAULT);
}

int frontend_run(const char *name, struct error *err) {
    static struct frontend host;
    pid_t supervisor = getppid();
    host.board = board_attach(BOARD_DESCRIPTOR, err);
    if (!host.board) return -1;
    int index = board_find(host.board, name);
    if (index < 0)
        return error_set(err, ERROR_INPUT, "start frontends with relight-fleet up",
                         "the fleet has no host %s", name);
    host.self = &host.board->hosts[index];
    const struct options *options = &host.board->options;
    if (resources_limit(option_count(options, OPTION_THREAD_LIMIT),
                        option_count(options, OPTION_FD_LIMIT), err) != 0)
        return -1;
    spawn_die_with(supervisor, SIGKILL); /* A change of user has cancelled the earlier request. */
    return serve(&host, uv_default_loop(), err);
}
