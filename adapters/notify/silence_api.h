/* silence_api.h: the requests of Alertmanager's silence API, version 2. */
#pragma once

#include <jansson.h>

#include "model/notifier.h"

struct alertmanager_config {
    struct place place;
    struct http_call http;
    struct pairs match;
    int64_t duration_ms;
    int64_t linger_ms;
    int64_t timeout_ms;
};

struct silence_api {
    const struct alertmanager_config *config;
    const struct notifier_run *run;
    const struct name_table *hosts_at_address;
};

/* Each makes one call. */
void silence_create(struct silence_api api, host_id host, int64_t now_ms, reply_fn *done,
                    void *context);
void silence_fetch(struct silence_api api, const char *id, reply_fn *done, void *context);
/* silence is what was fetched: with any other start, Alertmanager would make a second one. */
void silence_extend(struct silence_api api, json_t *silence, int64_t now_ms, reply_fn *done,
                    void *context);
/* Likewise, but it is the last change: the silence is no longer the run's to lift. */
void silence_let_linger(struct silence_api api, json_t *silence, host_id host, int64_t now_ms,
                        reply_fn *done, void *context);
void silence_lift(struct silence_api api, const char *id, reply_fn *done, void *context);
void silence_list(struct silence_api api, reply_fn *done, void *context);

/* The member's text if it can be a silence's id; else NULL. */
const char *silence_id_at(const json_t *object, const char *member);
/* Whether a listed silence covers a host that this run had in flight. */
bool silence_is_ours(struct silence_api api, const json_t *silence);
/* Whether a failed call failed only because there is no such silence. */
bool silence_is_gone(const struct reply *reply);
