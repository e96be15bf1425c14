/* relight diagnose: what is wrong with each host, and whether a restart can help. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host_set.h"
#include "base/text.h"
#include "check/preflight.h"
#include "cli/commands/inspection.h"
#include "cli/output.h"
#include "cli/views/groups_view.h"
#include "health/diagnosis.h"
#include "live/clock.h"
#include "plan/cluster_plan.h"
#include "plan/headroom_plan.h"
#include "report/wrap.h"
#include "run/last_restarts.h"

enum {
    ALL_PARTS =
        LOOK_IDENTITY | LOOK_PROBES | LOOK_HEADROOM | LOOK_MAP_ANYWAY | LOOK_REQUESTS | LOOK_MEMBER,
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
    struct request_counts first_counts;
    struct requests requests; /* Since those. */
};

/* Its arrays are by host_id. */
struct diagnosis_run {
    struct inspection inspection;
    struct balancers *balancers;
    struct run_setup setup; /* As `recover` would have it. */
    struct last_restarts restarts;
    struct survey surveys[ROUNDS_MAX + 1]; /* And one of the peers. */
    size_t survey_count;
    struct triage_host *hosts; /* Each with its latest look. */
    struct case_note *notes;
    bool *suspects; /* To be looked at in the next round. */
    struct cluster_settings cluster;
    struct cluster_view groups; /* Zeroed for a fleet that is no cluster. */
    double usual_latency_ms;
    uint32_t counts[CAUSE_COUNT];
    const char *refusal; /* Why `recover` would not begin, with the remedy; or NULL. */
    const char *balancer_problem;
    const char *authority_problem;
    struct arena arena;
};

static const struct {
    const char *name;
    const char *sentence;
} helps[] = {[RESTART_HELPS] = {"yes", "A restart helps."},
             [RESTART_MAY_HELP] = {"maybe", "A restart may help."},
             [RESTART_DOES_NOT_HELP] = {"no", "A restart will not help."}};

static const struct {
    const char *name;           /* For --json: add, never rename. */
    const char *before, *after; /* The hosts' names. */
} steps[NEXT_STEP_COUNT] = {
    [NEXT_NOTHING] = {"nothing", "leave", " alone"},
    [NEXT_START] = {"start", "start", ", as far as the others have room"},
    [NEXT_RESTART] = {"restart", "restart", ", as the canary and the floor allow"},
    [NEXT_WAIT] = {"wait", "give",
                   " time and start any stopped peers, and then restart only what still fails"},
    [NEXT_PUT_BACK] = {"put_back", "put", " back with no restart, once the balancer agrees"},
    [NEXT_AWAIT_WITNESS] = {"await_witness", "leave",
                            " alone for lack of a second witness; --broken gives it your word"},
    [NEXT_SKIP] = {"skip", "pass over",
                   ", which someone else has taken out of the balancer; --adopt takes charge"},
    [NEXT_REFUSE] = {"refuse", "refuse to run, and so leave", " alone"},
    [NEXT_AWAIT_POSITION] = {"await_position", "halt, and leave",
                             " stopped until every position is known"},
};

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

static void note_requests(struct case_note *note, struct triage_host *host) {
    const bool has_own = host->look && host->look->requests.is_known;
    if (!has_own && !host->view) return;
    const struct request_counts counts = has_own ? host->look->requests : host->view->requests;
    if (!note->first_counts.is_known) note->first_counts = counts;
    note->requests = requests_between(note->first_counts, counts);
    host->witnesses = requests_mostly_fail(note->requests) ? BIT(WITNESS_REQUESTS) : 0;
}

static const struct survey *look_at(struct diagnosis_run *diagnosis, const bool *hosts,
                                    unsigned parts, struct balancers *balancers) {
    REQUIRE(diagnosis->survey_count < COUNT_OF(diagnosis->surveys));
    struct survey *survey = &diagnosis->surveys[diagnosis->survey_count++];
    inspection_survey(&diagnosis->inspection, hosts, parts, balancers, survey);
    for (host_id id = 0; id < diagnosis->setup.fleet->host_count; id++) {
        struct triage_host *host = &diagnosis->hosts[id];
        if (hosts[id]) host->look = &survey->looks[id];
        if (balancers) host->view = survey->views ? &survey->views[id] : NULL;
        note_requests(&diagnosis->notes[id], host);
    }
    return survey;
}

