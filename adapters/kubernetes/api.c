#include "adapters/kubernetes/api.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "base/file.h"
#include "base/random.h"
#include "model/secrets.h"
#include "observe/span.h"

enum {
    PAGE_PODS = 250,
    PAGE_BYTES_MAX = 64 << 20,
    TOKEN_BYTES_MAX = 1 << 16,
    PLUGIN_TIMEOUT_MS = 30000,
    MESSAGE_BYTES = 300,
    KEY_BYTES = 64,
    BUSY_TIMEOUTS = 3, /* A busy server is asked again for this many times the plan's timeout. */
    RETRY_AFTER_MAX_SECONDS = 3600,
};

struct api_request {
    struct api_request *next; /* While it awaits a login. */
    struct api *api;
    const char *method;
    const char *content_type;
    struct text url;
    char *body;
    enum call_effect effect;
    bool has_logged_in;
    int64_t patience_ms; /* What is left of it, to wait for a busy server. */
    api_reply_fn *done;
    void *context;
};

const json_t *json_at(const json_t *json, const char *path) {
    for (;;) {
        size_t length = strcspn(path, "/");
        char key[KEY_BYTES];
        REQUIRE(length < sizeof key);
        memcpy(key, path, length);
        key[length] = '\0';
        json = json_object_get(json, key);
        if (path[length] == '\0') return json;
        path += length + 1;
    }
}

const char *json_text_at(const json_t *json, const char *path) {
    return json_string_value(json_at(json, path));
}

static void conclude(struct api_request *request, const struct api_reply *reply) {
    request->done(request->context, reply);
    text_free(&request->url);
    free(request->body);
    free(request);
}

static const json_t *first_cause(const json_t *json) {
    return json_array_get(json_at(json, "details/causes"), 0);
}

static void add_problem(struct text *out, const struct reply *reply, const json_t *json) {
    const char *message = json_text_at(json, "message");
    const char *cause = json_text_at(first_cause(json), "message");
    text_add(out, "Kubernetes: ");
    if (!message) {
        text_add(out, reply->problem);
        return;
    }
    secrets_excerpt(out, message, strlen(message), MESSAGE_BYTES);
    if (cause && !strstr(message, cause)) {
        text_add_char(out, ' ');
        secrets_excerpt(out, cause, strlen(cause), MESSAGE_BYTES);
    }
    text_add_format(out, " (HTTP %d)", reply->status);
}

static void submit(struct api_request *request);

static void on_waited(void *context, const struct reply *reply) {
    if (reply->kind == REPLY_OK) {
        submit(context);
    } else {
        conclude(context, &(struct api_reply){OUTCOME_NOT_RUN, -1, .problem = reply->problem});
    }
}

static int64_t retry_after_ms(const struct reply *reply) {
    uint64_t seconds = 0;
    bool is_given = reply->header && span_whole_number(span_of(reply->header), &seconds);
    if (reply->status != HTTP_TOO_MANY_REQUESTS && !(is_given && reply->status >= HTTP_BAD_GATEWAY))
        return 0;
    if (seconds > RETRY_AFTER_MAX_SECONDS) seconds = RETRY_AFTER_MAX_SECONDS;
    return ms_max((int64_t)seconds, 1) * MS_PER_SECOND;
}

/* Only a 429 says that a change was not made. */
static bool asks_again(struct api_request *request, const struct api_reply *answer) {
    int64_t delay_ms = answer->retry_after_ms;
    if (delay_ms == 0 || delay_ms > request->patience_ms) return false;
    if (request->effect == EFFECT_CHANGES && answer->status != HTTP_TOO_MANY_REQUESTS) return false;
    delay_ms += random_jitter_ms(&(struct random){uv_hrtime()}, delay_ms / 4);
    request->patience_ms -= delay_ms;
    request->api->caller->wait(request->api->caller, delay_ms, on_waited, request);
    return true;
}

static void on_reply(void *context, const struct reply *reply) {
    struct api_request *request = context;
    struct api *api = request->api;
    if (reply->status == HTTP_UNAUTHORIZED && api->access.plugin && !request->has_logged_in) {
        api->has_credential = false;
        submit(request);
        return;
    }
    json_t *json = json_loadb(reply->body, reply->length, 0, NULL);
    struct text problem = {0};
    if (reply->kind != REPLY_OK) add_problem(&problem, reply, json);
    enum outcome outcome =
        reply->status >= HTTP_BAD_GATEWAY ? OUTCOME_UNKNOWN : reply_outcome(reply);
    struct api_reply answer = {outcome, reply->status, json, .problem = problem.bytes};
    answer.is_over_budget =
        text_equal(json_text_at(first_cause(json), "reason"), "DisruptionBudget");
    if (!answer.is_over_budget) answer.retry_after_ms = retry_after_ms(reply);
    if (!asks_again(request, &answer)) conclude(request, &answer);
    text_free(&problem);
    json_decref(json);
}

