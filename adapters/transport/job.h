/* job.h: one call on its way, and what the ways of making it share. Private to the transport. */
#pragma once

#include <uv.h>

#include "adapters/transport/chain.h"
#include "adapters/transport/relocation.h"
#include "adapters/transport/request.h"

enum { EXCERPT_BYTES = 200 };

enum queue_kind {
    QUEUE_URGENT, /* Changes, and calls about the whole fleet, such as a lease's renewal. */
    QUEUE_NORMAL,
    QUEUE_SLOW,  /* Reads that hung while many others did, and gave up their place. */
    QUEUE_LARGE, /* Reads whose large reply came along with too many others, and gave way. */
    QUEUE_COUNT,
};

/* A limit on the calls that run at once. A call is young at first and old once it has run for
 * youth_ms. Capping the young bounds a burst; capping the old keeps hung hosts from taking every
 * place. */
struct pool {
    struct chain queues[QUEUE_COUNT];
    struct chain young;
    struct chain old;
    size_t capacity;
    size_t young_capacity;
    size_t old_capacity;
    uint64_t youth_ms;
    size_t reply_bytes; /* Held by its calls, until they are delivered. */
    size_t large_running;
};

enum pool_kind { POOL_SOCKETS, POOL_COMMANDS, POOL_SSH, POOL_COUNT };

/* When connections for a host were last cut off, by uv_hrtime; 0 for never. */
struct hang_ups {
    uint64_t service_ns;
    uint64_t machine_ns;
};

struct transport {
    struct caller caller; /* First, so that one converts to the other. */
    uv_loop_t *loop;
    const char *folder; /* Where relative paths start. May be NULL. */
    const struct ssh_settings *ssh_settings;
    struct pool pools[POOL_COUNT];
    struct chain resting;            /* Waiting to try again. */
    struct chain ended;              /* Waiting to be answered. */
    struct job *last_read;           /* The newest call about a host, until it begins. */
    const struct host *last_read_of; /* Only compared. */
    size_t unanswered;
    bool is_cancelling;
    const char *(*veto)(void *context);
    void *veto_context;
    uv_idle_t *pump;
    size_t open_handles; /* Those that transport_close must wait for. */
    struct resolver *resolver;
    struct http_client *http;
    struct nursery *nursery;
    struct ssh_client *ssh;
    struct jq_worker *jq;
    struct relocations relocations;
    struct hang_ups *hang_ups; /* By host_id. */
    size_t hang_up_count;
    struct chain slots;
};

struct job {
    struct transport *transport;
    struct request request;
    host_id host; /* That it is about, or NO_HOST. */
    reply_fn *done;
    void *context;
    struct pool *pool;
    enum queue_kind queue;
    struct chain_link link;
    uv_timer_t timer;
    uint64_t began_ns;
    uint64_t deadline_ms;
    uint64_t short_since_ms; /* When we first lacked something for it, or 0. */
    int64_t spent_ms;        /* Of its timeout, by earlier tries. */
    uint32_t tries;
    bool had_grace;
    bool is_begun;
    void *attempt; /* The way's own. */

    /* A read that follows another waits for its connection, but only for a moment. */
    struct job *leader, *follower;

    /* While it waits for a name. */
    struct chain_link lookup_link;
    void (*on_resolved)(struct job *job, const char *addresses);

    struct text body;
    struct text header;
    struct text remarks;
    struct text problem;
    struct reply reply;
};

struct way {
    enum pool_kind pool;
    /* Leads, now or later, to job_succeed, job_fail or job_rest. */
    void (*begin)(struct job *job);
    /* The deadline has come: calls job_fail. */
    void (*expire)(struct job *job);
    /* Lets go of job->attempt, however far it got. */
    void (*release)(struct job *job);
};

extern const struct way http_way, tcp_way, command_way, ssh_way;

/* Returns NULL, and sees to the answer, when no call may start. */
struct job *job_new(struct transport *transport, reply_fn *done, void *context);
/* For a job whose request is built. */
void job_queue(struct job *job, enum queue_kind queue);
/* Queues a read of one host. Those that are asked together share a connection if they are quick. */
void job_queue_read(struct job *job, const struct host *host);

/* Each of these four releases the attempt. The reply is delivered later, from the loop. */
void job_succeed(struct job *job, int status);
void job_fail(struct job *job, enum reply_kind kind, int status, const char *problem, ...)
    PRINTF_LIKE(4, 5);
/* Answers a job that has succeeded and was held back, with this in place of its body. */
void job_deliver(struct job *job, const struct text *body);
/* Begins it again after a delay, ahead of those that queue. */
void job_rest(struct job *job, int64_t delay_ms);
/* We lack a descriptor or a process: rests, and at last gives up with REPLY_NOT_MADE. */
void job_run_short(struct job *job, int error_number);

bool is_shortage(int error_number);
/* Frees the job's place among the young at once. */
void job_grow_old(struct job *job);
/* Adds to the body. Returns false past the limit; a change just loses the excess instead. */
bool job_receive(struct job *job, const char *bytes, size_t length);
void job_cut_body(struct job *job, size_t length);
void job_fail_oversized(struct job *job);
/* Whether a read should drop its reply to save memory; and dropping it, to be asked again in turn.
 * No read gives way twice. */
bool job_must_give_way(const struct job *job);
void job_give_way(struct job *job);

struct hang_ups job_hang_ups(const struct job *job);

/* Room for a libuv handle, which the caller initialises. It can outlive whatever owns it. */
void *transport_handle(struct transport *transport);
/* Closes and frees a handle from transport_handle. Accepts NULL. */
void transport_discard(void *handle);
