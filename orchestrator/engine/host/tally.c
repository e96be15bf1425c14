#include "engine/host/tally.h"

#include "engine/host/health.h"
#include "engine/timers.h"

/* A host that flaps cannot hold up the survey for longer than this many looks. */
enum { SURVEY_LOOKS_MAX = 2 * LOOKS_IN_A_ROW };

static const uint64_t QUEUE_TALLIES = TALLY_BIT(TALLY_TO_DO) | TALLY_BIT(TALLY_TO_START) |
                                      TALLY_BIT(TALLY_USEFUL) | TALLY_BIT(TALLY_ONE_WITNESS) |
                                      TALLY_BIT(TALLY_SILENT);
static const uint64_t WITNESS_TALLIES = TALLY_BIT(TALLY_WITNESS) | TALLY_BIT(TALLY_FALLEN) |
                                        TALLY_BIT(TALLY_UNTOUCHED_WITNESS) |
                                        TALLY_BIT(TALLY_UNTOUCHED_FALLEN);

static uint64_t bit_if(bool holds, enum tally tally) { return holds ? TALLY_BIT(tally) : 0; }

static bool gets_traffic(const struct engine *engine, const struct host_run *host) {
    const struct server_view *view = &host->rotation.view;
    return !has_balancer(engine) || (view->open_servers > 0 && view->check != CHECK_DOWN);
}

/* A host that we have taken out of service, and not restarted, could go back. One that a reload has
 * let in against our will is nothing to the floor. */
static bool is_in_service(const struct engine *engine, const struct host_run *host) {
    const struct kept_host *kept = host->kept;
    if (is_in(host, BIT(HOST_WARMING) | BIT(HOST_WARM)) || kept->absence == ABSENCE_RETIRED)
        return false;
    const bool is_kept_out =
        has_balancer(engine) && host->rotation.leaving != LEAVING_IF_SPARED &&
        (is_wanted_out(host) || (is_in_custody(host) && is_in(host, HOSTS_OUT)));
    const bool could_go_back = kept->left_as == WORTH_UNTOLD ? host->health.state == HEALTH_GOOD
                                                             : kept->left_as != WORTH_NONE;
    return could_go_back || (is_out_and_well(host) && is_wanted_out(host)) ||
           (!is_kept_out && gets_traffic(engine, host));
}

static enum worth find_worth(const struct engine *engine, const struct host_run *host) {
    if (!is_in_service(engine, host)) return WORTH_NONE;
    if (host->kept->fails_clients)
        return requests_mostly_fail(host->clients.recent) ? WORTH_NONE : WORTH_CARRYING;
    const enum worth worth =
        condition_worth((struct condition){host->health.state, host->health.witnesses});
    return worth == WORTH_NONE && health_is_excused(engine, host) ? WORTH_CARRYING : worth;
}

static uint64_t witness_tallies(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    const bool is_untouched = host->kept->call.stage == CALL_NONE;
    const bool is_witness = health->bearing != BEARING_NONE && !host->kept->is_called_broken,
               has_fallen = has_fallen_unblamed(host);
    /* Whatever befalls it later, a host that served while it turned us away has shown the probe to
     * be wrong. */
    const bool was_turned_away = counts_as(host, TALLY_TURNED_AWAY) &&
                                 !(health->witnesses & (BIT(WITNESS_OPERATOR) | BIT(WITNESS_CURE)));
    const bool is_still_so = was_turned_away && health->contact == CONTACT_SILENT;
    const bool is_turned_away =
        (is_still_so || (health->complaint == COMPLAINT_TURNED_AWAY && is_failing(host))) &&
        (host->worth == WORTH_CARRYING || was_turned_away) && !is_in(host, HOSTS_OUT);
    const bool is_idle = host->rotation.view.is_idle_backup;
    const bool is_peer = is_untouched && !is_in_flight(host) && gets_traffic(engine, host) &&
                         !health->is_stopped && !is_idle;
    const bool is_done = host->kept->state == HOST_DONE && !is_idle;
    return bit_if(is_peer, TALLY_UNTOUCHED) | bit_if(is_peer && is_witness, TALLY_UNTOUCHED_WELL) |
           bit_if(is_done, TALLY_DONE) |
           bit_if(is_done && host->clients.is_cleared, TALLY_CLEARED) |
           bit_if(health->bearing != BEARING_NONE, TALLY_UP_TO_LOAD) |
           bit_if(is_witness, TALLY_WITNESS) | bit_if(has_fallen, TALLY_FALLEN) |
           bit_if(is_untouched && is_witness, TALLY_UNTOUCHED_WITNESS) |
           bit_if(is_untouched && has_fallen, TALLY_UNTOUCHED_FALLEN) |
           bit_if(is_turned_away, TALLY_TURNED_AWAY);
}

