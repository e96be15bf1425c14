/* The readings that are about no one host: guards, pressures, and a cell's error rate. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "live/reads/observer_parts.h"
#include "observe/promql.h"

#define QUERY_PATH "/api/v1/query"

struct guard_read {
    const struct observer *observer;
    const struct guard_plan *guard;
    struct scope scope;
    const char *query;
    enum verdict verdict;
    struct problem problem;
    double value;
    guard_fn *done;
    void *context;
    struct arena arena;
};

static void end_guard(void *context) {
    struct guard_read *read = context;
    bool has_passed = read->verdict == VERDICT_PASS;
    read->done(read->context, read->verdict, read->value,
               has_passed ? NULL : observer_keep(&read->arena, read->problem.text));
    arena_free(&read->arena);
    free(read);
}

static const char *query_url(struct guard_read *read) {
    const char *base = read->guard->server->url;
    if (strstr(base, QUERY_PATH)) return base;
    size_t length = strlen(base);
    while (length > 0 && base[length - 1] == '/') length--;
    return arena_format(&read->arena, "%.*s" QUERY_PATH, (int)length, base);
}

/* The query travels in the URL, which every server and proxy of this API takes. */
static void send_query(struct guard_read *read, const char *query, reply_fn *done) {
    struct http_call http = *read->guard->server;
    struct call call = read->guard->reading.call;
    struct text url = {0};
    text_add(&url, query_url(read));
    text_add(&url, strchr(url.bytes, '?') ? "&query=" : "?query=");
    escape_add(&url, ESCAPE_URL, query);
    http.url = url.bytes;
    call.http = &http;
    struct caller *caller = read->observer->around->caller;
    caller->start(caller, &call, &read->scope, done, read);
    text_free(&url);
}

static bool is_answer(struct guard_read *read, const struct reply *reply) {
    struct span answer = {reply->body, reply->length};
    if (reply->kind == REPLY_OK)
        return promql_is_whole(answer, read->guard->accept_warnings, &read->problem);
    if (!promql_error(answer, &read->problem)) problem_set(&read->problem, "%s", reply->problem);
    return false;
}

static void on_ages(void *context, const struct reply *reply) {
    struct guard_read *read = context;
    if (!is_answer(read, reply) ||
        !promql_is_fresh(read->query, (struct span){reply->body, reply->length},
                         read->guard->max_age_ms, &read->problem))
        read->verdict = VERDICT_UNKNOWN;
    end_guard(read);
}

static enum verdict judge_answer(struct guard_read *read, const struct reply *reply,
                                 const struct bounds *bounds) {
    if (!is_answer(read, reply) ||
        !promql_number((struct span){reply->body, reply->length}, &read->value, &read->problem))
        return VERDICT_UNKNOWN;
    const char *value = arena_format(&read->arena, "%.15g", read->value);
    return bounds_judge(bounds, "the query's value", span_of(value), &read->problem);
}

static bool read_number(const struct reading *reading, const struct reply *reply, double *number,
                        struct problem *problem) {
    if (reply->kind != REPLY_OK) return problem_set(problem, "%s", reply->problem);
    struct reply_page document = document_open(reply->body, reply->length);
    bool is_known = reading_number(reading, &document, number, problem);
    document_close(&document);
    return is_known;
}

static enum verdict judge_reply(struct guard_read *read, const struct reply *reply,
                                const struct filled_reading *filled) {
    const struct reading *reading = &filled->reading;
    if (read->guard->rule.limit > 0)
        return read_number(reading, reply, &read->value, &read->problem) ? VERDICT_PASS
                                                                         : VERDICT_UNKNOWN;
    if (reply->kind != REPLY_OK) {
        problem_set(&read->problem, "%s", reply->problem);
        /* Where the call's success is the whole test, a bad answer fails it. */
        bool reads_value = reading_takes_value(reading, &filled->bounds);
        return reply->kind == REPLY_BAD && !reads_value ? VERDICT_FAIL : VERDICT_UNKNOWN;
    }
    struct reply_page document = document_open(reply->body, reply->length);
    enum verdict verdict = reading_judge(reading, &filled->bounds, &document, &read->problem);
    document_close(&document);
    return verdict;
}

static void on_guard_reply(void *context, const struct reply *reply) {
    struct guard_read *read = context;
    struct filled_reading filled;
    if (observer_fill_reading(&read->guard->reading, &read->guard->bounds, &read->scope, &filled,
                              &read->problem))
        read->verdict = read->query ? judge_answer(read, reply, &filled.bounds)
                                    : judge_reply(read, reply, &filled);
    arena_free(&filled.arena);
    struct text ages = {0};
    if (read->query && read->verdict != VERDICT_UNKNOWN && promql_age_query(read->query, &ages))
        send_query(read, ages.bytes, on_ages);
    else
        end_guard(read);
    text_free(&ages);
}

void observer_read_guard(struct observer *observer, uint32_t guard, guard_fn *done, void *context) {
    struct guard_read *read = memory_new(1, sizeof *read);
    *read = (struct guard_read){.observer = observer,
                                .guard = &observer->plan->all_guards.items[guard],
                                .scope = observer_scope(observer, NO_HOST, NO_CELL),
                                .verdict = VERDICT_UNKNOWN,
                                .done = done,
                                .context = context};
    if (!read->guard->promql) {
        struct caller *caller = observer->around->caller;
        caller->start(caller, &read->guard->reading.call, &read->scope, on_guard_reply, read);
        return;
    }
    read->query = observer_fill(read->guard->promql, &read->scope, &read->arena, &read->problem);
    if (read->query)
        send_query(read, read->query, on_guard_reply);
    else
        observer_defer(observer, end_guard, read);
}

struct errors_read {
    const struct reading *reading;
    struct scope scope;
    errors_fn *done;
    void *context;
};

static bool read_fraction(const struct reading *reading, const struct reply *reply,
                          double *fraction, struct problem *problem) {
    bool is_known = read_number(reading, reply, fraction, problem);
    if (!is_known || (*fraction >= 0 && *fraction <= 1)) return is_known;
    return problem_set(problem, "traffic.errors reads %g; it must be a fraction from 0 to 1",
                       *fraction);
}

static void on_errors_reply(void *context, const struct reply *reply) {
    struct errors_read *read = context;
    struct filled_reading filled;
    struct problem problem;
    double fraction = 0;
    if (observer_fill_reading(read->reading, NULL, &read->scope, &filled, &problem) &&
        read_fraction(&filled.reading, reply, &fraction, &problem))
        read->done(read->context, 100 * fraction, NULL);
    else
        read->done(read->context, NAN, observer_keep(&filled.arena, problem.text));
    arena_free(&filled.arena);
    free(read);
}

void observer_read_errors(struct observer *observer, cell_id cell, errors_fn *done, void *context) {
    REQUIRE(observer->plan->traffic && observer->plan->traffic->errors);
    struct errors_read *read = memory_new(1, sizeof *read);
    *read = (struct errors_read){observer->plan->traffic->errors,
                                 observer_scope(observer, NO_HOST, cell), done, context};
    struct caller *caller = observer->around->caller;
    caller->start(caller, &read->reading->call, &read->scope, on_errors_reply, read);
}
