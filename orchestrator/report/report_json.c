#include <math.h>

#include "journal/fields.h"
#include "model/names.h"
#include "report/report.h"
#include "report/run_json.h"

static void add_time(struct text *out, const char *name, int64_t time_ms) {
    if (time_ms != 0) record_add_text(out, name, time_text(time_ms).text);
}

static void add_timeline(struct text *out, const struct history *history) {
    text_add(out, ",\"timeline\":[");
    for (size_t index = 0; index < history->moment_count; index++) {
        const struct moment *moment = &history->moments[index];
        json_item_begin(out, "time", time_text(moment->time_ms).text);
        record_add_text(out, "kind", moment_kind_names[moment->kind]);
        record_add_text(out, "text", moment->text);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

static void add_hosts(struct text *out, const struct history *history) {
    const struct run_setup *setup = &history->progress.header->setup;
    text_add(out, ",\"hosts\":[");
    for (host_id id = 0; id < setup->fleet->host_count; id++) {
        const struct host_progress *now = &history->progress.hosts[id];
        const struct host_history *host = &history->hosts[id];
        if (!setup->hosts[id].is_selected) continue;
        json_item_begin(out, "host", setup->fleet->hosts[id].name);
        record_add_text(out, "cell", setup->fleet->cells[setup->fleet->hosts[id].cell].name);
        record_add_text(out, "state", host_state_names[now->state]);
        add_time(out, "began", host->began_ms);
        add_time(out, "restarted", host->restarted_ms);
        add_time(out, "warm", host->warm_ms);
        add_time(out, "ended", host->ended_ms);
        record_add_real(out, "re_ejections", host->re_ejections);
        record_add_text(out, "evidence", host->evidence);
        record_add_text(out, "reason", now->problem);
        record_add_text(out, "host_failed_output", host->hook_output);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

static void add_points(struct text *out, const struct series *series) {
    const char *separator = "";
    for (uint32_t index = 0; index < series->count; index++) {
        const struct slice *slice = &series->slices[index];
        if (!slice->is_set) continue;
        text_add_format(out, "%s{\"second\":%.3f", separator,
                        (double)(index * series_slice_ms(series)) / 1000);
        record_add_real(out, "low", slice->low);
        record_add_real(out, "high", slice->high);
        record_add_real(out, "last", slice->last);
        text_add_char(out, '}');
        separator = ",";
    }
}

static void add_measures(struct text *out, const struct history *history) {
    text_add(out, ",\"series\":{");
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        const struct series *series = &history->measures[measure];
        text_add_format(out, "%s\"%s\":[", measure > 0 ? "," : "", measure_names[measure]);
        if (!isnan(series_whole(series).high)) add_points(out, series);
        text_add_char(out, ']');
    }
    text_add(out, "},\"waited_seconds\":{");
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        text_add_format(out, "%s\"%s\":%.3f", kind > 0 ? "," : "", wait_kind_names[kind],
                        (double)history->waited_ms[kind] / 1000);
    }
    text_add_char(out, '}');
}

void report_add_json(struct text *out, const struct history *history, const char *state,
                     const struct run_address *address, int64_t now_ms) {
    record_begin(out, now_ms, "report");
    run_json_add_identity(out, &history->progress, state);
    run_json_add_standing(out, &history->progress, address, 0);
    add_timeline(out, history);
    add_hosts(out, history);
    add_measures(out, history);
    record_end(out);
}
