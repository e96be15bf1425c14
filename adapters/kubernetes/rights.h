/* rights.h: asks the API server beforehand whether a run's changes would be allowed. */
#pragma once

#include "model/adapter.h"
#include "model/finding.h"

struct right {
    const char *verb;
    const char *subresource; /* Of pods. */
    const char *topic;       /* Of the finding. */
    struct place place;
};

/* Adds one finding, running the loop until it has the answer. */
void right_review(const struct right *right, const struct adapter_context *around,
                  struct findings *findings);
