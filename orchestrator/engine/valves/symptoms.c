#include "engine/valves/symptoms.h"

#include <math.h>

#include "engine/timers.h"
#include "engine/valves/pace.h"

/* With fewer admissions than this in the last soak, a host that we never touched fell by itself. */
enum { BYSTANDER_EVIDENCE = 4 };
enum { OVERDUE_FACTOR = 4, OVERDUE_MARGIN_MS = 50 };
/* In a shorter soak there is no time to wait for a second sign. */
enum { PATIENT_SOAK_POLLS = 50 };
static const double LOOK_TIME_WEIGHT = 0.02;
static const double STRAYS_A_HOST_A_POLL = 0.004;
static const double SAME_LOAD = 0.9;

/* Among many thousands of checks and probes a few fail whatever the pace, and a run that held for
 * each would crawl. Strain makes them fail in a burst. So each failure goes into a bucket that is
 * shallow but drains fast, and only what overflows is trouble. */
static void note_failure(struct engine *engine, struct cell_run *cell) {
    const double polls_a_soak = (double)soak_ms(engine) / (double)poll_ms(engine);
    const double each_poll = STRAYS_A_HOST_A_POLL * cell->count[TALLY_USEFUL];
    const double polls = (double)(engine->now_ms - cell->strays_ms) / (double)poll_ms(engine);
    const double depth =
        polls_a_soak >= PATIENT_SOAK_POLLS ? log2(1 + each_poll * polls_a_soak) : 0;
    const double strays = fmax(0, cell->strays - each_poll * polls) + 1;
    cell->strays = fmin(strays, depth);
    cell->strays_ms = engine->now_ms;
    if (strays > depth) pacer_note_trouble(&cell->pacer, engine->now_ms);
}

void symptoms_watch_look(struct engine *engine, struct host_run *host) {
    if (!is_looked_at(host) || host->look.asked_ms == 0 || engine->look_ms == 0 ||
        host->step != STEP_WATCH)
        return;
    const int64_t late_ms = OVERDUE_MARGIN_MS + (int64_t)(OVERDUE_FACTOR * engine->look_ms);
    if (!host_await(engine, host, host->look.asked_ms + late_ms)) return;
    host->look.asked_ms = 0;
    pacer_note_latency(&host->cell->pacer, (double)late_ms, true, engine->now_ms);
}

static void note_look_time(struct engine *engine, const struct host_run *host) {
    const double took_ms = host->look.asked_ms > 0
                               ? (double)(engine->now_ms - host->look.asked_ms + 1)
                               : OVERDUE_FACTOR * engine->look_ms;
    engine->look_ms = engine->look_ms > 0
                          ? engine->look_ms + LOOK_TIME_WEIGHT * (took_ms - engine->look_ms)
                          : took_ms;
}

void symptoms_note_look(struct engine *engine, struct host_run *host, const struct host_look *look,
                        bool was_relied) {
    struct cell_run *cell = host->cell;
    if (look->probes.verdict == VERDICT_PASS) {
        const bool is_serving = counts_as(host, TALLY_RELIED);
        const bool is_warm = host->kept->state == HOST_WARM ||
                             (host->kept->state == HOST_WARMING && host->health.gate == GATE_NONE);
        if (is_serving) note_look_time(engine, host);
        if (is_serving || is_warm)
            pacer_note_latency(&cell->pacer, look->probes.latency_ms, is_serving, engine->now_ms);
    } else if (was_relied && host->health.probes != VERDICT_PASS &&
               look->probes.contact != CONTACT_NOT_TRIED && !host->is_flapping) {
        note_failure(engine, cell);
    }
}

/* Of a host that the run has not admitted. One that falls again under less load does so by itself.
 */
static void note_fall(struct engine *engine, struct host_run *host) {
    struct cell_run *cell = host->cell;
    const uint32_t load = pacer_recent_admissions(&cell->pacer, engine->now_ms);
    host->is_flapping = load < host->fell_at_load * SAME_LOAD;
    host->fell_at_load = load;
    cell->ramp.has_incident = true;
    if (!host->is_flapping && load >= BYSTANDER_EVIDENCE) pace_cut(engine, cell);
}

void symptoms_note_view(struct engine *engine, struct host_run *host,
                        const struct server_view *before) {
    const struct server_view *view = &host->rotation.view;
    if (view->open_servers == 0 || host->is_flapping) return;
    const bool has_slipped = view->check == CHECK_SHAKY && before->check == CHECK_UP;
    if (view->check == CHECK_DOWN) {
        pacer_note_trouble(&host->cell->pacer, engine->now_ms);
        if (!is_in(host, HOSTS_ADMITTED)) note_fall(engine, host);
    } else if (has_slipped || view->check_failures > before->check_failures) {
        note_failure(engine, host->cell);
    }
}
