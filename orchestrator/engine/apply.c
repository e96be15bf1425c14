#include "engine/apply.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

struct keeper {
    const struct engine_settings *settings;
    const struct run_setup *setup;
    struct kept_run run;
    uint32_t suspension_count; /* The settings may be gone when it is freed. */
    struct arena scratch;
};

static bool is_recovery(const struct keeper *keeper) {
    return keeper->setup->mode == MODE_RECOVER || keeper->setup->mode == MODE_UNRETIRE;
}

struct keeper *keeper_new(const struct engine_settings *settings, const struct run_setup *setup) {
    const struct fleet *fleet = setup->fleet;
    struct keeper *keeper = memory_new(1, sizeof *keeper);
    struct kept_run *run = &keeper->run;
    keeper->settings = settings;
    keeper->setup = setup;
    keeper->suspension_count = settings->suspension_count;
    run->hosts = memory_new(fleet->host_count, sizeof *run->hosts);
    run->cells = memory_new(fleet->cell_count, sizeof *run->cells);
    run->waivers.guard_until_ms = memory_new(settings->guard_count, sizeof(int64_t));
    run->suspensions = memory_new(settings->suspension_count, sizeof *run->suspensions);
    run->failures.last = NO_HOST;
    for (cell_id id = 0; id < fleet->cell_count; id++) {
        struct kept_cell *cell = &run->cells[id];
        cell->share_percent = 100;
        cell->cohort = count_max(1, count_min(setup->hints.cohort, fleet->cells[id].size));
        cell->window = cell->rate = cell->ceiling = NAN;
    }
    for (host_id id = 0; id < fleet->host_count; id++) {
        struct kept_host *host = &run->hosts[id];
        const struct run_host *given = &setup->hosts[id];
        host->left_as = host->taken_as = WORTH_NONE;
        host->prior.was_broken = is_recovery(keeper);
        if (given->custody == CUSTODY_NONE) continue;
        host->absence = given->custody == CUSTODY_HELD ? ABSENCE_HELD : ABSENCE_RETIRED;
        memory_replace(&host->prior.memo, given->memo);
    }
    return keeper;
}

const struct kept_run *keeper_state(const struct keeper *keeper) { return &keeper->run; }

void keeper_free(struct keeper *keeper) {
    struct kept_run *run = &keeper->run;
    for (host_id id = 0; id < keeper->setup->fleet->host_count; id++) {
        struct kept_host *host = &run->hosts[id];
        char *const texts[] = {host->prior.memo, host->call.old_identity, host->call.problem,
                               host->process, host->identity};
        for (size_t index = 0; index < COUNT_OF(texts); index++) free(texts[index]);
    }
    for (uint32_t index = 0; index < keeper->suspension_count; index++)
        free(run->suspensions[index].value);
    free(run->suspensions);
    void *const blocks[] = {run->hosts,       run->cells,       run->waivers.guard_until_ms,
                            run->stop_reason, run->stop_advice, run->failures.reason,
                            run->pause};
    for (size_t index = 0; index < COUNT_OF(blocks); index++) free(blocks[index]);
    arena_free(&keeper->scratch);
    free(keeper);
}

const char *act_sentence(struct arena *arena, const char *verb, const struct act *act,
                         const char *reason) {
    const char *text = act->who ? arena_format(arena, "%s by %s", verb, act->who) : verb;
    return reason && *reason ? arena_format(arena, "%s: %s", text, reason) : text;
}

static void clear_bits(uint16_t *bits, unsigned mask) { *bits &= (uint16_t)~mask; }

static void apply_hook(struct keeper *keeper, const struct fact *fact) {
    static const unsigned closes[HOOK_POINT_COUNT] = {[HOOK_AFTER_RUN] = BIT(HOOK_BEFORE_RUN),
                                                      [HOOK_AFTER_CELL] = BIT(HOOK_BEFORE_CELL),
                                                      [HOOK_AFTER_HOST] = BIT(HOOK_BEFORE_HOST)};
    const enum hook_point point = fact->change.hook;
    struct kept_hooks *hooks = &keeper->run.hooks;
    if (fact->cell != NO_CELL) hooks = &keeper->run.cells[fact->cell].hooks;
    if (fact->host != NO_HOST) hooks = &keeper->run.hosts[fact->host].hooks;
    if (fact->kind == FACT_INTENT) {
        hooks->begun |= (uint16_t)BIT(point);
        return;
    }
    hooks->ended |= (uint16_t)BIT(point);
    clear_bits(&hooks->begun, closes[point]);
    const bool is_needed = point != HOOK_AFTER_HOST && point != HOOK_HOST_FAILED &&
                           keeper->settings->hooks[point] != HOOK_WARNS;
    if (fact->change.outcome != OUTCOME_OK && is_needed) hooks->failed |= (uint16_t)BIT(point);
}

