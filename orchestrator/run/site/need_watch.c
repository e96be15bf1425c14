#include "run/site/need_watch.h"

#include <stdlib.h>

#include "adapters/transport/transport.h"
#include "engine/engine.h"
#include "live/clock.h"
#include "live/lock/custody.h"
#include "live/loop.h"
#include "live/reads/readings.h"
#include "run/session.h"

enum { HEARTBEAT_MS = 250, TIME_GAP_MS = 3000 };

struct need_watch {
    struct run_request request;
    struct session session;
    struct text state_dir;
    struct custody_book *custody;
    struct run_setup setup;
    struct engine_settings settings;
    struct engine *engine;
    struct reading_taker taker;
    struct run_clock clock;
    uv_timer_t *timer;
    int64_t stepped_ms;
    size_t readings_outstanding;
    bool is_over;
    struct arena arena;
};

static void on_timer(uv_timer_t *timer);

static void step(struct need_watch *watch, struct event *event) {
    event->now_ms = watch->stepped_ms = run_clock_now_ms(watch->clock);
    const struct actions actions = engine_step(watch->engine, event);
    for (size_t i = 0; i < actions.count; i++) {
        const struct action *action = &actions.items[i];
        if (action->ticket.kind == ACTION_RECORD || action->ticket.kind >= ACTION_SET_SERVER)
            continue;
        watch->readings_outstanding++;
        readings_take(&watch->taker, action);
    }
    const int64_t delay_ms = engine_deadline_ms(watch->engine) - event->now_ms;
    uv_timer_start(watch->timer, on_timer, (uint64_t)ms_min(ms_max(delay_ms, 1), HEARTBEAT_MS), 0);
}

static bool has_slept(const struct need_watch *watch) {
    return run_clock_now_ms(watch->clock) - watch->stepped_ms > TIME_GAP_MS;
}

static void deliver(struct need_watch *watch, struct event *event) {
    if (watch->is_over) return;
    if (has_slept(watch)) step(watch, &(struct event){.kind = EVENT_TIME_GAP});
    step(watch, event);
}

static void on_timer(uv_timer_t *timer) {
    deliver(timer->data, &(struct event){.kind = EVENT_TICK});
}

static void on_read(void *context, struct event *event) {
    struct need_watch *watch = context;
    watch->readings_outstanding--;
    deliver(watch, event);
}

static int arrange(struct need_watch *watch, enum run_mode mode, struct error *err) {
    struct session *session = &watch->session;
    const struct fleet *fleet = &session->fleet;
    struct run_host *hosts = arena_new(&watch->arena, fleet->host_count, sizeof *hosts);
    struct run_cell *cells = arena_new(&watch->arena, fleet->cell_count, sizeof *cells);
    if (session_state_dir(session, &watch->state_dir, err) != 0 ||
        custody_load(watch->state_dir.bytes, session->plan->name, &watch->custody, err) != 0)
        return -1;
    custody_apply(watch->custody, fleet, hosts, NULL);
    if (plan_arrange_run(session->plan, fleet, mode, hosts, cells, &watch->setup, err) != 0 ||
        balancers_open(session->plan, &session->around, &watch->taker.balancers, err) != 0)
        return -1;
    struct balancers *balancers = watch->taker.balancers;
    balancers_select(balancers, arena_new(&watch->arena, fleet->host_count, sizeof(bool)));
    balancers_skip_floor(balancers);
    if (balancers_preflight(balancers, err) != 0) return -1;
    return balancers_set_floors(balancers, mode, hosts, cells, err);
}

/* Only what tells whether a host serves. */
static struct engine_settings settings_of(const struct need_watch *watch, enum run_mode mode) {
    struct engine_settings settings = plan_engine_settings(watch->session.plan, mode);
    settings.balancer = balancers_traits(watch->taker.balancers);
    settings.traffic = NULL;
    settings.has_membership = settings.has_request_counts = false;
    settings.guard_count = settings.suspension_count = 0;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        settings.watches[resource] = false;
    for (enum hook_point point = 0; point < HOOK_POINT_COUNT; point++)
        settings.hooks[point] = HOOK_ABSENT;
    return settings;
}

PRINTF_LIKE(1, 2) static void keep_quiet(const char *format, ...) { (void)format; }

int need_watch_open(const struct run_request *request, enum run_mode mode,
                    struct need_watch **result, struct error *err) {
    struct need_watch *watch = memory_new(1, sizeof *watch);
    struct session *session = &watch->session;
    watch->request = (struct run_request){.plan_path = request->plan_path,
                                          .overrides = request->overrides,
                                          .state_dir = request->state_dir,
                                          .warn = keep_quiet,
                                          .say = keep_quiet};
    if (session_open(session, &watch->request, err) != 0 ||
        session_load_live_fleet(session, true, err) != 0 || arrange(watch, mode, err) != 0) {
        need_watch_close(watch);
        return -1;
    }
    watch->settings = settings_of(watch, mode);
    watch->engine = engine_new(&watch->settings, &watch->setup);
    watch->taker.observer = observer_new(session->plan, &session->around);
    observer_note_run(watch->taker.observer, &watch->setup);
    watch->taker.done = on_read;
    watch->taker.context = watch;
    watch->clock = run_clock_start(0);
    watch->timer = loop_timer_new(session->around.loop, watch);
    step(watch, &(struct event){.kind = EVENT_SITE, .site = {.hold = "it is only read"}});
    *result = watch;
    return 0;
}

struct service need_watch_service(const struct need_watch *watch) {
    struct service service = engine_service(watch->engine);
    service.is_known &= !has_slept(watch);
    return service;
}

void need_watch_close(struct need_watch *watch) {
    if (!watch) return;
    watch->is_over = true;
    loop_handle_free(watch->timer);
    if (watch->engine) transport_cancel(watch->session.around.caller);
    while (watch->readings_outstanding > 0) loop_run_for(watch->session.around.loop, 1);
    observer_free(watch->taker.observer);
    balancers_close(watch->taker.balancers);
    if (watch->engine) engine_free(watch->engine);
    custody_free(watch->custody);
    session_close(&watch->session);
    text_free(&watch->state_dir);
    arena_free(&watch->arena);
    free(watch);
}
