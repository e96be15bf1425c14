/* relight headroom: threads and descriptors against their limits. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/host_set.h"
#include "cli/commands/headroom_forecast.h"
#include "cli/output.h"
#include "cli/views/headroom_view.h"
#include "live/clock.h"
#include "report/phrase.h"

enum {
    TABLE_ROWS_WHOLE = 100, /* A longer table is cut to the worst TABLE_ROWS_CUT and summed up. */
    TABLE_ROWS_CUT = 20,
    WATCH_OTHER_LINES = 9,
    GLANCE_MS = 1200, /* How long a small fleet is sampled for its table's trend. */
    SAMPLE_GAP_LEAST_MS = 1000,
    WATCH_GAP_LEAST_MS = 2000,
};

enum format { FORMAT_TABLE, FORMAT_JSON, FORMAT_PROMETHEUS };

static const char *const formats[] = {"table", "json", "prometheus", NULL};

struct wishes {
    enum format format;
    bool watches;
    int64_t sample_ms; /* Below 0 when not given. */
    bool forecasts;
    int64_t added_hosts;
};

static int read_added_hosts(const char *text, int64_t *added_hosts, struct error *err) {
    uint32_t count = 0;
    if (count_parse(text + (*text == '-' || *text == '+'), &count, err) != 0 ||
        count > HOST_SET_MAX)
        return error_set(err, ERROR_INPUT, "give a whole number up to a million, such as 20 or -5",
                         "--add-hosts cannot be '%s'", text);
    *added_hosts = *text == '-' ? -(int64_t)count : count;
    return 0;
}

static int read_wishes(const struct options *options, struct wishes *wishes, struct error *err) {
    const char *sample = option_value(options, FLAG_FOR);
    const char *added = option_value(options, FLAG_ADD_HOSTS);
    *wishes = (struct wishes){.format = options->choices[FLAG_FORMAT],
                              .watches = option_given(options, FLAG_WATCH),
                              .sample_ms = -1,
                              .forecasts = added != NULL};
    if (sample && duration_parse(sample, &wishes->sample_ms, err) != 0) return -1;
    if (added && read_added_hosts(added, &wishes->added_hosts, err) != 0) return -1;
    if (added && (wishes->watches || sample || wishes->format == FORMAT_PROMETHEUS))
        return error_set(err, ERROR_INPUT, "leave out --watch, --for and --format prometheus",
                         "--add-hosts makes one forecast, as text or JSON");
    if (wishes->watches && wishes->format == FORMAT_PROMETHEUS)
        return error_set(err, ERROR_INPUT, "run it from cron or a timer instead of --watch",
                         "Prometheus text holds one sweep");
    return 0;
}

/* Clears a terminal for the next table, and returns how many rows fit it. */
static size_t begin_frame(const struct inspection *inspection) {
    static const char clear_screen[] = "\x1b[H\x1b[2J";
    struct winsize size = {0};
    size_t rows = TABLE_ROWS_CUT;
    if (output_is_terminal()) {
        output_bytes(clear_screen, strlen(clear_screen));
        if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > WATCH_OTHER_LINES)
            rows = (size_t)size.ws_row - WATCH_OTHER_LINES;
    }
    output_line("%s at %s UTC", inspection->session.plan->name, date_text(clock_wall_ms()).text);
    return rows;
}

static void print_table(const struct headroom_view *view, bool watches) {
    static const char no_wrap[] = "\x1b[?7l";
    static const char wrap[] = "\x1b[?7h";
    size_t rows = view->row_count <= TABLE_ROWS_WHOLE ? TABLE_ROWS_WHOLE : TABLE_ROWS_CUT;
    bool fills_screen = watches && output_is_terminal();
    if (watches) rows = begin_frame(view->inspection);
    if (fills_screen) output_bytes(no_wrap, strlen(no_wrap));
    headroom_print_table(view, rows);
    if (fills_screen) output_bytes(wrap, strlen(wrap));
}

static int show(const struct inspection *inspection, const struct wishes *wishes,
                const struct survey *survey, const struct trend *trends) {
    struct headroom_view view = headroom_view_new(inspection, survey, trends);
    switch (wishes->format) {
    case FORMAT_TABLE: print_table(&view, wishes->watches); break;
    case FORMAT_JSON: headroom_print_json(&view); break;
    case FORMAT_PROMETHEUS: headroom_print_prometheus(&view); break;
    }
    bool is_glance = !wishes->watches && wishes->sample_ms < 0;
    if (is_glance && view.hosts[HEADROOM_CLIMBING] > 0)
        output_prose("The trend is of about a second. Confirm it with --for 1m.");
    int status = headroom_view_has_trouble(&view) ? EXIT_TROUBLE : EXIT_DONE;
    headroom_view_free(&view);
    return status;
}