static void apply_order(struct kept_order *order, const struct fact *fact) {
    const enum server_want want = (enum server_want)fact->change.kind;
    if (fact->kind == FACT_OUTCOME) {
        if (fact->change.outcome != OUTCOME_OK) return;
        if (want == WANT_SERVE && fact->change.percent == 100) order->is_ramping = false;
        if (want == order->want) order->stage = ORDER_OBEYED;
        return;
    }
    if (want != order->want || order->stage == ORDER_NONE) order->stage = ORDER_MEANT;
    order->want = want;
    order->weight_percent = fact->change.percent;
    order->is_ramping |= want == WANT_SERVE && fact->change.percent < 100;
    order->has_held |= want == WANT_HOLD;
    order->is_hold_owed = false;
}

/* Only an outcome spends an attempt: a controller's death before one says nothing of the host. */
static void apply_call(struct kept_host *host, const struct fact *fact) {
    struct kept_call *call = &host->call;
    if (fact->kind == FACT_INTENT) {
        call->was_stopped =
            fact->change.was_stopped || (!fact->change.identity && host->prior.was_broken);
        memory_replace(&call->old_identity, fact->change.identity);
        if (fact->change.identity) memory_replace(&host->identity, fact->change.identity);
        return;
    }
    call->outcome = fact->change.outcome;
    memory_replace(&call->problem, fact->reason);
    if (call->outcome == OUTCOME_UNKNOWN) call->attempts++;
    if (call->outcome == OUTCOME_WITHHELD) call->stage = call->stage_before;
}

static void apply_change(struct keeper *keeper, const struct fact *fact) {
    switch (fact->change.kind) {
    case CHANGE_HOOK: apply_hook(keeper, fact); break;
    case CHANGE_HANDOVER: break;
    case CHANGE_SHARE:
        if (fact->kind != FACT_INTENT) break;
        keeper->run.cells[fact->cell].share_percent = fact->change.percent;
        keeper->run.cells[fact->cell].owes_share = true;
        break;
    case CHANGE_RESTART:
    case CHANGE_STOP: apply_call(&keeper->run.hosts[fact->host], fact); break;
    default: apply_order(&keeper->run.hosts[fact->host].order, fact); break;
    }
}

static void apply_prior(struct kept_host *host, const struct fact *fact) {
    if (!host->prior.is_noted) {
        host->prior.requests = fact->prior.requests;
        host->prior.failed_requests = fact->prior.failed_requests;
    }
    host->prior.is_noted = true;
    host->prior.down_servers = fact->prior.down_servers;
    host->prior.was_broken = fact->prior.was_broken;
    host->prior.open_servers = fact->prior.open_servers;
    memory_replace(&host->prior.memo, fact->prior.memo);
    if (fact->prior.identity) memory_replace(&host->identity, fact->prior.identity);
}

static void apply_absence(struct kept_host *host, const struct fact *fact) {
    const bool is_taken = host->absence == ABSENCE_NONE && fact->absence.by == ABSENCE_HELD;
    if (!host->prior.is_noted && fact->absence.memo)
        memory_replace(&host->prior.memo, fact->absence.memo);
    host->absence = fact->absence.by;
    host->order.is_hold_owed = is_taken;
    host->left_as = is_taken ? fact->absence.was : WORTH_NONE;
    host->taken_as = host->left_as == WORTH_UNTOLD ? WORTH_NONE : host->left_as;
    if (host->left_as != WORTH_UNTOLD) return;
    if (host->state != HOST_DRAINING || host->goes_again || host->prior.open_servers == 0) {
        host->left_as = WORTH_NONE;
    } else if (!host->prior.was_broken) {
        host->left_as = WORTH_GOOD;
    }
}

/* Where none serves, a lone canary would be crushed in its soak, so warming up has to do. */
static bool passes_as_canary(const struct keeper *keeper, const struct kept_host *host,
                             const struct fact *fact) {
    if (keeper->run.has_canary_passed || host->has_passed_canary) return false;
    const bool is_cold = fact->transition.is_cold && host->prior.was_broken;
    return fact->transition.to == HOST_DONE ||
           (fact->transition.to == HOST_WARM && (is_recovery(keeper) || is_cold));
}

/* A host that was dead already, or that we could not reach, says nothing about the others'
 * restarts. */
