#include "adapters/registry/etcd_client.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/registry/endpoints.h"
#include "base/base64.h"
#include "model/secrets.h"

enum { GRPC_PERMISSION_DENIED = 7, GRPC_UNAUTHENTICATED = 16 };
enum { HTTP_NOT_FOUND = 404, HTTP_SERVER_ERROR = 500, MESSAGE_BYTES = 200 };

static const struct key settings_keys[] = {
    {"endpoints", KEY_TEXT, offsetof(struct etcd_settings, endpoints),
     KEY_REQUIRED | KEY_LIST | KEY_TEMPLATE | KEY_NO_HOST, .aliases = ALIASES("endpoint"),
     .help = "The client URLs of etcd's members, tried in turn."},
    {"user", KEY_TEXT, offsetof(struct etcd_settings, user), KEY_TEMPLATE | KEY_NO_HOST,
     .aliases = ALIASES("username"), .help = "The login, when etcd has authentication on."},
    {"password", KEY_TEXT, offsetof(struct etcd_settings, password),
     KEY_TEMPLATE | KEY_SECRET | KEY_NO_HOST, .help = "Its password, best as {{env.NAME}}."},
    {"tls", KEY_SECTION, offsetof(struct etcd_settings, tls), KEY_NO_HOST, .section = &tls_section,
     .help = "Certificates for https."},
    {"timeout", KEY_DURATION, offsetof(struct etcd_settings, timeout_ms), KEY_POSITIVE, "3s",
     .help = "How long each endpoint has to answer."},
};

static int settings_finish(void *value, struct arena *arena, struct error *err) {
    const struct etcd_settings *settings = value;
    (void)arena;
    if ((settings->user == NULL) != (settings->password == NULL)) {
        return error_at(err, settings->place, "give both or neither",
                        "etcd's user and password go together");
    }
    return endpoints_check(settings->endpoints, settings->place, err);
}

const struct section etcd_settings_section = {"etcd connection", sizeof(struct etcd_settings),
                                              SECTION_KEYS(settings_keys),
                                              .finish = settings_finish};

struct etcd_client {
    const struct etcd_settings *settings;
    struct endpoints endpoints;
    char *token; /* NULL until we have logged in. */
};

struct post {
    struct etcd_client *client;
    struct text path;
    char *body;
    enum call_effect effect;
    bool has_logged_in;
    etcd_reply_fn *done;
    void *context;
};

static void conclude(struct post *post, const struct etcd_reply *reply) {
    post->done(post->context, reply);
    text_free(&post->path);
    free(post->body);
    free(post);
}

/* A streamed reply, such as a keepalive's, nests its error. */
static const json_t *error_of(const json_t *json) {
    const json_t *nested = json_object_get(json, "error");
    return json_is_object(nested) ? nested : json;
}

static int code_of(const json_t *json) {
    const json_t *code = json_object_get(error_of(json), "code");
    return (int)json_integer_value(code ? code : json_object_get(error_of(json), "grpc_code"));
}

static void fail(struct post *post, const struct reply *reply, const json_t *json,
                 enum outcome outcome) {
    const char *message = json_string_value(json_object_get(error_of(json), "message"));
    bool is_full = message && strstr(message, "database space exceeded");
    struct text problem = {0};
    text_add(&problem, "etcd: ");
    if (message) {
        secrets_excerpt(&problem, message, strlen(message), MESSAGE_BYTES);
        if (strstr(message, "user name is empty")) text_add(&problem, " (give user and password)");
        if (is_full) text_add(&problem, " (run etcdctl compact, defrag, then alarm disarm)");
    } else if (reply->kind == REPLY_OK) {
        text_add(&problem, "this is not its gateway's reply: ");
        secrets_excerpt(&problem, reply->body, reply->length, MESSAGE_BYTES);
    } else {
        text_add(&problem, reply->problem);
        if (reply->status == HTTP_NOT_FOUND && !json) {
            text_add(&problem, " (if etcd has a --config-file, add enable-grpc-gateway: true)");
        }
    }
    bool is_lasting = is_full || code_of(json) == GRPC_PERMISSION_DENIED;
    conclude(post, &(struct etcd_reply){outcome, NULL, code_of(json), problem.bytes, is_lasting});
    text_free(&problem);
}

static void log_in(struct post *post);