static void add_authorization(struct text *out, const struct access *access) {
    struct text token = {0};
    struct error err;
    if (access->token) {
        text_add(&token, access->token);
    } else if (access->token_file) {
        /* api_open has read it once. Should that fail now, the server says what is missing. */
        (void)file_read_text(access->token_file, TOKEN_BYTES_MAX, &token, &err);
    }
    const char *bytes = text_string(&token);
    bytes += strspn(bytes, " \r\n");
    if (*bytes) {
        text_add_format(out, "Bearer %.*s", (int)strcspn(bytes, " \r\n"), bytes);
        secrets_remember_credential("token", out->bytes + strlen("Bearer "));
    }
    text_free(&token);
}

static void send_request(struct api_request *request) {
    const struct api *api = request->api;
    struct text authorization = {0};
    struct pair headers[3] = {{"Accept", "application/json"}};
    size_t count = 1;
    add_authorization(&authorization, &api->access);
    if (authorization.bytes) headers[count++] = (struct pair){"Authorization", authorization.bytes};
    if (request->body) headers[count++] = (struct pair){"Content-Type", request->content_type};
    const struct http_call http = {.url = request->url.bytes,
                                   .method = request->method,
                                   .headers = {headers, count},
                                   .body = request->body,
                                   .tls = &api->access.tls,
                                   .kept_header = "Retry-After"};
    const struct call call = {.http = &http,
                              .timeout_ms = api->timeout_ms,
                              .max_reply_bytes = PAGE_BYTES_MAX,
                              .effect = request->effect,
                              .is_literal = true};
    api->caller->start(api->caller, &call, &(struct scope){0}, on_reply, request);
    text_free(&authorization);
}

static bool take_credential(struct access *access, const struct reply *reply) {
    json_t *json = reply->kind == REPLY_OK ? json_loadb(reply->body, reply->length, 0, NULL) : NULL;
    const char *token = json_text_at(json, "status/token");
    const char *cert = json_text_at(json, "status/clientCertificateData");
    const char *key = json_text_at(json, "status/clientKeyData");
    if (token) access->token = arena_text(&access->arena, token);
    if (cert && key) {
        access->tls.cert_pem = arena_text(&access->arena, cert);
        access->tls.key_pem = arena_text(&access->arena, key);
    }
    json_decref(json);
    return token || (cert && key);
}

static void on_credential(void *context, const struct reply *reply) {
    struct api *api = context;
    struct api_request *request = api->awaiting_login;
    char problem[MESSAGE_BYTES];
    text_format(problem, sizeof problem, "the kubeconfig's exec plugin gave no credential: %s",
                reply->kind == REPLY_OK ? "its output is not an ExecCredential" : reply->problem);
    bool has_credential = take_credential(&api->access, reply);
    api->has_credential = has_credential;
    api->is_logging_in = false;
    api->awaiting_login = NULL;
    while (request) {
        struct api_request *next = request->next;
        if (has_credential) {
            send_request(request);
        } else {
            conclude(request, &(struct api_reply){OUTCOME_NOT_RUN, -1, .problem = problem});
        }
        request = next;
    }
}

static void submit(struct api_request *request) {
    static const char *const shell[] = {"sh"};
    struct api *api = request->api;
    if (!api->access.plugin || api->has_credential) {
        send_request(request);
        return;
    }
    request->has_logged_in = true;
    request->next = api->awaiting_login;
    api->awaiting_login = request;
    if (api->is_logging_in) return;
    api->is_logging_in = true;
    const struct call call = {.command = {shell, 1},
                              .input = api->access.plugin,
                              .timeout_ms = PLUGIN_TIMEOUT_MS,
                              .is_literal = true};
    api->caller->start(api->caller, &call, &(struct scope){0}, on_credential, api);
}

/* Takes over body. The URL is only the server's. */
static struct api_request *request_new(struct api_request order, json_t *body) {
    struct api_request *request = memory_new(1, sizeof *request);
    *request = order;
    request->patience_ms = BUSY_TIMEOUTS * order.api->timeout_ms;
    request->body = json_dumps(body, JSON_COMPACT);
    json_decref(body);
    text_add(&request->url, order.api->access.server);
    return request;
}

