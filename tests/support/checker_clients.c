/* checker_clients.c: the run as clients see it, beside a twin of the fleet that nobody touches. */
#include <math.h>

#include "sim/process.h"
#include "sim/sim.h"
#include "tests/support/checker_state.h"

enum { PLAIN_FAILURES = 30, PLAIN_DEVIATIONS = 8, BASELINE_REQUESTS = 100, FEW_REQUESTS = 20 };

/* Its new process has failed so many requests that no fair test could put them down to chance. */
static bool fails_plainly(const struct checker *checker, const struct watched_host *host) {
    const struct world *world = checker->world;
    const struct world_clients *clients = &host->truth->clients;
    const bool has_clean_counts = world->outage_began_ms == 0 && clients->at_reload.total == 0 &&
                                  checker->awake_ms < host->did.disrupted_ms;
    if (host->truth->ailment != AILMENT_FAILS_CLIENTS || !has_quirk(host->truth, QUIRK_BAD_BUILD) ||
        host->did.calls != 1 || !host->did.has_good_baseline || !has_clean_counts ||
        !requests_are_counted(checker))
        return false;
    /* In a recovery, a cell that is short of hosts fails requests whatever they run. */
    if (checker->setup->mode != MODE_RESTART &&
        checker->cells[host->truth->cell->id].short_ms >= host->did.admitted_ms)
        return false;
    const double total = (double)(clients->counts.total - clients->at_boot.total);
    const double failed = (double)(clients->counts.failed - clients->at_boot.failed);
    /* A few good requests do not show that it never failed so many. */
    const double unseen = 2 / fmax(FEW_REQUESTS, (double)host->did.requests_before);
    const double excused =
        total * 2 *
        (unseen + world->model->clients.failing + checker->settings->pace.max_error_percent / 100);
    return failed >= PLAIN_FAILURES && failed > excused + PLAIN_DEVIATIONS * sqrt(excused);
}

/* Whether the run has something good to compare the host with, and nothing as bad. */
static bool has_good_baseline(const struct checker *checker, const struct watched_host *host) {
    const struct world_cell *cell = host->truth->cell;
    bool has_peer = false;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *other = &checker->hosts[cell->hosts[index]->id];
        has_peer |= !other->journal.is_begun && other->truth->is_serving;
    }
    return host->first.works && host->truth->unwell_ms == 0 &&
           (has_peer || host->did.requests_before >= BASELINE_REQUESTS);
}

static bool untouched_hosts_work(const struct checker *checker, const struct world_cell *cell) {
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *host = &checker->hosts[cell->hosts[index]->id];
        if (host->truth->ailment == AILMENT_FAILS_CLIENTS &&
            !new_process_has(host->truth, QUIRK_BAD_BUILD))
            return false;
        if (host->did.calls == 0 && (!host->first.works || host->truth->unwell_ms > 0))
            return false;
    }
    return true;
}

void check_requests(struct checker *checker, const struct watched_host *host) {
    /* The peers to compare it with may have had their own turns meanwhile. */
    const struct world_cell *cell = host->truth->cell;
    bool has_baseline = host->did.requests_before >= FEW_REQUESTS;
    for (uint32_t index = 0; index < cell->size; index++)
        has_baseline |= !checker->hosts[cell->hosts[index]->id].journal.is_begun;
    if (has_baseline && fails_plainly(checker, host) &&
        untouched_hosts_work(checker, host->truth->cell))
        checker_fail(checker, RULE_CLIENTS, host, "is called done, but fails its clients");
}

void check_passed_over(struct checker *checker, const struct watched_host *host) {
    const cell_id cell = host->truth->cell->id;
    const enum run_mode mode = checker->setup->mode;
    if (host->journal.state == HOST_SKIPPED && (mode == MODE_RESTART || mode == MODE_RECOVER) &&
        host->journal.absence != ABSENCE_RETIRED && !host->truth->is_serving &&
        !counts_as_serving(checker, host) &&
        count_serving(checker, cell, NULL) < checker->setup->cells[cell].floor)
        checker_fail(checker, RULE_CLIENTS, host,
                     "was passed over, and the run is called done under the floor");
}

/* Clients lose nothing by it, or the run acts on the word of those that it has to believe. */
static bool is_fair_to_take(const struct checker *checker, const struct watched_host *host) {
    const struct world *world = checker->world;
    const struct world_host *truth = host->truth;
    if (!process_is_sound(world, truth) || truth->ailment == AILMENT_FAILS_CLIENTS ||
        host->is_called_broken || host->did.calls > 0)
        return true;
    const bool is_idle = !truth->gets_traffic && truth->server.is_up;
    if (world->outages > 0)
        return is_idle ||
               (has_second_witness(checker, host) && !could_tell_common_cause(checker, host));
    if (!truth->is_serving || evidence_shows_no_traffic(checker, host)) return true;
    return host->seen.bad_looks > 0 &&
           (has_second_witness(checker, host) || (truth->lie == LIE_NONE && !host->seen.worked));
}

