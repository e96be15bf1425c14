#include "cli/views/forecast_view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/host_set.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/views/groups_view.h"
#include "cli/views/host_script.h"
#include "model/names.h"
#include "plan/objective_plan.h"
#include "report/phrase.h"

enum {
    CHART_ROWS = 4,
    LIMITS_SHOWN = 3,
    LEAST_LIMIT_PERCENT = 5,
    FIRST_HOSTS_MAX = 8,
    UNFOLDED_HOSTS_MAX = 200
};

static const char *const limit_phrases[WAIT_KIND_COUNT] = {
    [WAIT_SURVEY] = "the first look at the fleet (pace.max_reads)",
    [WAIT_CANARY] = "the canary (pace.canary)",
    [WAIT_FLOOR] = "the floor (pace.min_serving)",
    [WAIT_BATCH] = "the batch (pace.batch)",
    [WAIT_WINDOW] = "the metadata store",
    [WAIT_DRAIN] = "the last drains (drain.quiet)",
    [WAIT_WARMUP] = "the last warm-ups",
    [WAIT_RATE] = "the admission rate (pace.rate)",
    [WAIT_STRAIN] = "strain on the serving hosts",
    [WAIT_COHORT] = "gathering a cohort (pace.cohort)",
    [WAIT_SOAK] = "the last soaks (pace.soak)",
    [WAIT_TRAFFIC] = "the traffic ramp (traffic.hold)",
    [WAIT_HEADROOM] = "room for more peers (headroom.min_free)",
    [WAIT_GUARD] = "a guard",
    [WAIT_BALANCER] = "the balancer",
    [WAIT_AUTHORITY] = "the authority",
    [WAIT_DOUBT] = "hosts in doubt",
    [WAIT_CLUSTER] = "the cluster's groups (cluster.need, cluster.at_once)",
    [WAIT_HOOK] = "hooks",
    [WAIT_REST] = "rests between cells (pace.pause_after)",
};

struct limit {
    enum wait_kind kind;
    int percent;
};

/* The longest waits first. Returns how many are worth naming. */
static size_t find_limits(const struct forecast_trial *trial, struct limit limits[LIMITS_SHOWN]) {
    unsigned taken = 0;
    size_t count = 0;
    for (; count < LIMITS_SHOWN; count++) {
        enum wait_kind longest = WAIT_NOTHING;
        int64_t longest_ms = 0;
        for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
            if (!limit_phrases[kind] || (taken & BIT(kind)) || trial->waited_ms[kind] <= longest_ms)
                continue;
            longest = kind;
            longest_ms = trial->waited_ms[kind];
        }
        limits[count] =
            (struct limit){longest, (int)(100 * longest_ms / ms_max(1, trial->result.duration_ms))};
        if (limits[count].percent < LEAST_LIMIT_PERCENT) break;
        taken |= BIT(longest);
    }
    return count;
}

static enum run_outcome outcome_of(const struct forecasting *forecasting) {
    const struct sim_result *result = &forecasting->forecast.typical.result;
    return result->has_ended ? result->outcome : RUN_HALTED;
}

static const char *reason_of(const struct forecasting *forecasting) {
    const struct sim_result *result = &forecasting->forecast.typical.result;
    return result->has_ended
               ? result->reason
               : "it is too long to simulate, and takes longer than the times given here";
}

static bool may_be_late(const struct forecasting *forecasting) {
    const int64_t finish_by_ms = forecasting->assumed.setup->finish_by_ms;
    return finish_by_ms > 0 && forecasting->start_ms + forecasting->forecast.p95_ms > finish_by_ms;
}

/* 0 where there is none, as for any run but a recovery. */
static int64_t objective_ms(const struct controller *controller) {
    return objective_limit_ms(controller->plan->objective, controller->header.setup.mode);
}

static bool misses_objective(const struct controller *controller) {
    return objective_ms(controller) > 0 &&
           !forecast_is_within(&controller->forecasting.forecast, objective_ms(controller));
}

