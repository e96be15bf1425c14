/* Takes a look's readings of a cluster's member, and of a host's progress as it starts. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "live/reads/observer_look.h"
#include "model/secrets.h"

static struct test_result unknown(struct look *look, const char *key, const char *problem) {
    return (struct test_result){
        VERDICT_UNKNOWN,
        observer_keep(&look->arena, arena_format(&look->arena, "%s: %s", key, problem))};
}

static struct test_result judge(struct look *look, const char *key, const struct answer *answer) {
    enum verdict verdict = answer->reply->kind == REPLY_BAD ? VERDICT_FAIL : VERDICT_UNKNOWN;
    struct problem problem;
    if (answer->document)
        verdict = reading_judge(&answer->filled->reading, &answer->filled->bounds, answer->document,
                                &problem);
    if (verdict == VERDICT_PASS) return (struct test_result){VERDICT_PASS, NULL};
    const char *why = answer->document ? problem.text : answer->problem;
    return (struct test_result){verdict, unknown(look, key, why).problem};
}

/* Where the role is in the reply, an error in its place does not say that the host follows. */
static struct test_result judge_role(struct look *look, const struct answer *answer) {
    const struct filled_reading *filled = answer->filled;
    struct test_result result = judge(look, "cluster.leader", answer);
    if (!answer->document && reading_takes_value(&filled->reading, &filled->bounds))
        result.verdict = VERDICT_UNKNOWN;
    return result;
}

static void take_consent(struct member_look *member, struct test_result result) {
    if (!verdict_is_bad(member->consent.verdict)) member->consent = result;
}

struct name_list {
    struct arena *arena;
    struct name_table seen;
    const char **names;
    size_t count, capacity;
};

static void add_name(void *context, struct span span) {
    struct name_list *list = context;
    struct text blanked = {0};
    text_add_bytes(&blanked, span.bytes, span.length);
    secrets_blank_credentials(&blanked);
    const char *name = arena_text(list->arena, text_string(&blanked));
    text_free(&blanked);
    if (name_table_get(&list->seen, name, NULL)) return;
    name_table_put(&list->seen, name, 0);
    list->names = (const char **)memory_grow((void *)list->names, &list->capacity, list->count + 1,
                                             sizeof *list->names);
    list->names[list->count++] = name;
}

static struct test_result take_groups(struct look *look, const struct answer *answer) {
    if (!answer->document) return unknown(look, "cluster.groups", answer->problem);
    struct name_list list = {.arena = &look->arena};
    struct problem problem;
    const bool is_read =
        reading_names(&answer->filled->reading, answer->document, add_name, &list, &problem);
    if (is_read)
        look->result.member.groups =
            text_list_copy((struct text_list){list.names, list.count}, &look->arena);
    name_table_free(&list.seen);
    free((void *)list.names);
    return is_read ? (struct test_result){VERDICT_PASS, NULL}
                   : unknown(look, "cluster.groups", problem.text);
}

static struct test_result take_position(struct look *look, const struct answer *answer) {
    static const char key[] = "cluster.position";
    if (!answer->document) return unknown(look, key, answer->problem);
    struct problem problem;
    struct span value;
    if (!reading_text(&answer->filled->reading, answer->document, &value, &problem))
        return unknown(look, key, problem.text);
    const char *text = arena_bytes(&look->arena, value.bytes, value.length);
    char *end = NULL;
    const long double position = strtold(text, &end);
    if (end == text || end != text + value.length || !isfinite(position) || position < 0)
        return unknown(look, key,
                       arena_format(&look->arena, "'%s' is no position", excerpt_of(value).text));
    look->result.member.position = position;
    return (struct test_result){VERDICT_PASS, NULL};
}

static void take_progress(struct look *look, const struct answer *answer) {
    struct problem problem;
    struct span value;
    const bool is_read = answer->document &&
                         reading_text(&answer->filled->reading, answer->document, &value, &problem);
    look->result.progress.verdict = is_read ? VERDICT_PASS : VERDICT_UNKNOWN;
    if (is_read) look->result.progress.mark = hash_bytes(value.bytes, value.length);
}

void look_take_member(struct look *look, const struct step *step, const struct answer *answer) {
    struct member_look *member = &look->result.member;
    switch (step->kind) {
    case STEP_IN_SYNC: member->in_sync = judge(look, "cluster.in_sync", answer); break;
    case STEP_LEADER: member->leads = judge_role(look, answer); break;
    case STEP_GROUPS: member->has_groups = take_groups(look, answer); break;
    case STEP_CLUSTER_HEALTH:
        member->health = judge(look, "cluster.health", answer);
        take_consent(member, member->health);
        break;
    case STEP_MAY_STOP: take_consent(member, judge(look, "cluster.may_stop", answer)); break;
    case STEP_POSITION: member->has_position = take_position(look, answer); break;
    default: take_progress(look, answer); break;
    }
}
