#include "engine/host/tally.h"

#include "engine/host/health.h"
#include "engine/timers.h"


/* A host that flaps cannot hold up the survey for longer than this many looks. */
enum { SURVEY_LOOKS_MAX = 2 * LOOKS_IN_A_ROW };

static uint64_t bit_if(bool holds, enum tally tally) { return holds ? TALLY_BIT(tally) : 0; }

static bool gets_traffic(const struct engine *engine, const struct host_run *host) {
    const struct server_view *view = &host->rotation.view;
    return !has_balancer(engine) || (view->open_servers > 0 && view->check != CHECK_DOWN);
}

/* A host that we have taken out of service, and not restarted, could go back. One that a reload has
 * let in against our will is nothing to the floor. */
static enum worth find_worth(const struct engine *engine, const struct host_run *host) {
    const struct kept_host *kept = host->kept;
    if (is_in(host, BIT(HOST_WARMING) | BIT(HOST_WARM)) || is_failing(host)) return WORTH_NONE;
    const bool is_kept_out = has_balancer(engine) && host->rotation.leaving != LEAVING_IF_SPARED &&
                             (is_wanted_out(host) || (is_in_custody(host) && is_in(host, HOSTS_OUT)));
    const bool could_go_back = kept->left_as == WORTH_UNTOLD ? host->health.state == HEALTH_GOOD
                                                                : kept->left_as != WORTH_NONE;
    if (kept->absence == ABSENCE_RETIRED) return WORTH_NONE;
    return could_go_back || (!is_kept_out && gets_traffic(engine, host)) ? WORTH_GOOD : WORTH_NONE;
}

static uint64_t service_tallies(const struct engine *engine, const struct host_run *host) {
    const struct server_view *view = &host->rotation.view;
    if (host->worth == WORTH_NONE || is_in(host, HOSTS_OUT) || is_wanted_out(host) ||
        !gets_traffic(engine, host))
        return 0;
    const bool gets_its_share =
        !has_balancer(engine) || (view->open_servers == view->servers && view->withheld_percent < 100 &&
                                  (!has_want(host) || rotation_is_confirmed(host)));
    const bool is_relied = gets_its_share && host->health.state == HEALTH_GOOD && !is_half_warm(host);
    return bit_if(is_relied, TALLY_RELIED) |
           bit_if(is_relied && host->kept->state != HOST_SOAKING, TALLY_SOAKED) |
           bit_if(host->worth == WORTH_GOOD, TALLY_USEFUL) | bit_if(gets_its_share, TALLY_CARRYING);
}

static uint64_t health_tallies(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    const bool is_seen = health->state != HEALTH_UNSEEN;
    const bool is_at_rest = !is_in_flight(host);
    const bool is_running = !health->is_stopped;
    if (host->kept->absence == ABSENCE_RETIRED && is_at_rest &&
        !(host->setup->is_selected && engine->policy.wakes_retired))
        return bit_if(is_running, TALLY_PEER);
    const bool is_undecided = health_is_undecided(host);
    /* A resumed run does not know which of its draining hosts are newcomers. */
    const bool is_arriving = host->is_newcomer || (host->kept->state == HOST_DRAINING && !is_running);
    return bit_if(is_seen && health->contact == CONTACT_ANSWERED, TALLY_ANSWERING) |
           bit_if(is_seen && is_at_rest && health->contact == CONTACT_SILENT, TALLY_SILENT) |
           bit_if(is_running || !is_at_rest, TALLY_PEER) |
           bit_if(!is_at_rest && is_arriving, TALLY_ARRIVING) |
           bit_if(host->kept->state == HOST_RESTARTING && !host->is_newcomer, TALLY_RETURNING) |
           bit_if(is_at_rest && health->state == HEALTH_GOOD && health->lacks_headroom_reading,
                  TALLY_BLIND) |
           bit_if(is_at_rest && is_broken(host), TALLY_BROKEN) |
           bit_if(is_at_rest && health->state == HEALTH_DOUBT, TALLY_DOUBT) |
           bit_if(!is_seen || (is_at_rest && is_undecided && health->looks < SURVEY_LOOKS_MAX),
                  TALLY_UNSURVEYED);
}

static bool needs_recovery(const struct engine *engine, const struct host_run *host) {
    return is_broken(host) || host->kept->goes_again || host->kept->absence != ABSENCE_NONE ||
           balancer_check(engine, host) == CHECK_DOWN;
}

