#include "adapters/service/query.h"

#include <stdlib.h>
#include <uv.h>

static const struct key access_keys[] = {
    {"local", KEY_BOOL, offsetof(struct service_plan, is_local),
     .help = "Ask on this machine, not on the host over ssh."},
    {"sudo", KEY_BOOL, offsetof(struct service_plan, uses_sudo), .help = "Ask through sudo."},
    {"timeout", KEY_DURATION, offsetof(struct service_plan, timeout_ms), KEY_POSITIVE, "5s",
     .help = "How long the answer may take."},
};

const struct section service_access_section = {
    .name = "service access", .size = sizeof(struct service_plan), SECTION_KEYS(access_keys)};

struct asking {
    uv_timer_t refusal; /* Answers from the loop when no call can be made. */
    struct error err;
    struct arena arena;
    const struct adapter_context *around;
    const struct host *host;
    struct service_query query; /* Its words are gone once the first call has begun. */
    const char *name;
    struct span output;
    struct text identity;
    reply_fn *done;
    void *context;
};

static void asking_free(struct asking *asking) {
    text_free(&asking->identity);
    arena_free(&asking->arena);
    free(asking);
}

static void run(struct asking *asking, const char *const *words, bool uses_sudo, reply_fn *done) {
    const struct service_plan *plan = asking->query.plan;
    const struct adapter_context *around = asking->around;
    const struct program program = {.words = words,
                                    .is_local = plan->is_local,
                                    .uses_sudo = uses_sudo,
                                    .timeout_ms = plan->timeout_ms};
    struct call call = program_call(&program, &asking->arena);
    call.effect = EFFECT_READS;
    struct scope scope = {.vars = around->vars, .fleet = around->fleet, .host = asking->host};
    around->caller->start(around->caller, &call, &scope, done, asking);
}

static void accept_identity(struct asking *asking, const struct reply *reply) {
    asking->done(asking->context,
                 &(struct reply){REPLY_OK, 0, asking->identity.bytes, asking->identity.length, "",
                                 .latency_ms = reply->latency_ms});
    asking_free(asking);
}

/* With no reason, the call's own outcome stands. */
static void refuse(struct asking *asking, const struct reply *reply, const struct text *reason) {
    struct reply answer = *reply;
    if (reason->length > 0 || reply->kind == REPLY_OK) {
        answer.kind = REPLY_BAD;
        answer.problem =
            reason->length > 0 ? reason->bytes : "the service manager's answer is garbled";
    }
    asking->done(asking->context, &answer);
    asking_free(asking);
}

static void on_processes(void *context, const struct reply *reply) {
    struct asking *asking = context;
    struct text reason = {0};
    if (reply->kind == REPLY_OK)
        asking->query.survivors->judge(asking->name, asking->output,
                                       (struct span){reply->body, reply->length}, &reason);
    if (reply->kind == REPLY_OK && reason.length == 0) {
        accept_identity(asking, reply);
    } else {
        refuse(asking, reply, &reason);
    }
    text_free(&reason);
}

static void on_reply(void *context, const struct reply *reply) {
    struct asking *asking = context;
    const struct service_query *query = &asking->query;
    const bool has_run = reply->kind == REPLY_OK || reply->kind == REPLY_BAD;
    asking->output = span_of(arena_text(&asking->arena, reply->body));
    if (!has_run || !query->judge(asking->name, asking->output, &asking->identity)) {
        refuse(asking, reply, &asking->identity);
        return;
    }
    struct text line = {0};
    if (query->survivors) query->survivors->write(asking->output, query->known, &line);
    if (line.length > 0) {
        /* Anyone may read what it needs, and sudo may allow only the manager's own program. */
        run(asking, (const char *const[]){"sh", "-c", line.bytes, NULL}, false, on_processes);
    } else {
        accept_identity(asking, reply);
    }
    text_free(&line);
}

static void on_closed(uv_handle_t *handle) {
    struct asking *asking = handle->data;
    struct reply reply = {REPLY_NOT_MADE, -1, "", 0, .problem = asking->err.cause};
    asking->done(asking->context, &reply);
    asking_free(asking);
}

static const char *const *fill_words(struct asking *asking, const struct service_query *query,
                                     const struct adapter_context *around,
                                     const struct host *host) {
    size_t count = 0;
    while (query->words[count]) count++;
    const char **words = arena_new(&asking->arena, count + 2, sizeof *words);
    for (size_t i = 0; i <= count; i++) {
        words[i] = program_fill(i < count ? query->words[i] : query->plan->name, around, host,
                                query->plan->place, &asking->arena, &asking->err);
        if (!words[i]) return NULL;
    }
    asking->name = words[count];
    if (asking->name[0] != '-' && asking->name[0] != '\0') return words;
    error_at(&asking->err, query->plan->place, "", "\"%s\" is not a service's name", asking->name);
    return NULL;
}

void service_ask(const struct service_query *query, const struct adapter_context *around,
                 const struct host *host, reply_fn *done, void *context) {
    struct asking *asking = memory_new(1, sizeof *asking);
    *asking = (struct asking){
        .around = around, .host = host, .query = *query, .done = done, .context = context};
    const char *const *words = fill_words(asking, query, around, host);
    if (words) {
        run(asking, words, query->plan->uses_sudo, on_reply);
        return;
    }
    uv_timer_init(around->loop, &asking->refusal);
    asking->refusal.data = asking;
    uv_close((uv_handle_t *)&asking->refusal, on_closed);
}

bool service_uses_ssh(const void *config) {
    return !((const struct service_plan *)config)->is_local;
}
