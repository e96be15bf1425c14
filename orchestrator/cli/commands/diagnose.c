/* relight diagnose: what is wrong with each host, and whether a restart can help. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host_set.h"
#include "base/text.h"
#include "cli/commands/inspection.h"
#include "cli/output.h"
#include "health/diagnosis.h"
#include "live/clock.h"
#include "plan/headroom_plan.h"
#include "report/wrap.h"

enum {
    ALL_PARTS = LOOK_IDENTITY | LOOK_PROBES | LOOK_HEADROOM | LOOK_MAP_ANYWAY,
    ROUND_GAP_MS = 1000,
    ROUNDS_LEAST = 2, /* Counters and maps tell only by how they change. */
    ROUNDS_FOR_ERRORS = 3,
    ROUNDS_MAX = 8,
    EXAMPLES_SHOWN = 5,
    PIPED_COLUMNS = 78,
};

struct case_note {
    enum cause cause;
    struct text evidence;
};

struct diagnosis_run {
    struct inspection inspection;
    struct balancers *balancers;
    struct case_note *notes; /* By host_id. */
    bool *suspects;          /* By host_id: to be looked at in the next round. */
    double usual_latency_ms;
    uint32_t counts[CAUSE_COUNT];
    char *balancer_problem;
    char *authority_problem;
};

static const struct {
    const char *name;
    const char *sentence;
} helps[] = {[RESTART_HELPS] = {"yes", "A restart helps."},
             [RESTART_MAY_HELP] = {"maybe", "A restart may help."},
             [RESTART_DOES_NOT_HELP] = {"no", "A restart will not help."}};

static double usual_latency_ms(const struct survey *survey, uint32_t host_count) {
    double *latencies = memory_new(host_count, sizeof *latencies);
    size_t count = 0;
    for (host_id host = 0; host < host_count; host++)
        if (survey->looks[host].probes.verdict == VERDICT_PASS)
            latencies[count++] = survey->looks[host].probes.latency_ms;
    figures_sort(latencies, count);
    double median = count > 0 ? latencies[(count - 1) / 2] : 0;
    free(latencies);
    return median;
}

/* Judges the suspects, and returns how many rounds their troubles call for. */
static uint32_t judge_round(struct diagnosis_run *diagnosis, const struct survey *survey,
                            bool balancer_had_time) {
    const struct inspection *inspection = &diagnosis->inspection;
    const struct headroom_plan *headroom = inspection->session.plan->headroom;
    uint32_t rounds = 1;
    for (host_id host = 0; host < inspection->session.fleet.host_count; host++) {
        if (!diagnosis->suspects[host]) continue;
        struct host_signs signs = {.look = &survey->looks[host],
                                   .view = survey->views ? &survey->views[host] : NULL,
                                   .balancer_had_time = balancer_had_time,
                                   .is_held = inspection->held[host],
                                   .usual_latency_ms = diagnosis->usual_latency_ms};
        if (headroom) signs.min_free = headroom->min_free;
        struct case_note *note = &diagnosis->notes[host];
        text_clear(&note->evidence);
        note->cause = diagnose(&signs, &note->evidence);
        diagnosis->suspects[host] =
            note->cause != CAUSE_NONE || inspection->host_count <= SMALL_FLEET_HOSTS;
        if (diagnosis->suspects[host]) rounds = count_max(rounds, ROUNDS_LEAST);
        if (note->cause == CAUSE_FAILING) rounds = count_max(rounds, ROUNDS_FOR_ERRORS);
        if (note->cause == CAUSE_STOPPED && signs.view && signs.view->check == CHECK_UP)
            rounds = ROUNDS_MAX;
    }
    return rounds;
}

