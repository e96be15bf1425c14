#include "cli/views/headroom_view.h"

#include <math.h>
#include <stdlib.h>

#include "base/escape.h"
#include "capacity/peer_cost.h"
#include "cli/output.h"
#include "model/names.h"
#include "observe/gauge.h"

static const char *const state_names[] = {"low", "unknown", "climbing", "ok"};

static struct headroom_row make_row(const struct headroom_plan *plan,
                                    const struct resource_use *use, const struct trend *trend) {
    struct headroom_row row = {.use = use, .state = HEADROOM_OK, .seconds_to_limit = INFINITY};
    row.per_second = trend ? trend_per_second(trend) : NAN;
    if (row.per_second > 0) row.seconds_to_limit = use->room / row.per_second;
    if (use->verdict != VERDICT_PASS)
        row.state = HEADROOM_UNKNOWN;
    else if (resource_is_short(use, plan->min_free))
        row.state = HEADROOM_LOW;
    else if (row.seconds_to_limit * MS_PER_SECOND < (double)plan->horizon_ms)
        row.state = HEADROOM_CLIMBING;
    return row;
}

static double urgency_of(const struct headroom_row *row) {
    if (row->state == HEADROOM_UNKNOWN) return 0;
    return row->state == HEADROOM_CLIMBING ? row->seconds_to_limit
                                           : resource_free_percent(row->use);
}

static int worst_first(const void *left, const void *right) {
    const struct headroom_row *first = left;
    const struct headroom_row *second = right;
    if (first->state != second->state) return (int)first->state - (int)second->state;
    if (urgency_of(first) != urgency_of(second))
        return urgency_of(first) < urgency_of(second) ? -1 : 1;
    if (first->host != second->host) return first->host < second->host ? -1 : 1;
    return (int)first->resource - (int)second->resource;
}

struct headroom_view headroom_view_new(const struct inspection *inspection,
                                       const struct survey *survey, const struct trend *trends) {
    const struct headroom_plan *plan = inspection->session.plan->headroom;
    struct headroom_view view = {.inspection = inspection};
    view.rows = memory_new((size_t)inspection->host_count * RESOURCE_COUNT, sizeof *view.rows);
    for (host_id host = 0; host < inspection->session.fleet.host_count; host++) {
        if (!inspection->hosts[host]) continue;
        enum headroom_state worst = HEADROOM_OK;
        for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
            if (!plan->watches[resource]) continue;
            struct headroom_row *row = &view.rows[view.row_count++];
            *row = make_row(plan, &survey->looks[host].resources[resource],
                            trends ? &trends[host * RESOURCE_COUNT + resource] : NULL);
            row->host = host;
            row->resource = resource;
            if (row->state < worst) worst = row->state;
        }
        view.hosts[worst]++;
    }
    qsort(view.rows, view.row_count, sizeof *view.rows, worst_first);
    return view;
}

bool headroom_view_has_trouble(const struct headroom_view *view) {
    return view->hosts[HEADROOM_LOW] + view->hosts[HEADROOM_UNKNOWN] > 0;
}

void headroom_view_free(struct headroom_view *view) { free(view->rows); }

static json_t *row_json(const struct fleet *fleet, const struct headroom_row *row) {
    const struct resource_use *use = row->use;
    json_t *fields = json_about_host(fleet, row->host);
    json_object_set_new(fields, "resource", json_string(resource_names[row->resource]));
    json_object_set_new(fields, "state", json_string(state_names[row->state]));
    if (row->state == HEADROOM_UNKNOWN) {
        json_object_set_new(fields, "reason", output_string(use->problem));
        return fields;
    }
    json_object_update_new(
        fields,
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "used", json_figure(use->used), "limit",
                  json_figure(use->limit), "free", json_figure(use->room), "free_percent",
                  json_figure(resource_free_percent(use)), "limit_name",
                  output_string(use->limit_name), "per_second", json_figure(row->per_second),
                  "seconds_to_limit", json_figure(round(row->seconds_to_limit))));
    return fields;
}

void headroom_print_json(const struct headroom_view *view) {
    for (size_t i = 0; i < view->row_count; i++)
        output_event("headroom", row_json(&view->inspection->session.fleet, &view->rows[i]));
    json_t *fields =
        json_pack("{s:s, s:i}", "outcome", headroom_view_has_trouble(view) ? "trouble" : "ok",
                  "hosts", (int)view->inspection->host_count);
    for (size_t state = 0; state < COUNT_OF(state_names); state++)
        json_object_set_new(fields, state_names[state], json_integer(view->hosts[state]));
    json_object_set_new(fields, "retired", json_integer(view->inspection->retired_count));
    output_event("summary", fields);
}

enum family { FAMILY_KNOWN, FAMILY_LOW, FAMILY_USED, FAMILY_LIMIT, FAMILY_FREE, FAMILY_SECONDS };

static const struct {
    const char *name;
    const char *help;
} families[] = {
    [FAMILY_KNOWN] = {"known", "1 when the host's use and limit were read."},
    [FAMILY_LOW] = {"low", "1 when the host has less room than min_free."},
    [FAMILY_USED] = {"used", "Threads or descriptors that the process has."},
    [FAMILY_LIMIT] = {"limit", "The size of the limit that leaves the least room."},
    [FAMILY_FREE] = {"free", "How many more the process could have."},
    [FAMILY_SECONDS] = {"seconds_to_limit", "When a steady climb would reach the limit."},
};

/* NaN when the row has no such sample. */
static double sample_of(const struct headroom_row *row, enum family family) {
    if (family == FAMILY_KNOWN) return row->state != HEADROOM_UNKNOWN;
    if (row->state == HEADROOM_UNKNOWN) return NAN;
    switch (family) {
    case FAMILY_LOW: return row->state == HEADROOM_LOW;
    case FAMILY_USED: return row->use->used;
    case FAMILY_LIMIT: return row->use->limit;
    case FAMILY_FREE: return row->use->room;
    default: return isnan(row->per_second) ? NAN : round(row->seconds_to_limit);
    }
}

static void add_label(struct text *out, const char *lead, const char *value) {
    text_add_format(out, "%s=", lead);
    escape_add_quoted(out, ESCAPE_PROMETHEUS, value);
}

static void add_sample(struct text *out, const struct session *session,
                       const struct headroom_row *row, enum family family) {
    double value = sample_of(row, family);
    if (isnan(value)) return;
    const struct host *host = &session->fleet.hosts[row->host];
    text_add_format(out, "relight_headroom_%s", families[family].name);
    add_label(out, "{plan", session->plan->name);
    add_label(out, ",cell", session->fleet.cells[host->cell].name);
    add_label(out, ",host", host->name);
    add_label(out, ",resource", resource_names[row->resource]);
    if (family == FAMILY_LIMIT) add_label(out, ",limit", row->use->limit_name);
    if (isinf(value))
        text_add(out, "} +Inf\n");
    else
        text_add_format(out, "} %.15g\n", value);
}

void headroom_print_prometheus(const struct headroom_view *view) {
    struct text out = {0};
    for (enum family family = 0; family < COUNT_OF(families); family++) {
        text_clear(&out);
        text_add_format(&out, "# HELP relight_headroom_%s %s\n# TYPE relight_headroom_%s gauge\n",
                        families[family].name, families[family].help, families[family].name);
        for (size_t i = 0; i < view->row_count; i++)
            add_sample(&out, &view->inspection->session, &view->rows[i], family);
        output_bytes(out.bytes, out.length);
    }
    text_free(&out);
}
