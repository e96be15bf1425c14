#include "run/forecasting.h"

#include "journal/reader.h"
#include "live/clock.h"
#include "live/loop.h"
#include "live/reads/survey.h"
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

static bool read_run_record(const struct controller *controller, const char *run_id,
                            struct run_record *run_record) {
    struct text path = {0};
    struct error err;
    store_journal_path(&path, fleet_lock_dir(controller->fleet_lock), controller->plan->name,
                       run_id);
    const struct journal_visitor visitor = {
        .context = run_record, .started = on_started, .resumed = on_resumed, .fact = on_fact};
    struct journal_reader *reader = journal_reader_new(path.bytes, visitor, JOURNAL_STRICT);
    const bool is_whole = journal_read(reader, &err) == 0;
    if (is_whole) {
        run_record_finish(run_record, journal_reader_header(reader)->setup.fleet,
                          controller->header.setup.fleet);
    } else {
        warn_of_lost_run_record(controller->request, path.bytes, &err);
        run_record_free(run_record);
    }
    journal_reader_free(reader);
    text_free(&path);
    return is_whole;
}

/* A handful of hosts say little, so an older run with more of them is preferred. What a fleet bears
 * while it recovers is another question than in a routine restart, so each learns from its own
 * kind. */
static void read_run_records(struct forecasting *forecasting, const struct controller *controller,
                             const struct run_record **times, const struct run_record **pace) {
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
            !read_run_record(controller, runs.ids[index], &run_record))
            continue;
        const size_t warmups = run_record.stages[STAGE_WARMUP].count;
        const bool shows_pace =
            !*pace && run_record.mode == setup->mode && run_record.stages[STAGE_WAIT].count > 0;
        const bool shows_times = known < enough && warmups > known;
        struct run_record *kept = shows_pace ? &forecasting->pace : &forecasting->times;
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
    const char *name;
};

static void on_guard(void *context, enum verdict verdict, const char *problem) {
    struct guard_reading *reading = context;
    reading->is_done = true;
    reading->verdict = verdict;
    if (verdict != VERDICT_PASS)
        forecast_model_assume(reading->assumed, "guard %s stays as it is now: %s", reading->name,
                              problem ? problem : "no reading");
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
                                        .name = settings->guards[guard].name};
        if (is_waived(controller, reading.name)) continue;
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

static void read_fleet(struct forecasting *forecasting, const struct controller *controller,
                       enum forecasting_depth depth, struct survey *survey) {
    const bool is_full = depth == FORECASTING_FULL;
    const struct survey_request request = {
        .plan = controller->plan,
        .around = &controller->around,
        .observer = observer_new(controller->plan, &controller->around),
        .balancers =
            is_full && forecasting->settings.balancer.is_present ? controller->balancers : NULL,
        .parts = is_full ? LOOK_IDENTITY | LOOK_PROBES | LOOK_HEADROOM | LOOK_MAP : LOOK_PROBES,
    };
    survey_take(&request, survey);
    for (host_id host = 0;
         survey->authority_problem && host < controller->header.setup.fleet->host_count; host++)
        survey->looks[host].map.verdict = VERDICT_UNREAD;
    forecast_model_place_hosts(&forecasting->assumed, survey->looks, survey->views,
                               survey->traffic);
    if (survey->authority_problem && !is_waived(controller, "membership")) {
        forecast_model_assume(&forecasting->assumed, "the authority stays unreadable: %s",
                              survey->authority_problem);
        forecast_model_add_fault(&forecasting->assumed,
                                 (struct fault){.kind = FAULT_AUTHORITY_OUTAGE});
    }
    if (is_full) read_guards(forecasting, controller, request.observer);
    observer_free(request.observer);
}

struct simulation {
    uv_work_t work;
    struct forecasting *forecasting;
    bool is_brief, is_done;
};

static void simulate(uv_work_t *work) {
    struct simulation *simulation = work->data;
    struct forecasting *forecasting = simulation->forecasting;
    forecast_make(&forecasting->assumed, forecasting->start_ms, simulation->is_brief,
                  &forecasting->forecast);
}

static void on_simulated(uv_work_t *work, int status) {
    (void)status;
    ((struct simulation *)work->data)->is_done = true;
}

/* On a thread, so that the loop can keep a lease meanwhile. */
static void make_forecast(struct forecasting *forecasting, uv_loop_t *loop, bool is_brief) {
    struct simulation simulation = {
        .work.data = &simulation, .forecasting = forecasting, .is_brief = is_brief};
    const struct forecast *forecast = &forecasting->forecast;
    forecasting->start_ms = clock_wall_ms();
    REQUIRE(uv_queue_work(loop, &simulation.work, simulate, on_simulated) == 0);
    loop_run_until(loop, &simulation.is_done);
    forecasting->for_journal = (struct journal_forecast){forecasting->start_ms,
                                                         forecast->p50_ms,
                                                         forecast->p95_ms,
                                                         forecasting->assumed.basis,
                                                         forecast->typical.done_fraction,
                                                         FORECAST_STEPS};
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

void forecasting_take(struct controller *controller, enum forecasting_depth depth) {
    struct forecasting *forecasting = &controller->forecasting;
    struct run_setup *setup = &controller->header.setup;
    const struct text_list waivers = controller->request->waivers;
    const struct run_record *times = NULL, *pace = NULL;
    struct survey survey = {0};
    read_run_records(forecasting, controller, &times, &pace);
    take_hints(setup, times, pace, controller->plan->model);
    forecasting->settings = plan_engine_settings(controller->plan, setup->mode);
    forecasting->settings.balancer = balancers_traits(controller->balancers);

    forecast_model_begin(&forecasting->assumed, &forecasting->settings, setup);
    name_aliases(&forecasting->assumed, setup);
    for (size_t index = 0; index < waivers.count; index++) {
        forecast_model_add_fault(
            &forecasting->assumed,
            (struct fault){.kind = FAULT_ACT,
                           .act = {.kind = ACT_WAIVE, .subject = waivers.items[index]}});
    }
    if (depth == FORECASTING_FULL || (depth == FORECASTING_BRIEF && setup->mode == MODE_RECOVER)) {
        read_fleet(forecasting, controller, depth, &survey);
    } else {
        forecast_model_assume_hosts(&forecasting->assumed);
    }
    forecast_model_calibrate(&forecasting->assumed, times, pace, controller->plan->model);
    make_forecast(forecasting, controller->around.loop, depth == FORECASTING_BRIEF);

    const struct forecast_trial *typical = &forecasting->forecast.typical;
    const char *memo = survey.views && typical->touched_hosts > 0
                           ? survey.views[typical->first_hosts[0]].memo
                           : NULL;
    forecasting->memo = memo ? arena_text(&forecasting->assumed.arena, memo) : NULL;
    /* A forecast of a halt says nothing of how long the run takes if it does go on. */
    if (typical->result.has_ended && typical->result.outcome <= RUN_FAILED &&
        typical->touched_hosts > 0)
        controller->forecast = &forecasting->for_journal;
    survey_free(&survey);
}

void forecasting_free(struct forecasting *forecasting) {
    forecast_model_free(&forecasting->assumed);
    run_record_free(&forecasting->times);
    run_record_free(&forecasting->pace);
}