static void add_verdict(struct text *out, const struct forecasting *forecasting) {
    const struct forecast *forecast = &forecasting->forecast;
    const struct forecast_trial *typical = &forecast->typical;
    const struct run_setup *setup = forecasting->assumed.setup;
    if (outcome_of(forecasting) == RUN_HALTED) {
        text_add_format(out, "It would HALT after %s and %u host%s: %s.\n",
                        rough_duration_text(forecast->p50_ms).text, typical->touched_hosts,
                        plural(typical->touched_hosts), reason_of(forecasting));
    } else if (typical->touched_hosts == 0) {
        text_add_format(out, "It would touch no host: %s.\n", reason_of(forecasting));
    } else {
        text_add_format(out,
                        "%u host%s would take about %s (p50), or up to %s (p95), going by %s.\n",
                        typical->touched_hosts, plural(typical->touched_hosts),
                        rough_duration_text(forecast->p50_ms).text,
                        rough_duration_text(forecast->p95_ms).text, forecasting->assumed.basis);
        if (forecasting->assumed.is_guess)
            text_add(out, "That is a guess, since no run is on record.\n");
    }
    if (outcome_of(forecasting) == RUN_FAILED)
        text_add_format(out, "It would end in trouble: %s.\n", reason_of(forecasting));
    text_add_format(out, "At the lowest, %u of %u hosts would serve", forecast->lowest_serving,
                    setup->fleet->host_count);
    if (total_floor(setup) > 0) text_add_format(out, "; the floor is %u", total_floor(setup));
    text_add(out, ".\n");
    if (typical->result.re_ejections > 0)
        text_add_format(out, "Hosts would be ejected again %u times.\n",
                        typical->result.re_ejections);
    if (typical->result.pauses > 0)
        text_add_format(out, "It pauses %u time%s for `relight resume`, which is not counted.\n",
                        typical->result.pauses, plural(typical->result.pauses));
    if (setup->finish_by_ms == 0) return;
    const char *verdict = may_be_late(forecasting)
                              ? (outcome_of(forecasting) == RUN_HALTED ? "would miss" : "may miss")
                              : "would meet";
    text_add_format(out, "It %s --finish-by %s UTC.\n", verdict,
                    date_text(setup->finish_by_ms).text);
}

/* Escapes each line on its own, so that only the line ends between them stay such. */
static void escape_lines(struct text *lines) {
    struct text line = {0}, safe = {0};
    for (const char *at = text_string(lines); *at; at++) {
        if (*at != '\n') {
            text_add_char(&line, *at);
            continue;
        }
        escape_add(&safe, ESCAPE_TERMINAL, text_string(&line));
        text_add_char(&safe, '\n');
        text_clear(&line);
    }
    text_free(&line);
    text_free(lines);
    *lines = safe;
}

static void flush_prose(struct text *lines, FILE *stream) {
    escape_lines(lines);
    output_wrapped(stream, text_string(lines));
    text_clear(lines);
}

/* For charts and commands, which wrapping would spoil. */
static void flush_unwrapped(struct text *lines) {
    escape_lines(lines);
    output_bytes(text_string(lines), lines->length);
    text_clear(lines);
}

void forecast_show_briefly(const struct forecasting *forecasting) {
    struct text out = {0};
    add_verdict(&out, forecasting);
    flush_prose(&out, stderr);
    text_free(&out);
}

static void add_chart(struct text *out, const char *title, const double *fractions, uint32_t most) {
    text_add_format(out, "  %s\n", title);
    for (int row = CHART_ROWS; row > 0; row--) {
        text_add_format(out, row == CHART_ROWS ? "  %7u |" : "  %7.0u |",
                        row == CHART_ROWS ? most : 0);
        for (size_t step = 0; step < FORECAST_STEPS; step++) {
            const double fill = fractions[step] * CHART_ROWS - (row - 1);
            text_add_char(out, " .:#"[(fill > 0.01) + (fill >= 0.5) + (fill >= 0.99)]);
        }
        text_add_char(out, '\n');
    }
}

static void add_charts(struct text *out, const struct forecasting *forecasting) {
    const struct forecast_trial *typical = &forecasting->forecast.typical;
    const uint32_t hosts = forecasting->assumed.setup->fleet->host_count;
    double serving[FORECAST_STEPS], done[FORECAST_STEPS];
    for (size_t step = 0; step < FORECAST_STEPS; step++) {
        serving[step] = (double)typical->serving[step] / hosts;
        done[step] = typical->done_fraction[step];
    }
    add_chart(out, "serving", serving, hosts);
    add_chart(out, "done", done, typical->touched_hosts);
    text_add_format(out, "           0%*s\n", FORECAST_STEPS - 1,
                    rough_duration_text(forecasting->forecast.p50_ms).text);
}

static json_t *list_cells(const struct forecasting *forecasting) {
    const struct forecast_trial *typical = &forecasting->forecast.typical;
    const struct fleet *fleet = forecasting->assumed.setup->fleet;
    json_t *names = json_array();
    for (uint32_t index = 0; index < count_min(typical->cell_count, CELLS_IN_ORDER_MAX); index++)
        json_array_append_new(names, output_string(fleet->cells[typical->cells[index]].name));
    return names;
}

