#include "report/presenter.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "journal/encode.h"
#include "journal/fields.h"
#include "model/names.h"
#include "report/run_json.h"
#include "report/standing.h"
#include "report/wrap.h"

enum {
    ROUTINE_HOSTS_MAX = 200, /* In a larger run, plain lines leave out hosts' ordinary steps. */
    PACE_GAP_MS = 5000,
    WAIT_GAP_MS = 30000,
    BUSY_HEARTBEAT_MS = 10000,
    IDLE_HEARTBEAT_MS = 60000,
};

struct presenter {
    struct presenter_options options;
    struct progress progress;
    struct journal_visitor fold;
    struct view view;
    bool is_in_past;
    bool is_finished;
    struct text out;
    struct text phrase;
    struct text last_frame;
    int64_t pace_shown_ms;
    int64_t slowdown_shown_ms;
    int64_t wait_shown_ms[WAIT_KIND_COUNT];
    int64_t heartbeat_ms;
    uint32_t finished_at_heartbeat;
};

struct presenter *presenter_new(const struct presenter_options *options) {
    struct presenter *presenter = memory_new(1, sizeof *presenter);
    presenter->options = *options;
    presenter->is_in_past = options->starts_in_past;
    presenter->fold = progress_visitor(&presenter->progress);
    return presenter;
}

static void flush(struct presenter *presenter) {
    const struct presenter_options *options = &presenter->options;
    struct text *out = &presenter->out;
    if (out->length == 0) return;
    options->write(options->write_context, out->bytes, out->length);
    text_clear(out);
}

struct screen presenter_screen(bool has_colour) {
    struct winsize size;
    bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col && size.ws_row;
    return (struct screen){is_known ? size.ws_col : 80, is_known ? size.ws_row : 24, has_colour};
}

static bool shows(const struct presenter *presenter, enum presenter_form form) {
    return presenter->options.form == form && !presenter->is_in_past;
}

static void begin_json(struct presenter *presenter, int64_t time_ms, const char *event) {
    const struct journal_header *header = presenter->progress.header;
    record_begin(&presenter->out, time_ms, event);
    if (header) record_add_text(&presenter->out, "run", header->run_id);
    record_add_text(&presenter->out, "fleet", presenter->options.fleet);
}

static void end_json(struct presenter *presenter) {
    record_end(&presenter->out);
    flush(presenter);
}

/* Sends the journal's own line, with the run's id added and its advice ready to type. */
static void send_record(struct presenter *presenter, struct fact fact) {
    const struct journal_header *header = presenter->progress.header;
    if (fact.kind == FACT_ENDED && fact.ended.advice) {
        address_fill(&presenter->phrase, &presenter->options.address, fact.ended.advice);
        fact.ended.advice = text_string(&presenter->phrase);
    }
    journal_encode_fact(&presenter->out, header->setup.fleet, &fact);
    text_clear(&presenter->phrase);
    presenter->out.length -= sizeof "}\n" - 1;
    record_add_text(&presenter->out, "run", header->run_id);
    record_add_text(&presenter->out, "fleet", presenter->options.fleet);
    end_json(presenter);
}

/* Shows presenter->phrase and clears it. The view keeps the past's last events too. */
static void show_phrase(struct presenter *presenter, int64_t time_ms, enum weight weight) {
    const struct presenter_options *options = &presenter->options;
    if (options->fleet) {
        char *own = text_take(&presenter->phrase);
        text_add_format(&presenter->phrase, "%s: %s", options->fleet, own);
        free(own);
    }
    const char *phrase = text_string(&presenter->phrase);
    if (options->form == PRESENT_VIEW) {
        view_add_event(options->shared_view ? options->shared_view : &presenter->view, time_ms,
                       weight, phrase);
    } else if (shows(presenter, PRESENT_LINES)) {
        safe_line_add(&presenter->out, "%s %s", time_text(time_ms).text, phrase);
        flush(presenter);
    }
    text_clear(&presenter->phrase);
}

static void show_controller(struct presenter *presenter,
                            const struct journal_controller *controller, bool is_first) {
    const struct journal_header *header = presenter->progress.header;
    struct text *out = &presenter->out;
    presenter->heartbeat_ms = controller->time_ms;
    if (!shows(presenter, PRESENT_JSON)) {
        phrase_controller(&presenter->phrase, header, controller, is_first);
        show_phrase(presenter, controller->time_ms, WEIGHT_EVENT);
        return;
    }
    begin_json(presenter, controller->time_ms, is_first ? "run_started" : "run_resumed");
    record_add_text(out, "plan", header->plan_name);
    record_add_text(out, "mode", run_mode_names[header->setup.mode]);
    record_add_real(out, "selected", presenter->progress.selected);
    record_add_text(out, "operator", controller->operator_name);
    record_add_text(out, "reason", controller->reason);
    record_add_text(out, "plan_digest", controller->plan_digest);
    end_json(presenter);
}

