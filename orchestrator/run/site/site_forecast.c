#include "run/site/site_forecast.h"

#include <string.h>

#include "base/host_set.h"
#include "live/clock.h"
#include "live/loop.h"
#include "run/site/need_watch.h"
#include "run/site/site_selection.h"

enum { READING_PATIENCE_MS = 30000, LOOK_AGAIN_MS = 20 };

static const struct service AS_NEEDED = {true, HOST_SET_MAX, HOST_SET_MAX, .meets_floors = true};

static void assume(struct site_session *session, struct site_forecast *forecast, const char *text) {
    forecast->assumptions =
        text_list_join(&session->arena, forecast->assumptions, (struct text_list){&text, 1});
}

static void take_course(struct fleet_forecast *own, const struct controller *controller,
                        struct arena *arena) {
    const struct forecast *made = &controller->forecasting.forecast;
    const struct sim_result *result = &made->typical.result;
    const struct run_setup *setup = &controller->header.setup;
    struct service last = {.is_known = true, .serving = result->serving};
    for (host_id host = 0; host < setup->fleet->host_count; host++)
        last.hosts += setup->hosts[host].custody != CUSTODY_RETIRED;
    last.meets_floors = last.serving >= total_floor(setup);
    memcpy(own->serving, made->typical.serving, sizeof own->serving);
    own->course =
        (struct fleet_course){made->p50_ms, result->has_ended ? result->outcome : RUN_HALTED,
                              own->serving, FORECAST_STEPS, last};
    own->p95_ms = made->p95_ms;
    own->is_guess = controller->forecasting.assumed.is_guess;
    own->touched_hosts = made->typical.touched_hosts;
    if (own->course.outcome != RUN_DONE)
        own->reason =
            result->has_ended ? arena_text(arena, result->reason) : "it is too long to simulate";
}

/* How such a fleet looks now says little about how it will once its needs are back. */
static bool has_need_down(const struct site_session *session, const struct site_forecast *forecast,
                          uint32_t index) {
    const struct need_list needs = session->site.fleets[index].needs;
    bool is_down = false;
    for (size_t i = 0; i < needs.count; i++) {
        const struct fleet_forecast *needed = &forecast->fleets[needs.items[i].fleet];
        is_down |= needed->touched_hosts > 0 || needed->reason != NULL;
    }
    return is_down && !session->site.takes_good_hosts && session->request->assumed_down.count == 0;
}

static bool would_halt(const struct controller *controller) {
    const struct sim_result *result = &controller->forecasting.forecast.typical.result;
    return !result->has_ended || result->outcome > RUN_FAILED;
}

static int dry_run(struct site_session *session, struct site_forecast *forecast, uint32_t index,
                   struct error *err) {
    struct member_fleet *member = &session->members[index];
    const int rc = job_dry_run(&member->job, err);
    const bool is_clear = rc == 0 && !would_halt(&member->job.controller);
    if (is_clear || member->request.is_offline || !has_need_down(session, forecast, index))
        return rc;
    assume(session, forecast,
           arena_format(
               &session->arena,
               "%s cannot be judged while its needs are down, so all of its hosts need a restart",
               member->entry->name));
    job_start_over(&member->job);
    member->request.is_offline = true;
    const int offline_rc = job_dry_run(&member->job, err);
    member->request.is_offline = false;
    return offline_rc;
}

static struct service read_need(struct site_session *session, struct site_forecast *forecast,
                                const struct member_fleet *member) {
    const struct run_request *request = session->request;
    if (request->is_offline || request->assumed_down.count > 0) {
        assume(session, forecast, arena_format(&session->arena, "%s serves", member->entry->name));
        return AS_NEEDED;
    }
    struct need_watch *watch = NULL;
    struct error err;
    if (need_watch_open(&member->request, member->job.mode, &watch, &err) != 0) {
        request->warn("%s", err.cause);
        return (struct service){0};
    }
    const int64_t until_ms = clock_boot_ms() + READING_PATIENCE_MS;
    while (!need_watch_service(watch).is_known && clock_boot_ms() < until_ms)
        loop_run_for(session->lock.session.around.loop, LOOK_AGAIN_MS);
    const struct service service = need_watch_service(watch);
    need_watch_close(watch);
    return service;
}

static uint32_t count_hosts(const struct site_session *session) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < session->count; i++)
        if (session->members[i].is_chosen)
            count += SESSION_OF(&session->members[i])->fleet.host_count;
    return count;
}

