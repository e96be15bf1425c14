#include "model/wording.h"

/* The length comes after each part, so that no value can pass for two. */
void wording_add_part(struct text *out, const char *source, const struct scope *scope) {
    size_t start = out->length;
    struct error ignored;
    /* Showing bears a name that has no value, but may hide a secret that tells two hosts apart. */
    if (source && template_fill(out, source, scope, TEMPLATE_PLAIN, &ignored) != 0)
        template_show(out, source, scope, TEMPLATE_PLAIN);
    text_add_format(out, "\n%zu\n", out->length - start);
}

static void add_list(struct text *out, struct text_list list, const struct scope *scope) {
    for (size_t i = 0; i < list.count; i++) wording_add_part(out, list.items[i], scope);
}

static void add_http(struct text *out, const struct http_call *http, const struct scope *scope) {
    const struct tls_settings tls = http->tls ? *http->tls : (struct tls_settings){0};
    const char *parts[] = {http->url, http->body, tls.ca, tls.cert, tls.key};
    add_list(out, (struct text_list){parts, COUNT_OF(parts)}, scope);
    for (size_t i = 0; i < http->headers.count; i++)
        wording_add_part(out, http->headers.items[i].value, scope);
}

/* One address can lead to many machines, by a port or a jump host for each. */
static void add_login(struct text *out, const struct ssh_settings *ssh, const struct scope *scope) {
    const struct host *host = scope->host;
    wording_add_part(out, "{{address}}", scope);
    wording_add_part(out, host && host->ssh_user ? host->ssh_user : ssh->user, scope);
    text_add_format(out, "%u\n", host && host->ssh_port ? host->ssh_port : ssh->port);
    add_list(out, ssh->options, scope);
}

void wording_add_call(struct text *out, const struct call *call, const struct ssh_settings *ssh,
                      const struct scope *scope) {
    if (call->http) add_http(out, call->http, scope);
    if (call->ssh) add_login(out, ssh, scope);
    wording_add_part(out, call->ssh ? call->ssh : call->tcp, scope);
    if (call->tcp && call->input) wording_add_part(out, call->input, scope);
    if (call->jq) wording_add_part(out, call->jq, scope);
    add_list(out, call->command, scope);
}

void wording_add_reading(struct text *out, const struct reading *reading,
                         const struct ssh_settings *ssh, const struct scope *scope) {
    wording_add_call(out, &reading->call, ssh, scope);
    wording_add_part(out, reading->json ? reading->json : reading->metric, scope);
}
