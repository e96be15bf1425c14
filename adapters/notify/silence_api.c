#include "adapters/notify/silence_api.h"

#include <stdlib.h>
#include <string.h>

/* The list holds days of expired silences too. */
enum { LIST_BYTES_MAX = 64 << 20 };

#define AT_WORK "relight is at work on "

/* The body is sent as a template, so no {{name}} may be left in its strings. */
static void add_body(struct text *out, const json_t *document) {
    char *dump = json_dumps(document, JSON_COMPACT);
    for (const char *at = dump; at && *at; at++) {
        if (at > dump && at[0] == '{' && at[-1] == '{') {
            text_add(out, "\\u007b");
        } else {
            text_add_char(out, *at);
        }
    }
    free(dump);
}

/* id is NULL for the collection. */
static void request(struct silence_api api, const char *method, const char *id,
                    const json_t *document, reply_fn *done, void *context) {
    const struct adapter_context *around = api.run->around;
    struct http_call http = api.config->http;
    struct text url = {0};
    struct text body = {0};
    size_t length = strlen(http.url);
    text_add_bytes(&url, http.url, length - (http.url[length - 1] == '/'));
    text_add_format(&url, "/api/v2/silence%s%s", id ? "/" : "s", id ? id : "");
    if (document) add_body(&body, document);
    http.url = url.bytes;
    http.method = method;
    http.body = body.bytes;
    struct call call = {
        .http = &http, .timeout_ms = api.config->timeout_ms, .max_reply_bytes = LIST_BYTES_MAX};
    struct scope scope = {.vars = around->vars, .fleet = around->fleet};
    around->caller->start(around->caller, &call, &scope, done, context);
    text_free(&url);
    text_free(&body);
}

static void add_literal_pattern(struct text *out, const char *text) {
    for (; *text; text++) {
        if (strchr("\\.+*?()|[]{}^$", *text)) text_add_char(out, '\\');
        text_add_char(out, *text);
    }
}

static void add_matcher(json_t *matchers, const char *label, struct text *value, bool is_regex) {
    json_array_append_new(matchers, json_pack("{s:s, s:s, s:b}", "name", label, "value",
                                              text_string(value), "isRegex", is_regex));
    text_free(value);
}

static void add_instance(struct text *out, const char *machine, const char *port) {
    text_add(out, out->length > 0 ? "|\\[?" : "\\[?");
    add_literal_pattern(out, machine);
    text_add(out, port ? "\\]?:" : "\\]?(:[0-9]+)?");
    if (port) add_literal_pattern(out, port);
}

/* An address that several hosts share says which of them is meant only with a port. */
static void add_instances(struct text *out, struct silence_api api, const struct host *host) {
    uint32_t sharers = 0;
    name_table_get(api.hosts_at_address, host->address, &sharers);
    const char *port = sharers > 1 ? pairs_get(host->labels, "port") : NULL;
    bool has_own_name = !text_equal(host->name, host->address);
    if (has_own_name) add_instance(out, host->name, NULL);
    if (sharers <= 1 || port || !has_own_name) add_instance(out, host->address, port);
}

/* The value under each of the host's names: a pattern, unless it has only one name. */
static void add_values(struct text *out, const char *source, struct scope scope) {
    const struct host *host = scope.host;
    struct text value = {0};
    for (uint32_t i = 0; i <= host->alias_count; i++) {
        struct error ignored; /* The plan's names were checked when it loaded. */
        scope.host = host_listing(host, i);
        text_clear(&value);
        (void)template_fill(&value, source, &scope, TEMPLATE_PLAIN, &ignored);
        if (i > 0) text_add_char(out, '|');
        (host->alias_count > 0 ? add_literal_pattern : text_add)(out, text_string(&value));
    }
    text_free(&value);
}

static json_t *matchers_for(struct silence_api api, const struct host *host) {
    const struct adapter_context *around = api.run->around;
    struct scope scope = {.vars = around->vars, .fleet = around->fleet, .host = host};
    struct pairs match = api.config->match;
    json_t *matchers = json_array();
    struct text value = {0};
    for (size_t index = 0; index < match.count; index++) {
        add_values(&value, match.items[index].value, scope);
        add_matcher(matchers, match.items[index].name, &value, host->alias_count > 0);
    }
    if (match.count > 0) return matchers;
    for (uint32_t i = 0; i <= host->alias_count; i++)
        add_instances(&value, api, host_listing(host, i));
    add_matcher(matchers, "instance", &value, true);
    return matchers;
}

/* The mark by which a resumed run finds the silences that it left behind. */
static json_t *author(struct silence_api api) {
    return json_sprintf("relight %s %s", api.run->around->plan_name, api.run->id);
}

static void post_until(struct silence_api api, json_t *silence, int64_t end_ms, reply_fn *done,
                       void *context) {
    json_object_set_new(silence, "endsAt", json_string(time_text(end_ms).text));
    request(api, "POST", NULL, silence, done, context);
}

void silence_extend(struct silence_api api, json_t *silence, int64_t now_ms, reply_fn *done,
                    void *context) {
    post_until(api, silence, now_ms + api.config->duration_ms, done, context);
}

void silence_let_linger(struct silence_api api, json_t *silence, host_id host, int64_t now_ms,
                        reply_fn *done, void *context) {
    const char *name = api.run->around->fleet->hosts[host].name;
    json_object_set_new(silence, "comment", json_sprintf("relight is done with %s", name));
    post_until(api, silence, now_ms + api.config->linger_ms, done, context);
}

void silence_create(struct silence_api api, host_id host, int64_t now_ms, reply_fn *done,
                    void *context) {
    const struct host *about = &api.run->around->fleet->hosts[host];
    /* A start in the past means "now" by Alertmanager's clock, even if ours is ahead of it. */
    json_t *silence = json_pack("{s:o, s:s, s:o, s:o}", "matchers", matchers_for(api, about),
                                "startsAt", time_text(now_ms - MS_PER_HOUR).text, "createdBy",
                                author(api), "comment", json_sprintf(AT_WORK "%s", about->name));
    silence_extend(api, silence, now_ms, done, context);
    json_decref(silence);
}

void silence_fetch(struct silence_api api, const char *id, reply_fn *done, void *context) {
    request(api, "GET", id, NULL, done, context);
}

void silence_lift(struct silence_api api, const char *id, reply_fn *done, void *context) {
    request(api, "DELETE", id, NULL, done, context);
}

void silence_list(struct silence_api api, reply_fn *done, void *context) {
    request(api, "GET", NULL, NULL, done, context);
}

const char *silence_id_at(const json_t *object, const char *member) {
    const char *id = json_string_value(json_object_get(object, member));
    return id && *id && id[strspn(id, "0123456789abcdefABCDEF-")] == '\0' ? id : NULL;
}

bool silence_is_ours(struct silence_api api, const json_t *silence) {
    const json_t *state = json_object_get(json_object_get(silence, "status"), "state");
    const char *comment = json_string_value(json_object_get(silence, "comment"));
    json_t *mark = author(api);
    bool is_ours = json_equal(json_object_get(silence, "createdBy"), mark);
    json_decref(mark);
    return is_ours && comment && text_starts_with(comment, AT_WORK) &&
           !text_equal(json_string_value(state), "expired");
}

bool silence_is_gone(const struct reply *reply) {
    enum { NOT_FOUND = 404 };
    return reply->status == NOT_FOUND || strstr(reply->body, "silence not found");
}
