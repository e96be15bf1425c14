#include "run/forecasting.h"

#include <stdlib.h>

#include "journal/reader.h"
#include "live/clock.h"
#include "live/loop.h"
#include "live/reads/survey.h"
#include "plan/cluster_plan.h"
#include "run/controller.h"

enum { JOURNALS_SEARCHED = 8, TELLING_WARMUPS = 3 };

static void on_started(void *context, const struct journal_header *header) {
    run_record_begin(context, header->run_id, &header->setup, header->soak_ms);
}

static void on_resumed(void *context, const struct journal_controller *controller) {
    (void)controller;
    run_record_note_gap(context);
}

static void on_fact(void *context, const struct fact *fact) { run_record_take(context, fact); }

static void warn_of_lost_run_record(const struct run_request *request, const char *path,
                                    const struct error *err) {
    struct run_ending ending;
    struct error ignored;
    bool is_closed = store_read_ending(path, &ending, &ignored) == 0 && !ending.is_unfinished;
    request->warn("a journal is left out of the forecast: %s; %s", err->cause,
                  is_closed && err->kind == ERROR_INPUT
                      ? "its run is closed, so to end this warning move the file out of that folder"
                      : err->remedy);
}

/* With is_for_pace_only, the journal of another command is put down after its header. */
static bool read_run_record(const struct controller *controller, const char *run_id,
                            bool is_for_pace_only, struct run_record *run_record) {
    struct text path = {0};
    struct error err;
    store_journal_path(&path, fleet_lock_dir(controller->fleet_lock), controller->plan->name,
                       run_id);
    const struct journal_visitor visitor = {
        .context = run_record, .started = on_started, .resumed = on_resumed, .fact = on_fact};
    struct journal_reader *reader = journal_reader_new(path.bytes, visitor, JOURNAL_STRICT);
    int status = journal_read_header(reader, &err);
    const bool is_of_use =
        status == 0 && (!is_for_pace_only ||
                        journal_reader_header(reader)->setup.mode == controller->header.setup.mode);
    if (is_of_use) status = journal_read(reader, &err);
    const bool is_whole = is_of_use && status == 0;
    if (is_whole) {
        run_record_finish(run_record, journal_reader_header(reader)->setup.fleet,
                          controller->header.setup.fleet);
    } else {
        if (status != 0) warn_of_lost_run_record(controller->request, path.bytes, &err);
        run_record_free(run_record);
    }
    journal_reader_free(reader);
    text_free(&path);
    return is_whole;
}

/* A handful of hosts say little, so an older run with more of them is preferred. What a fleet bears
 * while it recovers is another question than in a routine restart, so each takes its pace from its
 * own kind, and its times too if it can. */
static void read_run_records(struct forecasting *forecasting, const struct controller *controller) {
    const struct run_record **times = &forecasting->times, **pace = &forecasting->pace;
    const struct run_setup *setup = &controller->header.setup;
    const size_t enough = count_min(TELLING_WARMUPS, setup->fleet->host_count);
    struct run_list runs = {0};
    struct error ignored;
    (void)store_list_runs(fleet_lock_dir(controller->fleet_lock), controller->plan->name, &runs,
                          &ignored);
    for (size_t index = 0; index < runs.count && index < JOURNALS_SEARCHED; index++) {
        const size_t known = *times ? (*times)->stages[STAGE_WARMUP].count : 0;
        struct run_record run_record = {0};
        if ((known >= enough && *pace) ||
            !read_run_record(controller, runs.ids[index], known >= enough, &run_record))
            continue;
        const size_t warmups = run_record.stages[STAGE_WARMUP].count;
        const bool shows_pace =
            !*pace && run_record.mode == setup->mode && run_record.stages[STAGE_WAIT].count > 0;
        const bool shows_times = (known < enough && warmups > known) ||
                                 (shows_pace && warmups >= enough && 2 * warmups >= known);
        struct run_record *kept = &forecasting->records[shows_pace];
        if (shows_pace || shows_times) {
            run_record_free(kept);
            *kept = run_record;
        } else {
            run_record_free(&run_record);
        }
        if (shows_pace) *pace = kept;
        if (shows_times) *times = kept;
    }
    run_list_free(&runs);
}