/* A failing host is judged beside its peers, selected or not: all of them, or some evenly spread.
 */
static void look_at_peers(struct diagnosis_run *diagnosis) {
    const struct inspection *inspection = &diagnosis->inspection;
    const uint32_t host_count = diagnosis->setup.fleet->host_count;
    bool *peers = arena_new(&diagnosis->arena, host_count, sizeof *peers);
    const uint32_t stride = 1 + (host_count - inspection->host_count) / (SMALL_FLEET_HOSTS + 1);
    uint32_t others = 0;
    bool has_failure = false;
    for (host_id id = 0; id < host_count; id++) {
        const struct host_look *look = diagnosis->hosts[id].look;
        has_failure |= look && look->probes.verdict != VERDICT_PASS;
        peers[id] = inspection->members[id] && !look && others++ % stride == 0;
    }
    if (has_failure && others > 0)
        (void)look_at(diagnosis, peers, LOOK_IDENTITY | LOOK_PROBES, NULL);
}

static void look_at_cluster(struct diagnosis_run *diagnosis) {
    struct survey survey;
    diagnosis->cluster = plan_cluster_settings(diagnosis->inspection.session.plan);
    if (!diagnosis->cluster.is_present) return;
    inspection_survey(&diagnosis->inspection, NULL,
                      LOOK_IDENTITY | LOOK_PROBES | LOOK_MEMBER | LOOK_POSITION, NULL, &survey);
    diagnosis->groups =
        cluster_view_of_looks(diagnosis->setup.fleet, survey.looks, &diagnosis->arena);
    survey_free(&survey);
}

/* Judges the selected hosts, and returns how many rounds their troubles call for. */
static uint32_t judge_round(struct diagnosis_run *diagnosis, bool balancer_had_time) {
    const struct inspection *inspection = &diagnosis->inspection;
    const struct headroom_plan *headroom = inspection->session.plan->headroom;
    uint32_t rounds = 1;
    triage_fleet(&diagnosis->setup, diagnosis->hosts);
    triage_cluster(&diagnosis->groups, &diagnosis->cluster, diagnosis->hosts);
    for (host_id id = 0; id < inspection->session.fleet.host_count; id++) {
        if (!inspection->hosts[id]) continue;
        struct triage_host *host = &diagnosis->hosts[id];
        struct case_note *note = &diagnosis->notes[id];
        if (diagnosis->refusal && host->next_step != NEXT_NOTHING) host->next_step = NEXT_REFUSE;
        struct host_signs signs = {.look = host->look,
                                   .view = host->view,
                                   .balancer_had_time = balancer_had_time,
                                   .is_held = inspection->held[id],
                                   .peers = host->peers,
                                   .last_restart = diagnosis->restarts.hosts[id],
                                   .requests = note->requests,
                                   .usual_latency_ms = diagnosis->usual_latency_ms};
        if (headroom) signs.min_free = headroom->min_free;
        text_clear(&note->evidence);
        note->cause = diagnose(&signs, &note->evidence);
        diagnosis->suspects[id] =
            note->cause != CAUSE_NONE || inspection->host_count <= SMALL_FLEET_HOSTS;
        if (diagnosis->suspects[id]) rounds = count_max(rounds, ROUNDS_LEAST);
        if (note->cause == CAUSE_FAILING) rounds = count_max(rounds, ROUNDS_FOR_ERRORS);
        const bool is_refused = host->look->probes.contact == CONTACT_REFUSED;
        if (is_refused && !balancer_had_time && host->condition.state == HEALTH_DOUBT)
            rounds = ROUNDS_MAX;
    }
    return rounds;
}

