#include "engine/host/reconcile.h"

#include "engine/capacity.h"
#include "engine/host/health.h"
#include "engine/host/member.h"
#include "engine/host/moves.h"
#include "engine/host/rotation.h"
#include "engine/host/tally.h"
#include "engine/reads/looks.h"
#include "engine/reads/polls.h"
#include "engine/timers.h"

void reconcile_forget(struct engine *engine, struct host_run *host) {
    const enum host_state state = host->kept->state;
    health_void(host);
    member_forget(host);
    capacity_forget_process(engine, host);
    host->drain.quiet_since_ms = host->drain.out_since_ms = 0;
    host->progress_ms = ms_max(host->progress_ms, engine->now_ms);
    /* Time in which nobody watched is no soak, and no warm-up that took too long. */
    if (state == HOST_WARMING) host->state_ms = engine->now_ms;
    if (state == HOST_SOAKING && host->step != STEP_HOOK) host_step(engine, host, STEP_FIRST);
    if (state == HOST_DRAINING && host->step != STEP_FIRST) host_step(engine, host, STEP_QUIET);
    heap_remove(&host->cell->ready, host->index);
    tally_recount(engine, host);
    wake_host(engine, host);
}

/* The journal has it admitted. Whether it was, and whether it still is, only the balancer knows. */
static void reconcile_admission(struct engine *engine, struct host_run *host) {
    const struct kept_order *order = &host->kept->order;
    const bool was_sent = order->want == WANT_SERVE;
    if (!has_balancer(engine)) return;
    if (was_sent && host->rotation.view.open_servers > 0) {
        rotation_want(engine, host, WANT_SERVE,
                      engine->settings->pace.slow_start_ms > 0 ? count_max(1, order->weight_percent)
                                                               : 100);
        host->rotation.saw_open = true;
    } else if (was_sent && order->stage == ORDER_OBEYED) {
        rotation_set_absence(engine, host, ABSENCE_FOREIGN, TAKEN_BY_OTHERS);
        host_move(engine, host, HOST_SKIPPED, TAKEN_BY_OTHERS);
    } else {
        host_move(engine, host, HOST_WARM, "its admission had not reached the balancer");
        rotation_hold(engine, host);
    }
}

/* A host that was on its way back when the controller stopped, and has not got there. */
static bool is_owed_its_return(const struct engine *engine, const struct host_run *host) {
    const struct kept_order *order = &host->kept->order;
    if (host->rotation.view.open_servers > 0)
        return order->is_ramping &&
               (order->want == WANT_SERVE || host->health.probes != VERDICT_FAIL);
    return order->want == WANT_SERVE && !was_restarted(host) &&
           host->kept->absence == ABSENCE_HELD && !health_is_condemned(engine, host);
}

/* A held host that is open may have been mended and put back. If it is not well, then either the
 * order to take it out is still on its way, or the balancer has forgotten it. */
static bool is_owed_its_hold(const struct host_run *host) {
    const struct kept_order *order = &host->kept->order;
    if (host->kept->absence == ABSENCE_RETIRED) return host->kept->state == HOST_DONE;
    return host->kept->absence == ABSENCE_HELD &&
           (host->rotation.view.open_servers == 0 ||
            (order->want != WANT_SERVE && host->health.probes == VERDICT_FAIL));
}

bool reconcile_host(struct engine *engine, struct host_run *host) {
    if (!balancer_is_read(engine)) polls_await_balancer(engine, host, engine->now_ms);
    if (!balancer_is_read(engine) || host->health.serial == 0) return false;
    host->is_unreconciled = false;
    /* An abort passes over damaged lines, and this host's may be one. */
    if (!host->kept->prior.is_noted) rotation_take_charge(engine, host);
    /* Its look may have grown old while the balancer could not be read. */
    looks_expire(engine, host);
    /* It was worth nothing when it was to be taken out, but the order failed and it has come round.
     */
    const bool serves_again =
        host->kept->absence == ABSENCE_HELD && host->kept->left_as == WORTH_NONE &&
        host->kept->call.stage == CALL_NONE && host->kept->order.stage == ORDER_MEANT &&
        host->kept->order.want != WANT_SERVE && host->rotation.view.open_servers > 0 &&
        host->health.state == HEALTH_GOOD;
    if ((host->kept->order.is_hold_owed || serves_again) && has_balancer(engine) &&
        is_in(host, BIT(HOST_PENDING) | BIT(HOST_DRAINING)))
        rotation_set_absence(engine, host, ABSENCE_NONE, NULL);
    host->progress_ms = engine->now_ms;
    if (host->kept->state == HOST_WARMING || host->kept->state == HOST_SOAKING)
        host->state_ms = engine->now_ms;
    host_step(engine, host, host->kept->state == HOST_RESTARTING ? STEP_PROVING : STEP_FIRST);

    if (host->kept->state == HOST_SOAKING) {
        reconcile_admission(engine, host);
    } else if (host->kept->state == HOST_DRAINING) {
        tally_recount(engine, host);
        const bool is_out = host->kept->absence == ABSENCE_HELD &&
                            (host->rotation.view.open_servers == 0 || host->worth == WORTH_NONE);
        if (is_out && has_balancer(engine))
            rotation_want(engine, host,
                          host->rotation.view.admin == ADMIN_HELD ? WANT_HOLD : WANT_DRAIN, 100);
    } else if (!is_in_flight(host) && has_balancer(engine) && is_owed_its_return(engine, host)) {
        rotation_put_back(engine, host);
    } else if (is_in_flight(host) || is_owed_its_hold(host)) {
        rotation_hold(engine, host);
    }
    return true;
}
