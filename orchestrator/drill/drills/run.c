#include "drill/drills/run.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/units.h"
#include "drill/drills/briefing.h"
#include "drill/drills/scorecard.h"

enum { EXIT_NOT_PLAYED = 2 };

static const struct drill *const drills[] = {
    &thread_limit_drill, &herd_drill,     &surge_drill,       &no_healthy_upstream_drill,
    &latched_drill,      &zero_502_drill, &lost_quorum_drill, &site_drill};

struct play {
    const struct drill_request *request;
    const struct drill *drill;
    uint32_t hosts;
    int events; /* With --json, what was stdout. All else then goes to stderr. */
};

/* Takes the reference to fields. */
static void emit(const struct play *play, const char *event, json_t *fields) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    json_t *line = json_pack("{ss ss}", "time",
                             time_text(now.tv_sec * MS_PER_SECOND + now.tv_nsec / 1000000).text,
                             "event", event);
    json_object_update_new(line, fields);
    char *text = json_dumps(line, JSON_COMPACT | JSON_REAL_PRECISION(9));
    if (play->request->as_json) dprintf(play->events, "%s\n", text);
    free(text);
    json_decref(line);
}

static int list(const struct play *play, struct error *err) {
    if (play->request->keeps || play->request->hosts)
        return error_set(err, ERROR_INPUT, "`relight drill` alone lists them", "no drill is named");
    for (size_t index = 0; index < COUNT_OF(drills); index++) {
        const struct drill *drill = drills[index];
        emit(play, "drill",
             json_pack("{ss ss si si si}", "name", drill->name, "summary", drill->summary, "hosts",
                       drill->hosts, "least_hosts", drill->least_hosts, "most_hosts",
                       drill->most_hosts));
        if (!play->request->as_json) printf("  %-20s %s\n", drill->name, drill->summary);
    }
    if (!play->request->as_json)
        puts(
            "\nrelight drill NAME          replays one, with a plain script and then with relight\n"
            "relight drill NAME --keep   causes the incident, and leaves it to you");
    return 0;
}

static int choose(struct play *play, struct error *err) {
    const struct drill_request *request = play->request;
    const char *names[COUNT_OF(drills)];
    for (size_t index = 0; index < COUNT_OF(drills); index++) {
        names[index] = drills[index]->name;
        if (text_equal(names[index], request->name)) play->drill = drills[index];
    }
    const struct drill *drill = play->drill;
    if (!drill) {
        const char *nearest = text_nearest(request->name, names, COUNT_OF(names));
        error_set(err, ERROR_INPUT, "`relight drill` lists them", "no drill is called \"%s\"",
                  request->name);
        if (nearest) error_remedy(err, "did you mean %s? %s", nearest, err->remedy);
        return -1;
    }
    play->hosts = drill->hosts;
    if (request->hosts && (count_parse(request->hosts, &play->hosts, err) != 0 ||
                           play->hosts < drill->least_hosts || play->hosts > drill->most_hosts)) {
        error_set(err, ERROR_INPUT, "", "%s cannot be played on \"%s\" hosts", drill->name,
                  request->hosts);
        return error_remedy(err, "give --hosts a number from %u to %u", drill->least_hosts,
                            drill->most_hosts);
    }
    return 0;
}

static void begin_round(const struct play *play, struct round *round) {
    *round = (struct round){.drill = play->drill,
                            .relight = play->request->relight,
                            .hosts = play->hosts,
                            .claims = json_array(),
                            .notes = json_array()};
    play->drill->build(round);
}

static int end_round(struct round *round, struct error *err) {
    json_decref(round->during);
    json_decref(round->afterwards);
    json_decref(round->claims);
    json_decref(round->notes);
    arena_free(&round->arena);
    return rehearsal_end(&round->stage, err);
}

static int play_round(const struct play *play, bool with_relight, json_t **card,
                      struct error *err) {
    const struct drill *drill = play->drill;
    struct round round;
    printf("%s== %s, round %s\n\n", with_relight ? "\n" : "", drill->name,
           with_relight ? "2: the same again, handled with relight"
                        : "1: handled by a plain script");
    begin_round(play, &round);
    if (with_relight && drill->foresee) drill->foresee(&round);
    drill->cause(&round);
    rehearsal_reset(&round.stage);
    (with_relight ? drill->handle_with_relight : drill->handle_plainly)(&round);
    *card = scorecard_describe(&round);
    return end_round(&round, err);
}

static int conclude(const struct play *play, json_t *plain, json_t *relight) {
    const char *name = play->drill->name;
    const char *reason = NULL;
    if (!scorecard_holds(plain)) reason = "the plain script did no harm, so it proves nothing";
    if (!scorecard_holds(relight)) reason = "relight did not meet the goal";
    printf("\n== %s, result\n\n", name);
    scorecard_print(play->drill, plain, relight);
    if (reason)
        printf("\nThe drill FAILED: %s.\n", reason);
    else
        printf("\nThe drill passed. To handle it yourself:\n  relight drill %s --keep\n", name);
    emit(play, "summary",
         json_pack("{ss ss ss? si sO sO}", "drill", name, "outcome", reason ? "failed" : "passed",
                   "reason", reason, "hosts", play->hosts, "naive", plain, "relight", relight));
    return reason ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int compare(const struct play *play, struct error *err) {
    json_t *plain = NULL;
    json_t *relight = NULL;
    int status = play_round(play, false, &plain, err);
    if (status == 0) status = play_round(play, true, &relight, err);
    if (status == 0) status = conclude(play, plain, relight);
    json_decref(plain);
    json_decref(relight);
    return status;
}

static int keep(const struct play *play, struct error *err) {
    struct round round;
    bool has_state_variable = getenv(STATE_VARIABLE) != NULL;
    begin_round(play, &round);
    play->drill->cause(&round);
    rehearsal_reset(&round.stage);
    bool is_ready = rehearsal_goes_on(&round.stage);
    if (is_ready) emit(play, "ready", briefing_print(&round, has_state_variable));
    rehearsal_pause(&round.stage, TIME_NEVER);
    int status = end_round(&round, err);
    return is_ready && status == EXIT_INTERRUPTED ? EXIT_SUCCESS : status;
}

static void report_error(const struct play *play, const struct error *err) {
    struct text cause = {0};
    struct text remedy = {0};
    escape_add(&cause, ESCAPE_TERMINAL, err->cause);
    escape_add(&remedy, ESCAPE_TERMINAL, err->remedy);
    (void)fflush(stdout);
    (void)fprintf(stderr, "relight: %s\n  %s\n", text_string(&cause), text_string(&remedy));
    emit(play, "error",
         json_pack("{ss ss}", "reason", text_string(&cause), "remedy", text_string(&remedy)));
    text_free(&cause);
    text_free(&remedy);
}

int drill_run(const struct drill_request *request) {
    struct play play = {.request = request};
    struct error err;
    if (request->as_json) {
        play.events = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    int status = request->name ? choose(&play, &err) : list(&play, &err);
    if (status == 0 && play.drill)
        status = request->keeps ? keep(&play, &err) : compare(&play, &err);
    if (status == EXIT_INTERRUPTED) {
        puts("\nInterrupted. The fleet is gone.");
        emit(&play, "summary",
             json_pack("{ss ss}", "drill", request->name, "outcome", "interrupted"));
    }
    if (status < 0) report_error(&play, &err);
    return status < 0 ? EXIT_NOT_PLAYED : status;
}
