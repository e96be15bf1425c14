#include "model/joint_change.h"

#include <stdlib.h>

struct joint_change {
    size_t pending;
    size_t total;
    enum outcome outcome;
    char *problem;
    outcome_fn *done;
    void *context;
};

void joint_change_note(void *context, enum outcome outcome, const char *problem) {
    struct joint_change *change = context;
    if (outcome != OUTCOME_OK && change->outcome == OUTCOME_OK) {
        bool others_may_have_run = outcome == OUTCOME_NOT_RUN && change->total > 1;
        change->outcome = others_may_have_run ? OUTCOME_UNKNOWN : outcome;
        memory_replace(&change->problem, problem);
    }
    if (--change->pending > 0) return;
    change->done(change->context, change->outcome, change->problem ? change->problem : "");
    free(change->problem);
    free(change);
}

struct joint_change *joint_change_new(outcome_fn *done, void *context) {
    struct joint_change *change = memory_new(1, sizeof *change);
    change->done = done;
    change->context = context;
    return change;
}

void *joint_change_add(struct joint_change *change) {
    change->pending = ++change->total;
    return change;
}
