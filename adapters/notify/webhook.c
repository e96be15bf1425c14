/* webhook.c: posts news as JSON, in a form that Slack's incoming webhooks accept. */
#include "adapters/notify/courier.h"

struct webhook_config {
    struct place place;
    struct http_call http;
    struct news_kinds events;
    struct call call;
};

#define AT(member) offsetof(struct webhook_config, member)
static const struct key webhook_keys[] = {
    {"url", KEY_TEXT, AT(http.url), KEY_REQUIRED | KEY_TEMPLATE | KEY_SECRET | KEY_NO_HOST,
     .help = "Where to post. It is kept as a secret, since a Slack URL is one.",
     .extra_names = news_template_names},
    NEWS_EVENTS_KEY(AT(events)),
    {"body", KEY_TEXT, AT(http.body), KEY_TEMPLATE | KEY_NO_HOST | KEY_JSON_TEXT,
     .help = "In place of the usual JSON; it may use {{text}}, {{event}} and the like.",
     .extra_names = news_template_names},
    {"headers", KEY_PAIRS, AT(http.headers), KEY_TEMPLATE | KEY_SECRET | KEY_NO_HOST,
     .help = "Request headers, by name.", .extra_names = news_template_names},
    {"tls", KEY_SECTION, AT(http.tls), KEY_NO_HOST, .help = "Certificates for https.",
     .section = &tls_section},
    {"proxy", KEY_BOOL, AT(http.proxy), .help = "Obey http_proxy, https_proxy and no_proxy."},
    {"timeout", KEY_DURATION, AT(call.timeout_ms), KEY_POSITIVE, "5s",
     .help = "How long one post may take."},
};

static int finish(void *value, struct arena *arena, struct error *err) {
    struct webhook_config *config = value;
    config->http.place = config->place;
    if (!config->http.body) config->http.body = news_json_template;
    config->call.http = &config->http;
    return http_section.finish(&config->http, arena, err);
}

static const struct section webhook_section = {"webhook", sizeof(struct webhook_config),
                                               SECTION_KEYS(webhook_keys), "url", finish};

static void *open_webhook(const void *value, const struct notifier_run *run) {
    const struct webhook_config *config = value;
    return courier_open("webhook", &config->call, config->events, run);
}

static const struct notifier_ops ops = {open_webhook, courier_tell,    NULL,
                                        courier_tick, courier_is_busy, courier_close};

const struct adapter webhook_notifier = {ADAPTER_NOTIFIER, "webhook",
                                         "Posts the run's news as JSON that Slack accepts.",
                                         &webhook_section, &ops};
