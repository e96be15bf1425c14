/* check.c: relight check. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check/programs.h"
#include "cli/command.h"
#include "cli/commands/inspection.h"
#include "cli/output.h"
#include "live/reads/balancers.h"
#include "report/wrap.h"
#include "run/job.h"

enum { TEXT_COLUMN = 21, REMEDY_COLUMN = 24 };

static const char *const level_names[] = {"ok", "without", "warning", "fault"};

static void print_hanging(const struct text *line, uint32_t hang) {
    struct text out = {0};
    wrap_add_hanging(&out, text_string(line), wrap_columns(STDOUT_FILENO), hang);
    text_add_char(&out, '\n');
    output_bytes(out.bytes, out.length);
    text_free(&out);
}

static void print_line(const struct finding *finding) {
    static const char *const colours[] = {"\033[32m", "\033[2m", "\033[33m", "\033[1;31m"};
    struct text line = {0};
    bool has_colour = output_has_colour();
    text_add_format(&line, "%s%-8s%s %-11s ", has_colour ? colours[finding->level] : "",
                    level_names[finding->level], has_colour ? "\033[0m" : "", finding->topic);
    if (finding->place.file) {
        escape_add(&line, ESCAPE_TERMINAL, finding->place.file);
        if (finding->place.line > 0) text_add_format(&line, ":%u", finding->place.line);
        text_add(&line, ": ");
    }
    escape_add(&line, ESCAPE_TERMINAL, finding->text);
    uint32_t hang = TEXT_COLUMN;
    if (finding->remedy && finding->level == FINDING_WITHOUT) {
        text_add(&line, "; ");
    } else if (finding->remedy) {
        print_hanging(&line, hang);
        text_clear(&line);
        text_add_format(&line, "%*s", REMEDY_COLUMN, "-> ");
        hang = REMEDY_COLUMN;
    }
    if (finding->remedy) escape_add(&line, ESCAPE_TERMINAL, finding->remedy);
    print_hanging(&line, hang);
    text_free(&line);
}

static void print_event(const struct finding *finding) {
    json_t *fields = json_pack("{s:s, s:s, s:o}", "level", level_names[finding->level], "topic",
                               finding->topic, "reason", output_string(finding->text));
    if (finding->remedy) json_object_set_new(fields, "remedy", output_string(finding->remedy));
    if (finding->place.file) {
        json_object_set_new(fields, "file", output_string(finding->place.file));
        json_object_set_new(fields, "line", json_integer(finding->place.line));
    }
    output_event("finding", fields);
}

/* What the plan says of a topic, and what trying it showed, stand together. */
static void print_by_topic(const struct findings *findings, bool as_json) {
    struct name_table printed = {0};
    for (size_t first = 0; first < findings->count; first++) {
        const char *topic = findings->items[first].topic;
        if (name_table_get(&printed, topic, NULL)) continue;
        name_table_put(&printed, topic, 0);
        for (size_t i = first; i < findings->count; i++) {
            if (strcmp(findings->items[i].topic, topic) != 0) continue;
            (as_json ? print_event : print_line)(&findings->items[i]);
        }
    }
    name_table_free(&printed);
}

static int conclude(const struct findings *findings, const struct options *options) {
    size_t faults = findings_count(findings, FINDING_FAULT);
    size_t warnings = findings_count(findings, FINDING_WARNING);
    bool is_live = option_given(options, FLAG_LIVE);
    if (option_given(options, FLAG_JSON)) {
        output_event("check",
                     json_pack("{s:s, s:b, s:I, s:I, s:I}", "outcome", faults > 0 ? "fault" : "ok",
                               "live", is_live, "faults", (json_int_t)faults, "warnings",
                               (json_int_t)warnings, "without",
                               (json_int_t)findings_count(findings, FINDING_WITHOUT)));
    } else if (faults > 0) {
        output_line("%zu fault%s to fix.", faults, plural(faults));
    } else {
        output_advice("No fault%s. Next: %s", warnings > 0 ? ", but see the warnings" : "",
                      is_live ? "relight restart PLAN --dry-run" : "relight check PLAN --live");
    }
    struct error first;
    if (findings_refuse(findings, &first) == 0) return EXIT_DONE;
    if (!output_is_terminal()) output_error(&first, false); /* A script may keep only stderr. */
    return EXIT_BAD_INPUT;
}

