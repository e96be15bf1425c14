#include "report/site_standing.h"

#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "journal/fields.h"
#include "model/names.h"
#include "report/closing.h"
#include "report/phrase.h"
#include "report/run_json.h"
#include "report/standing.h"

bool site_shows(const struct site_picture *picture, size_t fleet) {
    return picture->shown.count == 0 ||
           text_list_has(picture->shown, picture->log->fleets[fleet].name);
}

const struct progress *site_fleet_progress(const struct site_picture *picture, size_t index) {
    const struct progress *progress = picture->fleets[index];
    return progress && progress->header ? progress : NULL;
}

const char *site_state(const struct site_picture *picture) {
    if (picture->log->has_ended) return run_outcome_names[picture->log->outcome];
    if (!picture->is_live) return "crashed";
    return picture->log->is_paused ? "paused" : "running";
}

/* The site's journal says why a fleet has no controller, but a fleet may have been resumed alone
 * since. */
static bool goes_by_log(const struct site_picture *picture, size_t index) {
    const struct logged_fleet *fleet = &picture->log->fleets[index];
    const struct progress *progress = site_fleet_progress(picture, index);
    if (!progress) return true;
    if (fleet->stage == SITE_FLEET_WAITING) return picture->is_live;
    return fleet->stage == SITE_FLEET_ENDED && fleet->stage_ms + MS_PER_SECOND > progress->last_ms;
}

const char *site_fleet_state(const struct site_picture *picture, size_t index) {
    const struct logged_fleet *fleet = &picture->log->fleets[index];
    const struct progress *progress = site_fleet_progress(picture, index);
    if (!fleet->order.is_chosen) return "only read";
    if (!goes_by_log(picture, index)) {
        if (progress->has_ended) return run_outcome_names[progress->outcome];
        return !picture->is_live ? "crashed" : progress->paused_at_ms != 0 ? "paused" : "running";
    }
    if (fleet->stage != SITE_FLEET_ENDED) return picture->is_live ? "waiting" : "untouched";
    return fleet->run_id ? run_outcome_names[fleet->outcome] : "untouched";
}

int64_t site_last_ms(const struct site_picture *picture) {
    int64_t last_ms = picture->log->last_ms;
    for (size_t i = 0; i < picture->log->fleet_count && !picture->log->has_ended; i++)
        if (site_fleet_progress(picture, i)) last_ms = ms_max(last_ms, picture->fleets[i]->last_ms);
    return last_ms;
}

static int64_t elapsed_ms(const struct site_picture *picture, int64_t now_ms) {
    return ms_max(picture->is_live ? now_ms : 0, site_last_ms(picture)) -
           picture->log->first.time_ms;
}

void site_standing_add_ending(struct text *out, const struct progress *progress) {
    text_add_format(out, "%u done in %s, ", progress->in_state[HOST_DONE],
                    duration_text(progress_elapsed_ms(progress, 0)).text);
    standing_add_service(out, progress);
    const bool says_more = progress->outcome != RUN_DONE || progress->in_state[HOST_SKIPPED] > 0;
    if (says_more && progress->end_reason) text_add_format(out, ": %s", progress->end_reason);
}

void site_standing_add_news(struct text *out, const struct site_picture *picture, size_t index) {
    const struct logged_fleet *fleet = &picture->log->fleets[index];
    const struct progress *progress = site_fleet_progress(picture, index);
    if (goes_by_log(picture, index)) {
        if (fleet->stage == SITE_FLEET_WAITING)
            text_add(out, picture->is_live ? "for " : "it was waiting for ");
        if (fleet->reason) text_add(out, fleet->reason);
    } else if (progress->has_ended) {
        site_standing_add_ending(out, progress);
    } else {
        if (progress_total(progress) > 0)
            text_add_format(out, "%u/%u, ", progress_finished(progress), progress_total(progress));
        standing_add_service(out, progress);
        if (picture->is_live) text_add_format(out, "; waiting: %s", standing_wait(progress));
    }
}

void site_standing_add_fleet(struct text *out, const struct site_picture *picture, size_t index) {
    const struct site_log *log = picture->log;
    size_t name_width = 0, state_width = strlen("running");
    for (size_t i = 0; i < log->fleet_count; i++) {
        const size_t name = strlen(log->fleets[i].name),
                     state = strlen(site_fleet_state(picture, i));
        if (name > name_width) name_width = name;
        if (state > state_width) state_width = state;
    }
    text_add_format(out, "%-*s  %-*s  ", (int)name_width, log->fleets[index].name, (int)state_width,
                    site_fleet_state(picture, index));
    site_standing_add_news(out, picture, index);
    while (out->bytes[out->length - 1] == ' ') out->bytes[--out->length] = '\0';
}

static const char *tally_word(const struct logged_fleet *fleet) {
    if (!fleet->order.is_chosen) return NULL;
    if (!fleet->run_id) return "untouched";
    return fleet->stage == SITE_FLEET_ENDED ? run_outcome_names[fleet->outcome] : "unfinished";
}

