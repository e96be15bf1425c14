#include "live/driver/notifiers.h"

#include <stdlib.h>

#include "live/driver/metrics_file.h"
#include "live/loop.h"
#include "model/names.h"
#include "report/phrase.h"
#include "report/standing.h"

enum {
    FAILURES_TOLD_MAX = 10, /* The closing news counts the rest. */
    NEWS_BYTES_MAX = 3500,  /* Slack splits a longer message. */
    HURRIED_PATIENCE_MS = 300,
    CLOSING_POLL_MS = 10,
};

struct notifier {
    const struct notifier_ops *ops;
    void *self;
};

struct notifiers {
    struct presenter *presenter;
    const struct progress *progress;
    struct notifier_run run;
    struct notifier *notifiers;
    size_t notifier_count;
    struct metrics_file *metrics; /* May be NULL. */
    struct text words;
    int64_t now_ms;
    uint32_t failures_told;
    bool was_paused;
    bool is_finished;
};

static void warn(void *context, const char *problem) {
    struct notifiers *notifiers = context;
    if (notifiers->is_finished) return;
    struct text message = {0};
    text_add_format(&message, "warning: %s", problem);
    presenter_say(notifiers->presenter, notifiers->now_ms, text_string(&message));
    text_free(&message);
}

/* Sends notifiers->words and clears them. fact may be NULL. */
static void tell(struct notifiers *notifiers, enum news_kind kind, const struct fact *fact) {
    const struct progress *progress = notifiers->progress;
    const struct fleet *fleet = progress->header->setup.fleet;
    char text[NEWS_BYTES_MAX];
    text_format(text, sizeof text, "[relight %s] %s", progress->header->plan_name,
                text_string(&notifiers->words));
    text_clear(&notifiers->words);
    struct news news = {
        .kind = kind,
        .time_ms = notifiers->now_ms,
        .text = text,
        .outcome = progress->has_ended ? run_outcome_names[progress->outcome] : "",
        .host = fact && fact->host != NO_HOST ? fleet->hosts[fact->host].name : "",
        .cell = fact && fact->cell != NO_CELL ? fleet->cells[fact->cell].name : "",
    };
    for (size_t index = 0; index < notifiers->notifier_count; index++) {
        const struct notifier *notifier = &notifiers->notifiers[index];
        if (notifier->ops->tell) notifier->ops->tell(notifier->self, &news);
    }
}

static void cover(struct notifiers *notifiers, host_id host, enum host_state state) {
    enum cover wanted = host_state_is_in_flight(state) ? COVER_IN_FLIGHT
                        : state == HOST_DONE           ? COVER_AFTERMATH
                                                       : COVER_NONE;
    for (size_t index = 0; index < notifiers->notifier_count; index++) {
        const struct notifier *notifier = &notifiers->notifiers[index];
        if (notifier->ops->cover) notifier->ops->cover(notifier->self, host, wanted);
    }
}

static void tick_notifiers(struct notifiers *notifiers, int64_t now_ms, bool is_closing) {
    notifiers->now_ms = now_ms;
    for (size_t index = 0; index < notifiers->notifier_count; index++) {
        notifiers->notifiers[index].ops->tick(notifiers->notifiers[index].self, now_ms, is_closing);
    }
}

static void tick_all(struct notifiers *notifiers, int64_t now_ms, bool is_closing) {
    tick_notifiers(notifiers, now_ms, is_closing);
    if (notifiers->metrics) metrics_file_tick(notifiers->metrics, now_ms);
}

void notifiers_tick(struct notifiers *notifiers, int64_t now_ms) {
    tick_all(notifiers, now_ms, false);
}

static void tell_of_controller(struct notifiers *notifiers,
                               const struct journal_controller *controller) {
    const struct progress *progress = notifiers->progress;
    bool is_resumed = notifiers->run.is_resumed;
    phrase_controller(&notifiers->words, progress->header, controller, !is_resumed);
    text_add_format(&notifiers->words, "; %u host%s selected", progress->selected,
                    plural(progress->selected));
    tell(notifiers, is_resumed ? NEWS_RESUMED : NEWS_STARTED, NULL);
}