static void review_balancers(const struct review *review, bool is_live) {
    struct balancers *balancers = NULL;
    struct error err;
    if (balancers_open(review->plan, review->around, &balancers, &err) == 0) {
        balancers_select(balancers, review->selected);
        balancers_review(balancers, is_live, review->findings);
    } else {
        findings_add_error(review->findings, "balancer", &err);
    }
    balancers_close(balancers);
}

static void try_readings(const struct session *session, struct review review) {
    struct text state_dir = {0};
    struct run_host *custody = inspection_read_custody(session, &state_dir);
    review.custody = custody;
    review_readings(&review);
    review_remote_program(&review);
    free(custody);
    text_free(&state_dir);
}

static void review_ending(struct job *job, struct findings *findings) {
    struct forecasting *forecasting = &job->controller.forecasting;
    const struct sim_result *result = &forecasting->forecast.typical.result;
    struct error err;
    forecasting->is_brief = true;
    if (job_forecast(job, findings, &err) != 0) {
        findings_add_error(findings, "run", &err);
    } else if (!result->has_ended || result->outcome == RUN_DONE) {
        findings_add(findings, FINDING_OK, "run", NOWHERE, "nothing is seen to stop a restart");
    } else {
        findings_add(findings, FINDING_WARNING, "run", NOWHERE, "a restart would %s: %s",
                     result->outcome == RUN_FAILED ? "end in trouble" : "halt", result->reason);
        findings_advise(findings, "`relight restart PLAN --dry-run` says more");
    }
}

/* A dry run of a restart, with every reading tried between its review and its forecast. */
static void review_live(struct job *job, const struct review *review) {
    struct error err;
    if (job_review(job, review->findings, &err) != 0) {
        review_balancers(review, true);
        findings_add_error(review->findings, "run", &err);
    }
    try_readings(&job->fleet_lock.session, *review);
    if (findings_count(review->findings, FINDING_FAULT) == 0) review_ending(job, review->findings);
    findings_drop_repeats(review->findings);
}

static int check(struct job *job, const struct options *options, struct error *err) {
    struct session *session = &job->fleet_lock.session;
    bool is_live = option_given(options, FLAG_LIVE);
    if (!is_live && option_given(options, FLAG_STARTED_BEFORE))
        return error_set(err, ERROR_INPUT, "add --live",
                         "--started-before must ask the hosts, and check contacts none");
    bool reads_hosts = is_live || plan_has_inventory_at_hand(session->plan);
    if (is_live && session_load_live_fleet(session, false, err) != 0) return -1;
    if (!is_live && reads_hosts && session_load_fleet(session, err) != 0) return -1;
    struct findings findings = {0};
    const struct review review = {
        .plan = session->plan,
        .around = &session->around,
        .selected = reads_hosts ? session->selected : NULL,
        .findings = &findings,
    };
    review_plan(&review);
    if (is_live) {
        review_live(job, &review);
    } else {
        review_balancers(&review, false);
    }
    print_by_topic(&findings, option_given(options, FLAG_JSON));
    int status = conclude(&findings, options);
    findings_free(&findings);
    return status;
}

static int run(const struct options *options, struct error *err) {
    struct job job = {.kind = JOB_NEW_RUN, .mode = MODE_RESTART};
    int status = option_given(options, FLAG_LIVE)
                     ? fleet_lock_open(&job.fleet_lock, &options->request, "check", err)
                     : session_open(&job.fleet_lock.session, &options->request, err);
    if (status == 0) status = check(&job, options, err);
    job_close(&job);
    return status;
}

const struct command check_command = {
    .name = "check",
    .summary = "Validate a plan and its timing, and name what it goes without.",
    .details = "Prints a line for each protection: ok, without, warning or fault. It reads only "
               "the plan and its inventory file, unless --live asks it to try every reading on the "
               "real fleet. It never changes anything, and exits 2 on a fault.",
    .example = "relight check edge.yaml --live",
    .needs_plan = true,
    .on_site = SITE_BY_FLEET,
    .flags = SELECTION_FLAGS | FLAG_BIT(FLAG_LIVE),
    .run = run,
};
