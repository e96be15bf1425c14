#include "live/lock/lease_viewer.h"

#include "live/loop.h"
#include "plan/control_plan.h"

struct question {
    struct lease_viewer *viewer;
    struct error *err;
    bool is_answered;
    int rc;
};

void lease_viewer_open(struct lease_viewer *viewer, const struct plan *plan,
                       const struct adapter_context *around) {
    const struct adapter_use *use = plan->lock->store;
    *viewer = (struct lease_viewer){
        .ops = use->adapter->ops, .store_name = use->adapter->name, .loop = around->loop};
    viewer->store = viewer->ops->open(use->config, around, plan->lock->ttl_ms);
}

static void on_answer(void *context, const struct lease_answer *answer) {
    struct question *question = context;
    struct lease_viewer *viewer = question->viewer;
    question->is_answered = true;
    if (answer->verdict != LEASE_OK) {
        question->rc = error_set(question->err, ERROR_SYSTEM, "ask on the machine of the run",
                                 "%s cannot be read: %s", viewer->store_name, answer->problem);
        return;
    }
    viewer->is_held = answer->length > 0 && holder_decode(answer->bytes, &viewer->holder);
}

int lease_viewer_refresh(struct lease_viewer *viewer, struct error *err) {
    struct question question = {.viewer = viewer, .err = err};
    viewer->ops->observe(viewer->store, &viewer->journal, on_answer, &question);
    loop_run_until(viewer->loop, &question.is_answered);
    return question.rc;
}

void lease_viewer_close(struct lease_viewer *viewer) {
    if (viewer->store) viewer->ops->close(viewer->store);
    text_free(&viewer->journal);
    *viewer = (struct lease_viewer){0};
}
