/* work.c: looks at nginx, and makes each batch of orders one reload.
 * A memo has a letter for each of the host's `server` lines, in order: u for up, d for down. */
#include <stdlib.h>
#include <string.h>

#include "adapters/balancer/nginx/nginx.h"
#include "adapters/balancer/nginx/script.h"

enum { FILE_BYTES_MAX = 64 << 20, CHANGE_SLACK_MS = 30000 };

static void run_there(const struct nginx *nginx, const char *const *words, const char *new_file,
                      reply_fn *done, void *context) {
    const struct nginx_plan *plan = &nginx->filled;
    struct arena arena = {0};
    struct program program = {
        .words = words,
        .is_local = !plan->ssh,
        .ssh_host = plan->ssh,
        .uses_sudo = plan->sudo,
        /* The script keeps its own time, and must be left to put the file back. */
        .timeout_ms = new_file ? 3 * plan->timeout_ms + CHANGE_SLACK_MS
                               : ms_max(plan->timeout_ms, CALL_TIMEOUT_DEFAULT_MS),
    };
    struct call call = program_call(&program, &arena);
    call.input = new_file;
    call.effect = new_file ? EFFECT_CHANGES : EFFECT_READS;
    call.max_reply_bytes = FILE_BYTES_MAX;
    nginx->around->caller->start(nginx->around->caller, &call, &(struct scope){0}, done, context);
    arena_free(&arena);
}

void nginx_dump(const struct nginx *nginx, reply_fn *done, void *context) {
    const char *const words[] = {"sh", "-c", nginx->filled.dump, NULL};
    run_there(nginx, words, NULL, done, context);
}

static void run_script(struct nginx *nginx, const char *new_file, reply_fn *done) {
    const struct nginx_plan *plan = &nginx->filled;
    struct arena arena = {0};
    const char *const words[] = {
        "sh",
        "-c",
        nginx_script,
        "nginx",
        new_file ? "change" : "look",
        plan->file,
        plan->pidfile,
        new_file ? nginx->checksum : NULL,
        arena_format(&arena, "%zu", new_file ? strlen(new_file) : 0),
        plan->test,
        plan->reload,
        arena_format(&arena, "%lld", (long long)plan->timeout_ms / 100 + 1),
        plan->dump,
        NULL,
    };
    run_there(nginx, words, new_file, done, nginx);
    arena_free(&arena);
}

/* One that is already finishing when first seen was born before this look's file was loaded. */
static size_t add_workers(const struct nginx *nginx, struct span pids, bool are_finishing,
                          struct nginx_worker *workers) {
    size_t count = 0;
    for (struct span word; span_next_word(&pids, &word);) {
        struct nginx_worker worker = {0, nginx->looks - are_finishing, are_finishing};
        if (!span_whole_number(word, &worker.pid)) continue;
        for (size_t i = 0; i < nginx->worker_count; i++) {
            if (nginx->workers[i].pid != worker.pid) continue;
            worker.born_by_look = nginx->workers[i].born_by_look;
        }
        workers[count++] = worker;
    }
    return count;
}

/* Returns what was wrong, or NULL. */
static const char *take_look(struct nginx *nginx, const struct reply *reply) {
    if (reply->kind != REPLY_OK) return reply->problem;
    if (strlen(reply->body) != reply->length) return "the file is not text";
    struct arena seen = {0};
    struct span rest = span_of(arena_text(&seen, reply->body));
    struct span serving = span_cut(&rest, '\n');
    struct span finishing = span_cut(&rest, '\n');
    struct span checksum = span_cut(&rest, '\n');
    struct span access = span_cut(&rest, '\n');
    struct span counted = checksum;
    span_cut(&counted, ' ');
    uint64_t length;
    if (!span_whole_number(counted, &length) || length != rest.length) {
        arena_free(&seen);
        return "the file changed while it was read, or a login script adds to the output";
    }
    nginx->looks++;
    struct nginx_worker *workers =
        arena_new(&seen, serving.length + finishing.length, sizeof *workers);
    size_t count = add_workers(nginx, serving, false, workers);
    count += add_workers(nginx, finishing, true, workers + count);
    nginx->workers = workers;
    nginx->worker_count = count;
    nginx->file = rest;
    nginx->checksum = arena_bytes(&seen, checksum.bytes, checksum.length);
    nginx->is_writable = span_is(access, "writable");
    arena_free(&nginx->seen);
    nginx->seen = seen;
    nginx_update_views(nginx);
    return NULL;
}

