/* nginx.h: what the files of the nginx balancer share. */
#pragma once

#include "adapters/balancer/backend_book.h"
#include "adapters/balancer/nginx/file.h"
#include "adapters/balancer/queue.h"
#include "adapters/service/program.h"

struct nginx_plan {
    struct place place;
    const char *file;
    const char *server;
    const char *pidfile;
    const char *test;
    const char *dump;
    const char *reload;
    const char *ssh;
    bool sudo;
    int64_t timeout_ms;
    struct balancer_facts facts;
};

/* Looks are numbered from 1. A worker may send to a host that went down after it was born. */
struct nginx_worker {
    uint64_t pid;
    uint64_t born_by_look;
    bool is_finishing;
};

struct nginx {
    struct balancer_queue *queue;
    const struct nginx_plan *plan;
    struct nginx_plan filled; /* The plan, with its {{names}} filled in, but for server. */
    const struct adapter_context *around;
    const char *label;
    const char **servers; /* By host_id. */
    struct name_table hosts;
    struct arena arena;

    uint64_t looks;
    struct span file; /* This and what follows are of the last look, and live in seen. */
    const char *checksum;
    bool is_writable;
    struct nginx_worker *workers;
    size_t worker_count;
    struct arena seen;

    struct server_view *views;
    struct backend_book backend_book;
    uint64_t *down_by_look;     /* By host_id; 0 for a host that is up. */
    struct change_batch *batch; /* In progress, or NULL. */
};

extern const struct adapter nginx_balancer;

/* NO_HOST for a stranger. */
host_id nginx_find_host(const struct nginx *nginx, struct span address);
/* Whether a worker may still send to a host that is down in the file. */
bool nginx_has_older_worker(const struct nginx *nginx, host_id host, bool counts_finishing);
/* From the last look. */
void nginx_update_views(struct nginx *nginx);
void nginx_review(const void *self, const struct balancer_needs *needs, struct findings *findings);
void nginx_explain_absence(const void *self, host_id host, struct findings *findings);
/* Runs the plan's `dump` on nginx's machine. */
void nginx_dump(const struct nginx *nginx, reply_fn *done, void *context);
void nginx_read(void *self);
void nginx_apply(void *self, struct change_batch *batch);
