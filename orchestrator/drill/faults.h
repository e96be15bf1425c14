/* faults.h: the ways in which one host can be made to misbehave. */
#pragma once

#include <stdio.h>

#include "base/error.h"

enum host_fault {
    FAULT_FAKE_RESTART,
    FAULT_WRONG_MAP,
    FAULT_NAN_METRIC,
    FAULT_LATCHED,
    FAULT_IMPATIENT,
    FAULT_STUCK,
    FAULT_DIES,
    FAULT_FD_LEAK,
    FAULT_THREAD_LEAK,
    FAULT_QUORUM,
    FAULT_HEALTH_FAIL,
    FAULT_THROTTLED,
    FAULT_COUNT,
};

/* Each fault's strength, or 0 when the host does not have it. */
struct faults {
    _Atomic double now[FAULT_COUNT];  /* Of the running process. */
    _Atomic double next[FAULT_COUNT]; /* Of each later one. */
};

/* words is KIND [STRENGTH] [once|next|always], ending in NULL. On failure nothing changes. */
int faults_apply(struct faults *faults, char *const *words, struct error *err);
void faults_describe(FILE *out);
