#include "adapters/kubernetes/readiness.h"

#include <stdlib.h>

#include "adapters/kubernetes/tracker.h"

struct question {
    struct tracker *tracker;
    host_id host;
    readiness_fn *done;
    void *context;
};

static void explain(const struct pod *pod, struct text *out) {
    if (!pod) {
        text_add(out, "it has no pod");
        return;
    }
    text_add_format(out, "pod %s is not Ready", pod->name);
    if (!pod_condition_holds(pod, "ContainersReady")) {
        text_add(out, ", nor are its containers");
        return;
    }
    for (size_t i = 0; i < pod->gates.count; i++) {
        if (!pod_condition_holds(pod, pod->gates.items[i]))
            text_add_format(out, "; its readiness gate %s is closed", pod->gates.items[i]);
    }
}

static void on_refreshed(void *context, const char *problem) {
    struct question *question = context;
    const struct pod *pod = tracker_pod(question->tracker, question->host);
    struct text why = {0};
    if (problem) {
        question->done(question->context, VERDICT_UNKNOWN, problem);
    } else if (pod && pod_is_ready(pod)) {
        question->done(question->context, VERDICT_PASS, NULL);
    } else {
        explain(pod, &why);
        question->done(question->context, VERDICT_FAIL, why.bytes);
    }
    text_free(&why);
    free(question);
}

void readiness_ask(const struct adapter_context *around, host_id host, readiness_fn *done,
                   void *context) {
    struct question *question = memory_new(1, sizeof *question);
    *question = (struct question){tracker_of(around), host, done, context};
    tracker_refresh(question->tracker, on_refreshed, question);
}
