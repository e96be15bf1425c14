#include "engine/host/tally.h"

#include "engine/host/health.h"
#include "engine/outbox.h"

/* A host that flaps cannot hold up the survey for longer than this many looks. */
enum { SURVEY_LOOKS_MAX = 2 * LOOKS_IN_A_ROW };

static uint32_t bit_if(bool holds, enum tally tally) { return holds ? BIT(tally) : 0; }

static uint32_t service_tallies(const struct engine *engine, const struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    const enum health_state state = host->health.state;
    const bool is_leaving = (is_in_flight(host) && host->state != HOST_SOAKING) ||
                            (rotation->has_want && rotation->want != WANT_SERVE) ||
                            rotation->absence == ABSENCE_RETIRED;
    bool gets_traffic = true, gets_its_share = true;
    if (has_balancer(engine)) {
        gets_traffic = rotation->view.open_servers > 0 && rotation->view.check != CHECK_DOWN;
        gets_its_share = gets_traffic && rotation->view.open_servers == rotation->view.servers &&
                         (!rotation->has_want || rotation->is_confirmed);
    }
    const bool is_relied =
        !is_leaving && gets_its_share && state == HEALTH_GOOD && !host->is_half_warm;
    return bit_if(is_relied, TALLY_RELIED) |
           bit_if(is_relied && host->state != HOST_SOAKING, TALLY_SOAKED) |
           bit_if(!is_leaving && gets_traffic && state < HEALTH_BROKEN, TALLY_USEFUL);
}

static uint32_t health_tallies(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    const bool is_seen = health->state != HEALTH_UNSEEN;
    const bool is_at_rest = !is_in_flight(host);
    const bool is_running = !health->is_stopped;
    if (host->rotation.absence == ABSENCE_RETIRED && is_at_rest &&
        !(host->setup->is_selected && engine->setup->mode == MODE_UNRETIRE))
        return bit_if(is_running, TALLY_PEER);
    const bool is_undecided = health_is_undecided(host);
    /* A resumed run does not know which of its draining hosts are newcomers. */
    const bool is_arriving = host->is_newcomer || (host->state == HOST_DRAINING && !is_running);
    return bit_if(is_seen && health->contact == CONTACT_ANSWERED, TALLY_ANSWERING) |
           bit_if(is_seen && is_at_rest && health->contact == CONTACT_SILENT, TALLY_SILENT) |
           bit_if(is_running || !is_at_rest, TALLY_PEER) |
           bit_if(!is_at_rest && is_arriving, TALLY_ARRIVING) |
           bit_if(host->state == HOST_RESTARTING && !host->is_newcomer, TALLY_RETURNING) |
           bit_if(is_at_rest && health->state == HEALTH_GOOD && health->lacks_headroom_reading,
                  TALLY_BLIND) |
           bit_if(is_at_rest && health_is_broken(host), TALLY_BROKEN) |
           bit_if(is_at_rest && health->state == HEALTH_DOUBT, TALLY_DOUBT) |
           bit_if(!is_seen || (is_at_rest && is_undecided && health->looks < SURVEY_LOOKS_MAX),
                  TALLY_UNSURVEYED);
}

static bool needs_recovery(const struct engine *engine, const struct host_run *host) {
    return health_is_broken(host) || host->goes_again || host->rotation.absence != ABSENCE_NONE ||
           balancer_check(engine, host) == CHECK_DOWN;
}

static uint32_t pending_tallies(const struct engine *engine, const struct host_run *host) {
    const struct health *health = &host->health;
    const enum run_mode mode = engine->setup->mode;
    if (host->state != HOST_PENDING || !host->setup->is_selected) return 0;
    /* On its way back into the balancer it looks as if it were out, and so free to take. */
    if (host->rotation.has_want && host->rotation.want == WANT_SERVE &&
        !host->rotation.is_confirmed)
        return BIT(TALLY_UNSURE);
    if (is_off_limits(engine, host)) return 0;
    if (host->rotation.absence == ABSENCE_RETIRED && mode != MODE_UNRETIRE) return 0;
    if (mode == MODE_UNRETIRE && host->setup->custody != CUSTODY_RETIRED) return 0;
    if (mode == MODE_RETIRE) return BIT(TALLY_TO_DO);
    if (health->state == HEALTH_UNSEEN) return BIT(TALLY_UNSURE);
    if (mode == MODE_RECOVER && !needs_recovery(engine, host)) {
        return bit_if(health->state != HEALTH_GOOD || health->wrong_maps > 0, TALLY_UNSURE);
    }
    /* With no identity to compare with, the restart of a live process could not be proven. */
    if (engine->settings->has_identity && !health->has_identity && !host->goes_again &&
        health->state < HEALTH_BROKEN)
        return BIT(TALLY_UNSURE);
    return BIT(TALLY_TO_DO) | bit_if(health->is_stopped, TALLY_TO_START);
}

