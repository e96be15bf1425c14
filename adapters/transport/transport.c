#include "adapters/transport/transport.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "adapters/transport/child.h"
#include "adapters/transport/http.h"
#include "adapters/transport/job.h"
#include "adapters/transport/jq_worker.h"
#include "adapters/transport/resolver.h"
#include "adapters/transport/ssh.h"
#include "model/secrets.h"

enum {
    DESCRIPTORS_WANTED = 8192,
    DESCRIPTORS_KEPT_BACK = 96, /* For the journal, the control socket and the libraries. */
    DESCRIPTORS_MIN = 64,
    COMMANDS_YOUNG_MAX = 32,
    SOCKET_YOUTH_MS = 500,
    CHILD_YOUTH_MS = 1000,
};

static void start(struct caller *self, const struct call *call, const struct scope *given,
                  reply_fn *done, void *context) {
    struct transport *transport = (struct transport *)self;
    struct job *job = job_new(transport, done, context);
    struct host moved;
    struct scope scope = given ? *given : (struct scope){0};
    const struct host *listed = scope.host;
    struct error err;
    if (!job) return;
    if (listed && scope.fleet && !call->ssh_host)
        job->host = fleet_find_host(scope.fleet, listed->name);
    if (!relocations_apply(&transport->relocations, call, &scope, &moved)) {
        job_fail(job, REPLY_REFUSED, -1, "nothing runs in its place yet");
    } else if (request_build(&job->request, call, &scope, transport->ssh_settings, &err) != 0) {
        job_fail(job, REPLY_NOT_MADE, -1, "%s", err.cause);
    } else if (!scope.host || scope.hosts || call->effect == EFFECT_CHANGES) {
        job_queue(job, QUEUE_URGENT);
    } else {
        job_queue_read(job, listed);
    }
}

static void describe(struct caller *self, const struct call *call, const struct scope *scope,
                     struct text *out) {
    struct text line = {0};
    request_describe(&line, call, scope ? scope : &(struct scope){0},
                     ((struct transport *)self)->ssh_settings);
    if (call->is_literal) secrets_blank(&line);
    text_add(out, text_string(&line));
    text_free(&line);
}

static int check(struct caller *self, const struct call *call, const struct scope *scope,
                 struct error *err) {
    struct request request;
    int rc = request_build(&request, call, scope, ((struct transport *)self)->ssh_settings, err);
    request_free(&request);
    return rc;
}

static void on_waited(uv_timer_t *timer) { job_succeed(timer->data, -1); }

static void start_wait(struct caller *self, int64_t delay_ms, reply_fn *done, void *context) {
    struct job *job = job_new((struct transport *)self, done, context);
    if (!job) return;
    chain_append(&job->transport->resting, &job->link, job);
    uv_timer_start(&job->timer, on_waited, (uint64_t)ms_max(delay_ms, 0), 0);
}

static void relocate(struct caller *self, host_id host, const char *name, const char *address) {
    relocations_set(&((struct transport *)self)->relocations, host, name, address);
}

static void hang_up(struct caller *self, host_id host, enum connections which) {
    struct transport *transport = (struct transport *)self;
    size_t known = transport->hang_up_count;
    transport->hang_ups = memory_grow(transport->hang_ups, &transport->hang_up_count,
                                      (size_t)host + 1, sizeof *transport->hang_ups);
    while (known < transport->hang_up_count) transport->hang_ups[known++] = (struct hang_ups){0};
    transport->hang_ups[host].service_ns = uv_hrtime();
    http_hang_up(transport->http, host);
    if (which == CONNECTIONS_TO_SERVICE) return;
    transport->hang_ups[host].machine_ns = uv_hrtime();
    ssh_hang_up(transport->ssh, host);
}

struct slot {
    struct chain_link link;
    void (*release)(void *value);
    void *value;
};

static void **find_slot(struct caller *self, void (*release_value)(void *value)) {
    struct chain *slots = &((struct transport *)self)->slots;
    for (const struct chain_link *link = slots->first; link; link = link->next) {
        struct slot *slot = link->item;
        if (slot->release == release_value) return &slot->value;
    }
    struct slot *slot = memory_new(1, sizeof *slot);
    slot->release = release_value;
    chain_append(slots, &slot->link, slot);
    return &slot->value;
}

static void release_slots(struct chain *slots) {
    for (struct slot *slot = chain_first(slots); slot; slot = chain_first(slots)) {
        chain_remove(&slot->link);
        slot->release(slot->value);
        free(slot);
    }
}

static size_t size_between(size_t least, size_t wanted, size_t most) {
    if (wanted < least) return least;
    return wanted < most ? wanted : most;
}

int transport_check_limits(struct error *err) {
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    if (limit.rlim_max >= DESCRIPTORS_MIN) return 0;
    return error_set(err, ERROR_INPUT,
                     "raise the hard limit, as with `ulimit -n 8192` or LimitNOFILE=8192",
                     "the limit on open files is %u, and relight needs at least %d",
                     (unsigned)limit.rlim_max, DESCRIPTORS_MIN);
}

static size_t sharers = 1;

void transport_share_descriptors(size_t count) { sharers = count; }