static bool fails_as_canary(const struct keeper *keeper, const struct kept_host *host,
                            const struct fact *fact) {
    if (keeper->run.has_canary_passed || !host->prior.is_noted || host->has_passed_canary)
        return false;
    if (!host->prior.was_broken) return true;
    const bool was_reached =
        host->call.stage == CALL_PROVEN || host->call.outcome != OUTCOME_NOT_RUN;
    return was_reached && (is_recovery(keeper) || fact->transition.is_cold);
}

static void charge_failure(struct keeper *keeper, struct kept_host *host, const struct fact *fact) {
    struct kept_failures *failures = &keeper->run.failures;
    keeper->run.cells[fact->cell].failed++;
    host->fails_clients = fact->transition.cause == MOVE_FAILS_CLIENTS;
    if (fact->transition.cause == MOVE_UNREACHED) return;
    if (!host->prior.was_broken || host->fails_clients) {
        failures->spent++;
    } else if (host->prior.is_noted) {
        failures->hopeless_in_a_row++;
    }
    if (failures->was_canary && keeper->settings->pace.canary.value > 0) return;
    failures->last = fact->host;
    failures->was_canary = fails_as_canary(keeper, host, fact);
    memory_replace(&failures->reason, fact->reason ? fact->reason : "no reason was recorded");
}

static void apply_return_to_queue(struct keeper *keeper, struct kept_host *host,
                                  const struct fact *fact) {
    const struct falls falls = fact->transition.falls;
    if ((BIT(host->state) & HOSTS_IN_SLOT) || fact->transition.cause == MOVE_UNDONE) return;
    host->goes_again = true;
    clear_bits(&host->hooks.ended, BIT(HOOK_AFTER_HOST));
    if (host->state == HOST_FAILED) {
        keeper->run.cells[fact->cell].failed--;
        host->falls.rounds = host->falls.crashes = host->call.attempts = 0;
        host->hooks.ended = host->hooks.failed = 0;
    } else if (falls.rounds + falls.crushes > 0) {
        host->falls = falls;
    } else {
        host->falls.rounds++;
    }
}

/* The call is made only once this move is on disk, so an intent without it was never acted on. */
static void apply_calling(struct kept_host *host, int64_t time_ms) {
    struct kept_call *call = &host->call;
    memory_replace(&call->problem, NULL);
    call->stage_before = call->stage;
    call->stage = CALL_MADE;
    call->outcome = OUTCOME_UNKNOWN;
    call->made_ms = time_ms;
    if (host->order.want == WANT_SERVE) host->order.want = WANT_HOLD;
}

static void adopt_process(struct kept_host *host, const char *identity) {
    memory_replace(&host->process, identity);
    memory_replace(&host->identity, identity);
}

/* A drain that is called off is journaled before the order that puts the host back. */
static void apply_call_off(struct kept_host *host) {
    if (host->left_as == WORTH_NONE || host->left_as == WORTH_UNTOLD) return;
    if (host->order.want != WANT_SERVE) host->order.stage = ORDER_MEANT;
    host->order.want = WANT_SERVE;
}

static void apply_transition(struct keeper *keeper, struct kept_host *host,
                             const struct fact *fact) {
    struct kept_run *run = &keeper->run;
    const enum host_state from = host->state, to = fact->transition.to;
    const enum host_state paced =
        keeper->settings->balancer.is_present ? HOST_SOAKING : HOST_DRAINING;
    if (from == to) return;
    if (passes_as_canary(keeper, host, fact)) {
        host->has_passed_canary = true;
        run->canaries_passed++;
    }
    if (to == paced && from != HOST_RESTARTING) host->paced_ms = fact->time_ms;
    if (from == HOST_PENDING) host->started_ms = fact->time_ms;
    if (fact->transition.cause == MOVE_UNDONE) host->left_as = WORTH_GOOD;
    if ((from == HOST_DRAINING || fact->transition.cause == MOVE_UNDONE) &&
        !(BIT(to) & HOSTS_IN_FLIGHT))
        apply_call_off(host);
    switch (to) {
    case HOST_PENDING: apply_return_to_queue(keeper, host, fact); break;
    case HOST_DRAINING: run->has_touched_a_host = host->was_started = true; break;
    case HOST_RESTARTING: apply_calling(host, fact->time_ms); break;
    case HOST_WARMING:
        adopt_process(host, fact->transition.identity);
        if (host->call.stage == CALL_MADE) host->call.stage = CALL_PROVEN;
        host->call.attempts = 0;
        host->is_called_broken = host->fails_clients = false;
        break;
    case HOST_WARM:
        run->failures.hopeless_in_a_row = 0;
        host->was_cut_short = false;
        break;
    case HOST_DONE: run->has_soaked_a_restart |= host->call.stage == CALL_PROVEN; break;
    case HOST_FAILED:
        charge_failure(keeper, host, fact);
        host->was_cut_short |= from == HOST_WARMING;
        break;
    case HOST_SKIPPED: host->was_cut_short = from == HOST_RESTARTING || from == HOST_WARMING; break;
    default: break;
    }
    if (to != HOST_DRAINING && to != HOST_RESTARTING) host->left_as = WORTH_NONE;
    host->state = to;
    host->state_ms = fact->time_ms;
}