static uint64_t pending_tallies(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    if (host->kept->state != HOST_PENDING || !host->setup->is_selected) return 0;
    /* On its way back into the balancer it looks as if it were out, and so free to take. */
    if (is_wanted_in(host) &&
        !rotation_is_confirmed(host))
        return TALLY_BIT(TALLY_UNSURE);
    if (is_off_limits(engine, host)) return 0;
    if (host->kept->absence == ABSENCE_RETIRED && !engine->policy.wakes_retired) return 0;
    if (engine->policy.wakes_retired && host->setup->custody != CUSTODY_RETIRED) return 0;
    if (engine->policy.stops_hosts) return TALLY_BIT(TALLY_TO_DO);
    if (health->state == HEALTH_UNSEEN) return TALLY_BIT(TALLY_UNSURE);
    if (engine->policy.picks_broken && !needs_recovery(engine, host)) {
        return bit_if(health->state != HEALTH_GOOD || health->wrong_maps > 0, TALLY_UNSURE);
    }
    /* With no identity to compare with, the restart of a live process could not be proven. */
    if (engine->settings->has_identity && !health->has_identity && !host->kept->goes_again &&
        !is_failing(host))
        return TALLY_BIT(TALLY_UNSURE);
    return TALLY_BIT(TALLY_TO_DO) | bit_if(health->is_stopped, TALLY_TO_START);
}

static uint64_t flight_tallies(const struct engine *engine, const struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    const bool is_changing = rotation_is_sending(host) || (has_want(host) && rotation->aim != AIM_MET);
    const uint64_t always = bit_if(is_changing || host->is_hook_running, TALLY_BUSY) |
                            bit_if(host->kept->state == HOST_FAILED, TALLY_FAILED);
    if (!is_in_flight(host)) return always;
    const bool is_warm = host->kept->state == HOST_WARM;
    const bool is_blocked =
        is_warm && (host->health.closed_looks > 0 || balancer_check(engine, host) == CHECK_DOWN);
    return always | TALLY_BIT(TALLY_IN_FLIGHT) |
           bit_if(is_in(host, HOSTS_IN_SLOT) && !host->has_yielded, TALLY_IN_SLOT) |
           bit_if(host->has_yielded, TALLY_YIELDED) |
           bit_if(!host->has_yielded && !host->kept->has_passed_canary, TALLY_CANARY) |
           bit_if(is_warm, TALLY_WARM) | bit_if(is_blocked, TALLY_BLOCKED) |
           bit_if(is_warm && host->is_on_deck && !is_blocked, TALLY_ON_DECK) |
           bit_if(host->kept->state == HOST_SOAKING, TALLY_SOAKING) |
           bit_if(host->kept->state == HOST_SOAKING && rotation->aim == AIM_OWED && rotation->failures == 0,
                  TALLY_ENTERING);
}

/* Hosts that go round again are first, then those that cost the floor nothing, then the rest. */
static void requeue(struct host_run *host) {
    struct cell_run *cell = host->cell;
    heap_remove(&cell->to_restart, host->index);
    heap_remove(&cell->to_start, host->index);
    if (!counts_as(host, TALLY_TO_DO) || host->waits_on) return;
    const int64_t class = (counts_as(host, TALLY_USEFUL) ? 2 : 0) + (host->kept->goes_again ? 0 : 1);
    heap_set(counts_as(host, TALLY_TO_START) ? &cell->to_start : &cell->to_restart, host->index,
             class << 32 | host->setup->rank);
}

static void release_waiting_hosts(struct engine *engine, struct group *group) {
    for (; group->waiting; group->waiting = group->waiting->next_waiting) {
        group->waiting->waits_on = NULL;
        requeue(group->waiting);
        wake_cell(engine, group->waiting->cell);
    }
}

void tally_recount(struct engine *engine, struct host_run *host) {
    struct cell_run *cell = host->cell;
    const enum worth worth = host->worth;
    host->health.state = health_judge(engine, host);
    host->worth = find_worth(engine, host);
    const uint64_t tallies = service_tallies(engine, host) | health_tallies(engine, host) |
                             pending_tallies(engine, host) | flight_tallies(engine, host);
    const uint64_t changed = tallies ^ host->tallies;
    host->tallies = tallies;

    cell->check_ms_sum -= host->check_ms;
    host->check_ms = counts_as(host, TALLY_RELIED) ? host->rotation.view.check_ms : 0;
    cell->check_ms_sum += host->check_ms;
    if (groups_recount(host) || worth != host->worth) {
        for (uint32_t index = 0; index < host->stake_count; index++)
            release_waiting_hosts(engine, host->stakes[index].group);
        wake_cell(engine, cell);
    }
    if (changed == 0) return;

    for (enum tally tally = 0; tally < TALLY_COUNT; tally++) {
        if ((changed & TALLY_BIT(tally)) == 0) continue;
        const uint32_t delta = counts_as(host, tally) ? 1 : UINT32_MAX;
        cell->count[tally] += delta;
        engine->count[tally] += delta;
        REQUIRE(cell->count[tally] <= cell->size);
    }
    if (changed & (TALLY_BIT(TALLY_TO_DO) | TALLY_BIT(TALLY_TO_START) | TALLY_BIT(TALLY_USEFUL)))
        requeue(host);
    wake_cell(engine, cell);
}

void tally_wait_on(struct host_run *host, struct group *group) {
    REQUIRE(!host->waits_on);
    host->waits_on = group;
    host->next_waiting = group->waiting;
    group->waiting = host;
    requeue(host);
}