static void on_reply(void *context, const struct reply *reply) {
    struct post *post = context;
    json_t *json = json_loadb(reply->body, reply->length, 0, NULL);
    bool is_answer = json_object_get(json, "header") || json_object_get(json, "result");
    if (reply->kind == REPLY_OK && is_answer) {
        conclude(post, &(struct etcd_reply){.outcome = OUTCOME_OK, .json = json});
    } else if (post->client->settings->user && !post->has_logged_in &&
               (code_of(json) == GRPC_UNAUTHENTICATED ||
                strstr(reply->body, "auth store is old"))) {
        log_in(post);
    } else {
        bool is_unsure = reply->kind == REPLY_OK || reply->status >= HTTP_SERVER_ERROR;
        fail(post, reply, json, is_unsure ? OUTCOME_UNKNOWN : reply_outcome(reply));
    }
    json_decref(json);
}

static void send_post(struct post *post) {
    struct etcd_client *client = post->client;
    /* A member that has lost its quorum then says so at once, instead of hanging. */
    const struct pair headers[] = {{"Grpc-Metadata-hasleader", "true"},
                                   {"Authorization", client->token}};
    const struct endpoint_request request = {
        post->path.bytes, post->body, {headers, client->token ? 2 : 1}, .effect = post->effect};
    endpoints_call(&client->endpoints, &request, on_reply, post);
}

static void on_login(void *context, const struct reply *reply) {
    struct post *post = context;
    json_t *json = json_loadb(reply->body, reply->length, 0, NULL);
    const char *token = json_string_value(json_object_get(json, "token"));
    if (reply->kind == REPLY_OK && token && !strpbrk(token, "\r\n")) {
        secrets_remember_credential("token", token);
        memory_replace(&post->client->token, token);
        send_post(post);
    } else {
        fail(post, reply, json, OUTCOME_NOT_RUN);
    }
    json_decref(json);
}

static void log_in(struct post *post) {
    struct etcd_client *client = post->client;
    struct error err;
    char *user = endpoints_fill(&client->endpoints, client->settings->user, &err);
    char *password = endpoints_fill(&client->endpoints, client->settings->password, &err);
    struct text body = {0};
    text_add(&body, "{\"name\":");
    escape_add_quoted(&body, ESCAPE_JSON, user ? user : "");
    text_add(&body, ",\"password\":");
    escape_add_quoted(&body, ESCAPE_JSON, password ? password : "");
    text_add_char(&body, '}');
    post->has_logged_in = true;
    const struct endpoint_request request = {"/v3/auth/authenticate", body.bytes,
                                             .effect = EFFECT_READS};
    endpoints_call(&client->endpoints, &request, on_login, post);
    text_free(&body);
    free(user);
    free(password);
}

void etcd_post(struct etcd_client *client, const char *path, json_t *request,
               enum call_effect effect, etcd_reply_fn *done, void *context) {
    struct post *post = memory_new(1, sizeof *post);
    *post = (struct post){.client = client,
                          .body = json_dumps(request, JSON_COMPACT),
                          .effect = effect,
                          .done = done,
                          .context = context};
    REQUIRE(post->body != NULL);
    json_decref(request);
    text_add_format(&post->path, "/v3/%s", path);
    if (client->settings->user && !client->token) {
        log_in(post);
    } else {
        send_post(post);
    }
}

struct etcd_client *etcd_open(const struct etcd_settings *settings,
                              const struct adapter_context *around) {
    struct etcd_client *client = memory_new(1, sizeof *client);
    client->settings = settings;
    client->endpoints =
        (struct endpoints){around, settings->endpoints, settings->tls, settings->timeout_ms, 0};
    return client;
}

void etcd_close(struct etcd_client *client) {
    if (!client) return;
    free(client->token);
    free(client);
}

json_t *etcd_bytes(const char *bytes, size_t length) {
    struct text encoded = {0};
    base64_encode(&encoded, bytes, length);
    json_t *json = json_string(text_string(&encoded));
    text_free(&encoded);
    return json;
}

bool etcd_get_bytes(const json_t *object, const char *field, struct text *out) {
    const json_t *value = json_object_get(object, field);
    if (!value || json_is_null(value)) return true;
    return json_is_string(value) &&
           base64_decode(out, json_string_value(value), json_string_length(value));
}

int64_t etcd_get_number(const json_t *object, const char *field) {
    const json_t *value = json_object_get(object, field);
    if (json_is_string(value)) return strtoll(json_string_value(value), NULL, 10);
    return json_integer_value(value);
}

json_t *etcd_prefix_request(const char *prefix) {
    char *end = memory_text(prefix);
    size_t length = strlen(end);
    while (length > 0 && (unsigned char)end[length - 1] == UINT8_MAX) length--;
    if (length > 0) end[length - 1]++;
    /* A lone NUL stands for the first key, and for the end of all keys. */
    json_t *request =
        json_pack("{s:o,s:o}", "key", etcd_bytes(prefix, *prefix ? strlen(prefix) : 1), "range_end",
                  length > 0 ? etcd_bytes(end, length) : etcd_bytes("", 1));
    free(end);
    return request;
}
