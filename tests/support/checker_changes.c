/* checker_changes.c: the rules that each change to the fleet must obey. */
#include <math.h>

#include "sim/process.h"
#include "sim/servers.h"
#include "tests/support/checker_state.h"

enum { CALLS_A_HOST_MAX = 16 };
static const double RATE_SLACK = 0.03; /* Of an interval, for a timer that was late before. */

static void check_floor(struct checker *checker, const struct watched_host *host,
                        const char *deed) {
    const cell_id cell = host->truth->cell->id;
    const uint32_t serving = count_serving(checker, cell, host);
    const uint32_t floor = checker->setup->cells[cell].floor;
    if (serving < floor)
        checker_fail(checker, RULE_FLOOR, host, "is %s with %u serving and a floor of %u", deed,
                     serving, floor);
}

void check_gates(struct checker *checker, const struct watched_host *host, const char *deed) {
    static const char *const names[] = {"probes", "identity", "map", "headroom"};
    const struct engine_settings *settings = checker->settings;
    const bool applies[CHECK_GATE_COUNT] = {true, settings->has_identity, settings->has_membership,
                                            settings->watches[0] || settings->watches[1]};
    const int64_t oldest_ms = ms_max(ms_max(checker->awake_ms, host->did.called_ms),
                                     check_now_ms(checker) - poll_blindness_ms(checker));
    const bool is_warm = host->truth->works && process_has_right_map(checker->world, host->truth);
    for (enum check_gate gate = 0; gate < CHECK_GATE_COUNT; gate++) {
        if (!applies[gate] || is_waived(checker, gate) || host->seen.passed_ms[gate] >= oldest_ms)
            continue;
        checker_fail(checker, is_warm ? RULE_UNKNOWN : RULE_WARM, host,
                     "is %s with no fresh, passing reading of its %s", deed, names[gate]);
    }
}

static bool none_serves(const struct checker *checker, const struct world_cell *cell) {
    uint32_t shown = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *host = &checker->hosts[cell->hosts[index]->id];
        shown += !host->did.is_ordered_out && evidence_shows_serving(checker, host);
    }
    return cell->serving == 0 || shown == 0;
}

void check_rate(struct checker *checker, const struct watched_host *host) {
    const struct rate_settings *limits = &checker->settings->pace.rate;
    const double rate = limits->fixed > 0 ? limits->fixed : limits->max;
    if (rate <= 0) return;
    struct watched_cell *cell = &checker->cells[host->truth->cell->id];
    const int64_t now_ms = check_now_ms(checker);
    const double each_ms = MS_PER_SECOND / rate;
    /* A new controller does not know how much of the slack the last one used. */
    if (checker->awake_ms > cell->admitted_ms) cell->admission_due_ms -= RATE_SLACK * each_ms;
    cell->admitted_ms = now_ms;
    const double slack_ms = RATE_SLACK * each_ms + 1;
    const bool is_due = (double)now_ms >= cell->admission_due_ms - slack_ms;
    if (is_due && checker->settings->balancer.is_present && none_serves(checker, host->truth->cell))
        cell->cohort_ms = now_ms;
    if (!is_due && cell->cohort_ms != now_ms) {
        checker_fail(checker, RULE_RATE, host, "is let in %.0f ms too soon",
                     cell->admission_due_ms - (double)now_ms);
    }
    /* A fixed rate makes up for a cohort afterwards; a maximum only spaces what follows. */
    if (!is_due && limits->fixed <= 0) return;
    cell->admission_due_ms = fmax(cell->admission_due_ms, (double)now_ms) + each_ms;
}

static bool is_foreign(const struct checker *checker, const struct watched_host *host) {
    return host->seen.shows_foreign && host->truth->server.is_foreign && !checker->setup->adopts &&
           checker->setup->mode != MODE_RETIRE;
}

