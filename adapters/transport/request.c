#include "adapters/transport/request.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "adapters/transport/remote_line.h"

struct builder {
    const struct call *call;
    const struct scope *scope;
    bool is_for_show;
    bool has_failed; /* The first failure stays in err. */
    struct error *err;
};

static void words_take(struct words *words, char *word) {
    words->items = (char **)memory_grow((void *)words->items, &words->capacity, words->count + 2,
                                        sizeof *words->items);
    words->items[words->count++] = word;
    words->items[words->count] = NULL;
}

void words_add(struct words *words, const char *word) { words_take(words, memory_text(word)); }

void words_free(struct words *words) {
    for (size_t i = 0; i < words->count; i++) free(words->items[i]);
    free((void *)words->items);
    *words = (struct words){0};
}

static char *fill_setting(struct builder *builder, const char *source,
                          enum template_target target) {
    struct text text = {0};
    if (!source) return NULL;
    if (builder->is_for_show) {
        template_show(&text, source, builder->scope, target);
    } else if (!builder->has_failed) {
        builder->has_failed =
            template_fill(&text, source, builder->scope, target, builder->err) != 0;
    }
    return text_take(&text);
}

static char *fill(struct builder *builder, const char *source, enum template_target target) {
    if (source && builder->call->is_literal) return memory_text(source);
    return fill_setting(builder, source, target);
}

static const char *content_type(const struct http_call *http) {
    for (size_t i = 0; i < http->headers.count; i++) {
        const struct pair *header = &http->headers.items[i];
        if (strcasecmp(header->name, "Content-Type") == 0) return header->value;
    }
    return NULL;
}

static enum template_target body_target(const struct http_call *http) {
    const char *type = content_type(http);
    const char *body = http->body + strspn(http->body, " \t\r\n");
    if (type && strcasestr(type, "json")) return TEMPLATE_DOCUMENT;
    if (type && strcasestr(type, "urlencoded")) return TEMPLATE_FORM;
    if (*body == '[' || (body[0] == '{' && body[1] != '{')) return TEMPLATE_DOCUMENT;
    return !type && strchr(body, '=') ? TEMPLATE_FORM : TEMPLATE_PLAIN;
}

static struct request_tls *build_tls(struct builder *builder, const struct tls_settings *settings) {
    const char *files[TLS_PART_COUNT] = {settings->ca, settings->cert, settings->key};
    const char *pems[TLS_PART_COUNT] = {settings->ca_pem, settings->cert_pem, settings->key_pem};
    struct request_tls *tls = memory_new(1, sizeof *tls);
    for (size_t i = 0; i < TLS_PART_COUNT; i++) {
        tls->files[i] = fill(builder, files[i], TEMPLATE_PLAIN);
        memory_replace(&tls->pems[i], pems[i]);
    }
    tls->is_insecure = settings->insecure;
    return tls;
}

static void build_headers(struct builder *builder, struct request *request) {
    const struct http_call *http = builder->call->http;
    for (size_t i = 0; i < http->headers.count; i++) {
        struct text line = {0};
        char *value = fill(builder, http->headers.items[i].value, TEMPLATE_LINE);
        /* libcurl sends an empty header only when it is written "Name;". */
        text_add_format(&line, "%s%s%s", http->headers.items[i].name, *value ? ": " : ";", value);
        words_take(&request->words, text_take(&line));
        free(value);
    }
    if (http->body && !content_type(http) && body_target(http) == TEMPLATE_DOCUMENT) {
        words_add(&request->words, "Content-Type: application/json");
    }
}

static void build_http(struct builder *builder, struct request *request) {
    const struct http_call *http = builder->call->http;
    const char *usual_method = http->body ? "POST" : "GET";
    request->way = WAY_HTTP;
    request->target = fill(builder, http->url, TEMPLATE_URL);
    request->method = memory_text(http->method ? http->method : usual_method);
    request->uses_proxy = http->proxy;
    memory_replace(&request->kept_header, http->kept_header);
    if (http->body) request->input = fill(builder, http->body, body_target(http));
    if (http->tls) request->tls = build_tls(builder, http->tls);
    build_headers(builder, request);
    if (http->status.count > 0) {
        request->status_count = http->status.count;
        request->statuses = memory_new(http->status.count, sizeof *request->statuses);
        memcpy(request->statuses, http->status.items, http->status.count * sizeof(uint32_t));
    }
    if (request->effect == EFFECT_UNSTATED &&
        (strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0)) {
        request->effect = EFFECT_READS;
    }
}

static struct shell_line fill_line(struct builder *builder, const char *source) {
    struct shell_line line = {0};
    if (builder->call->is_literal)
        text_add(&line.script, source);
    else if (builder->is_for_show)
        shell_line_show(&line.script, source, builder->scope);
    else if (!builder->has_failed)
        builder->has_failed = shell_line_fill(&line, source, builder->scope, builder->err) != 0;
    return line;
}