static uint32_t flight_tallies(const struct engine *engine, const struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    const bool is_changing = rotation->is_sending ||
                             (rotation->has_want && !(rotation->is_sent && rotation->is_confirmed));
    const uint32_t always = bit_if(is_changing || host->is_hook_running, TALLY_BUSY) |
                            bit_if(host->state == HOST_FAILED, TALLY_FAILED);
    if (!is_in_flight(host)) return always;
    const bool is_warm = host->state == HOST_WARM;
    const bool is_blocked =
        is_warm && (host->health.closed_looks > 0 || balancer_check(engine, host) == CHECK_DOWN);
    return always | BIT(TALLY_IN_FLIGHT) |
           bit_if(host->state <= HOST_WARMING && !host->has_yielded, TALLY_IN_SLOT) |
           bit_if(host->has_yielded, TALLY_YIELDED) |
           bit_if(!host->has_yielded && !host->has_passed_canary, TALLY_CANARY) |
           bit_if(is_warm, TALLY_WARM) | bit_if(is_blocked, TALLY_BLOCKED) |
           bit_if(is_warm && host->is_on_deck && !is_blocked, TALLY_ON_DECK) |
           bit_if(host->state == HOST_SOAKING, TALLY_SOAKING) |
           bit_if(host->state == HOST_SOAKING && rotation->has_want && !rotation->is_sent &&
                      !rotation->is_confirmed && rotation->failures == 0,
                  TALLY_ENTERING);
}

/* Hosts that go round again are first, then those that cost the floor nothing, then the rest. */
static void requeue(struct host_run *host) {
    struct cell_run *cell = host->cell;
    heap_remove(&cell->to_restart, host->index);
    heap_remove(&cell->to_start, host->index);
    if (!counts_as(host, TALLY_TO_DO)) return;
    const int64_t class = (counts_as(host, TALLY_USEFUL) ? 2 : 0) + (host->goes_again ? 0 : 1);
    heap_set(counts_as(host, TALLY_TO_START) ? &cell->to_start : &cell->to_restart, host->index,
             class << 32 | host->setup->rank);
}

void tally_recount(struct engine *engine, struct host_run *host) {
    struct cell_run *cell = host->cell;
    host->health.state = health_judge(engine, host);
    const uint32_t tallies = service_tallies(engine, host) | health_tallies(engine, host) |
                             pending_tallies(engine, host) | flight_tallies(engine, host);
    const uint32_t changed = tallies ^ host->tallies;
    host->tallies = tallies;

    cell->check_ms_sum -= host->check_ms;
    host->check_ms = counts_as(host, TALLY_RELIED) ? host->rotation.view.check_ms : 0;
    cell->check_ms_sum += host->check_ms;
    if (changed == 0) return;

    for (enum tally tally = 0; tally < TALLY_COUNT; tally++) {
        if ((changed & BIT(tally)) == 0) continue;
        const uint32_t delta = counts_as(host, tally) ? 1 : UINT32_MAX;
        cell->count[tally] += delta;
        engine->count[tally] += delta;
    }
    if (changed & (BIT(TALLY_TO_DO) | BIT(TALLY_TO_START) | BIT(TALLY_USEFUL))) requeue(host);
    wake_cell(engine, cell);
}

bool floor_allows(const struct host_run *host) {
    const struct cell_run *cell = host->cell;
    return !counts_as(host, TALLY_USEFUL) ||
           cell->count[TALLY_RELIED] >=
               (uint64_t)cell->setup->floor + (counts_as(host, TALLY_RELIED) ? 1 : 0);
}