static void leave_out(struct site_session *session, struct site_forecast *forecast,
                      uint32_t index) {
    struct fleet_forecast *own = &forecast->fleets[index];
    own->course = (struct fleet_course){.last = AS_NEEDED};
    assume(session, forecast,
           arena_format(&session->arena, "%s takes no time, since its hosts are not known",
                        session->members[index].entry->name));
}

/* Plays a copy of the site, which it returns. On a slow day, fleets that share a pressure get no
 * more done together than one after the other. */
static struct site play(struct site_session *session, const struct site_forecast *forecast,
                        bool is_slow_day, struct fleet_slot *slots, int64_t *took_ms) {
    struct arena *arena = &session->arena;
    struct site site = session->site;
    struct fleet_course *courses = arena_new(arena, site.count, sizeof *courses);
    site.fleets = arena_new(arena, site.count, sizeof *site.fleets);
    for (uint32_t i = 0; i < site.count; i++) {
        struct site_fleet *fleet = &site.fleets[i];
        *fleet = session->site.fleets[i];
        courses[i] = forecast->fleets[i].course;
        if (fleet->phase == FLEET_IS_ONLY_READ) fleet->service = courses[i].last;
        if (is_slow_day) courses[i].duration_ms = forecast->fleets[i].p95_ms;
        if (is_slow_day && fleet->partners.count > fleet->rivals.count)
            fleet->rivals = fleet->partners;
    }
    *took_ms = timetable_make(&site, courses, slots);
    return site;
}

static void draw_up(struct site_session *session, struct site_forecast *forecast) {
    struct arena *arena = &session->arena;
    uint32_t *path = arena_new(arena, session->count, sizeof *path);
    forecast->slots = arena_new(arena, session->count, sizeof *forecast->slots);
    const struct site site = play(session, forecast, false, forecast->slots, &forecast->p50_ms);
    forecast->outcome = site_outcome(&site);
    forecast->critical_path =
        (struct index_list){path, timetable_critical_path(&site, forecast->slots, path)};
    for (uint32_t i = 0; i < site.count; i++) {
        forecast->fleets[i].begins = site.fleets[i].has_begun;
        if (site.fleets[i].has_begun || !session->members[i].is_chosen) continue;
        struct text words = {0};
        site_describe(&site, i, &words);
        forecast->fleets[i].reason = arena_text(arena, text_string(&words));
        text_free(&words);
    }
    (void)play(session, forecast, true, arena_new(arena, site.count, sizeof(struct fleet_slot)),
               &forecast->p95_ms);
    forecast->p95_ms = ms_max(forecast->p95_ms, forecast->p50_ms);
}

static bool shares_pressure(const struct site *site) {
    for (uint32_t i = 0; i < site->count; i++)
        if (site->fleets[i].partners.count > 0) return true;
    return false;
}

int site_forecast_make(struct site_session *session, struct site_forecast *forecast,
                       fleet_forecast_fn *each, void *context, struct error *err) {
    const uint32_t site_hosts = count_hosts(session);
    const char *digests = "";
    *forecast = (struct site_forecast){
        .fleets = arena_new(&session->arena, session->count, sizeof *forecast->fleets)};
    for (uint32_t i = 0; i < session->count; i++) {
        struct member_fleet *member = &session->members[i];
        struct fleet_forecast *own = &forecast->fleets[i];
        site_session_turn_to(session, member);
        member->request.site_hosts = site_hosts;
        if (!member->is_chosen) {
            if (site_is_needed(&session->site, i))
                own->course.last = read_need(session, forecast, member);
        } else if (!member->has_hosts) {
            leave_out(session, forecast, i);
        } else if (dry_run(session, forecast, i, err) == 0) {
            take_course(own, &member->job.controller, &session->arena);
            digests =
                arena_format(&session->arena, "%s%s", digests, member->job.controller.run_digest);
            if (each) each(context, &member->job.controller);
            job_start_over(&member->job);
        } else {
            return member_blame(member, err);
        }
    }
    site_session_turn_to(session, NULL);
    if (shares_pressure(&session->site))
        assume(session, forecast,
               "fleets that share a pressure do not slow each other at p50, and take turns at p95");
    forecast->run_digest = site_run_digest(session, digests);
    draw_up(session, forecast);
    return 0;
}