static void apply_valve(struct keeper *keeper, const struct fact *fact) {
    const cell_id id = fact->cell != NO_CELL ? fact->cell : 0;
    struct kept_cell *cell = &keeper->run.cells[id];
    const enum valve valve = fact->valve.valve;
    const double to = fact->valve.to;
    if (valve == VALVE_WINDOW && to >= 1) cell->window = to;
    if (valve == VALVE_RATE && to > 0) cell->rate = to;
    if (valve == VALVE_CEILING && to >= 0) cell->ceiling = to;
    if (valve == VALVE_COHORT && to >= 1 && to <= keeper->setup->fleet->cells[id].size)
        cell->cohort = (uint32_t)to;
}

static void apply_stage(struct kept_run *run, const struct fact *fact) {
    if (fact->stage.pauses) memory_replace(&run->pause, "pause_after");
    if (fact->stage.rest_until_ms > 0) run->rest_until_ms = fact->stage.rest_until_ms;
    if (fact->kind == FACT_CANARY_PASSED) {
        run->has_canary_passed = true;
        return;
    }
    struct kept_cell *cell = &run->cells[fact->cell];
    if (fact->kind == FACT_CELL_ENDED) {
        cell->turn = TURN_OVER;
        cell->owes_share = cell->owes_share && cell->share_percent != 100;
    } else if (cell->turn == TURN_AHEAD) {
        cell->turn = TURN_OPEN;
        cell->began_above_floor = fact->stage.meets_floor;
    } else if (cell->turn == TURN_OVER) {
        cell->turn = TURN_REOPENED;
    }
}

static void set_stop(struct kept_run *run, enum run_stop stop, const char *reason,
                     const char *advice) {
    run->stop = stop;
    memory_replace(&run->stop_reason, reason);
    memory_replace(&run->stop_advice, advice);
}

int suspension_find(const struct engine_settings *settings, const char *name) {
    for (uint32_t index = 0; index < settings->suspension_count; index++) {
        if (text_equal(name, settings->suspensions[index].name)) return (int)index;
    }
    return -1;
}

static void apply_suspension(struct keeper *keeper, const struct suspension *suspension) {
    const int index = suspension_find(keeper->settings, suspension->name);
    if (index < 0) return;
    keeper->run.suspensions[index].state = suspension->state;
    memory_replace(&keeper->run.suspensions[index].value, suspension->value);
}

static void apply_waiver(struct keeper *keeper, const struct act *act) {
    const struct engine_settings *settings = keeper->settings;
    struct kept_waivers *waivers = &keeper->run.waivers;
    const int suspension = suspension_find(settings, act->subject);
    if (suspension >= 0) keeper->run.suspensions[suspension].waived_until_ms = act->until_ms;
    if (text_equal(act->subject, "membership")) waivers->membership_until_ms = act->until_ms;
    if (text_equal(act->subject, "headroom")) waivers->headroom_until_ms = act->until_ms;
    for (uint32_t probe = 0; probe < settings->probe_count; probe++) {
        if (text_equal(act->subject, settings->probe_names[probe]))
            waivers->probe_until_ms[probe] = act->until_ms;
    }
    for (uint32_t guard = 0; guard < settings->guard_count; guard++) {
        if (text_equal(act->subject, settings->guards[guard].name))
            waivers->guard_until_ms[guard] = act->until_ms;
    }
}

static void apply_act(struct keeper *keeper, const struct fact *fact) {
    struct kept_run *run = &keeper->run;
    const struct act *act = &fact->act;
    if (act->kind == ACT_PAUSE)
        memory_replace(&run->pause, act_sentence(&keeper->scratch, "paused", act, fact->reason));
    if (act->kind == ACT_RESUME) memory_replace(&run->pause, NULL);
    if (act->kind == ACT_BROKEN && fact->host != NO_HOST)
        run->hosts[fact->host].is_called_broken = true;
    if (act->kind == ACT_WAIVE) apply_waiver(keeper, act);
    if (act->kind == ACT_ABORT)
        set_stop(run, STOP_ABORT, act_sentence(&keeper->scratch, "aborted", act, fact->reason),
                 NULL);
    arena_reset(&keeper->scratch);
}

