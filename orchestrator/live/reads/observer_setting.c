/* The prior value of something that a run suspends. */
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "live/reads/observer_parts.h"
#include "model/secrets.h"
#include "plan/suspend_plan.h"

enum { VALUE_BYTES_MAX = 16384 };

struct setting_read {
    struct caller *caller;
    const struct suspend_plan *suspend;
    struct scope scope;
    setting_fn *done;
    void *context;
};

/* What cannot be journaled exactly cannot be restored. */
static bool take_exactly(struct span value, struct text *out, struct problem *problem) {
    if (value.length > VALUE_BYTES_MAX)
        return problem_set(problem, "the value is over %d bytes; select a part", VALUE_BYTES_MAX);
    if (memchr(value.bytes, '\0', value.length) || !utf8_is_valid(value.bytes, value.length))
        return problem_set(problem, "the value is not text");
    text_add_bytes(out, value.bytes, value.length);
    secrets_blank_credentials(out);
    if (out->length == value.length && memcmp(out->bytes, value.bytes, value.length) == 0)
        return true;
    return problem_set(problem, "the value holds a credential, which no journal may");
}

static bool take_value(const struct reading *reading, const struct reply *reply, struct text *out,
                       struct problem *problem) {
    if (reply->kind != REPLY_OK) return problem_set(problem, "%s", reply->problem);
    struct reply_page document = document_open(reply->body, reply->length);
    struct span value;
    const bool is_known =
        reading_text(reading, &document, &value, problem) && take_exactly(value, out, problem);
    document_close(&document);
    return is_known;
}

/* Nothing is turned off that could not be turned on again. Only the value is in doubt. */
static bool fits_restore(const struct setting_read *read, const char *value,
                         struct problem *problem) {
    const struct pair names[] = {
        {"value", value}, {"run", "run"}, {"mode", "mode"}, {"operator", "operator"}};
    struct scope scope = read->scope;
    struct error err;
    scope.extra = (struct pairs){names, COUNT_OF(names)};
    if (read->caller->check(read->caller, &read->suspend->restore, &scope, &err) == 0) return true;
    return problem_set(problem, "restore could not send what it read: %s", err.cause);
}

static void on_reply(void *context, const struct reply *reply) {
    struct setting_read *read = context;
    struct filled_reading filled;
    struct problem problem;
    struct text value = {0};
    if (observer_fill_reading(read->suspend->read, NULL, &read->scope, &filled, &problem) &&
        take_value(&filled.reading, reply, &value, &problem) &&
        fits_restore(read, text_string(&value), &problem))
        read->done(read->context, text_string(&value), NULL);
    else
        read->done(read->context, NULL, observer_keep(&filled.arena, problem.text));
    text_free(&value);
    arena_free(&filled.arena);
    free(read);
}

void observer_read_setting(struct observer *observer, uint32_t suspension, setting_fn *done,
                           void *context) {
    struct setting_read *read = memory_new(1, sizeof *read);
    *read =
        (struct setting_read){observer->around->caller, &observer->plan->suspend.items[suspension],
                              observer_scope(observer, NO_HOST, NO_CELL), done, context};
    read->caller->start(read->caller, &read->suspend->read->call, &read->scope, on_reply, read);
}