static uint64_t service_tallies(const struct engine *engine, const struct host_run *host) {
    const struct server_view *view = &host->rotation.view;
    if (host->worth == WORTH_NONE || is_in(host, HOSTS_OUT) || is_wanted_out(host) ||
        !gets_traffic(engine, host))
        return 0;
    const bool is_let_in =
        !has_balancer(engine) ||
        (view->withheld_percent < 100 && (!has_want(host) || rotation_is_confirmed(host)));
    const bool gets_its_share =
        is_let_in && (!has_balancer(engine) || view->open_servers == view->servers);
    const struct kept_call *call = &host->kept->call;
    const bool may_yet_restart =
        was_called(host) && call->outcome == OUTCOME_UNKNOWN &&
        engine->now_ms < call->made_ms + engine->settings->restart_timeout_ms;
    const bool is_sound = !may_yet_restart && !host->health.is_stopped &&
                          host->health.state == HEALTH_GOOD && host->worth == WORTH_GOOD &&
                          !is_half_warm(engine, host);
    const bool is_relied = gets_its_share && is_sound;
    return bit_if(is_relied, TALLY_RELIED) |
           bit_if(is_let_in && is_sound && !is_relied, TALLY_PARTIAL) |
           bit_if(is_relied && host->kept->state != HOST_SOAKING, TALLY_SOAKED) |
           bit_if(host->worth == WORTH_GOOD, TALLY_USEFUL) |
           bit_if(gets_its_share && (has_balancer(engine) || !host->health.is_stopped),
                  TALLY_CARRYING);
}

/* A host that is only slow may be so because it is near a limit, so with headroom its look has to
 * end. */
static bool is_unheard(const struct engine *engine, const struct host_run *host) {
    if (host->health.serial != 0) return host->health.contact == CONTACT_SILENT;
    return is_looked_at(host) && engine->now_ms >= host->look.asked_ms + overdue_ms(engine) &&
           !watches_resource(engine, RESOURCE_THREADS) && !watches_resource(engine, RESOURCE_FDS);
}

static uint64_t health_tallies(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    const bool is_seen = health->state != HEALTH_UNSEEN;
    const bool is_at_rest = !is_in_flight(host);
    const bool is_running = !health->is_stopped;
    if (host->kept->absence == ABSENCE_RETIRED && is_at_rest &&
        !(host->setup->is_selected && engine->policy.wakes_retired))
        return bit_if(is_running, TALLY_PEER);
    const bool is_unsurveyed =
        !is_seen || (is_at_rest && health_is_undecided(host) && health->looks < SURVEY_LOOKS_MAX);
    /* A resumed run does not know which of its draining hosts are newcomers. */
    const bool is_arriving =
        host->is_newcomer || (host->kept->state == HOST_DRAINING && !is_running);
    return bit_if(is_seen &&
                      (health->contact == CONTACT_ANSWERED || health->contact == CONTACT_REFUSED),
                  TALLY_ANSWERING) |
           bit_if(is_seen && is_at_rest && health->contact == CONTACT_SILENT, TALLY_SILENT) |
           bit_if(is_running || !is_at_rest || is_crash_looping(host), TALLY_PEER) |
           bit_if(!is_at_rest && is_arriving, TALLY_ARRIVING) |
           bit_if(host->kept->state == HOST_RESTARTING && !host->is_newcomer, TALLY_RETURNING) |
           bit_if(is_at_rest && health->state == HEALTH_GOOD && health->lacks_headroom_reading,
                  host->setup->is_selected ? TALLY_BLIND : TALLY_BLIND_BYSTANDER) |
           bit_if(is_at_rest && is_broken(host), TALLY_BROKEN) |
           bit_if(is_at_rest && health->state == HEALTH_DOUBT, TALLY_DOUBT) |
           bit_if(is_unsurveyed, TALLY_UNSURVEYED) |
           bit_if(is_unsurveyed && is_at_rest && is_unheard(engine, host), TALLY_UNHEARD);
}