struct guard_reading {
    bool is_done;
    enum verdict verdict;
    struct forecast_model *assumed;
    const struct guard_rule *rule;
};

static void on_guard(void *context, enum verdict verdict, double value, const char *problem) {
    struct guard_reading *reading = context;
    reading->is_done = true;
    reading->verdict = verdict;
    const struct guard_rule *rule = reading->rule;
    double *at_rest = &reading->assumed->model.pressure_at_rest;
    if (verdict != VERDICT_PASS) {
        forecast_model_assume(reading->assumed, "%s %s stays as it is now: %s", guard_noun(rule),
                              rule->name, problem ? problem : "no reading");
    } else if (rule->limit > 0 && value / rule->limit > *at_rest) {
        *at_rest = value / rule->limit;
    }
}

static bool is_waived(const struct controller *controller, const char *name) {
    const struct text_list waivers = controller->request->waivers;
    for (size_t index = 0; index < waivers.count; index++) {
        if (text_equal(waivers.items[index], name)) return true;
    }
    return false;
}

/* The model has one fault for all guards, so the first that is closed stands in their place. */
static void read_guards(struct forecasting *forecasting, const struct controller *controller,
                        struct observer *observer) {
    struct engine_settings *settings = &forecasting->settings;
    for (uint32_t guard = 0; guard < settings->guard_count; guard++) {
        struct guard_reading reading = {.assumed = &forecasting->assumed,
                                        .rule = &settings->guards[guard]};
        if (is_waived(controller, reading.rule->name)) continue;
        observer_read_guard(observer, guard, on_guard, &reading);
        loop_run_until(controller->around.loop, &reading.is_done);
        if (reading.verdict == VERDICT_PASS) continue;
        forecast_model_add_fault(&forecasting->assumed,
                                 (struct fault){.kind = reading.verdict == VERDICT_FAIL
                                                            ? FAULT_GUARD_FAILS
                                                            : FAULT_GUARD_UNKNOWN});
        settings->guards = &settings->guards[guard];
        settings->guard_count = 1;
        return;
    }
}

/* Whether a new process will find members that no old one has, only a restart can show. */
static void name_common_gap(struct forecast_model *assumed, const struct host_look *looks) {
    const char *gap = NULL;
    for (host_id host = 0; host < assumed->setup->fleet->host_count; host++) {
        const struct host_look *look = &looks[host];
        if (look->map.verdict == VERDICT_PASS) return;
        if (look->map.verdict != VERDICT_FAIL || look->map.missing == 0) continue;
        if (gap && !text_equal(gap, look->map.problem)) return;
        gap = look->map.problem;
    }
    if (!gap) return;
    forecast_model_assume(assumed,
                          "a restart mends a gap that every map has (%s); if those members are "
                          "gone, the canary will fail unless you unlist them or set may_lack",
                          gap);
}

static void read_fleet(struct forecasting *forecasting, const struct controller *controller,
                       struct survey *survey) {
    const struct survey_request request = {
        .plan = controller->plan,
        .around = &controller->around,
        .observer = observer_new(controller->plan, &controller->around),
        .balancers = controller->balancers,
        .parts = LOOK_IDENTITY | LOOK_PROBES | LOOK_HEADROOM | LOOK_MAP | LOOK_CLUSTER,
    };
    observer_note_run(request.observer, &controller->header.setup);
    survey_take(&request, survey);
    for (host_id host = 0;
         survey->authority_problem && host < controller->header.setup.fleet->host_count; host++)
        survey->looks[host].map.verdict = VERDICT_UNREAD;
    forecast_model_place_hosts(&forecasting->assumed, survey->looks, survey->views,
                               survey->traffic);
    name_common_gap(&forecasting->assumed, survey->looks);
    if (survey->authority_problem && !is_waived(controller, "membership")) {
        forecast_model_assume(&forecasting->assumed, "the authority stays unreadable: %s",
                              survey->authority_problem);
        forecast_model_add_fault(&forecasting->assumed,
                                 (struct fault){.kind = FAULT_AUTHORITY_OUTAGE});
    }
    read_guards(forecasting, controller, request.observer);
    observer_free(request.observer);
}

