#include "cli/consent.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/host_set.h"
#include "cli/output.h"
#include "cli/views/forecast_view.h"
#include "plan/canonical.h"

enum { TURN_MS = 50, ANSWER_BYTES_MAX = 64, SET_BYTES_SHOWN = 300, CHANGES_SHOWN = 40 };

/* On stderr, so that stdout stays the run's own. */
static void show(const char *line, const char *ending) {
    struct text safe = {0};
    escape_add(&safe, ESCAPE_TERMINAL, line);
    text_add(&safe, ending);
    output_wrapped(stderr, safe.bytes);
    text_free(&safe);
}

static bool is_answered_with(uv_loop_t *loop, const char *question, const char *wanted) {
    show(question, " ");
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    while (poll(&input, 1, TURN_MS) <= 0) uv_run(loop, UV_RUN_NOWAIT);
    char line[ANSWER_BYTES_MAX];
    ssize_t count = read(STDIN_FILENO, line, sizeof line);
    const char *answer = line;
    size_t length = count > 0 ? (size_t)count : 0;
    if (length == sizeof line) (void)tcflush(STDIN_FILENO, TCIFLUSH);
    text_trim(&answer, &length);
    return length == strlen(wanted) && strncasecmp(answer, wanted, length) == 0;
}

static uint32_t fold_selection(const struct run_setup *setup, struct text *out) {
    const char **names = (const char **)memory_new(setup->fleet->host_count, sizeof *names);
    uint32_t count = 0;
    for (host_id host = 0; host < setup->fleet->host_count; host++) {
        if (setup->hosts[host].is_selected) names[count++] = setup->fleet->hosts[host].name;
    }
    host_set_fold(out, names, count);
    free((void *)names);
    return count;
}

const char *consent_deed(enum run_mode mode, bool only_stopped) {
    static const char *const deeds[] = {
        [MODE_RESTART] = "restart",
        [MODE_RECOVER] = "restart whichever are broken among",
        [MODE_RETIRE] = "stop, and leave out of service,",
        [MODE_UNRETIRE] = "bring back from retirement",
    };
    return only_stopped ? "start whichever are stopped among" : deeds[mode];
}

int consent_to_hosts(uv_loop_t *loop, const char *statement, uint32_t count, struct error *err) {
    struct short_text number;
    text_format(number.text, sizeof number.text, "%" PRIu32, count);
    show(statement, "\n");
    if (is_answered_with(loop, "Type the number of hosts to go on:", number.text)) return 0;
    return error_set(err, ERROR_INPUT, "run the command again to be asked again",
                     "the answer was not %" PRIu32 "; nothing was changed", count);
}

static int confirm_run(const struct controller *controller, struct error *err) {
    const struct run_setup *setup = &controller->header.setup;
    forecast_show_briefly(&controller->forecasting);
    struct text set = {0};
    struct text line = {0};
    uint32_t count = fold_selection(setup, &set);
    text_add_format(&line, "This will %s %" PRIu32 " of the %" PRIu32 " hosts of %s: %.*s%s",
                    consent_deed(setup->mode, setup->only_stopped), count, setup->fleet->host_count,
                    controller->plan->name, SET_BYTES_SHOWN, text_string(&set),
                    set.length > SET_BYTES_SHOWN ? "..." : "");
    if (setup->fleet->origin) {
        show(line.bytes, "\n");
        text_clear(&line);
        text_add_format(&line, "They are in %s.", setup->fleet->origin);
    }
    const int status = consent_to_hosts(controller->around.loop, line.bytes, count, err);
    text_free(&line);
    text_free(&set);
    return status;
}

/* Not wrapped: its spaces may be what has changed. */
static void show_plan_line(char sign, const char *line) {
    struct text safe = {0};
    escape_add(&safe, ESCAPE_TERMINAL, line);
    (void)fprintf(stderr, "  %c %s\n", sign, text_string(&safe));
    text_free(&safe);
}

/* As they are sorted, but with a key's old value before its new one. */
static int compare(const char *old, const char *new) {
    const int order = strcmp(old, new);
    return order > 0 && strncmp(old, new, strcspn(old, "=") + 1) == 0 ? -1 : order;
}

static void show_change(const struct controller *controller) {
    struct text_list old = controller->past.controller.plan_lines;
    struct text_list new = controller->plan->canonical;
    size_t changes = 0;
    bool has_lost_secret = false;
    show("The plan has changed since the run last read it:", "\n");
    for (size_t i = 0, j = 0; i < old.count || j < new.count;) {
        int order = i == old.count ? 1 : j == new.count ? -1 : compare(old.items[i], new.items[j]);
        if (order != 0 && changes++ < CHANGES_SHOWN) {
            show_plan_line(order < 0 ? '-' : '+', order < 0 ? old.items[i] : new.items[j]);
        }
        if (order < 0 && canonical_is_secret(old.items[i])) has_lost_secret = true;
        if (order <= 0) i++;
        if (order >= 0) j++;
    }
    if (changes > CHANGES_SHOWN) {
        (void)fprintf(stderr, "  and %zu more lines\n", changes - CHANGES_SHOWN);
    }
    if (has_lost_secret)
        show("A secret is not journaled. If it was given with --set, give that again.", "\n");
    show("The run keeps the hosts, floors and order that it started with.", "\n");
}

bool consent_to_change(uv_loop_t *loop, const char *statement) {
    if (statement) show(statement, "\n");
    return is_answered_with(loop, "Type yes to go on with it:", "yes");
}

static bool agrees_to_change(const struct controller *controller) {
    return consent_to_change(controller->around.loop, NULL);
}

struct approver consent_at_terminal(void) {
    return (struct approver){isatty(STDIN_FILENO), confirm_run, show_change, agrees_to_change};
}