static void examine(struct diagnosis_run *diagnosis) {
    struct inspection *inspection = &diagnosis->inspection;
    int64_t first_ms = clock_boot_ms();
    for (uint32_t round = 1;; round++) {
        struct survey survey;
        int64_t start_ms = clock_boot_ms();
        inspection_survey(inspection, diagnosis->suspects, ALL_PARTS, diagnosis->balancers,
                          &survey);
        if (round == 1)
            diagnosis->usual_latency_ms =
                usual_latency_ms(&survey, inspection->session.fleet.host_count);
        int64_t notice_ms = balancers_traits(diagnosis->balancers).notice_ms;
        bool had_time = round == ROUNDS_MAX ? start_ms - first_ms > notice_ms
                                            : notice_ms > 0 && start_ms - first_ms > notice_ms;
        uint32_t rounds = judge_round(diagnosis, &survey, had_time);
        memory_replace(&diagnosis->balancer_problem, survey.balancer_problem);
        memory_replace(&diagnosis->authority_problem, survey.authority_problem);
        survey_free(&survey);
        if (round >= rounds || !inspection_pause(start_ms + ROUND_GAP_MS)) return;
    }
}

/* A paragraph, so it is broken into lines even in a pipe. */
static void print_advice(const char *text) {
    static const char indent[] = "  ";
    size_t width = wrap_columns(STDOUT_FILENO) > 0 ? strlen(text) : PIPED_COLUMNS - strlen(indent);
    while (*text) {
        size_t length = strlen(text);
        const char *gap = length > width ? memrchr(text, ' ', width + 1) : NULL;
        if (gap) length = (size_t)(gap - text);
        output_prose("%s%.*s", indent, (int)length, text);
        text += length + (gap != NULL);
    }
}

static void print_cause(const struct diagnosis_run *diagnosis, enum cause cause) {
    const struct fleet *fleet = &diagnosis->inspection.session.fleet;
    const struct cause_card *card = &cause_cards[cause];
    const char **names = (const char **)memory_new(diagnosis->counts[cause], sizeof *names);
    host_id examples[EXAMPLES_SHOWN];
    size_t count = 0;
    for (host_id host = 0; host < fleet->host_count; host++) {
        if (!diagnosis->inspection.hosts[host] || diagnosis->notes[host].cause != cause) continue;
        if (count < EXAMPLES_SHOWN) examples[count] = host;
        names[count++] = fleet->hosts[host].name;
    }
    struct text text = {0};
    host_set_fold(&text, names, count);
    output_prose("%s, %zu host%s: %s", card->title, count, plural(count), text_string(&text));
    for (size_t i = 0; i < count && i < EXAMPLES_SHOWN; i++)
        output_prose("    %s: %s", names[i], text_string(&diagnosis->notes[examples[i]].evidence));
    if (count > EXAMPLES_SHOWN)
        output_prose("    ... and %zu more; --json lists all", count - EXAMPLES_SHOWN);
    text_clear(&text);
    text_add_format(&text, "%s %s", helps[card->help].sentence, card->advice);
    print_advice(text.bytes);
    output_prose("%s", "");
    text_free(&text);
    free((void *)names);
}

static void print_text(const struct diagnosis_run *diagnosis) {
    const struct inspection *inspection = &diagnosis->inspection;
    for (enum cause cause = 0; cause < CAUSE_NONE; cause++)
        if (diagnosis->counts[cause] > 0) print_cause(diagnosis, cause);
    if (diagnosis->balancer_problem)
        output_prose("The balancer could not be read: %s", diagnosis->balancer_problem);
    if (diagnosis->authority_problem)
        output_prose("No map could be judged: %s", diagnosis->authority_problem);
    output_prose("%u of %u host%s healthy.", diagnosis->counts[CAUSE_NONE], inspection->host_count,
                 plural(inspection->host_count));
    if (inspection->retired_count > 0)
        output_prose("%u more retired, and not looked at.", inspection->retired_count);
}

