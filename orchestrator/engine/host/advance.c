#include "engine/host/advance.h"

#include "engine/host/drain.h"
#include "engine/host/health.h"
#include "engine/host/hooks.h"
#include "engine/host/moves.h"
#include "engine/host/orders.h"
#include "engine/host/reconcile.h"
#include "engine/host/restart.h"
#include "engine/host/rotation.h"
#include "engine/host/soak.h"
#include "engine/host/standby.h"
#include "engine/host/tally.h"
#include "engine/host/warmup.h"
#include "engine/reads/looks.h"
#include "engine/timers.h"
#include "engine/valves/herd.h"

/* A host that the balancer has ejected would otherwise come back when it pleases, unpaced; and one
 * that fails requests would keep the traffic ramp from climbing. */
static bool should_wait_outside(const struct engine *engine, const struct host_run *host) {
    const struct cell_run *cell = host->cell;
    if (!has_balancer(engine) || !herd_is_possible(engine, cell) || cell->phase != CELL_ACTIVE ||
        !is_surveyed(engine))
        return false;
    if (!is_past_canary(engine) || is_ending(engine) || engine->hindrance != WAIT_NOTHING)
        return false;
    if (!counts_as(host, TALLY_TO_DO) || counts_as(host, TALLY_TO_START) ||
        host->worth != WORTH_NONE)
        return false;
    if (host->rotation.view.open_servers == 0 || has_want(host) || ramp_is_looking(engine, cell))
        return false;
    return host->rotation.view.check == CHECK_DOWN || cell->ramp.is_active;
}

static bool is_owed_an_undo(const struct engine *engine, const struct host_run *host) {
    const struct kept_host *kept = host->kept;
    const bool is_stopping = engine->ending.has_given_up && !is_interrupted(engine);
    const bool has_come_round = kept->state == HOST_PENDING && is_out_and_well(host);
    if (!(is_stopping || has_come_round) || !has_balancer(engine) || !balancer_is_read(engine) ||
        host->is_hook_running)
        return false;
    return kept->absence == ABSENCE_HELD && kept->call.stage == CALL_NONE &&
           kept->prior.open_servers > 0 && is_wanted_out(host) && kept->state != HOST_DRAINING &&
           !kept->is_called_broken && kept->falls.crashes == 0 &&
           !health_is_condemned(engine, host);
}

/* A failed host's own hook comes once it is out of the traffic, if it can be. */
static void run_last_hooks(struct engine *engine, struct host_run *host) {
    const bool has_failed = host->kept->state == HOST_FAILED && host->kept->call.stage != CALL_NONE;
    if (has_failed && engine->settings->hooks[HOOK_HOST_FAILED] != HOOK_ABSENT &&
        ((is_wanted_out(host) && !rotation_is_confirmed(host)) ||
         !hooks_pass(engine, host->cell, host, HOOK_HOST_FAILED)))
        return;
    (void)hooks_pass(engine, host->cell, host, HOOK_AFTER_HOST);
}

static bool is_on_weight_ramp(const struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    return is_wanted_in(host) && rotation->weight_percent < 100;
}

/* The next sweep may be far off, and until then the host could hold up the run. */
static bool has_just_lost_a_reading(const struct health *health) {
    return health->gate == GATE_UNKNOWN && health->closed_looks < LOOKS_IN_A_ROW;
}

/* A cure, or the balancer's having had its time, counts only from the host's next look. */
static bool awaits_second_witness(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    if (host->kept->state != HOST_PENDING || !host->setup->is_selected) return false;
    if (health->state == HEALTH_DOUBT)
        return health->at_ms < health->failing_since_ms + notice_ms(engine);
    return host->worth == WORTH_CARRYING && engine->kept->cures[0].failure != 0 &&
           health->at_ms <= engine->kept->cures[0].at_ms + poll_ms(engine);
}

/* What a quorum holds against a host may pass with the host's own readings, or with time. */
static void review_wait(struct engine *engine, struct host_run *host) {
    if (!host->waits_on || host->waits_on->kind != GROUP_QUORUM) return;
    const struct veto veto = quorums_find_veto(engine, host, true);
    if (veto.hold >= HOLD_NO_CONSENT) looks_ask(engine, host, host->health.at_ms + poll_ms(engine));
    if (veto.hold <= HOLD_UNASKED || &veto.quorum->group != host->waits_on)
        tally_release(engine, host->waits_on);
}

static void rest(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    if (health->serial == 0) {
        looks_ask(engine, host, engine->now_ms);
    } else if (health_is_undecided(host) || has_just_lost_a_reading(health) ||
               awaits_second_witness(engine, host)) {
        looks_ask(engine, host, health->at_ms + poll_ms(engine));
    }
    review_wait(engine, host);
    if (host->kept->state == HOST_PENDING && should_wait_outside(engine, host)) {
        (void)host_take_out(engine, host);
    } else if (host->kept->state == HOST_PENDING && engine->ending.has_given_up &&
               is_on_weight_ramp(host)) {
        rotation_put_back(engine, host);
    } else if (host->kept->state == HOST_DONE && !engine->policy.stops_hosts) {
        (void)soak_catch_trouble(engine, host);
    } else if (is_in(host, HOSTS_DROPPED) && host->kept->was_started) {
        run_last_hooks(engine, host);
    }
}

void host_advance(struct engine *engine, struct host_run *host) {
    if (host->is_unreconciled && !reconcile_host(engine, host)) {
        if (host->health.serial == 0) looks_ask_now(engine, host);
        return;
    }
    tally_recount(engine, host);
    rotation_note_loss(engine, host);
    orders_advance(engine, host);
    if (is_owed_an_undo(engine, host)) host_undo(engine, host);
    tally_recount(engine, host);
    const int64_t excused_until_ms = health_excused_until_ms(engine, host);
    if (excused_until_ms < TIME_NEVER) wake_host_at(engine, host, excused_until_ms);
    switch (host->kept->state) {
    case HOST_DRAINING: drain_advance(engine, host); break;
    case HOST_RESTARTING: restart_advance(engine, host); break;
    case HOST_WARMING: warmup_advance(engine, host); break;
    case HOST_WARM: standby_advance(engine, host); break;
    case HOST_SOAKING: soak_advance(engine, host); break;
    default: rest(engine, host); break;
    }
    tally_recount(engine, host);
}