static void on_started(void *context, const struct journal_header *header) {
    struct presenter *presenter = context;
    presenter->fold.started(presenter->fold.context, header);
    show_controller(presenter, &header->controller, true);
}

static void on_resumed(void *context, const struct journal_controller *controller) {
    struct presenter *presenter = context;
    presenter->fold.resumed(presenter->fold.context, controller);
    show_controller(presenter, controller, false);
}

static void on_forecast(void *context, const struct journal_forecast *forecast) {
    struct presenter *presenter = context;
    presenter->fold.forecast(presenter->fold.context, forecast);
    if (!shows(presenter, PRESENT_JSON)) {
        phrase_forecast(&presenter->phrase, forecast);
        show_phrase(presenter, forecast->time_ms, WEIGHT_EVENT);
        return;
    }
    begin_json(presenter, forecast->time_ms, "forecast");
    text_add_format(&presenter->out, ",\"seconds\":{\"p50\":%.3f,\"p95\":%.3f}",
                    (double)forecast->p50_ms / 1000, (double)forecast->p95_ms / 1000);
    record_add_text(&presenter->out, "basis", forecast->basis);
    end_json(presenter);
}

static bool is_due(int64_t *shown_ms, int64_t now_ms, int64_t gap_ms) {
    if (*shown_ms != 0 && now_ms - *shown_ms < gap_ms) return false;
    *shown_ms = now_ms;
    return true;
}

static bool is_worth_showing(struct presenter *presenter, const struct fact *fact) {
    if (fact->kind == FACT_ENDED && !presenter->is_in_past) return false;
    if (fact_goes_without_saying(presenter->progress.header, fact)) return false;
    switch (fact_weight(fact)) {
    case WEIGHT_NONE: return false;
    case WEIGHT_ROUTINE:
        return presenter->options.form == PRESENT_VIEW ||
               progress_total(&presenter->progress) <= ROUTINE_HOSTS_MAX;
    case WEIGHT_PACE: return is_due(&presenter->pace_shown_ms, fact->time_ms, PACE_GAP_MS);
    case WEIGHT_SLOWDOWN: return is_due(&presenter->slowdown_shown_ms, fact->time_ms, PACE_GAP_MS);
    default: return true;
    }
}

static void on_fact(void *context, const struct fact *fact) {
    struct presenter *presenter = context;
    const struct journal_header *header = presenter->progress.header;
    presenter->fold.fact(presenter->fold.context, fact);
    if (presenter->is_in_past && presenter->options.form != PRESENT_VIEW) return;
    if (presenter->options.form == PRESENT_JSON) {
        send_record(presenter, *fact);
    } else if (is_worth_showing(presenter, fact)) {
        phrase_fact(&presenter->phrase, header, fact);
        show_phrase(presenter, fact->time_ms, fact_weight(fact));
    } else if (fact->kind == FACT_WAITING && fact->waiting != WAIT_NOTHING &&
               shows(presenter, PRESENT_LINES) &&
               is_due(&presenter->wait_shown_ms[fact->waiting], fact->time_ms, WAIT_GAP_MS)) {
        text_add_format(&presenter->phrase, "waiting: %s", standing_wait(&presenter->progress));
        show_phrase(presenter, fact->time_ms, WEIGHT_EVENT);
    }
}

struct journal_visitor presenter_visitor(struct presenter *presenter) {
    return (struct journal_visitor){presenter, on_started, on_resumed, on_forecast, on_fact};
}

void presenter_catch_up(struct presenter *presenter) { presenter->is_in_past = false; }

static void beat(struct presenter *presenter, int64_t now_ms) {
    uint32_t finished = progress_finished(&presenter->progress);
    bool has_moved = finished != presenter->finished_at_heartbeat;
    if (!is_due(&presenter->heartbeat_ms, now_ms,
                has_moved ? BUSY_HEARTBEAT_MS : IDLE_HEARTBEAT_MS)) {
        return;
    }
    presenter->finished_at_heartbeat = finished;
    standing_add_brief(&presenter->phrase, &presenter->progress);
    text_add(&presenter->phrase, "; ");
    standing_add_time_left(&presenter->phrase, &presenter->progress, now_ms);
    text_add_format(&presenter->phrase, "; waiting: %s", standing_wait(&presenter->progress));
    show_phrase(presenter, now_ms, WEIGHT_EVENT);
}