static char *fill_script(struct builder *builder, const char *argument) {
    const char *source =
        builder->call->is_literal ? NULL : shell_script_source(argument, builder->scope);
    if (!source) return fill(builder, argument, TEMPLATE_PLAIN);
    struct shell_line line = fill_line(builder, source);
    return text_take(&line.script);
}

static bool is_only_hosts(const char *source) {
    struct template_slot slot;
    return template_is_one_name(source, &slot) && strcmp(slot.name, "hosts") == 0;
}

static void build_command(struct builder *builder, struct request *request) {
    const struct call *call = builder->call;
    const struct scope *scope = builder->scope;
    size_t script = shell_script_among(call->command);
    request->way = WAY_COMMAND;
    for (size_t i = 0; i < call->command.count; i++) {
        const char *source = call->command.items[i];
        if (i == 0 || call->is_literal || !scope->hosts || !is_only_hosts(source)) {
            words_take(&request->words, i > 0 && i == script
                                            ? fill_script(builder, source)
                                            : fill(builder, source, TEMPLATE_PLAIN));
            continue;
        }
        for (size_t j = 0; j < scope->host_count; j++) {
            words_add(&request->words, scope->fleet->hosts[scope->hosts[j]].name);
        }
    }
}

static void add_split(struct words *words, const char *line) {
    while (*(line += strspn(line, " \t")) != '\0') {
        struct text word = {0};
        char quote = '\0';
        for (; *line && (quote || !strchr(" \t", *line)); line++) {
            if (*line == quote) {
                quote = '\0';
            } else if (!quote && strchr("'\"", *line)) {
                quote = *line;
            } else {
                text_add_char(&word, *line);
            }
        }
        words_take(words, text_take(&word));
    }
}

static bool awaits_value(const struct words *words) {
    const char *last = words->count > 0 ? words->items[words->count - 1] : "";
    return strlen(last) == 2 && last[0] == '-' && strchr("BbcDEeFIiJLlmOopQRSWw", last[1]);
}

/* An option is an argument ("-J"), its value, several as typed ("-i key"), or a bare setting. */
static void add_ssh_option(struct builder *builder, struct words *words, const char *source) {
    if (*source == '-' && !awaits_value(words)) {
        struct words parts = {0};
        add_split(&parts, source);
        for (size_t i = 0; i < parts.count; i++) {
            words_take(words, fill_setting(builder, parts.items[i], TEMPLATE_PLAIN));
        }
        words_free(&parts);
        return;
    }
    if (!awaits_value(words)) words_add(words, "-o");
    words_take(words, fill_setting(builder, source, TEMPLATE_PLAIN));
}

static void build_remote_line(struct builder *builder, struct request *request, bool is_verbatim) {
    struct shell_line line = fill_line(builder, builder->call->ssh);
    bool needs_posix = line.sets_variables || line.holds_secret;
    if (is_verbatim && !builder->has_failed)
        builder->has_failed = shell_line_check_verbatim(&line, builder->err) != 0;
    if (!builder->is_for_show && !is_verbatim && (needs_posix || request->effect == EFFECT_CHANGES))
        remote_line_wrap(request, &line);
    else
        request->script = text_take(&line.script);
    text_free(&line.script);
}

static void build_ssh(struct builder *builder, struct request *request,
                      const struct ssh_settings *ssh) {
    const struct call *call = builder->call;
    const struct host *host = call->ssh_host ? NULL : builder->scope->host;
    request->way = WAY_SSH;
    build_remote_line(builder, request, ssh->is_verbatim);
    request->target = host ? memory_text(host->address)
                           : fill(builder, call->ssh_host ? call->ssh_host : "", TEMPLATE_PLAIN);
    if (!strchr(request->target, '@') && ((host && host->ssh_user) || ssh->user)) {
        words_add(&request->words, "-l");
        words_take(&request->words, host && host->ssh_user
                                        ? memory_text(host->ssh_user)
                                        : fill_setting(builder, ssh->user, TEMPLATE_PLAIN));
    }
    uint32_t port = host && host->ssh_port ? host->ssh_port : ssh->port;
    if (port != 0) {
        struct short_text number;
        text_format(number.text, sizeof number.text, "%u", port);
        words_add(&request->words, "-p");
        words_add(&request->words, number.text);
    }
    for (size_t i = 0; i < ssh->options.count; i++) {
        add_ssh_option(builder, &request->words, ssh->options.items[i]);
    }
}