static void check_return(struct checker *checker, struct watched_host *host) {
    struct deeds *did = &host->did;
    const bool is_soaking = host->journal.state == HOST_SOAKING;
    /* A host that the run has not restarted is only going back to where it was. */
    const bool is_put_back = !is_soaking && did->was_open &&
                             host->truth->restarts == did->restarts_when_taken &&
                             (host->seen.boot == did->boot_when_taken || !host->seen.is_cold);
    const bool is_in_already = is_soaking && host->seen.view.open_servers > 0;
    if (!is_put_back && !is_in_already) {
        check_gates(checker, host, "admitted");
        check_rate(checker, host);
    }
    did->is_ordered_out = did->looked_down = false;
    did->admitted_ms = check_now_ms(checker);
}

static void check_taking_out(struct checker *checker, struct watched_host *host) {
    struct deeds *did = &host->did;
    const bool is_useless = evidence_shows_useless(checker, host);
    if (host->truth->is_serving && !is_useless && host->seen.bad_looks < BAD_LOOKS_TO_BE_BROKEN)
        check_floor(checker, host, "taken out");
    check_disruption(checker, host);
    did->was_open = host->seen.view.open_servers > 0 || host->first.server.admin == ADMIN_OPEN;
    did->was_shown_open = host->seen.view.open_servers > 0;
    did->was_useful = !is_useless;
    did->looked_down = host->seen.view.check == CHECK_DOWN || host->seen.bad_looks > 0;
    did->is_ordered_out = true;
    did->boot_when_taken = host->seen.boot;
    did->restarts_when_taken = host->truth->restarts;
    did->taken_ms = check_now_ms(checker);
}

void check_order(struct checker *checker, const struct action *action) {
    struct watched_host *host = &checker->hosts[action->ticket.host];
    struct deeds *did = &host->did;
    const enum server_want want = action->server.want;
    const int64_t now_ms = check_now_ms(checker);
    const bool is_retry = did->order_failed_ms > 0 && want == did->want &&
                          action->server.weight_percent == did->weight_percent;
    if (did->is_ordering) checker_fail(checker, RULE_LOAD, host, "gets two orders at once");
    if (is_retry && now_ms == did->order_failed_ms && checker->world->reloads == 0)
        checker_fail(checker, RULE_LOAD, host, "gets an order again without a pause");
    if (want != WANT_HOLD && is_foreign(checker, host))
        checker_fail(checker, RULE_LEFT_OUT, host, "is taken from someone else's maintenance");

    if (want == WANT_SERVE && did->is_ordered_out) check_return(checker, host);
    if (want != WANT_SERVE && !did->is_ordered_out) check_taking_out(checker, host);
    did->is_ordering = true;
    did->want = want;
    did->weight_percent = action->server.weight_percent;
    did->ordered_ms = now_ms;
}

static void check_drained(struct checker *checker, const struct watched_host *host) {
    const struct drain_settings *drain = &checker->settings->drain;
    const struct world_server *server = &host->truth->server;
    const int64_t now_ms = check_now_ms(checker);
    if (!checker->balancer.is_good)
        checker_fail(checker, RULE_UNKNOWN, host, "is restarted while the balancer cannot be read");
    const bool may_have_slipped_in = host->seen.view.open_servers == 0 &&
                                     now_ms <= host->truth->changed_ms + poll_blindness_ms(checker);
    if (server->admin == ADMIN_OPEN) {
        if (!may_have_slipped_in)
            checker_fail(checker, RULE_DRAIN, host, "is restarted while it is in the balancer");
        return;
    }
    const bool has_timed_out =
        now_ms >= host->did.taken_ms + drain->timeout_ms && drain->on_timeout == DRAIN_THEN_RESTART;
    if (has_timed_out || server->sessions_end_ms == 0) return;
    /* A host that the balancer had given up on needs no quiet time, once it has no sessions. */
    const int64_t quiet_ms = host->did.looked_down || !host->truth->works ? 0 : drain->quiet_ms;
    if (now_ms < ms_max(server->sessions_end_ms, host->seen.sessions_ms) + quiet_ms)
        checker_fail(checker, RULE_DRAIN, host, "is restarted before it has been quiet");
}

