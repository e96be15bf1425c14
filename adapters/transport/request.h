/* request.h: a call with its {{names}} filled in. It owns all that it points to. */
#pragma once

#include "model/call.h"

enum way_kind { WAY_HTTP, WAY_TCP, WAY_COMMAND, WAY_SSH, WAY_COUNT };

/* A zeroed list is empty and ready. Once it has an item, items ends with NULL. */
struct words {
    char **items;
    size_t count;
    size_t capacity;
};

enum tls_part { TLS_CA, TLS_CERT, TLS_KEY, TLS_PART_COUNT };

struct request_tls {
    char *files[TLS_PART_COUNT];
    char *pems[TLS_PART_COUNT];
    bool is_insecure;
};

struct request {
    enum way_kind way;
    enum call_effect effect;
    int64_t timeout_ms;
    size_t max_reply_bytes;
    char *target;       /* The URL, HOST:PORT or socket path, or ssh's destination. */
    char *input;        /* The body, or stdin. May be NULL. */
    struct words words; /* The header lines, the command, or ssh's options. */
    char *script;       /* ssh's remote command line. */
    bool gives_receipt; /* See remote_line_take_receipt. */
    char *until;
    char *jq;
    char *jq_names; /* A JSON array of the values of its {{names}}. */
    char *method;
    char *kept_header;
    uint32_t *statuses;
    size_t status_count;
    struct request_tls *tls;
    bool uses_proxy;
};

/* Free the request on failure too. */
int request_build(struct request *request, const struct call *call, const struct scope *scope,
                  const struct ssh_settings *ssh, struct error *err);
void request_describe(struct text *out, const struct call *call, const struct scope *scope,
                      const struct ssh_settings *ssh);
void request_free(struct request *request);

void words_add(struct words *words, const char *word);
void words_free(struct words *words);
