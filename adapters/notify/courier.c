#include "adapters/notify/courier.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"

enum { QUEUE_MAX = 32, TRIES_MAX = 3, RETRY_MS = 2000, NAME_COUNT = 9 };
enum { TOO_MANY_REQUESTS = 429, FIRST_SERVER_ERROR = 500, RETRY_AFTER_MS_MAX = 300000 };
/* Once the run is closing, its end has to be tried within the wait for notifiers. */
enum { CLOSING_RETRY_MS = 400, CLOSING_BACKLOG_MS = NOTIFIER_PATIENCE_MS / 2 };

const char *const news_template_names[NAME_COUNT + 1] = {
    "text", "slack_text", "event", "time", "plan", "run", "outcome", "host", "cell", NULL};

#define NEWS_FIELDS                                                                            \
    "\"event\":\"{{event}}\",\"time\":\"{{time}}\",\"plan\":\"{{plan}}\",\"run\":\"{{run}}\"," \
    "\"outcome\":\"{{outcome}}\",\"host\":\"{{host}}\",\"cell\":\"{{cell}}\"}\n"
const char news_json_template[] = "{\"text\":\"{{slack_text}}\"," NEWS_FIELDS;
static const char stdin_template[] = "{\"text\":\"{{text}}\"," NEWS_FIELDS;

struct letter {
    enum news_kind kind;
    struct pair names[NAME_COUNT];
    uint32_t tries;
    const char *problem; /* Of the last try. */
    struct arena arena;
};

struct courier {
    const char *name;
    const struct call *call;
    struct news_kinds events;
    const struct notifier_run *run;
    struct letter queue[QUEUE_MAX]; /* The first is the one being sent. */
    size_t count;
    bool is_sending;
    int64_t now_ms;
    int64_t closing_since_ms; /* 0 until then. */
    int64_t retry_ms;         /* Our own back-off, which closing cuts short. */
    int64_t welcome_ms;       /* The receiver's Retry-After, which nothing does. */
    struct random random;
};

void *courier_open(const char *name, const struct call *call, struct news_kinds events,
                   const struct notifier_run *run) {
    struct courier *courier = memory_new(1, sizeof *courier);
    courier->name = name;
    courier->call = call;
    courier->events = events;
    courier->run = run;
    courier->random.state = hash_bytes(run->id, strlen(run->id));
    return courier;
}

static void discard(struct courier *courier, size_t index) {
    arena_free(&courier->queue[index].arena);
    memmove(&courier->queue[index], &courier->queue[index + 1],
            (--courier->count - index) * sizeof *courier->queue);
}

static bool may_pass(const struct reply *reply) {
    if (reply->kind == REPLY_REFUSED || reply->kind == REPLY_UNREACHABLE) return true;
    return reply->status == TOO_MANY_REQUESTS || reply->status >= FIRST_SERVER_ERROR;
}

static void send_next(struct courier *courier);

/* The header holds seconds, or a date. */
static int64_t asked_wait_ms(const struct reply *reply, int64_t now_ms) {
    if (!reply->header) return 0;
    char *end = NULL;
    long seconds = strtol(reply->header, &end, 10);
    if (*end) seconds = curl_getdate(reply->header, NULL) - now_ms / MS_PER_SECOND;
    return ms_min(ms_max(seconds, 0), RETRY_AFTER_MS_MAX / MS_PER_SECOND) * MS_PER_SECOND;
}

static bool has_time_for_backlog(const struct courier *courier) {
    return courier->welcome_ms < courier->closing_since_ms + CLOSING_BACKLOG_MS;
}

static void warn_of_first(const struct courier *courier) {
    const struct letter *letter = &courier->queue[0];
    if (!letter->problem) return;
    notifier_warn(courier->run, "the %s notifier did not deliver \"%s\": %s", courier->name,
                  news_kind_names[letter->kind], letter->problem);
}

/* With little time left and a receiver in trouble, only the run's end is worth the tries. */
static void skip_to_end(struct courier *courier) {
    for (; courier->count > 1; discard(courier, 0)) warn_of_first(courier);
}

