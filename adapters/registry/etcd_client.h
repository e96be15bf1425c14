/* etcd_client.h: etcd's JSON gateway, with failover between endpoints and logins that lapse. */
#pragma once

#include <jansson.h>

#include "model/adapter.h"

struct etcd_settings {
    struct place place;
    struct text_list endpoints;
    const char *user;
    const char *password;
    const struct tls_settings *tls;
    int64_t timeout_ms;
};

/* For a section to hold, with KEY_EMBEDDED | KEY_INLINE. */
extern const struct section etcd_settings_section;

enum { GRPC_OUT_OF_RANGE = 11 }; /* The revision that was asked for has been compacted. */

/* Valid only during the callback. */
struct etcd_reply {
    enum outcome outcome;
    const json_t *json;  /* An object with OUTCOME_OK, and otherwise NULL. */
    int code;            /* etcd's gRPC code for an error, or 0. */
    const char *problem; /* NULL with OUTCOME_OK. */
    bool is_lasting;     /* etcd is full, or forbids it: asking again will not help. */
};

typedef void etcd_reply_fn(void *context, const struct etcd_reply *reply);

/* Borrows both. Touches nothing outside. */
struct etcd_client *etcd_open(const struct etcd_settings *settings,
                              const struct adapter_context *around);
/* Posts to /v3/PATH, such as "kv/range", and takes over request. With EFFECT_CHANGES a request that
 * may have run goes to no second endpoint; what is safe to repeat, such as a keepalive, should say
 * EFFECT_READS. done runs once, from the loop. */
void etcd_post(struct etcd_client *client, const char *path, json_t *request,
               enum call_effect effect, etcd_reply_fn *done, void *context);
/* Accepts NULL. No post may be outstanding. */
void etcd_close(struct etcd_client *client);

/* A key or a value as the gateway takes it. */
json_t *etcd_bytes(const char *bytes, size_t length);
/* Adds the decoded field, which is empty when absent. Returns false when it is malformed. */
bool etcd_get_bytes(const json_t *object, const char *field, struct text *out);
/* A 64-bit field, which the gateway writes as a string and leaves out when it is 0. */
int64_t etcd_get_number(const json_t *object, const char *field);
/* A request, for kv/range or kv/deleterange, that covers each key under prefix. */
json_t *etcd_prefix_request(const char *prefix);
