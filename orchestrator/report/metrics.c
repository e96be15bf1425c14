#include "report/metrics.h"

#include <math.h>

#include "base/escape.h"
#include "model/names.h"
#include "report/standing.h"

struct exposition {
    struct text *out;
    const struct progress *progress;
    const char *family;
};

static void begin_family(struct exposition *page, const char *name, const char *type,
                         const char *help) {
    page->family = name;
    text_add_format(page->out, "# HELP relight_%s %s\n# TYPE relight_%s %s\n", name, help, name,
                    type);
}

static void add_label(struct text *out, const char *label, const char *value) {
    text_add_format(out, "%s=", label);
    escape_add_quoted(out, ESCAPE_PROMETHEUS, value);
}

/* label may be NULL. An unknown value is left out. */
static void add_series(struct exposition *page, const char *label, const char *label_value,
                       double value) {
    if (!isfinite(value)) return;
    text_add_format(page->out, "relight_%s{", page->family);
    add_label(page->out, "plan", page->progress->header->plan_name);
    if (label) {
        text_add_char(page->out, ',');
        add_label(page->out, label, label_value);
    }
    text_add_format(page->out, "} %.13g\n", value);
}

static void add_gauge(struct exposition *page, const char *name, const char *help, double value) {
    begin_family(page, name, "gauge", help);
    add_series(page, NULL, NULL, value);
}

static void add_choice(struct exposition *page, const char *label, const char *const *names,
                       int chosen) {
    for (int index = 0; names[index]; index++)
        add_series(page, label, names[index], index == chosen);
}

static void add_run(struct exposition *page, int64_t now_ms) {
    const struct progress *progress = page->progress;
    int64_t left_ms = progress->has_ended ? -1 : progress_left_ms(progress, now_ms);
    begin_family(page, "run_info", "gauge", "The run that these figures are about.");
    add_series(page, "run", progress->header->run_id, 1);
    begin_family(page, "run_mode", "gauge", "1 for what the run does.");
    add_choice(page, "mode", run_mode_names, (int)progress->header->setup.mode);
    add_gauge(page, "run_active", "1 until the run ends.", !progress->has_ended);
    add_gauge(page, "run_paused", "1 while the run is paused.", progress->paused_at_ms != 0);
    begin_family(page, "run_outcome", "gauge", "1 for how the run ended.");
    add_choice(page, "outcome", run_outcome_names,
               progress->has_ended ? (int)progress->outcome : -1);
    begin_family(page, "run_waiting", "gauge", "1 for what most holds the run back.");
    add_choice(page, "on", wait_kind_names, progress->has_ended ? -1 : (int)progress->waiting);
    add_gauge(page, "run_start_timestamp_seconds", "When the run started.",
              (double)progress->header->controller.time_ms / 1000);
    add_gauge(page, "update_timestamp_seconds", "When these figures were written.",
              (double)now_ms / 1000);
    add_gauge(page, "run_remaining_seconds", "The estimate of the time left.",
              left_ms < 0 ? NAN : (double)left_ms / 1000);
    begin_family(page, "re_ejections_total", "counter", "Hosts pushed out again after admission.");
    add_series(page, NULL, NULL, progress->re_ejections);
}

static void add_hosts(struct exposition *page) {
    const struct progress *progress = page->progress;
    struct standing standing = standing_of(progress);
    begin_family(page, "hosts", "gauge", "Selected hosts, by state.");
    for (int state = 0; state < HOST_STATE_COUNT; state++) {
        add_series(page, "state", host_state_names[state], progress->in_state[state]);
    }
    add_gauge(page, "hosts_to_do", "Pending hosts that the run means to touch.", progress->to_do);
    begin_family(page, "headroom_free_ratio", "gauge",
                 "The least share of a limit that is free on any host.");
    for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
        add_series(page, "resource", resource_names[resource],
                   standing.least_free_percent[resource] / 100);
    }
}

static void add_cells(struct exposition *page) {
    static const struct {
        const char *name, *help;
    } families[] = {
        {"cell_serving_hosts", "Hosts that the floor can rely on."},
        {"cell_floor_hosts", "The fewest hosts that must serve."},
        {"cell_broken_hosts", "Hosts that are broken."},
        {"cell_admissions_per_second", "The admission rate now allowed."},
        {"cell_traffic_share_ratio", "The share of its traffic that the cell is given."},
        {"cell_strain", "1 when calm; higher as probes slow down."},
    };
    const struct fleet *fleet = page->progress->header->setup.fleet;
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        begin_family(page, families[family].name, "gauge", families[family].help);
        for (cell_id id = 0; id < fleet->cell_count; id++) {
            const struct cell_progress *cell = &page->progress->cells[id];
            const struct sample *sample = &cell->sample;
            const double values[COUNT_OF(families)] = {sample->serving,
                                                       sample->floor,
                                                       sample->broken,
                                                       sample->rate,
                                                       cell->share_percent / 100.0,
                                                       sample->strain};
            if (cell->has_sample) add_series(page, "cell", fleet->cells[id].name, values[family]);
        }
    }
}

void metrics_add(struct text *out, const struct progress *progress, int64_t now_ms) {
    struct exposition page = {out, progress, NULL};
    add_run(&page, now_ms);
    add_hosts(&page);
    add_cells(&page);
}