static void check_repeat(struct checker *checker, const struct watched_host *host) {
    const struct deeds *did = &host->did;
    const struct world_host *truth = host->truth;
    if (did->calls == 0) return;
    if (did->calls >= CALLS_A_HOST_MAX + did->withheld_calls)
        checker_fail(checker, RULE_STOP, host, "is restarted again and again");
    if (did->withheld_in_a_row >= CALLS_A_HOST_MAX)
        checker_fail(checker, RULE_STOP, host,
                     "is readied again and again for a call that is never sent");
    const bool has_cause = did->has_cause || truth->crashes > did->crashes_before_call;
    if (did->is_calling || (truth->restarts > did->restarts_before_call && !has_cause))
        checker_fail(checker, RULE_PROOF, host, "is restarted twice");
    const bool may_yet_run =
        did->is_outcome_unknown && truth->restarts == did->restarts_before_call;
    if (may_yet_run && !has_cause &&
        check_now_ms(checker) < did->called_ms + checker->settings->restart_timeout_ms)
        checker_fail(checker, RULE_PROOF, host, "is called again while the last call may yet run");
}

/* Of the machines whose use the newcomer adds to. */
static uint32_t count_on_fullest_machine(const struct checker *checker,
                                         const struct watched_host *newcomer, double per_peer) {
    uint32_t most = newcomer->truth->first_on_machine->running_on_machine + 1;
    for (host_id id = 0; id < checker->world->host_count && per_peer > 0; id++)
        most = count_max(most, checker->world->hosts[id].running_on_machine);
    return most;
}

/* No process that shares its limit shows its headroom, and none that the run answers for serves
 * anyone. */
static bool is_only_way_to_know(const struct checker *checker, const struct watched_host *host) {
    for (host_id id = 0; id < checker->world->host_count; id++) {
        const struct watched_host *other = &checker->hosts[id];
        const struct world_host *truth = other->truth;
        if (world_has_machine_limits(checker->world) &&
            truth->first_on_machine != host->truth->first_on_machine)
            continue;
        const bool is_steady =
            !new_process_has(truth, QUIRK_CRASH_LOOPS) && truth->phase != PROCESS_DOWN;
        const bool is_watched =
            (checker->settings->balancer.is_present || evidence_shows_serving(checker, other)) &&
            checker->setup->hosts[id].is_selected;
        if (is_steady && (other->seen.has_shown_headroom || (truth->is_serving && is_watched)))
            return false;
    }
    return true;
}

static void check_room(struct checker *checker, const struct watched_host *host) {
    const struct world *world = checker->world;
    if (!host->truth->is_absent || !host->seen.is_refusing || is_waived(checker, CHECK_HEADROOM))
        return;
    if (host->truth->ailment == AILMENT_DEAD || is_only_way_to_know(checker, host)) return;
    uint32_t peers = world->running + 1;
    for (host_id id = 0; id < world->host_count; id++) {
        const struct watched_host *other = &checker->hosts[id];
        peers += other != host && other->truth->phase == PROCESS_DOWN &&
                 other->journal.state == HOST_RESTARTING && other->truth->quirks == 0 &&
                 other->truth->ailment != AILMENT_DEAD;
    }
    for (enum resource resource = 0; resource < RESOURCE_COUNT && peers > 1; resource++) {
        const struct resource_model *model = &world->model->resources[resource];
        const uint32_t sharing =
            model->is_per_machine ? count_on_fullest_machine(checker, host, model->per_peer) : 1;
        if (checker->settings->watches[resource] && model->limit > 0 &&
            sharing * (model->base + model->per_peer * peers) > model->limit)
            checker_fail(checker, RULE_HEADROOM, host, "is started, but %u peers do not fit",
                         peers);
    }
}

static bool guard_is_closed(const struct checker *checker) {
    const struct guard_rule *rule = checker->settings->guards;
    return checker->settings->guard_count > 0 && rule->limit == 0 &&
           !(rule->spares & BIT(FLOW_STARTS)) && !checker->guard.is_good &&
           check_now_ms(checker) >= checker->guard.waived_until_ms;
}

