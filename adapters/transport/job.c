#include "adapters/transport/job.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "adapters/transport/http.h"
#include "adapters/transport/jq_worker.h"
#include "model/secrets.h"

enum {
    /* Replies and signals get a turn in between. A turn takes more replies than this, or calls
       would pile up. */
    BEGUN_PER_TURN_MAX = 16,
    TURN_MAX_MS = 20,
    ANSWERING_MAX_MS = 10,
    SHORTAGE_REST_MS = 100,
    SHORTAGE_PATIENCE_MS = 60000,
    LATENESS_MS = 100,
    FOLLOW_MS = 50,
    REPLY_BYTES_MAX = 24 << 20, /* Past this, few reads begin until some replies are complete. */
    YOUNG_WHEN_FULL = 8,
    /* Slow hosts may all have been asked before the first one answers, so there is a second limit.
     */
    GIVE_WAY_BYTES = 256 << 20,
    LARGE_REPLY_BYTES = 32 << 10,
    LARGE_RUNNING_MAX = 128,
    NS_PER_MS = 1000000,
};

static const struct way *const ways[WAY_COUNT] = {[WAY_HTTP] = &http_way,
                                                  [WAY_TCP] = &tcp_way,
                                                  [WAY_COMMAND] = &command_way,
                                                  [WAY_SSH] = &ssh_way};

static void on_pump(uv_idle_t *pump);

static size_t pool_running(const struct pool *pool) { return pool->young.count + pool->old.count; }

static struct job *pool_next(const struct pool *pool) {
    size_t running = pool_running(pool);
    bool admits_young = pool->young.count < pool->young_capacity;
    if (running >= pool->capacity) return NULL;
    struct job *urgent = chain_first(&pool->queues[QUEUE_URGENT]);
    if (urgent && (admits_young || urgent->request.way != WAY_SSH)) return urgent;
    if (running >= pool->capacity - pool->capacity / 16) return NULL; /* The rest is for those. */
    struct job *large = chain_first(&pool->queues[QUEUE_LARGE]);
    if (large && pool->large_running < LARGE_RUNNING_MAX) return large;
    if (pool->reply_bytes > REPLY_BYTES_MAX && pool->young.count >= YOUNG_WHEN_FULL) return NULL;
    struct job *slow = chain_first(&pool->queues[QUEUE_SLOW]);
    if (slow && pool->old.count < pool->old_capacity) return slow;
    return admits_young ? chain_first(&pool->queues[QUEUE_NORMAL]) : NULL;
}

static void wake(struct job *job) {
    if (job->pool && pool_next(job->pool)) uv_idle_start(job->transport->pump, on_pump);
}

static void leave_leader(struct job *job) {
    if (job->leader) job->leader->follower = NULL;
    job->leader = NULL;
}

static void end_rest(struct job *job) {
    uv_timer_stop(&job->timer);
    leave_leader(job);
    chain_prepend(&job->pool->queues[job->queue], &job->link, job);
    wake(job);
}

static void on_rested(uv_timer_t *timer) { end_rest(timer->data); }

static void drop_body(struct job *job) {
    if (job->pool) job->pool->reply_bytes -= job->body.length;
    text_free(&job->body);
}

static void release(struct job *job) {
    if (job->transport->last_read == job) job->transport->last_read = NULL;
    if (job->follower) end_rest(job->follower);
    leave_leader(job);
    uv_timer_stop(&job->timer);
    chain_remove(&job->lookup_link);
    chain_remove(&job->link);
    if (job->attempt) ways[job->request.way]->release(job);
    job->attempt = NULL;
    if (job->is_begun && job->queue == QUEUE_LARGE) job->pool->large_running--;
    job->is_begun = false;
    wake(job);
}

static void answer(struct job *job) {
    chain_remove(&job->link);
    job->reply.body = text_string(&job->body);
    job->reply.length = job->body.length;
    job->reply.header = job->header.bytes;
    job->reply.remarks = job->remarks.bytes;
    job->reply.problem = text_string(&job->problem);
    job->done(job->context, &job->reply);
    job->transport->unanswered--;
    request_free(&job->request);
    drop_body(job);
    wake(job);
    text_free(&job->header);
    text_free(&job->remarks);
    text_free(&job->problem);
    free(job);
}

static void on_job_closed(uv_handle_t *timer) {
    struct job *job = timer->data;
    chain_append(&job->transport->ended, &job->link, job);
    uv_idle_start(job->transport->pump, on_pump);
}