static json_t *note_json(const struct fleet *fleet, host_id host, const struct case_note *note) {
    const struct cause_card *card = &cause_cards[note->cause];
    json_t *fields = json_about_host(fleet, host);
    json_object_set_new(fields, "cause", json_string(card->name));
    if (note->cause != CAUSE_NONE)
        json_object_update_new(fields, json_pack("{s:o, s:s, s:s}", "reason",
                                                 output_string(text_string(&note->evidence)),
                                                 "restart_helps", helps[card->help].name, "advice",
                                                 card->advice));
    return fields;
}

static void print_json(const struct diagnosis_run *diagnosis, bool has_trouble) {
    const struct fleet *fleet = &diagnosis->inspection.session.fleet;
    json_t *causes = json_object();
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (diagnosis->counts[cause] == 0) continue;
        json_t *names = json_array();
        json_object_set_new(causes, cause_cards[cause].name, names);
        for (host_id host = 0; host < fleet->host_count; host++) {
            if (!diagnosis->inspection.hosts[host] || diagnosis->notes[host].cause != cause)
                continue;
            output_event("diagnosis", note_json(fleet, host, &diagnosis->notes[host]));
            json_array_append_new(names, output_string(fleet->hosts[host].name));
        }
    }
    output_event("summary",
                 json_pack("{s:s, s:o, s:o, s:o}", "outcome", has_trouble ? "trouble" : "ok",
                           "causes", causes, "balancer_problem",
                           output_string(diagnosis->balancer_problem), "authority_problem",
                           output_string(diagnosis->authority_problem)));
}

static int conclude(struct diagnosis_run *diagnosis) {
    const struct inspection *inspection = &diagnosis->inspection;
    for (host_id host = 0; host < inspection->session.fleet.host_count; host++)
        diagnosis->counts[diagnosis->notes[host].cause] += inspection->hosts[host];
    bool has_trouble =
        diagnosis->counts[CAUSE_NONE] < inspection->host_count || diagnosis->balancer_problem;
    if (inspection->as_json)
        print_json(diagnosis, has_trouble);
    else
        print_text(diagnosis);
    return has_trouble ? EXIT_TROUBLE : EXIT_DONE;
}

static int diagnose_fleet(struct diagnosis_run *diagnosis) {
    uint32_t host_count = diagnosis->inspection.session.fleet.host_count;
    diagnosis->notes = memory_new(host_count, sizeof *diagnosis->notes);
    diagnosis->suspects = memory_new(host_count, sizeof *diagnosis->suspects);
    memcpy(diagnosis->suspects, diagnosis->inspection.hosts,
           host_count * sizeof *diagnosis->suspects);
    balancers_select(diagnosis->balancers, diagnosis->inspection.hosts);
    examine(diagnosis);
    int status = inspection_is_interrupted() ? EXIT_INTERRUPTED : conclude(diagnosis);
    for (host_id host = 0; host < host_count; host++) text_free(&diagnosis->notes[host].evidence);
    free(diagnosis->notes);
    free(diagnosis->suspects);
    free(diagnosis->balancer_problem);
    free(diagnosis->authority_problem);
    balancers_close(diagnosis->balancers);
    return status;
}

static int run(const struct options *options, struct error *err) {
    struct diagnosis_run diagnosis = {0};
    const struct session *session = &diagnosis.inspection.session;
    int status = inspection_open(&diagnosis.inspection, options, err);
    if (status == 0)
        status = balancers_open(session->plan, &session->around, &diagnosis.balancers, err);
    if (status == 0) status = diagnose_fleet(&diagnosis);
    inspection_close(&diagnosis.inspection);
    return status;
}

const struct command diagnose_command = {
    .name = "diagnose",
    .summary = "Say what is wrong with each host, and whether a restart can help.",
    .details =
        "Changes nothing. Looks at the hosts a few times, a second apart, and groups them by "
        "cause. Exits 1 when any host has trouble or cannot be read.",
    .example = "relight diagnose edge.yaml --cell b",
    .needs_plan = true,
    .flags = SELECTION_FLAGS,
    .run = run,
};