/* Returns how many descriptors calls may use. */
static size_t raise_descriptor_limit(struct rlimit limit) {
    const size_t wanted = DESCRIPTORS_WANTED * sharers;
    if (limit.rlim_cur < wanted) {
        struct rlimit raised = {size_between(0, wanted, limit.rlim_max), limit.rlim_max};
        if (setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
    }
    size_t total = size_between(0, limit.rlim_cur, wanted) / sharers;
    return total - size_between(0, DESCRIPTORS_KEPT_BACK, total / 2);
}

/* Sockets get half of the descriptors; the rest go to lookups, and to children at two each. */
static void size_pools(struct transport *transport, size_t descriptors) {
    size_t sockets = size_between(1, descriptors / 2, SIZE_MAX);
    size_t children = size_between(1, descriptors / 10, SIZE_MAX);
    transport->pools[POOL_SOCKETS] = (struct pool){.capacity = sockets,
                                                   .young_capacity = sockets,
                                                   .old_capacity = sockets - sockets / 4,
                                                   .youth_ms = SOCKET_YOUTH_MS};
    transport->pools[POOL_COMMANDS] = (struct pool){.capacity = children,
                                                    .young_capacity = COMMANDS_YOUNG_MAX,
                                                    .old_capacity = SIZE_MAX,
                                                    .youth_ms = CHILD_YOUTH_MS};
    transport->pools[POOL_SSH] = (struct pool){
        .capacity = size_between(1, ssh_max_connections(transport->ssh_settings), children),
        .young_capacity = SSH_HANDSHAKES_AT_FIRST,
        .old_capacity = SIZE_MAX,
        .youth_ms = CHILD_YOUTH_MS};
}

struct caller *transport_open(struct uv_loop_s *loop, const struct ssh_settings *ssh,
                              const char *folder) {
    static const struct ssh_settings no_settings;
    /* The limit that relight was started with, which an earlier transport may have raised. */
    static struct rlimit inherited;
    if (inherited.rlim_max == 0) REQUIRE(getrlimit(RLIMIT_NOFILE, &inherited) == 0);
    size_t descriptors = raise_descriptor_limit(inherited);
    (void)signal(SIGPIPE, SIG_IGN);

    struct transport *transport = memory_new(1, sizeof *transport);
    transport->caller =
        (struct caller){start, describe, check, start_wait, relocate, hang_up, find_slot};
    transport->loop = loop;
    transport->folder = folder;
    transport->ssh_settings = ssh ? ssh : &no_settings;
    size_pools(transport, descriptors);
    transport->pump = transport_handle(transport);
    uv_idle_init(loop, transport->pump);
    transport->pump->data = transport;
    transport->resolver = resolver_open(transport, size_between(1, descriptors / 10, SIZE_MAX));
    transport->http = http_open(transport);
    transport->nursery = nursery_open(transport, inherited);
    transport->ssh = ssh_open(transport);
    transport->jq = jq_worker_open(transport);
    return &transport->caller;
}

void transport_set_veto(struct caller *caller, const char *(*veto)(void *context), void *context) {
    struct transport *transport = (struct transport *)caller;
    transport->veto = veto;
    transport->veto_context = context;
}

static void cancel_all(struct chain *jobs) {
    for (struct job *job = chain_first(jobs); job; job = chain_first(jobs)) {
        job_fail(job, REPLY_LOST, -1, "relight stopped waiting for it");
    }
}

void transport_cancel(struct caller *caller) {
    struct transport *transport = (struct transport *)caller;
    transport->is_cancelling = true;
    cancel_all(&transport->resting); /* First, since the end of a read queues its follower. */
    for (size_t i = 0; i < POOL_COUNT; i++) {
        struct pool *pool = &transport->pools[i];
        for (size_t j = 0; j < QUEUE_COUNT; j++) cancel_all(&pool->queues[j]);
        cancel_all(&pool->young);
        cancel_all(&pool->old);
    }
    jq_worker_cancel(transport->jq);
    while (transport->unanswered > 0) uv_run(transport->loop, UV_RUN_NOWAIT);
    transport->is_cancelling = false;
}

struct owned_handle {
    union uv_any_handle handle;
    struct transport *transport;
};

void *transport_handle(struct transport *transport) {
    struct owned_handle *owned = memory_new(1, sizeof *owned);
    owned->transport = transport;
    transport->open_handles++;
    return owned;
}

static void on_discarded(uv_handle_t *handle) {
    struct owned_handle *owned = (struct owned_handle *)handle;
    owned->transport->open_handles--;
    free(owned);
}

void transport_discard(void *handle) {
    if (handle) uv_close(handle, on_discarded);
}

void transport_close(struct caller *caller) {
    struct transport *transport = (struct transport *)caller;
    if (!transport) return;
    transport_cancel(caller);
    release_slots(&transport->slots);
    relocations_free(&transport->relocations);
    free(transport->hang_ups);
    jq_worker_close(transport->jq);
    ssh_close(transport->ssh);
    nursery_close(transport->nursery);
    http_close(transport->http);
    resolver_close(transport->resolver);
    transport_discard(transport->pump);
    while (transport->open_handles > 0) uv_run(transport->loop, UV_RUN_NOWAIT);
    free(transport);
}