void site_standing_add_tally(struct text *out, const struct site_log *log) {
    static const char *const words[] = {"failed",      "halted",     "aborted",
                                        "interrupted", "unfinished", "untouched"};
    size_t chosen = 0, done = 0;
    for (size_t i = 0; i < log->fleet_count; i++) {
        chosen += log->fleets[i].order.is_chosen;
        done += text_equal(tally_word(&log->fleets[i]), run_outcome_names[RUN_DONE]);
    }
    text_add_format(out, "%zu of %zu fleet%s done", done, chosen, plural(chosen));
    for (size_t word = 0; word < COUNT_OF(words); word++) {
        size_t count = 0;
        for (size_t i = 0; i < log->fleet_count; i++) {
            if (!text_equal(tally_word(&log->fleets[i]), words[word])) continue;
            if (count++ == 0) text_add_format(out, "; %s:", words[word]);
            text_add_format(out, "%s %s", count > 1 ? "," : "", log->fleets[i].name);
        }
    }
}

void site_standing_add_headline(struct text *out, const struct site_picture *picture,
                                int64_t now_ms) {
    const struct site_log *log = picture->log;
    const int64_t took_ms = elapsed_ms(picture, now_ms);
    text_add_format(out, "%s of the site %s (run %s): %s", run_mode_names[log->header.mode],
                    log->header.plan_name, log->header.run_id, site_state(picture));
    if (picture->is_live) {
        text_add_format(out, ", %s in", rough_duration_text(took_ms).text);
    } else {
        text_add_format(out, " after %s; %s", duration_text(took_ms).text,
                        log->end_reason && log->has_ended
                            ? log->end_reason
                            : "its controller is gone, and did not end the run");
    }
}

static void add_controller(struct text *out, const struct site_log *log,
                           const struct site_entry *entry) {
    const struct journal_header header = {.run_id = log->header.run_id,
                                          .plan_name = log->header.plan_name,
                                          .setup.mode = log->header.mode};
    phrase_controller(out, &header, &entry->controller, entry->event == SITE_STARTED);
}

void site_standing_add_entry(struct text *out, const struct site_log *log,
                             const struct site_entry *entry) {
    const char *reason = entry->reason ? entry->reason : "";
    switch (entry->event) {
    case SITE_STARTED:
    case SITE_RESUMED: add_controller(out, log, entry); break;
    case SITE_FLEET_WAITING: text_add_format(out, "waiting for %s", reason); break;
    case SITE_FLEET_ENDED:
        text_add_format(out, "%s: %s",
                        site_log_fleet(log, entry->fleet)->run_id
                            ? run_outcome_names[entry->outcome]
                            : "untouched",
                        reason);
        break;
    case SITE_ACT:
        if (entry->fleet) break;
        phrase_act(out, &entry->act);
        if (*reason) text_add_format(out, ": %s", reason);
        break;
    default: break;
    }
}

void site_standing_add_leftovers(struct text *out, const struct site_picture *picture) {
    struct text lines = {0};
    for (size_t i = 0; i < picture->log->fleet_count; i++) {
        const struct progress *progress = site_fleet_progress(picture, i);
        const struct logged_fleet *fleet = &picture->log->fleets[i];
        if (!progress || !site_shows(picture, i)) continue;
        text_clear(&lines);
        closing_add_leftovers(&lines, progress);
        if (progress->has_ended && progress->advice && picture->address) {
            struct text advice = {0};
            address_fill(&advice, picture->address, progress->advice);
            safe_line_add(&lines, "Next: %s", text_string(&advice));
            text_free(&advice);
        }
        char *rest = NULL;
        for (const char *line = lines.length > 0 ? strtok_r(lines.bytes, "\n", &rest) : NULL; line;
             line = strtok_r(NULL, "\n", &rest)) {
            escape_add(out, ESCAPE_TERMINAL, fleet->name);
            text_add_format(out, ": %s\n", line);
        }
    }
    text_free(&lines);
}

static void add_step(struct text *out, const struct run_address *address, const char *step) {
    struct text filled = {0};
    address_fill(&filled, address, step);
    safe_line_add(out, "%s", text_string(&filled));
    text_free(&filled);
}

static void add_next_steps(struct text *out, const struct site_picture *picture) {
    const struct site_log *log = picture->log;
    bool has_failures = false;
    for (size_t i = 0; i < log->fleet_count; i++)
        has_failures |=
            site_fleet_progress(picture, i) && picture->fleets[i]->in_state[HOST_FAILED] > 0;
    const bool is_open = log->has_ended ? run_outcome_is_unfinished(log->outcome)
                                        : !picture->is_live || log->is_paused;
    if (is_open) add_step(out, picture->address, "To continue:           relight resume PLAN");
    if (has_failures && !picture->is_live && !log->is_aborted)
        add_step(out, picture->address,
                 "To retry failed hosts: relight resume PLAN --retry-failed");
    if (is_open) add_step(out, picture->address, "To close the run:      relight abort PLAN");
}