static void simulate(void *context) {
    struct forecasting *forecasting = context;
    forecast_make(&forecasting->assumed, forecasting->start_ms, forecasting->is_brief,
                  &forecasting->forecast);
    uv_async_send(forecasting->finished);
}

static void join(struct forecasting *forecasting) {
    uv_thread_join(&forecasting->thread);
    loop_handle_free(forecasting->finished);
    forecasting->finished = NULL;
}

static void on_simulated(uv_async_t *finished) {
    struct controller *controller = finished->data;
    struct forecasting *forecasting = &controller->forecasting;
    const struct forecast *forecast = &forecasting->forecast;
    const struct forecast_trial *typical = &forecast->typical;
    join(forecasting);
    forecasting->is_made = true;
    forecasting->for_journal = (struct journal_forecast){
        forecasting->start_ms,      forecast->p50_ms,       forecast->p95_ms,
        forecasting->assumed.basis, typical->done_fraction, FORECAST_STEPS};
    /* A forecast of a halt says nothing of how long the run takes if it does go on. */
    if (!typical->result.has_ended || typical->result.outcome > RUN_FAILED ||
        typical->touched_hosts == 0)
        return;
    controller->forecast = &forecasting->for_journal;
    if (forecasting->made) forecasting->made(controller);
}

/* Not in the loop's pool of threads, for which the journal's writes would then have to wait. */
static void begin_simulating(struct controller *controller) {
    struct forecasting *forecasting = &controller->forecasting;
    forecast_model_calibrate(&forecasting->assumed, forecasting->times, forecasting->pace,
                             controller->plan->model);
    forecasting->finished = memory_new(1, sizeof *forecasting->finished);
    REQUIRE(uv_async_init(controller->around.loop, forecasting->finished, on_simulated) == 0);
    forecasting->finished->data = controller;
    if (uv_thread_create(&forecasting->thread, simulate, forecasting) == 0) return;
    /* At its limit of threads, the machine can still recover the fleet. */
    loop_handle_free(forecasting->finished);
    forecasting->finished = NULL;
}

static void take_hints(struct run_setup *setup, const struct run_record *times,
                       const struct run_record *pace, const struct model_plan *stated) {
    if (pace) setup->hints = pace->hints;
    for (enum resource resource = 0; times && resource < RESOURCE_COUNT; resource++) {
        if (times->hints.per_peer[resource] > 0)
            setup->hints.per_peer[resource] = times->hints.per_peer[resource];
    }
    setup->hints.host_ms = stated ? stated->drain_ms + stated->restart_ms + stated->warmup_ms : 0;
    if (times)
        setup->hints.host_ms =
            durations_quantile_ms(&times->stages[STAGE_HOOKS + HOOK_BEFORE_HOST], 0.5);
    for (enum stage stage = STAGE_DRAIN; times && stage <= STAGE_WARMUP; stage++)
        setup->hints.host_ms += durations_quantile_ms(&times->stages[stage], 0.5);
}

static void name_aliases(struct forecast_model *assumed, const struct run_setup *setup) {
    const struct host *first = NULL;
    uint32_t count = 0;
    for (host_id id = 0; id < setup->fleet->host_count; id++) {
        const struct host *host = &setup->fleet->hosts[id];
        if (setup->hosts[id].is_selected && host->alias_count > 0 && count++ == 0) first = host;
    }
    if (!first) return;
    forecast_model_assume(
        assumed,
        "%s and %s are one process, since one call restarts both; `relight hosts` "
        "lists the aliases of %u such host%s",
        first->name, first->aliases[0].name, count, plural(count));
}

static void assume_opening_acts(struct controller *controller) {
    struct forecast_model *assumed = &controller->forecasting.assumed;
    const struct fleet *fleet = controller->header.setup.fleet;
    const struct text_list waivers = controller->request->waivers, broken = controller->broken;
    for (size_t i = 0; i < waivers.count; i++) {
        forecast_model_add_fault(
            assumed, (struct fault){.kind = FAULT_ACT,
                                    .act = {.kind = ACT_WAIVE, .subject = waivers.items[i]}});
    }
    for (size_t i = 0; i < broken.count; i++) {
        forecast_model_add_fault(
            assumed, (struct fault){.kind = FAULT_ACT,
                                    .host = fleet_find_host(fleet, broken.items[i]),
                                    .act = {.kind = ACT_BROKEN, .subject = broken.items[i]}});
    }
}

