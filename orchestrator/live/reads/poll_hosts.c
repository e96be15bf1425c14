#include "live/reads/poll_hosts.h"

#include <stdlib.h>
#include <uv.h>

enum { IN_FLIGHT_MAX = 32 };

struct question {
    const struct host_poll *poll;
    uint32_t *in_flight;
    host_id host;
    struct scope scope;
};

static void on_reply(void *context, const struct reply *reply) {
    struct question *question = context;
    const struct host_poll *poll = question->poll;
    struct reply_page document = document_open(reply->body, reply->length);
    struct filled_reading filled = {0};
    struct problem problem;
    struct answer answer = {reply, reply->kind == REPLY_OK ? &document : NULL, &filled,
                            reply->problem};
    if (!observer_fill_reading(poll->reading, poll->bounds, &question->scope, &filled, &problem))
        answer = (struct answer){reply, NULL, &filled, problem.text};
    poll->take(poll->context, question->host, &answer);
    arena_free(&filled.arena);
    document_close(&document);
    --*question->in_flight;
    free(question);
}

void poll_hosts(const struct host_poll *poll, const struct adapter_context *around) {
    uint32_t in_flight = 0;
    for (host_id id = 0; id < around->fleet->host_count; id++) {
        if (!poll->asked[id]) continue;
        while (in_flight == IN_FLIGHT_MAX) uv_run(around->loop, UV_RUN_ONCE);
        struct question *question = memory_new(1, sizeof *question);
        *question = (struct question){
            poll, &in_flight, id, {around->vars, around->fleet, .host = &around->fleet->hosts[id]}};
        in_flight++;
        around->caller->start(around->caller, &poll->reading->call, &question->scope, on_reply,
                              question);
    }
    while (in_flight > 0) uv_run(around->loop, UV_RUN_ONCE);
}

struct test_results {
    enum verdict *verdicts;
    struct problem *problem;
};

static void take_test(void *context, host_id host, const struct answer *answer) {
    const struct test_results *results = context;
    enum verdict verdict = answer->reply->kind == REPLY_BAD ? VERDICT_FAIL : VERDICT_UNKNOWN;
    struct problem problem;
    if (answer->document)
        verdict = reading_judge(&answer->filled->reading, &answer->filled->bounds, answer->document,
                                &problem);
    if (verdict == VERDICT_UNKNOWN)
        problem_set(results->problem, "%s", answer->document ? problem.text : answer->problem);
    results->verdicts[host] = verdict;
}

void poll_hosts_test(const struct test_plan *test, const struct adapter_context *around,
                     const bool *asked, enum verdict *verdicts, struct problem *problem) {
    struct test_results results = {.problem = problem};
    results.verdicts = verdicts;
    poll_hosts(&(struct host_poll){&test->reading, &test->bounds, asked, take_test, &results},
               around);
}
