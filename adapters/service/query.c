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
    const char *name;
    service_judge_fn *judge;
    reply_fn *done;
    void *context;
};

static void asking_free(struct asking *asking) {
    arena_free(&asking->arena);
    free(asking);
}

static void on_reply(void *context, const struct reply *reply) {
    struct asking *asking = context;
    struct reply answer = *reply;
    struct text said = {0};
    bool has_run = reply->kind == REPLY_OK || reply->kind == REPLY_BAD;
    if (has_run && asking->judge(asking->name, (struct span){reply->body, reply->length}, &said)) {
        answer = (struct reply){REPLY_OK,    0,  said.bytes,
                                said.length, "", .latency_ms = reply->latency_ms};
    } else if (said.length > 0 || reply->kind == REPLY_OK) {
        answer.kind = REPLY_BAD;
        answer.problem = said.length > 0 ? said.bytes : "the service manager's answer is garbled";
    }
    asking->done(asking->context, &answer);
    text_free(&said);
    asking_free(asking);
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
    asking->judge = query->judge;
    asking->done = done;
    asking->context = context;
    struct program program = {
        .words = fill_words(asking, query, around, host),
        .is_local = query->plan->is_local,
        .uses_sudo = query->plan->uses_sudo,
        .timeout_ms = query->plan->timeout_ms,
    };
    if (!program.words) {
        uv_timer_init(around->loop, &asking->refusal);
        asking->refusal.data = asking;
        uv_close((uv_handle_t *)&asking->refusal, on_closed);
        return;
    }
    struct call call = program_call(&program, &asking->arena);
    call.effect = EFFECT_READS;
    struct scope scope = {.vars = around->vars, .fleet = around->fleet, .host = host};
    around->caller->start(around->caller, &call, &scope, on_reply, asking);
}

bool service_uses_ssh(const void *config) {
    return !((const struct service_plan *)config)->is_local;
}
