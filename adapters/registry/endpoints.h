/* endpoints.h: HTTP calls to a service that several servers can answer for. */
#pragma once

#include "model/adapter.h"

struct endpoints {
    const struct adapter_context *around;
    struct text_list urls; /* Templates. */
    const struct tls_settings *tls;
    int64_t timeout_ms; /* For each server that is tried. */
    size_t preferred;   /* The first that has not failed since it was last tried. */
};

struct endpoint_request {
    const char *path; /* With its query; already escaped. */
    const char *body; /* NULL for a GET. */
    struct pairs headers;
    enum call_effect effect;
    const char *kept_header; /* Borrowed until the reply. May be NULL. */
};

/* Tries each server in turn until one answers with a status under 500. A change that may have run
 * is not sent again. Copies the request. */
void endpoints_call(struct endpoints *endpoints, const struct endpoint_request *request,
                    reply_fn *done, void *context);
/* Refuses an empty list, or a URL that is not http or https. */
int endpoints_check(struct text_list urls, struct place place, struct error *err);
/* Fills in a setting such as a login, for the caller to free; or returns NULL with *err set. */
char *endpoints_fill(const struct endpoints *endpoints, const char *source, struct error *err);
