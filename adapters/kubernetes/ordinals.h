/* ordinals.h: whether a StatefulSet would bring a pod back. Unless its podManagementPolicy is
 * Parallel, it creates no pod while one with a lower ordinal is missing or not Ready. */
#pragma once

#include "adapters/kubernetes/tracker.h"

/* obstacle is NULL when the pod may go. awaited names the lower pod, if one is the obstacle. */
typedef void ordinals_fn(void *context, const char *obstacle, const char *awaited);

bool pod_has_ordinal(const struct pod *pod);
/* Only for a pod that has one. Copies what it needs. */
void ordinals_check(struct tracker *tracker, const struct pod *pod, ordinals_fn *done,
                    void *context);
