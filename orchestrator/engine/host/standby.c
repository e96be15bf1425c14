#include "engine/host/standby.h"

#include "engine/host/health.h"
#include "engine/host/lifecycle.h"
#include "engine/host/rotation.h"
#include "engine/host/warmup.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/reads/polls.h"

static bool has_fallen_while_waiting(struct engine *engine, struct host_run *host) {
    const bool has_died = health_has_other_process(host) || host->health.state == HEALTH_STOPPED;
    if (has_died && lifecycle_note_crash(engine, host)) return true;
    if (!has_died && host->health.state != HEALTH_BROKEN) return false;
    lifecycle_go_again(engine, host, true,
                       has_died ? "its process died while it waited" : health_problem(host));
    return true;
}

void standby_advance(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    struct cell_run *cell = host->cell;
    heap_remove(&cell->ready, host->index);
    if (health->serial > host->fresh_after && has_fallen_while_waiting(engine, host)) return;
    const bool needs_watching =
        host->is_on_deck || health->closed_looks > 0 || health->serial <= host->fresh_after;
    const bool has_look = !needs_watching || looks_keep_fresh(engine, host, poll_ms(engine));
    if (!has_look) return;
    const bool is_open =
        health->gate == GATE_NONE || (health->gate == GATE_UNREAD && health->closed_looks == 0);
    if (is_open && !engine->ending.has_given_up) rotation_want(engine, host, WANT_STANDBY, 100);

    const enum server_check check = balancer_check(engine, host);
    const bool passes_checks =
        rotation_is_settled(engine, host) && (check == CHECK_UP || check == CHECK_NONE);
    if (!is_open || !passes_checks) {
        if (is_open && has_balancer(engine)) {
            const int64_t again_ms =
                engine->now_ms + 1 + looks_starting_interval_ms(engine, host->progress_ms) / 2;
            poll_hasten(&engine->balancer, again_ms);
            (void)host_time_has_come(engine, host, again_ms);
        }
        /* A balancer that cannot be read has found no fault with the host. */
        if (host->step != STEP_VERIFY || (is_open && !balancer_is_fresh(engine)))
            host->progress_ms = engine->now_ms;
        host->step = STEP_VERIFY;
        if (!warmup_has_timed_out(engine, host)) return;
        lifecycle_fail(engine, host, AFTERWARDS_STAY_OUT,
                       is_open ? "it passes every gate, but fails the balancer's own check"
                               : SAY(engine, "it is no longer warm: %s", health_problem(host)));
        return;
    }
    host->step = STEP_WATCH;
    if (!host->is_on_deck) return;
    if (health->gate == GATE_UNREAD ||
        host_time_has_come(engine, host, health->at_ms + 2 * poll_ms(engine))) {
        looks_ask(engine, host, engine->now_ms);
        return;
    }
    heap_set(&cell->ready, host->index, host->state_ms);
    wake_cell(engine, cell);
}