static bool needs_recovery(const struct engine *engine, const struct host_run *host) {
    return is_broken(host) || host->kept->goes_again || host->kept->is_called_broken ||
           host->kept->absence != ABSENCE_NONE || balancer_check(engine, host) == CHECK_DOWN;
}

static uint64_t pending_tallies(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    if (host->kept->state != HOST_PENDING || !host->setup->is_selected) return 0;
    /* On its way back into the balancer it looks as if it were out, and so free to take. */
    if (is_wanted_in(host) && !rotation_is_confirmed(host)) return TALLY_BIT(TALLY_UNSURE);
    if (is_off_limits(engine, host)) return 0;
    if (host->kept->absence == ABSENCE_RETIRED && !engine->policy.wakes_retired) return 0;
    if (engine->policy.wakes_retired && host->setup->custody != CUSTODY_RETIRED) return 0;
    if (engine->policy.stops_hosts) return TALLY_BIT(TALLY_TO_DO);
    if (health->state == HEALTH_UNSEEN) return TALLY_BIT(TALLY_UNSURE);
    if (engine->setup->only_stopped && !has_no_process(host) && host->kept->call.stage == CALL_NONE)
        return 0;
    if (health_is_excused(engine, host) && !has_common_cause(engine))
        return TALLY_BIT(TALLY_UNSURE);
    if (engine->policy.picks_broken && !needs_recovery(engine, host)) {
        return bit_if(health->state != HEALTH_GOOD || health->wrong_maps > 0, TALLY_UNSURE);
    }
    /* With no identity to compare with, the restart of a live process could not be proven. */
    if (engine->settings->has_identity && !health->has_identity && !host->kept->goes_again &&
        !is_failing(host))
        return TALLY_BIT(TALLY_UNSURE);
    if (health->is_stopped && host->lacks_room) return TALLY_BIT(TALLY_CROWDED_OUT);
    return TALLY_BIT(TALLY_TO_DO) | bit_if(health->is_stopped, TALLY_TO_START) |
           bit_if(host->worth == WORTH_CARRYING, TALLY_ONE_WITNESS);
}

static bool fails_plainly(const struct health *health) {
    return health->probes == VERDICT_FAIL && health->complaint == COMPLAINT_PLAIN &&
           !health->is_cold;
}

static uint64_t flight_tallies(const struct engine *engine, const struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    const bool is_changing =
        rotation_is_sending(host) || (has_want(host) && rotation->aim != AIM_MET);
    const uint64_t always = bit_if(is_changing || host->is_hook_running, TALLY_BUSY) |
                            bit_if(host->is_unreconciled && (host->kept->absence == ABSENCE_HELD ||
                                                             host->kept->state == HOST_FAILED ||
                                                             host->kept->order.is_ramping),
                                   TALLY_INHERITED) |
                            bit_if(host->kept->state == HOST_FAILED, TALLY_FAILED);
    if (!is_in_flight(host)) return always;
    const bool is_warm = host->kept->state == HOST_WARM;
    const bool is_blocked =
        is_warm && (host->health.closed_looks > 0 || balancer_check(engine, host) == CHECK_DOWN);
    return always | TALLY_BIT(TALLY_IN_FLIGHT) |
           bit_if(is_in(host, HOSTS_IN_SLOT) && !host->has_yielded, TALLY_IN_SLOT) |
           bit_if(is_in(host, HOSTS_IN_SLOT) && !host->has_yielded && host->was_stopped,
                  TALLY_STARTING) |
           bit_if(is_in(host, BIT(HOST_RESTARTING) | BIT(HOST_WARMING)) && !host->has_yielded,
                  TALLY_COMING_UP) |
           bit_if(host->has_yielded, TALLY_YIELDED) |
           bit_if(!host->has_yielded && !host->kept->has_passed_canary, TALLY_CANARY) |
           bit_if(is_warm, TALLY_WARM) | bit_if(is_blocked, TALLY_BLOCKED) |
           bit_if(is_warm && fails_plainly(&host->health), TALLY_FAILS_IDLE) |
           bit_if(is_warm && host->is_on_deck && !is_blocked, TALLY_ON_DECK) |
           bit_if(host->kept->state == HOST_SOAKING, TALLY_SOAKING) |
           bit_if(host->kept->state == HOST_SOAKING && rotation->aim == AIM_OWED &&
                      rotation->failures == 0,
                  TALLY_ENTERING);
}