static json_t *list_hosts(const struct forecasting *forecasting, uint32_t most) {
    const struct forecast_trial *typical = &forecasting->forecast.typical;
    const struct fleet *fleet = forecasting->assumed.setup->fleet;
    json_t *names = json_array();
    for (uint32_t index = 0; index < count_min(typical->touched_hosts, most); index++)
        json_array_append_new(names, output_string(fleet->hosts[typical->order[index]].name));
    return names;
}

static void add_cells(struct text *out, const struct forecasting *forecasting) {
    const struct forecast_trial *typical = &forecasting->forecast.typical;
    const struct fleet *fleet = forecasting->assumed.setup->fleet;
    const uint32_t shown = count_min(typical->cell_count, CELLS_IN_ORDER_MAX);
    text_add(out, "Cells, in order:");
    for (uint32_t index = 0; index < shown; index++)
        text_add_format(out, "%s %s", index > 0 ? "," : "",
                        fleet->cells[typical->cells[index]].name);
    if (typical->cell_count > shown)
        text_add_format(out, ", and %u more", typical->cell_count - shown);
    text_add_char(out, '\n');
}

/* Whether the names differ only in one number, which is the greater in next. */
static bool counts_up(const char *name, const char *next) {
    size_t at = 0;
    while (name[at] && name[at] == next[at]) at++;
    const char *digits = "0123456789";
    const size_t length = strspn(name + at, digits), next_length = strspn(next + at, digits);
    return strverscmp(name, next) < 0 && text_equal(name + at + length, next + at + next_length);
}

/* A long list is folded into ranges, but only where that keeps its order. */
static void add_hosts(struct text *out, const struct forecasting *forecasting) {
    const struct forecast_trial *typical = &forecasting->forecast.typical;
    const uint32_t count = typical->touched_hosts;
    const char **names = (const char **)memory_new(count, sizeof *names);
    for (uint32_t index = 0; index < count; index++)
        names[index] = forecasting->assumed.setup->fleet->hosts[typical->order[index]].name;
    text_add(out, "Hosts, in order:");
    for (uint32_t first = 0, end = 1; first < count; first = end++) {
        while (count > UNFOLDED_HOSTS_MAX && end < count && counts_up(names[end - 1], names[end]))
            end++;
        text_add(out, first > 0 ? ", " : " ");
        host_set_fold(out, names + first, end - first);
    }
    text_add_char(out, '\n');
    free((void *)names);
}

static void add_groups(struct text *out, const struct forecast_model *assumed) {
    struct arena arena = {0};
    const struct text_list lines =
        cluster_view_lines(&assumed->cluster, &assumed->settings->cluster, &arena);
    for (size_t index = 0; index < lines.count; index++)
        text_add_format(out, "%s%s\n", index == 0 ? "\n" : "", lines.items[index]);
    arena_free(&arena);
}

static void show_course(struct text *out, const struct forecasting *forecasting,
                        const json_t *script) {
    const struct forecast_trial *typical = &forecasting->forecast.typical;
    const struct fleet *fleet = forecasting->assumed.setup->fleet;
    struct limit limits[LIMITS_SHOWN];
    const size_t limit_count = find_limits(typical, limits);
    text_add_char(out, '\n');
    flush_prose(out, stdout);
    add_charts(out, forecasting);
    flush_unwrapped(out);
    if (limit_count > 0) text_add(out, "\nWhat limits the pace:\n");
    for (size_t index = 0; index < limit_count; index++)
        text_add_format(out, "  %3d%% of the time  %s\n", limits[index].percent,
                        limit_phrases[limits[index].kind]);
    text_add_char(out, '\n');
    if (fleet->cell_count > 1) add_cells(out, forecasting);
    add_hosts(out, forecasting);
    text_add_format(out, "\nFor %s it would run:\n", fleet->hosts[typical->order[0]].name);
    flush_prose(out, stdout);
    for (size_t index = 0; index < json_array_size(script); index++) {
        const json_t *line = json_array_get(script, index);
        text_add_format(out, "  %-12s %s\n", json_string_value(json_object_get(line, "step")),
                        json_string_value(json_object_get(line, "command")));
    }
    flush_unwrapped(out);
}

