#include "engine/host/standby.h"

#include "engine/host/health.h"
#include "engine/host/moves.h"
#include "engine/host/rotation.h"
#include "engine/host/warmup.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/reads/polls.h"
#include "engine/timers.h"

static bool catch_fall(struct engine *engine, struct host_run *host) {
    const bool has_died = health_has_other_process(host) || host->health.state == HEALTH_STOPPED;
    if (!has_died && (host->health.state != HEALTH_BROKEN || health_is_excused(engine, host)))
        return false;
    host_go_again(engine, host, has_died ? FALL_DEAD : FALL_FAILING,
                  has_died ? "its process died while it waited" : health_problem(host));
    return true;
}

void standby_advance(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    struct cell_run *cell = host->cell;
    heap_remove(&cell->ready, host->index);
    if (health->serial > host->look.fresh_after && catch_fall(engine, host)) return;
    const bool needs_watching =
        host->is_on_deck || health->closed_looks > 0 || health->serial <= host->look.fresh_after;
    const bool has_look = !needs_watching || looks_keep_fresh(engine, host, poll_ms(engine));
    if (!has_look) return;
    const bool is_open =
        health->gate == GATE_NONE || (health->gate == GATE_UNREAD && health->closed_looks == 0);
    if (is_open && !engine->ending.has_given_up) rotation_want(engine, host, WANT_STANDBY, 100);

    const enum server_check check = balancer_check(engine, host);
    const bool passes_checks = rotation_is_settled(engine, host) &&
                               (check == CHECK_UP || check == CHECK_NONE) &&
                               !groups_find_host_down(host);
    if (!is_open || !passes_checks) {
        if (is_open && has_balancer(engine)) {
            const int64_t again_ms =
                engine->now_ms + 1 + looks_starting_interval_ms(engine, host->progress_ms) / 2;
            poll_hasten(&engine->balancer, again_ms);
            wake_host_at(engine, host, again_ms);
        }
        /* A balancer that cannot be read has found no fault with the host. */
        if (host->step != STEP_KEPT_OUT || (is_open && !balancer_is_fresh(engine)))
            host->progress_ms = engine->now_ms;
        if (host->step != STEP_KEPT_OUT) host_step(engine, host, STEP_KEPT_OUT);
        if (!warmup_has_timed_out(engine, host)) return;
        host_fail(engine, host, AFTERWARDS_STAY_OUT,
                  is_open ? "it passes every gate, but fails the balancer's own check"
                          : SAY(engine, "it is no longer warm: %s", health_problem(host)));
        return;
    }
    if (host->step != STEP_READY) host_step(engine, host, STEP_READY);
    if (!host->is_on_deck) return;
    if (health->gate == GATE_UNREAD ||
        host_await(engine, host, health->at_ms + 2 * poll_ms(engine))) {
        looks_ask(engine, host, engine->now_ms);
        return;
    }
    heap_set(&cell->ready, host->index, host->state_ms);
    wake_cell(engine, cell);
}
