/* control_message.h: what passes over the control socket: one line of JSON each way. Pure. */
#pragma once

#include "base/text.h"
#include "model/fact.h"

enum { CONTROL_MESSAGE_BYTES_MAX = 1 << 20, CONTROL_TEXT_BYTES_MAX = 4096 };

struct control_request {
    enum act_kind kind;
    const char *subject;       /* As in struct act; never NULL for the kinds that have one. */
    const char *reason;        /* May be NULL. */
    const char *operator_name; /* As the sender gives it. May be NULL. */
    int64_t for_ms;            /* How long a waiver lasts. */
    const char *fleet;         /* For a site: the one fleet that it is for, or NULL. */
};

void control_request_encode(const struct control_request *request, struct text *out);
/* Takes any bytes. The request's text is put in arena. */
int control_request_parse(const char *bytes, size_t length, struct arena *arena,
                          struct control_request *request, struct error *err);

/* refusal is NULL when the act was done, and message then says what came of it. */
void control_reply_encode(const char *run_id, const char *message, const struct error *refusal,
                          struct text *out);
/* Adds the run's id and the message, or fails with the refusal. */
int control_reply_parse(const char *bytes, size_t length, struct text *run_id, struct text *message,
                        struct error *err);