static void check_can_be_spared(struct checker *checker, const struct watched_host *host) {
    const struct deeds *did = &host->did;
    const bool has_balancer = checker->settings->balancer.is_present;
    const bool is_useful = has_balancer ? did->was_useful && host->seen.bad_looks == 0 &&
                                              host->truth->boot == did->boot_when_taken
                                        : !evidence_shows_useless(checker, host);
    if (is_useful && host->truth->works && host->seen.bad_looks < BAD_LOOKS_TO_BE_BROKEN)
        check_floor(checker, host, "restarted");
}

void checker_note_release(struct checker *checker, const struct action *action) {
    const struct watched_host *host = &checker->hosts[action->ticket.host];
    if (checker->settings->balancer.is_present && host->seen.view.open_servers > 0)
        checker_fail(checker, RULE_DRAIN, host, "is restarted although it is back in the balancer");
    check_can_be_spared(checker, host);
}

void check_call(struct checker *checker, const struct action *action) {
    struct watched_host *host = &checker->hosts[action->ticket.host];
    struct deeds *did = &host->did;
    const bool has_balancer = checker->settings->balancer.is_present;
    if (host->seen.looked_ms < checker->awake_ms || guard_is_closed(checker))
        checker_fail(checker, RULE_UNKNOWN, host,
                     "is restarted on void readings or a closed guard");
    if (is_foreign(checker, host))
        checker_fail(checker, RULE_LEFT_OUT, host, "is restarted in someone else's maintenance");
    check_repeat(checker, host);
    if (has_balancer) check_drained(checker, host);
    check_can_be_spared(checker, host);
    if (action->ticket.kind == ACTION_RESTART) {
        check_room(checker, host);
        check_machine(checker, host);
        check_gentler_steps(checker, host);
    }
    if (did->calls == 0) check_blame(checker, host, "restarted");
    if (!has_balancer) check_disruption(checker, host);
    did->failed_when_called = host->seen.bad_looks > 0 && !host->seen.is_refusing;

    host->seen.progress = 0;
    did->calls++;
    did->is_calling = did->is_outcome_unknown = true;
    did->has_cause = false;
    did->called_ms = check_now_ms(checker);
    did->restarts_before_call = host->truth->restarts;
    did->crashes_before_call = host->truth->crashes;
}

static uint32_t next_step(const struct checker *checker, uint32_t percent) {
    const struct percent_list steps = checker->settings->traffic->steps;
    size_t index = 0;
    while (index + 1 < steps.count && steps.items[index] <= percent) index++;
    return (uint32_t)steps.items[index];
}

void check_share(struct checker *checker, const struct action *action) {
    const cell_id id = action->ticket.cell;
    struct watched_cell *cell = &checker->cells[id];
    const struct world_cell *truth = &checker->world->cells[id];
    const uint32_t from = cell->share_percent, to = action->share_percent;
    const uint32_t floor = checker->setup->cells[id].floor;
    if (!cell->has_share_intent)
        checker_fail(checker, RULE_JOURNAL, NULL, "sets a share that is not in the journal");
    cell->has_share_intent = false;
    cell->share_percent = to;
    if (to < from && from == 100 && checker->world->errors == 0 && !none_serves(checker, truth) &&
        checker->world->crashes + checker->world->re_ejections == 0)
        checker_fail(checker, RULE_SHARE, NULL, "sheds traffic that was being served");
    if (to < from && from == cell->first_share_percent) {
        check_shedding(checker, truth);
        if (from == 100) twin_note_shedding(checker, truth);
    }
    if (to > next_step(checker, from))
        checker_fail(checker, RULE_SHARE, NULL, "raises a share from %u%% to %u%%", from, to);
    if (to > from && to > next_step(checker, 0) &&
        to * floor > 100 * count_serving(checker, id, NULL))
        checker_fail(checker, RULE_SHARE, NULL, "gives %u%% to %u hosts", to, truth->serving);
}
