/* tracker.h: which pod stands for each host now. A host keeps the name of the pod that it was when
 * the run began; its calls follow the replacements. All the Kubernetes adapters of a run share one
 * tracker, and so one stream of listings. */
#pragma once

#include "adapters/kubernetes/pods.h"

#define LABEL_NODE "node"
#define LABEL_WORKLOAD "workload"
/* With a host's name after it, the message of a condition by which a pod remembers its host, so
 * that a resumed run pairs them as before. */
#define HOST_MARK "set by relight for "

/* It lives as long as around->caller. */
struct tracker *tracker_of(const struct adapter_context *around);
/* Fails if the plan now leads to another cluster or namespace than the hosts came from. */
int tracker_check_origin(const struct adapter_context *around, struct error *err);
/* Why the tracker can never work, or NULL. */
const struct error *tracker_fault(const struct tracker *tracker);
struct api *tracker_api(struct tracker *tracker);

/* problem is NULL when the pods were listed. */
typedef void refreshed_fn(void *context, const char *problem);

/* Calls done after a listing that began after this call. Requests share listings. */
void tracker_refresh(struct tracker *tracker, refreshed_fn *done, void *context);
/* As of the last good listing, and valid until the next. NULL while the host has no pod. */
const struct pod *tracker_pod(const struct tracker *tracker, host_id host);
/* Grows each time that the host's calls are pointed somewhere else. */
uint32_t tracker_moves(const struct tracker *tracker, host_id host);
/* Notes that the host's pod is about to be evicted, or no longer is. */
void tracker_set_leaving(struct tracker *tracker, host_id host, bool is_leaving);
/* Only for a StatefulSet's pod, which always has its host's name. */
bool tracker_is_leaving(const struct tracker *tracker, const char *pod_name);
