#include "report/run_json.h"

#include <math.h>
#include <stdlib.h>

#include "base/escape.h"
#include "journal/fields.h"
#include "model/names.h"
#include "report/groups.h"
#include "report/standing.h"

void json_item_begin(struct text *out, const char *name, const char *value) {
    text_add_format(out, "%s{\"%s\":", out->bytes[out->length - 1] == '[' ? "" : ",", name);
    escape_add_quoted(out, ESCAPE_JSON, value);
}

void run_json_add_identity(struct text *out, const struct progress *progress, const char *state) {
    const struct journal_header *header = progress->header;
    record_add_text(out, "run", header->run_id);
    record_add_text(out, "plan", header->plan_name);
    record_add_text(out, "mode", run_mode_names[header->setup.mode]);
    record_add_text(out, "state", state);
    record_add_text(out, "started", time_text(header->controller.time_ms).text);
    record_add_text(out, "started_by", header->controller.operator_name);
    record_add_text(out, "started_for", header->controller.reason);
    record_add_text(out, "operator", progress->operator_name);
    record_add_text(out, "last_record", time_text(progress->last_ms).text);
    text_add_format(out, ",\"counts\":{\"selected\":%u,\"to_do\":%u", progress->selected,
                    progress->to_do);
    for (int state_index = 0; state_index < HOST_STATE_COUNT; state_index++) {
        record_add_real(out, host_state_names[state_index], progress->in_state[state_index]);
    }
    text_add_char(out, '}');
}

static void add_cells(struct text *out, const struct progress *progress) {
    const struct fleet *fleet = progress->header->setup.fleet;
    text_add(out, ",\"cells\":[");
    for (cell_id id = 0; id < fleet->cell_count; id++) {
        const struct cell_progress *cell = &progress->cells[id];
        json_item_begin(out, "cell", fleet->cells[id].name);
        record_add_real(out, "hosts", fleet->cells[id].size);
        record_add_real(out, "floor", cell->sample.floor);
        record_add_real(out, "serving", cell->has_sample ? (double)cell->sample.serving : NAN);
        record_add_real(out, "lowest_serving",
                        cell->has_sample ? (double)cell->lowest_serving : NAN);
        record_add_real(out, "rate", cell->sample.rate);
        record_add_real(out, "share_percent", cell->share_percent);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

static void add_low_shares(struct text *out, const struct progress *progress) {
    const struct fleet *fleet = progress->header->setup.fleet;
    const char *separator = "";
    text_add(out, ",\"low_shares\":{");
    for (cell_id cell = 0; cell < fleet->cell_count; cell++) {
        if (progress->cells[cell].share_percent == 100) continue;
        text_add(out, separator);
        escape_add_quoted(out, ESCAPE_JSON, fleet->cells[cell].name);
        text_add_format(out, ":%u", progress->cells[cell].share_percent);
        separator = ",";
    }
    text_add_char(out, '}');
}

static void add_suspended(struct text *out, const struct progress *progress) {
    text_add(out, ",\"suspended\":[");
    for (size_t i = 0; i < progress->suspended_count; i++) {
        json_item_begin(out, "name", progress->suspended[i].name);
        record_add_text(out, "value", progress->suspended[i].value);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

static void add_cluster(struct text *out, const struct progress *progress) {
    struct arena arena = {0};
    const struct cluster_view view = groups_of_run(progress, &arena);
    const char **names = (const char **)arena_new(&arena, progress->restart_count, sizeof *names);
    for (uint32_t index = 0; index < progress->restart_count; index++)
        names[index] = view.fleet->hosts[progress->restart_order[index]].name;
    record_add_list(out, "order", (struct text_list){names, progress->restart_count});
    text_add(out, ",\"groups\":");
    groups_add_json(out, &view, NULL);
    arena_free(&arena);
}

void run_json_add_result(struct text *out, const struct progress *progress,
                         const struct run_address *address, int64_t now_ms) {
    if (progress->has_ended) {
        record_add_text(out, "outcome", run_outcome_names[progress->outcome]);
        record_add_text(out, "reason", progress->end_reason ? progress->end_reason : "");
        struct text advice = {0};
        if (progress->advice) address_fill(&advice, address, progress->advice);
        record_add_text(out, "advice", advice.bytes);
        text_free(&advice);
    }
    record_add_real(out, "seconds", (double)progress_elapsed_ms(progress, now_ms) / 1000);
    record_add_real(out, "re_ejections", progress->re_ejections);
    record_add_list(
        out, "warnings",
        (struct text_list){(const char *const *)progress->warnings, progress->warning_count});
    double error_percent = progress_forecast_error_percent(progress);
    if (!isnan(error_percent)) {
        record_add_real(out, "forecast_seconds", (double)progress->forecast_p50_ms / 1000);
        record_add_real(out, "forecast_error_percent", error_percent);
    }
}

void run_json_add_hosts(struct text *out, const struct progress *progress) {
    static const char *const group_names[GROUP_COUNT] = {
        "done", "failed",  "skipped", "untouched", "out_of_service",
        "held", "foreign", "retired", "in_flight",
    };
    for (int group = 0; group < GROUP_COUNT; group++) {
        struct text_list names = progress_list_group(progress, (enum host_group)group);
        record_add_list(out, group_names[group], names);
        free((void *)names.items);
    }
    add_low_shares(out, progress);
    if (progress->members) add_cluster(out, progress);
    add_suspended(out, progress);
}

void run_json_add_standing(struct text *out, const struct progress *progress,
                           const struct run_address *address, int64_t now_ms) {
    struct standing standing = standing_of(progress);
    record_add_real(out, "serving", standing.has_sample ? (double)standing.serving : NAN);
    record_add_real(out, "floor", standing.floor);
    add_cells(out, progress);
    if (!progress->has_ended) {
        int64_t left_ms = progress_left_ms(progress, now_ms);
        record_add_text(out, "waiting_on", wait_kind_names[progress->waiting]);
        record_add_text(out, "waiting", standing_wait(progress));
        record_add_real(out, "seconds_left", left_ms < 0 ? NAN : (double)left_ms / 1000);
    }
    run_json_add_result(out, progress, address, now_ms);
    run_json_add_hosts(out, progress);
}