void site_standing_add_all(struct text *out, const struct site_picture *picture, int64_t now_ms) {
    struct text line = {0};
    site_standing_add_headline(&line, picture, now_ms);
    safe_line_add(out, "%s", text_string(&line));
    for (size_t i = 0; i < picture->log->fleet_count; i++) {
        if (!site_shows(picture, i)) continue;
        text_clear(&line);
        site_standing_add_fleet(&line, picture, i);
        safe_line_add(out, "  %s", text_string(&line));
    }
    text_free(&line);
    site_standing_add_leftovers(out, picture);
    add_next_steps(out, picture);
}

static const char *const list_names[] = {"done", "failed", "skipped", "untouched",
                                         "out_of_service"};

/* With the fields of a run's summary, so that a script need not tell the two apart. */
static void add_fleet_without_run(struct text *out, const struct site_picture *picture,
                                  const struct logged_fleet *fleet, const char *state) {
    record_add_text(out, "plan", fleet->name);
    record_add_text(out, "state", state);
    if (fleet->order.is_chosen && !picture->is_live) {
        record_add_text(
            out, "outcome",
            run_outcome_names[fleet->stage == SITE_FLEET_ENDED ? fleet->outcome : RUN_INTERRUPTED]);
        record_add_text(out, "reason", fleet->reason ? fleet->reason : "");
    }
    for (enum host_group group = 0; group < COUNT_OF(list_names); group++)
        record_add_list(out, list_names[group],
                        group == GROUP_UNTOUCHED ? fleet->order.selected : (struct text_list){0});
}

static void add_fleet_json(struct text *out, const struct site_picture *picture, size_t index,
                           int64_t now_ms) {
    const struct logged_fleet *fleet = &picture->log->fleets[index];
    const struct progress *progress = site_fleet_progress(picture, index);
    const char *state = site_fleet_state(picture, index);
    escape_add_quoted(out, ESCAPE_JSON, fleet->name);
    text_add(out, ":{\"fleet\":");
    escape_add_quoted(out, ESCAPE_JSON, fleet->name);
    record_add_list(out, "needs", fleet->order.needs);
    if (progress) {
        run_json_add_identity(out, progress, state);
        run_json_add_standing(out, progress, picture->address, picture->is_live ? now_ms : 0);
    } else {
        add_fleet_without_run(out, picture, fleet, state);
    }
    if (fleet->stage == SITE_FLEET_WAITING && (!progress || progress->has_ended)) {
        record_add_text(out, "waiting_on", wait_kind_names[WAIT_SITE]);
        record_add_text(out, "waiting", fleet->reason);
    }
    text_add_char(out, '}');
}

static void add_list_of_all(struct text *out, const struct site_picture *picture,
                            enum host_group group) {
    struct arena arena = {0};
    struct text_list all = {0};
    for (size_t i = 0; i < picture->log->fleet_count; i++) {
        const struct progress *progress = site_fleet_progress(picture, i);
        if (!site_shows(picture, i) || (!progress && group != GROUP_UNTOUCHED)) continue;
        const struct text_list own = progress ? progress_list_group(progress, group)
                                              : picture->log->fleets[i].order.selected;
        all = text_list_join(&arena, all, own);
        if (progress) free((void *)own.items);
    }
    record_add_list(out, list_names[group], all);
    arena_free(&arena);
}

static void add_warnings(struct text *out, const struct site_picture *picture) {
    struct arena arena = {0};
    struct text_list all = {0};
    for (size_t i = 0; i < picture->log->fleet_count; i++) {
        const struct progress *progress = site_fleet_progress(picture, i);
        for (size_t at = 0; progress && at < progress->warning_count; at++) {
            const char *line = arena_format(&arena, "%s: %s", picture->log->fleets[i].name,
                                            progress->warnings[at]);
            all = text_list_join(&arena, all, (struct text_list){&line, 1});
        }
    }
    record_add_list(out, "warnings", all);
    arena_free(&arena);
}

void site_standing_add_json(struct text *out, const struct site_picture *picture, int64_t now_ms) {
    const struct site_log *log = picture->log;
    record_add_text(out, "run", log->header.run_id);
    record_add_text(out, "plan", log->header.plan_name);
    record_add_text(out, "mode", run_mode_names[log->header.mode]);
    record_add_text(out, "state", site_state(picture));
    record_add_text(out, "started", time_text(log->first.time_ms).text);
    record_add_text(out, "started_by", log->first.operator_name);
    record_add_text(out, "started_for", log->first.reason);
    record_add_text(out, "operator", log->controller.operator_name);
    if (log->has_ended) {
        record_add_text(out, "outcome", run_outcome_names[log->outcome]);
        record_add_text(out, "reason", log->end_reason);
    }
    record_add_real(out, "seconds", (double)elapsed_ms(picture, now_ms) / 1000);
    add_warnings(out, picture);
    for (enum host_group group = 0; group < COUNT_OF(list_names); group++)
        add_list_of_all(out, picture, group);
    text_add(out, ",\"fleets\":{");
    for (size_t i = 0; i < log->fleet_count; i++) {
        if (!log->fleets[i].order.is_chosen || !site_shows(picture, i)) continue;
        if (out->bytes[out->length - 1] != '{') text_add_char(out, ',');
        add_fleet_json(out, picture, i, now_ms);
    }
    text_add_char(out, '}');
}
