/* check.c: relight check. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check/programs.h"
#include "check/turned_away.h"
#include "cli/command.h"
#include "cli/commands/inspection.h"
#include "cli/output.h"
#include "live/reads/balancers.h"
#include "report/wrap.h"
#include "run/session.h"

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

static void try_readings(const struct session *session, struct review review,
                         const struct balancers *balancers) {
    struct text state_dir = {0};
    struct run_host *custody = inspection_read_custody(session, &state_dir);
    review.custody = custody;
    if (balancers)
        review_turned_away(&review,
                           &(struct probe_trial){.balancers = balancers, .hosts = custody});
    review_readings(&review);
    review_local_programs(&review, MODE_RESTART);
    review_remote_program(&review);
    free(custody);
    text_free(&state_dir);
}

static int check(struct session *session, const struct options *options, struct error *err) {
    bool is_live = option_given(options, FLAG_LIVE);
    if (!is_live && option_given(options, FLAG_STARTED_BEFORE))
        return error_set(err, ERROR_INPUT, "add --live",
                         "--started-before must ask the hosts, and check contacts none");
    bool reads_hosts = is_live || plan_has_inventory_at_hand(session->plan);
    if (is_live && session_load_live_fleet(session, false, err) != 0) return -1;
    if (!is_live && reads_hosts && session_load_fleet(session, err) != 0) return -1;
    struct findings findings = {0};
    struct review review = {
        .plan = session->plan,
        .around = &session->around,
        .selected = reads_hosts ? session->selected : NULL,
        .findings = &findings,
    };
    review_plan(&review);
    struct balancers *balancers = NULL;
    if (balancers_open(session->plan, &session->around, &balancers, err) == 0) {
        balancers_select(balancers, review.selected);
        balancers_review(balancers, is_live, &findings);
    } else {
        findings_add_error(&findings, "balancer", err);
    }
    if (is_live) try_readings(session, review, balancers);
    balancers_close(balancers);
    print_by_topic(&findings, option_given(options, FLAG_JSON));
    int status = conclude(&findings, options);
    findings_free(&findings);
    return status;
}

static int run(const struct options *options, struct error *err) {
    struct session session = {0};
    int status = session_open(&session, &options->request, err);
    if (status == 0) status = check(&session, options, err);
    session_close(&session);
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