static void redraw(struct presenter *presenter, int64_t now_ms) {
    struct text *out = &presenter->out;
    view_draw(&presenter->view, out, &presenter->progress,
              presenter_screen(presenter->options.has_colour), now_ms);
    if (text_equal(text_string(out), text_string(&presenter->last_frame))) {
        text_clear(out);
        return;
    }
    text_clear(&presenter->last_frame);
    text_add(&presenter->last_frame, text_string(out));
    flush(presenter);
}

void presenter_tick(struct presenter *presenter, int64_t now_ms) {
    if (!presenter->progress.header || presenter->progress.has_ended) return;
    if (shows(presenter, PRESENT_LINES)) beat(presenter, now_ms);
    if (shows(presenter, PRESENT_VIEW) && !presenter->options.shared_view)
        redraw(presenter, now_ms);
}

static void erase(struct presenter *presenter) {
    view_erase(&presenter->view, &presenter->out, presenter_screen(presenter->options.has_colour));
    text_clear(&presenter->last_frame);
}

/* For what stays on the screen when the view is gone. Plain lines are never wrapped. */
static void flush_in_place_of_view(struct presenter *presenter) {
    char *lines = text_take(&presenter->out);
    bool is_view = presenter->options.form == PRESENT_VIEW;
    erase(presenter);
    wrap_add(&presenter->out, lines, is_view ? wrap_columns(STDOUT_FILENO) : 0);
    free(lines);
    flush(presenter);
}

void presenter_say(struct presenter *presenter, int64_t now_ms, const char *message) {
    if (presenter->options.form == PRESENT_JSON) {
        if (presenter->is_finished) return;
        begin_json(presenter, now_ms, "message");
        record_add_text(&presenter->out, "reason", message);
        end_json(presenter);
        return;
    }
    if (presenter->options.fleet) {
        text_add(&presenter->phrase, message);
        show_phrase(presenter, now_ms, WEIGHT_EVENT);
        return;
    }
    bool is_view = presenter->options.form == PRESENT_VIEW;
    safe_line_add(&presenter->out, "%s %s", (is_view ? clock_text(now_ms) : time_text(now_ms)).text,
                  message);
    flush_in_place_of_view(presenter);
}

/* Plain lines each carry the time. In the view, the first line stands out. */
static void add_closing_lines(struct presenter *presenter, int64_t now_ms) {
    const struct progress *progress = &presenter->progress;
    const char *style = progress->outcome == RUN_DONE ? "\033[1;32m" : "\033[1;31m";
    bool is_view = presenter->options.form == PRESENT_VIEW;
    char *rest = NULL;
    closing_add_message(&presenter->phrase, progress, &presenter->options.address);
    for (char *line = strtok_r(presenter->phrase.bytes, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        if (!is_view) text_add_format(&presenter->out, "%s ", time_text(now_ms).text);
        bool is_styled =
            is_view && presenter->options.has_colour && line == presenter->phrase.bytes;
        text_add_format(&presenter->out, "%s%s%s\n", is_styled ? style : "", line,
                        is_styled ? "\033[0m" : "");
    }
    text_clear(&presenter->phrase);
}

void presenter_conclude(struct presenter *presenter, int64_t now_ms, enum run_outcome outcome,
                        const char *reason) {
    if (!presenter->progress.header || presenter->progress.has_ended) return;
    struct fact end = {FACT_ENDED, now_ms, NO_HOST, NO_CELL, reason, .ended = {outcome, NULL}};
    presenter->fold.fact(presenter->fold.context, &end);
}

void presenter_finish(struct presenter *presenter, int64_t now_ms, enum run_outcome outcome,
                      const char *reason) {
    if (!presenter->progress.header || presenter->is_finished) return;
    presenter->is_finished = true;
    presenter_conclude(presenter, now_ms, outcome, reason);
    if (presenter->options.form == PRESENT_JSON) {
        begin_json(presenter, now_ms, "summary");
        run_json_add_result(&presenter->out, &presenter->progress, &presenter->options.address,
                            now_ms);
        run_json_add_hosts(&presenter->out, &presenter->progress);
        end_json(presenter);
        return;
    }
    add_closing_lines(presenter, now_ms);
    flush_in_place_of_view(presenter);
}

const struct progress *presenter_progress(const struct presenter *presenter) {
    return &presenter->progress;
}

const struct run_address *presenter_address(const struct presenter *presenter) {
    return &presenter->options.address;
}

void presenter_free(struct presenter *presenter) {
    if (!presenter) return;
    progress_free(&presenter->progress);
    text_free(&presenter->out);
    text_free(&presenter->phrase);
    text_free(&presenter->last_frame);
    free(presenter);
}