static void examine(struct diagnosis_run *diagnosis) {
    const int64_t first_ms = clock_boot_ms();
    for (uint32_t round = 1;; round++) {
        const int64_t start_ms = clock_boot_ms();
        const struct survey *survey =
            look_at(diagnosis, diagnosis->suspects, ALL_PARTS, diagnosis->balancers);
        if (round == 1) {
            diagnosis->usual_latency_ms =
                usual_latency_ms(survey, diagnosis->setup.fleet->host_count);
            look_at_peers(diagnosis);
            look_at_cluster(diagnosis);
        }
        const int64_t notice_ms = balancers_traits(diagnosis->balancers).notice_ms;
        const bool had_time =
            (round == ROUNDS_MAX || notice_ms > 0) && start_ms - first_ms > notice_ms;
        diagnosis->balancer_problem = survey->balancer_problem;
        diagnosis->authority_problem = survey->authority_problem;
        if (round >= judge_round(diagnosis, had_time) || !inspection_pause(start_ms + ROUND_GAP_MS))
            return;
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

static void print_step(const struct diagnosis_run *diagnosis, enum cause cause,
                       enum next_step step) {
    const struct fleet *fleet = diagnosis->setup.fleet;
    const char **names = (const char **)memory_new(diagnosis->counts[cause], sizeof *names);
    size_t count = 0;
    for (host_id host = 0; host < fleet->host_count; host++) {
        if (diagnosis->inspection.hosts[host] && diagnosis->notes[host].cause == cause &&
            diagnosis->hosts[host].next_step == step)
            names[count++] = fleet->hosts[host].name;
    }
    if (count > 0) {
        struct text text = {0};
        text_add_format(&text, "`relight recover` would %s ", steps[step].before);
        if (count < diagnosis->counts[cause])
            host_set_fold(&text, names, count);
        else
            text_add(&text, count == 1 ? "it" : "them");
        text_add_format(&text, "%s.", steps[step].after);
        print_advice(text.bytes);
        text_free(&text);
    }
    free((void *)names);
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
    for (enum next_step step = 0; step < NEXT_STEP_COUNT; step++)
        print_step(diagnosis, cause, step);
    output_prose("%s", "");
    text_free(&text);
    free((void *)names);
}

static void print_groups(const struct diagnosis_run *diagnosis) {
    struct arena arena = {0};
    const struct text_list lines =
        cluster_view_lines(&diagnosis->groups, &diagnosis->cluster, &arena);
    for (size_t i = 0; i < lines.count; i++) output_prose("%s", lines.items[i]);
    arena_free(&arena);
}

static void print_text(const struct diagnosis_run *diagnosis) {
    const struct inspection *inspection = &diagnosis->inspection;
    for (enum cause cause = 0; cause < CAUSE_NONE; cause++)
        if (diagnosis->counts[cause] > 0) print_cause(diagnosis, cause);
    print_groups(diagnosis);
    if (diagnosis->balancer_problem)
        output_prose("The balancer could not be read: %s", diagnosis->balancer_problem);
    else if (diagnosis->refusal)
        output_prose("`relight recover` would be refused: %s", diagnosis->refusal);
    if (diagnosis->authority_problem)
        output_prose("No map could be judged: %s", diagnosis->authority_problem);
    if (diagnosis->restarts.unfinished_run)
        output_prose("Run %s is unfinished, and no other can begin before it ends; `relight "
                     "status` says more.",
                     diagnosis->restarts.unfinished_run);
    output_prose("%u of %u host%s healthy.", diagnosis->counts[CAUSE_NONE], inspection->host_count,
                 plural(inspection->host_count));
    if (inspection->retired_count > 0)
        output_prose("%u more retired, and not looked at.", inspection->retired_count);
}

static json_t *witnesses_json(unsigned witnesses) {
    static const char *const names[] = {[WITNESS_PROBES] = "probes",
                                        [WITNESS_BALANCER] = "balancer",
                                        [WITNESS_REQUESTS] = "requests",
                                        [WITNESS_PROCESS] = "process"};
    json_t *list = json_array();
    for (size_t witness = 0; witness < COUNT_OF(names); witness++)
        if (witnesses & BIT(witness)) json_array_append_new(list, json_string(names[witness]));
    return list;
}

static json_t *note_json(const struct diagnosis_run *diagnosis, host_id host) {
    const struct case_note *note = &diagnosis->notes[host];
    const struct triage_host *found = &diagnosis->hosts[host];
    const struct cause_card *card = &cause_cards[note->cause];
    json_t *fields = json_about_host(diagnosis->setup.fleet, host);
    json_object_set_new(fields, "cause", json_string(card->name));
    json_object_set_new(fields, "recover_would", json_string(steps[found->next_step].name));
    json_object_set_new(fields, "witnesses",
                        witnesses_json(found->condition.witnesses | found->witnesses));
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
            output_event("diagnosis", note_json(diagnosis, host));
            json_array_append_new(names, output_string(fleet->hosts[host].name));
        }
    }
    json_t *summary =
        json_pack("{s:s, s:o, s:o, s:o, s:o}", "outcome", has_trouble ? "trouble" : "ok", "causes",
                  causes, "balancer_problem", output_string(diagnosis->balancer_problem),
                  "authority_problem", output_string(diagnosis->authority_problem),
                  "unfinished_run", output_string(diagnosis->restarts.unfinished_run));
    json_object_set_new(summary, "refusal", output_string(diagnosis->refusal));
    groups_view_add_field(summary, &diagnosis->groups, &diagnosis->cluster);
    output_event("summary", summary);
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

static void arrange_recovery(struct diagnosis_run *diagnosis) {
    const struct inspection *inspection = &diagnosis->inspection;
    const struct fleet *fleet = &inspection->session.fleet;
    struct run_host *hosts = arena_new(&diagnosis->arena, fleet->host_count, sizeof *hosts);
    struct run_cell *cells = arena_new(&diagnosis->arena, fleet->cell_count, sizeof *cells);
    for (host_id id = 0; id < fleet->host_count; id++) {
        hosts[id].is_selected = inspection->hosts[id];
        if (inspection->held[id]) hosts[id].custody = CUSTODY_HELD;
        if (!inspection->members[id]) hosts[id].custody = CUSTODY_RETIRED;
    }
    struct error err;
    REQUIRE(plan_set_floors(inspection->session.plan, fleet, MODE_RECOVER, hosts, NULL, cells,
                            &err) == 0);
    diagnosis->setup =
        (struct run_setup){.mode = MODE_RECOVER, .fleet = fleet, .hosts = hosts, .cells = cells};
}

static void review_recovery(struct diagnosis_run *diagnosis) {
    const struct session *session = &diagnosis->inspection.session;
    struct findings findings = {0};
    struct error err;
    balancers_select(diagnosis->balancers, diagnosis->inspection.hosts);
    balancers_skip_floor(diagnosis->balancers);
    preflight_review(&(struct preflight){.plan = session->plan,
                                         .around = &session->around,
                                         .setup = &diagnosis->setup,
                                         .balancers = diagnosis->balancers},
                     &findings);
    if (findings_refuse(&findings, &err) != 0)
        diagnosis->refusal = arena_format(&diagnosis->arena, "%s; %s", err.cause, err.remedy);
    findings_free(&findings);
}

static int diagnose_fleet(struct diagnosis_run *diagnosis) {
    const struct inspection *inspection = &diagnosis->inspection;
    const uint32_t host_count = inspection->session.fleet.host_count;
    struct arena *arena = &diagnosis->arena;
    struct error err;
    diagnosis->hosts = arena_new(arena, host_count, sizeof *diagnosis->hosts);
    diagnosis->notes = arena_new(arena, host_count, sizeof *diagnosis->notes);
    diagnosis->suspects = arena_new(arena, host_count, sizeof *diagnosis->suspects);
    memcpy(diagnosis->suspects, inspection->hosts, host_count * sizeof *diagnosis->suspects);
    arrange_recovery(diagnosis);
    if (last_restarts_read(&diagnosis->restarts, &inspection->session, inspection->state_dir.bytes,
                           &err) != 0)
        output_warning("what the last run restarted is not known: %s", err.cause);
    review_recovery(diagnosis);
    examine(diagnosis);
    int status = inspection_is_interrupted() ? EXIT_INTERRUPTED : conclude(diagnosis);
    for (host_id host = 0; host < host_count; host++) text_free(&diagnosis->notes[host].evidence);
    for (size_t i = 0; i < diagnosis->survey_count; i++) survey_free(&diagnosis->surveys[i]);
    last_restarts_free(&diagnosis->restarts);
    arena_free(arena);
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
        "cause, with what `recover` would do. Exits 1 when any host has trouble or cannot be read.",
    .example = "relight diagnose edge.yaml --cell b",
    .needs_plan = true,
    .on_site = SITE_BY_FLEET,
    .flags = SELECTION_FLAGS,
    .run = run,
};
