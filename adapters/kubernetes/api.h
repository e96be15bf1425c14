/* api.h: requests about the pods of one namespace, to a Kubernetes API server.
 * When the server is busy they are repeated as it asks, for a while; an eviction never is. */
#pragma once

#include <jansson.h>

#include "adapters/kubernetes/access.h"

enum {
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_BAD_GATEWAY = 502,
};

struct api {
    struct caller *caller;
    struct access access;
    const char *selector;
    int64_t timeout_ms;
    bool has_credential; /* From the plugin. */
    bool is_logging_in;
    struct api_request *awaiting_login;
};

/* Valid only during the callback. */
struct api_reply {
    enum outcome outcome;
    int status;          /* -1 without an answer. */
    const json_t *json;  /* May be NULL. */
    const char *problem; /* NULL with OUTCOME_OK; otherwise in the server's words if it gave any. */
    bool is_over_budget; /* A disruption budget refused. */
    int64_t retry_after_ms; /* How long a busy server wants to be left alone, or 0. */
};

typedef void api_reply_fn(void *context, const struct api_reply *reply);

/* Call api_close on failure too. */
int api_open(struct api *api, const struct kubernetes_config *config,
             const struct adapter_context *around, struct error *err);
void api_close(struct api *api);

/* One page of pods. page is NULL, or the last reply's metadata.continue. */
void api_list_pods(struct api *api, const char *selector, const char *page, api_reply_fn *done,
                   void *context);
void api_get_stateful_set(struct api *api, const char *name, api_reply_fn *done, void *context);
/* A trial only asks the disruption budget, and spends none of it. */
void api_evict(struct api *api, const char *pod, const char *uid, bool is_trial, api_reply_fn *done,
               void *context);
/* Takes over condition. */
void api_set_condition(struct api *api, const char *pod, const char *uid, json_t *condition,
                       api_reply_fn *done, void *context);

/* Asks whether we may do verb to this subresource of the pods. The answer is at status/allowed. */
void api_ask_right(struct api *api, const char *verb, const char *subresource, api_reply_fn *done,
                   void *context);

/* The value at a path such as "metadata/name", or NULL. */
const json_t *json_at(const json_t *json, const char *path);
const char *json_text_at(const json_t *json, const char *path);