struct notifiers *notifiers_open(const struct plan *plan, const struct adapter_context *around,
                                 struct presenter *presenter,
                                 const struct journal_controller *controller, bool is_to_abort) {
    struct notifiers *notifiers = memory_new(1, sizeof *notifiers);
    const struct progress *progress = presenter_progress(presenter);
    bool is_resumed = progress->resumes > 0;
    notifiers->presenter = presenter;
    notifiers->progress = progress;
    notifiers->now_ms = controller->time_ms;
    notifiers->run =
        (struct notifier_run){around, progress->header->run_id, is_resumed, warn, notifiers};
    notifiers->notifiers = memory_new(plan->notifiers.count + 1, sizeof *notifiers->notifiers);
    for (size_t index = 0; index < plan->notifiers.count; index++) {
        const struct adapter_use *use = &plan->notifiers.items[index];
        const struct notifier_ops *ops = use->adapter->ops;
        notifiers->notifiers[notifiers->notifier_count++] =
            (struct notifier){ops, ops->open(use->config, &notifiers->run)};
    }
    if (plan->metrics)
        notifiers->metrics = metrics_file_open(plan->metrics, &notifiers->run, progress);
    for (host_id host = 0; host < progress->host_count; host++) {
        enum host_state state = progress->hosts[host].state;
        if (host_state_is_in_flight(state)) cover(notifiers, host, state);
    }
    if (!is_to_abort) tell_of_controller(notifiers, controller);
    notifiers_tick(notifiers, controller->time_ms);
    return notifiers;
}

/* NEWS_KIND_COUNT when the fact is no news. */
static enum news_kind news_in(struct notifiers *notifiers, const struct fact *fact) {
    bool is_paused = notifiers->progress->paused_at_ms != 0;
    if (is_paused != notifiers->was_paused && fact->kind != FACT_ENDED) {
        notifiers->was_paused = is_paused;
        return is_paused ? NEWS_PAUSED : NEWS_RESUMED;
    }
    if (fact->kind == FACT_ACT && fact->act.kind == ACT_NOTE) return NEWS_NOTE;
    if (fact->kind == FACT_CELL_ENDED && notifiers->progress->header->setup.fleet->cell_count > 1) {
        return NEWS_CELL_DONE;
    }
    bool has_failed = fact->kind == FACT_TRANSITION && fact->transition.to == HOST_FAILED;
    return has_failed && ++notifiers->failures_told <= FAILURES_TOLD_MAX ? NEWS_HOST_FAILED
                                                                         : NEWS_KIND_COUNT;
}

void notifiers_take(struct notifiers *notifiers, const struct fact *fact) {
    notifiers->now_ms = ms_max(notifiers->now_ms, fact->time_ms);
    if (fact->kind == FACT_TRANSITION) {
        cover(notifiers, fact->host, fact->transition.to);
    }
    enum news_kind kind = news_in(notifiers, fact);
    if (kind == NEWS_KIND_COUNT) return;
    phrase_fact(&notifiers->words, notifiers->progress->header, fact);
    if (fact->kind == FACT_WAITING) text_add(&notifiers->words, standing_wait(notifiers->progress));
    text_add(&notifiers->words, "\n");
    standing_add_count(&notifiers->words, notifiers->progress);
    text_add(&notifiers->words, "; ");
    standing_add_service(&notifiers->words, notifiers->progress);
    tell(notifiers, kind, fact);
}

static bool is_writing_metrics(const struct notifiers *notifiers) {
    return notifiers->metrics && metrics_file_is_busy(notifiers->metrics);
}

static bool is_busy(const struct notifiers *notifiers) {
    for (size_t index = 0; index < notifiers->notifier_count; index++) {
        if (notifiers->notifiers[index].ops->is_busy(notifiers->notifiers[index].self)) return true;
    }
    return is_writing_metrics(notifiers);
}

void notifiers_finish(struct notifiers *notifiers, int64_t now_ms, bool is_hurried) {
    uv_loop_t *loop = notifiers->run.around->loop;
    enum run_outcome outcome = notifiers->progress->outcome;
    notifiers->now_ms = now_ms;
    closing_add_message(&notifiers->words, notifiers->progress,
                        presenter_address(notifiers->presenter));
    tell(notifiers, run_outcome_is_unfinished(outcome) ? NEWS_HALTED : NEWS_ENDED, NULL);
    tick_all(notifiers, now_ms, true);
    uv_update_time(loop);
    uint64_t began_ms = uv_now(loop);
    uint64_t deadline_ms = began_ms + (is_hurried ? HURRIED_PATIENCE_MS : NOTIFIER_PATIENCE_MS);
    while (is_busy(notifiers) && uv_now(loop) < deadline_ms) {
        loop_run_for(loop, CLOSING_POLL_MS);
        tick_notifiers(notifiers, now_ms + (int64_t)(uv_now(loop) - began_ms), true);
    }
    if (is_busy(notifiers))
        warn(notifiers, "not waiting any longer for notifications to be delivered");
    notifiers->is_finished = true;
}

void notifiers_free(struct notifiers *notifiers) {
    if (!notifiers) return;
    notifiers->is_finished = true;
    while (is_writing_metrics(notifiers))
        loop_run_for(notifiers->run.around->loop, CLOSING_POLL_MS);
    if (notifiers->metrics) metrics_file_close(notifiers->metrics);
    for (size_t index = 0; index < notifiers->notifier_count; index++) {
        notifiers->notifiers[index].ops->close(notifiers->notifiers[index].self);
    }
    free(notifiers->notifiers);
    text_free(&notifiers->words);
    free(notifiers);
}