static void accept_failures(struct kept_run *run) {
    if (run->stop == STOP_HALT) set_stop(run, STOP_NONE, NULL, NULL);
    run->failures.spent = run->failures.hopeless_in_a_row = 0;
    run->failures.last = NO_HOST;
    run->failures.was_canary = false;
}

/* To resume a halted run is to accept the failures that it had. One that was interrupted has yet to
 * halt for them. */
static void apply_end(struct keeper *keeper, const struct fact *fact) {
    struct kept_run *run = &keeper->run;
    if (fact->ended.outcome != RUN_HALTED) return;
    accept_failures(run);
    run->found_all_well = false;
    for (cell_id id = 0; id < keeper->setup->fleet->cell_count; id++)
        run->cells[id].failed_before = run->cells[id].failed;
}

static void owe_failed_hooks(struct kept_hooks *hooks) {
    clear_bits(&hooks->ended, hooks->failed);
    hooks->failed = 0;
}

/* The run's own hooks enclose each controller's work, and a cell's first hook comes just before its
 * turn. */
static void apply_take_up(struct keeper *keeper, struct take_up take_up) {
    struct kept_run *run = &keeper->run;
    const struct fleet *fleet = keeper->setup->fleet;
    if (take_up.is_attended) memory_replace(&run->pause, NULL);
    if (take_up.retries_failed) accept_failures(run);
    run->hooks.ended = run->hooks.failed = 0;
    for (host_id id = 0; id < fleet->host_count; id++) owe_failed_hooks(&run->hosts[id].hooks);
    for (cell_id id = 0; id < fleet->cell_count; id++) {
        struct kept_cell *cell = &run->cells[id];
        owe_failed_hooks(&cell->hooks);
        if (cell->turn == TURN_AHEAD) cell->hooks.ended = 0;
        if (take_up.retries_failed) cell->failed_before = 0;
    }
}

static void apply_cure(struct kept_run *run, const struct fact *fact) {
    for (struct kept_cure *cure = run->cures; cure < run->cures + CURES_MAX; cure++) {
        if (cure->failure == fact->cure.failure) return;
        if (cure->failure != 0) continue;
        cure->failure = fact->cure.failure;
        cure->at_ms = fact->time_ms;
        return;
    }
}

void keeper_apply(struct keeper *keeper, const struct fact *fact) {
    struct kept_run *run = &keeper->run;
    switch (fact->kind) {
    case FACT_PRIOR: apply_prior(&run->hosts[fact->host], fact); break;
    case FACT_ABSENCE: apply_absence(&run->hosts[fact->host], fact); break;
    case FACT_TRANSITION: apply_transition(keeper, &run->hosts[fact->host], fact); break;
    case FACT_NEW_PROCESS:
        run->hosts[fact->host].falls.crashes += run->hosts[fact->host].process != NULL;
        adopt_process(&run->hosts[fact->host], fact->process.identity);
        break;
    case FACT_INTENT:
    case FACT_OUTCOME: apply_change(keeper, fact); break;
    case FACT_VALVE: apply_valve(keeper, fact); break;
    case FACT_CELL_STARTED:
    case FACT_CELL_ENDED:
    case FACT_CANARY_PASSED: apply_stage(run, fact); break;
    case FACT_ACT: apply_act(keeper, fact); break;
    case FACT_HALTING:
        if (run->stop == STOP_NONE) set_stop(run, STOP_HALT, fact->reason, fact->ended.advice);
        break;
    case FACT_ENDED: apply_end(keeper, fact); break;
    case FACT_TAKEN_UP: apply_take_up(keeper, fact->take_up); break;
    case FACT_SUSPENSION: apply_suspension(keeper, &fact->suspension); break;
    case FACT_CURE: apply_cure(run, fact); break;
    case FACT_SURVEYED:
        if (!run->was_surveyed)
            run->found_all_well =
                fact->survey.broken + fact->survey.in_doubt == 0 && !run->has_touched_a_host;
        run->was_surveyed = true;
        break;
    case FACT_MEMBER:
    case FACT_EVIDENCE:
    case FACT_RE_EJECTION:
    case FACT_SAMPLE:
    case FACT_WAITING:
    case FACT_NOTICE:
    case FACT_KIND_COUNT: break;
    }
}