static void show_text(const struct forecasting *forecasting, const struct controller *controller,
                      const json_t *script) {
    const struct forecast_model *assumed = &forecasting->assumed;
    struct text out = {0};
    text_add_format(&out, "Dry run of %s on %s. Nothing was changed.\n\n",
                    run_mode_names[assumed->setup->mode], controller->plan->name);
    if (controller->around.fleet->origin)
        text_add_format(&out, "The hosts are in %s.\n", controller->around.fleet->origin);
    add_verdict(&out, forecasting);
    if (objective_ms(controller) > 0)
        text_add_format(&out, "That %s the objective, to recover within %s.\n",
                        misses_objective(controller) ? "MISSES" : "meets",
                        duration_text(objective_ms(controller)).text);
    add_groups(&out, &forecasting->assumed);
    if (forecasting->forecast.typical.touched_hosts > 0) show_course(&out, forecasting, script);
    text_add(&out, "\nIt assumes that:\n");
    for (size_t index = 0; index < assumed->assumption_count; index++)
        text_add_format(&out, "  - %s\n", assumed->assumptions[index]);
    if (!assumed->assumed_down)
        text_add_format(&out, "\nTo run exactly this, add --expect-run %s\n",
                        controller->run_digest);
    flush_prose(&out, stdout);
    text_free(&out);
}

static json_t *fields_of(const struct forecasting *forecasting, const struct controller *controller,
                         json_t *script) {
    const struct forecast *forecast = &forecasting->forecast;
    const struct forecast_model *assumed = &forecasting->assumed;
    struct limit limits[LIMITS_SHOWN];
    const size_t limit_count = find_limits(&forecast->typical, limits);
    json_t *assumptions = json_array(), *limited_by = json_array();
    for (size_t index = 0; index < assumed->assumption_count; index++)
        json_array_append_new(assumptions, output_string(assumed->assumptions[index]));
    for (size_t index = 0; index < limit_count; index++)
        json_array_append_new(limited_by,
                              json_pack("{ss si}", "on", wait_kind_names[limits[index].kind],
                                        "percent", limits[index].percent));
    json_t *fields = json_pack(
        "{ss so s{sf sf} sI ss so so sI sI so so so sO}", "outcome",
        run_outcome_names[outcome_of(forecasting)], "reason", output_string(reason_of(forecasting)),
        "seconds", "p50", (double)forecast->p50_ms / (double)MS_PER_SECOND, "p95",
        (double)forecast->p95_ms / (double)MS_PER_SECOND, "lowest_serving",
        (json_int_t)forecast->lowest_serving, "plan_digest", controller->plan->digest, "basis",
        output_string(assumed->basis), "assumptions", assumptions, "hosts",
        (json_int_t)forecast->typical.touched_hosts, "floor",
        (json_int_t)total_floor(assumed->setup), "cells", list_cells(forecasting), "first_hosts",
        list_hosts(forecasting, FIRST_HOSTS_MAX), "limited_by", limited_by, "commands", script);
    json_object_set_new(fields, "is_guess", json_boolean(assumed->is_guess));
    json_object_set_new(fields, "order", list_hosts(forecasting, UINT32_MAX));
    groups_view_add_field(fields, &assumed->cluster, &assumed->settings->cluster);
    json_object_set_new(fields, "run_digest", json_string(controller->run_digest));
    if (objective_ms(controller) > 0)
        json_object_set_new(fields, "within_objective",
                            json_boolean(!misses_objective(controller)));
    if (assumed->setup->finish_by_ms > 0)
        json_object_set_new(fields, "may_miss_finish_by", json_boolean(may_be_late(forecasting)));
    if (controller->around.fleet->origin)
        json_object_set_new(fields, "origin", output_string(controller->around.fleet->origin));
    return fields;
}

static json_t *script_of(const struct controller *controller) {
    const struct forecasting *forecasting = &controller->forecasting;
    const struct forecast_trial *typical = &forecasting->forecast.typical;
    return typical->touched_hosts > 0
               ? host_script(controller, typical->order[0], forecasting->memo)
               : json_array();
}

json_t *forecast_json(const struct controller *controller) {
    json_t *script = script_of(controller);
    json_t *fields = fields_of(&controller->forecasting, controller, script);
    json_decref(script);
    return fields;
}

int forecast_show(const struct controller *controller, bool as_json) {
    const struct forecasting *forecasting = &controller->forecasting;
    json_t *script = script_of(controller);
    if (as_json) {
        output_event("forecast", fields_of(forecasting, controller, script));
    } else {
        show_text(forecasting, controller, script);
    }
    json_decref(script);
    if (outcome_of(forecasting) == RUN_HALTED) return EXIT_HALTED;
    /* In a true outage, a runbook must not stop because the recovery is going to be slow. */
    return forecasting->assumed.assumed_down && misses_objective(controller) ? EXIT_TROUBLE
                                                                             : EXIT_DONE;
}
