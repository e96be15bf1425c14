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
    if (reply->kind != REPLY_OK)
        poll->take(poll->context, question->host, &filled, NULL, reply->problem);
    else if (observer_fill_reading(poll->reading, poll->bounds, &question->scope, &filled,
                                   &problem))
        poll->take(poll->context, question->host, &filled, &document, NULL);
    else
        poll->take(poll->context, question->host, &filled, NULL, problem.text);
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

static void take_test(void *context, host_id host, const struct filled_reading *filled,
                      struct reply_page *document, const char *problem) {
    bool *holds = context;
    struct problem ignored;
    (void)problem;
    holds[host] = document && reading_judge(&filled->reading, &filled->bounds, document,
                                            &ignored) == VERDICT_PASS;
}

void poll_hosts_test(const struct test_plan *test, const struct adapter_context *around,
                     const bool *asked, bool *holds) {
    poll_hosts(&(struct host_poll){&test->reading, &test->bounds, asked, take_test, holds}, around);
}