struct schedule {
    int64_t gap_ms;
    int64_t length_ms;
};

static struct schedule schedule_of(const struct inspection *inspection,
                                   const struct wishes *wishes) {
    int64_t length_ms = wishes->sample_ms;
    if (wishes->watches)
        return (struct schedule){ms_max(inspection->session.plan->pace.poll_ms, WATCH_GAP_LEAST_MS),
                                 length_ms < 0 ? TIME_NEVER : length_ms};
    if (length_ms < 0) {
        bool is_cheap =
            wishes->format == FORMAT_TABLE && inspection->host_count <= SMALL_FLEET_HOSTS;
        length_ms = is_cheap ? GLANCE_MS : 0;
    }
    int64_t gaps = ms_max(TREND_POINTS_LEAST - 1,
                          ms_min(TREND_POINTS_MAX - 1, length_ms / SAMPLE_GAP_LEAST_MS));
    return (struct schedule){length_ms / gaps, length_ms / gaps * gaps};
}

static void follow_trends(struct trend *trends, const struct survey *survey, uint32_t host_count,
                          int64_t time_ms) {
    for (host_id host = 0; trends && host < host_count; host++)
        for (size_t i = 0; i < RESOURCE_COUNT; i++)
            trend_add(&trends[host * RESOURCE_COUNT + i], &survey->looks[host].resources[i],
                      time_ms);
}

static int sweep_and_show(struct inspection *inspection, const struct wishes *wishes) {
    uint32_t host_count = inspection->session.fleet.host_count;
    struct schedule schedule = schedule_of(inspection, wishes);
    struct trend *trends =
        schedule.length_ms > 0 ? memory_new(host_count, RESOURCE_COUNT * sizeof *trends) : NULL;
    int64_t end_ms = clock_boot_ms() + schedule.length_ms;
    int status = EXIT_INTERRUPTED;
    for (bool goes_on = true; goes_on;) {
        struct survey survey;
        int64_t start_ms = clock_boot_ms();
        inspection_survey(inspection, inspection->hosts, LOOK_HEADROOM, NULL, &survey);
        follow_trends(trends, &survey, host_count, start_ms);
        /* Slow sweeps must not stretch a glance, but they may stretch a stated time. */
        bool is_last = (wishes->sample_ms < 0 ? clock_boot_ms() : start_ms) >= end_ms;
        if (!inspection_is_interrupted() && (is_last || wishes->watches))
            status = show(inspection, wishes, &survey, trends);
        survey_free(&survey);
        goes_on = !is_last && inspection_pause(start_ms + schedule.gap_ms);
    }
    free(trends);
    return inspection_is_interrupted() ? EXIT_INTERRUPTED : status;
}

static int run(const struct options *options, struct error *err) {
    struct wishes wishes;
    if (read_wishes(options, &wishes, err) != 0) return -1;
    struct inspection inspection = {0};
    int status = inspection_open(&inspection, options, err);
    if (status == 0 && !inspection.session.plan->headroom)
        status = error_set(err, ERROR_INPUT,
                           "add, for example, headroom: {proc: {unit: frontend.service}}",
                           "%s has no headroom section", options->plan_path);
    inspection.as_json = wishes.format == FORMAT_JSON;
    if (status == 0)
        status = wishes.forecasts ? headroom_forecast(&inspection, wishes.added_hosts)
                                  : sweep_and_show(&inspection, &wishes);
    inspection_close(&inspection);
    return status;
}

const struct command headroom_command = {
    .name = "headroom",
    .summary = "Show threads and descriptors against their limits, now or with more hosts.",
    .details =
        "Changes nothing. Exits 1 when a host is under headroom.min_free or cannot be read; "
        "with --add-hosts, when one would be at full membership. --for samples that long for "
        "a trend.",
    .example = "relight headroom edge.yaml --add-hosts 20",
    .needs_plan = true,
    .on_site = SITE_BY_FLEET,
    .formats = formats,
    .flags = SELECTION_FLAGS | FLAG_BIT(FLAG_ADD_HOSTS) | FLAG_BIT(FLAG_WATCH) |
             FLAG_BIT(FLAG_FOR) | FLAG_BIT(FLAG_FORMAT),
    .run = run,
};
