#include "engine/valves/herd.h"

#include "engine/outbox.h"
#include "engine/timers.h"

/* Something that the hosts depend on may fail again once or twice. */
enum { RELAPSES_A_HOST = 3 };
/* How long after an admission or a relapse the next relapse may still be of its making. */
enum { LINKED_SOAKS = 2 };

static bool follows(const struct engine *engine, int64_t earlier_ms) {
    return earlier_ms > 0 && engine->now_ms < earlier_ms + LINKED_SOAKS * soak_ms(engine);
}

bool herd_is_possible(const struct engine *engine, const struct cell_run *cell) {
    return engine->policy.is_recovery || (cell->herd.relapses >= RELAPSES_A_HOST * cell->size &&
                                          follows(engine, cell->herd.relapse_ms));
}

void herd_note_view(struct engine *engine, struct host_run *host,
                    const struct server_view *before) {
    const struct server_view *view = &host->rotation.view;
    struct cell_run *cell = host->cell;
    if (view->open_servers == 0 || view->check != CHECK_DOWN || before->check == CHECK_DOWN) return;
    const bool is_relapse = follows(engine, host->ejected_ms);
    host->ejected_ms = engine->now_ms;
    if (!is_relapse || engine->policy.stops_hosts) return;
    /* A warm host that has no traffic cannot be overloaded. */
    if (cell->count[TALLY_FAILS_IDLE] > 0) {
        cell->herd = (struct herd){0};
        return;
    }
    if (!follows(engine, cell->herd.relapse_ms)) {
        if (!follows(engine, cell->admitted_ms)) return;
        cell->herd.relapses = 0;
    }
    const bool was_known = herd_is_possible(engine, cell);
    cell->herd.relapses++;
    cell->herd.relapse_ms = engine->now_ms;
    if (was_known || !herd_is_possible(engine, cell)) return;
    cell->herd.rest_until_ms = engine->now_ms + soak_ms(engine);
    outbox_warn(engine, NULL,
                SAY(engine,
                    "the hosts of cell %s seem to push each other out as they return, so those "
                    "that the balancer ejects are held out and let back in turn. Before the next "
                    "run, give the plan a pressure or pace.rate.max",
                    cell_name(engine, cell)));
    for (uint32_t index = 0; index < cell->size; index++) wake_host(engine, cell->hosts[index]);
}
