/* call.h: a call to the outside world, the reading taken from its reply, and who makes calls. */
#pragma once

#include "model/keys.h"
#include "model/observation.h"
#include "model/template.h"

struct tls_settings {
    struct place place;
    const char *ca;
    const char *cert;
    const char *key;
    bool insecure;
    /* In place of the files, for adapters that hold the PEM text itself. */
    const char *ca_pem;
    const char *cert_pem;
    const char *key_pem;
};

struct status_list LIST_OF(uint32_t);

struct http_call {
    struct place place;
    const char *url;
    const char *method; /* NULL: GET, or POST with a body. */
    struct pairs headers;
    const char *body;
    struct status_list status; /* Empty: any 2xx. */
    const struct tls_settings *tls;
    bool proxy;              /* Obey the proxy variables. */
    int64_t timeout_ms;      /* As the plan has it; the call's own is the one to use. */
    const char *kept_header; /* For adapters: the response header to give in the reply. */
};

/* As a plan writes it. The call's tcp, input and until are the ones to use. */
struct tcp_call {
    struct place place;
    const char *address;
    const char *send;
    const char *until;
};

enum { CALL_TIMEOUT_DEFAULT_MS = 5000, REPLY_BYTES_DEFAULT = 8 << 20 };

/* A change is never sent twice, goes ahead of queued reads, and is not killed when relight ends. */
enum call_effect {
    EFFECT_UNSTATED, /* An HTTP GET or HEAD is a read; nothing is assumed of the rest. */
    EFFECT_READS,
    EFFECT_CHANGES,
};

/* Exactly one of http, command, ssh and tcp is set. */
struct call {
    struct place place;
    const struct http_call *http;
    struct text_list command;
    const char *ssh;
    const char *tcp; /* host:port, or the path of a unix socket. */
    const struct tcp_call *tcp_keys;
    const char *jq; /* If the call succeeds, its reply is this program's answer (observe/jq.h). */
    int64_t timeout_ms;       /* 0: CALL_TIMEOUT_DEFAULT_MS. */
    uint32_t max_reply_bytes; /* 0: REPLY_BYTES_DEFAULT. */

    /* For calls that adapters build. A plan sets input and until through tcp_keys. */
    enum call_effect effect;
    bool is_literal; /* Fill in no {{names}}. */
    /* Given as it is to the child's stdin; or filled in and sent to the socket, which is then read.
     */
    const char *input;
    const char *until;    /* Where a socket's reply ends; NULL for when the peer closes. */
    const char *ssh_host; /* Where ssh goes, in place of the scope's host. */
};

struct reading {
    struct place place;
    struct call call;
    const char *json; /* At most one of json, metric, regex and the call's jq is set. */
    const char *metric;
    const char *regex;
};

/* What a probe's or a guard's reading must be. */
struct bounds {
    struct place place;
    const char *equals;
    struct number min;
    struct number max;
};

struct ssh_settings {
    struct place place;
    const char *user;
    uint32_t port;
    struct text_list options;
    uint32_t max_connections;
    bool is_verbatim;
};

extern const struct section tls_section, call_section, reading_section, bounds_section, ssh_section;
extern const struct section http_section;
/* These also accept no call at all, to stand inline beside a key that can take the call's place. */
extern const struct section optional_call_section, optional_reading_section;

enum reply_kind {
    REPLY_OK,
    REPLY_BAD,     /* It answered with another status or exit code, or with too much, or garbage. */
    REPLY_REFUSED, /* Nothing listens there. The call did not run. */
    REPLY_UNREACHABLE, /* No such name, no route, no handshake, no login. The call did not run. */
    REPLY_LOST,        /* A timeout, a broken connection or ssh's 255. The call may have run. */
    REPLY_NOT_MADE,    /* Our own fault, such as a missing program. It says nothing of the host. */
};

/* Valid only during the callback. Secrets are already blanked out of problem. */
struct reply {
    enum reply_kind kind;
    int status;       /* The HTTP status or exit code, or -1. */
    const char *body; /* The response or stdout, with a NUL after it. Never NULL. */
    size_t length;
    const char *problem; /* One line for people; "" when the call succeeded. */
    double latency_ms;   /* From when it really began, not from when it was queued. */
    const char *header;  /* The value of the call's kept_header, or NULL. */
    bool failed_in_tls;  /* Over a certificate or the terms, and not because the peer went away. */
    const char *remarks; /* The end of what a program wrote to stderr, or NULL. */
};

typedef void reply_fn(void *context, const struct reply *reply);

enum connections {
    CONNECTIONS_TO_SERVICE,
    CONNECTIONS_ALL, /* Also ssh's, to the machine. */
};

/* Makes calls. When descriptors, processes or ssh connections run short it queues them, and a
 * call's deadline starts when it leaves the queue. */
struct caller {
    /* Copies what it needs. done runs exactly once, from the loop and never inside start. */
    void (*start)(struct caller *self, const struct call *call, const struct scope *scope,
                  reply_fn *done, void *context);
    /* Adds the call as an operator would type it, with {{env.NAME}} left as written. */
    void (*describe)(struct caller *self, const struct call *call, const struct scope *scope,
                     struct text *out);
    /* Fails if the call could not be written with these values. It sends nothing. */
    int (*check)(struct caller *self, const struct call *call, const struct scope *scope,
                 struct error *err);
    /* Answers REPLY_OK after the delay. Unlike a timer, it is cancelled along with the calls. */
    void (*wait)(struct caller *self, int64_t delay_ms, reply_fn *done, void *context);
    /* From now on, calls about the host take this {{name}} and {{address}}. While address is NULL,
     * those that need one are refused. */
    void (*relocate)(struct caller *self, host_id host, const char *name, const char *address);
    /* Closes what is kept open for calls about the host, once it is idle. No later call about the
     * host uses a connection that was opened before now. */
    void (*hang_up)(struct caller *self, host_id host, enum connections which);
    /* A slot, at first NULL, in which the kinds of one adapter keep what they share. When the
     * caller closes it hands the slot's value to release, which also tells one slot from another.
     */
    void **(*slot)(struct caller *self, void (*release)(void *value));
};

/* Whether two calls make the same request, so that their readings can share one reply. */
bool call_equal(const struct call *left, const struct call *right);
/* Whether any template of the call uses {{name}}, directly or through a var. */
bool call_mentions(const struct call *call, struct pairs vars, const char *name);
/* Whether one of http, command, ssh and tcp is set. */
bool call_is_given(const struct call *call);
int reading_selector_count(const struct reading *reading);
int64_t call_timeout_ms(const struct call *call);
/* What a reply means for a call that was meant to change something. */
enum outcome reply_outcome(const struct reply *reply);
/* Refuses a URL template that cannot come to http:// or https://. */
int call_check_url(const char *url, struct place place, struct error *err);