static void finish(struct job *job, enum reply_kind kind, int status) {
    job->reply.kind = kind;
    job->reply.status = status;
    if (job->is_begun) job->reply.latency_ms = (double)(uv_hrtime() - job->began_ns) / NS_PER_MS;
    release(job);
    if (kind == REPLY_OK && job->request.jq)
        jq_worker_take(job->transport->jq, job);
    else
        uv_close((uv_handle_t *)&job->timer, on_job_closed);
}

void job_deliver(struct job *job, const struct text *body) {
    chain_remove(&job->link);
    drop_body(job);
    text_add_bytes(&job->body, text_string(body), body->length);
    job->pool->reply_bytes += body->length;
    uv_close((uv_handle_t *)&job->timer, on_job_closed);
}

void job_succeed(struct job *job, int status) { finish(job, REPLY_OK, status); }

void job_fail(struct job *job, enum reply_kind kind, int status, const char *problem, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, problem);
    text_format_list(line, sizeof line, problem, arguments);
    va_end(arguments);
    secrets_excerpt(&job->problem, line, strlen(line), sizeof line / 2);
    finish(job, kind, status);
}

void job_rest(struct job *job, int64_t delay_ms) {
    release(job);
    chain_append(&job->transport->resting, &job->link, job);
    uv_timer_start(&job->timer, on_rested, (uint64_t)delay_ms, 0);
}

bool is_shortage(int error_number) {
    return error_number == EMFILE || error_number == ENFILE || error_number == EAGAIN ||
           error_number == ENOMEM || error_number == ENOBUFS;
}

void job_run_short(struct job *job, int error_number) {
    uint64_t now_ms = uv_now(job->transport->loop);
    if (job->short_since_ms == 0) job->short_since_ms = now_ms;
    http_keep_at_most(job->transport->http, 0);
    if (now_ms - job->short_since_ms < SHORTAGE_PATIENCE_MS) {
        job_rest(job, SHORTAGE_REST_MS);
    } else {
        job_fail(job, REPLY_NOT_MADE, -1, "relight itself has run short of resources: %s",
                 strerror(error_number));
    }
}

bool job_receive(struct job *job, const char *bytes, size_t length) {
    size_t room = job->request.max_reply_bytes - job->body.length;
    size_t kept = length < room ? length : room;
    text_add_bytes(&job->body, bytes, kept);
    job->pool->reply_bytes += kept;
    return length <= room || job->request.effect == EFFECT_CHANGES;
}

void job_cut_body(struct job *job, size_t length) {
    job->pool->reply_bytes -= job->body.length - length;
    job->body.length = length;
    job->body.bytes[length] = '\0';
}

void job_fail_oversized(struct job *job) {
    drop_body(job);
    job_fail(job, REPLY_BAD, -1, "the reply is longer than max_reply_bytes (%zu)",
             job->request.max_reply_bytes);
}

bool job_must_give_way(const struct job *job) {
    return job->pool->reply_bytes > GIVE_WAY_BYTES && job->body.length > LARGE_REPLY_BYTES &&
           job->request.effect == EFFECT_READS &&
           (job->queue == QUEUE_NORMAL || job->queue == QUEUE_SLOW);
}

void job_give_way(struct job *job) {
    drop_body(job);
    release(job);
    job_queue(job, QUEUE_LARGE);
}

struct hang_ups job_hang_ups(const struct job *job) {
    const struct transport *transport = job->transport;
    return job->host < transport->hang_up_count ? transport->hang_ups[job->host]
                                                : (struct hang_ups){0};
}

static void on_deadline(uv_timer_t *timer) {
    struct job *job = timer->data;
    /* When we were the ones held up, the reply may be waiting unread. */
    if (uv_now(timer->loop) > job->deadline_ms + LATENESS_MS && !job->had_grace) {
        job->had_grace = true;
        uv_timer_start(timer, on_deadline, LATENESS_MS, 0);
        return;
    }
    ways[job->request.way]->expire(job);
}

void job_grow_old(struct job *job) {
    uint64_t now_ms = uv_now(job->transport->loop);
    chain_append(&job->pool->old, &job->link, job);
    uv_timer_start(&job->timer, on_deadline,
                   job->deadline_ms > now_ms ? job->deadline_ms - now_ms : 0, 0);
    wake(job);
}

