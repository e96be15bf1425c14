#include "live/past_run.h"

#include <stdlib.h>

#include "live/control/tuning.h"

static struct text_list copy_list(struct arena *arena, struct text_list list) {
    const char **items = (const char **)arena_new(arena, list.count, sizeof *items);
    for (size_t i = 0; i < list.count; i++) items[i] = arena_text(arena, list.items[i]);
    return (struct text_list){items, list.count};
}

static void on_started(void *context, const struct journal_header *header) {
    struct past_run *past = context;
    past->header = header;
    past->controller = header->controller;
    past->controller.finish_by_ms = header->setup.finish_by_ms;
    past->controller.adopts = header->setup.adopts;
    past->last_ms = header->controller.time_ms;
    past->ending.is_unfinished = true;
    if (past->custody) custody_follow_setup(past->custody, &header->setup);
}

static void end_tunes(struct past_run *past, struct text_list overrides) {
    size_t kept = 0;
    for (size_t i = 0; i < past->tune_count; i++) {
        bool is_superseded = false;
        for (size_t j = 0; j < overrides.count; j++) {
            is_superseded = is_superseded || tuning_keys_match(past->tunes[i], overrides.items[j]);
        }
        if (!is_superseded) past->tunes[kept++] = past->tunes[i];
    }
    past->tune_count = kept;
}

static void on_resumed(void *context, const struct journal_controller *controller) {
    struct past_run *past = context;
    struct arena *arena = &past->arena;
    /* A controller lists the overrides that it inherited, and then its own. */
    size_t inherited = past->controller.overrides.count;
    if (controller->overrides.count > inherited) {
        end_tunes(past, (struct text_list){controller->overrides.items + inherited,
                                           controller->overrides.count - inherited});
    }
    past->controller = (struct journal_controller){
        .time_ms = controller->time_ms,
        .operator_name = arena_text(arena, controller->operator_name),
        .machine = arena_text(arena, controller->machine),
        .plan_digest = arena_text(arena, controller->plan_digest),
        .plan_lines = copy_list(arena, controller->plan_lines),
        .overrides = copy_list(arena, controller->overrides),
        .finish_by_ms = controller->finish_by_ms,
        .adopts = controller->adopts,
    };
    past->last_ms = ms_max(past->last_ms, controller->time_ms);
    past->ending = (struct run_ending){.is_unfinished = true};
}

static void on_fact(void *context, const struct fact *fact) {
    struct past_run *past = context;
    past->last_ms = ms_max(past->last_ms, fact->time_ms);
    if (past->custody) custody_follow_fact(past->custody, past->header->setup.fleet, fact);
    if (fact->kind == FACT_ENDED) {
        enum run_outcome outcome = fact->ended.outcome;
        past->ending = (struct run_ending){true, outcome, run_outcome_is_unfinished(outcome)};
    } else if (fact->kind == FACT_ACT && fact->act.kind == ACT_TUNE && fact->act.subject) {
        past->tunes = (const char **)memory_grow((void *)past->tunes, &past->tune_capacity,
                                                 past->tune_count + 1, sizeof *past->tunes);
        past->tunes[past->tune_count++] = arena_text(&past->arena, fact->act.subject);
    }
}

int past_run_read(struct past_run *past, const char *path, const struct text *bytes,
                  enum journal_rigour rigour, struct error *err) {
    struct journal_visitor visitor = {
        .context = past, .started = on_started, .resumed = on_resumed, .fact = on_fact};
    past->reader = journal_reader_new(path, visitor, rigour);
    if (!bytes) return journal_read(past->reader, err);
    return journal_read_bytes(past->reader, text_string(bytes), bytes->length, err);
}

struct text_list past_run_override(struct past_run *past, struct text_list own) {
    const struct text_list inherited = past->controller.overrides;
    const char **items =
        (const char **)arena_new(&past->arena, inherited.count + own.count, sizeof *items);
    size_t count = 0;
    for (; count < inherited.count; count++) items[count] = inherited.items[count];
    /* A command line that is typed again, as relight's own advice is, brings nothing new. */
    for (size_t i = 0; i < own.count; i++) {
        const char *latest = NULL;
        for (size_t j = 0; j < count; j++) {
            if (tuning_keys_match(items[j], own.items[i])) latest = items[j];
        }
        if (!text_equal(latest, own.items[i])) items[count++] = own.items[i];
    }
    end_tunes(past, (struct text_list){items + inherited.count, count - inherited.count});
    return (struct text_list){items, count};
}

void past_run_free(struct past_run *past) {
    journal_reader_free(past->reader);
    free((void *)past->tunes);
    arena_free(&past->arena);
    *past = (struct past_run){0};
}