static void build_jq(struct builder *builder, struct request *request) {
    struct text names = {0};
    struct template_slot slot;
    request->jq = memory_text(builder->call->jq);
    text_add_char(&names, '[');
    for (const char *rest = request->jq; template_next(rest, &slot); rest = slot.end) {
        char name[sizeof slot.name + sizeof "{{}}"];
        text_format(name, sizeof name, "{{%s}}", slot.name);
        char *value = fill_setting(builder, name, TEMPLATE_JSON);
        text_add_format(&names, "%s\"%s\"", rest == request->jq ? "" : ",", value);
        free(value);
    }
    text_add_char(&names, ']');
    request->jq_names = text_take(&names);
}

static void build_tcp(struct builder *builder, struct request *request) {
    const struct call *call = builder->call;
    request->way = WAY_TCP;
    request->target =
        fill(builder, call->tcp, strchr(call->tcp, '/') ? TEMPLATE_PLAIN : TEMPLATE_URL);
    request->input = fill(builder, call->input, TEMPLATE_LINE);
    memory_replace(&request->until, call->until);
    if (!call->input && call->effect == EFFECT_UNSTATED) request->effect = EFFECT_READS;
}

static void build(struct builder *builder, struct request *request,
                  const struct ssh_settings *ssh) {
    const struct call *call = builder->call;
    *request = (struct request){
        .effect = call->effect,
        .timeout_ms = call_timeout_ms(call),
        .max_reply_bytes = call->max_reply_bytes ? call->max_reply_bytes : REPLY_BYTES_DEFAULT,
    };
    if (call->jq) build_jq(builder, request);
    if (!call->http && !call->tcp) memory_replace(&request->input, call->input);
    if (call->http) {
        build_http(builder, request);
    } else if (call->ssh) {
        build_ssh(builder, request, ssh);
    } else if (call->tcp) {
        build_tcp(builder, request);
    } else {
        build_command(builder, request);
    }
}

int request_build(struct request *request, const struct call *call, const struct scope *scope,
                  const struct ssh_settings *ssh, struct error *err) {
    struct builder builder = {.call = call, .scope = scope, .err = err};
    build(&builder, request, ssh);
    if (builder.has_failed) return -1;
    if (!call_is_given(call)) return error_set(err, ERROR_INPUT, "", "the call is empty");
    if (request->way == WAY_SSH && (*request->target == '\0' || *request->target == '-')) {
        return error_set(err, ERROR_INPUT, "", "this ssh call has no host to go to");
    }
    return 0;
}

static void describe_words(struct text *out, const struct words *words) {
    for (size_t i = 0; i < words->count; i++) {
        escape_add(out, ESCAPE_SHELL, words->items[i]);
        if (i + 1 < words->count) text_add_char(out, ' ');
    }
}

/* A login in a URL is a secret, as a header's value is. */
static void describe_url(struct text *out, const char *url) {
    const char *scheme_end = strstr(url, "://");
    const char *authority = scheme_end ? scheme_end + 3 : url;
    const char *at = memrchr(authority, '@', strcspn(authority, "/?#"));
    text_add_bytes(out, url, (size_t)(authority - url));
    text_add(out, at ? at + 1 : authority);
}

/* As a plan would write it in double quotes. */
static void describe_sent(struct text *out, const char *bytes) {
    char *copy = memory_text(bytes);
    text_add_char(out, '"');
    for (char *rest = copy; rest;) {
        escape_add(out, ESCAPE_JSON, strsep(&rest, "\r"));
        text_add(out, rest ? "\\r" : "\"");
    }
    free(copy);
}

void request_describe(struct text *out, const struct call *call, const struct scope *scope,
                      const struct ssh_settings *ssh) {
    struct request request;
    build(&(struct builder){.call = call, .scope = scope, .is_for_show = true}, &request, ssh);
    if (request.way == WAY_HTTP) {
        text_add_format(out, "%s ", request.method);
        describe_url(out, request.target);
        if (request.input) text_add_format(out, " %s", request.input);
    } else if (request.way == WAY_TCP) {
        text_add_format(out, "connect to %s", request.target);
        if (call->tcp_keys && call->tcp_keys->send) {
            text_add(out, " and send ");
            describe_sent(out, request.input);
        }
    } else {
        if (request.way == WAY_SSH) {
            text_add(out, "ssh ");
            words_add(&request.words, request.target);
            words_add(&request.words, request.script);
        }
        describe_words(out, &request.words);
    }
    request_free(&request);
}

void request_free(struct request *request) {
    for (size_t i = 0; request->tls && i < TLS_PART_COUNT; i++) {
        free(request->tls->files[i]);
        free(request->tls->pems[i]);
    }
    free(request->tls);
    free(request->target);
    free(request->input);
    free(request->script);
    free(request->until);
    free(request->jq);
    free(request->jq_names);
    free(request->method);
    free(request->kept_header);
    free(request->statuses);
    words_free(&request->words);
    *request = (struct request){0};
}