static void on_youth_over(uv_timer_t *timer) {
    struct job *job = timer->data;
    struct pool *pool = job->pool;
    bool is_crowded = pool->old.count + pool->queues[QUEUE_SLOW].count >= pool->old_capacity;
    if (is_crowded && job->queue == QUEUE_NORMAL && job->request.effect == EFFECT_READS) {
        release(job);
        job_queue(job, QUEUE_SLOW);
    } else {
        job_grow_old(job);
    }
}

static bool is_vetoed(struct job *job) {
    const struct transport *transport = job->transport;
    if (!transport->veto || job->request.effect != EFFECT_CHANGES) return false;
    const char *reason = transport->veto(transport->veto_context);
    if (reason) job_fail(job, REPLY_NOT_MADE, -1, "%s", reason);
    return reason != NULL;
}

static void begin(struct job *job) {
    if (is_vetoed(job)) return;
    uv_loop_t *loop = job->transport->loop;
    struct pool *pool = job->pool;
    uint64_t left_ms = (uint64_t)ms_max(job->request.timeout_ms - job->spent_ms, 1);
    uv_update_time(loop);
    drop_body(job);
    if (job->transport->last_read == job) job->transport->last_read = NULL;
    if (job->follower) uv_timer_start(&job->follower->timer, on_rested, FOLLOW_MS, 0);
    job->is_begun = true;
    pool->large_running += job->queue == QUEUE_LARGE;
    job->began_ns = uv_hrtime();
    job->deadline_ms = uv_now(loop) + left_ms;
    chain_append(&pool->young, &job->link, job);
    if (job->queue == QUEUE_SLOW) {
        job_grow_old(job);
    } else if (left_ms <= pool->youth_ms) {
        uv_timer_start(&job->timer, on_deadline, left_ms, 0);
    } else {
        uv_timer_start(&job->timer, on_youth_over, pool->youth_ms, 0);
    }
    const struct pool *sockets = &job->transport->pools[POOL_SOCKETS];
    ways[job->request.way]->begin(job);
    http_keep_at_most(job->transport->http, sockets->capacity - pool_running(sockets));
}

/* Hundreds of calls may end together, and whoever asked may take long over each reply. */
static void answer_some(struct transport *transport) {
    const uint64_t until_ns = uv_hrtime() + (uint64_t)ANSWERING_MAX_MS * NS_PER_MS;
    while (transport->ended.count > 0) {
        answer(chain_first(&transport->ended));
        if (uv_hrtime() >= until_ns) return;
    }
}

static void on_pump(uv_idle_t *pump) {
    struct transport *transport = pump->data;
    /* After an answer the loop must not go to sleep: it may have been run only to wait for that. */
    if (transport->ended.count == 0) uv_idle_stop(pump);
    answer_some(transport);
    if (transport->ended.count > 0) return; /* More calls would only pile up more replies. */
    uv_update_time(pump->loop);
    for (size_t i = 0; i < POOL_COUNT; i++) {
        uint64_t until_ms = uv_now(pump->loop) + TURN_MAX_MS;
        struct job *job = pool_next(&transport->pools[i]);
        for (size_t n = 0; job && n < BEGUN_PER_TURN_MAX && uv_now(pump->loop) < until_ms; n++) {
            begin(job);
            job = pool_next(&transport->pools[i]);
        }
        if (job) uv_idle_start(pump, on_pump);
    }
}

struct job *job_new(struct transport *transport, reply_fn *done, void *context) {
    struct job *job = memory_new(1, sizeof *job);
    job->transport = transport;
    job->host = NO_HOST;
    job->done = done;
    job->context = context;
    uv_timer_init(transport->loop, &job->timer);
    job->timer.data = job;
    transport->unanswered++;
    if (!transport->is_cancelling) return job;
    job_fail(job, REPLY_NOT_MADE, -1, "relight is stopping");
    return NULL;
}

void job_queue(struct job *job, enum queue_kind queue) {
    job->pool = &job->transport->pools[ways[job->request.way]->pool];
    job->queue = queue;
    chain_append(&job->pool->queues[queue], &job->link, job);
    wake(job);
}

void job_queue_read(struct job *job, const struct host *host) {
    struct transport *transport = job->transport;
    struct job *leader = transport->last_read_of == host ? transport->last_read : NULL;
    transport->last_read = job;
    transport->last_read_of = host;
    if (!leader || !http_share_origin(&leader->request, &job->request)) {
        job_queue(job, QUEUE_NORMAL);
        return;
    }
    job->pool = leader->pool;
    job->queue = QUEUE_NORMAL;
    job->leader = leader;
    leader->follower = job;
    chain_append(&transport->resting, &job->link, job);
}