void twin_note_disruption(struct checker *checker, struct watched_host *host) {
    const struct world_cell *cell = host->truth->cell;
    host->did.has_good_baseline = has_good_baseline(checker, host);

    host->did.is_missed = !is_fair_to_take(checker, host);
    host->did.disrupted_ms = check_now_ms(checker);
    host->did.boot_when_disrupted = host->truth->boot;
    if (!host->did.is_missed || !host->truth->is_serving) return;
    checker->cells[cell->id].depleted_ms = check_now_ms(checker);
    for (uint32_t index = 0; index < cell->size; index++) {
        struct watched_host *other = &checker->hosts[cell->hosts[index]->id];
        const bool is_found_out = other->journal.state == HOST_DONE &&
                                  fails_plainly(checker, other) &&
                                  untouched_hosts_work(checker, cell);
        const bool is_no_worse = host->seen.bad_looks > 0 && !other->did.is_ordered_out &&
                                 is_carrying(checker, other->truth);
        other->is_trusted = (counts_as_serving(checker, other) || is_no_worse) && !is_found_out;
    }
    host->is_trusted = false;
}

void twin_note_shedding(struct checker *checker, const struct world_cell *cell) {
    const struct world *world = checker->world;
    checker->cells[cell->id].is_shed_for_nothing =
        cell->serving >= count_max(1, checker->setup->cells[cell->id].floor) &&
        world->errors == 0 && world->crashes + world->re_ejections == 0;
}

/* The run took it from clients who had use for it, and has not given it back. */
static bool is_withheld(const struct checker *checker, const struct watched_host *host) {
    const struct world_host *truth = host->truth;
    if (!host->did.is_missed) return false;
    if (checker->settings->balancer.is_present) return host->did.is_ordered_out;
    const bool has_served_since =
        truth->boot != host->did.boot_when_disrupted && truth->lost_ms > truth->booted_ms;
    return truth->restarts > host->did.restarts_before_call && !has_served_since &&
           host->did.admitted_ms < host->did.called_ms && !host->is_trusted;
}

static bool has_added_peers(const struct checker *checker) {
    uint32_t ran = 0;
    for (host_id id = 0; id < checker->world->host_count; id++)
        ran += checker->hosts[id].first.phase != PROCESS_DOWN;
    return checker->world->running > ran;
}

/* The allowance. A host is not held against the run if it was lost, through no choice of the run,
 * after the run last took a serving host; or if it then seemed to serve. So a paced recovery may
 * bring hosts back later than they would have come by themselves. */
static uint32_t count_excused(const struct checker *checker, const struct world_cell *cell) {
    uint32_t excused = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *host = &checker->hosts[cell->hosts[index]->id];
        const int64_t lost_ms =
            ms_max(host->truth->lost_ms, ms_max(host->did.admitted_ms, host->did.disrupted_ms));
        excused += !host->truth->is_serving && !is_withheld(checker, host) &&
                   (host->is_trusted || lost_ms >= checker->cells[cell->id].depleted_ms);
    }
    return excused;
}

static uint32_t serving_if_left_alone(struct checker *checker, cell_id cell) {
    const struct world *world = checker->world;
    if (!checker->twin)
        checker->twin = sim_new(&(struct sim_config){.settings = world->settings,
                                                     .setup = checker->setup,
                                                     .model = world->model,
                                                     .start_ms = world->start_ms});
    sim_leave_alone(checker->twin, world->now_ms);
    return sim_world(checker->twin)->cells[cell].serving;
}

static void compare_cell(struct checker *checker, const struct world_cell *cell) {
    struct watched_cell *watched = &checker->cells[cell->id];
    const uint32_t floor = checker->setup->cells[cell->id].floor;
    if (cell->receiving < floor || cell->share_percent < 100)
        watched->short_ms = check_now_ms(checker);
    const uint32_t share = watched->is_shed_for_nothing ? cell->share_percent : 100;
    if (cell->serving >= floor && share == 100) return;
    const uint32_t alone = serving_if_left_alone(checker, cell->id), due = count_min(floor, alone);
    if (cell->serving >= due && share == 100) return;
    /* Nothing excuses starting more processes than a limit holds. */
    const uint32_t excused = checker->world->is_over_limit && has_added_peers(checker) &&
                                     checker->world->crashes == 0 &&
                                     checker->waived_until_ms[CHECK_HEADROOM] == 0
                                 ? 0
                                 : count_excused(checker, cell);
    if (count_min(cell->serving + excused, floor) * share < due * 100)
        checker_fail(checker, RULE_NO_HARM, NULL,
                     "leaves %u serving at a share of %u%%, where %u would serve without it",
                     cell->serving, cell->share_percent, alone);
}

void check_against_twin(struct checker *checker) {
    if (check_now_ms(checker) < checker->twin_due_ms) return;
    checker->twin_due_ms = check_now_ms(checker) + checker->settings->pace.poll_ms / 2;
    for (cell_id id = 0; id < checker->world->cell_count; id++)
        compare_cell(checker, &checker->world->cells[id]);
}