void forecasting_prepare(struct controller *controller) {
    struct forecasting *forecasting = &controller->forecasting;
    struct run_setup *setup = &controller->header.setup;
    read_run_records(forecasting, controller);
    take_hints(setup, forecasting->times, forecasting->pace, controller->plan->model);
    forecasting->settings = plan_engine_settings(controller->plan, setup->mode);
    forecasting->settings.balancer = balancers_traits(controller->balancers);
    forecast_model_begin(&forecasting->assumed, &forecasting->settings, setup);
    forecasting->assumed.site_hosts = controller->request->site_hosts;
    forecasting->assumed.assumed_down = controller->fleet_lock->session.assumed_down;
    if (controller->plan->cluster)
        forecast_model_assume_groups(
            &forecasting->assumed,
            plan_fixed_groups(controller->plan, setup->fleet, &forecasting->assumed.arena));
    name_aliases(&forecasting->assumed, setup);
    assume_opening_acts(controller);
}

void forecasting_take(struct controller *controller) {
    struct forecasting *forecasting = &controller->forecasting;
    const struct forecast_trial *typical = &forecasting->forecast.typical;
    struct survey survey = {0};
    if (controller->request->is_offline) {
        forecast_model_assume_hosts(&forecasting->assumed);
    } else {
        read_fleet(forecasting, controller, &survey);
    }
    forecast_model_assume_outage(&forecasting->assumed);
    forecasting->start_ms = clock_wall_ms();
    begin_simulating(controller);
    REQUIRE(forecasting->finished);
    loop_run_until(controller->around.loop, &forecasting->is_made);
    const char *memo =
        survey.views && typical->touched_hosts > 0 ? survey.views[typical->order[0]].memo : NULL;
    forecasting->memo = memo ? arena_text(&forecasting->assumed.arena, memo) : NULL;
    survey_free(&survey);
}

void forecasting_start(struct controller *controller, void (*made)(struct controller *controller)) {
    struct forecasting *forecasting = &controller->forecasting;
    const struct run_setup *setup = &controller->header.setup;
    forecasting->made = made;
    forecasting->is_brief = true;
    forecasting->start_ms = controller->header.controller.time_ms;
    if (setup->mode == MODE_RECOVER || controller->plan->cluster) {
        forecasting->first_looks =
            memory_new(setup->fleet->host_count, sizeof *forecasting->first_looks);
        return;
    }
    forecast_model_assume_hosts(&forecasting->assumed);
    begin_simulating(controller);
}

void forecasting_note_look(struct forecasting *forecasting, host_id host,
                           const struct host_look *look) {
    if (!forecasting->first_looks) return;
    struct host_look *first = &forecasting->first_looks[host];
    if (first->probes.verdict != VERDICT_UNREAD) return;
    first->probes = look->probes;
    first->probes.problem = NULL;
    first->map = look->map;
    first->map.problem = NULL;
    first->member.in_sync.verdict = look->member.in_sync.verdict;
    first->member.leads.verdict = look->member.leads.verdict;
    first->member.has_groups.verdict = look->member.has_groups.verdict;
    first->member.groups = text_list_copy(look->member.groups, &forecasting->assumed.arena);
}

void forecasting_note_survey(struct controller *controller) {
    struct forecasting *forecasting = &controller->forecasting;
    if (!forecasting->first_looks) return;
    forecast_model_place_hosts(&forecasting->assumed, forecasting->first_looks, NULL, NULL);
    free(forecasting->first_looks);
    forecasting->first_looks = NULL;
    begin_simulating(controller);
}

void forecasting_free(struct forecasting *forecasting) {
    forecasting->assumed.is_called_off = true;
    if (forecasting->finished) join(forecasting);
    free(forecasting->first_looks);
    forecast_model_free(&forecasting->assumed);
    for (size_t i = 0; i < COUNT_OF(forecasting->records); i++)
        run_record_free(&forecasting->records[i]);
}