static void on_failure(struct courier *courier, const struct reply *reply) {
    struct letter *letter = &courier->queue[0];
    bool is_closing = courier->closing_since_ms != 0;
    int64_t asked_ms = asked_wait_ms(reply, courier->now_ms);
    letter->problem = arena_text(&letter->arena, reply->problem);
    courier->welcome_ms = courier->now_ms + asked_ms;
    bool is_only_paced = reply->status == TOO_MANY_REQUESTS && has_time_for_backlog(courier);
    if (is_closing && courier->count > 1 && !is_only_paced) {
        skip_to_end(courier);
    } else if (!courier->call->http || !may_pass(reply) || letter->tries == TRIES_MAX) {
        warn_of_first(courier);
        discard(courier, 0);
    } else if (asked_ms == 0) {
        int64_t step_ms = is_closing ? CLOSING_RETRY_MS : RETRY_MS;
        courier->retry_ms =
            courier->now_ms + random_jitter_ms(&courier->random, step_ms << letter->tries);
    }
}

static void on_reply(void *context, const struct reply *reply) {
    struct courier *courier = context;
    courier->is_sending = false;
    if (reply->kind == REPLY_OK) {
        discard(courier, 0);
    } else {
        on_failure(courier, reply);
    }
    send_next(courier);
}

static void send_next(struct courier *courier) {
    if (courier->is_sending || courier->count == 0) return;
    if (courier->now_ms < ms_max(courier->retry_ms, courier->welcome_ms)) return;
    const struct adapter_context *around = courier->run->around;
    struct letter *letter = &courier->queue[0];
    struct scope scope = {
        .vars = around->vars, .fleet = around->fleet, .extra = {letter->names, NAME_COUNT}};
    struct call call = *courier->call;
    struct text input = {0};
    struct http_call http;
    if (call.http) {
        http = *call.http;
        http.kept_header = "Retry-After";
        call.http = &http;
    } else {
        template_show(&input, stdin_template, &scope, TEMPLATE_JSON);
        call.input = text_string(&input);
    }
    letter->tries++;
    courier->is_sending = true;
    around->caller->start(around->caller, &call, &scope, on_reply, courier);
    text_free(&input);
}

/* Slack reads <!channel> and <url|label> as markup unless these three are entities. */
static const char *for_slack(struct arena *arena, const char *text) {
    struct text out = {0};
    for (; *text; text++) {
        switch (*text) {
        case '&': text_add(&out, "&amp;"); break;
        case '<': text_add(&out, "&lt;"); break;
        case '>': text_add(&out, "&gt;"); break;
        default: text_add_char(&out, *text);
        }
    }
    const char *copy = arena_text(arena, text_string(&out));
    text_free(&out);
    return copy;
}

static bool wants(const struct courier *courier, enum news_kind kind) {
    for (size_t index = 0; index < courier->events.count; index++) {
        if (courier->events.items[index] == kind) return true;
    }
    return courier->events.count == 0;
}

void courier_tell(void *self, const struct news *news) {
    struct courier *courier = self;
    if (!wants(courier, news->kind)) return;
    if (courier->count == QUEUE_MAX) discard(courier, 1);
    struct letter *letter = &courier->queue[courier->count++];
    *letter = (struct letter){.kind = news->kind};
    struct short_text time = time_text(news->time_ms);
    const char *values[NAME_COUNT] = {
        news->text,
        for_slack(&letter->arena, news->text),
        news_kind_names[news->kind],
        time.text,
        courier->run->around->plan_name,
        courier->run->id,
        news->outcome,
        news->host,
        news->cell,
    };
    for (size_t index = 0; index < NAME_COUNT; index++) {
        letter->names[index] =
            (struct pair){news_template_names[index], arena_text(&letter->arena, values[index])};
    }
    courier->now_ms = ms_max(courier->now_ms, news->time_ms);
    send_next(courier);
}

void courier_tick(void *self, int64_t now_ms, bool is_closing) {
    struct courier *courier = self;
    courier->now_ms = now_ms;
    if (is_closing && courier->closing_since_ms == 0) {
        courier->closing_since_ms = now_ms;
        courier->retry_ms = 0;
        if (!courier->is_sending && !has_time_for_backlog(courier)) skip_to_end(courier);
    }
    send_next(courier);
}

bool courier_is_busy(const void *self) { return ((const struct courier *)self)->count > 0; }

void courier_close(void *self) {
    struct courier *courier = self;
    while (courier->count > 0) discard(courier, 0);
    free(courier);
}