/* The URL ends at the pod, or at the pods when pod is NULL. */
static struct api_request *pod_request_new(struct api_request order, const char *pod,
                                           json_t *body) {
    struct api_request *request = request_new(order, body);
    text_add(&request->url, "/api/v1/namespaces/");
    escape_add(&request->url, ESCAPE_URL, order.api->access.namespace);
    text_add(&request->url, pod ? "/pods/" : "/pods");
    if (pod) escape_add(&request->url, ESCAPE_URL, pod);
    return request;
}

void api_list_pods(struct api *api, const char *selector, const char *page, api_reply_fn *done,
                   void *context) {
    struct api_request *request = pod_request_new(
        (struct api_request){.api = api, .method = "GET", .done = done, .context = context}, NULL,
        NULL);
    text_add_format(&request->url, "?limit=%d&labelSelector=", PAGE_PODS);
    escape_add(&request->url, ESCAPE_URL, selector);
    if (page) {
        text_add(&request->url, "&continue=");
        escape_add(&request->url, ESCAPE_URL, page);
    }
    submit(request);
}

void api_get_stateful_set(struct api *api, const char *name, api_reply_fn *done, void *context) {
    struct api_request *request = request_new(
        (struct api_request){.api = api, .method = "GET", .done = done, .context = context}, NULL);
    text_add(&request->url, "/apis/apps/v1/namespaces/");
    escape_add(&request->url, ESCAPE_URL, api->access.namespace);
    text_add(&request->url, "/statefulsets/");
    escape_add(&request->url, ESCAPE_URL, name);
    submit(request);
}

void api_evict(struct api *api, const char *pod, const char *uid, bool is_trial, api_reply_fn *done,
               void *context) {
    const struct api_request order = {.api = api,
                                      .method = "POST",
                                      .content_type = "application/json",
                                      .effect = is_trial ? EFFECT_READS : EFFECT_CHANGES,
                                      .done = done,
                                      .context = context};
    struct api_request *request = pod_request_new(
        order, pod,
        json_pack("{s:s,s:s,s:{s:s},s:{s:{s:s}}}", "apiVersion", "policy/v1", "kind", "Eviction",
                  "metadata", "name", pod, "deleteOptions", "preconditions", "uid", uid));
    text_add(&request->url, is_trial ? "/eviction?dryRun=All" : "/eviction");
    if (!is_trial) request->patience_ms = 0;
    submit(request);
}

void api_set_condition(struct api *api, const char *pod, const char *uid, json_t *condition,
                       api_reply_fn *done, void *context) {
    /* A plain merge patch would replace all of the pod's conditions. */
    const struct api_request order = {.api = api,
                                      .method = "PATCH",
                                      .content_type = "application/strategic-merge-patch+json",
                                      .effect = EFFECT_CHANGES,
                                      .done = done,
                                      .context = context};
    struct api_request *request =
        pod_request_new(order, pod,
                        json_pack("{s:{s:s},s:{s:[o]}}", "metadata", "uid", uid, "status",
                                  "conditions", condition));
    text_add(&request->url, "/status");
    submit(request);
}

void api_ask_right(struct api *api, const char *verb, const char *subresource, api_reply_fn *done,
                   void *context) {
    const struct api_request order = {.api = api,
                                      .method = "POST",
                                      .content_type = "application/json",
                                      .effect = EFFECT_READS,
                                      .done = done,
                                      .context = context};
    json_t *question = json_pack("{s:{s:{s:s,s:s,s:s,s:s}}}", "spec", "resourceAttributes",
                                 "namespace", api->access.namespace, "verb", verb, "resource",
                                 "pods", "subresource", subresource);
    struct api_request *request = request_new(order, question);
    text_add(&request->url, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews");
    submit(request);
}

int api_open(struct api *api, const struct kubernetes_config *config,
             const struct adapter_context *around, struct error *err) {
    struct text text = {0};
    *api = (struct api){.caller = around->caller, .timeout_ms = config->timeout_ms};
    int rc = template_fill(&text, config->selector, &(struct scope){.vars = around->vars},
                           TEMPLATE_PLAIN, err);
    api->selector = arena_text(&api->access.arena, text_string(&text));
    if (rc == 0 && api->selector[strspn(api->selector, " ")] == '\0') {
        rc = error_set(err, ERROR_INPUT, "give one, such as app=web",
                       "the selector is empty, which would take every pod");
    }
    if (rc == 0) rc = access_find(&api->access, config, around->vars, err);
    if (rc == 0 && api->access.token_file) {
        rc = file_read_text(api->access.token_file, TOKEN_BYTES_MAX, &text, err);
    }
    text_free(&text);
    return rc == 0 ? 0 : error_locate(err, config->place);
}

void api_close(struct api *api) { arena_free(&api->access.arena); }
