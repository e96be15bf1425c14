#include "report/closing.h"

#include <math.h>
#include <string.h>

#include "base/escape.h"
#include "report/groups.h"
#include "report/phrase.h"
#include "report/standing.h"

enum { FAILURES_EXPLAINED = 5 };

void safe_line_add(struct text *out, const char *format, ...) {
    struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_format_list(&line, format, arguments);
    va_end(arguments);
    escape_add(out, ESCAPE_TERMINAL, text_string(&line));
    text_add_char(out, '\n');
    text_free(&line);
}

void closing_add_headline(struct text *out, const struct progress *progress) {
    static const char *const openings[] = {
        [RUN_DONE] = "Done in",
        [RUN_FAILED] = "Finished with failures in",
        [RUN_HALTED] = "Halted after",
        [RUN_ABORTED] = "Aborted after",
        [RUN_INTERRUPTED] = "Interrupted after",
    };
    text_add_format(out, "%s %s", openings[progress->outcome],
                    duration_text(progress_elapsed_ms(progress, 0)).text);
    if (progress->end_reason && *progress->end_reason) {
        text_add_format(out, ": %s", progress->end_reason);
    }
}

void closing_add_results(struct text *out, const struct progress *progress) {
    uint32_t failed = progress->in_state[HOST_FAILED];
    uint32_t cut_short = progress_fold_group(progress, GROUP_FAILED, NULL) - failed;
    text_add_format(out, "%u done, %u failed, %u skipped, %u untouched",
                    progress->in_state[HOST_DONE], failed, progress->in_state[HOST_SKIPPED],
                    progress_fold_group(progress, GROUP_UNTOUCHED, NULL));
    if (cut_short > 0) text_add_format(out, ", %u cut short", cut_short);
    if (!progress->has_ended) text_add_format(out, ", %u in flight", progress_in_flight(progress));
}

bool closing_add_score(struct text *out, const struct progress *progress) {
    double error_percent = progress_forecast_error_percent(progress);
    if (isnan(error_percent)) return false;
    text_add_format(out, "forecast %s (p95 %s), took %s (%+.0f%%)",
                    duration_text(progress->forecast_p50_ms).text,
                    duration_text(progress->forecast_p95_ms).text,
                    duration_text(progress_worked_ms(progress, 0)).text, error_percent);
    if (progress->idle_ms > 0) {
        text_add_format(out, ", not counting %s stopped", duration_text(progress->idle_ms).text);
    }
    return true;
}

static void add_group(struct text *out, const struct progress *progress, enum host_group group,
                      const char *label) {
    struct text set = {0};
    uint32_t count = progress_fold_group(progress, group, &set);
    if (count > 0) safe_line_add(out, "%s (%u): %s", label, count, text_string(&set));
    text_free(&set);
}

static void add_failures(struct text *out, const struct progress *progress) {
    uint32_t count = 0;
    for (host_id id = 0; id < progress->host_count; id++) {
        const struct host_progress *host = &progress->hosts[id];
        if (host->state != HOST_FAILED || ++count > FAILURES_EXPLAINED) continue;
        safe_line_add(out, "Failed: %s: %s", progress->header->setup.fleet->hosts[id].name,
                      host->problem ? host->problem : "no reason was recorded");
    }
    if (count > FAILURES_EXPLAINED) {
        add_group(out, progress, GROUP_FAILED, "Failed in all");
    }
}

void closing_add_leftovers(struct text *out, const struct progress *progress) {
    const struct fleet *fleet = progress->header->setup.fleet;
    add_failures(out, progress);
    add_group(out, progress, GROUP_IN_FLIGHT, progress->has_ended ? "Left mid-way" : "In flight");
    add_group(out, progress, GROUP_SKIPPED, "Skipped");
    add_group(out, progress, GROUP_HELD, "Out of service, held by relight");
    add_group(out, progress, GROUP_FOREIGN, "Out of service, taken out by someone else");
    add_group(out, progress, GROUP_RETIRED, "Out of service, retired");
    for (cell_id cell = 0; cell < fleet->cell_count; cell++) {
        uint32_t share = progress->cells[cell].share_percent;
        if (share < 100) {
            safe_line_add(out, "Traffic share of cell %s is at %u%%", fleet->cells[cell].name,
                          share);
        }
    }
    for (size_t i = 0; i < progress->suspended_count; i++) {
        const struct suspended *it = &progress->suspended[i];
        safe_line_add(out, "Suspended, and still off: %s%s%.200s", it->name,
                      it->value ? ", to be restored to " : "", it->value ? it->value : "");
    }
    for (size_t i = 0; i < progress->warning_count; i++)
        safe_line_add(out, "Warning: %s", progress->warnings[i]);
}

static void add_step(struct text *out, const struct run_address *address, const char *lead,
                     const char *step) {
    struct text filled = {0};
    address_fill(&filled, address, step);
    safe_line_add(out, "%s%s", lead, text_string(&filled));
    text_free(&filled);
}

void closing_add_next_steps(struct text *out, const struct progress *progress,
                            const struct run_address *address) {
    bool has_failures = progress->in_state[HOST_FAILED] > 0;
    const char *advice = progress->has_ended && progress->advice ? progress->advice : "";
    if (*advice) add_step(out, address, "Next: ", advice);
    if (!progress->has_ended || run_outcome_is_unfinished(progress->outcome)) {
        add_step(out, address, "To continue:           ", "relight resume PLAN");
        if (has_failures)
            add_step(out, address, "To retry failed hosts: ", "relight resume PLAN --retry-failed");
        add_step(out, address, "To close the run:      ", "relight abort PLAN");
    } else if (has_failures || progress_fold_group(progress, GROUP_HELD, NULL) > 0) {
        if (!*advice) add_step(out, address, "To see what is wrong:  ", "relight diagnose PLAN");
        if (!strstr(advice, "relight recover"))
            add_step(out, address, "To bring them back:    ", "relight recover PLAN");
    }
}

void closing_add_message(struct text *out, const struct progress *progress,
                         const struct run_address *address) {
    struct text line = {0};
    closing_add_headline(&line, progress);
    safe_line_add(out, "%s", text_string(&line));
    text_clear(&line);
    closing_add_results(&line, progress);
    text_add(&line, "; ");
    standing_add_service(&line, progress);
    safe_line_add(out, "Hosts: %s", text_string(&line));
    text_clear(&line);
    if (closing_add_score(&line, progress)) safe_line_add(out, "Time: %s", text_string(&line));
    groups_add_lines(out, progress);
    closing_add_leftovers(out, progress);
    closing_add_next_steps(out, progress, address);
    text_free(&line);
}
