#include "adapters/kubernetes/rights.h"

#include <uv.h>

#include "adapters/kubernetes/tracker.h"

struct question {
    const struct right *right;
    const char *namespace;
    struct findings *findings;
    bool is_answered;
};

static void on_answer(void *context, const struct api_reply *reply) {
    struct question *question = context;
    const struct right *right = question->right;
    const json_t *allowed = json_at(reply->json, "status/allowed");
    question->is_answered = true;
    if (!json_is_boolean(allowed)) {
        findings_add(question->findings, FINDING_WARNING, right->topic, right->place,
                     "cannot tell whether this login may %s pods/%s: %s", right->verb,
                     right->subresource,
                     reply->problem ? reply->problem : "the reply does not say");
    } else if (json_is_true(allowed)) {
        findings_add(question->findings, FINDING_OK, right->topic, NOWHERE,
                     "this login may %s pods/%s", right->verb, right->subresource);
    } else {
        findings_add(question->findings, FINDING_FAULT, right->topic, right->place,
                     "this login may not %s pods/%s in namespace %s", right->verb,
                     right->subresource, question->namespace);
        findings_advise(question->findings, "bind it to a Role that allows that");
    }
}

void right_review(const struct right *right, const struct adapter_context *around,
                  struct findings *findings) {
    struct tracker *tracker = tracker_of(around);
    if (tracker_fault(tracker)) {
        findings_add_error(findings, right->topic, tracker_fault(tracker));
        return;
    }
    struct api *api = tracker_api(tracker);
    struct question question = {right, api->access.namespace, findings, false};
    api_ask_right(api, right->verb, right->subresource, on_answer, &question);
    while (!question.is_answered) uv_run(around->loop, UV_RUN_ONCE);
}