/* Hosts that go round again are first. Of those to mend, one that can answer makes a better canary
 * than one whose machine may be gone, and one that costs the floor nothing goes before one that
 * may. */
static void requeue(struct host_run *host) {
    struct cell_run *cell = host->cell;
    struct heap *queue = counts_as(host, TALLY_USEFUL) ? &cell->to_roll : &cell->to_mend;
    if (counts_as(host, TALLY_TO_START)) queue = &cell->to_start;
    heap_remove(&cell->to_start, host->index);
    heap_remove(&cell->to_mend, host->index);
    heap_remove(&cell->to_roll, host->index);
    heap_remove(&cell->held_back, host->index);
    if (!counts_as(host, TALLY_TO_DO)) return;
    if (host->waits_on) {
        /* A leader waits for all the others, whatever its rank. */
        if (queue == &cell->to_roll && host->member.leads.verdict != VERDICT_PASS)
            heap_set(&cell->held_back, host->index, host->setup->rank);
        return;
    }
    const bool is_unheard =
        queue == &cell->to_mend && counts_as(host, TALLY_SILENT) && !host->kept->goes_again;
    const int64_t class =
        4 * is_unheard + 2 * (host->worth != WORTH_NONE) + !host->kept->goes_again;
    heap_set(queue, host->index, class << 32 | host->setup->rank);
}

void tally_release(struct engine *engine, struct group *group) {
    for (; group->waiting; group->waiting = group->waiting->next_waiting) {
        group->waiting->waits_on = NULL;
        requeue(group->waiting);
        wake_cell(engine, group->waiting->cell);
    }
}

void tally_recount(struct engine *engine, struct host_run *host) {
    struct cell_run *cell = host->cell;
    const enum worth worth = host->worth;
    health_review(engine, host);
    host->worth = find_worth(engine, host);
    const uint64_t tallies = service_tallies(engine, host) | health_tallies(engine, host) |
                             pending_tallies(engine, host) | flight_tallies(engine, host) |
                             witness_tallies(engine, host);
    const uint64_t changed = tallies ^ host->tallies;
    host->tallies = tallies;

    cell->check_ms_sum -= host->check_ms;
    host->check_ms = counts_as(host, TALLY_RELIED) ? host->rotation.view.check_ms : 0;
    cell->check_ms_sum += host->check_ms;
    if (groups_recount(host) || worth != host->worth) {
        for (uint32_t index = 0; index < host->stake_count; index++)
            tally_release(engine, host->stakes[index].group);
        wake_cell(engine, cell);
    }
    if (quorums_recount(engine, host)) {
        tally_release(engine, &engine->quorums->all.group);
        for (uint32_t index = 0; index < host->member.quorum_count; index++)
            tally_release(engine, &host->member.quorums[index]->group);
    }
    if (host->waits_on) requeue(host);
    if (changed == 0) return;

    for (enum tally tally = 0; tally < TALLY_COUNT; tally++) {
        if ((changed & TALLY_BIT(tally)) == 0) continue;
        const uint32_t delta = counts_as(host, tally) ? 1 : UINT32_MAX;
        host->peer_set->count[tally] += delta;
        cell->count[tally] += delta;
        engine->count[tally] += delta;
        REQUIRE(cell->count[tally] <= cell->size);
    }
    if (changed & QUEUE_TALLIES) requeue(host);
    if (changed & WITNESS_TALLIES) engine->common_cause.needs_review = true;
    if (changed & ~tallies & (TALLY_BIT(TALLY_RELIED) | TALLY_BIT(TALLY_CARRYING)))
        host->lost_ms = engine->now_ms;
    if (changed & ~tallies & TALLY_BIT(TALLY_FAILS_IDLE)) cell->idle_failed_ms = engine->now_ms;
    if (changed & ~tallies & TALLY_BIT(TALLY_STARTING)) cell->started_ms = engine->now_ms;
    wake_cell(engine, cell);
}

void tally_wait_on(struct host_run *host, struct group *group) {
    REQUIRE(!host->waits_on);
    host->waits_on = group;
    host->next_waiting = group->waiting;
    group->waiting = host;
    requeue(host);
}