static void on_read(void *context, const struct reply *reply) {
    struct nginx *nginx = context;
    const char *problem = take_look(nginx, reply);
    char message[512];
    if (problem) text_format(message, sizeof message, "nginx at %s: %s", nginx->label, problem);
    struct balancer_snapshot snapshot = {.problem = problem ? message : NULL,
                                         .views = nginx->views};
    queue_finish_read(nginx->queue, &snapshot);
}

void nginx_read(void *self) { run_script(self, NULL, on_read); }

static void finish_batch(struct nginx *nginx, enum outcome outcome, const char *problem) {
    struct change_batch *batch = nginx->batch;
    nginx->batch = NULL;
    for (size_t i = 0; i < batch->count && outcome != OUTCOME_OK; i++) {
        change_fail(&batch->items[i], outcome, "nginx at %s: %s", nginx->label, problem);
    }
    batch_finish(batch);
}

static void on_reloaded(void *context, const struct reply *reply) {
    finish_batch(context, reply_outcome(reply), reply->problem);
}

static bool wants_down(const struct server_order *order, size_t line) {
    if (order->want != WANT_SERVE) return true;
    const char *memo = order->memo;
    return memo && strchr(memo, 'u') && line < strlen(memo) && memo[line] == 'd';
}

struct host_edit {
    const struct server_order *order;
    size_t lines_done;
};

static void edit_file(const struct nginx *nginx, struct host_edit *hosts, struct nginx_edit *edit) {
    struct nginx_reader reader = {.rest = nginx->file};
    for (struct nginx_server server; nginx_next_server(&reader, &server);) {
        host_id host = nginx_find_host(nginx, server.address);
        if (host == NO_HOST || !hosts[host].order) continue;
        nginx_edit_mark(edit, &server, wants_down(hosts[host].order, hosts[host].lines_done++));
    }
    nginx_edit_finish(edit);
}

/* The file is read afresh for each batch, so that what others wrote in it is kept. */
static void on_read_for_batch(void *context, const struct reply *reply) {
    struct nginx *nginx = context;
    const char *problem = take_look(nginx, reply);
    if (problem) {
        finish_batch(nginx, OUTCOME_NOT_RUN, problem);
        return;
    }
    struct host_edit *hosts = memory_new(nginx->around->fleet->host_count, sizeof *hosts);
    bool awaits_reload = false; /* The file says down, but the serving workers never read it. */
    for (size_t i = 0; i < nginx->batch->count; i++) {
        struct balancer_change *change = &nginx->batch->items[i];
        host_id host = change->order.host;
        hosts[host].order = &change->order;
        awaits_reload |= nginx_has_older_worker(nginx, host, false);
        if (nginx->views[host].servers > 0) continue;
        change_fail(change, OUTCOME_NOT_RUN, "%s has no line `server %s`", nginx->label,
                    nginx->servers[host]);
    }
    struct nginx_edit edit = {.rest = nginx->file};
    edit_file(nginx, hosts, &edit);
    free(hosts);
    if (awaits_reload || !span_is(nginx->file, text_string(&edit.result))) {
        run_script(nginx, text_string(&edit.result), on_reloaded);
    } else {
        finish_batch(nginx, OUTCOME_OK, NULL);
    }
    text_free(&edit.result);
}

void nginx_apply(void *self, struct change_batch *batch) {
    struct nginx *nginx = self;
    nginx->batch = batch;
    run_script(nginx, NULL, on_read_for_batch);
}
