#include <string.h>

#include "check/review.h"
#include "live/loop.h"

struct inquiry {
    const struct review *review;
    const struct host *host;
    enum run_mode mode;
    bool is_done;
};

/* A call that is no systemctl line may stop the socket without naming it. */
static void judge_stop(const struct inquiry *inquiry, const char *socket) {
    const struct review *review = inquiry->review;
    const struct adapter_context *around = review->around;
    const struct command_plan *stop = review->plan->stop;
    const struct scope scope = {
        .vars = around->vars, .fleet = around->fleet, .host = inquiry->host};
    struct text line = {0};
    around->caller->describe(around->caller, &stop->call, &scope, &line);
    const char *words = text_string(&line);
    if (!strstr(words, "socket")) {
        const bool is_futile = strstr(words, "systemctl") && !strpbrk(words, "*?");
        findings_add(review->findings,
                     is_futile && inquiry->mode == MODE_RETIRE ? FINDING_FAULT : FINDING_WARNING,
                     "stop", stop->place,
                     "%s on %s starts the service again at the next connection, a probe's too",
                     socket, inquiry->host->name);
        findings_advise(review->findings, "let the plan's stop call stop %s as well", socket);
    }
    text_free(&line);
}

static void on_trigger(void *context, const struct reply *reply) {
    struct inquiry *inquiry = context;
    inquiry->is_done = true;
    if (reply->kind == REPLY_OK) judge_stop(inquiry, reply->body);
}

void review_stop(const struct review *review, host_id host, enum run_mode mode) {
    const struct plan *plan = review->plan;
    const struct adapter_use *use = plan->identity.adapter;
    const struct identifier_ops *ops = use ? use->adapter->ops : NULL;
    if (!ops || !ops->read_trigger || !plan->stop || plan->stop->adapter) return;
    struct inquiry inquiry = {review, &review->around->fleet->hosts[host], mode, false};
    ops->read_trigger(use->config, review->around, inquiry.host, on_trigger, &inquiry);
    loop_run_until(review->around->loop, &inquiry.is_done);
}
