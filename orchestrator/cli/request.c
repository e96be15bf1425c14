#include "cli/request.h"

#include <string.h>

#include "base/file.h"
#include "base/units.h"
#include "cli/output.h"
#include "live/clock.h"
#include "plan/site_plan.h"
#include "report/progress.h"

static const char *warnings[WARNINGS_MAX];
static size_t warning_count;
static const char *fleet_name;
static diversion_fn *diversion;
static void *diversion_context;

static void turn_to(const char *fleet) { fleet_name = fleet; }

void request_divert_warnings(diversion_fn *take, void *context) {
    diversion = take;
    diversion_context = context;
}

static void show(const char *warning) {
    if (!diversion || !diversion(diversion_context, warning)) output_warning("%s", warning);
}

PRINTF_LIKE(2, 0) static void add_words(struct text *out, const char *format, va_list arguments) {
    if (fleet_name) text_add_format(out, "%s: ", fleet_name);
    text_add_format_list(out, format, arguments);
}

PRINTF_LIKE(1, 2) static void say(const char *format, ...) {
    struct text words = {0};
    va_list arguments;
    va_start(arguments, format);
    add_words(&words, format, arguments);
    va_end(arguments);
    show(text_string(&words));
    text_free(&words);
}

/* A run may be prepared twice, before an abort and after it. */
PRINTF_LIKE(1, 2) static void warn_once(const char *format, ...) {
    struct text warning = {0};
    va_list arguments;
    va_start(arguments, format);
    add_words(&warning, format, arguments);
    va_end(arguments);
    bool is_new = true;
    for (size_t i = 0; is_new && i < warning_count; i++)
        is_new = !text_equal(warnings[i], text_string(&warning));
    if (is_new) show(text_string(&warning));
    if (is_new && warning_count < WARNINGS_MAX) warnings[warning_count++] = text_take(&warning);
    text_free(&warning);
}

struct text_list request_warnings(void) {
    return (struct text_list){warnings, warning_count};
}

struct text_list request_warnings_about(const char *fleet) {
    static const char *own[WARNINGS_MAX];
    const size_t length = strlen(fleet);
    size_t count = 0;
    for (size_t i = 0; i < warning_count; i++) {
        if (text_starts_with(warnings[i], fleet) && text_starts_with(warnings[i] + length, ": "))
            own[count++] = warnings[i] + length + strlen(": ");
    }
    return (struct text_list){own, count};
}

static int read_finish_by(const char *text, int64_t *time_ms, struct error *err) {
    int64_t now_ms = clock_wall_ms();
    if (!text) return 0;
    if (duration_parse(text, time_ms, err) == 0) {
        *time_ms += now_ms;
    } else if (time_parse(text, time_ms, err) != 0) {
        return error_set(err, ERROR_INPUT, "write a time such as 2020-11-25T18:00:00Z, or 2h",
                         "--finish-by '%s' is neither a time nor a duration", text);
    }
    if (*time_ms > now_ms) return 0;
    return error_set(err, ERROR_INPUT, "give a later time; one without a zone is UTC",
                     "--finish-by %s has already passed", text);
}

static int read_cutoff(const char *text, int64_t *cutoff_ms, struct error *err) {
    if (!text) return 0;
    if (duration_parse(text, cutoff_ms, err) == 0) {
        *cutoff_ms = clock_wall_ms() - *cutoff_ms;
        return 0;
    }
    if (time_parse(text, cutoff_ms, err) == 0) return 0;
    return error_set(err, ERROR_INPUT,
                     "write a time such as 2020-11-25T18:00:00Z, or an age such as 25h",
                     "--started-before '%s' is neither a time nor an age", text);
}

int request_from_flags(struct options *options, struct error *err) {
    struct run_request *request = &options->request;
    *request = (struct run_request){
        .plan_path = options->plan_path,
        .overrides = options->flags[FLAG_SET],
        .state_dir = option_value(options, FLAG_STATE_DIR),
        .selection = {.hosts = options->flags[FLAG_HOSTS],
                      .excluded = options->flags[FLAG_EXCLUDE],
                      .cells = options->flags[FLAG_CELL],
                      .labels = options->flags[FLAG_LABEL],
                      .has_cutoff = option_given(options, FLAG_STARTED_BEFORE)},
        .operator_name = option_value(options, FLAG_OPERATOR),
        .reason = option_value(options, FLAG_REASON),
        .waivers = options->flags[FLAG_WAIVE],
        .broken = options->flags[FLAG_BROKEN],
        .only_stopped = option_given(options, FLAG_ONLY),
        .adopts = option_given(options, FLAG_ADOPT),
        .retries_failed = option_given(options, FLAG_RETRY_FAILED),
        .is_offline = option_given(options, FLAG_OFFLINE),
        .assumed_down = options->flags[FLAG_ASSUME_DOWN],
        .is_confirmed = option_given(options, FLAG_YES),
        .expected_plan_digest = option_value(options, FLAG_EXPECT_PLAN),
        .expected_run_digest = option_value(options, FLAG_EXPECT_RUN),
        .if_unfinished = options->choices[FLAG_IF_UNFINISHED],
        .take_over = option_value(options, FLAG_TAKE_OVER),
        .goes_without_lease = option_given(options, FLAG_WITHOUT_LEASE),
        .warn = warn_once,
        .say = say,
        .turn_to = turn_to,
        .is_site = options->plan_path && site_plan_is_at(options->plan_path),
        .fleets = options->flags[FLAG_FLEET],
    };
    if (request->fleets.count > 0 && !request->is_site && file_is_regular(options->plan_path))
        return error_set(err, ERROR_INPUT, "leave it out, or give the site's plan",
                         "--fleet is for a site, and %s lists no fleets", options->plan_path);
    if (request->assumed_down.count > 0 && !option_given(options, FLAG_DRY_RUN)) {
        return error_set(err, ERROR_INPUT, "add --dry-run; --broken names hosts that are truly bad",
                         "--assume-down is for a dry run");
    }
    if (read_finish_by(option_value(options, FLAG_FINISH_BY), &request->finish_by_ms, err) != 0)
        return -1;
    return read_cutoff(option_value(options, FLAG_STARTED_BEFORE),
                       &request->selection.started_before_ms, err);
}
